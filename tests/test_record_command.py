"""record, start, stop, snapshot, control, ps and doctor, as a shell or a script uses them."""

import json
import os
import pty
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.recording import Recorded, children, process_state, record, recorded_program, running, unshare
from support.tools import DIAGHOST, wait_until

RECORDED = recorded_program()


@pytest.fixture
def command(tmp_path):
    def run(*arguments, **options):
        return subprocess.run([DIAGHOST, *map(str, arguments)], cwd=tmp_path, capture_output=True, timeout=60,
                              **options)
    return run


def test_streams_status_and_arguments_pass_through(tmp_path):
    script = r'cat; printf %s "$0"; echo oops >&2; exit 7'
    result = subprocess.run([DIAGHOST, "record", "sh", "-c", script, b"\xff -x"], input=b"in\0put ",
                            cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stdout) == (7, b"in\0put \xff -x")
    assert result.stderr.startswith(b"oops\n") and b"diaghost report" in result.stderr
    assert len(list((tmp_path / ".diaghost" / "sessions").iterdir())) == 1


def test_the_program_inherits_what_it_would_have(command, tmp_path):
    script = "grep -E 'Sig(Ign|Blk)' /proc/self/status; ulimit -n; ls /proc/self/fd"
    assert command("record", "sh", "-c", script).stdout == subprocess.check_output(["sh", "-c", script])
    ignoring = ["env", "--ignore-signal=HUP,INT,TERM"]
    assert (subprocess.check_output([*ignoring, DIAGHOST, "record", "-o", tmp_path / "ignoring", "sh", "-c", script])
            == subprocess.check_output([*ignoring, "sh", "-c", script]))


def test_a_program_killed_by_a_signal(command):
    assert command("record", "sh", "-c", "kill -9 $$").returncode == 137


@pytest.mark.parametrize("arguments, words", [
    (["no-such-program"], "on PATH"),
    (["./missing"], "Cannot find"),
    (["/etc/passwd"], "not an executable"),
    (["./bad-interpreter"], "interpreter"),
    (["--pid", 2**31 - 2], "diaghost ps"),
    (["--pid", 1234, "true"], "two things"),
    ([], "nothing to record"),
    (["--tools", "cpu,heat", "true"], "no tool 'heat'"),
    (["--tools", "cpu,gc", "true"], "Cannot record gc for a native program"),
    (["--duration", 0, "true"], "--duration"),
    (["--duration", "soon", "true"], "not a duration"),
    (["-O", "keepSeconds=10m", "true"], "keepSeconds cannot be '10m'"),
    (["-O", "paused=maybe", "true"], "true or false"),
    (["--frequency", 0, "true"], "--frequency"),
    (["--tag", "bare", "true"], "KEY=VALUE"),
    (["-O", "sampler=psychic", "true"], "no sampler"),
    (["--no-such-option", "true"], "no-such-option"),
])
def test_refusals_exit_125_and_leave_nothing(command, tmp_path, arguments, words):
    (tmp_path / "bad-interpreter").write_text("#!/no/such/shell\n")
    (tmp_path / "bad-interpreter").chmod(0o755)
    result = command("record", "-o", "out", *arguments, text=True)
    assert result.returncode == 125 and words in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_is_left_alone(command, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "thesis.txt").write_text("mine")
    assert command("record", "-o", "out", "touch", "ran").returncode == 125
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "thesis.txt"]


def test_with_no_sampler_allowed_the_refusal_has_the_remedies(tmp_path):
    # The leak checker of a sanitized build needs ptrace itself.
    result = subprocess.run([RECORDED, "deny-perf", RECORDED, "deny-ptrace", DIAGHOST, "record", "true"], cwd=tmp_path,
                            env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}, capture_output=True, text=True)
    assert result.returncode == 125 and "PERFMON" in result.stderr and "SYS_PTRACE" in result.stderr


def test_a_duration_ends_the_program_and_its_children(command):
    result = command("record", "--duration", 0.5, "sh", "-c", "sleep 600 & echo $!; wait")
    assert result.returncode == 0
    assert all(process_state(int(pid)) is None for pid in result.stdout.split())


@pytest.mark.slow
def test_children_that_are_born_while_the_program_is_ending_end_too(tmp_path):
    script = "trap 'sleep 600 & echo $!' TERM; echo $$; while :; do sleep 0.01; done"
    with running(DIAGHOST, "record", "-o", "out", "sh", "-c", script, cwd=tmp_path) as host:
        host.terminate()
        late_child = int(host.stdout.readline())
        assert host.wait() == 0
    assert process_state(late_child) is None


def test_an_option_that_nothing_reads_is_pointed_out(tmp_path):
    notes = record(tmp_path / "out", "-O", "keepSecond=1", "-O", "keepSeconds=1", "true").summary()["diagnostics"]
    [message] = [note["message"] for note in notes if note["code"] == "unusedOption"]
    assert "keepSecond had no effect" in message


def test_a_session_is_named_after_its_script(tmp_path):
    (tmp_path / "app.py").touch()
    assert record(tmp_path / "out", "--tools", "counters", "/usr/bin/python3", "app.py").summary()["name"] == "app"


