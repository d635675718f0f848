"""Names, lines and process handling when recording .NET, on code of awkward shapes."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.dotnet import (QUIET, build_project, compile_program, find_dotnet, install_tool, marked_lines,
                            older_dotnet)
from support.tools import DIAGHOST, PROGRAMS, require, run_cli, wait_until

SOURCE = PROGRAMS / "Shapes.cs"
HOT = {name: line for line, name in marked_lines(SOURCE).items()}
SPIN = "Shapes.Program.Spin"
LONG = 100_000  # milliseconds; the test ends it
NO_TIER_UP = {"DOTNET_TC_CallCountThreshold": "ffff"}  # which would inline callers


@pytest.fixture(scope="module")
def shapes():
    return compile_program(SOURCE)


def record(host, *args, **params):
    stopped = host.record(find_dotnet(), *args, **{"frequencyHz": 2000, **params})
    assert stopped["exitCode"] == 0, stopped
    return stopped["session"]


@contextmanager
def running(*command, **popen):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, start_new_session=True, **popen) as program:
        try:
            assert program.stdout.readline() == b"ready\n"
            yield program
        finally:
            with suppress(ProcessLookupError):
                os.killpg(program.pid, signal.SIGKILL)


def launch_target(program, *args, **more):
    return {"launch": {"program": program, "args": args, **more}}


def only_child(pid):
    return int(" ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")))


def callers(host, session, name):
    """The share that each direct caller has of a function's time."""
    row = host.functions(session)[name]
    shares = {}
    for caller in host.call("profile/callersCallees", session=session, function=row["function"])["callers"]:
        short = caller["name"].removeprefix("Shapes.Program.")
        shares[short] = shares.get(short, 0) + caller["total"] / row["total"]
    return shares


def wait_for_spin(host, session):
    def spin():
        rows = host.call("profile/functions", session=session, search=SPIN)["rows"]
        return rows and rows[0]["self"] > 50e6 and rows[0]
    return wait_until(spin, "samples in Spin")


def check_spin(host, session):
    row = host.functions(session)[SPIN]
    assert (row["file"], row["line"], row["module"]) == (str(SOURCE), HOT["Spin"], "Shapes.dll")
    assert row["self"] > 30e6


def test_generated_methods_have_their_source_names(host, shapes):
    session = record(host, shapes, "names", 300, env=NO_TIER_UP)
    expected = {"Awaiting": 1, "Yielding": 1, "Closing (lambda)": 1, "Closing.Local": 1, "Overloaded": 2}
    found = {name: share for name, share in callers(host, session, SPIN).items() if share > 0.02}
    assert found == pytest.approx({name: count / 6 for name, count in expected.items()}, abs=0.12)

    rows = host.call("profile/functions", session=session, search="Shapes.Program.")["rows"]
    lines = {name: sorted(row["line"] for row in rows if row["name"] == f"Shapes.Program.{name}") for name in expected}
    assert lines["Awaiting"] == [HOT["Awaiting"]]
    assert lines["Yielding"] == [HOT["Yielding"]]
    assert lines["Closing (lambda)"] == [HOT["lambda"]]
    assert len(lines["Overloaded"]) == 2


@pytest.mark.parametrize("sampler", ["perf", "none"])
def test_on_stack_replacement_is_not_recursion_but_recursion_is(host, shapes, tmp_path, sampler):
    session = record(host, shapes, "osr", 200, options={"sampler": sampler})
    bars = host.call("profile/flameGraph", session=session, widthPx=1000)["bars"]
    depths = {bar["name"]: bar["depth"] for bar in sorted(bars, key=lambda bar: bar["total"])}
    hottest = max((bar for bar in bars if bar["name"] == "Shapes.Program.Recurse"), key=lambda bar: bar["self"])
    assert hottest["depth"] - depths["Shapes.Program.Main"] == 3
    assert hottest["line"] == HOT["Recurse"]


def test_methods_without_a_frame_pointer_keep_their_callers(host, shapes):
    session = record(host, shapes, "frameless", 60, frequencyHz=8000)  # so short that it ends before it is unwound
    assert callers(host, session, "Shapes.Program.Leaf")["Middle"] > 0.98
    assert callers(host, session, "Shapes.Program.Middle")["Outer"] > 0.98


