"""What the agent adds to a call, an allocation, a lock and a write, beside uftrace and heaptrack.

A cost is the CPU time of the program and of the tool's own processes, less that of the program alone, for each
operation. Each tool's start is taken out by running it once more with a single operation.
"""

import os
import tempfile
from pathlib import Path
from typing import Callable, List, Sequence

from harness import Cost, interleave, measure, row

from support.agent import PROGRAMS, build_native
from support.dotnet import compile_program, find_dotnet
from support.tools import DIAGHOST, require

Tool = Callable[[Path], Sequence[object]]  # the start of a command line, given a folder for the output


def diaghost(tool: str, *options: str) -> Tool:
    return lambda folder: [DIAGHOST, "record", "-o", folder / "run", "--tools", tool,
                           *(f"--option={option}" for option in options), "--"]


def uftrace(folder: Path) -> List[object]:
    return [require("uftrace"), "record", "--no-libcall", "--no-event", "-d", folder / "run"]


def heaptrack(folder: Path) -> List[object]:
    return [require("heaptrack"), "--raw", "-o", folder / "run"]


def job(tool: Tool, command: Sequence[object], **options: object) -> Callable[[], Cost]:
    def run() -> Cost:
        with tempfile.TemporaryDirectory() as folder:
            return measure([*tool(Path(folder)), *command], cold=False, **options)
    return run


def added_ns(command: Sequence[object], count: int, *tools: Tool) -> List[float]:
    jobs = [job(tool, [*command, amount]) for tool in (lambda folder: [], *tools) for amount in (count, 1)]
    costs = [cost.cpu for cost in interleave(*jobs)]
    alone, *traced = (many - one for many, one in zip(costs[::2], costs[1::2]))
    return [(seconds - alone) * 1e9 / count for seconds in traced]


def compare(work: str, ours: float, peer_name: str, peer: float, target: int = 0) -> None:
    row(work, f"{ours:.1f} ns", f"{peer_name}: {peer:.0f} ns", f"1/{peer / max(ours, 0.1):.1f}",
        f"1/{target}" if target else "", ours * target <= peer if target else None)


def main() -> None:
    plain = build_native(PROGRAMS / "load.c")
    instrumented = build_native(PROGRAMS / "load.c", "-finstrument-functions")

    ours, paused, peer = added_ns([instrumented, "calls"], 5_000_000, diaghost("calls"),
                                  diaghost("calls", "callsPaused=true"), uftrace)
    compare("A traced native call", ours, "uftrace", peer, 3)
    row("The same while paused", f"{paused:.1f} ns")

    ours, paused = added_ns([find_dotnet(), compile_program(PROGRAMS / "Load.cs"), "calls"], 100_000_000,
                            diaghost("calls"), diaghost("calls", "callsPaused=true"))
    compare("A traced .NET call", ours, "uftrace, native", peer, 3)
    row("The same while paused", f"{paused:.1f} ns")

    ours, exact, peer = added_ns([plain, "allocations"], 3_000_000, diaghost("allocations"),
                                 diaghost("allocations", "exactAllocations=true"), heaptrack)
    compare("An allocation and its free", ours, "heaptrack", peer, 5)
    compare("The same with exactAllocations", exact, "heaptrack", peer)

    row("A lock and its release", "%.0f ns" % added_ns([plain, "locks"], 1_000_000, diaghost("contention"))[0])
    row("A write", "%.0f ns" % added_ns([plain, "writes"], 1_000_000, diaghost("fileIo"))[0])

    many, one = interleave([plain, "marks", 300_000_000], [plain, "marks", 1])
    row("A span while nothing records, with its loop", f"{(many.cpu - one.cpu) / 0.3:.1f} ns")

    script = ["/usr/bin/python3", "-c", "import ast, typing; text = open(typing.__file__).read(); "
              "[ast.dump(ast.parse(text)) for _ in range(20)]"]
    env = {**os.environ, "PYTHONMALLOC": "malloc"}
    tools = (lambda folder: [], diaghost("allocations", "runtime=native"), heaptrack)
    alone, ours, peer = (cost.cpu for cost in interleave(*(job(tool, script, env=env) for tool in tools)))
    row("CPython's allocations, start included", f"+{ours - alone:.2f} s on {alone:.2f} s",
        f"heaptrack: +{peer - alone:.2f} s", f"1/{(peer - alone) / max(ours - alone, 0.001):.1f}", "1/5",
        (ours - alone) * 5 <= peer - alone)


if __name__ == "__main__":
    main()
