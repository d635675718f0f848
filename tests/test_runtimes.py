"""Real Java, Node, Python, Go and Julia programs, whose hot lines and totals are known."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from support.client import Client, RpcError
from support.tools import DIAGHOST, PROGRAMS, conda_tool, marked_lines, require, wait_until

pytestmark = pytest.mark.slow
PYTHON = "/usr/bin/python3"
FOREVER = 600


@pytest.fixture(scope="module")
def sources(workspace):
    shutil.copytree(PROGRAMS / "runtimes", workspace, dirs_exist_ok=True)
    return workspace


@pytest.fixture(scope="module")
def java(sources):
    subprocess.run([require("javac"), "-J-XX:TieredStopAtLevel=1", sources / "Hot.java"], check=True)
    return [require("java"), "-cp", sources, "Hot"]


@pytest.fixture(scope="module")
def go(sources):
    subprocess.run([require("go"), "build", "-o", sources / "hot", sources / "hot.go"], check=True, cwd=sources)
    return sources / "hot"


@pytest.fixture(scope="module")
def py_spy():
    return {"pySpy": str(conda_tool("py-spy") / "bin/py-spy")}


def top_line(host, session, source, metric="cpu"):
    lines = host.call("profile/hotLines", session=session, file=source, filter={"metric": metric})["lines"]
    return max(lines, key=lambda line: line["self"])


def assert_on_top(host, session, source, mark="HOT", metric="cpu"):
    """Returns the marked line's weight."""
    line = top_line(host, session, source, metric)
    assert line["line"] in marked_lines(source, mark), line
    return line["self"]


def assert_spun(host, stopped, source):
    spun = int(re.search(r"spun (\d+)", stopped["stdout"])[1])
    assert 0.5 * spun < assert_on_top(host, stopped["session"], source) < 1.25 * spun
    assert (stopped["exitCode"], stopped["stderr"]) == (0, "")


def line_of(row, source, mark):
    return (row["file"], row["line"]) == (str(source), marked_lines(source, mark)[0])


@contextmanager
def running(*command):
    """A program that has said "ready", and that line."""
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline()
        finally:
            process.kill()


def wait_for_cpu(pid, seconds):
    def used():
        with open(f"/proc/{pid}/stat") as stat:
            return int(stat.read().rsplit(")", 1)[1].split()[11]) / os.sysconf("SC_CLK_TCK")
    start = used()
    wait_until(lambda: used() - start > seconds)


def record_attached(host, process, **params):
    session = host.call("session/start", target={"attach": {"pid": process.pid}}, **params)["session"]
    wait_for_cpu(process.pid, 0.7)
    host.call("session/stop", session=session)
    assert process.poll() is None
    return session


def launch_until_ready(host, program, *args, **params):
    started = host.call("session/start", target={"launch": {"program": program, "args": [*map(str, args)]}}, **params)
    host.wait_for("session/output", lambda out: out["session"] == started["session"] and "ready" in out["text"])
    wait_for_cpu(started["pid"], 0.5)
    return started


@pytest.fixture(scope="module")
def java_run(host, sources, java):
    return host.record(*java, 1, sources / "written", tools=["cpu", "wall", "allocations", "memory", "contention",
                                                             "exceptions", "fileIo", "gc"])


def test_java_launch(host, sources, java_run):
    source, session = sources / "Hot.java", java_run["session"]
    assert_spun(host, java_run, source)
    assert assert_on_top(host, session, source, "ALLOCATES", "allocatedBytes") >= 60 << 20
    assert assert_on_top(host, session, source, "WAITS", "lockWait") >= 190e6
    wall = host.call("profile/hotLines", session=session, file=source, filter={"metric": "wall"})["lines"]
    assert next(line["total"] for line in wall if line["line"] in marked_lines(source, "SLEEPS")) >= 190e6

    thrown = {row["type"]: row for row in host.rows(session, "exceptions")}
    failure = thrown["java.lang.IllegalStateException"]
    assert (failure["count"], failure["message"], thrown["java.lang.AssertionError"]["count"]) == (5, "on purpose", 2)
    assert line_of(failure, source, "THROWS")
    assert [row["writtenBytes"] for row in host.rows(session, "files", search="/written")] == [12345]
    [forced] = host.rows(session, "gcs", search="System.gc")
    assert line_of(forced, source, "COLLECTS") and forced["afterBytes"] > 64 << 20
    if "liveObjects" in [metric["id"] for metric in java_run["summary"]["metrics"]]:
        assert host.functions(session, metric="liveObjects")["Hot.allocate"]["total"] > 0
    else:
        assert ' "17.' not in subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
        assert "noLiveObjects" in [note["code"] for note in java_run["summary"]["diagnostics"]]


