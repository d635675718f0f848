"""Every stack view against a brute-force count, on seeded random profiles under random filters."""

import random
from collections import Counter

import pytest

from support.samples import Place, Sample, calls_of, write_session

EXTERNAL = "[external code]"


def random_samples(rng, workspace):
    def place():
        n = rng.randrange(9)
        # Functions 0 to 4 are the user's.
        file = f"{workspace}/own{n % 2}.c" if n < 5 else f"/usr/include/other{n % 2}.h"
        return Place(f"f{n}", file, 10 * n + rng.randrange(1, 4), f"module{n % 3}")

    stacks = [[]]
    for _ in range(60):
        stacks.append(rng.choice(stacks) + [[place() for _ in range(rng.choice([1, 1, 1, 2, 3]))]])
    return [Sample(rng.choice(stacks[1:]), rng.randrange(1, 1000), rng.randrange(1000), rng.randrange(1, 5),
                   rng.choice(["-", "route=a", "route=b"]), rng.choice(["cpu", "cpu", "wall"])) for _ in range(700)]


class Case:
    def __init__(self, host, workspace, seed):
        rng = random.Random(seed)
        for n in 0, 1:
            (workspace / f"own{n}.c").write_text("".join(f"line {i}\n" for i in range(100)))
        samples = random_samples(rng, workspace)
        self.host, self.session = host, host.open(write_session(workspace / f"session{seed}", samples))
        self.ids = {name: row["function"] for name, row in host.functions(self.session).items()}

        start, focus = rng.randrange(500), rng.sample(sorted(self.ids), 2)
        choices = {"startMs": start, "endMs": start + rng.randrange(100, 500), "threads": ["1", "3"],
                   "focus": [self.ids[name] for name in focus], "labels": {"route": "a"}, "justMyCode": True}
        self.filter = {"metric": rng.choice(["cpu", "wall"]),
                       **{key: value for key, value in choices.items() if seed > 0 and rng.random() < 0.45}}
        wanted = self.filter.get
        self.kept = []  # (sample, the places shown)
        for sample in samples:
            places = [place for frame in sample.frames for place in calls_of(frame)]
            if (sample.metric == wanted("metric") and wanted("startMs", 0) <= sample.time < wanted("endMs", 1e9)
                    and (not wanted("threads") or sample.thread in (1, 3))
                    and (not wanted("labels") or sample.label == "route=a")
                    and (not wanted("focus") or any(place.name in focus for place in places))):
                shown = [place for place in places if not wanted("justMyCode") or "own" in place.file]
                self.kept.append((sample, shown or [Place(EXTERNAL, None, None, None)]))

    def call(self, method, **params):
        result = self.host.call(method, session=self.session, filter=self.filter, **params)
        assert result["total"] == sum(sample.weight for sample, _ in self.kept)
        return result

    def tally(self, keys_of):
        """(self, total) by key, where `keys_of` gives a stack's keys, the one with the self weight last."""
        own, total = Counter(), Counter()
        for sample, places in self.kept:
            keys = keys_of(places)
            own.update(dict.fromkeys(keys[-1:], sample.weight))
            total.update(dict.fromkeys(keys, sample.weight))
        return {key: (own[key], total[key]) for key in total if key is not None}

    def paths(self):
        return self.tally(lambda places: [tuple(p.name for p in places[:n + 1]) for n in range(len(places))])

    def walk(self, method, node=None, path=()):
        """Each node's path and row, by opening them all, a small page at a time."""
        offset = 0
        while rows := [row for row in self.call(method, node=node, offset=offset, limit=4)["rows"]
                       if row["parent"] == node]:
            offset += len(rows)
            for row in rows:
                yield path + (row["name"],), row
                if row["childCount"]:
                    below = list(self.walk(method, row["id"], path + (row["name"],)))
                    assert sum(child["parent"] == row["id"] for _, child in below) == row["childCount"]
                    yield from below


@pytest.fixture(scope="module", params=range(8))
def case(request, host, workspace):
    host.check = request.param == 0
    return Case(host, workspace, request.param)


def weights(rows, key="name"):
    return {row[key]: (row["self"], row["total"]) for row in rows}


def test_functions(case):
    rows = case.call("profile/functions")["rows"]
    assert weights(rows) == case.tally(lambda places: [place.name for place in places])
    assert [row["self"] for row in rows] == sorted((row["self"] for row in rows), reverse=True)
    assert all(row["function"] == case.ids.get(row["name"]) for row in rows if row["name"] != EXTERNAL)


def test_groups(case):
    modules = weights(case.call("profile/functions", groupBy="module")["groups"])
    modules.pop("[no module]", None)
    assert modules == case.tally(lambda places: [place.module for place in places])
    threads = Counter()
    for sample, _ in case.kept:
        threads[str(sample.thread)] += sample.weight
    groups = case.call("profile/functions", groupBy="thread")["groups"]
    assert {group["id"]: group["total"] for group in groups} == threads


def test_call_tree(case):
    assert {path: (row["self"], row["total"]) for path, row in case.walk("profile/callTree")} == case.paths()


def test_bottom_up(case):
    expected = case.tally(lambda places: [tuple(p.name for p in places[n:][::-1]) for n in range(len(places))])
    assert {path: (row["self"], row["total"]) for path, row in case.walk("profile/bottomUp")} == expected


