"""The extension in a real VS Code. The scenarios are in editors/vscode/tests."""

import json
import shutil

import pytest

from support.sshd import serve_ssh
from support.tools import DIAGHOST, PROGRAMS, compile_c, run_cli
from support.vscode import run_in_vscode

pytestmark = pytest.mark.slow


def write_host(path, log):
    """A host that notes its process id."""
    path.write_text(f'#!/bin/sh\n[ "$1" = serve ] && echo $$ >> "{log}"\nexec "{DIAGHOST}" "$@"\n')
    path.chmod(0o755)
    return str(path)


def test_profiling(tmp_path_factory):
    workspace, home = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("editor")
    compile_c(PROGRAMS / "page-phases.c", workspace, "-O1")
    (workspace / "small.folded").write_text("main;<img src=x onerror=alert(1)> 5\n")
    settings = {"diaghost.host.path": write_host(home / "host", home / "pids"), "diaghost.live.openOnDebug": True}
    run_in_vscode("profiling.test.ts", workspace, home, settings, pid_log=home / "pids")


def test_an_untrusted_workspace_with_a_host_through_ssh(tmp_path_factory):
    here, there, home = (tmp_path_factory.mktemp(name) for name in ("here", "there", "editor"))
    run_cli("record", "--name", "remote", compile_c(PROGRAMS / "page-phases.c", there, "-O1"), 300, 100, cwd=there)
    shutil.copy(there / "page-phases.c", here)
    planted = write_host(here / "host", home / "planted")
    (here / ".vscode").mkdir()
    (here / ".vscode/settings.json").write_text(
        json.dumps({"diaghost.host.path": planted, "diaghost.host.command": [planted, "serve"]}))
    with serve_ssh(home) as ssh:
        settings = {"diaghost.host.command": [*ssh, DIAGHOST, "serve"], "diaghost.host.pathMap": {".": str(there)}}
        run_in_vscode("remote.test.ts", here, home, settings, trusted=False)
    assert not (home / "planted").exists()
