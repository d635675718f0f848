"""Opening .nettrace and .netperf files."""

import gzip
import json
import random
import struct
import subprocess

import pytest

from support import nettrace_fixtures as fixtures
from support.client import RpcError
from support.dotnet import build_project, find_dotnet
from support.nettrace import RUNTIME, Trace, method, utf16
from support.tools import PROGRAMS, shared

CORPUS = [
    "netperf/eventpipe-dotnetcore2.1-win-x86-objver3.netperf",
    *(f"nettrace/{name}.nettrace" for name in [
        "alloc", "contention", "dotnet5-single-thread", "dotnet5-webapp", "exceptions", "jit", "only_managed_samples",
        "eventpipe-dotnetcore6.0-win-x64-executioncheckpoints"]),
]


def diagnostics(summary):
    return {item["code"]: item["message"] for item in summary["diagnostics"]}


def count_lost(summary):
    return int(diagnostics(summary).get("lostEvents", "0").split()[0].replace(",", ""))


def check_reading(host, summary, metric_id, reading):
    metric = next(metric for metric in summary["metrics"] if metric["id"] == metric_id)
    assert metric["count"] == reading["total"]
    if "topSelf" in reading:
        rows = host.call("profile/functions", session=summary["session"], filter={"metric": metric_id})["rows"]
        named = {row["name"]: round(row["self"] / metric["total"] * metric["count"]) for row in reversed(rows)
                 if not row["name"].startswith("[")}
        assert named[reading["topSelf"]["name"]] == reading["topSelf"]["weight"] == max(named.values())


@pytest.mark.parametrize("name", CORPUS)
def test_corpus(host, name):
    expected = json.loads(shared("corpus/expected.json").read_text())[name]
    summary = host.call("session/open", path=shared(f"corpus/{name}"))
    providers = host.rows(summary["session"], "events", groupBy=["provider"])

    assert summary["format"] == name.split("/")[0]
    assert (summary["eventCount"], summary["sampleCount"]) == (expected["events"], expected["samples"])
    assert {row["provider"]: row["count"] for row in providers} == expected["eventsByProvider"]
    assert not {"truncated", "damaged", "orphanEvents"} & set(diagnostics(summary))
    if expected["samples"]:
        check_reading(host, summary, "wall", expected)
        check_reading(host, summary, "cpu", expected.get("alt", [expected])[0])
        assert "eventPipeSampler" in diagnostics(summary)
    host.call("profile/functions", session=summary["session"])


@pytest.mark.slow
def test_counts_agree_with_trace_event(host, tmp_path):
    paths = [shared(f"corpus/{name}") for name in CORPUS]
    paths += [fixtures.sampled(tmp_path / "64"), fixtures.sampled(tmp_path / "32", 4),
              fixtures.machine_wide(tmp_path / "wide")]
    counter = build_project(PROGRAMS / "trace-event") / "out/Count.dll"
    lines = subprocess.run([find_dotnet(), counter, *paths], capture_output=True, check=True).stdout.splitlines()

    summaries = [host.call("session/open", path=path) for path in paths]
    assert [{"events": s["eventCount"], "lost": count_lost(s)} for s in summaries] == list(map(json.loads, lines))


def test_tools_from_other_tools_traces(host):
    thrown = host.rows(host.open(shared("corpus/nettrace/exceptions.nettrace")), "exceptions")
    assert sum(row["count"] for row in thrown) == 2000 and all(row["caughtIn"] for row in thrown)

    session = host.open(shared("corpus/nettrace/contention.nettrace"))
    ends = host.rows(session, "events", filter={"where": {"name": "ContentionStop"}})
    waits = host.rows(session, "lockWaits")
    stated_ms = sum(float(row["payload"].split("DurationNs=")[1]) for row in ends) / 1e6
    assert len(waits) == len(ends) > 0
    assert sum(row["durationMs"] for row in waits) == pytest.approx(stated_ms, rel=0.05)

    session = host.open(shared("corpus/nettrace/alloc.nettrace"))
    assert host.rows(session, "allocations")[0]["type"] == "System.Byte[]"
    starts = host.rows(session, "events", filter={"where": {"name": "GCStart"}})
    assert len(host.rows(session, "gcs")) == len(starts) > 0


@pytest.mark.parametrize("pointer_size", [4, 8])
def test_version_6(host, tmp_path, pointer_size):
    summary = host.call("session/open", path=fixtures.sampled(tmp_path / "trace", pointer_size))
    session = summary["session"]

    def own_ms(metric):
        return {name: row["self"] / 1e6 for name, row in host.functions(session, metric=metric).items() if row["self"]}

    assert own_ms("cpu") == {"Tool.Compute": 20, "App.Work": 12}
    assert own_ms("wall") == {"Tool.Compute": 20, "App.Work": 12, "App.Wait": 8}
    assert {thread["id"]: thread["name"] for thread in summary["threads"]} == {"11": "main", "21": "other"}
    assert count_lost(summary) == 3

    [event] = host.rows(session, "events", filter={"where": {"provider": "My-Source"}})
    assert (event["timeMs"], event["name"]) == (21, "Everything")
    assert event["payload"] == " ".join(f"{name}={shown}" for name, _, _, shown in fixtures.EVERY_TYPE)
    assert host.rows(session, "events", search="NAÏVE") == [event]
    in_range = host.rows(session, "events", filter={"startMs": 2, "endMs": 6, "threads": ["21"]})
    assert [row["timeMs"] for row in in_range] == [2, 4]


