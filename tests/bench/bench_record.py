"""What sampling at 1 kHz costs, beside `perf record --call-graph dwarf`: slowdown, the profiler's own CPU, and size."""

import json
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Dict, List

from harness import measure, row
from support.recording import folder_bytes, recorded_program
from support.tools import DIAGHOST

RUNS = 3
NOISE = 0.02
PYTHON_WORK = """
import json, time
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
for _ in range(32):
    fib(27)
    json.loads(json.dumps(sorted(str(i * 7919 % 100003) for i in range(150000))))
print(json.dumps({"cpu_s": time.process_time()}))
"""


def run_once(prefix: List[object], program: List[object]) -> Dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        cost = measure([*prefix, *program], cwd=scratch, stdout=output)
        output.seek(0)
        inside = json.load(output)["cpu_s"]
        return {"program": inside, "all": cost.cpu, "bytes": folder_bytes(Path(scratch))}


def bench(title: str, program: List[object]) -> None:
    ours = [DIAGHOST, "record", "-o", "session", "-O", "runtime=native"]
    ways: Dict[str, List[object]] = {
        "plain": [],
        "ours": ours,
        "ptrace": [*ours, "-O", "sampler=ptrace"],
        "perf": ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", 1000, "--call-graph", "dwarf", "--"],
    }
    runs = [{way: run_once(prefix, program) for way, prefix in ways.items()} for _ in range(RUNS)]

    def extra(way: str, figure: str) -> float:
        return statistics.median(run[way][figure] / run["plain"][figure] for run in runs) - 1

    slowdown, theirs = extra("ours", "program"), extra("perf", "program")
    row(f"Slowdown of {title} at 1 kHz", f"{slowdown:+.1%} (by ptrace {extra('ptrace', 'program'):+.1%})",
        f"`perf record --call-graph dwarf`, {theirs:+.1%}", "", "no more", slowdown <= theirs + NOISE)
    row("The same with the profiler's own CPU, which for us includes unwinding and naming",
        f"{extra('ours', 'all'):+.0%} (by ptrace {extra('ptrace', 'all'):+.0%})", f"{extra('perf', 'all'):+.0%}")
    size, their_size = (statistics.median(run[way]["bytes"] for run in runs) for way in ("ours", "perf"))
    row("The size of that session", f"{size / 1024:.0f} KB", f"{their_size / 2**20:.1f} MB",
        f"1/{their_size / size:.0f}",
        "1/100", size * 100 <= their_size)


if __name__ == "__main__":
    if shutil.which("perf") is None or subprocess.run(["perf", "stat", "true"], capture_output=True).returncode != 0:
        raise SystemExit("perf is missing or refused: install linux-perf, and run this as root")
    bench("a compute loop", [recorded_program(), "work", 5])
    bench("CPython", ["/usr/bin/python3", "-c", PYTHON_WORK])
