"""Comparing sessions, and the gate for CI."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.samples import Place, Sample, write_session
from support.tools import PROGRAMS, compile_c, run_cli


def folded(path, counts):
    path.write_text("".join(f"main;{name} {count}\n" for name, count in counts.items()))
    return path


def test_functions_are_matched_by_name_across_builds(client, tmp_path):
    def session(module, slow):
        main = Place("main", module=module)
        return client.open(write_session(tmp_path / module, [
            Sample([main, Place(name, f"/{module}/a.c", 1, module)], 10) for name, count in
            {"parse": slow, "sort": 1000 - slow, f"only_{module}": 1}.items() for _ in range(count)]))

    sessions = {"baseline": session("old", 300), "candidate": session("new", 400)}
    result = client.call("session/compare", **sessions)
    assert [(row["name"], row["baselineSelf"], row["candidateSelf"], row["significant"])
            for row in result["functions"]] == [("parse", 3000, 4000, True), ("sort", 7000, 6000, True),
                                                ("only_new", 0, 10, False), ("only_old", 10, 0, False),
                                                ("main", 0, 0, False)]
    assert result["functions"][0]["candidateShare"] == pytest.approx(400 / 1001)
    bars = client.call("session/compareFlameGraph", **sessions, widthPx=5000)["bars"]
    assert {bar["name"]: (bar["baseline"], bar["total"]) for bar in bars} == {
        "main": (10010, 10010), "parse": (3000, 4000), "sort": (7000, 6000), "only_new": (0, 10)}


def test_two_ranges_of_one_session(client, tmp_path):
    session = client.open(write_session(tmp_path / "s", [Sample([Place("ab"[t // 50])], 1, t) for t in range(100)]))
    top = client.call("session/compare", baseline=session, candidate=session, baselineFilter={"endMs": 50},
                      candidateFilter={"startMs": 50})["functions"][0]
    assert (top["name"], top["baselineShare"], top["candidateShare"]) == ("b", 0, 1)


def test_waits_are_not_compared_with_cpu_time_nor_counted_by_its_samples(client, tmp_path):
    def waits(name, counts):
        samples = [Sample([Place(function)], 1e6, metric="lockWait") for function in counts]
        return client.open(write_session(tmp_path / name, [*samples, Sample([Place("a")], 9000, metric="samples")]))

    before, after = waits("before", "aaabb"), waits("after", "aabbb")
    top = client.call("session/compare", baseline=before, candidate=after)["functions"][0]
    assert (top["name"], top["candidateShare"], top["significant"]) == ("b", 0.6, False)
    cpu = client.open(write_session(tmp_path / "cpu", [Sample([Place("a")])]))
    assert client.fails("session/compare", baseline=cpu, candidate=before).kind == "unknownMetric"


@pytest.mark.parametrize("name, count, significant",
                         [("[unsampled]", 500, False), ("[unsampled]", 2000, True), ("other", 500, True)])
def test_unsampled_time_must_change_by_more_than_a_busy_machine_moves_it(client, tmp_path, name, count, significant):
    before, after = (client.open(folded(tmp_path / f"{n}", {"work": 10_000, name: n})) for n in (100, count))
    changes = client.call("session/compare", baseline=before, candidate=after, search=name)["functions"]
    assert [change["significant"] for change in changes] == [significant]


def test_noise_among_many_functions_is_rarely_significant(client, tmp_path):
    rng, names = random.Random(1), [f"f{i}" for i in range(200)]
    client.check = False

    def draw(name):
        counts = Counter(rng.choices(names, [1 / (i + 1) for i in range(200)], k=5000))
        return client.open(folded(tmp_path / name, counts))

    alarms = sum(any(row["significant"] for row in client.call(
        "session/compare", baseline=draw(f"a{i}"), candidate=draw(f"b{i}"))["functions"]) for i in range(60))
    assert alarms <= 3


def test_the_gate_s_exit_status(tmp_path):
    before, after = folded(tmp_path / "a", {"x": 5000, "y": 5000}), folded(tmp_path / "b", {"x": 5500, "y": 4500})
    assert "+5.0" in run_cli("compare", before, after, "--fail-above", 2, status=1).stdout
    run_cli("compare", before, after, "--fail-above", 2, "--limit", 0, "--json", status=1)
    run_cli("compare", before, after, "--fail-above", 6)
    run_cli("compare", before, after)
    run_cli("compare", folded(tmp_path / "c", {"x": 5, "y": 5}), folded(tmp_path / "d", {"x": 7, "y": 3}),
            "--fail-above", 2)
    run_cli("compare", folded(tmp_path / "e", {"x": 10**6, "y": 9 * 10**6}),
            folded(tmp_path / "f", {"x": 2 * 10**6, "y": 8 * 10**6}), "--fail-above", 2)
    run_cli("compare", before, tmp_path / "missing", status=2)
    run_cli("compare", before, write_session(tmp_path / "empty", []), "--fail-above", 2, status=2)


@pytest.mark.slow
def test_the_gate_on_real_runs(tmp_path):
    program = compile_c(PROGRAMS / "shares.c", tmp_path)

    def record(name, *shares):
        run_cli("record", "-o", tmp_path / name, "-F", 8000, program, 250, *shares)
        return tmp_path / name

    def compare(baseline, candidate):
        done = run_cli("compare", baseline, candidate, "--fail-above", 2, "--json", status=None)
        return done.returncode, json.loads(done.stdout)["functions"][0]["name"]

    with ThreadPoolExecutor(2) as pool:
        usual = list(pool.map(lambda n: record(f"usual{n}", 60, 30, 10), range(80)))
        slower = list(pool.map(lambda n: record(f"slower{n}", 54, 26, 20), range(20)))
    assert sum(compare(*pair)[0] for pair in zip(usual[:40], usual[40:])) <= 2
    assert [compare(*pair) for pair in zip(usual, slower)].count((1, "third")) >= 19
