"""A real VS Code (code-server, on loopback) with the packaged extension installed."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

from support.page import EDITORS, run_in_browser
from support.tools import DIAGHOST, cache_entry, conda_tool, wait_until

QUIET = {
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "files.autoSave": "off",
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "git.enabled": False,
    "security.workspace.trust.startupPrompt": "never",
}


@contextlib.contextmanager
def serve_vscode(workspace, home, settings=None, trusted=True):
    """The address of an editor with `workspace` open. It keeps its own files in `home`."""
    prefix = conda_tool("code-server")
    # code-server needs the Node of its own environment.
    env = {**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    command = [prefix / "bin/code-server", "--config", home / "config.yaml", "--user-data-dir", home / "data",
               "--extensions-dir", home / "extensions"]
    for scope in "User", "Machine":
        (home / "data" / scope).mkdir(parents=True)
        (home / "data" / scope / "settings.json").write_text(
            json.dumps({**QUIET, "diaghost.host.path": DIAGHOST, **(settings or {})}))
    with cache_entry("vscode-build"):
        subprocess.run(["node", EDITORS / "vscode/build.mjs", home / "diaghost.vsix"], check=True, capture_output=True)
    subprocess.run([*command, "--install-extension", home / "diaghost.vsix"], env=env, check=True, capture_output=True)

    log = home / "log.txt"
    options = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check",
               *(["--disable-workspace-trust"] if trusted else [])]
    with log.open("w") as output, subprocess.Popen([*command, *options], env=env, stdout=output, stderr=output,
                                                   start_new_session=True) as server:
        try:
            address = wait_until(lambda: re.search(r"listening on (http\S+)", log.read_text()), "code-server")[1]
            yield f"{address}?folder={workspace}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def run_in_vscode(script, workspace, home, settings=None, trusted=True, **given):
    """Runs a script of editors/vscode/tests against a fresh editor."""
    with serve_vscode(workspace, Path(home), settings, trusted) as address:
        return run_in_browser(f"../../vscode/tests/{script}", address=address, workspace=workspace, screenshots=home,
                              **given)
