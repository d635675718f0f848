"""perf.data and perf script: recorded by the real perf, and written here where it cannot record them."""

import json
import os
import random
import re
import shutil
import subprocess
from collections import Counter

import pytest

from support import perf_data as perf
from support.binaries import addresses_in, build_id, codes, output, stacks
from support.client import RpcError
from support.perf_data import PerfData
from support.tools import DIAGHOST, PROGRAMS, compile_c, marked_lines, report, require

SOURCE = PROGRAMS / "symbols/spin.c"


@pytest.fixture(scope="module")
def spin(workspace):
    return compile_c(SOURCE, workspace)


def record(path, *arguments, events="cpu-clock:u", pipe=False, rate=2000):
    command = [require("perf"), "record", "-q", "-N", "-F", str(rate), "-e", events, "-o", "-" if pipe else path]
    with open(path if pipe else os.devnull, "wb") as stream:
        done = subprocess.run([*command, *map(str, arguments)], stdout=stream, stderr=subprocess.PIPE, cwd=path.parent)
    if done.returncode != 0:
        path.unlink(missing_ok=True)
        is_refused = b"Access to performance monitoring" in done.stderr
        if is_refused or subprocess.run([*command, "true"], capture_output=True, cwd=path.parent).returncode != 0:
            pytest.skip("perf cannot record this here")
        pytest.fail(f"perf record {arguments} failed: {done.stderr}")
    return path


def periods(path):
    totals = Counter()
    text = output("perf", "script", "-G", "-i", path, "-F", "event,period")
    for period, event in re.findall(r"^ *(\d+) +(\S+): *$", text, re.M):
        totals[event] += int(period)
    return totals


def opened(host, path):
    summary = host.call("session/open", path=path)
    return summary, {metric["id"]: metric["total"] for metric in summary["metrics"]}


def hottest(host, summary):
    weights = stacks(host, summary["session"])
    return max(weights, key=weights.get)


@pytest.mark.parametrize("options, pipe", [([], False), ([], True), (["-z"], False)])
def test_stack_copies(host, spin, tmp_path, options, pipe):
    path = record(tmp_path / "trace", "--call-graph", "dwarf", *options, spin, 0.15, pipe=pipe)
    summary, totals = opened(host, path)
    stack = hottest(host, summary)
    assert totals == {"cpu": periods(path)["cpu-clock:u"]}
    assert stack[0] == "_start" and ("main", "sort_for") in zip(stack, stack[1:])
    assert stack[-2:] == ("compare", "inner_loop")
    assert host.functions(summary["session"])["inner_loop"]["line"] == marked_lines(SOURCE)[0]
    assert [thread["name"] for thread in summary["threads"]] == ["spin"]


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_a_folder_from_several_threads(host, spin, tmp_path, options):
    path = record(tmp_path / "trace", "--threads", *options, "sh", "-c", f"{spin} 0.05 & {spin} 0.05; wait")
    summary, totals = opened(host, path / "data")
    assert totals == {"cpu": periods(path)["cpu-clock:u"]} and hottest(host, summary) == ("compare", "inner_loop")


def test_small_copies_are_marked_as_cut(host, spin, tmp_path):
    summary, _ = opened(host, record(tmp_path / "trace", "--call-graph", "dwarf,64", spin, 0.05))
    assert hottest(host, summary)[0] == "[cut stack]" and "cutStacks" in codes(summary)


@pytest.mark.parametrize("events", ["cpu-clock:u,page-faults:u", "{cpu-clock,page-faults}:uS"])
def test_several_events(host, spin, tmp_path, events):
    path = record(tmp_path / "trace", spin, 0.05, events=events)
    summary, totals = opened(host, path)
    assert summary["metrics"][0]["id"] == "cpu"
    assert totals == {"cpu" if "clock" in event else event: total for event, total in periods(path).items()}


