"""Foreign profiles: one set of samples reads the same in every format, however the file was saved."""

import codecs
import gzip
import json
import random
import subprocess

import pytest

from support import jfr, profiles
from support.client import RpcError
from support.profiles import SMALL, SMALL_SELF, TEXT_WRITERS, WRITERS
from support.tools import compile_c


@pytest.fixture
def load(host, tmp_path):
    """Opens bytes, or a value as JSON, under a name that says nothing."""
    def load(content):
        path = tmp_path / f"file{len(list(tmp_path.iterdir()))}"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return host.call("session/open", path=path)
    return load


def self_weights(host, summary, **filter):
    return {name: row["self"] for name, row in host.functions(summary["session"], **filter).items() if row["self"]}


def codes(summary):
    return {diagnostic["code"] for diagnostic in summary["diagnostics"]}


def spread_out(data):
    text = data.decode()
    return json.dumps(json.loads(text), indent=1, ensure_ascii=False, sort_keys=True) if text[0] == "{" else text


VARIANTS = {
    "plain": lambda data: data,
    "gzip": gzip.compress,
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "crlf": lambda data: spread_out(data).replace("\n", "\r\n").encode(),
    "cr": lambda data: spread_out(data).replace("\n", "\r").encode(),
    "blank-lines": lambda data: ("\n\n" + spread_out(data).replace("\n", " \n\n")).encode(),
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "utf-16-be-gzip": lambda data: gzip.compress(codecs.BOM_UTF16_BE + data.decode().encode("utf-16-be")),
}


@pytest.mark.parametrize("format,variant", [*((format, variant) for format in TEXT_WRITERS for variant in VARIANTS),
                                            ("pprof", "plain"), ("pprof", "gzip")])
def test_every_format_reads_the_same(host, load, format, variant):
    summary = load(VARIANTS[variant](WRITERS[format](SMALL)))
    scale = 1000 if format == "chromium" else 1

    assert summary["format"] == format.split("-")[0]
    assert self_weights(host, summary) == {name: weight * scale for name, weight in SMALL_SELF.items()}
    assert summary["diagnostics"] == []


@pytest.mark.parametrize("format", ["pprof", "speedscope", "cpuprofile", "firefox", "firefox-shared"])
def test_lines(host, load, format):
    lines = host.call("profile/hotLines", session=load(WRITERS[format](SMALL))["session"], file="/src/lib.js")["lines"]
    assert {line["line"]: line["self"] for line in lines if line["self"]} == {41: 3}


@pytest.mark.parametrize("format", ["folded", "speedscope", "cpuprofile", "chromium", "firefox", "pprof"])
def test_a_file_larger_than_the_window(host, load, format):
    samples = list(profiles.wander(12000))
    expected = {}
    for stack, weight in samples:
        expected[stack[-1][0]] = expected.get(stack[-1][0], 0) + weight * (1000 if format == "chromium" else 1)
    rows = host.call("profile/functions", session=load(WRITERS[format](samples))["session"], limit=10)["rows"]
    assert [row["self"] for row in rows] == sorted(expected.values(), reverse=True)[:10]
    assert all(row["self"] == expected[row["name"]] for row in rows)


