"""The samplers, against programs that print what they really did."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from pytest import approx

from support.recording import Recorded, cpu_seconds, process_state, record, recorded_program, require_sampler, running
from support.tools import DIAGHOST, PROGRAMS, marked_lines, require, wait_until

RECORDED = recorded_program()
NOBODY = 65534

samplers = pytest.mark.parametrize("sampler", ["perf", "ptrace"])


@pytest.fixture
def sampled(tmp_path):
    def run(sampler, *arguments):
        require_sampler(sampler)
        return record(tmp_path / "session", "-O", f"sampler={sampler}", *arguments)
    return run


def assert_cpu_truth(session):
    shares = session.shares(column="self")
    for name, share in session.truth["share"].items():
        assert shares[name] == approx(share, abs=0.03)
    assert session.seconds()["*"] == approx(session.truth["cpu_s"], rel=0.1)


def test_cpu_shares_and_hot_lines(sampled, truth):
    session = sampled("perf", "-F", 4000, truth, "cpu", 1.3)
    assert_cpu_truth(session)
    lines = session.report("lines", "--workspace", truth.parent)["lines"]
    hottest = {row["line"] for row in sorted(lines, key=lambda row: -row["self"])[:3]}
    assert hottest == set(marked_lines(truth.parent / "truth.c", "/* HOT */"))


@pytest.mark.slow
@pytest.mark.parametrize("sampler, seconds", [("perf", 1.3), ("ptrace", 3)])
def test_cpu_shares_as_an_unprivileged_user(truth, sampler, seconds):
    """With "perf" it is whichever sampler this system allows such a user."""
    as_nobody = dict(user=NOBODY, group=NOBODY, extra_groups=[]) if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        place = Path(name)
        place.chmod(0o777)
        session = record(place / "session", "-F", 4000, "-O", f"sampler={sampler}", shutil.copy(truth, place),
                         "cpu", seconds, executable=shutil.copy(DIAGHOST, place), **as_nobody)
        assert_cpu_truth(session)


def test_ptrace_takes_over_when_perf_events_are_refused(tmp_path):
    require_sampler("ptrace")
    command = [RECORDED, "deny-perf", DIAGHOST, "record", "-o", tmp_path / "session", "--json", RECORDED, "burn", "0.1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert '"sampler":"ptrace"' in result.stderr
    doctor = subprocess.run([RECORDED, "deny-perf", DIAGHOST, "doctor"], capture_output=True, text=True)
    assert re.search(r"Sampling +yes +by ptrace", doctor.stdout)
    assert re.search(r"Perf events +no +.*--cap-add PERFMON", doctor.stdout)


def test_inlined_code_is_a_frame(sampled, truth):
    session = sampled("perf", truth, "inline", 0.2)
    assert session.shares(column="self")["inlined_kernel"] > 0.85
    assert session.shares()["outer_caller"] > 0.85


def test_phases_separate_by_time(sampled, truth):
    session = sampled("perf", truth, "phases", 0.8)
    early = session.seconds("--end", 350)
    assert "phase_two" not in early
    assert early.get("phase_one", 0) + session.seconds("--start", 350).get("phase_one", 0) == approx(
        session.truth["phase_one"]["cpu_s"], rel=0.2, abs=0.02)
    late = session.seconds("--start", 350)
    assert late["phase_two"] == approx(session.truth["phase_two"]["cpu_s"], rel=0.2, abs=0.02)


@samplers
def test_two_thousand_frames_reach_main(sampled, sampler, truth):
    session = sampled(sampler, truth, "deep", 0.3)
    seconds = session.seconds()
    assert seconds["deep_leaf"] > 0.5 * seconds["*"]
    assert seconds["main"] >= seconds["deep_leaf"]


def test_stacks_beyond_the_largest_copy_reach_main_too(sampled):
    require_sampler("ptrace")
    session = sampled("perf", RECORDED, "wide", 1)
    seconds = session.seconds()
    assert seconds["main"] > 0.4 * seconds["burn"]
    assert seconds["main"] + seconds["[cut stack]"] >= seconds["burn"] * 0.999
    assert "cutStacks" in session.diagnostics()
    assert seconds["*"] == approx(session.truth["cpu_s"], rel=0.15)


@samplers
def test_stacks_pass_through_libc(sampled, sampler, truth):
    seconds = sampled(sampler, truth, "libc", 0.2).seconds()
    assert seconds["compare_items"] > 0.5 * seconds["*"]
    assert seconds["main"] >= seconds["sort_items"] >= seconds["compare_items"]


@samplers
def test_sleep_is_wall_time_and_no_cpu_time(sampled, sampler, truth):
    session = sampled(sampler, "--tools", "cpu,wall", truth, "sleep", 1)
    burner, napper = (session.truth["threads"][name] for name in ("burner", "napper"))
    cpu, wall = session.seconds(), session.seconds("--metric", "wall")
    assert cpu["burner"] == approx(burner["cpu_s"], rel=0.15, abs=0.03)
    assert cpu.get("napper", 0) < 0.03
    assert wall["napper"] == approx(napper["wall_s"], rel=0.15)
    assert wall["burner"] == approx(burner["wall_s"], rel=0.15)
    assert {"burner", "napper"} <= {thread["name"] for thread in session.summary()["threads"]}
    assert "burner" not in session.seconds("--metric", "wall", "--label", "state=blocked")


@samplers
def test_attach_sees_a_thread_that_was_already_asleep(sampled, sampler):
    with running(RECORDED, "service", 600) as service:
        session = sampled(sampler, "--tools", "wall", "--pid", service.pid, "--duration", 0.8)
        assert service.poll() is None
    end = session.summary()["durationMs"]
    assert 0.5 < session.seconds()["doze"] <= end / 1000
    assert session.seconds("--start", end - 500, "--end", end - 300)["doze"] == approx(0.2, abs=0.03)


@samplers
def test_attach_to_a_process_whose_first_thread_has_ended(sampled, sampler):
    with running(RECORDED, "headless") as service:
        wait_until(lambda: process_state(service.pid) is None, "the first thread to end")
        session = sampled(sampler, "--pid", service.pid, "--duration", 0.6)
    assert session.shares()["burn"] > 0.5


@samplers
def test_attach_counts_only_the_time_since(sampled, sampler):
    with running(RECORDED, "burn", 600) as burner:
        while cpu_seconds(burner.pid) < 0.3:
            os.sched_yield()
        before = cpu_seconds(burner.pid)
        seconds = sampled(sampler, "--pid", burner.pid, "--duration", 0.3).seconds()
        assert 0 < seconds["burn"] <= seconds["*"] <= 1.1 * (cpu_seconds(burner.pid) - before) + 0.01


@samplers
def test_children_are_followed_across_exec(sampled, sampler):
    session = sampled(sampler, "sh", "-c", f"'{RECORDED}' burn 0.2 & '{RECORDED}' burn 0.2; wait")
    assert session.seconds()["run_burn"] == approx(0.4, rel=0.3)
    assert [thread["name"] for thread in session.summary()["threads"]].count("recorded") == 2


@samplers
def test_a_second_thread_that_calls_exec_is_followed(sampled, sampler):
    session = sampled(sampler, "--tools", "cpu,wall", "sh", "-c", f"'{RECORDED}' exec; :")
    cpu = session.seconds()
    assert (cpu["run_burn"], cpu["*"]) == approx((0.3, session.truth["cpu_s"]), rel=0.15)
    assert session.seconds("--metric", "wall")["run_burn"] >= cpu["run_burn"]


@samplers
def test_a_wait_in_clone_which_has_no_unwind_table_and_heeds_no_stop(sampled, sampler):
    session = sampled(sampler, "--tools", "wall", RECORDED, "clone", 0.8)
    assert session.seconds("--metric", "wall", "--label", "state=blocked", "--focus", "clone")["run_clone"] > 0.6


@samplers
def test_kernel_time_is_shown_as_such(sampled, sampler):
    session = sampled(sampler, RECORDED, "kernel", 0.3)
    seconds = session.seconds(column="self")
    assert seconds["*"] == approx(session.truth["cpu_s"], rel=0.15)
    assert seconds.get("[kernel]", 0) + seconds.get("[unsampled]", 0) > 0.8 * seconds["*"]


def test_ptrace_makes_no_call_fail(sampled):
    session = sampled("ptrace", "-F", 5000, RECORDED, "calls", 0.3)
    assert session.truth["calls"] > 100 and session.truth["interrupted"] == 0
    assert session.summary()["sampleCount"] > 0


def test_ptrace_cuts_no_transfer_short(sampled):
    script = "dd if=/dev/urandom bs=1M count=40 2>log | tee copy | cksum >sum; cksum <copy | cmp - sum"
    session = sampled("ptrace", "-F", 5000, "sh", "-c", script + f" && exec '{RECORDED}' pipe 100")
    assert "40+0 records in" in (session.folder.parent / "log").read_text()
    assert session.truth == {"short": 0, "wrong": 0}


def test_ptrace_cuts_no_transfer_through_a_socket_short(sampled):
    assert sampled("ptrace", "-F", 5000, RECORDED, "socket", 150).truth == {"short": 0, "wrong": 0}


def test_ptrace_holds_up_no_exec_among_busy_threads(sampled):
    session = sampled("ptrace", "-F", 10000, RECORDED, "restarts", 60)
    assert session.seconds()["*"] == approx(session.truth["cpu_s"], rel=0.15)


def test_ptrace_loses_no_signal(sampled):
    assert sampled("ptrace", "-F", 5000, RECORDED, "signals", 10000).truth["received"] == 10000


def test_counters_agree_with_the_program(sampled):
    script = f"head -c 3000000 /dev/zero >/dev/null; '{RECORDED}' burn 0.5 >/dev/null"
    session = sampled("perf", "--tools", "counters", "sh", "-c", script)
    rows = {row["name"]: row for row in session.report("counters")["rows"]}
    assert 1 < rows["cpu"]["max"] < 200
    assert rows["threads"]["max"] == 2
    assert 100e3 < rows["memory"]["max"] < 100e6
    written = rows["written-bytes"]
    assert written["sum"] == approx(3000000, abs=100)


@pytest.mark.parametrize("compiler, command, heavy, light", [
    ("rustc", ["rustc", "-O", "-g", "-o", "hot", PROGRAMS / "hot.rs"], "hot::work::heavy", "hot::work::light"),
    ("go", ["go", "build", "-o", "hot", PROGRAMS / "hot.go"], "main.heavy", "main.light"),
], ids=["rust", "go"])
def test_other_compiled_languages(sampled, tmp_path, compiler, command, heavy, light):
    require(compiler)
    subprocess.run(command, cwd=tmp_path, check=True)
    shares = sampled("perf", "-F", 5000, tmp_path / "hot").shares()
    assert shares[heavy] + shares[light] > 0.85
    assert shares[heavy] / (shares[heavy] + shares[light]) == approx(0.75, abs=0.07)
    assert shares["hot::main" if compiler == "rustc" else "main.work"] >= 0.99 * (shares[heavy] + shares[light])


PYTHON_WORK = """
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
for _ in range(8):
    fib(27)
    sorted(str(i * 7919 % 100003) for i in range(150000))
