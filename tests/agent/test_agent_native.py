"""Allocations, locks, exceptions and files of native programs, against what the programs are known to do."""

import pytest

from support.agent import ALL_TOOLS, PROGRAMS, build_native, cases, truth
from support.dotnet import marked_lines


def test_exact_allocations_match_the_workload(trace):
    run = trace([truth(), "alloc", "0.2"], "allocations", exactAllocations=True)
    for site in ("churn_site", "leak_site"):
        known = run.truth[site]
        assert run.own("allocatedBytes")[site] == known["bytes"]
        assert run.own("allocatedObjects")[site] == known["count"]
        assert run.own("liveBytes").get(site, 0) == known["leaked_bytes"]
        assert run.own("freedBytes").get(site, 0) == known["bytes"] - known["leaked_bytes"]
    assert {row["accuracy"] for row in run.table("allocations")} == {"exact"}
    assert run.paths("liveObjects")["main/run_alloc/leak_site"] == run.truth["leak_site"]["count"]
    assert not run.diagnostics & {"agentDroppedEvents", "agentTornEvents", "brokenStacks", "cutStacks",
                                  "allocatorNotSeen"}


def test_sampled_allocations_match_the_workload(trace):
    run = trace([truth(), "alloc"], "allocations")
    churn, leak = run.truth["churn_site"], run.truth["leak_site"]
    assert run.own("allocatedBytes")["churn_site"] == pytest.approx(churn["bytes"], rel=0.02)
    assert run.own("allocatedObjects")["churn_site"] == pytest.approx(churn["count"], rel=0.02)
    assert run.own("liveBytes")["leak_site"] == leak["leaked_bytes"]
    assert run.own("liveBytes").get("churn_site", 0) == run.own("liveObjects").get("churn_site", 0) == 0
    assert run.table("allocations")[0]["accuracy"] == "sampled"
    assert run.summary["eventCount"] < churn["count"] / 4


def test_sampling_is_not_fooled_by_a_pattern(trace):
    allocated = trace([cases(), "pattern"], "allocations", allocationSampleBytes=2048).total("allocatedBytes")
    assert allocated["small_site"] == pytest.approx(24e6, rel=0.05)
    assert allocated["large_site"] == pytest.approx(1000e6, rel=0.01)


def test_every_allocator_and_frees_from_anywhere(trace):
    run = trace([cases(), "memory"], "allocations", exactAllocations=True)
    assert run.total("liveBytes")["every_allocator"] == 1000 + 128 + len("memory\0") + 300
    assert run.paths("freedBytes")["main/run_memory/freed_elsewhere/allocate"] == 7000
    assert run.paths("liveBytes").get("main/run_memory/freed_elsewhere/allocate", 0) == 0
    # The second realloc fails, and leaves the block alive.
    assert (run.total("allocatedBytes")["regrown"], run.total("liveBytes")["regrown"]) == (500100, 500000)


def test_deep_stacks_keep_their_root(trace):
    run = trace([cases(), "deep"], "allocations", exactAllocations=True)
    bars = run.request("profile/flameGraph", filter={"metric": "allocatedBytes"}, widthPx=100)["bars"]
    assert "/main/run_deep/" + "descend/" * 3000 + "large_site/allocate" in "/".join(bar["name"] for bar in bars)


def test_locks_match_the_workload(trace):
    run = trace([truth(), "locks", "1"], "contention")
    threads = run.truth["threads"]
    for name, known in threads.items():
        only = {"threads": [run.thread_id(name)]}
        assert run.own("lockAcquires", **only)["contender"] == known["count"]
        assert run.own("lockReleases", **only)["contender"] == known["count"]

    # A thread that is preempted as it unlocks has stopped holding, but one that is preempted on its way to the
    # lock is waiting by the program's clock alone.
    waited = sum(known["wait_s"] for known in threads.values()) * 1e9
    assert run.own("lockWait")["contender"] == pytest.approx(waited, rel=0.05)
    assert 0 < run.own("lockHeld")["contender"] <= run.summary["durationMs"] * 1e6

    top = run.table("locks")[0]
    assert (top["function"], top["acquires"]) == ("contender", sum(known["count"] for known in threads.values()))
    waits = run.table("lockWaits")
    assert len(waits) == top["contentions"]
    assert all(wait["lock"] == top["lock"] and wait["owner"] not in (None, wait["thread"]) for wait in waits)


