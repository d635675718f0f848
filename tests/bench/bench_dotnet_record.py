"""What recording costs a .NET program, beside dotnet-trace collect."""

import json
import statistics
import tempfile
from pathlib import Path

from harness import interleave, measure, row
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


def slowdown(title, sleepers):
    """The program's CPU time for a unit of work, which holds on a busy machine."""
    truths = [[run(which, "cpu", SECONDS, sleepers)[1] for which in range(3)] for _ in range(RUNS)]
    alone, ours, peer = (statistics.median(truth["process_cpu_ms"] / truth["rounds"] for truth in column)
                         for column in zip(*truths))
    ours, peer = 100 * (ours / alone - 1), 100 * (peer / alone - 1)
    row(title, f"{ours:.1f} %", f"dotnet-trace collect {peer:.1f} %", f"{ours / peer:.2f}", "1/3", ours <= peer / 3)


def short_program():
    alone, ours, peer = interleave(*(lambda which=which: run(which, "cpu", 0.01)[0] for which in range(3)), runs=RUNS)
    row(f"Record a .NET program of {1000 * alone.wall:.0f} ms, launch to saved", f"{1000 * ours.wall:.0f} ms",
        f"dotnet-trace collect {1000 * peer.wall:.0f} ms", f"{peer.wall / ours.wall:.1f}x")


if __name__ == "__main__":
    slowdown("Slowdown of a .NET program at 1 kHz, 2 threads", 1)
    slowdown("The same with 50 threads, 49 asleep", 49)
    short_program()
