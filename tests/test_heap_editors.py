"""The Memory tab in Chromium, and benchmarks in a real VS Code. The scenarios are under editors/."""

import shutil
import subprocess

import pytest

from support.dotnet import build_project, find_dotnet
from support.heap_files import Node, gcdump
from support.page import run_in_browser, serve_page
from support.tools import PROGRAMS, wait_until
from support.vscode import run_in_vscode

pytestmark = pytest.mark.slow


def test_the_memory_tab(client, tmp_path):
    small, output = tmp_path / "small.gcdump", tmp_path / "output"
    small.write_bytes(gcdump([Node("[.NET Roots]", 0, [1]), Node("<img src=x onerror=alert(1)>", 24)], thinned_by=2))
    command = [find_dotnet(), build_project(PROGRAMS / "heap") / "out/heap.dll", "zoo"]
    with output.open("w") as file, subprocess.Popen(command, stdout=file) as program:
        try:
            wait_until(lambda: "ready" in output.read_text())
            path = client.call("session/start", target={"attach": {"pid": program.pid}}, tools=["memory"])["path"]
            with serve_page(tmp_path) as address:
                given = {"session": path, "pid": program.pid, "output": output, "gcdump": small}
                run_in_browser("memory.test.ts", address=address, workspace=tmp_path, **given)
        finally:
            program.terminate()


def test_a_regression_from_the_gutter_to_the_profile(tmp_path_factory):
    find_dotnet()
    workspace, home = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("editor")
    shutil.copytree(PROGRAMS / "benchmarks", workspace, dirs_exist_ok=True)
    run_in_vscode("benchmarks.test.ts", workspace, home, {"diaghost.benchmarks.inProcess": True})
