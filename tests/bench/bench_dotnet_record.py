"""What recording costs a .NET program, beside dotnet-trace collect."""

import json
import statistics
import tempfile
from pathlib import Path

from harness import measure, row
from support.dotnet import build_project, find_dotnet, install_tool
from support.tools import DIAGHOST, shared

SECONDS = 3
RUNS = 3


def profilers(folder):
    """What goes before the program's command line: nothing, diaghost, and the peer."""
    return [[], [DIAGHOST, "record", "-o", folder / "session", "--"],
            [install_tool("dotnet-trace"), "collect", "--show-child-io", "-o", folder / "peer.nettrace", "--"]]


def run(which, *args):
    """The whole command's Cost, and the workload's own report."""
    program = [find_dotnet(), build_project(shared("workloads/dotnet")) / "out/workload.dll", *args]
    with tempfile.TemporaryDirectory() as name, open(Path(name) / "output", "w+") as output:
        cost = measure([*profilers(Path(name))[which], *program], stdout=output)
        output.seek(0)
        return cost, next(json.loads(line[line.index("{"):]) for line in output if '"rounds"' in line)


def medians(seconds, sleepers, value):
    """A value of each profiler's runs, interleaved."""
    rounds = [[value(which, *run(which, "cpu", seconds, sleepers)) for which in range(3)] for _ in range(RUNS)]
    return [statistics.median(column) for column in zip(*rounds)]


def start_up():
    """Returns the CPU time that the program needs before its work, which any EventPipe session raises."""
    fixed = medians(0.01, 1, lambda which, cost, truth: truth["process_cpu_ms"] - truth["thread_cpu_ms"])
    row("CPU time added to a .NET program's start-up", f"{fixed[1] - fixed[0]:.0f} ms",
        f"dotnet-trace collect {fixed[2] - fixed[0]:.0f} ms")
    alone, ours, peer = medians(0.01, 1, lambda which, cost, truth: 1000 * cost.wall)
    row(f"Record a .NET program of {alone:.0f} ms, launch to saved", f"{ours:.0f} ms",
        f"dotnet-trace collect {peer:.0f} ms", f"{peer / ours:.1f}x")
    return fixed


def slowdown(title, sleepers, fixed):
    """The program's CPU time for a unit of work, which holds on a busy machine."""
    alone, ours, peer = medians(SECONDS, sleepers,
                                lambda which, cost, truth: (truth["process_cpu_ms"] - fixed[which]) / truth["rounds"])
    ours, peer = 100 * (ours / alone - 1), 100 * (peer / alone - 1)
    row(title, f"{ours:.1f} %", f"dotnet-trace collect {peer:.1f} %", f"{ours / peer:.2f}", "1/3", ours <= peer / 3)


if __name__ == "__main__":
    start_up_ms = start_up()
    slowdown("Slowdown of a .NET program at 1 kHz after start-up, 2 threads", 1, start_up_ms)
    slowdown("The same with 50 threads, 49 asleep", 49, start_up_ms)
