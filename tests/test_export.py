"""Exports keep their totals, and real viewers load them."""

import csv
import json
import os
import re
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from support import profiles
from support.profiles import SMALL, SMALL_SELF
from support.tools import ROOT, cache_entry, require, run_cli

STACK_FORMATS = ["speedscope", "chromium", "pprof", "folded"]
NASTY = '=cmd|" </script><img src=x onerror=document.title=1> \x01é;'


@pytest.fixture(scope="module")
def traces(workspace):
    events = json.loads(profiles.chromium(SMALL))["traceEvents"]
    start = events[0]["ts"]
    events += [{"ph": phase, "cat": "db", "name": "SELECT 1", "id": 1, "pid": 7, "tid": 8, "ts": start + at}
               for phase, at in (("b", 2), ("e", 6))]
    events.append({"ph": "X", "name": NASTY, "pid": 7, "tid": 9, "ts": start, "dur": 2})
    files = {"labelled": profiles.pprof(SMALL, labels=lambda number: {"route": "ab"[number % 2]}),
             "timed": profiles.cpuprofile(profiles.wander(2000)), "spans": json.dumps(events).encode(),
             "negative": b"a;b 3\na;c -1\n"}
    for name, content in files.items():
        (workspace / name).write_bytes(content)
    return workspace


def export(host, source, format, path, **filter):
    assert host.call("session/export", session=host.open(source), format=format, path=path,
                     filter=filter)["path"] == str(path)
    return path


def weights(host, path, **filter):
    return {name: (pytest.approx(row["self"]), pytest.approx(row["total"]))
            for name, row in host.functions(host.open(path), **filter).items()}


@pytest.mark.parametrize("format", STACK_FORMATS)
@pytest.mark.parametrize("source,filter", [
    ("labelled", {}), ("labelled", {"metric": "cpu", "labels": {"route": "b"}}),
    ("timed", {"metric": "wall", "startMs": 500, "endMs": 900})])
def test_an_export_opened_again_has_the_same_totals(host, traces, tmp_path, format, source, filter):
    path = export(host, traces / source, format, tmp_path / "out", **filter)
    again = {name: (row["self"], row["total"]) for name, row in host.functions(host.open(path)).items()}
    assert again == weights(host, traces / source, **filter)
    if format != "folded":
        assert host.call("session/open", path=path)["metrics"][0]["id"] == filter.get("metric", "samples")


def test_negative_weights_are_kept_or_refused(host, traces, tmp_path):
    for format in "pprof", "folded":
        path = export(host, traces / "negative", format, tmp_path / format)
        assert host.functions(host.open(path))["c"]["self"] == -1
    kept = tmp_path / "kept"
    kept.write_text("old")
    error = host.fails("session/export", session=host.open(traces / "negative"), format="speedscope", path=kept)
    assert "negative" in error.message
    assert kept.read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["folded", "kept", "pprof"]


def test_chromium_has_the_spans(host, traces, tmp_path):
    [span] = host.rows(host.open(export(host, traces / "spans", "chromium", tmp_path / "out")), "spans")
    assert (span["name"], span["kind"], span["startMs"], span["durationMs"]) == ("SELECT 1", "db", 0.002, 0.004)


def test_raw_copies_and_the_source_is_never_replaced(host, traces, tmp_path):
    source = traces / "labelled"
    assert export(host, source, "raw", tmp_path / "copy").read_bytes() == source.read_bytes()
    (tmp_path / "link").symlink_to(source)
    for path in source, tmp_path / "link":
        assert host.fails("session/export", session=host.open(source), format="folded", path=path).kind == "exists"


def test_command_line(traces, tmp_path):
    run_cli("export", traces / "labelled", "--format", "folded", "--label", "route=b", "-o", "out", cwd=tmp_path)
    assert sorted((tmp_path / "out").read_text().splitlines()) == ["main 1", "main;sort;größe 2"]
    assert "main;größe 5\n" in run_cli("export", traces / "labelled", "-f", "folded", "-o", "-").stdout
    for format, path, complaint in ("png", "x", "speedscope"), ("pprof", "no/x", "Cannot write"):
        assert complaint in run_cli("export", traces / "labelled", "-f", format, "-o", tmp_path / path, status=2).stderr


def test_tables(host, traces, tmp_path):
    query = {"session": host.open(traces / "spans"), "table": "events", "sort": {"column": "name"}}
    rows = host.call("table/rows", **query)["rows"]
    names = [row["name"] for row in rows]

    def write(name, **more):
        assert host.call("table/export", path=tmp_path / name, **query, **more)["count"] == len(rows)
        return (tmp_path / name).read_text()

    assert json.loads(write("t.json")) == rows
    cells = list(csv.DictReader(write("t.csv").splitlines()))
    assert [row["name"] for row in cells] == ["'" + name if name == NASTY else name for name in names]
    assert [float(row["timeMs"]) for row in cells] == [row["timeMs"] for row in rows]
    xml = ElementTree.fromstring(write("t.xml"))
    assert [cell.text for cell in xml.iterfind("row/cell[@column='name']")] == [
        name.replace("\x01", "\ufffd") for name in names]
    lines = write("t", format="text").splitlines()
    assert len(lines) == len(rows) + 1 and "\x01" not in "".join(lines)
    assert {line.index("größe") for line in lines if "größe" in line} == {lines[0].index("name")}
    assert host.call("table/export", path=tmp_path / "t", search="SELECT", **query)["count"] == 2