"""


@pytest.mark.slow
def test_cpython_has_the_same_top_functions_as_in_perf(tmp_path):
    """Both profile one and the same run."""
    require_sampler("perf")
    if not (shutil.which("perf") and Path("/usr/share/doc/python3.11-dbg").exists()):
        pytest.skip("needs linux-perf and python3.11-dbg")
    subprocess.run(["perf", "record", "-q", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "3700", "--", DIAGHOST,
                    "record", "-o", "session",
                    "-F", "4000", "-O", "runtime=native", "/usr/bin/python3.11", "-c", PYTHON_WORK],
                   cwd=tmp_path, check=True, capture_output=True)
    report = subprocess.run(["perf", "report", "--stdio", "-q", "-i", "perf.data", "--no-inline", "--comms",
                             "python3.11", "--sort", "sym",
                             "--percentage", "relative"], cwd=tmp_path, check=True, capture_output=True, text=True)
    rows = re.findall(r"([\d.]+)%\s+\[.\] (\w+)", report.stdout)
    theirs = [(name, float(share) / 100) for share, name in rows]

    # perf counts inlined code towards the function that it is in, so its self lies between our self and total.
    session = Recorded(tmp_path / "session")
    own, total = session.seconds(column="self"), session.seconds()
    user = own["*"] - own.get("[kernel]", 0) - own.get("[unsampled]", 0)
    assert theirs[0][0] == max(own.keys() - {"*"}, key=own.get)
    for name, share in theirs[:5]:
        assert own[name] / user - 0.03 <= share <= total[name] / user + 0.03
    assert total["Py_BytesMain"] > 0.97 * user
