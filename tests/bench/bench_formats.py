"""Each foreign format from a cold start to its first view, beside the usual tool for it."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable

from harness import CACHE, DIAGHOST, Cost, interleave, row
from support import profiles
from support.tools import PROGRAMS, digest

PARSE = """
const text = require('fs').readFileSync(process.argv[1], 'utf8');
const before = process.cpuUsage(), start = performance.now();
JSON.parse(text);
const wall = performance.now() - start, used = process.cpuUsage(before);
console.log(wall / 1e3, (used.user + used.system) / 1e6, 0);
"""
JFR_EVENTS = "settings=profile,+jdk.JavaExceptionThrow#enabled=true,+jdk.ObjectAllocationInNewTLAB#enabled=true"


def make(name: str, write: Callable[[Path], object]) -> Path:
    path = CACHE / f"formats-{digest(Path(profiles.__file__).read_text())}" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path.with_name("partial-" + name))
        path.with_name("partial-" + name).rename(path)
    return path


def generate(format: str, n_samples: int) -> Path:
    return make(format, lambda path: path.write_bytes(profiles.WRITERS[format](profiles.wander(n_samples))))


def record_java(path: Path) -> None:
    subprocess.run(["java", f"-XX:StartFlightRecording=filename={path},{JFR_EVENTS}", PROGRAMS / "runtimes/Busy.java",
                    "300000"], check=True, stdout=subprocess.DEVNULL)


def compare(title: str, path: Path, peer_title: str, peer: list, target: int) -> None:
    ours, theirs = interleave([DIAGHOST, "report", path], [*peer, path])
    ratio = theirs.cpu / ours.cpu
    row(f"{title}, {path.stat().st_size / 1e6:.0f} MB, to first view", f"{ours.cpu:.2f} s CPU, {ours.megabytes:.0f} MB",
        f"{peer_title}: {theirs.cpu:.2f} s CPU, {theirs.megabytes:.0f} MB", f"{ratio:.1f}x", f"{target}x",
        ratio >= target)


def parse_in_node(path: Path) -> Cost:
    """The call alone, without starting Node or reading the file."""
    return Cost(*map(float, subprocess.check_output(["node", "-e", PARSE, path]).split()))


def show_first_view(path: Path) -> Cost:
    """Wall time is from the start of the process to the view's last line. CPU time includes saving the index."""
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        child = subprocess.Popen(["stdbuf", "-oL", DIAGHOST, "report", path], stdout=subprocess.PIPE,
                                 env={**os.environ, "XDG_CACHE_HOME": cache})
        arrivals = [time.perf_counter() for _ in child.stdout]
        _, status, used = os.wait4(child.pid, 0)
        assert status == 0, f"{path} did not open"
        return Cost(arrivals[-1] - start, used.ru_utime + used.ru_stime, 0)


def compare_json(title: str, path: Path) -> None:
    ours, theirs = interleave(lambda: show_first_view(path), lambda: parse_in_node(path), runs=5)
    ratio = theirs.wall / ours.wall
    row(f"{title}, {path.stat().st_size / 1e6:.0f} MB, to first view", f"{ours.wall:.3f} s ({ours.cpu:.2f} s CPU)",
        f"Node's `JSON.parse` call: {theirs.wall:.3f} s ({theirs.cpu:.2f} s CPU)", f"{ratio:.2f}x", "1x", ratio >= 1)


def main() -> None:
    compare("pprof", generate("pprof-gzip", 300_000), "`go tool pprof -top`", ["go", "tool", "pprof", "-top"], 3)
    compare("JFR", make("busy.jfr", record_java), "`jfr print`", ["jfr", "print"], 10)
    for title, format, n_samples in (("Chromium trace", "chromium", 500_000), ("speedscope", "speedscope", 1_000_000),
                                     ("`.cpuprofile`", "cpuprofile", 1_000_000), ("Firefox", "firefox", 1_000_000)):
        compare_json(title, generate(format, n_samples))


if __name__ == "__main__":
    main()
