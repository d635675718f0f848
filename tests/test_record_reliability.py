"""Recording when things go wrong or grow large: kills, full disks, stalled clients, crowds of threads and children."""

import contextlib
import json
import os
import random
import resource
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from pytest import approx

from support.agent import ALL_TOOLS, PROGRAMS, build_native
from support.dotnet import compile_program, find_dotnet
from support.recording import (
    Recorded, children, cpu_seconds, process_state, record, recorded_program, require_sampler, running, unshare)
from support.tools import DIAGHOST, run_cli, wait_until

RECORDED = recorded_program()
KILLS = int(os.environ.get("DIAGHOST_KILLS", 12))
CHILDREN = int(os.environ.get("DIAGHOST_CHILDREN", 2000))  # where each costs more than under perf events alone
FOREVER = 10 ** 12
VICTIMS = ("host", "recorder", "program", "client")


def workload(kind):
    """The tools to record with, and a command that computes until it is ended."""
    if kind == "native":
        return "cpu,wall,counters", [RECORDED, "burn", FOREVER]
    if kind == "agent":
        return ALL_TOOLS, [build_native(PROGRAMS / "load.c", "-finstrument-functions"), "allocations", FOREVER]
    return "cpu,counters,gc,allocations,exceptions", [find_dotnet(), compile_program(PROGRAMS / "Load.cs"), "calls",
                                                      FOREVER]


def framed(*messages):
    bodies = [json.dumps({"jsonrpc": "2.0", **message}, default=str).encode() for message in messages]
    return b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)


def start_requests(root, **params):
    greeting = {"rootUri": root.as_uri(), "capabilities": {}, "initializationOptions": {"trusted": True}}
    return framed({"id": 1, "method": "initialize", "params": greeting},
                  {"id": 2, "method": "session/start", "params": params})


def sessions_in(root):
    return [Recorded(path.parent) for path in root.glob(".diaghost/sessions/*/session.json")]


