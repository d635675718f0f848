"""CPU and wall time of .NET programs, against what the workloads say really happened."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.client import Client
from support.dotnet import build_project, find_dotnet
from support.tools import DIAGHOST, marked_lines, shared, wait_until

HZ = 8000
MIN_SAMPLES = 5000
MAIN = "Workload.Program.Main"
TOLERANCE = {"cpu": 3, "mixed": 3, "bias": 8}


@pytest.fixture(scope="module")
def workloads():
    return build_project(shared("workloads/dotnet"))


@pytest.fixture(scope="module")
def host(workloads, workspace):
    with Client(DIAGHOST, workloads, options={"sessionsDir": str(workspace)}) as client:
        yield client


def launch(host, dll, mode, seconds, **params):
    stopped = host.record(find_dotnet(), dll, mode, seconds, **{"frequencyHz": HZ, **params})
    return stopped["summary"], json.loads(stopped["stdout"])


def attach(host, dll, mode, seconds, **params):
    with subprocess.Popen([find_dotnet(), dll, mode, str(seconds)], stdout=subprocess.PIPE) as program:
        wait_until(lambda: dll.name in Path(f"/proc/{program.pid}/maps").read_text(), "the runtime")
        started = host.call("session/start", target={"attach": {"pid": program.pid}}, **{"frequencyHz": HZ, **params})
        truth = json.loads(program.stdout.read())
    return host.wait_stopped(started["session"])["summary"], truth


def with_enough_samples(record, *args, **params):
    """A busy machine gives the program less CPU time, so it must run for longer."""
    seconds = 1.0
    while (result := record(*args, seconds, **params))[0]["sampleCount"] < MIN_SAMPLES:
        seconds *= min(4, 1.3 * MIN_SAMPLES / max(result[0]["sampleCount"], 1))
        assert seconds < 120, result
    return result


def check_shares(host, session, truth):
    functions = host.functions(session)
    totals = {name: functions.get(f"Workload.{truth['mode'].title()}.{name}", {"total": 0})["total"]
              for name in truth["shares_percent"]}
    shares = {name: 100 * total / sum(totals.values()) for name, total in totals.items()}
    assert shares == pytest.approx(truth["shares_percent"], abs=TOLERANCE[truth["mode"]])
    assert "Workload.Cpu.Sleeper" not in functions or functions["Workload.Cpu.Sleeper"]["totalShare"] < 0.005


@pytest.fixture(scope="module", params=[launch, attach])
def recorded(request, host, workloads):
    """A recording of each mode, made when first asked for."""
    made = {}

    def get(mode):
        if mode not in made:
            summary, truth = with_enough_samples(request.param, host, workloads / "out/workload.dll", mode)
            made[mode] = summary["session"], truth
        return made[mode]
    return get


@pytest.mark.parametrize("mode", TOLERANCE)
def test_shares_agree_with_the_truth(host, recorded, mode):
    check_shares(host, *recorded(mode))


def test_hot_lines_lead(host, recorded, workloads):
    source = workloads / "CpuWorkloads.cs"
    lines = host.call("profile/hotLines", session=recorded("cpu")[0], file=source)["lines"]
    assert [line["line"] for line in sorted(lines, key=lambda line: -line["self"])[:3]] == marked_lines(source)[:3]


def test_the_tiers_of_a_method_are_one_function(host, recorded):
    rows = host.call("profile/functions", session=recorded("cpu")[0], search="Cpu.Sixty")["rows"]
    assert [(row["name"], row["module"]) for row in rows] == [("Workload.Cpu.Sixty", "workload.dll")]


def test_zlib_samples_reach_main(host, recorded):
    session, _ = recorded("mixed")
    rows = host.call("profile/functions", session=session, limit=100000)["rows"]
    in_zlib = host.functions(session, focus=[row["function"] for row in rows if row["module"].startswith("libz.")])
    assert in_zlib["compress2"]["totalShare"] > 0.98
    assert in_zlib[MAIN]["totalShare"] > 0.98


def test_just_my_code_is_the_assembly_with_sources_here(host, recorded):
    mine = host.functions(recorded("mixed")[0], justMyCode=True)
    assert {row["module"] for name, row in mine.items() if not name.startswith("[")} == {"workload.dll"}
    assert mine["Workload.Mixed.InZlib"]["self"] == mine["Workload.Mixed.InZlib"]["total"]


@pytest.mark.parametrize("record", [launch, attach])
def test_deep_stacks_reach_main(host, workloads, record):
    summary, _ = record(host, workloads / "out/workload.dll", "deep", 1, frequencyHz=1000)
    bottom = host.functions(summary["session"])["Workload.Deep.Bottom"]
    assert host.functions(summary["session"], focus=[bottom["function"]])[MAIN]["totalShare"] > 0.97


@pytest.mark.parametrize("record", [launch, attach])
def test_wall_shows_the_sleeping_thread(host, workloads, record):
    summary, _ = record(host, workloads / "out/workload.dll", "cpu", 1, tools=["cpu", "wall"], frequencyHz=500)
    wall = host.functions(summary["session"], metric="wall")
    asleep = wall["Workload.Cpu.Sleeper"]["total"]
    assert 0.5 * wall["Workload.Cpu.Run"]["total"] < asleep <= summary["durationMs"] * 1e6


def test_a_launch_has_the_start_up(host, workloads):
    summary, _ = launch(host, workloads / "out/workload.dll", "cpu", 0.05)
    assert "coreclr_initialize" in host.functions(summary["session"])
    assert host.rows(summary["session"], "events", search="System.Private.CoreLib.dll")


def test_the_runtimes_sampler_stands_in_and_says_so(host, workloads):
    summary, _ = launch(host, workloads / "out/workload.dll", "cpu", 0.5, tools=["cpu", "wall"],
                        options={"sampler": "none"})
    assert any("EventPipe" in diagnostic["message"] for diagnostic in summary["diagnostics"])
    cpu, wall = (host.functions(summary["session"], metric=metric) for metric in ("cpu", "wall"))
    assert cpu["Workload.Cpu.Sixty"]["selfShare"] > 0.2
    assert cpu.get("Workload.Cpu.Sleeper", {"totalShare": 0})["totalShare"] < 0.05
    assert wall["Workload.Cpu.Sleeper"]["total"] > 0.5 * wall["Workload.Cpu.Run"]["total"]


@pytest.mark.slow
def test_shares_hold_for_an_unprivileged_user(workloads):
    nobody = dict(user=65534, group=65534, extra_groups=[]) if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        place = Path(name)
        place.chmod(0o777)
        shutil.copytree(workloads / "out", place / "out")
        env = {**os.environ, "HOME": name, "XDG_CACHE_HOME": name}
        with Client(shutil.copy(DIAGHOST, place), place, env=env, cwd=place, **nobody) as host:
            summary, truth = with_enough_samples(launch, host, place / "out/workload.dll", "cpu", frequencyHz=4000)
            assert not any("EventPipe" in diagnostic["message"] for diagnostic in summary["diagnostics"])
            check_shares(host, summary["session"], truth)
