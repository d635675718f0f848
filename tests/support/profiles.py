"""Writes one list of samples in each foreign format, for tests, benchmarks and fuzzing seeds.

A sample is (stack, weight), and a stack is a tuple of (function, file, line), the root first.
"""

import gzip
import json
import random

MAIN = ("main", "/src/app.js", 3)
SMALL = [
    ((MAIN, ("größe", "/src/app.js", 12)), 5),
    ((MAIN, ("sort", "/src/lib.js", 40), ("größe", "/src/app.js", 12)), 2),
    ((MAIN, ("sort", "/src/lib.js", 41)), 3),
    ((MAIN,), 1),
]
SMALL_SELF = {"größe": 7, "sort": 3, "main": 1}


def wander(n_samples, n_functions=3000, seed=1):
    """Samples of a program whose stack changes a little between one and the next."""
    rng = random.Random(seed)
    places = [(f"pkg{i % 97}.Type{i % 413}.method{i}", f"/src/pkg{i % 97}/file{i % 413}.js", 1 + i % 300)
              for i in range(n_functions)]
    path = [0]
    for _ in range(n_samples):
        del path[max(1, len(path) - int(rng.expovariate(0.4))):]
        while len(path) < 8 or (len(path) < 60 and rng.random() < 0.55):
            path.append((path[-1] * 7 + len(path) + min(int(rng.expovariate(2.2)), 5)) % n_functions)
        yield tuple(places[i] for i in path), 1


def _index(table, key):
    return table.setdefault(key, len(table))