class Scene:
    """Processes that share a working folder, by which they are found whatever becomes of their parents."""

    def __init__(self, folder):
        self.folder, self.started = folder, []

    def start(self, *command, **streams):
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **streams}
        self.started.append(subprocess.Popen([str(word) for word in command], cwd=self.folder,
                                             env={**os.environ, "TMPDIR": str(self.folder)}, **streams))
        return self.started[-1]

    def find(self, executable=None):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(process / "cwd") == str(self.folder) and (
                        executable is None or os.path.samefile(process / "exe", executable)):
                    found.append(int(process.name))
        return found

    def serve(self, **params):
        """A host, and a client that has it start a recording."""
        (self.folder / "requests").write_bytes(start_requests(self.folder, **params))
        host = self.start(DIAGHOST, "serve", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with host.stdin, host.stdout:
            client = self.start("sh", "-c", "cat requests; exec cat 3>&1 >/dev/null", stdin=host.stdout,
                                stdout=host.stdin)
        return host, client

    def end(self):
        for pid in self.find():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for process in self.started:
            process.wait()


@pytest.fixture
def scene():
    # Not tmp_path, which is too long for the runtime's socket.
    with tempfile.TemporaryDirectory() as folder:
        scene = Scene(Path(folder).resolve())
        yield scene
        scene.end()


def runs_on_or_ends(pid):
    with contextlib.suppress(OSError):
        before = cpu_seconds(pid)
        wait_until(lambda: process_state(pid) is None or cpu_seconds(pid) > before + 0.15, "the program to run on")


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_kill_at_any_moment_leaves_a_session_and_no_stopped_program(scene, seed):
    """DIAGHOST_KILLS sets how many."""
    chance = random.Random(seed)
    victim, kind = VICTIMS[seed % 4], ("native", "agent", "dotnet")[seed // 4 % 3]
    relation = chance.choice(["child", "grandchild"] + ["attached"] * (kind != "agent"))
    sampler, (tools, command) = chance.choice(["perf", "ptrace"]), workload(kind)
    require_sampler(sampler)
    options = {"sampler": sampler, **({"runtime": "dotnet"} if kind == "dotnet" else {})}
    launch = ["sh", "-c", '"$@"; :', "sh", *command] if relation == "grandchild" else command
    target = {"launch": {"program": launch[0], "args": [str(word) for word in launch[1:]]}}
    if relation == "attached":
        launch = ["--pid", scene.start(*command).pid]
        target = {"attach": {"pid": launch[1]}}
        wait_until(lambda: kind != "dotnet" or list(scene.folder.glob("dotnet-diagnostic-*")), "the runtime")

    if victim == "client" or chance.random() < 0.5:
        host, client = scene.serve(target=target, tools=tools.split(","), options=options)
    else:
        settings = [f"--option={name}={value}" for name, value in options.items()]
        host = client = scene.start(DIAGHOST, "record", "--tools", tools, *settings, *launch)

    # Most of what can go wrong lies in the first moments.
    [recorder] = wait_until(lambda: children(host.pid), "the recorder")
    time.sleep(chance.random() ** 3 * 0.7)
    if victim == "program":
        wait_until(lambda: sessions_in(scene.folder), "the session")
        os.kill(wait_until(lambda: scene.find(command[0]), "the program")[0], signal.SIGKILL)
    else:
        os.kill({"host": host.pid, "recorder": recorder, "client": client.pid}[victim], signal.SIGKILL)
    wait_until(lambda: process_state(recorder) is None, "the recorder to end")

    if relation == "attached" and victim != "program":
        runs_on_or_ends(launch[1])
        assert process_state(launch[1]) is not None
    elif relation == "grandchild" and victim == "recorder":
        for pid in scene.find(command[0]):
            runs_on_or_ends(pid)
    else:
        wait_until(lambda: not scene.find(command[0]), "the program to end")
    if client is not host:
        client.kill()
    host.wait(120)
    for session in sessions_in(scene.folder):
        assert ("interrupted" in session.diagnostics()) == (victim == "recorder")
        session.report("tree")


FILL_THE_DISK = """
    diaghost=$0 pause=$1; shift
    mount -t tmpfs -o size=16m none disk
    "$diaghost" record -o disk/out "$@" >/dev/null &
    weight() { "$diaghost" report disk/out --json --view functions "$@" 2>/dev/null | grep -q '"self":[1-9]'; }
    until weight; do sleep 0.1; done
    cat /dev/zero >disk/filler 2>/dev/null
    if [ "$pause" = brief ]; then
        while "$diaghost" control disk/out commit >/dev/null 2>&1; do cat /dev/zero >>disk/filler 2>/dev/null; done
        rm disk/filler
        "$diaghost" stop disk/out >/dev/null
    fi
    wait $!
    echo "status $?"
    "$diaghost" report disk/out --json --view summary"""


@pytest.mark.slow
def test_a_full_disk_fails_the_recording_unless_it_is_brief_and_keeps_the_session(tmp_path):
    """All at once, since each takes the recorder's five seconds of patience."""
    cases = [("native", "perf", "brief"), ("native", "ptrace", "lasting"), ("agent", "perf", "lasting"),
             ("dotnet", "perf", "lasting")]
    (tmp_path / "disk").mkdir()
    runs = []
    for kind, sampler, pause in cases:
        tools, command = workload(kind)
        words = [DIAGHOST, pause, "--tools", tools, "-O", f"sampler={sampler}", *command]
        runs.append(subprocess.Popen([*unshare("--mount"), "sh", "-c", FILL_THE_DISK, *map(str, words)], cwd=tmp_path,
                                     stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
    for (kind, _, pause), run in zip(cases, runs):
        output, errors = run.communicate(timeout=180)
        status, summary = output.split("\n", 1)
        assert json.loads(summary)["sampleCount"] > 0, kind
        assert status == ("status 0" if pause == "brief" else "status 125"), errors
        assert ("is full" in errors) == (pause == "lasting"), errors


def test_a_read_only_folder_is_refused_before_the_program_runs(tmp_path):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o ro none disk && cd disk && exec "$0" record "$@" touch ../ran'
    for output in [], ["-o", "out"], ["-o", "."]:
        result = subprocess.run([*unshare("--mount"), "sh", "-c", script, DIAGHOST, *output], cwd=tmp_path,
                                capture_output=True, text=True)
        assert result.returncode == 125 and "read-only" in result.stderr.lower(), result.stderr
    assert not (tmp_path / "ran").exists()


def test_a_missing_temporary_folder_is_named(tmp_path):
    result = subprocess.run([DIAGHOST, "record", "--tools", "allocations", "touch", "ran"], cwd=tmp_path,
                            env={**os.environ, "TMPDIR": "/dev/null/tmp"}, capture_output=True, text=True)
    assert result.returncode == 125 and "in /dev/null/tmp" in result.stderr and "TMPDIR" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_a_client_that_stops_reading_holds_up_neither_the_program_nor_the_session(tmp_path):
    launch = {"program": "sh", "args": ["-c", f"seq 1000000; exec '{RECORDED}' burn 0.2"]}
    with subprocess.Popen([DIAGHOST, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        host.stdin.write(start_requests(tmp_path, target={"launch": launch}))
        host.stdin.flush()
        [session] = wait_until(lambda: sessions_in(tmp_path), "the session")
        wait_until(lambda: not session.summary()["recording"], "the recording to end")
        assert session.seconds()["burn"] > 0.1

        output, message = "", {}
        while message.get("method") != "session/didStop":
            length = int(host.stdout.readline().split(b":")[1])
            message = json.loads(host.stdout.read(length + 2))
            output += message.get("params", {}).get("text", "")
        assert (message["params"]["reason"], message["params"]["exitCode"]) == ("exited", 0)
        assert output.startswith("".join(f"{number}\n" for number in range(1, 1000001)))


def test_a_peer_that_stops_within_a_message_does_not_hold_up_the_recorder(tmp_path):
    with running(DIAGHOST, "record", "-o", tmp_path / "out", RECORDED, "burn", 600, stderr=subprocess.DEVNULL):
        folder = (tmp_path / "out").stat()
        with socket.socket(socket.AF_UNIX) as peer:
            peer.connect(f"\0diaghost/{folder.st_dev}/{folder.st_ino}")
            peer.sendall(b"Content-Length: 100\r\n\r\nhalf")
            assert json.loads(run_cli("control", tmp_path / "out", "pause").stdout) == {"paused": True}
            run_cli("stop", tmp_path / "out")


CROWDS = [("perf", "cpu,wall"), ("ptrace", "cpu,wall"), ("perf", ALL_TOOLS)]


def assert_crowd_is_counted(session, count, tools):
    assert session.seconds()["*"] == approx(session.truth["cpu_s"], rel=0.15)
    if "allocations" in tools:
        assert session.seconds("--metric", "liveBytes")["take_block"] * 1e9 == approx(count * 5000)


@pytest.mark.parametrize("sampler, tools", CROWDS)
def test_five_hundred_threads(tmp_path, sampler, tools):
    require_sampler(sampler)
    session = record(tmp_path / "out", "-O", f"sampler={sampler}", "--tools", tools, RECORDED, "threads", 500)
    assert_crowd_is_counted(session, 500, tools)


def test_more_threads_than_open_files(tmp_path):
    session = record(tmp_path / "out", "--tools", "cpu,wall", RECORDED, "threads", 300,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (160, 160)))
    assert_crowd_is_counted(session, 300, "cpu,wall")
    assert "thread_work" in session.seconds("--metric", "wall")


@pytest.mark.slow
@pytest.mark.parametrize("sampler, tools", CROWDS)
def test_many_short_lived_children(tmp_path, sampler, tools):
    def peak_kb(count):
        command = [DIAGHOST, "record", "-o", tmp_path / str(count), "-O", f"sampler={sampler}", "--tools", tools,
                   RECORDED, "children", count]
        with running(*command, ready=False, stderr=subprocess.DEVNULL) as host:
            truth = json.loads(host.stdout.read())
            return os.wait4(host.pid, 0)[2].ru_maxrss, Recorded(tmp_path / str(count), truth)

    require_sampler(sampler)
    count = CHILDREN if (sampler, tools) != CROWDS[0] else 10000
    (few, _), (many, session) = peak_kb(300), peak_kb(count)
    assert many - few < 40000
    assert_crowd_is_counted(session, count, tools)