def test_children_and_go(host, spin, tmp_path):
    (tmp_path / "main.go").write_text(
        "package main\nvar sink int\n//go:noinline\nfunc leaf() { for i := 0; i < 1e8; i++ { sink += i } }\n"
        "func main() { leaf() }\n")
    output("go", "build", "-ldflags=-s -w", "-o", "goapp", "main.go", cwd=tmp_path)
    # All the copies fit perf's buffer, so the second program's mappings are not lost on a busy machine.
    path = record(tmp_path / "trace", "--call-graph", "dwarf", "sh", "-c", f"./goapp; {spin} 0.05", rate=150)
    found = stacks(host, host.open(path))
    assert ("runtime.goexit", "runtime.main", "main.main", "main.leaf") in found
    assert any(stack[0] == "_start" and stack[-1] == "inner_loop" for stack in found)


@pytest.mark.parametrize("id_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_another_build_is_never_used(client, tmp_path, id_flag):
    program = compile_c(SOURCE, tmp_path, id_flag)
    path = record(tmp_path / "trace", program, 0.05)
    assert hottest(client, opened(client, path)[0])[-1] == "inner_loop"

    os.replace(compile_c(SOURCE, tmp_path, id_flag, "-O1", name="rebuilt"), program)
    summary, _ = opened(client, shutil.copy(path, tmp_path / "copy"))
    assert hottest(client, summary) == ("[unknown]",) and "otherBuild" in codes(summary)

    program.unlink()
    assert "missingBinary" in codes(opened(client, shutil.copy(path, tmp_path / "copy2"))[0])


def test_copies_of_a_function_are_one_and_namesakes_are_two(host, tmp_path):
    helper = "static volatile int sink; static void helper(void) { sink = %d; }\n"
    (tmp_path / "a.c").write_text(helper % 3 + "void (*kept)(void) = helper;\nvoid main() {helper(); sink++;}\n")
    (tmp_path / "b.c").write_text("\n" + helper % 5 + "void (*other)(void) = helper;\n")
    program = compile_c(tmp_path / "a.c", tmp_path, tmp_path / "b.c", "-fcf-protection=none")
    trace = PerfData()
    trace.mmap(1, 0, 0x10000, program, build_id=build_id(program))
    for address in re.findall(r"^(\w+) . (?:helper|main)$", output("nm", program), re.M):
        trace.sample(2, int(address, 16))
    rows = host.call("profile/functions", session=host.open(trace.write(tmp_path / "trace")))["rows"]
    assert [(row["line"], row["self"]) for row in rows if row["name"] == "helper"] == [(1, 2), (2, 1)]


def test_more_programs_than_may_be_open(tmp_path):
    program = compile_c(SOURCE, tmp_path)
    address, identity, trace = addresses_in(program, "sort_for")[0], build_id(program), PerfData()
    os.truncate(program, 1 << 20)  # a small one is read whole, and closed
    for number in range(100):
        os.link(program, tmp_path / f"copy{number}")
        trace.mmap(2 * number + 1, 0, 0x10000, tmp_path / f"copy{number}", build_id=identity)
        trace.sample(2 * number + 2, address)
    rows = json.loads(output("prlimit", "--nofile=64:", DIAGHOST, "report", trace.write(tmp_path / "trace"), "--json",
                             "--limit", 200))["rows"]
    assert [row["name"] for row in rows] == ["sort_for"] * 100


def test_a_binary_that_perf_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    program = compile_c(SOURCE, tmp_path)
    path = record(tmp_path / "trace", program, 0.05)
    output("perf", "buildid-cache", "--add", program)
    program.unlink()
    assert report(path)["rows"][0]["name"] == "inner_loop"


@pytest.mark.parametrize("flag", ["--perf-prof", "--perf-basic-prof"])
def test_node_names_its_generated_code(host, tmp_path, flag):
    (tmp_path / "app.js").write_text("function churn() {\n  let s = 0;\n  for (let i = 0; i < 2e8; i++) s ^= i * i;\n"
                                     "  return s;\n}\nchurn();\n"
                                     "require('fs').writeFileSync('pid', `${process.pid}`);\n")
    path = record(tmp_path / "trace", "-k", "mono", require("node"), flag, "app.js")
    if flag == "--perf-basic-prof":
        shutil.move(f"/tmp/perf-{(tmp_path / 'pid').read_text()}.map", tmp_path)
    top = host.call("profile/functions", session=host.open(path))["rows"][0]
    assert "churn" in top["name"]
    assert not top["line"] or top["line"] == 3  # some versions of Node write damaged line tables


@pytest.mark.parametrize("fields", ["+pid", "+srcline", "-period", "-time", "-event", "comm,tid,ip,sym,dso"])
@pytest.mark.parametrize("graph", [[], ["-g"]])
def test_script_fields(host, spin, workspace, fields, graph):
    path = workspace / f"script{len(graph)}"
    if not path.exists():
        record(path, *graph, spin, 0.05)
    text = workspace / f"{path.name}{fields}.txt"
    text.write_text(output("perf", "script", "-i", path, "--no-inline", "-F", fields))
    summary, _ = opened(host, text)
    assert summary["sampleCount"] == opened(host, path)[0]["sampleCount"] and "unreadLines" not in codes(summary)
    assert hottest(host, summary)[-1] == "compare"
    if fields == "+srcline":
        assert host.functions(summary["session"])["compare"]["line"] == marked_lines(SOURCE)[0]


def test_script_with_odd_names(host, tmp_path):
    (tmp_path / "text").write_text(
        "Web Content 2  7/8 [001] 5.000001: 10 cycles:u:\n"
        "\t 11 ns::f(int (*)(char), x) const+0x1 (inlined)\n\t 11 g+0x2 (/opt/a (b)/lib.so (deleted))\n\n"
        "Web Content 2  7/8 [001] 5.5: PERF_RECORD_EXIT(7:8):(1:1)\n"
        "Web Content 2  7/8 [001] 5.002001: 5 cycles:u:\n        12 g (/opt/a (b)/lib.so (deleted))\n")
    summary, totals = opened(host, tmp_path / "text")
    assert totals == {"cycles:u": 15} and summary["threads"][0]["name"] == "Web Content 2"
    assert stacks(host, summary["session"]) == {("g", "ns::f(int (*)(char), x) const"): 10, ("g",): 5}
    assert len({row["module"] for row in host.functions(summary["session"]).values()}) == 1


def with_names(folder, **options):
    """A trace in which 0x1000, 0x2000 and 0x3000 are the functions a, b and c."""
    (folder / "perf-7.map").write_text("1000 1000 a\n2000 1000 b\n3000 1000 c\n")
    trace = PerfData(**options)
    trace.mmap(1, 0x1000, 0x3000, "//anon")
    return trace


@pytest.mark.parametrize("order", "<>")
def test_call_chains_in_either_byte_order(host, tmp_path, order):
    trace = with_names(tmp_path, fields=perf.CALLCHAIN, events=("cycles", "misses"), order=order, arch="ppc64")
    trace.comm(1, "app")
    trace.sample(5, 0x3000, trace.words(4, perf.CONTEXT_USER, 0x3000, 0x3000, 0xdead0000), period=3, event=2)
    trace.sample(6, 0x2000, trace.words(3, perf.CONTEXT_USER, 0x2000, 0x2000), period=4)
    trace.add(2, trace.words(1, 9), time=7)
    summary, totals = opened(host, trace.write(tmp_path / "trace"))
    assert list(totals.items()) == [("cycles", 4), ("misses", 3)] and summary["threads"][0]["name"] == "app"
    assert stacks(host, summary["session"]) == {("a", "b"): 4}  # a return address is the call before it
    assert stacks(host, summary["session"], metric="misses") == {("b", "c"): 3}
    assert [entry["message"][:9] for entry in summary["diagnostics"]] == ["9 samples"]


@pytest.mark.parametrize("shift,in_module", [(0, "in_module"), (0x200000, "[unknown]")])
def test_kernel_names_arrive_with_the_archive(tmp_path, monkeypatch, shift, in_module):
    """`shift` is how far the kernel had moved when its symbols were saved."""
    monkeypatch.setenv("HOME", str(tmp_path))
    start, trace = 0xffffffff81000000, PerfData()
    trace.mmap(1, start, 0x100000, "[kernel.kallsyms]_text", offset=start, build_id="abcdef", mode=perf.KERNEL)
    trace.mmap(1, start + 0x800000, 0x1000, "/lib/ext4.ko", mode=perf.KERNEL)
    for period, offset in enumerate([0x100, 0x1ff, 0x300, 0x800010]):
        trace.sample(2, start + offset, period=1 << period, mode=perf.KERNEL)
    path = trace.write(tmp_path / "trace")
    assert {row["name"] for row in report(path)["rows"]} == {"[unknown]"}

    symbols = [(0x800000, "t in_module\t[ext4]"), (0, "T _text"), (0x100, "T first"), (0x180, "d data"),
               (0x200, "t unused"), (0x2f0, "t second.cold")]
    (tmp_path / ".debug/.build-id/ab/cdef").mkdir(parents=True)
    (tmp_path / ".debug/.build-id/ab/cdef/kallsyms").write_text(
        "".join(f"{start + shift + offset:x} {rest}\n" for offset, rest in symbols))
    assert {row["name"]: row["self"] for row in report(path)["rows"]} == {"first": 3, "second": 4, in_module: 8}


def test_unwind_rules_that_read_no_memory(host, tmp_path):
    """They say that the function called itself, for ever."""
    (tmp_path / "app.s").write_text(".globl _start\n_start: .skip 128\nloop: .cfi_startproc\n"
                                    ".cfi_register rip, rbx\nnop\nnop\n.cfi_endproc\n.size loop, 2\n")
    output("cc", "-nostdlib", "-static", "-Wl,--build-id,-Ttext-segment=0x10000", "app.s", "-o", "app", cwd=tmp_path)
    loop = addresses_in(tmp_path / "app", "loop")[1]
    trace = PerfData(perf.REGS | perf.STACK, registers=1 << 1 | 3 << 7)
    trace.mmap(1, 0x10000, 0x100000, tmp_path / "app", build_id=build_id(tmp_path / "app"))
    trace.sample(5, loop, trace.words(2, loop, 0x7000, loop, 8, 0, 8))
    summary, _ = opened(host, trace.write(tmp_path / "trace"))
    assert "brokenStacks" in codes(summary) and host.functions(summary["session"])["loop"]["self"] == 1


def test_the_processors_call_stack(host, tmp_path):
    trace = with_names(tmp_path, fields=perf.BRANCHES, branch_type=1 << 11)
    trace.sample(5, 0x3010, trace.words(2, 0x2010, 0x3000, 0, 0x1010, 0x2000, 0))
    assert stacks(host, host.open(trace.write(tmp_path / "trace"))) == {("a", "b", "c"): 1}


def test_records_out_of_order_and_exec(host, spin, tmp_path):
    trace = with_names(tmp_path)
    address = 0x1000 + addresses_in(spin, "sort_for")[0]
    trace.sample(30, address, period=2)
    trace.end_round()
    trace.comm(20, "spin", is_exec=True)
    trace.mmap(21, 0x1000, 0x3000, spin, build_id=build_id(spin))
    trace.sample(10, address)
    trace.end_round()
    assert stacks(host, host.open(trace.write(tmp_path / "trace"))) == {("b",): 1, ("sort_for",): 2}


def test_a_damaged_jitdump_line_table_is_not_used(host, tmp_path):
    lines = [(0x1000 + n, "ab\0\0\0\0\0\0/path/to/app.js", 3) for n in range(4)]
    perf.write_jitdump(tmp_path / "jit-7.dump", [(10, 0x1000, 64, "first", lines)])
    trace = PerfData()
    trace.mmap(1, 0x9000, 0x1000, tmp_path / "jit-7.dump")
    trace.sample(15, 0x1020)
    assert not host.functions(host.open(trace.write(tmp_path / "trace")))["first"]["line"]


def test_jitdump_addresses_resolve_by_time(host, tmp_path):
    perf.write_jitdump(tmp_path / "jit-7.dump", [
        (10, 0x1000, 64, "first", [(0x1000, "/x.js", 3), (0x1020, "/x.js", 4)]),
        (20, 0x1010, 64, "second", [])])
    trace = PerfData()
    trace.mmap(1, 0x9000, 0x1000, "/elsewhere/jit-7.dump")
    trace.sample(15, 0x1020)
    trace.sample(25, 0x1020, period=2)
    rows = host.functions(host.open(trace.write(tmp_path / "trace")))
    assert (rows["first"]["self"], rows["first"]["line"], rows["second"]["self"]) == (1, 4, 2)


@pytest.mark.parametrize("arch", ["aarch64", "i686"])
def test_stack_copies_of_other_processors(host, tmp_path, arch):
    """`leaf` is sampled at its first instruction, so only its unwind table leads to `caller`."""
    (tmp_path / "app.c").write_text("void leaf(void) {}\nvoid caller(void) { leaf(); }\n")
    output("clang", f"--target={arch}-linux-gnu", "-g", "-funwind-tables", "-nostdlib", "-static", "-fuse-ld=lld",
           "-Wl,--build-id=sha1,-e,caller,--image-base=0x10000,-z,separate-loadable-segments",
           "app.c", "-o", "app", cwd=tmp_path)
    leaf, back, sp = addresses_in(tmp_path / "app", "leaf")[0], addresses_in(tmp_path / "app", "caller")[-1], 0x7000
    back -= {"aarch64": 7, "i686": 4}[arch]
    trace = PerfData(perf.REGS | perf.STACK, arch=arch, registers={"aarch64": 0xf << 29, "i686": 7 << 6}[arch])
    trace.mmap(1, 0x10000, 0x100000, tmp_path / "app", build_id=build_id(tmp_path / "app"))
    registers, first = ([2, sp, back, sp, leaf], 0) if arch == "aarch64" else ([1, sp + 12, sp, leaf], back)
    trace.sample(5, leaf, trace.words(*registers, 32, first, 0, 0, 0, 32))
    assert stacks(host, host.open(trace.write(tmp_path / "trace"))) == {("caller", "leaf"): 1}


def test_cut_and_damaged_files(host, tmp_path):
    trace = with_names(tmp_path, fields=perf.CALLCHAIN)
    for time in range(2, 12):
        trace.sample(time, 0x2000, trace.words(2, 0x2000, 0x1010))
    data, rng = trace.write(tmp_path / "trace").read_bytes(), random.Random(4)
    last = data.rindex(trace.records[-1])

    killed = data[:48] + bytes(8) + data[56:last + 9]  # perf writes the size of the data when it ends
    for name, copy in (("cut", data[:last + 9]), ("killed", killed)):
        (tmp_path / name).write_bytes(copy)
        summary, totals = opened(host, tmp_path / name)
        assert totals == {"cpu": 9} and "truncated" in codes(summary)

    copies = [data[:size] for size in range(8, len(data), 37)]
    copies += [data[:at] + bytes([rng.randrange(256)]) + data[at + 1:] for at in rng.sample(range(len(data)), 100)]
    for number, copy in enumerate(copies):
        (tmp_path / str(number)).write_bytes(copy)
        try:
            summary, _ = opened(host, tmp_path / str(number))
            assert summary["sampleCount"] <= 11
            host.call("session/close", session=summary["session"])
        except RpcError as error:
            assert error.kind in ("badFile", "tooLarge", "unsupported")