def test_reused_addresses_resolve_by_time(host, shapes):
    session = record(host, shapes, "reuse", 60)
    loads = host.rows(session, "events", search="First") + host.rows(session, "events", search="Second")
    starts = [str(row["payload"]).split("MethodStartAddress")[1].split("MethodSize")[0]
              for row in loads if row["name"].startswith("MethodLoad") and "dynamicClass" in str(row["payload"])]
    assert len(set(starts)) < len(starts) == 6, "the runtime reused no address"

    for caller in ("First", "Second"):
        function = host.functions(session)[f"Shapes.Program.{caller}"]["function"]
        below = {name for name, row in host.functions(session, focus=[function]).items()
                 if name.startswith("dynamicClass.") and row["selfShare"] > 0.02}
        assert below == {f"dynamicClass.{caller}{number}" for number in range(3)}


def test_an_embedded_pdb_gives_lines(host):
    check_spin(host, record(host, compile_program(SOURCE, debug="embedded"), "spin", 100))


@pytest.mark.slow
def test_precompiled_code_has_names_and_lines(host):
    folder = build_project(PROGRAMS / "precompiled", "publish")
    session = record(host, folder / "out/Shapes.dll", "spin", 100, env={"DOTNET_TieredCompilation": "0"})
    assert not [row for row in host.rows(session, "events", search="Spin") if row["name"].startswith("MethodLoad")]
    row = host.functions(session)[SPIN]
    assert (Path(row["file"]).name, row["line"]) == ("Shapes.cs", HOT["Spin"])


def test_the_pdb_of_another_build_gives_no_lines(host, shapes, tmp_path):
    source = tmp_path / "Shapes.cs"
    source.write_text("\n\n" + SOURCE.read_text())
    other = compile_program(source, folder=tmp_path / "other")
    shutil.copy(shapes.with_suffix(".pdb"), other.parent)
    row = host.functions(record(host, other, "spin", 100))[SPIN]
    assert not row.get("file") and not row.get("line")


@pytest.mark.parametrize("how", ["launch", "attach"])
def test_names_survive_a_kill(host, shapes, how):
    """A kill takes the runtime's last events with it, so nothing may be compiled again just before."""
    command, once = [find_dotnet(), shapes, "spin", str(LONG)], {"DOTNET_TieredCompilation": "0"}
    with running(*command, env={**os.environ, **once}) if how == "attach" else suppress() as program:
        target = {"attach": {"pid": program.pid}} if program else launch_target(*command, env=once)
        started = host.call("session/start", target=target)
        wait_for_spin(host, started["session"])
        os.kill(started["pid"], signal.SIGKILL)
        host.wait_stopped(started["session"])
    check_spin(host, started["session"])
    assert host.functions(started["session"]).get("[unknown]", {"selfShare": 0})["selfShare"] < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("killed", [False, True])
def test_our_trace_opens_in_dotnet_trace(host, shapes, killed):
    launch = {"program": find_dotnet(), "args": [shapes, "spin", str(LONG)]}
    started = host.call("session/start", target={"launch": launch}, options={"sampler": "none"})
    wait_for_spin(host, started["session"])
    os.kill(started["pid"], signal.SIGKILL) if killed else host.call("session/stop", session=started["session"])
    host.wait_stopped(started["session"])
    done = subprocess.run([install_tool("dotnet-trace"), "report", Path(started["path"]) / "trace.nettrace", "topN"],
                          capture_output=True, text=True, env={**os.environ, **QUIET})
    assert done.returncode == 0 and "Program.Spin" in done.stdout, done


def test_the_process_list_marks_dotnet(host, shapes):
    with running(find_dotnet(), shapes, "late-child", stdin=subprocess.PIPE) as program:
        processes = host.call("process/list", limit=100000)["processes"]
    runtimes = {process["pid"]: process["runtime"] for process in processes}
    assert runtimes[program.pid] == "dotnet" != runtimes[os.getpid()]