def _dump(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def folded(samples):
    return "".join(f"{';'.join(place[0] for place in stack)} {weight}\n" for stack, weight in samples).encode()


def varint(value):
    value &= 2**64 - 1
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def message(*fields):
    """Protocol Buffers from (number, value) pairs: an int, bytes, or a list of ints to pack."""
    out = []
    for number, value in fields:
        if isinstance(value, list):
            value = b"".join(map(varint, value))
        if isinstance(value, int):
            out += [varint(number << 3), varint(value)]
        else:
            out += [varint(number << 3 | 2), varint(len(value)), value]
    return b"".join(out)


def pprof(samples, labels=lambda number: {}, drop_frames=""):
    strings, functions, locations = {"": 0}, {}, {}
    fields = [(1, message((1, _index(strings, kind)), (2, _index(strings, unit))))
              for kind, unit in (("cpu", "milliseconds"), ("samples", "count"))]
    for number, (stack, weight) in enumerate(samples):
        tags = [(3, message((1, _index(strings, key)), (2, _index(strings, value))))
                for key, value in labels(number).items()]
        ids = [_index(locations, place) + 1 for place in reversed(stack)]
        fields.append((2, message((1, ids), (2, [weight * 10, weight]), *tags)))
    for (name, file, line), number in locations.items():
        fields.append((4, message((1, number + 1), (4, message((1, _index(functions, (name, file)) + 1), (2, line))))))
    for (name, file), number in functions.items():
        fields.append((5, message((1, number + 1), (2, _index(strings, name)), (4, _index(strings, file)))))
    fields.append((7, _index(strings, drop_frames)))
    return message(*fields, *((6, text.encode()) for text in strings))


def speedscope(samples):
    frames, samples = {}, list(samples)
    stacks = [[_index(frames, place) for place in stack] for stack, _ in samples]
    weights = [weight for _, weight in samples]
    return _dump({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "profiles": [{"type": "sampled", "name": "main", "unit": "none", "startValue": 0, "endValue": sum(weights),
                      "samples": stacks, "weights": weights}],
        "shared": {"frames": [{"name": name, "file": file, "line": line} for name, file, line in frames]},
    })


def cpuprofile(samples):
    def node(name, url):
        nodes.append({"id": len(nodes) + 1, "callFrame": {"functionName": name, "scriptId": "1", "url": url,
                                                          "lineNumber": 0, "columnNumber": 0},
                      "hitCount": 0, "children": [], "positionTicks": {}})
        return nodes[-1]

    nodes, children, ids = [], {}, []
    root = node("(root)", "")
    for stack, weight in samples:
        at = root
        for name, file, _ in stack:
            if (at["id"], name) not in children:
                children[at["id"], name] = node(name, "file://" + file)
                at["children"].append(len(nodes))
            at = children[at["id"], name]
        at["hitCount"] += weight
        at["positionTicks"][stack[-1][2]] = at["positionTicks"].get(stack[-1][2], 0) + weight
        ids += [at["id"]] * weight
    for each in nodes:
        each["positionTicks"] = [{"line": line, "ticks": ticks} for line, ticks in each["positionTicks"].items()]
    rng = random.Random(1)
    deltas = [rng.randrange(1000, 1200) for _ in ids]
    return _dump({"nodes": nodes, "startTime": 5000, "endTime": 5000 + sum(deltas), "samples": ids,
                  "timeDeltas": deltas})


def chromium(samples):
    """A slice for each call. A weight is a microsecond."""
    events, opened, now = [], [], 7_000_000_000
    for stack, weight in [*samples, ((), 0)]:
        shared = 0
        while shared < min(len(opened), len(stack)) and opened[shared]["name"] == stack[shared][0]:
            shared += 1
        for event in opened[shared:]:
            event["dur"] = now - event["ts"]
        opened[shared:] = [{"pid": 7, "tid": 8, "ts": now, "ph": "X", "cat": "app", "name": name,
                            "args": {"src_file": file, "line": line}} for name, file, line in stack[shared:]]
        events += opened[shared:]
        now += weight
    return _dump({"traceEvents": events})


def _stack_tables(samples):
    frames, stacks, leaves = {}, {}, []
    for stack, weight in samples:
        at = None
        for place in stack:
            at = _index(stacks, (at, _index(frames, place)))
        leaves.append((at, weight))
    return frames, stacks, leaves


def firefox(samples, version=48):
    """A processed profile. From version 66 on, the tables are shared and parents are offsets."""
    frames, stacks, leaves = _stack_tables(samples)
    strings, functions = {}, {}
    tables = {"frameTable": {"func": [_index(functions, place[:2]) for place in frames],
                             "line": [place[2] for place in frames], "address": [-1] * len(frames)},
              "funcTable": {"name": [_index(strings, name) for name, _ in functions]},
              "stackTable": {"frame": [frame for _, frame in stacks]}}
    files = [_index(strings, file) for _, file in functions]
    thread = {"name": "main", "pid": "7", "tid": 8,
              "samples": {"stack": [leaf for leaf, _ in leaves], "weight": [weight for _, weight in leaves],
                          "threadCPUDelta": [500 * weight for _, weight in leaves], "weightType": "samples"}}
    profile = {"meta": {"interval": 1, "preprocessedProfileVersion": version, "sampleUnits": {"threadCPUDelta": "µs"}},
               "libs": [], "threads": [thread]}
    if version >= 66:
        tables["stackTable"]["prefixOffset"] = [0 if at is None else i - at for i, (at, _) in enumerate(stacks)]
        tables["funcTable"]["source"] = list(range(len(files)))
        thread["samples"]["timeDeltas"] = [1.0125] * len(leaves)
        profile["shared"] = {**tables, "sources": {"filename": files}, "stringArray": list(strings)}
    else:
        tables["stackTable"]["prefix"] = [at for at, _ in stacks]
        tables["funcTable"]["fileName"] = files
        thread["samples"]["time"] = [round(i * 1.0125, 4) for i in range(len(leaves))]
        thread.update(tables, stringArray=list(strings))
    return _dump(profile)


def gecko(samples):
    """What Firefox writes, with the samples in a child process."""
    frames, stacks, leaves = _stack_tables(samples)
    rows = [leaf for leaf, weight in leaves for _ in range(weight)]
    thread = {"name": "GeckoMain", "pid": 7, "tid": 8, "stringTable": [name for name, _, _ in frames],
              "samples": {"data": [[i, leaf] for i, leaf in enumerate(rows)], "schema": {"time": 0, "stack": 1}},
              "stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [list(row) for row in stacks]},
              "frameTable": {"schema": {"location": 0}, "data": [[i] for i in range(len(frames))]}}
    child = {"threads": [thread], "meta": {"interval": 1, "startTime": 2000}}
    return _dump({"meta": {"interval": 1, "startTime": 1000}, "threads": [], "processes": [child]})


TEXT_WRITERS = {"folded": folded, "speedscope": speedscope, "cpuprofile": cpuprofile, "chromium": chromium,
                "firefox": firefox, "firefox-shared": lambda samples: firefox(samples, 70), "firefox-gecko": gecko}
WRITERS = {**TEXT_WRITERS, "pprof": pprof, "pprof-gzip": lambda samples: gzip.compress(pprof(samples))}
