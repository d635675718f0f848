"""The plugin in a real Neovim. The scenario is editors/neovim/tests/profiling.lua."""

import json
import os
import subprocess

import pytest

from support.sshd import serve_ssh
from support.tools import DIAGHOST, PROGRAMS, ROOT, compile_c, conda_tool

pytestmark = pytest.mark.slow

PLUGIN = ROOT / "editors/neovim"


def run_scenario(workspace, home, **options):
    done = subprocess.run([conda_tool("nvim") / "bin/nvim", "--headless", "--clean", "-n", "--cmd",
                           f"set rtp+={PLUGIN} | runtime plugin/diaghost.lua", "-l", PLUGIN / "tests/profiling.lua",
                           json.dumps(options)], cwd=workspace, env={**os.environ, "XDG_STATE_HOME": str(home)},
                          capture_output=True, text=True, timeout=300)
    assert done.stdout == "done\n", done.stderr


def test_profiling(tmp_path, tmp_path_factory):
    compile_c(PROGRAMS / "page-phases.c", tmp_path, "-O1")
    run_scenario(tmp_path, tmp_path_factory.mktemp("editor"), cmd=[DIAGHOST, "serve"])


def test_profiling_through_ssh_with_mapped_paths(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    for folder in here, there:
        folder.mkdir()
    compile_c(PROGRAMS / "page-phases.c", there, "-O1")
    (here / "page-phases.c").write_text((there / "page-phases.c").read_text())
    (here / ".diaghost").symlink_to(there / ".diaghost")  # only so that the scenario can list the sessions
    with serve_ssh(tmp_path) as ssh:
        run_scenario(here, tmp_path, cmd=[*ssh, DIAGHOST, "serve"], path_map={str(here): str(there)})
