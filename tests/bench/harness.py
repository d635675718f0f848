"""What the benchmarks share. Each compares diaghost with a peer in one interleaved run, and prints table rows."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.tools import CACHE, DIAGHOST  # noqa: E402


@dataclass
class Cost:
    wall: float  # seconds
    cpu: float  # seconds, with the children that it waited for
    megabytes: float  # peak resident


def measure(command, cold=True, **options):
    """Runs a command once. With `cold`, diaghost finds no cached index."""
    with tempfile.TemporaryDirectory() as cache, tempfile.NamedTemporaryFile("r") as usage:
        env = {**options.pop("env", os.environ), **({"XDG_CACHE_HOME": cache} if cold else {})}
        start = time.perf_counter()
        # Through time(1), because a child's peak would start at this interpreter's own.
        child = subprocess.Popen(["/usr/bin/time", "-o", usage.name, "-f", "%M", *map(str, command)], env=env,
                                 **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options})
        _, status, used = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        assert status == 0, f"{command} failed"
        return Cost(wall, used.ru_utime + used.ru_stime, int(usage.read()) / 1024)


def interleave(*commands, runs=3, **options):
    """The median Cost of each command. A command may also be a function that returns a Cost."""
    rounds = [[command() if callable(command) else measure(command, **options) for command in commands]
              for _ in range(runs)]
    return [Cost(*(statistics.median(getattr(cost, field) for cost in costs) for field in ("wall", "cpu", "megabytes")))
            for costs in zip(*rounds)]


def median_ms(action, runs=7):
    """The median wall time of `action(run)`."""
    times = []
    for run in range(runs):
        start = time.perf_counter()
        action(run)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def row(work, ours, peer="", ratio="", target="", met=None):
    """Prints one row of the table in docs/performance.md."""
    verdict = "" if met is None else "met" if met else "**missed**"
    print(f"| {work} | {ours} | {peer} | {ratio} | {target} | {verdict} |", flush=True)


def large_session(n_samples=10_000_000):
    """A session folder with that many samples on 200,000 stacks and 16 threads, made on first use."""
    folder = CACHE / f"recording-{n_samples}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        subprocess.run([Path(DIAGHOST).parent / "tests/unit/make-session", folder, str(n_samples)], check=True)
    return folder