def test_callers_and_callees(case):
    for name, function in case.ids.items():
        result = case.call("profile/callersCallees", function=function)
        for member, own, other in ("callers", 1, 0), ("callees", 0, 1):
            expected = case.tally(lambda places: [pair[other].name for pair in zip(places, places[1:])
                                                  if pair[own].name == name])
            assert {row["name"]: row["total"] for row in result[member]} == {k: v[1] for k, v in expected.items()}


def test_flame_graph(case):
    result = case.call("profile/flameGraph", widthPx=50)
    paths, ends, starts = {None: ()}, {}, {None: 0}
    for bar in result["bars"]:
        paths[bar["id"]] = paths[bar["parent"]] + (bar["name"],)
        assert bar["depth"] == len(paths[bar["parent"]])
        assert bar["start"] == ends.get(bar["parent"], starts[bar["parent"]])
        starts[bar["id"]], ends[bar["parent"]] = bar["start"], bar["start"] + bar["total"]
    assert {paths[bar["id"]]: (bar["self"], bar["total"]) for bar in result["bars"]} == {
        path: amount for path, amount in case.paths().items() if amount[1] >= result["total"] / 50}


def test_files_and_lines(case):
    files = case.call("profile/hotFiles")["files"]
    assert weights(files, "file") == case.tally(lambda places: [place.file for place in places])
    lines = case.tally(lambda places: [(place.file, place.line) for place in places])
    for file in (row["file"] for row in files):
        assert weights(case.call("profile/hotLines", file=file)["lines"], "line") == {
            line: amount for (path, line), amount in lines.items() if path == file}


def test_timeline(case):
    result = case.call("timeline/get", buckets=7)
    expected = [0] * 7
    for sample, _ in case.kept:
        expected[int(7 * (sample.time - result["startMs"]) / (result["endMs"] - result["startMs"]))] += sample.weight
    assert result["values"] == expected


def test_ids_stay_the_same_under_any_filter(case):
    for method in "profile/callTree", "profile/bottomUp":
        whole = {row["id"]: row["name"] for metric in ("cpu", "wall") for row in case.host.call(
            "profile/flameGraph", session=case.session, filter={"metric": metric}, widthPx=1e9)["bars"]}
        if method == "profile/bottomUp":
            whole = {row["id"]: row["name"] for row in case.host.call(method, session=case.session)["rows"]}
        roots = [row for row in case.call(method)["rows"] if row["id"] in whole]
        assert roots and all(whole[row["id"]] == row["name"] for row in roots)


def test_the_hot_path_ends_where_the_work_is(host, workspace):
    main, a, b, c = (Place(name) for name in ("main", "a", "b", "c"))
    samples = [Sample([main, a], 60), Sample([main, a, c], 5), Sample([main, b], 30), Sample([main, b, c], 5)]
    rows = host.call("profile/callTree", session=host.open(write_session(workspace / "hot", samples)))["rows"]
    assert [(row["name"], row["hot"]) for row in rows] == [("main", True), ("a", True), ("c", False), ("b", False)]


def test_a_hundred_thousand_frames_need_no_recursion(host, workspace):
    deep = [Sample([Place("main")] + [Place("again")] * 100_000 + [Place("leaf")], 7)]
    session = host.open(write_session(workspace / "deep", deep))
    assert weights(host.functions(session).values()) == {"main": (0, 7), "again": (0, 7), "leaf": (7, 7)}
    host.check = False
    for method, member in ("profile/callTree", "rows"), ("profile/bottomUp", "rows"), ("profile/flameGraph", "bars"):
        assert 2000 < len(host.call(method, session=session, widthPx=1000)[member]) <= 20_000


def test_search_puts_close_matches_first(host, workspace):
    names = {"parse_header": 1, "prepare_sender": 9, "Überparse": 2, "other": 5}
    session = host.open(write_session(workspace / "search", [Sample([Place(n)], w) for n, w in names.items()]))

    def search(text):
        return [row["name"] for row in host.call("profile/functions", session=session, search=text)["rows"]]

    assert search("PARSE") == ["Überparse", "parse_header", "prepare_sender"]
    assert search("über") == ["Überparse"]
    assert search("zz") == []


def test_a_live_metric_counts_what_is_alive_at_the_end_of_the_range(host, workspace):
    kept, freed = [Place("kept")], [Place("freed")]
    samples = [Sample(stack, weight, time, metric="liveBytes")
               for stack, weight, time in [(kept, 8, 1), (freed, 100, 2), (freed, -100, 6), (kept, 8, 9)]]
    session = host.open(write_session(workspace / "live", samples))
    assert weights(host.functions(session, startMs=4, endMs=5).values()) == {"kept": (8, 8), "freed": (100, 100)}
    assert weights(host.functions(session, startMs=7).values()) == {"kept": (16, 16)}
    assert host.call("timeline/get", session=session, buckets=2, filter={"endMs": 10})["values"] == [108, 16]


def test_thread_states_come_a_page_at_a_time(client, tmp_path):
    samples = [Sample([Place("work")], 1e6 * (1 + thread % 2), 2, thread) for thread in range(1, 3001)]
    session = client.open(write_session(tmp_path / "crowd", samples))
    states = client.call("threads/states", session=session, buckets=1, filter={"endMs": 2}, offset=2000, limit=2)
    assert states["count"] == 3000
    assert [(lane["id"], lane["running"]) for lane in states["threads"]] == [("2001", [1]), ("2002", [0.5])]
