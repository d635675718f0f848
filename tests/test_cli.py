"""The command line's text, options and exit status."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

import pytest

from support.samples import Place, Sample, write_session
from support.tools import DIAGHOST, compile_c, report, run_cli


@pytest.fixture(scope="module")
def session(workspace):
    (workspace / "app.c").write_text("".join(f"statement_{n} ();\n" for n in range(1, 41)))
    main, hot, cold = (Place(name, f"{workspace}/app.c", line) for name, line in [("main", 30), ("hot", 5), ("冷", 12)])
    samples = [Sample([main, hot], 750e6, 10, 1), Sample([main, cold], 200e6, 20, 2),
               Sample([main, Place("\x1b[2Jevil", module="libx.so")], 50e6, 30, 2)]
    return write_session(workspace / "session", samples, workspace)


def text(session, *args):
    return run_cli("report", session, *args, cwd=session.parent).stdout


def test_functions_are_aligned_and_a_name_cannot_control_the_terminal(session):
    assert text(session).splitlines()[2:] == [
        " Self            Total           Function     Module   Hottest line",
        "75.0%   750 ms   75.0%   750 ms  hot          app      app.c:5",
        "20.0%   200 ms   20.0%   200 ms  冷           app      app.c:12",
        " 5.0%  50.0 ms    5.0%  50.0 ms  \\x1b[2Jevil  libx.so",
        "                100.0%   1.00 s  main         app      app.c:30"]


def test_lines_are_printed_with_their_source(session):
    lines = text(session, "--view", "lines")
    assert re.search(r"75\.0% +750 ms +75\.0% +750 ms +5  statement_5 \(\);", lines)
    assert "statement_7 " in lines and "statement_20" not in lines


def test_the_tree_marks_the_hot_path(session):
    assert re.findall(r"\* (\w+) ", text(session, "--view", "tree"))[1:] == ["main", "hot"]


@pytest.mark.parametrize("options, total_ms", [
    ((), 1000), (("--start", 15), 250), (("--start", 10, "--end", 20), 750), (("--thread", 2), 250),
    (("--focus", "hot", "--focus", "冷"), 950)])
def test_filters(session, options, total_ms):
    assert report(session, *options)["total"] == total_ms * 1e6


def test_colour_only_on_a_terminal(session):
    leader, follower = pty.openpty()
    subprocess.run([DIAGHOST, "report", session], stdout=follower, env={**os.environ, "TERM": "xterm", "NO_COLOR": ""})
    assert b"\x1b[1m" in os.read(leader, 10000)
    assert "\x1b" not in text(session)


def test_every_command_has_help():
    commands = re.findall(r"^  (\w+)  ", run_cli("--help").stdout, re.MULTILINE)
    assert {"record", "report", "compare", "export", "list", "ps", "counters", "ui", "doctor", "serve"} <= set(commands)
    for command in commands:
        assert f"diaghost {command}" in run_cli(command, "--help").stdout


@pytest.mark.parametrize("args, named", [
    (["nothing"], "nothing"), (["report"], "--help"), (["report", "missing"], "missing"),
    (["report", "session", "--view", "x"], "'x'"), (["report", "session", "--metric", "x"], "it has cpu"),
    (["report", "session", "--focus", "x"], "function"), (["report", "session", "--bogus"], "--bogus"),
    (["report", "app.c"], "no known format")])
def test_errors(session, args, named):
    done = run_cli(*args, status=2, cwd=session.parent)
    assert named in done.stderr and done.stdout == ""


def test_output_that_cannot_be_written_is_an_error(session):
    with open("/dev/full", "w") as full:
        assert subprocess.run([DIAGHOST, "report", session], stdout=full, stderr=subprocess.DEVNULL).returncode == 2


def test_a_recording_in_a_build_folder_keeps_the_sources_of_its_repository(tmp_path):
    for folder in ".git", ".deps", "src", "build":
        (tmp_path / folder).mkdir()
    loop = "for (volatile int i = 0; i < 50000000; i++);"
    (tmp_path / ".deps/lib.h").write_text(f"static void foreign (void) {{ {loop} }}\n")
    (tmp_path / "src/app.c").write_text(f"#include <lib.h>\nint main (void) {{\n{loop} /* mine */\nforeign (); }}\n")
    program = compile_c(tmp_path / "src/app.c", tmp_path / "build", "-O0", "-g", f"-I{tmp_path}/.deps")
    run_cli("record", "-o", "session", program, cwd=program.parent)
    assert "/* mine */" in text(program.parent / "session", "--view", "lines")
    users = {row["name"]: row["user"] for row in report("session", cwd=program.parent)["rows"]}
    assert (users["main"], users["foreign"]) == (True, False)


def test_notes_about_many_stripped_files_are_summed_up(tmp_path):
    (tmp_path / "spin.c").write_text("int main (void) { for (volatile int i = 0; i < 50000000; i++); }")
    programs = [str(compile_c(tmp_path / "spin.c", tmp_path, "-s", f"-Wl,--build-id=0x{i:040}", name=f"spin{i}"))
                for i in range(4)]
    run_cli("record", "-o", tmp_path / "session", "sh", "-c", "; ".join(programs))
    summary = report(tmp_path / "session", "--view", "summary")
    count = [note["code"] for note in summary["diagnostics"]].count("stripped")
    notes = text(tmp_path / "session")
    [note] = [line for line in notes.splitlines() if "stripped" in line]
    assert count >= 4 and "spin0, spin1, spin2, spin3" in note


def test_a_row_fits_the_terminal_and_is_whole_in_a_pipe(tmp_path):
    name = "Dictionary<" + "名" * 60 + ">.FindValue"
    session = write_session(tmp_path / "long", [Sample([Place("main"), Place(name, "/src/" + "a/" * 50 + "b.cs", 7)])])
    assert name in text(session)
    primary, secondary = pty.openpty()
    fcntl.ioctl(secondary, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    subprocess.run([DIAGHOST, "report", session], stdout=secondary, env={**os.environ, "NO_COLOR": "1"}, check=True)
    os.close(secondary)
    [row] = [line for line in os.read(primary, 65536).decode().splitlines() if "Dictionary<" in line]
    assert 98 <= len(row) + row.count("名") <= 100
    assert re.search(r"Dictionary<名+…名+>\.FindValue +app +/src/a/.*….*/b\.cs:7$", row)


def test_an_empty_view_says_so_and_an_unknown_label_is_an_error(session):
    for view in "functions", "tree", "files":
        assert text(session, "--view", view, "--start", "5000").endswith("Nothing to show\n")
    for arguments, cause in [(["--label", "a=b"], "no label 'a'"), (["--start", "5", "--end", "1"], "--end must")]:
        done = subprocess.run([DIAGHOST, "report", session, *arguments], capture_output=True, text=True)
        assert done.returncode == 2 and cause in done.stderr
