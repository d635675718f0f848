"""Runs `diaghost ui`, and the scripts that drive its page in Chromium."""

import contextlib
import os
import subprocess
from pathlib import Path
from typing import Iterator

import pytest

from support.tools import DIAGHOST, ROOT, require

EDITORS = ROOT / "editors"
# Suppressions inside system libraries need the slow unwinder.
SANITIZER = {"LSAN_OPTIONS": f"suppressions='{ROOT}/tests/support/libsoup-leaks.txt':fast_unwind_on_malloc=0"}


@contextlib.contextmanager
def serve_page(workspace: Path, *arguments: str) -> Iterator[str]:
    """The page's address, while it is served."""
    command = [DIAGHOST, "ui", *arguments]
    with subprocess.Popen(command, cwd=workspace, env={**os.environ, **SANITIZER}, stdout=subprocess.PIPE,
                          text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
    assert server.returncode == 0


def run_in_browser(script: str, **given: object) -> str:
    """Runs a script of editors/page/tests, which gets `given` in its environment. Returns what it prints."""
    chromium = require(os.environ.get("CHROMIUM", "chromium"))
    if not (EDITORS / "node_modules" / "playwright-core").exists():
        pytest.skip("needs `npm ci` in editors/")
    bundle = EDITORS / "page" / "dist" / f"{Path(script).stem}.mjs"
    subprocess.run([EDITORS / "node_modules" / ".bin" / "esbuild", EDITORS / "page" / "tests" / script, "--bundle",
                    "--platform=node", "--format=esm", "--packages=external", "--sourcemap", "--log-level=warning",
                    f"--outfile={bundle}"], check=True)
    settings = {f"PAGE_{name.upper()}": str(value) for name, value in {"chromium": chromium, **given}.items()}
    result = subprocess.run(["node", "--enable-source-maps", str(bundle)], env={**os.environ, **settings},
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    return result.stdout
