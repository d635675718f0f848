"""A small file that stands for a huge one is refused, or read, in little memory."""

import gzip
import json
import struct
import subprocess

import pytest

from support import jfr, profiles
from support.perf_data import PerfData
from support.profiles import message
from support.tools import is_sanitized, report, require, run_cli

MEMORY_CAP = None if is_sanitized() else 1 << 30


def zipped_zeros(mebibytes):
    """Members of a gzip file follow one another, so one serves for all."""
    return gzip.compress(bytes(1 << 20)) * mebibytes


def pprof_with(name, n_lines=1, n_frames=1):
    return message((1, message((1, 1), (2, 1))), (6, b""), (6, b"count"), (6, name),
                   (4, message((1, 1), *[(4, message((1, 1)))] * n_lines)), (5, message((1, 1), (2, 2))),
                   (2, message((1, [1] * n_frames), (2, [1]))))


def compressed_perf_data(path):
    trace = PerfData()
    trace.comm(1, "a")
    trace.add(81, subprocess.check_output([require("zstd")], input=trace.records.pop() * 1_500_000))
    return trace.write(path).read_bytes()


def jfr_with_a_long_name(path):
    return jfr.chunk([], [("jdk.JavaMonitorEnter", 1, 1, 1, 0, 1)] * 3000, class_name="x" * 100_000)


REFUSED = {
    "gzip": (lambda path: zipped_zeros(1100), "unpacks to more than the limit of 1024 MiB"),
    "gzip-twice": (lambda path: gzip.compress(zipped_zeros(4096)), "unpacks to more than the limit of 1024 MiB"),
    "line": (lambda path: b"a;b 1\n" + b"a" * (65 << 20), "longer than the limit of 64 MiB"),
    "nesting": (lambda path: b'{"traceEvents":' + b"[" * 100_001, "deeper than the limit of 100000"),
    "pprof-frames": (lambda path: pprof_with(b"f", 30_000, 30_000), "32 frames for each"),
    "perf-events": (lambda path: PerfData(events=["e"] * 4097).write(path).read_bytes(), "limit of 4096"),
    "perf-records": (compressed_perf_data, "more records than it has bytes"),
    "script-events": (lambda path: "".join(f"a 1 1.0: 1 e{n}:\n" for n in range(4097)).encode(), "limit of 4096"),
    "jfr-constants": (jfr_with_a_long_name, "unpack to far more than its size"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(tmp_path, name):
    write, complaint = REFUSED[name]
    (tmp_path / name).write_bytes(write(tmp_path / name))
    assert complaint in run_cli("report", tmp_path / name, status=2, memory_cap=MEMORY_CAP).stderr


@pytest.mark.slow
def test_a_json_string_that_never_ends(tmp_path):
    with open(tmp_path / "long", "wb") as file:
        file.write(b'{"traceEvents":[],"systemTraceEvents":"')
        file.writelines([b"a" * (1 << 20)] * 258)
    refusal = run_cli("report", tmp_path / "long", status=2, memory_cap=MEMORY_CAP).stderr
    (tmp_path / "long").unlink()
    assert "longer than the limit of 256 MiB" in refusal


def test_a_count_is_checked_against_the_file(tmp_path):
    data = jfr.chunk(profiles.SMALL)
    (tmp_path / "jfr").write_bytes(data[:8] + struct.pack(">Q", 1 << 60) + data[16:])
    assert "cut short" in run_cli("report", tmp_path / "jfr", status=2, memory_cap=MEMORY_CAP).stderr


def test_a_name_that_doubles_with_every_few_bytes(tmp_path):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    name = "_Z1f1AIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    (tmp_path / "pprof").write_bytes(pprof_with(name.encode()))
    assert report(tmp_path / "pprof", memory_cap=MEMORY_CAP)["rows"][0]["name"] == name


def test_empty_threads_cost_nothing(tmp_path):
    profile = json.loads(profiles.firefox(profiles.SMALL))
    profile["threads"] += [{}] * 150_000
    (tmp_path / "firefox").write_text(json.dumps(profile))
    assert report(tmp_path / "firefox", memory_cap=MEMORY_CAP)["total"] == 11
