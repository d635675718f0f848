"""The profiler page in Chromium. The scenarios are in editors/page/tests."""

import shutil

import pytest

from support.dotnet import compile_program
from support.page import run_in_browser, serve_page
from support.recording import manifests, running, watching
from support.samples import Place, Sample, write_session
from support.tools import PROGRAMS, compile_c, run_cli, wait_until

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def play(tmp_path):
    def run(script, **given):
        with serve_page(tmp_path) as address:
            run_in_browser(script, address=address, workspace=tmp_path, **given)

    return run


def test_views(play, tmp_path):
    (tmp_path / "small.folded").write_text(
        f"main;work;sort 600\nmain;work;parse 200\nmain;{HOSTILE} 100\nmain;{HOSTILE};parse 50\nmain 50\n")
    (tmp_path / "before.folded").write_text(
        f"main;work;sort 300\nmain;work;parse 1000\nmain;{HOSTILE} 400\nmain 300\n")
    (tmp_path / "large.folded").write_text(
        "main;" + "descend;" * 2000 + f"bottom {10**12}\nno count\n"
        + "".join(f"main;leaf{i} {i}\n" for i in range(1, 400_001)))
    (tmp_path / "letter.txt").write_text("Dear reader,\nthis is no trace.\n")
    write_session(tmp_path / "timed", [Sample([Place("main"), Place(name)], ms * 10**6)
                                       for name, ms in (("sort", 100), ("parse", 450), ("idle", 450))])
    program, slices = compile_c(PROGRAMS / "page-phases.c", tmp_path, "-O1"), tmp_path / ".diaghost/sessions"
    slices.mkdir(parents=True)
    for phase, arguments in (("first", ["600000", "0"]), ("second", ["0", "600000"])):
        options = ("--slice", "500ms", "-F", 1000, "--tag", f"phase={phase}")
        with running(program, *arguments) as watched, watching(slices, "--pid", watched.pid, *options):
            wait_until(lambda: sum(each["tags"]["phase"] == phase for each in manifests(slices)) > 2, "slices")
    play("views.test.ts")


def test_recording(play, tmp_path):
    compile_c(PROGRAMS / "page-phases.c", tmp_path, "-O1")
    play("recording.test.ts")


def test_tools(play, client, tmp_path):
    scenes = compile_program(PROGRAMS / "Scenes.cs")
    shutil.copy(PROGRAMS / "Scenes.cs", tmp_path)
    compile_c(PROGRAMS / "page-phases.c", tmp_path, "-finstrument-functions")
    run_cli("record", "-o", "scenes", "--tools", "cpu,exceptions,activities,async,contention,allocations,gc", "dotnet",
            scenes, "Unwind", "Spans", "Starve", *["Waste"] * 5, "Collect", cwd=tmp_path)
    summary = client.call("session/open", path=str(tmp_path / "scenes"))
    play("tools.test.ts", session=tmp_path / "scenes", scenes=scenes, pid=summary["info"]["pid"])
