"""Heap files from other tools, and ones written here: whole, incomplete and damaged."""

import gzip
import json
import os
import random
from collections import Counter

import pytest

from support.client import RpcError
from support.heap_files import Node, address, gcdump, snapshot
from support.tools import run_cli, shared

OBJECTS = [Node("Cache", 24, [1, 2]), Node("Zoë😀", 32, [3]), Node("Zoë😀", 32, [3]), Node("Blob", 4000)]
GRAPH = [
    Node("[.NET Roots]", 0, [1]),
    Node("[static var App.cache]", 0, [2]),
    *(node._replace(references=[target + 2 for target in node.references]) for node in OBJECTS),
]
FILES = {
    "gcdump": gcdump(GRAPH),
    "gzip": gzip.compress(gcdump(GRAPH)),
    "nettrace": snapshot(OBJECTS, {"cache": 0}),
    "two walks": snapshot(OBJECTS, {"cache": 0}, walks=2),
    "32-bit": snapshot(OBJECTS, {"cache": 0}, pointer_size=4),
}


def open_bytes(host, path, data):
    path.write_bytes(data)
    return host.call("session/open", path=path)


@pytest.mark.parametrize("name", ["analyze-test1", "leakypage", "perfview-test1"])
def test_the_corpus(host, name):
    expected = json.loads(shared("corpus/expected.json").read_text())[f"gcdump/{name}.gcdump"]
    summary = host.call("session/open", path=shared(f"corpus/gcdump/{name}.gcdump"))
    assert (summary["format"], summary["sampleCount"]) == ("gcdump", expected["samples"])
    assert (summary["metrics"][0]["total"], summary["metrics"][0]["unit"]) == (expected["total"], expected["unit"])

    session, top = summary["session"], expected["topSelf"]
    first = host.call("profile/functions", session=session)["rows"][0]
    assert (first["name"], first["self"]) == (top["name"], top["weight"])
    rows = host.rows(session, "heapTypes")
    totals = sum(
        (Counter(bytes=row["bytes"], count=row["count"]) for row in rows if row["type"] == top["name"]), Counter()
    )
    assert totals == {"bytes": top["weight"], "count": top["count"]}
    assert (
        sum(row["bytes"] for row in rows) == host.call("heap/dominators", session=session)["total"] == expected["total"]
    )
    paths = host.call("heap/pathsToRoots", session=session, type=rows[0]["id"], limit=10**6)["rows"]
    assert sum(row["count"] for row in paths if row["childCount"] == 0 and row["kind"] != "object") == rows[0]["count"]


@pytest.mark.parametrize("kind", FILES)
def test_a_small_heap(host, tmp_path, kind):
    session = open_bytes(host, tmp_path / "heap", FILES[kind])["session"]
    assert [
        (row["type"], row["count"], row["bytes"], row["retainedBytes"]) for row in host.rows(session, "heapTypes")
    ] == [("Blob", 1, 4000, 4000), ("Zoë😀", 2, 64, 64), ("Cache", 1, 24, 4088)]
    root = host.call("heap/pathsToRoots", session=session, type="Blob")["rows"][-1]
    assert root["kind"] == "static" and root["name"].endswith("cache")
    [blob] = host.call("heap/instances", session=session, type="Blob")["rows"]
    assert int(blob["object"], 16) == address(5 if kind in ("gcdump", "gzip") else 3)


@pytest.mark.parametrize("lost", ["statics", "references", "end"])
def test_a_snapshot_that_lost_events_is_refused(host, tmp_path, lost):
    session = open_bytes(host, tmp_path / "heap", snapshot(OBJECTS, {"cache": 0}, lose=lost))["session"]
    assert "incomplete" in host.fails("table/rows", session=session, table="heapTypes").message


def test_objects_larger_than_four_gigabytes(host, tmp_path):
    nodes = [Node("Holder", 24, [1, 2]), Node("Huge", 5 << 30), Node("Huge", 2 << 30)]
    session = open_bytes(host, tmp_path / "heap", snapshot(nodes, {"holder": 0}, spacing=8 << 30))["session"]
    assert [(row["bytes"], row["retainedBytes"]) for row in host.rows(session, "heapTypes")] == [
        (7 << 30, 7 << 30),
        (24, (7 << 30) + 24),
    ]


def test_types_are_cached_until_the_file_changes(tmp_path):
    def types():
        done = run_cli("heap", "types", path, "--json", env={**os.environ, "XDG_CACHE_HOME": str(cache)})
        return [(row["type"], row["retainedBytes"]) for row in json.loads(done.stdout)["rows"]]

    path, cache = tmp_path / "heap", tmp_path / "cache"
    path.write_bytes(FILES["gcdump"])
    first = types()
    [census] = [entry for entry in cache.glob("*/*") if not entry.read_bytes().startswith(b"SQLite")]
    census.write_bytes(census.read_bytes().replace(b"Blob", b"Kept"))
    assert types() == [("Kept", 4000), *first[1:]]
    census.write_bytes(census.read_bytes()[:50])
    assert types() == first
    path.write_bytes(gcdump([*GRAPH[:-1], Node("Blob", 8000)]))
    assert types()[0] == ("Blob", 8000)


def test_a_file_that_was_written_over_is_not_taken_for_the_one_opened(host, tmp_path):
    session = open_bytes(host, tmp_path / "heap", FILES["gcdump"])["session"]
    (tmp_path / "heap").write_bytes(gcdump([*GRAPH, Node("More", 24)]))
    assert "again" in host.fails("heap/treemap", session=session).message


def test_a_session_without_a_heap_says_how_to_take_one(tmp_path):
    (tmp_path / "stacks").write_text("main;work 1\n")
    assert "diaghost heap snapshot" in run_cli("heap", "types", tmp_path / "stacks", status=2).stderr


def test_a_sampled_gcdump_says_so(host, tmp_path):
    summary = open_bytes(host, tmp_path / "heap", gcdump(GRAPH, thinned_by=8))
    [note] = host.call("table/rows", session=summary["session"], table="heapTypes")["notes"]
    assert "one object in 8.0" in note and note in [one["message"] for one in summary["diagnostics"]]


@pytest.mark.parametrize("kind", ["gcdump", "nettrace"])
def test_cut_and_damaged_files(host, tmp_path, kind):
    data, chance = FILES[kind], random.Random(1)
    for index, at in enumerate(range(0, len(data) - 12, len(data) // 40)):
        with pytest.raises(RpcError):
            host.rows(open_bytes(host, tmp_path / f"cut{index}", data[:at])["session"], "heapTypes")
        try:
            session = open_bytes(host, tmp_path / f"damaged{index}", data[:at] + chance.randbytes(2) + data[at:][2:])[
                "session"
            ]
            host.rows(session, "heapInspections")
            host.call("heap/treemap", session=session)
        except RpcError as error:
            assert error.message
