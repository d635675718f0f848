"""Sessions whose samples a test spells out."""

import subprocess
from collections import namedtuple
from pathlib import Path

from support.tools import DIAGHOST

Place = namedtuple("Place", "name file line module", defaults=("", 0, "app"))
# `frames` has the root first. A frame is a Place, or a list of them for inlined calls, the outermost first.
Sample = namedtuple("Sample", "frames weight time thread label metric", defaults=(1, 0, 1, "-", "cpu"))


def calls_of(frame):
    return [frame] if isinstance(frame, Place) else frame


def write_session(folder, samples, workspace=None):
    """With `workspace`, the session keeps the text of its sources there."""
    lines = (" ".join([f"{s.metric} {s.time} {s.thread} {s.weight} {s.label}",
                       *("+".join(f"{p.module}:{p.name}:{p.file}:{p.line}" for p in calls_of(frame))
                         for frame in s.frames)]) + "\n" for s in samples)
    subprocess.run([Path(DIAGHOST).parent / "tests/unit/write-session", folder, *([workspace] if workspace else [])],
                   input="".join(lines), text=True, check=True)
    return folder
