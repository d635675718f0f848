"""Every profile of the corpus agrees with the values that other tools give for it."""

import json

import pytest

from support.tools import shared

CORPUS = shared("corpus")
EXPECTED = json.loads((CORPUS / "expected.json").read_text())
SCALES = {"microseconds": 1e3, "milliseconds": 1e6, "seconds": 1e9}
UNITS = {"samples": "count", "none": "count", **{unit: "nanoseconds" for unit in SCALES}}
PPROF_METRICS = {"alloc_objects": "allocatedObjects", "alloc_space": "allocatedBytes", "inuse_objects": "liveObjects",
                 "inuse_space": "liveBytes", "delay": "lockWait"}


def check_top(host, session, metric, top, scale):
    rows = host.call("profile/functions", session=session, filter={"metric": metric}, limit=50)["rows"]
    named = [row for row in rows if not row["name"].startswith("[")]
    assert named[0]["self"] == pytest.approx(top["weight"] * scale, rel=1e-6)
    assert named[0]["name"] in [top["name"], *top.get("tiedWith", [])]


def check_stacks(host, summary, expected):
    metric = summary["metrics"][0]
    scale = SCALES.get(expected["unit"], 1)
    if summary["format"] in ("nettrace", "netperf"):
        # Every thread's samples are in `wall`, where each weighs the sampling interval.
        metric = next(metric for metric in summary["metrics"] if metric["id"] == "wall")
        scale = metric["total"] / metric["count"]
    elif expected["unit"] != "period":
        assert metric["unit"] == UNITS.get(expected["unit"], expected["unit"])
    assert metric["total"] == pytest.approx(expected["total"] * scale, rel=1e-6)
    if "topSelf" in expected:
        check_top(host, summary["session"], metric["id"], expected["topSelf"], scale)


def check_heap(host, summary, expected):
    types = host.rows(summary["session"], "heapTypes", sort={"column": "bytes", "descending": True})
    assert sum(row["bytes"] for row in types) == expected["total"]
    assert (types[0]["type"], types[0]["bytes"]) == (expected["topSelf"]["name"], expected["topSelf"]["weight"])


@pytest.mark.parametrize("name", [name for name in EXPECTED if not name.startswith("pdb-")])
def test_agrees(host, name):
    expected = EXPECTED[name]
    summary = host.call("session/open", path=CORPUS / name)
    totals = {metric["id"]: metric["total"] for metric in summary["metrics"]}

    if name.startswith("gcdump/"):
        return check_heap(host, summary, expected)
    assert summary["sampleCount"] == expected.get("samples", 0)
    if "events" in expected:
        assert summary["eventCount"] == expected["events"]
    if "total" in expected:
        check_stacks(host, summary, expected)
    for kind in expected.get("byType", []):
        assert totals[PPROF_METRICS.get(kind["type"], kind["type"])] == kind["total"]
    for reading in expected.get("alt", []):
        if reading["reading"] == "each sample weighs the time delta before it":
            assert totals["wall"] == pytest.approx(reading["total"] * 1e3)
