"""What each .NET tool costs the program, and how soon an event can be read from a live session."""

import statistics
import subprocess
import tempfile
import time
from typing import List

from harness import row
from support.client import Client
from support.dotnet import compile_program, find_dotnet
from support.tools import DIAGHOST, PROGRAMS, wait_until

TOOLS = ["allocations", "gc", "contention", "exceptions", "async", "activities", "counters", "fileIo"]


def cpu_seconds(tools: str) -> float:
    """As the program measures them itself, without its start-up and without the recorder's."""
    with tempfile.TemporaryDirectory() as folder:
        recorder = [DIAGHOST, "record", "-o", folder + "/session", "--tools", tools, "--"] if tools else []
        command = [*recorder, find_dotnet(), compile_program(PROGRAMS / "Chores.cs")]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)


def bench_slowdown() -> None:
    choices = ["", *TOOLS, "cpu,async", ",".join(TOOLS)]
    rounds = [[cpu_seconds(tools) for tools in choices] for _ in range(7)]
    alone, *recorded = (statistics.median(seconds) for seconds in zip(*rounds))
    names = [f"`{tool}`" for tool in TOOLS] + ["`cpu` and `async`, which links stacks", "all but `cpu`"]
    for name, seconds in zip(names, recorded):
        row(f"CPU time of 20,000 small .NET requests with {name}", f"{seconds:.2f} s", f"unrecorded {alone:.2f} s",
            f"{100 * (seconds / alone - 1):+.0f} %")


def bench_live_delay() -> None:
    delays: List[float] = []
    with tempfile.TemporaryDirectory() as root, Client(DIAGHOST, root) as host, \
            subprocess.Popen([find_dotnet(), compile_program(PROGRAMS / "Scenes.cs")], stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE, text=True) as program:
        def play(scene: str) -> None:
            print(scene, file=program.stdin, flush=True)
            program.stdout.readline()

        play("Nothing")
        session = host.call("session/start", target={"attach": {"pid": program.pid}},
                            tools=["counters", "gc", "exceptions"], options={"live": True})["session"]
        for round in range(1, 11):
            time.sleep(0.037 * round)
            start = time.perf_counter()
            play("Unwind")
            wait_until(lambda: sum(thrown["count"] for thrown in host.rows(session, "exceptions")) == 2 * round)
            delays.append(time.perf_counter() - start)
        host.call("session/stop", session=session)
    row("From a throw to its row in a live session", f"{statistics.median(delays):.2f} s, at most {max(delays):.2f} s",
        target="1 s", met=max(delays) < 1)


if __name__ == "__main__":
    bench_slowdown()
    bench_live_delay()
