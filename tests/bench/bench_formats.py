"""Each foreign format from a cold start to its first view, beside the usual tool for it."""

import subprocess
from pathlib import Path
from typing import Callable

from harness import CACHE, DIAGHOST, interleave, row
from support import profiles
from support.tools import PROGRAMS, digest

PARSE = "JSON.parse(require('fs').readFileSync(process.argv[1], 'utf8'))"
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


def main() -> None:
    compare("pprof", generate("pprof-gzip", 300_000), "`go tool pprof -top`", ["go", "tool", "pprof", "-top"], 3)
    compare("JFR", make("busy.jfr", record_java), "`jfr print`", ["jfr", "print"], 10)
    for title, format, n_samples in (("Chromium trace", "chromium", 500_000), ("speedscope", "speedscope", 1_000_000),
                                     ("`.cpuprofile`", "cpuprofile", 1_000_000), ("Firefox", "firefox", 1_000_000)):
        compare(title, generate(format, n_samples), "Node's `JSON.parse`", ["node", "-e", PARSE], 1)


if __name__ == "__main__":
    main()