def long_cpuprofile(names, n_samples):
    nodes = [{"id": i + 1, "callFrame": {"functionName": name}} for i, name in enumerate(names)]
    return json.dumps({"nodes": nodes, "timeDeltas": [1 + i % 7 for i in range(n_samples)],
                       "samples": [1 + i * len(names) // n_samples for i in range(n_samples)]}).encode()


def test_long_names_and_many_segments(host, load):
    names, n_each = ["plain" * 40_000, 'é"\\' * 20_000], 7 * 60_000
    summary = load(long_cpuprofile(names, 2 * n_each))
    assert self_weights(host, summary) == dict.fromkeys(names, n_each)
    assert self_weights(host, summary, metric="wall") == dict.fromkeys(names, n_each * 4000)


def test_damage_far_into_a_file_is_located(load):
    data = long_cpuprofile(["work"], 300_000)
    at = data.index(b",", 700_000)
    with pytest.raises(RpcError, match=f"damaged near byte {at + 1} "):
        load(data[:at] + b":" + data[at + 1:])


@pytest.mark.parametrize("content", [b"Dear reader,\nthis is chapter 1\nof no profile.\n", b'{"nodes": [1]}',
                                     b"[1, 2]", b"\n\n\n", b"a,b\n1,2\n", bytes(range(256)) * 4,
                                     b"started worker number 1\nstarted worker number 2\n",
                                     b"2024-05-01T10:00:00 GET /a;id=1 200\n", b"[10:00:00] retry 1\n",
                                     b"INFO workers 4\n", b"loss: 0.25\n", b"request done; status 200\n"])
def test_other_files_are_refused_with_the_list(load, content):
    with pytest.raises(RpcError) as refusal:
        load(content)
    assert refusal.value.kind == "badFile"
    assert all(title in refusal.value.message for title in ("pprof", "speedscope", "Flight Recorder", "folded"))


@pytest.mark.parametrize("format", WRITERS)
def test_damage_gives_an_error_or_a_session_that_answers(host, load, format):
    data, rng = WRITERS[format](SMALL), random.Random(format)
    for _ in range(12):
        at = rng.randrange(len(data))
        for damaged in data[:at], data[:at] + bytes([rng.choice(b'09-"]}\xff\0')]) + data[at + 1:]:
            try:
                summary = load(damaged)
            except RpcError as error:
                assert error.kind == "badFile"
                continue
            if summary["metrics"]:
                host.call("profile/callTree", session=summary["session"])
            host.call("session/close", session=summary["session"])


def test_a_cut_trace_keeps_its_start(host, load):
    data = profiles.chromium(SMALL)
    summary = load(data[:data.rindex(b'"ph"')])
    assert summary["metrics"][0]["total"] == 11000
    assert codes(summary) == {"truncated"}


def test_pprof_labels_units_and_dropped_frames(host, load):
    summary = load(profiles.pprof(SMALL, labels=lambda number: {"route": "ab"[number % 2]}))
    assert {metric["id"]: (metric["unit"], metric["total"]) for metric in summary["metrics"]} == {
        "samples": ("count", 11), "cpu": ("nanoseconds", 110e6)}
    assert self_weights(host, summary, labels={"route": "b"}) == {"größe": 2, "main": 1}
    assert self_weights(host, load(profiles.pprof(SMALL, drop_frames="so.t"))) == {"größe": 5, "main": 6}


def test_bare_addresses_are_named_from_the_binary(host, load, tmp_path_factory):
    source = tmp_path_factory.mktemp("binary") / "bare.c"
    source.write_text("int\nmain (void)\n{\n  return 0;\n}\n")
    program = compile_c(source, source.parent, "-pie")
    address = int(next(line for line in subprocess.check_output(["nm", program], text=True).splitlines()
                       if line.endswith(" main")).split()[0], 16)
    message = profiles.message
    pprof = message((1, message((1, 1), (2, 2))), (2, message((1, [9]), (2, [4]))),
                    (3, message((1, 5), (2, 0x70000), (5, 3))), (4, message((1, 9), (2, 5), (3, 0x70000 + address))),
                    *((6, text.encode()) for text in ("", "samples", "count", str(program))))
    samply = {"meta": {"interval": 1}, "libs": [{"path": str(program)}], "threads": [{
        "stringArray": [hex(address)], "resourceTable": {"lib": [0]}, "funcTable": {"name": [0], "resource": [0]},
        "frameTable": {"func": [0], "address": [address]}, "stackTable": {"frame": [0], "prefix": [None]},
        "samples": {"stack": [0], "time": [0], "weight": [4]}}]}
    for content in pprof, samply:
        row = host.functions(load(content)["session"])["main"]
        assert (row["self"], row["file"]) == (4, str(source))


def test_folded_labels_give_lines(host, load):
    summary = load(b"<module> (app.py:3);work (app.py:8) 2.5\nnot a stack\n<module> (app.py:3) 1\n")
    lines = host.call("profile/hotLines", session=summary["session"], file="app.py")["lines"]
    assert {line["line"]: (line["self"], line["total"]) for line in lines} == {3: (1, 3.5), 8: (2.5, 2.5)}
    assert codes(summary) == {"skippedLines"}


def test_chromium_events_in_any_order(host, load):
    events = [
        {"ph": "X", "name": "inner", "ts": 1002, "dur": 3}, {"ph": "E", "ts": 1010},
        {"ph": "B", "name": "outer", "ts": 1000, "args": {"note": "é"}},
        {"ph": "b", "cat": "http", "id": "0x1", "name": "GET /", "ts": 1001},
        {"ph": "b", "cat": "http", "id": "0x1", "name": "connect", "ts": 1002},
        {"ph": "e", "cat": "http", "id": "0x1", "name": "GET /", "ts": 1009},
        {"ph": "e", "cat": "http", "id": "0x1", "name": "connect", "ts": 1004},
        {"ph": "C", "name": "queue", "ts": 1005, "args": {"length": 4}},
    ]
    summary = load([{"pid": "GPU", "tid": "stream 7", **event} for event in events])
    session = summary["session"]
    outer, inner = host.rows(session, "spans")

    assert self_weights(host, summary) == {"outer": 7000, "inner": 3000}
    assert self_weights(host, summary, startMs=0.002, endMs=0.005) == {"inner": 3000}
    assert "stream 7" in summary["threads"][0]["name"]
    assert (outer["name"], outer["kind"], outer["durationMs"]) == ("GET /", "http", 0.008)
    assert (inner["parent"], inner["durationMs"]) == (outer["id"], 0.002)
    assert [(row["name"], row["last"]) for row in host.rows(session, "counters")] == [("queue.length", 4)]
    assert json.loads(host.rows(session, "events", search="outer")[0]["payload"]) == {"note": "é"}


def test_chromium_samples_with_stack_frames(host, load):
    summary = load({"traceEvents": [], "stackFrames": {"2": {"name": "leaf", "parent": "1"}, "1": {"name": "root"}},
                    "samples": [{"ts": 5, "tid": 1, "sf": 2, "weight": 3}, {"ts": 6, "tid": 1, "sf": "1"}]})
    assert {name: row["total"] for name, row in host.functions(summary["session"]).items()} == {"root": 4, "leaf": 3}


def test_firefox_cpu_is_kept_apart_from_wall(load):
    totals = {metric["id"]: metric["total"] for metric in load(profiles.firefox(SMALL))["metrics"]}
    assert totals == {"samples": 11, "wall": 11e6, "cpu": 5.5e6}


def test_nested_v8_profiles_of_any_depth(host, load):
    depth = 200
    old = {"functionName": "leaf", "id": depth + 1, "hitCount": 2, "children": []}
    heap = {"callFrame": {"functionName": "leaf", "url": "/a.js", "lineNumber": 6}, "selfSize": 4096, "children": []}
    for number in range(depth, 0, -1):
        old = {"children": [old], "functionName": f"f{number}", "id": number}
        heap = {"callFrame": {"functionName": f"f{number}"}, "selfSize": 1, "children": [heap]}
    timed = load({"head": old, "samples": [1, depth + 1, depth + 1], "timestamps": [7e6, 7001e3, 7003e3]})
    rows = host.functions(load({"head": heap, "samples": [{"size": 1, "nodeId": 1}]})["session"], metric="liveBytes")

    assert self_weights(host, timed) == {"leaf": 2, "f1": 1}
    assert host.functions(timed["session"], metric="wall")["f1"]["total"] == 3e6
    assert (rows["leaf"]["self"], rows["leaf"]["line"], rows["f1"]["total"]) == (4096, 7, 4096 + depth)


@pytest.mark.parametrize("separator", [",", ", ", ",\r\n\t"])
def test_lists_of_numbers_in_every_spelling(host, load, separator):
    """Long lists are converted without the JSON library, but not those inside a string."""
    rng = random.Random(5)
    odd = ["null", "false", "-3", "2.5", "1e2", "0", "12345678", "123456789", "0.000125", "1." + "0" * 20, '"7"']
    weights = [rng.choice(odd) if rng.random() < 0.03 else str(rng.randrange(10 ** rng.randrange(1, 8)))
               for _ in range(600_000 if separator == "," else 20_000)]
    stacks = [str(rng.randrange(2)) for _ in weights]
    names = ["1,2," * 2000, "b"]
    text = json.dumps({"meta": {"interval": 1}, "threads": [{
        "stringArray": names, "funcTable": {"name": [0, 1]}, "frameTable": {"func": [0, 1]},
        "stackTable": {"frame": [0, 1]}, "samples": {"stack": ["S"], "weight": ["W"], "timeDeltas": ["S"]}}]})
    summary = load(text.replace('"S"', separator.join(stacks)).replace('"W"', separator.join(weights)).encode())
    values = [float({"null": "1", "false": "0"}.get(weight, weight.strip('"'))) for weight in weights]

    def sums(keep):
        return {name: pytest.approx(sum(keep(value) for value, stack in zip(values, stacks) if stack == str(number)),
                                    rel=1e-12) for number, name in enumerate(names)}

    assert self_weights(host, summary) == sums(lambda value: value)
    assert self_weights(host, summary, metric="wall") == sums(lambda value: max(value, 0) * 1e6)
    assert summary["durationMs"] == pytest.approx(stacks[1:].count("1"), abs=1)


def test_a_long_string_is_passed_over(host, load):
    data = profiles.chromium(SMALL)
    summary = load(data[:-1] + b',"systemTraceEvents":"' + b"1,2,3\\n" * 4_000_000 + b'"}')
    assert summary["metrics"][0]["total"] == 11000 and summary["diagnostics"] == []


@pytest.mark.parametrize("content,expected", [
    (b"main 1\noperator new(unsigned long) 2\n", {"main": 1, "operator new(unsigned long)": 2}),
    (b"2024-05-01-job.py;work 1\n", {"work": 1}),
    (b"work (app.py:8) 1\n", {"work (app.py:8)": 1}),
    (b"Web Content 2;js::RunScript 1\nWeb Content 2 3\n", {"js::RunScript": 1, "Web Content 2": 3})])
def test_folded_stacks_with_few_calls(host, load, content, expected):
    assert self_weights(host, load(content)) == expected


def test_each_process_has_its_own_counters(host, load):
    events = [{"ph": "C", "name": "heap", "pid": pid, "ts": ts, "args": {"used": pid * ts}}
              for ts in (1, 2) for pid in (7, 8)]
    rows = host.rows(load(events)["session"], "counters")
    assert {row["name"]: row["last"] for row in rows} == {"heap.used": 14, "heap.used (process 8)": 16}


def test_speedscope_without_an_end_value(load):
    profile = json.loads(profiles.speedscope(SMALL * 1000))
    profile["profiles"][0].update(unit="milliseconds", endValue=0)
    summary = load(profile)
    assert (summary["durationMs"], summary["metrics"][0]["count"]) == (11000, 4000)


def test_jfr_cut_in_its_second_chunk(host, load):
    data = jfr.chunk(SMALL)
    summary = load(data + data[:-1])
    assert self_weights(host, summary, metric="cpu") == {f"shop.App.{name}": 1e7 * weight
                                                         for name, weight in SMALL_SELF.items()}
    assert codes(summary) == {"truncated"}


def test_a_trace_that_is_written_over_after_opening(host, tmp_path):
    path = tmp_path / "trace"
    path.write_bytes(profiles.cpuprofile(SMALL))
    summary = host.call("session/open", path=path)
    path.write_bytes(b"a;b 1\n")
    assert self_weights(host, summary) == SMALL_SELF
    refusal = host.fails("session/export", session=summary["session"], format="raw", path=tmp_path / "copy")
    assert "open it again" in refusal.message
