"""The extension in a real VS Code. The scenarios are in editors/vscode/tests."""

import pytest

from support.tools import DIAGHOST, PROGRAMS, compile_c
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
    settings = {"diaghost.host.path": write_host(home / "host", home / "pids")}
    run_in_vscode("profiling.test.ts", workspace, home, settings, pid_log=home / "pids", terminal=True)
