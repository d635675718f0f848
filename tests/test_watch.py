"""diaghost watch: slices, restarts, ranges, retention and triggers."""

import datetime
import json
import shutil
import subprocess
import uuid

import pytest
from pytest import approx

from support.dotnet import build_project, find_dotnet
from support.recording import Recorded, folder_bytes, manifests, record, recorded_program, running, start_of, watching
from support.tools import DIAGHOST, run_cli, shared, wait_until

RECORDED = recorded_program()


@pytest.fixture
def service(tmp_path):
    """A program with a name that no other process has."""
    return shutil.copy(RECORDED, tmp_path / f"service-{uuid.uuid4().hex}")


@pytest.mark.parametrize("choice", ["name", "pid", "match"])
def test_a_service_is_followed_across_a_restart(service, tmp_path, choice):
    folder = tmp_path / "slices"

    def pids():
        return {each["target"]["attach"]["pid"] for each in manifests(folder)}

    with running(service, "service", 600) as first:
        chosen = {"name": [service.name], "pid": ["--pid", first.pid], "match": ["--match", f"{service.name} serv"]}
        with watching(folder, "--slice", "300ms", "--tag", "version=1", *chosen[choice]):
            wait_until(pids, "a slice")
            first.kill()
            with running(service, "service", 600) as second:
                wait_until(lambda: second.pid in pids(), "a slice of the restarted service")
                assert second.poll() is None
    assert pids() == {first.pid, second.pid}
    assert manifests(folder)[0]["tags"].items() >= {"version": "1", "service": service.name, "watch": "slice"}.items()


def test_a_range_across_slices_opens_as_one_session(service, tmp_path):
    folder = tmp_path / "slices"
    with running(service, "burn", 600), watching(folder, "--slice", "400ms", "-F", 500, service.name):
        wait_until(lambda: len(manifests(folder)) >= 3, "three slices")
    slices = manifests(folder)
    parts = [Recorded(each["path"]) for each in slices]
    shutil.copytree(slices[0]["path"], folder / "a copy")

    whole = Recorded(folder)
    assert whole.seconds("--since", "1h")["burn"] == approx(sum(part.seconds().get("burn", 0) for part in parts))

    since, until = (start_of(slices[i]) + datetime.timedelta(milliseconds=200) for i in (0, 2))
    expected = parts[0].seconds("--start", 200)["*"] + parts[1].seconds()["*"] + parts[2].seconds("--end", 200)["*"]
    assert whole.seconds("--since", since.isoformat(), "--until", until.isoformat())["*"] == approx(expected)

    nothing = subprocess.run([DIAGHOST, "report", folder, "--since", "1h", "--tag", "service=other"],
                             capture_output=True)
    assert nothing.returncode == 2 and b"No slice" in nothing.stderr


def test_retention_removes_only_what_watch_wrote(service, tmp_path):
    folder = tmp_path / "slices"
    with running(service, "service", 600), watching(folder, "--slice", "200ms", service.name):
        wait_until(lambda: len(manifests(folder)) >= 4, "four slices")
    slices = [each["path"] for each in manifests(folder)]
    record(folder / "by hand", "--tag", "watch=mine", "true")
    shutil.copytree(slices[0], folder / "kept")
    (folder / "notes.txt").write_text("mine")
    others = {folder / "by hand", folder / "kept", folder / "notes.txt"}
    for path in (slices[0], folder / "by hand", folder / "kept"):
        manifest = json.loads((path / "session.json").read_text())
        long_ago = start_of(manifest) - datetime.timedelta(days=7, minutes=1)
        (path / "session.json").write_text(json.dumps({**manifest, "startedAt": long_ago.isoformat()}))

    def left_after(*limits):
        subprocess.run([DIAGHOST, "watch", "-o", folder, "--duration", "200ms", *map(str, limits), service.name],
                       check=True)
        return set(folder.iterdir())

    assert left_after() == others | set(slices[1:])
    assert left_after("--max-size", folder_bytes(slices[-1]) + 16000) == others | {slices[-1]}
    assert left_after("--max-age", "0s") == others


@pytest.mark.parametrize("mode, number, trigger", [("burn", 600, "cpu>2"), ("hoard", 64, "memory>50MB")])
def test_a_trigger_keeps_one_detailed_profile_for_each_cool_down(service, tmp_path, mode, number, trigger):
    folder = tmp_path / "slices"
    triggers = ["--trigger", trigger, "--trigger", "cpu>100000", "--trigger", "memory>1TB"]
    with running(service, mode, number), watching(folder, "--slice", "300ms", "--trigger-duration", "300ms",
                                                  *triggers, service.name):
        wait_until(lambda: manifests(folder, "trigger"), "the trigger")
        n_slices = len(manifests(folder))
        wait_until(lambda: len(manifests(folder)) >= n_slices + 2, "more slices")
    [kept] = manifests(folder, "trigger")
    assert kept["tags"]["trigger"] == trigger
    session = Recorded(kept["path"])
    assert session.summary()["info"]["frequencyHz"] == "1000"
    assert session.shares("--metric", "wall")["main"] > 0.5


@pytest.mark.parametrize("arguments, words", [
    ([], "nothing to watch"),
    (["--match", ""], "every process"),
    (["--slice", "soon", "x"], "not a duration"),
    (["--max-size", "-1GB", "x"], "not a size"),
    (["--trigger", "cpu", "x"], "not a trigger"),
    (["--trigger", "memory>lots", "x"], "not a size"),
    (["--trigger", "cpu>80:panic", "x"], "not a trigger"),
])
def test_bad_arguments(tmp_path, arguments, words):
    result = subprocess.run([DIAGHOST, "watch", *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2 and words in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("mode, trigger, table", [
    ("exceptions", "exceptions>5", "exceptions"),
    ("activities", "span>1ms", "spans"),
    ("leak", "memory>1MB:heap", "heapTypes"),
])
def test_triggers_of_a_dotnet_service(tmp_path, mode, trigger, table):
    workload = build_project(shared("workloads/dotnet")) / "out/workload.dll"
    folder = tmp_path / "slices"
    with running(find_dotnet(), workload, mode, 600, ready=False) as service:
        wait_until(lambda: '"runtime":"dotnet"' in run_cli("ps", "--json", service.pid).stdout)
        with watching(folder, "--pid", service.pid, "--trigger", trigger, "--trigger-duration", "700ms"):
            [kept] = wait_until(lambda: manifests(folder, "trigger"), "the trigger")
        assert service.poll() is None
    assert kept["tags"]["service"] == "workload"
    assert Recorded(kept["path"]).report(table)["count"] > 0