def test_the_raw_jfr_opens_whole_cut_and_damaged(host, java_run, tmp_path):
    path = tmp_path / "raw.jfr"
    host.call("session/export", session=java_run["session"], format="raw", path=path)
    printed = subprocess.check_output([require("jfr"), "summary", path], text=True)
    counts = dict(re.findall(r"jdk\.(\w+) +(\d+)", printed))
    metric = host.call("session/open", path=path)["metrics"][0]
    assert (metric["id"], metric["total"]) == ("samples", int(counts["ExecutionSample"]))

    data, rng = path.read_bytes(), random.Random(1)
    (tmp_path / "cut").write_bytes(data + data[:len(data) // 2])
    cut = host.call("session/open", path=tmp_path / "cut")
    assert cut["metrics"][0] == metric and "truncated" in {note["code"] for note in cut["diagnostics"]}
    for number in range(20):
        damaged = bytearray(data)
        for _ in range(number + 1):
            damaged[rng.randrange(len(data))] = rng.randrange(256)
        (tmp_path / str(number)).write_bytes(damaged)
        try:
            host.call("profile/callTree", session=host.open(tmp_path / str(number)))
        except RpcError as error:
            assert error.kind == "badFile"


def test_java_attach(host, sources, java):
    with running(*java, FOREVER, os.devnull) as (process, _):
        session = record_attached(host, process)
    assert_on_top(host, session, sources / "Hot.java")


@pytest.mark.parametrize("where", ["main", "worker"])
def test_node_launch(host, sources, where):
    stopped = host.record(require("node"), sources / "hot.js", 0.7, where, tools=["cpu", "wall"])
    assert_spun(host, stopped, sources / "hot.js")
    assert "(idle)" in host.functions(stopped["session"], metric="wall")
    assert "(idle)" not in host.functions(stopped["session"], metric="cpu")


@pytest.mark.parametrize("where", ["main", "worker"])
def test_node_is_stopped_in_a_loop_that_never_yields(host, sources, where):
    started = launch_until_ready(host, require("node"), sources / "hot.js", FOREVER, where)
    summary = host.call("session/stop", session=started["session"])
    assert_on_top(host, started["session"], sources / "hot.js")
    assert "lostProfile" not in {note["code"] for note in summary["diagnostics"]}


def test_node_saves_when_a_signal_ends_it(host):
    program = "(function work() { for (let i = 0; i < 1e6; i++); setImmediate(work) })(); console.log('ready')"
    started = launch_until_ready(host, require("node"), "-e", program)
    os.kill(started["pid"], signal.SIGTERM)
    assert host.wait_stopped(started["session"])["exitCode"] == 128 + signal.SIGTERM
    assert "work" in host.functions(started["session"])


def used_cpu(host, session, source):
    lines = host.call("profile/hotLines", session=session, file=source)["lines"]
    return sum(line["self"] for line in lines if line["line"] in marked_lines(source, "HOT"))


def test_node_is_seen_while_it_runs_and_keeps_that_when_it_is_killed(host, sources):
    source = sources / "hot.js"
    started = launch_until_ready(host, require("node"), source, FOREVER)
    seen = wait_until(lambda: used_cpu(host, started["session"], source), "samples")
    os.kill(started["pid"], signal.SIGKILL)
    stopped = host.wait_stopped(started["session"])
    assert assert_on_top(host, started["session"], source) >= seen and stopped["stderr"] == ""
    assert "lostProfile" in {note["code"] for note in stopped["summary"]["diagnostics"]}


def test_a_descendant_can_start_node_when_the_recording_is_over(host):
    stopped = host.record(require("node"), "-p", "JSON.stringify(process.env)")
    later = subprocess.run([require("node"), "-p", "6 * 7"], env=json.loads(stopped["stdout"]), capture_output=True)
    assert (later.stdout, later.stderr) == (b"42\n", b"")


def test_the_raw_profile_of_node_is_the_whole_run(host, sources, tmp_path):
    stopped = host.record(require("node"), sources / "hot.js", 1.5, tools=["wall"])
    host.call("session/export", session=stopped["session"], format="raw", path=tmp_path / "raw.cpuprofile")
    raw = host.functions(host.open(tmp_path / "raw.cpuprofile"), metric="wall")
    assert host.functions(stopped["session"])["spin"]["total"] == pytest.approx(raw["spin"]["total"], rel=0.1)


def test_a_profile_that_is_too_large_for_the_recorder_is_kept(host, workspace):
    script = "require('fs').writeFileSync(`${process.env.DIAGHOST_SCRATCH}/1-1.slice`, '['.repeat(200000))"
    summary = host.record(require("node"), "-e", script)["summary"]
    [message] = [each["message"] for each in summary["diagnostics"] if each["code"] == "unreadProfile"]
    folder = workspace / summary["path"]
    assert "trace-1.cpuprofile" in message and (folder / "trace-1.cpuprofile").read_text() == "[" * 200000
    host.call("session/delete", path=folder)
    assert not folder.exists()


@pytest.mark.parametrize("attaches", [False, True], ids=["launched", "attached"])
def test_java_keeps_what_it_had_flushed_when_it_is_killed(host, sources, java, tmp_path, attaches):
    command = [java[0], f"-Djava.io.tmpdir={tmp_path}", *java[1:], FOREVER, os.devnull]
    with running(*command if attaches else ["echo"]) as (process, _):
        started = (host.call("session/start", target={"attach": {"pid": process.pid}}) if attaches
                   else launch_until_ready(host, *command))
        wait_for_cpu(started["pid"], 2.5)
        os.kill(started["pid"], signal.SIGKILL)
        host.wait_stopped(started["session"])
    assert assert_on_top(host, started["session"], sources / "Hot.java") > 0.2e9


def test_python_keeps_its_samples_when_it_is_killed_and_leaves_out_a_pause(host, sources, py_spy):
    started = launch_until_ready(host, PYTHON, sources / "hot.py", FOREVER, options=py_spy)
    session = started["session"]
    host.call("session/command", session=session, command="pause")
    paused_ms = host.call("session/summary", session=session)["durationMs"]
    wait_for_cpu(started["pid"], 0.2)
    os.kill(started["pid"], signal.SIGKILL)
    host.wait_stopped(session)
    assert assert_on_top(host, session, sources / "hot.py") > 0.2e9
    assert host.functions(session, startMs=paused_ms) == {}


def test_python_launch(host, sources, py_spy):
    source = sources / "hot.py"
    stopped = host.record(PYTHON, source, 1, tools=["cpu", "wall"], options=py_spy)
    assert_spun(host, stopped, source)
    assert not any("sitecustomize" in (row.get("file") or "") for row in host.functions(stopped["session"]).values())
    for metric, sleeps in ("wall", True), ("cpu", False):
        lines = host.call("profile/hotLines", session=stopped["session"], file=source, filter={"metric": metric})
        slept = sum(line["self"] for line in lines["lines"] if line["line"] in marked_lines(source, "SLEEPS"))
        assert (slept > 150e6) == sleeps


def test_python_attach(host, sources, py_spy):
    with running(PYTHON, sources / "hot.py", FOREVER) as (process, _):
        session = record_attached(host, process, options=py_spy)
    assert_on_top(host, session, sources / "hot.py")


def test_python_hooks_keep_the_programs_own_sitecustomize(host, sources, tmp_path):
    source = sources / "hot.py"
    (tmp_path / "sitecustomize.py").write_text("print('customized')")
    stopped = host.record(PYTHON, source, 0, tools=["allocations", "memory", "exceptions", "contention"],
                          env={"PYTHONPATH": str(tmp_path)})
    session = stopped["session"]

    assert stopped["stdout"].startswith("customized\n") and stopped["stderr"] == ""
    assert assert_on_top(host, session, source, "ALLOCATES", "allocatedBytes") >= 4 << 20
    assert assert_on_top(host, session, source, "ALLOCATES", "liveBytes") == pytest.approx(4 << 20, rel=0.01)
    assert host.functions(session, metric="liveBytes")["allocate"]["self"] >= 4 << 20
    assert assert_on_top(host, session, source, "WAITS", "lockWait") > 0
    [thrown] = host.rows(session, "exceptions", search="on purpose")
    assert (thrown["type"], thrown["count"]) == ("KeyError", 5) and line_of(thrown, source, "THROWS")


def test_a_damaged_log_costs_only_its_damaged_lines(host):
    program = r"""if True:
        import _diaghost, os
        os.write(_diaghost.log.fd, b"note\t\xff\tcut \\\nsample\texceptions\tx\t-1\t99\tnan\nrow\n")
        try: raise KeyError("on purpose")
        except KeyError: pass"""
    stopped = host.record(PYTHON, "-c", program, tools=["exceptions"])
    assert stopped["reason"] == "exited" and len(host.rows(stopped["session"], "exceptions", search="on purpose")) == 1
    assert {"code": "\ufffd", "message": "cut "}.items() <= stopped["summary"]["diagnostics"][-1].items()


def test_refusals_give_the_remedy(sources, go):
    with Client(DIAGHOST, sources, env={**os.environ, "PATH": "/nonexistent"}) as host:
        for program, tool, remedy in (PYTHON, "cpu", "pip install py-spy"), (go, "memory", "pprofUrl"):
            error = host.fails("session/start", target={"launch": {"program": program}}, tools=[tool])
            assert error.kind == "unsupportedTool" and remedy in error.message


def test_go_attach(host, sources, go):
    source = sources / "hot.go"
    with running(go, FOREVER, "127.0.0.1:0") as (process, ready):
        session = record_attached(host, process, tools=["cpu", "allocations", "memory", "contention"],
                                  options={"pprofUrl": ready.split()[1]})
    assert_on_top(host, session, source)
    assert assert_on_top(host, session, source, "ALLOCATES", "allocatedBytes") > 8 << 20
    assert 7 << 20 <= assert_on_top(host, session, source, "ALLOCATES", "liveBytes") < 16 << 20
    assert host.functions(session, metric="lockWait")["main.contend.func1"]["totalShare"] > 0.5
    assert host.functions(session, metric="blockWait")["main.contend"]["total"] > 10e6


def test_julia_is_stopped_and_tells_its_collections(host, sources):
    source = sources / "hot.jl"
    started = launch_until_ready(host, conda_tool("julia") / "bin/julia", "--startup-file=no", source, FOREVER,
                                 tools=["cpu", "gc", "allocations"], options={"allocationRate": 0.05})
    session = started["session"]
    wait_for_cpu(started["pid"], 0.7)
    host.call("session/stop", session=session)

    assert_on_top(host, session, source)
    assert assert_on_top(host, session, source, "ALLOCATES", "allocatedBytes") > 10 << 20
    assert host.rows(session, "allocations")[0]["type"] == "(data of an array)"
    collections = host.rows(session, "gcs")
    _, full, incremental = [row for row in collections if row["reason"] == "forced"]
    assert (full["kind"], incremental["kind"]) == ("full", "incremental") and line_of(full, source, "COLLECTS")
    assert incremental["recollect"] == "no" and (full["recollect"] == "yes" or "full_mark=1" in full["details"])
    automatic = [row for row in collections if row["trigger"] == "allocate"]
    assert automatic and sum(row["freedBytes"] for row in automatic) > 100 << 20
    assert all(row["durationMs"] > 0 and row["afterBytes"] > 8 << 20 and row["recollect"] in ("yes", "no")
               and row["freedObjects"] is None for row in automatic)
