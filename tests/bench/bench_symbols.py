"""Naming addresses with their lines and inlined calls, beside llvm-symbolizer.

Julia's libraries are real and large: one is C++, and the other has 18,000 compilation units.
"""

import os
import random
import tempfile
from pathlib import Path

from harness import DIAGHOST, interleave, row
from support.binaries import section
from support.perf_data import PerfData
from support.tools import conda_tool

N_ADDRESSES = 20_000


def compare(library: Path) -> None:
    address, offset, size = section(library, ".text")
    places = random.Random(1).sample(range(size), N_ADDRESSES)
    trace = PerfData()
    trace.mmap(1, 0, 1 << 32, library)
    for time, place in enumerate(places, 2):
        trace.sample(time, offset + place)
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = interleave([DIAGHOST, "report", trace.write(Path(scratch) / "trace")],
                                  ["llvm-symbolizer", "-e", library, *(hex(address + place) for place in places)],
                                  env={**os.environ, "DIAGHOST_SYMBOL_PATH": str(library.parent)})
    row(f"{N_ADDRESSES:,} addresses in `{library.name}` ({library.stat().st_size >> 20} MB) to first view",
        f"{ours.cpu:.2f} s CPU, {ours.megabytes:.0f} MB",
        f"`llvm-symbolizer`: {theirs.cpu:.2f} s CPU, {theirs.megabytes:.0f} MB", f"{theirs.cpu / ours.cpu:.1f}x")


if __name__ == "__main__":
    for name in "libjulia-codegen.so", "sys.so":
        compare(conda_tool("julia") / "lib/julia" / name)