def test_timeouts_conditions_and_other_locks(trace):
    run = trace([cases(), "locks"], "contention")
    assert run.own("lockAcquires") == {"hold_mutex": 1, "wait_for_condition": 2, "other_locks": 4}
    assert run.own("lockReleases") == run.own("lockAcquires")
    assert set(run.own("lockWait")) == {"time_out"}
    assert run.own("lockHeld")["hold_mutex"] >= max(run.own("lockWait")["time_out"], 50e6)
    assert run.own("lockHeld")["wait_for_condition"] < 1e9


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_exceptions_by_type_and_site(trace, compiler):
    source = PROGRAMS / "throws.cc"
    lines = {mark: line for line, mark in marked_lines(source, "// THROWS").items()}
    run = trace([build_native(source, "-O0", "-finstrument-functions", compiler=compiler)], "exceptions,calls")

    rows = {(row["type"], row["line"]): row for row in run.table("exceptions")}
    assert rows["shop::Sold", lines["Sold"]]["count"] == 300
    assert rows["shop::Sold", lines["Sold"]]["message"] == "sold out"
    assert rows["int", lines["int"]]["count"] == 100
    assert rows["std::out_of_range", lines["again"]]["count"] == 1
    assert run.own("exceptions") == {"shop::Sold": 300, "int": 100, "std::out_of_range": 2}

    # The calls that an exception leaves have ended, whether or not the compiler says so.
    calls = run.paths("callCount")
    assert calls["main/shop::Cart::check_out(int)/shop::Cart::pay(int)"] == calls["main/recover()"] == 400


def test_files_match_the_workload(trace, tmp_path):
    run = trace([truth(), "fileio"], "fileIo")
    files = {row["path"]: row for row in run.table("files")}
    for name, known in run.truth["files"].items():
        row = files[str(tmp_path / name)]
        assert (row["writes"], row["writtenBytes"]) == (known["writes"], known["bytes_written"])
        assert (row["reads"], row["readBytes"]) == (known["reads"], known["bytes_read"])
        assert run.own("writtenBytes", labels={"file": row["path"]}) == {"write_file": known["bytes_written"]}
        assert sum(run.own("ioWait", labels={"file": row["path"]}).values()) == row["waitNs"] > 0
    assert run.own("readBytes") == {"read_file": run.truth["files"]["truth-big.dat"]["bytes_read"]}


def test_streams_copies_and_sockets(trace, tmp_path):
    run = trace([cases(), "files"], "fileIo")
    files = {row["path"]: (row["kind"], row["readBytes"], row["writtenBytes"], row["flushes"])
             for row in run.table("files")}
    assert files[str(tmp_path / "stream.txt")] == ("file", 10000, 10000, 0)
    assert files[str(tmp_path / "first")] == ("file", 55, 30, 1)
    assert files[str(tmp_path / "second")] == ("file", 0, 37, 0)

    server = f"127.0.0.1:{run.truth['port']}"
    assert [row for path, row in files.items() if path.startswith(f"tcp {server} -> ")] == [("socket", 100, 0, 0)]
    assert [row for path, row in files.items() if path.endswith(f" -> {server}")] == [("socket", 0, 100, 0)]
    assert run.total("writtenBytes")["use_streams"] == 10000


def test_a_static_program_is_explained(trace):
    program = build_native(PROGRAMS / "marks.c", "-static", "-Wl,--fatal-warnings")
    run = trace([program], ALL_TOOLS)
    assert run.truth == {"recording": 0}
    assert "agentNotLoaded" in run.diagnostics


@pytest.mark.parametrize("flags, is_seen", [(("-DOWN",), False),
                                            (("-no-pie", "-fno-pie"), True)])
def test_an_allocator_of_the_programs_own_is_explained(trace, flags, is_seen):
    run = trace([build_native(PROGRAMS / "allocator.c", *flags)], "allocations")
    assert ("allocatorNotSeen" not in run.diagnostics) == is_seen == ("main" in run.total("allocatedBytes"))