@pytest.mark.slow
def test_go_tool_pprof_loads_the_export(host, traces, tmp_path):
    path = export(host, traces / "labelled", "pprof", tmp_path / "out.pb.gz")

    def top(*options):
        text = subprocess.check_output([require("go"), "tool", "pprof", "-top", *options, path], text=True)
        return {name: int(flat) for flat, name in re.findall(r"^ +(\d+) +[\d.]+%.*% +(.+)$", text, re.M) if int(flat)}

    assert top() == SMALL_SELF
    assert top("-tagfocus=route=b", "-lines") == {"größe /src/app.js:12": 2, "main /src/app.js:3": 1}


@pytest.mark.slow
def test_viewers_load_the_exports(host, traces, tmp_path):
    with cache_entry("viewers") as packages:
        if not (packages / "node_modules/speedscope").exists():
            subprocess.run([require("npm"), "install", "--prefix", packages, "--no-audit", "--no-fund",
                            "--ignore-scripts", "speedscope@1.25.0", "playwright-core@1.57.0"], check=True)
    paths = [export(host, traces / "spans", format, tmp_path / name)
             for format, name in (("speedscope", "a.speedscope.json"), ("chromium", "b.json"), ("html", "c.html"))]
    seen = json.loads(subprocess.check_output(
        [require("node"), ROOT / "tests/support/viewers.cjs", packages, require("chromium"), *paths], timeout=170))

    assert re.search(r"7\.00µs \(64%\)\s+größe", seen["speedscope"])
    assert {"main", "sort", "größe", "SELECT 1"} <= set(seen["chromium"])
    assert "7 µs" in seen["report"] and "SELECT 1" in seen["report"] and "</script><img" in seen["report"]
    assert (seen["reportTitle"], seen["problems"]) == ("spans - diaghost", [])


def test_chromium_keeps_threads_and_fractions_apart(host, tmp_path):
    events = [{"ph": "X", "name": "a", "pid": pid, "tid": 1, "ts": 0, "dur": 5} for pid in (0, 1)]
    (tmp_path / "threads").write_text(json.dumps(events))
    (tmp_path / "fractions").write_text("".join(f"f{number} 0.0004\n" for number in range(100)))
    for source, total in ("threads", 10000), ("fractions", 0.04):
        path = export(host, tmp_path / source, "chromium", tmp_path / f"{source}.json")
        assert host.call("session/open", path=path)["metrics"][0]["total"] == pytest.approx(total)


@pytest.mark.parametrize("format", ["speedscope", "chromium"])
def test_too_many_samples_become_totals(host, tmp_path, format):
    (tmp_path / "many").write_bytes(b"a;b 1\na;c 2\n" * 260_000)
    path = export(host, tmp_path / "many", format, tmp_path / "out")
    assert path.stat().st_size < 2000
    assert weights(host, path) == {"a": (0, 780_000), "b": (260_000, 260_000), "c": (520_000, 520_000)}


def test_pprof_counts_the_samples_behind_a_time(host, traces, tmp_path):
    path = export(host, traces / "timed", "pprof", tmp_path / "out", metric="wall")
    wall, samples = host.call("session/open", path=path)["metrics"]
    assert (wall["id"], samples["id"], samples["total"]) == ("wall", "samples", 2000)


@pytest.mark.parametrize("format", STACK_FORMATS)
def test_names_that_are_not_utf8_or_read_as_prose(host, tmp_path, format):
    (tmp_path / "in").write_bytes(b";cut short here \xf0 2\n")
    path = export(host, tmp_path / "in", format, tmp_path / "out")
    assert weights(host, path) == {"cut short here \ufffd": (2, 2)}


def test_just_my_code_is_exported_as_it_is_shown(host, workspace, tmp_path):
    (workspace / "mine.py").write_text("pass\n")
    (tmp_path / "in").write_text(f"lib;f ({workspace}/mine.py:1);inner 2\nlib;other 1\n")
    path = export(host, tmp_path / "in", "folded", tmp_path / "out", justMyCode=True)
    again = {name: (row["self"], row["total"]) for name, row in host.functions(host.open(path)).items()}
    assert again == weights(host, tmp_path / "in", justMyCode=True)
    assert "[external code]" in path.read_text()


def test_totals_that_share_callers_share_slices(host, tmp_path):
    (tmp_path / "in").write_text("a;b 1\nc;d 1\na;e 1\nc;f 2\na;b -0.5\n")
    events = json.loads(export(host, tmp_path / "in", "chromium", tmp_path / "out").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "B"] == list("abecdf")
