"""Each view of a new time range on large sessions, over the protocol, beside `perf report --time`."""

import random
import subprocess
import tempfile

from harness import CACHE, DIAGHOST, interleave, large_session, measure, median_ms, row
from support.client import Client

VIEWS = {
    "timeline/get": {"buckets": 1000},
    "profile/functions": {},
    "profile/callTree": {},
    "profile/bottomUp": {},
    "profile/callersCallees": {"function": "f2"},
    "profile/flameGraph": {"widthPx": 1600},
    "profile/hotFiles": {},
    "profile/hotLines": {"file": "/src/file_0.c"},
}


def time_views(client, path, **filter):
    """The median milliseconds of each view, on ranges of 90 % and more of the session."""
    summary, rng = client.call("session/open", path=path), random.Random(1)

    def ask(method):
        edges = {"startMs": rng.uniform(0, 0.05) * summary["durationMs"],
                 "endMs": rng.uniform(0.95, 1) * summary["durationMs"]}
        client.call(method, session=summary["session"], filter={**edges, **filter}, **VIEWS[method])

    return {method: median_ms(lambda _: ask(method)) for method in VIEWS}, summary


def time_opening_rows(client, summary):
    """The median milliseconds to open a row of a call tree that is on screen."""
    rows = client.call("profile/callTree", session=summary["session"])["rows"]
    return median_ms(lambda run: client.call("profile/callTree", session=summary["session"], node=rows[run]["id"]))


def report_slowest(work, times, target=None):
    slowest = max(times, key=times.get)
    row(work, f"{min(times.values()):.0f} to {times[slowest]:.0f} ms ({slowest})",
        **({"target": f"{target} ms", "met": times[slowest] <= target} if target else {}))


def perf_trace():
    """Some 400,000 samples with call chains, of a real compiler."""
    path = CACHE / "views.perf.data"
    if not path.exists():
        with tempfile.TemporaryDirectory() as folder:
            source = f"{folder}/templates.cc"
            with open(source, "w") as text:
                text.write("#include <regex>\nbool f (const char *s) { return std::regex_match (s, std::regex (s)); }")
            subprocess.run(["perf", "record", "-q", "-e", "cpu-clock", "-F", "20000", "-g", "-o", path, "sh", "-c",
                            f"timeout 20 sh -c 'while g++ -O2 -c {source} -o /dev/null; do :; done'; true"], check=True)
    return path


with Client(DIAGHOST, check=False) as host:
    session = large_session()
    times, summary = time_views(host, session)
    report_slowest("Any view of a new range, 10 million samples", times, target=50)
    row("Opening a row of a view on screen", f"{time_opening_rows(host, summary):.1f} ms")
    half = [str(100 + thread) for thread in range(8)]
    report_slowest("The same on half of the threads", time_views(host, session, threads=half)[0], target=50)
    report_slowest("The same on 100 million samples", time_views(host, large_session(100_000_000))[0])
    for millions in 1, 10, 100:
        first = interleave([DIAGHOST, "report", large_session(millions * 1_000_000)])[0]
        row(f"Opening {millions} million samples to the first view",
            f"{1000 * first.wall:.0f} ms, {first.megabytes:.0f} MB")

    times, summary = time_views(host, perf_trace())
    peer = measure(["perf", "report", "-i", perf_trace(), "--stdio", "--no-inline", "--no-children",
                    "--time", "5%-95%"])
    ratio = 1000 * peer.wall / max(times.values())
    row(f"The slowest view of a new range, {summary['sampleCount']:,} samples", f"{max(times.values()):.1f} ms",
        f"`perf report --time` {peer.wall:.2f} s", f"{ratio:.0f}x", "100x", ratio >= 100)
