"""Each view of a new time range on 10 million samples, over the protocol, beside `perf report --time`."""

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


def report_slowest(work, times):
    slowest = max(times, key=times.get)
    row(work, f"{min(times.values()):.0f} to {times[slowest]:.0f} ms ({slowest})", target="50 ms",
        met=times[slowest] <= 50)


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
    report_slowest("Any view of a new range, 10 million samples", time_views(host, session)[0])
    half = [str(100 + thread) for thread in range(8)]
    report_slowest("The same on half of the threads", time_views(host, session, threads=half)[0])
    first = interleave([DIAGHOST, "report", session])[0]
    row("Opening 10 million samples to the first view", f"{1000 * first.wall:.0f} ms, {first.megabytes:.0f} MB")

    times, summary = time_views(host, perf_trace())
    peer = measure(["perf", "report", "-i", perf_trace(), "--stdio", "--no-inline", "--no-children",
                    "--time", "5%-95%"])
    ratio = 1000 * peer.wall / max(times.values())
    row(f"The slowest view of a new range, {summary['sampleCount']:,} samples", f"{max(times.values()):.1f} ms",
        f"`perf report --time` {peer.wall:.2f} s", f"{ratio:.0f}x", "100x", ratio >= 100)