def test_machine_wide_trace(host, tmp_path):
    session = host.open(fixtures.machine_wide(tmp_path / "trace"))
    rows = host.functions(session)
    assert (rows["sys_read"]["self"], rows["sys_read"]["module"]) == (3e6, "vmlinux")
    assert (rows["App.Main"]["total"], rows["App.Main"]["module"]) == (3e6, "App.dll")
    assert host.functions(session, metric="wall")["App.Main"]["total"] == 8e6


def test_stacks_of_100_frames_are_marked_as_cut(host, tmp_path):
    summary = host.call("session/open", path=fixtures.deep(tmp_path / "trace"))
    assert diagnostics(summary)["cutStacks"].startswith("2 ")
    assert host.functions(summary["session"])["[cut stack]"]["totalShare"] == pytest.approx(2 / 3)


def test_many_events_keep_their_order_and_payloads(host, tmp_path):
    """They are written in batches, by several threads, and a large payload takes another way."""
    trace = Trace()
    thread = trace.thread(1, 11)
    kinds = [trace.type("Many", number, f"Kind{number}", [("Text", b"\x12")]) for number in range(3)]
    texts = [str(n // 2) * (3000 if n % 9999 == 0 else 1) for n in range(70_000)]
    trace.events([(n, thread, kinds[n % 3], utf16(text)) for n, text in enumerate(texts)])
    session = host.open(trace.save(tmp_path / "trace"))

    for offset in [0, 9990, 65_500, 69_950]:
        page = host.call("table/rows", session=session, table="events", offset=offset, limit=50)
        assert page["count"] == len(texts)
        assert [(row["name"], row["payload"]) for row in page["rows"]] == [
            (f"Kind{n % 3}", f'Text="{texts[n]}"') for n in range(offset, offset + 50)]


def test_a_cut_file_has_every_whole_event(client, tmp_path):
    whole = fixtures.sampled(tmp_path / "whole").read_bytes()
    counts = []
    for length in range(110, len(whole), 11):
        (path := tmp_path / str(length)).write_bytes(whole[:length])
        summary = client.call("session/open", path=path)
        assert "truncated" in diagnostics(summary)
        counts.append(summary["eventCount"])
        client.call("session/close", session=summary["session"])
    assert counts == sorted(counts) and set(counts) == set(range(27))


@pytest.mark.parametrize("name", [CORPUS[0], "nettrace/alloc.nettrace"])
def test_cut_and_damaged_files(client, tmp_path, name):
    whole = shared(f"corpus/{name}").read_bytes()[:200_000]
    chance = random.Random(3)
    for case in range(25):
        data = bytearray(whole[:chance.randrange(len(whole) >> case % 12)])
        for _ in range(case % 3 * 10 if data else 0):
            data[chance.randrange(len(data))] = chance.randrange(256)
        (path := tmp_path / str(case)).write_bytes(data)
        try:
            summary = client.call("session/open", path=path)
        except RpcError as error:
            assert error.kind == "badFile" and (case % 3 or len(data) < 200)
            continue
        assert {"truncated", "damaged"} & set(diagnostics(summary))
        assert client.call("table/rows", session=summary["session"], table="events")["count"] == summary["eventCount"]


def test_a_small_file_cannot_claim_much(host, tmp_path):
    trace = Trace()
    threads = [trace.thread(1, tid) for tid in range(1, 1001)]
    loaded, waits = trace.type(RUNTIME, 143, version=1), trace.type(RUNTIME, 81)
    methods = (method(n << 24, "A", "Huge") for n in range(1, 1001))
    huge = [payload[:24] + struct.pack("<I", 8 << 20) + payload[28:] for payload in methods]
    trace.events([(1, thread, waits, bytes(3)) for thread in threads])
    trace.events([(10**13, threads[0], loaded, payload) for payload in huge])
    summary = host.call("session/open", path=trace.save(tmp_path / "trace"))

    assert diagnostics(summary)["damagedCodeEvents"].startswith("984 ")
    [metric] = summary["metrics"]
    assert metric["total"] == pytest.approx(1000 * 1e16) and metric["count"] < 1_100_000


def test_a_compressed_file_and_a_future_version(host, tmp_path):
    whole = fixtures.sampled(tmp_path / "whole").read_bytes()
    (tmp_path / "packed").write_bytes(gzip.compress(whole))
    (tmp_path / "future").write_bytes(whole[:12] + b"\7" + whole[13:])
    assert host.call("session/open", path=tmp_path / "packed")["eventCount"] == 26
    assert "version 7" in host.fails("session/open", path=tmp_path / "future").message
