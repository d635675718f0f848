"""Opening perf.data, beside the faster of `samply import` and `perf report`."""

import os
import subprocess
import tempfile
from pathlib import Path

from harness import DIAGHOST, interleave, row
from support.tools import cache_entry, conda_tool

PYTHON_WORK = """
import argparse, ast, inspect, json, re, time
source = inspect.getsource(argparse)
while time.process_time() < 5:
    text = ast.dump(ast.parse(source))
    json.loads(json.dumps(re.findall(r"\\w+", text)))
    sorted(text.split())
"""


def recorded(name: str, *arguments: str) -> Path:
    with cache_entry(name) as path, tempfile.TemporaryDirectory() as scratch:
        if not path.exists():
            subprocess.run(["perf", "record", "-q", "-N", "-e", "cpu-clock", "-o", f"{path}.part", *arguments],
                           check=True, cwd=scratch, env={**os.environ, "GOCACHE": scratch})
            os.rename(f"{path}.part", path)
    return path


def compare_opening(title: str, path: Path, speedup: float, memory: float | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        ours, *peers = interleave(
            [DIAGHOST, "report", path],
            [conda_tool("samply") / "bin/samply", "import", "--save-only", "-o", f"{scratch}/out.json", path],
            ["perf", "report", "--stdio", "--no-inline", "--no-children", "-i", path], runs=3 if memory else 9)
    name, peer = min(zip(("samply import", "perf report"), peers), key=lambda pair: pair[1].wall)
    work = f"perf.data with {title} ({path.stat().st_size >> 20} MB) to first view"
    row(work, f"{ours.wall:.2f} s ({ours.cpu:.2f} s CPU)",
        f"samply import {peers[0].wall:.2f} s, perf report {peers[1].wall:.2f} s", f"{peer.wall / ours.wall:.1f}x",
        f"{speedup}x", peer.wall / ours.wall >= speedup)
    if memory:
        row("its memory", f"{ours.megabytes:.0f} MB", f"{name} {peer.megabytes:.0f} MB",
            f"1/{peer.megabytes / ours.megabytes:.1f}", f"1/{1 / memory:.0f}",
            ours.megabytes <= memory * peer.megabytes)


def main() -> None:
    compare_opening("call chains", recorded("perf-go.data", "-c", "25000", "-g", "go", "build", "-a", "-p", "1", "fmt",
                                            "regexp", "encoding/json", "go/parser"), 3, 1 / 2)
    compare_opening("stack copies", recorded("perf-python.data", "-F", "10000", "--call-graph", "dwarf",
                                             "/usr/bin/python3", "-c", PYTHON_WORK), 2)


if __name__ == "__main__":
    main()
