#!/usr/bin/python3
"""Writes small seeds for fuzz-import or fuzz-symbols: seed-formats.py import|symbols FOLDER"""

import gzip
import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import jfr, perf_data as perf, profiles  # noqa: E402
from support.tools import PROGRAMS  # noqa: E402

SOURCE = PROGRAMS / "symbols/nested.cpp"
LINKER_NAMES = ["_ZN4shop4packINS_4CartEJicEEEvRKT_DpT0_.isra.0", "_ZN4shop8checkout17h0123456789abcdefE",
                "_RINvNtCs1234_4core3mem8align_ofRTjB2_EEB4_", "_D4shop4Cart5weighMFSQsQpiZv"]


def run(folder: Path, command: str) -> bytes:
    return subprocess.run(command.split(), cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def write_json() -> Iterator[object]:
    chunk = {**json.loads(profiles.cpuprofile(profiles.SMALL)), "lines": [3] * 11}
    events = [{"ph": phase, "name": name, "cat": "db", "id": 1, "pid": 7, "tid": 8, "ts": time, "args": args}
              for time, (phase, name, args) in enumerate([
                  ("M", "thread_name", {"name": "a"}), ("M", "process_name", {"name": "b"}), ("B", "a (b.py:3)", {}),
                  ("b", "x", {}), ("C", "n", {"v": 1.5}), ("e", "x", {}), ("E", "", {}), ("S", "y", {}), ("F", "y", {}),
                  ("P", "Profile", {"data": {"startTime": 1}}), ("P", "ProfileChunk", {"data": chunk})])]
    yield events
    yield {"traceEvents": events[:3], "stackFrames": {"2": {"name": "leaf", "parent": "1"}, "1": {"name": "root"}},
           "samples": [{"ts": 5, "tid": 1, "sf": 2, "weight": 3}]}
    yield {"head": {"functionName": "a", "id": 1, "children": [{"id": 2, "hitCount": 1}]}, "samples": [1, 2] * 99,
           "timestamps": [number * 1.25 for number in range(198)]}
    yield {"head": {"callFrame": {"functionName": "a", "url": "file:///a"}, "selfSize": 4, "children": [{}]}}
    yield {"exporter": "py-spy", "shared": {"frames": [{"name": "a", "file": "b", "line": 1, "col": 2}]}, "profiles": [
        {"type": "evented", "name": 'Process 7 Thread 8 "m"', "unit": "seconds", "startValue": 1, "endValue": 3,
         "events": [{"type": "O", "frame": 0, "at": 1}, {"type": "C", "frame": 0, "at": 2}]}]}
    yield {"meta": {"interval": 1}, "libs": [{"path": "/a", "debugName": "a.pdb", "breakpadId": "1"}], "threads": [{
        "stringArray": ["0x10", "git:a:b:c"], "resourceTable": {"lib": [0]},
        "funcTable": {"name": [0, 1], "resource": [0], "fileName": [None, 1]},
        "frameTable": {"func": [0, 1], "address": [16]}, "stackTable": {"frame": [0, 1], "prefix": [None, 0]},
        "markers": {"name": [1], "startTime": [1], "endTime": [2]}, "samples": {"stack": [1], "time": [0]},
        "jsAllocations": {"stack": [0], "time": [1], "weight": [8]}}]}


def write_jfr() -> bytes:
    return jfr.chunk(profiles.SMALL, [(name, 5, 9, 1, 1, *fields) for name, *fields in [
        ("jdk.ObjectAllocationInNewTLAB", 1, 16, 64), ("profiler.LiveObject", 1, 2), ("jdk.JavaMonitorEnter", 1),
        ("jdk.JavaExceptionThrow", 1, "no"), ("jdk.FileRead", "/a", 4), ("jdk.SystemGC",), ("jdk.CPULoad", 0.5, 0.1),
        ("jdk.GarbageCollection", 1, "G1", "System.gc()"), ("jdk.GCHeapSummary", 1, "Before GC", 99),
        *((name, 1) for name, fields in jfr.TYPES.items() if fields.count(":") == 5 and fields.endswith(":long"))]])


def write_perf_data(folder: Path) -> Iterator[bytes]:
    for order in "<>":
        trace = perf.PerfData(perf.READ | perf.CALLCHAIN | perf.BRANCHES | perf.REGS | perf.STACK, ("cycles", "misses"),
                              order, read_format=12, branch_type=1 << 11, registers=7 << 6)
        trace.comm(1, "app", is_exec=True)
        trace.add(7, trace.pack("4IQ", 8, 7, 8, 7, 1), time=1)
        trace.add(1, trace.pack("II3Q", 0, 0, 2**63, 4096, 2**63) + perf.padded("[kernel.kallsyms]_text"), 1, 1)
        for start, path in (0x1000, "//anon"), (0x2000, "/a"), (0x3000, "/jit-7.dump"):
            trace.mmap(2, start, 0x1000, path, build_id="abcd")
        for time, user in (5, (0, 0)), (3, (2, 0x7008, 0x7000, 0x1010, 24, 0, 0x7010, 0x2010, 24)):
            trace.sample(time, 0x1010, trace.words(1, time, 2, 3, perf.CONTEXT_USER, 0x1010, 0x2010, 1, 9, 9, 0, *user))
            trace.end_round()
        trace.add(2, trace.words(1, 9), time=7)
        yield trace.write(folder / "written").read_bytes()
    for options in "-g", "-z -g", "--call-graph dwarf,256":
        yield run(folder, f"perf record -q -N --no-bpf-event -e page-faults:u -c 10 {options} -o - /bin/true")
    run(folder, "perf record -q -N --no-bpf-event -e page-faults:u -c 10 -g -o recorded /bin/true")
    for fields in "+pid", "+srcline", "comm,tid,ip,sym,dso":
        yield run(folder, f"perf script -i recorded -F {fields}")


def write_traces(folder: Path) -> Iterator[bytes]:
    yield from (write(profiles.SMALL) for write in profiles.WRITERS.values())
    yield profiles.pprof(profiles.SMALL, labels=lambda number: {"route": "ab"[number % 2]}, drop_frames="so.t")
    yield profiles.pprof([([(name, "", 1) for name in LINKER_NAMES], 1)])
    yield gzip.compress("a (b.py:3);c_[k] 1.5\r\n".encode("utf-16"))
    yield from (json.dumps(value, separators=(",", ":")).encode() for value in write_json())
    yield write_jfr()
    yield from write_perf_data(folder)


def write_go_table(folder: Path) -> None:
    """One function, since the smallest Go program has a megabyte of them."""
    parts = [b"main.f\0", bytes(4), b"f.go\0", b"\0\2\x7f\2\x7f\0",
             struct.pack("<4I9I2B", 0, 16, 0x100, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0)]
    offsets = [72 + sum(map(len, parts[:number])) for number in range(len(parts))]
    (folder / "go").write_bytes(struct.pack("<I4B8Q", 0xfffffff0, 0, 0, 1, 8, 1, 1, 0x1000, *offsets) + b"".join(parts))


def write_symbols(folder: Path) -> Iterator[bytes]:
    (folder / "calls.c").write_text("void g(void *); void f(int n) { _Alignas(64) char a[9], b[n]; g(a); g(b); }")
    for flags in ("g++ -gdwarf-4", "g++ -gdwarf-5", "g++ -gdwarf-5 -gdwarf64", "g++ -g -gz", "clang++ -gdwarf-4",
                  "clang++ -gdwarf-5 -ffunction-sections", "clang++ -g --target=aarch64-linux-gnu",
                  "clang++ -g --target=i686-linux-gnu -fno-exceptions -fno-asynchronous-unwind-tables"):
        run(folder, f"{flags} -O2 -fPIC -shared -nostdlib -fuse-ld=lld {SOURCE} -x c calls.c -o app "
                    "-Wl,--build-id,-z,max-page-size=4096,-z,separate-code,-z,norelro")
        yield (folder / "app").read_bytes()
    write_go_table(folder)
    run(folder, "llvm-objcopy --strip-debug --add-gnu-debuglink=go --add-section .gopclntab=go app")
    yield (folder / "app").read_bytes()
    run(folder, f"clang++ --target=x86_64-pc-windows-msvc -O2 -g -gcodeview -c {SOURCE} -o app.obj")
    run(folder, "lld-link /debug /entry:main /nodefaultlib /subsystem:console app.obj")
    yield from ((folder / name).read_bytes() for name in ("app.pdb", "app.exe"))
    lines = [(0x1000, "file:///x.js", 3)]
    perf.write_jitdump(folder / "dump", [(10, 0x1000, 64, "f", lines), (20, 0x1010, 9, "g", [])])
    yield (folder / "dump").read_bytes()
    yield b"1000 40 first\n1020 100 second one\n"


def main(target: str, seeds: Path) -> None:
    seeds.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for number, seed in enumerate({"import": write_traces, "symbols": write_symbols}[target](Path(scratch))):
            (seeds / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