def test_ctrl_c_in_a_terminal(tmp_path):
    pid, terminal = pty.fork()
    if pid == 0:
        script = f"read x </dev/tty; exec '{RECORDED}' burn 600"
        os.execv(DIAGHOST, [DIAGHOST, "record", "-o", tmp_path / "out", "sh", "-c", script])
    os.write(terminal, b"typed\n")
    seen = b""
    while b"ready" not in seen:
        seen += os.read(terminal, 1000)
    session = Recorded(tmp_path / "out")
    wait_until(lambda: "burn" in session.seconds(), "samples")
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 128 + signal.SIGINT
    os.close(terminal)
    assert "interrupted" not in session.diagnostics()


def test_start_pause_snapshot_and_stop(command, tmp_path):
    with running(RECORDED, "burn", 600) as burner:
        started = json.loads(command("start", "--json", "--pid", burner.pid, "--tag", "who=script").stdout)
        try:
            session = Recorded(started["path"])
            wait_until(lambda: "burn" in session.seconds(), "samples")
            assert json.loads(command("control", session.folder, "pause").stdout) == {"paused": True}
            paused_ms = session.summary()["durationMs"]
            wait_until(lambda: session.summary()["durationMs"] > paused_ms + 400, "time to pass")
            assert session.seconds("--start", paused_ms)["*"] == 0
            command("control", session.folder, "resume", check=True)
            wait_until(lambda: "burn" in session.seconds("--start", paused_ms), "samples again")

            command("snapshot", session.folder, "-o", "copy \udcff", check=True)
            assert b"no command 'dance'" in command("control", session.folder, "dance").stderr
        finally:
            summary = json.loads(command("stop", "--json", started["path"]).stdout)
        assert burner.poll() is None
    assert 0 < Recorded(tmp_path / "copy \udcff").summary()["sampleCount"] <= summary["sampleCount"]
    assert command("stop", session.folder).returncode == 0
    assert b"Nothing is recording" in command("control", session.folder, "pause").stderr


def test_ps_filters_by_name_and_id(command, tmp_path):
    program = shutil.copy(RECORDED, tmp_path / f"A long-named prögram {os.getpid()}")
    with running(program, "stubborn") as process:
        for query in (process.pid, f"PRÖGRAM {os.getpid()}"):
            [found] = json.loads(command("ps", "--json", query).stdout)["processes"]
            assert (found["pid"], found["name"], found["runtime"]) == (process.pid, program.name, "native")
        assert f"'{program}' stubborn" in command("ps", process.pid, text=True).stdout


def test_secrets_in_the_environment_are_not_recorded(tmp_path):
    session = record(tmp_path / "out", "true", env={**os.environ, "API_KEY": "hunter2", "GOGC": "321"})
    assert session.summary()["info"]["GOGC"] == "321"
    assert not any(b"hunter2" in path.read_bytes() for path in session.folder.iterdir())


def test_a_killed_recorder_loses_at_most_its_last_moments(tmp_path):
    with running(DIAGHOST, "record", "-o", tmp_path / "out", RECORDED, "burn", 600, stderr=subprocess.DEVNULL) as host:
        [recorder] = children(host.pid)
        session = Recorded(tmp_path / "out")
        seen = wait_until(lambda: session.seconds().get("burn"), "samples")
        os.kill(recorder, signal.SIGKILL)
        assert host.wait() == 125
    assert session.seconds()["burn"] >= seen
    assert "interrupted" in session.diagnostics()


def test_the_folder_of_a_killed_recorder_goes_once_it_is_idle(tmp_path):
    def grow_old(*folders):
        for folder in folders:
            for path in [folder, *folder.rglob("*")]:
                os.utime(path, (0, 0))

    def left_after_a_recording(name):
        record(tmp_path / name, "true", env=env)
        return set(temporary.iterdir())

    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        temporary, env = Path(name), {**os.environ, "TMPDIR": name}
        with running(DIAGHOST, "record", "-o", tmp_path / "out", RECORDED, "burn", 600, env=env) as host:
            wait_until(lambda: Recorded(tmp_path / "out").seconds().get("burn"), "samples")
            [scratch], unmarked = temporary.iterdir(), temporary / "diaghost-notes1"
            unmarked.mkdir()
            grow_old(scratch, unmarked)
            assert left_after_a_recording("beside") == {scratch, unmarked}
            os.kill(children(host.pid)[0], signal.SIGKILL)
            host.wait()
        (scratch / "chunk").write_text("from a program that runs on")
        os.utime(scratch, (0, 0))
        assert left_after_a_recording("soon") == {scratch, unmarked}
        grow_old(scratch)
        assert left_after_a_recording("later") == {unmarked}


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
def test_attach_to_a_process_in_a_container(tmp_path, sampler):
    """Outside, the program's path leads to another program."""
    (tmp_path / "app").mkdir()
    shutil.copy("/bin/true", tmp_path / "app" / "server")
    script = 'mount -t tmpfs none app && cp "$0" app/server && { app/server burn 600; :; }'
    with running(*unshare("--mount", "--pid", "--fork", "--kill-child", "--mount-proc"), "sh", "-c", script, RECORDED,
                 cwd=tmp_path) as container:
        [shell] = children(container.pid)
        session = record(tmp_path / "out", "-O", f"sampler={sampler}", "--pid", shell, "--duration", 0.4)
    hottest = session.report("functions")["rows"][0]
    assert hottest["name"] == "spin" and hottest["file"].endswith("recorded.c")
    assert session.shares()["main"] > 0.8
