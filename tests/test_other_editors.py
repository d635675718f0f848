"""The snippets of docs/editors.md, as they stand there, in a real Emacs and Helix."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from support.samples import Place, Sample, write_session
from support.tools import DIAGHOST, ROOT, conda_tool, wait_until

pytestmark = pytest.mark.slow


def snippet(language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs/editors.md").read_text(), re.DOTALL)[1]


@pytest.fixture
def options(tmp_path):
    """How to run an editor in a project that has a session."""
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "main.c").write_text("int main (void)\n{\n  spin ();\n  rest ();\n}\n")
    write_session(tmp_path / ".diaghost/sessions/one",
                  [Sample([Place("main", tmp_path / "main.c", line)], weight) for line, weight in [(3, 7), (4, 1)]])
    return {"cwd": tmp_path, "env": {"PATH": f"{Path(DIAGHOST).parent}:{os.environ['PATH']}", "TERM": "xterm",
                                     "HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}}


def test_emacs(options, tmp_path):
    (tmp_path / "test.el").write_text(snippet("elisp") + """
        (require 'eglot)
        (setq eglot-sync-connect 60)
        (find-file "main.c")
        (call-interactively 'eglot)
        (eglot--update-hints-1 (point-min) (point-max))
        (with-timeout (60)
          (while (not (overlays-in (point-min) (point-max))) (accept-process-output nil 0.05)))
        (dolist (hint (overlays-in (point-min) (point-max)))
          (princ (format "%d:%s%s\\n" (line-number-at-pos (overlay-start hint))
                         (or (overlay-get hint 'before-string) "") (or (overlay-get hint 'after-string) ""))))""")
    done = subprocess.run([conda_tool("emacs") / "bin/emacs", "-Q", "--batch", "-l", "test.el"], capture_output=True,
                          text=True, timeout=180, **options)
    assert sorted(done.stdout.splitlines()) == ["3: 87.5% self", "4: 12.5% self"], done.stderr


def test_helix(options, tmp_path):
    (tmp_path / "helix").mkdir()
    (tmp_path / "helix/languages.toml").write_text(snippet("toml"))
    (tmp_path / "helix/config.toml").write_text("[editor.lsp]\ndisplay-inlay-hints = true\n")
    leader, follower = pty.openpty()
    fcntl.ioctl(follower, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    screen = bytearray()

    def shows_the_hint():
        if select.select([leader], [], [], 0.5)[0]:
            screen.extend(os.read(leader, 65536))
        else:
            os.write(leader, b"l")  # Helix asks for hints when it falls idle
        return b"87.5%" in screen

    with subprocess.Popen(["setsid", "-c", conda_tool("helix") / "bin/hx", "main.c"], stdin=follower, stdout=follower,
                          stderr=follower, **options) as editor:
        try:
            wait_until(shows_the_hint, "the inlay hint", 60)
        finally:
            editor.kill()