@pytest.mark.parametrize("tools", [["cpu"], ["cpu", "exceptions"]])
def test_children_are_profiled(host, shapes, tools):
    check_spin(host, record(host, shapes, "child", 100, tools=tools))


@pytest.mark.parametrize("prefix", ["", "env -i"])
def test_dotnet_below_a_script_is_profiled(host, shapes, prefix):
    launch = {"program": "sh", "args": ["-c", f'{prefix} "$0" "$1" spin {LONG} & trap "kill $!" TERM; wait',
                                        find_dotnet(), shapes]}
    session = host.call("session/start", target={"launch": launch})["session"]
    wait_for_spin(host, session)
    host.call("session/stop", session=session)
    check_spin(host, session)


@pytest.mark.parametrize("tools, victim, version", [
    ("cpu", "recorder", None), ("exceptions", "program", None), ("exceptions", "recorder", None),
    pytest.param("cpu", "recorder", "5", marks=pytest.mark.slow)])
def test_a_descendant_that_starts_after_the_recording_does_not_hang(tmp_path, tools, victim, version):
    dotnet = older_dotnet(version) if version else find_dotnet()
    with running(DIAGHOST, "record", "-o", tmp_path / "session", "-t", tools, "--", dotnet,
                 compile_program(SOURCE, dotnet), "grandchild", stdin=subprocess.PIPE) as command:
        assert command.stdout.readline() == b"ready\n"
        recorder = only_child(command.pid)
        os.kill(recorder if victim == "recorder" else only_child(recorder), signal.SIGKILL)
        command.wait(120)
        # The program itself says so too, if the two are done before it has acted on SIGTERM.
        assert command.communicate(b"\n", timeout=120)[0] in (b"ready\n" + b"done\n" * n for n in (2, 3))


def test_the_port_goes_with_the_program(host):
    stopped = host.record(find_dotnet(), compile_program(PROGRAMS / "Scenes.cs"), "Port", tools=["exceptions"])
    port = Path(stopped["stdout"].splitlines()[0])
    assert port.name.endswith("-dotnet")
    wait_until(lambda: not port.exists(), "the port to be removed")


def test_without_diagnostics_cpu_works_and_event_tools_are_refused(host, shapes):
    with running(find_dotnet(), shapes, "spin", LONG, env={**os.environ, "DOTNET_EnableDiagnostics": "0"}) as program:
        target = {"attach": {"pid": program.pid}}
        assert "DOTNET_EnableDiagnostics" in host.fails("session/start", target=target, tools=["gc"]).message
        summary = host.wait_stopped(host.call("session/start", target=target, durationMs=200)["session"])["summary"]
    assert "noRuntimeEvents" in [diagnostic["code"] for diagnostic in summary["diagnostics"]]


def test_attach_reaches_into_other_namespaces(host, shapes, tmp_path):
    unshare = [require("unshare"), "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("namespaces are not allowed here")
    script = 'mount -t tmpfs none "$0" && cp "$1"/Shapes.* "$0" && TMPDIR="$0" exec "$2" "$0/Shapes.dll" spin "$3"'
    with running(*unshare, "sh", "-c", script, tmp_path, shapes.parent, find_dotnet(), LONG) as outer:
        pid = only_child(outer.pid)
        session = host.call("session/start", target={"attach": {"pid": pid}})["session"]
        wait_for_spin(host, session)
        host.call("session/stop", session=session)
    check_spin(host, session)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.1", "5"])
def test_older_runtimes(host, version):
    dotnet = older_dotnet(version)
    command = [dotnet, compile_program(SOURCE, dotnet), "spin", str(LONG)]
    with running(*command) as program:
        for target in ({"attach": {"pid": program.pid}}, launch_target(*command)):
            session = host.call("session/start", target=target)["session"]
            wait_for_spin(host, session)
            host.call("session/stop", session=session)
            check_spin(host, session)
            assert callers(host, session, "Shapes.Program.Repeat")["Main"] > 0.98
        assert program.poll() is None


def test_record_takes_an_assembly(shapes, tmp_path):
    done = run_cli("record", "-o", tmp_path / "session", shapes, "echo", "a b", cwd=tmp_path)
    assert f"args=echo|a b\ncwd={tmp_path}\n" in done.stdout
