"""Heaps of 5 million objects to types with retained sizes, against dotnet-gcdump, which computes no retained sizes."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import DIAGHOST, Cost, interleave, measure, median_ms, row

from support.client import Client
from support.dotnet import install_tool
from support.heap_program import heap_program
from support.tools import cache_entry

USUAL = 5_000_000
SHAPES = {"list": "a linked list", "shop": "random references", "xml": "an XML document"}


def make_snapshot(shape: str, objects: int) -> Path:
    with cache_entry(f"heap-{shape}-{objects}.nettrace") as path, tempfile.TemporaryDirectory() as folder:
        if not path.exists():
            with heap_program(shape, objects) as program:
                command = [DIAGHOST, "heap", "snapshot", "--json", "--buffer-mb", "4096", "--pid", str(program.pid)]
                shutil.move(json.loads(subprocess.check_output(command, cwd=folder))["path"], path)
    return path


def to_types(path: Path) -> list:
    return [DIAGHOST, "heap", "types", path]


def compare(work: str, ours: Cost, peer: Cost, peer_name: str) -> None:
    ratio = peer.wall / ours.wall
    row(work, f"{ours.wall:.2f} s, {ours.cpu:.2f} s CPU", f"{peer_name}: {peer.wall:.2f} s, {peer.cpu:.2f} s CPU",
        f"{ratio:.1f}x", "3x", ratio >= 3)


def bench_shape(shape: str, peer: Path, folder: Path) -> None:
    snapshot, gcdump = make_snapshot(shape, USUAL), folder / f"{shape}.gcdump"

    # The peer reports only on its own format, so it has to convert a snapshot first.
    both = ["sh", "-c", '"$0" convert "$1" -o "$2" && "$0" report "$2"', peer, snapshot, gcdump]
    ours, theirs = interleave(to_types(snapshot), both)
    compare(f"Heap snapshot to types, {SHAPES[shape]}", ours, theirs, "`dotnet-gcdump convert`, `report`")
    per_object = ours.megabytes * 2**20 / USUAL
    row("The same, peak memory", f"{per_object:.0f} B an object", f"{theirs.megabytes * 2**20 / USUAL:.0f} B", "",
        "under 100 B", per_object < 100)

    ours, theirs = interleave(to_types(gcdump), [peer, "report", gcdump])
    compare(f"`.gcdump` to types, {SHAPES[shape]}", ours, theirs, "`dotnet-gcdump report`")

    bench_reopening(snapshot, f"Reopening a heap snapshot to types, {SHAPES[shape]}")


def bench_reopening(path: Path, work: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (measure(to_types(path), cold=False, env={**os.environ, "XDG_CACHE_HOME": cache})
                       for _ in range(4))
    wall = statistics.median(cost.wall for cost in warm)
    row(work, f"{wall:.3f} s", f"cold {cold.wall:.2f} s", f"{cold.wall / wall:.0f}x", "5x", cold.wall / wall >= 5)


def bench_growth() -> None:
    """Both files are in the page cache. The medians leave out a run for which a hypervisor had to fetch memory."""
    snapshots = [make_snapshot("list", objects) for objects in (USUAL, 10 * USUAL)]
    subprocess.run(["cat", *snapshots], stdout=subprocess.DEVNULL, check=True)
    [usual], [tenfold] = (interleave(to_types(snapshot)) for snapshot in snapshots)
    time, memory = tenfold.cpu / usual.cpu, tenfold.megabytes / usual.megabytes
    row("A heap of 50 million objects against 5", f"{tenfold.cpu:.1f} s CPU, {tenfold.megabytes:.0f} MB",
        f"{usual.cpu:.2f} s CPU, {usual.megabytes:.0f} MB", f"{time:.1f}x, {memory:.1f}x", "linear",
        max(time, memory) < 13)


def bench_views(folder: Path) -> None:
    with Client(DIAGHOST, folder, check=False) as client:
        session = client.open(make_snapshot("shop", USUAL))
        client.rows(session, "heapTypes")
        for method in ("heap/pathsToRoots", "heap/treemap", "heap/instances"):
            first, again = (median_ms(lambda _: client.call(method, session=session, type="Zoo.Customer"), runs)
                            for runs in (1, 5))
            row(f"`{method}` on 5 million objects", f"{first:.0f} ms, then {again:.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for shape in SHAPES:
            bench_shape(shape, install_tool("dotnet-gcdump"), Path(folder))
        bench_views(Path(folder))
    bench_growth()


if __name__ == "__main__":
    main()
