"""Opening .nettrace files beside dotnet-trace, and the events table at five million rows."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from harness import interleave, measure, median_ms, row
from support.client import Client
from support.dotnet import compile_program, find_dotnet, install_tool
from support.tools import DIAGHOST, PROGRAMS, cache_entry

SAMPLER = "Microsoft-DotNETCore-SampleProfiler:0:5"


def make_trace(name: str, providers: str, mode: str, amount: float, min_bytes: int = 0) -> Path:
    """The runtime writes it by itself. A slower machine needs longer to reach min_bytes."""
    with cache_entry(f"{name}.nettrace") as path:
        flood = compile_program(PROGRAMS / "Flood.cs")
        draft = path.with_suffix(".draft")
        env = {**os.environ, "DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputStreaming": "1",
               "DOTNET_EventPipeCircularMB": "800", "DOTNET_EventPipeOutputPath": str(draft),
               "DOTNET_EventPipeConfig": providers}
        while not path.exists():
            subprocess.run([find_dotnet(), flood, mode, str(amount)], env=env, check=True)
            if draft.stat().st_size >= min_bytes:
                draft.rename(path)
            else:
                amount = round(amount * 1.1 * min_bytes / draft.stat().st_size)
    return path


def time_open(path: Path, cold: bool, env: dict[str, str]) -> float:
    if cold:
        shutil.rmtree(Path(env["XDG_CACHE_HOME"]) / "diaghost")
    with Client(DIAGHOST, check=False, env=env) as client:
        return median_ms(lambda _: client.open(path), 1) / 1000


def bench_opening(path: Path, runs: int, is_large: bool) -> None:
    command = [DIAGHOST, "report", path]
    what = f"`.nettrace` of {path.stat().st_size / 1e6:.0f} MB"
    ours, peer = interleave(command, [install_tool("dotnet-trace"), "report", path, "topN"], runs=runs)
    Path(f"{path}.etlx").unlink(missing_ok=True)  # the peer leaves its index behind
    row(f"{what} to first view", f"{ours.wall:.3f} s", f"`dotnet-trace report topN` {peer.wall:.2f} s",
        f"{peer.wall / ours.wall:.0f}x", "20x", peer.wall >= 20 * ours.wall)
    target = ("1/8", peer.megabytes >= 8 * ours.megabytes) if is_large else ()
    row(f"{what}, memory", f"{ours.megabytes:.0f} MB", f"{peer.megabytes:.0f} MB",
        f"1/{peer.megabytes / ours.megabytes:.1f}", *target)
    if not is_large:
        return

    with tempfile.TemporaryDirectory() as cache:
        env = {**os.environ, "XDG_CACHE_HOME": cache}
        measure(command, cold=False, env=env)
        cold, warm = interleave(command, lambda: measure(command, cold=False, env=env))
        opening = [time_open(path, cold=run % 2 == 0, env=env) for run in range(2 * runs)]
    for work, cold_s, warm_s in [("`session/open`", median(opening[::2]), median(opening[1::2])),
                                 ("a new process to its first view", cold.wall, warm.wall)]:
        row(f"Reopening it: {work}", f"{warm_s:.3f} s", f"cold {cold_s:.3f} s", f"{cold_s / warm_s:.1f}x", "5x",
            cold_s >= 5 * warm_s)


def bench_table(path: Path) -> None:
    queries = {
        "the first page": lambda run: {},
        "a page in the middle": lambda run: {"offset": 2_500_000 + 1000 * run},
        "the newest": lambda run: {"sort": {"column": "timeMs", "descending": True}, "offset": run},
        "a new time range": lambda run: {"filter": {"startMs": 100 + 50 * run, "endMs": 1100 + 50 * run}},
        "one name": lambda run: {"filter": {"where": {"name": "Shipped"}, "startMs": run}},
        "a new search": lambda run: {"search": f"customer-{4000 + run}"},
        "counts by provider and name": lambda run: {"groupBy": ["provider", "name"], "filter": {"startMs": run}},
    }
    with tempfile.TemporaryDirectory() as cache, \
            Client(DIAGHOST, cache, check=False, env={**os.environ, "XDG_CACHE_HOME": cache}) as host:
        sessions = []
        row("Opening 5 million events", f"{median_ms(lambda _: sessions.append(host.open(path)), 1):.0f} ms")
        for what, query in queries.items():
            def ask(run: int) -> None:
                assert host.call("table/rows", session=sessions[0], table="events", **query(run))["rows"]
            first_ms = median_ms(lambda _: ask(9), 1)
            row(f"5 million events: {what}", f"{median_ms(ask, 5):.0f} ms, the first time {first_ms:.0f} ms")


def main() -> None:
    bench_opening(make_trace("stacks-small", SAMPLER, "stacks", 0.3), runs=9, is_large=False)
    bench_opening(make_trace("stacks-large", SAMPLER, "stacks", 11, 105_000_000), runs=3, is_large=True)
    bench_table(make_trace("events", "Flood:0:5", "events", 5_000_000))


if __name__ == "__main__":
    main()
