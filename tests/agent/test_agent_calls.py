"""Tracing native calls: counts, the tree, filters, limits, and the live views."""

import pytest

from support.agent import PROGRAMS, Steps, build_native, cases, truth
from support.client import RpcError
from support.tools import wait_until


def test_calls_match_the_workload(trace):
    run = trace([truth("-finstrument-functions"), "calls"], "calls")
    known, rows = run.truth["calls"], run.calls()
    assert {name: rows[name]["calls"] for name in known} == known
    assert run.paths("callCount")["main/run_calls/call_top/call_middle/call_leaf"] == known["call_leaf"]

    for name, row in rows.items():
        assert row["minNs"] <= row["avgNs"] <= row["maxNs"] <= row["totalNs"] * 1.001
        assert row["avgNs"] == pytest.approx(row["totalNs"] / row["calls"], abs=1)
        assert row["totalNs"] == pytest.approx(run.total("callTime")[name], rel=0.001, abs=50)
        assert row["selfNs"] == pytest.approx(run.own("callTime")[name], rel=0.001, abs=50)
        assert row["activeCalls"] == row["activeThreads"] == 0

    [module] = run.table("callModules")
    assert module["calls"] == sum(row["calls"] for row in rows.values())
    assert module["totalNs"] == rows["main"]["totalNs"]

    middle = rows["call_middle"]
    around = run.request("profile/callersCallees", function=middle["function"], filter={"metric": "callTime"})
    assert [row["name"] for row in around["callers"] + around["callees"]] == ["call_top", "call_leaf"]
    with open(middle["file"]) as source:
        assert "call_middle" in "".join(source.readlines()[middle["line"] - 2:middle["line"]])


def test_times_match_the_programs_clock(trace):
    run = trace([truth("-finstrument-functions"), "phases", "1"], "cpu,calls")
    rows = run.calls()
    measured = (rows["phase_one"]["totalNs"] + rows["phase_two"]["totalNs"]) / 1e9
    assert measured == pytest.approx(run.truth["phase_two"]["end_s"] - run.truth["phase_one"]["start_s"], rel=0.05)

    # A function is the same one to the sampler.
    sampled = run.request("profile/functions", filter={"metric": "cpu"}, search="phase_one")["rows"]
    assert [row["function"] for row in sampled] == [rows["phase_one"]["function"]]


def test_recursion_counts_once(trace):
    rows = trace([cases(), "deep"], "calls").calls()
    assert rows["descend"]["calls"] == 3000
    assert rows["large_site"]["totalNs"] < rows["descend"]["totalNs"] <= rows["run_deep"]["totalNs"]


def test_a_jump_ends_the_calls_that_it_skips(trace):
    calls = trace([cases(), "jumps"], "calls").paths("callCount")
    assert calls["main/run_jumps/descend/descend/descend/jump"] == calls["main/run_jumps/leaf"] == 50
    assert len(calls) == 7


def test_the_users_code_is_the_default(trace):
    program = build_native(PROGRAMS / "throws.cc", "-O0", "-finstrument-functions", compiler="g++")
    run = trace([program], "calls")
    assert not [name for name in run.calls() if name.startswith(("std::", "__gnu_cxx::"))]
    assert run.paths("callCount")["main/shop::Cart::sort()/shop::Cart::cheaper(int, int)"] > 0

    types = {row["name"]: row for row in run.table("callTypes")}
    cart = [row for row in run.calls().values() if row["type"] == "shop::Cart"]
    assert types["shop::Cart"]["calls"] == sum(row["calls"] for row in cart)
    assert types["shop::Cart"]["totalNs"] < sum(row["totalNs"] for row in cart)

    everything = trace([program], "calls", callsInclude="*", callsExclude="shop::Cart::pay").calls()
    assert any(name.startswith("std::sort") for name in everything)
    assert "shop::Cart::check_out(int)" in everything and "shop::Cart::pay(int)" not in everything


def test_excluded_functions_count_as_their_caller(trace):
    run = trace([truth("-finstrument-functions"), "calls", "3"], "calls",
                callsInclude="call_*,main", callsExclude="*_middle")
    known = run.truth["calls"]
    assert run.paths("callCount") == {"main": 1, "main/call_top": known["call_top"],
                                      "main/call_top/call_leaf": known["call_leaf"]}
    rows = run.calls()
    assert sum(row["selfNs"] for row in rows.values()) == pytest.approx(rows["main"]["totalNs"], rel=0.001)


def test_a_program_without_hooks_is_explained(trace):
    assert "noCalls" in trace([truth(), "calls", "0.01"], "calls").diagnostics


def test_more_threads_than_slots(trace):
    run = trace([cases(), "threads"], "calls")
    assert run.paths("callCount")["short_thread/call_leaf/leaf"] == 27000
    assert "droppedCalls" not in run.diagnostics


@pytest.mark.slow
def test_counts_stay_exact_when_the_tree_is_full(trace):
    run = trace([cases(), "paths"], "calls")
    rows = run.calls()
    assert (rows["left"]["calls"], rows["right"]["calls"]) == (2 ** 19, 2 ** 19 - 1)
    assert "callTreeFull" in run.diagnostics and "droppedCalls" not in run.diagnostics


def test_live_totals_stacks_and_pausing(launch, tmp_path):
    steps = Steps(tmp_path)
    run = launch(steps.command, "calls")

    def leaf():
        return run.calls().get("leaf", {})

    def stack():
        return [row["name"] for row in run.table("callStacks")]

    steps.take(100)
    wait_until(lambda: leaf().get("calls") == 100 and stack() == ["await_step", "run_steps", "main"])
    assert (run.calls()["main"]["activeCalls"], run.calls()["main"]["activeThreads"]) == (1, 1)
    wait_until(lambda: leaf()["recentCalls"] == 0)
    assert run.calls()["main"]["recentNs"] == pytest.approx(1e9, rel=0.1)

    assert run.request("calls/pause") == run.request("calls/status") == {"recording": True, "paused": True}
    steps.take(5000)
    assert run.request("calls/resume")["paused"] is False
    steps.take(20)
    wait_until(lambda: leaf()["calls"] == 120)
    assert run.paths("callCount")["main/run_steps/call_leaf/leaf"] == 120

    run.request("session/stop")
    assert leaf()["calls"] == 120 and stack() == []
    assert run.request("calls/status")["recording"] is False
    with pytest.raises(RpcError):
        run.request("calls/pause")


def test_the_tables_follow_the_filter(launch, tmp_path):
    steps = Steps(tmp_path)
    run = launch(steps.command, "calls")
    steps.take(100, runs_children=False)
    wait_until(lambda: run.calls().get("leaf", {}).get("calls") == 100 and run.own("callCount").get("leaf") == 100)
    middle_ms = run.request("session/summary")["durationMs"]
    wait_until(lambda: run.own("callTime", startMs=middle_ms), "a later sample")
    steps.take(7, runs_children=False)
    run.request("session/stop")

    early, late = ({row["name"]: row for row in run.table("calls", **only)}
                   for only in ({"endMs": middle_ms}, {"startMs": middle_ms}))
    assert (early["leaf"]["calls"], late["leaf"]["calls"], late["main"]["calls"]) == (100, 7, 0)
    assert late["leaf"]["minNs"] is None and late["leaf"]["avgNs"] == round(late["leaf"]["totalNs"] / 7)
    for column in "totalNs", "selfNs":
        assert early["main"][column] + late["main"][column] == pytest.approx(run.calls()["main"][column], abs=1000)
    for table in "callTypes", "callModules":
        [group] = run.table(table, startMs=middle_ms)
        assert group["calls"] == sum(row["calls"] for row in late.values())
        assert group["totalNs"] == late["main"]["totalNs"]


def test_starting_paused_keeps_the_callers(launch, tmp_path):
    steps = Steps(tmp_path)
    run = launch(steps.command, "calls", callsPaused=True)
    steps.take(50)
    run.request("calls/resume")
    steps.take(7)
    run.request("session/stop")
    assert run.paths("callCount")["main/run_steps/call_leaf/leaf"] == 7
    assert run.calls()["main"]["calls"] == 0 < run.calls()["main"]["totalNs"]
