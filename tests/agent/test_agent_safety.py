"""The agent changes nothing that a program does, and counts what it has to drop."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.agent import ALL_TOOLS, PROGRAMS, Steps, build_native, cases, parent_of, truth
from support.tools import DIAGHOST, run_cli, wait_until


def test_fork_and_exec(trace):
    run = trace([cases(), "family"], ALL_TOOLS, exactAllocations=True)
    calls, live = run.paths("callCount"), run.paths("liveBytes")
    assert calls["main/run_family/work/call_leaf/leaf"] == 1011
    assert calls["main/run_after_exec/work/call_leaf/leaf"] == 100
    assert calls["main/run_family"] == 1
    assert run.paths("allocatedBytes")["main/run_family/work/allocate"] == 1011 * 10000
    assert (live["main/run_family/work/allocate"], live["main/run_after_exec/work/allocate"]) == (10010000, 1000000)
    assert run.truth == trace([cases(), "family"], "cpu").truth


def test_a_killed_program_keeps_its_counts(trace):
    run = trace([cases(), "killed"], ALL_TOOLS, status=128 + signal.SIGKILL)
    assert run.calls()["leaf"]["calls"] == 77
    assert run.paths("liveBytes")["main/run_killed/work/allocate"] == 770000


def test_signal_handlers_interrupt_the_agent(trace):
    run = trace([cases(), "signals"], ALL_TOOLS, exactAllocations=True)
    signals, rounds = run.truth["signals"], run.truth["rounds"]
    assert (run.calls()["on_signal"]["calls"], run.calls()["leaf"]["calls"]) == (signals, 10 * rounds)
    assert run.own("writtenBytes")["on_signal"] == signals
    assert run.total("allocatedBytes")["small_site"] == 24 * rounds
    assert not run.diagnostics & {"agentDroppedEvents", "droppedCalls"}


def test_coroutine_stacks(trace):
    run = trace([cases(), "coroutines"], ALL_TOOLS, exactAllocations=True)
    assert run.total("allocatedBytes")["coroutine"] == 100 * 1000
    assert run.calls()["large_site"]["calls"] == 100


def test_libraries_that_share_their_addresses(trace):
    names = ["alpha", "omega"]
    plugins = [build_native(PROGRAMS / "plugin.cc", "-shared", "-fPIC", "-finstrument-functions", f"-DWORK={name}",
                            compiler="g++") for name in names]
    run = trace([cases(), "plugins", *plugins], ALL_TOOLS)
    for name in names:
        assert run.paths("callCount")[f"main/run_plugins/plugin_main/{name}"] == 500
        assert run.own("allocatedBytes")[name] == 500 * 5000
        assert run.total("exceptions")[name] == 500


def test_a_program_with_address_sanitizer(trace):
    run = trace([truth("-fsanitize=address"), "fileio", "0.1"], ALL_TOOLS, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert run.total("readBytes")["read_file"] == run.truth["files"]["truth-big.dat"]["bytes_read"]


@pytest.mark.parametrize("seed", range(3))
def test_the_recorder_survives_a_program_that_writes_over_the_region(trace, seed):
    run = trace([build_native(PROGRAMS / "scribble.c"), seed], ALL_TOOLS)
    assert run.own("allocatedBytes")["main"] >= 100000
    assert "agentTornEvents" in run.diagnostics


def test_the_program_outlives_the_recorder(launch, tmp_path):
    steps = Steps(tmp_path)
    run = launch(["sh", "-c", '"$@" 2> errors', "sh", *steps.command], ALL_TOOLS, exactAllocations=True)
    steps.take(10)
    os.kill(parent_of(run.pid), signal.SIGKILL)
    try:
        steps.take(500000)  # many times what the ring holds
    finally:
        steps.end()
    assert (tmp_path / "errors").read_text() == ""


@pytest.mark.slow
def test_drops_are_counted_while_the_recorder_stands_still(launch, tmp_path):
    steps = Steps(tmp_path)
    run = launch(steps.command, "allocations", exactAllocations=True)
    steps.take(10)
    recorder = parent_of(run.pid)
    os.kill(recorder, signal.SIGSTOP)
    try:
        steps.take(200000, runs_children=False)
    finally:
        os.kill(recorder, signal.SIGCONT)
    steps.take(10)
    [message] = [each["message"] for each in run.request("session/stop")["diagnostics"]
                 if each["code"] == "agentDroppedEvents"]
    dropped = int(message.split()[0].replace(",", ""))
    assert 0 < 200020 - run.total("allocatedObjects")["small_site"] <= dropped


@pytest.mark.skipif(os.geteuid() != 0, reason="changes its user")
def test_an_unprivileged_user_with_only_the_binary(client):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        recorder, program = (shutil.copy(file, folder) for file in (DIAGHOST, truth()))
        subprocess.run([recorder, "record", "-o", "run", "--tools", "allocations", program, "alloc", "0.01"],
                       cwd=folder, user=65534, group=65534, env={"HOME": "/nonexistent"}, check=True)
        assert client.functions(client.open(f"{folder}/run"), metric="liveBytes")["leak_site"]["self"] == 10 * 4096


def test_attaching_refuses_the_agents_tools(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as program:
        refusal = run_cli("record", "-o", tmp_path / "run", "--tools", "calls", "--pid", program.pid, status=125).stderr
    assert "calls" in refusal and "launch" in refusal


GIT = """
export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@example.com,DATE=2020-01-01T00:00Z}
set -e; git init -q -b main "$0"; cd "$0"
for i in 1 2 3; do seq ${i}0000 > file$i; git add .; git commit -qm $i; done
git gc -q; git clone -q --no-local . copy; git -C copy fsck; git -C copy log --stat; git grep -c 99
"""


@pytest.mark.slow
def test_git_behaves_the_same(trace, tmp_path):
    plain = subprocess.run(["bash", "-c", GIT, "plain"], cwd=tmp_path, capture_output=True, text=True, check=True)
    run = trace(["bash", "-c", GIT, "traced"], ALL_TOOLS)
    assert run.output == plain.stdout
    written = {row["path"]: row["writtenBytes"] for row in run.table("files")}
    assert written[str(tmp_path / "traced/copy/file3")] == (tmp_path / "plain/file3").stat().st_size
    assert not run.diagnostics & {"agentDroppedEvents", "agentRefused"}


def find_python_with_tests():
    for python in (shutil.which("python3"), sys.executable, *Path.home().glob(".pyenv/versions/*/bin/python3")):
        if subprocess.run([python, "-c", "import test.test_fork1"], capture_output=True).returncode == 0:
            return python
    pytest.skip("needs CPython's test suite")


@pytest.mark.slow
def test_cpython_passes_its_own_tests(trace, tmp_path):
    suites = [f"test.test_{name}" for name in ("fileio", "mmap", "ctypes", "fcntl", "threading_local", "resource")]
    script = ("import sys, unittest; result = unittest.TestResult(); "
              "unittest.defaultTestLoader.loadTestsFromNames(sys.argv[1:]).run(result); "
              "print(result.testsRun, len(result.skipped), [str(each[0]) for each in result.errors + result.failures])")
    command = [find_python_with_tests(), "-c", script, *suites]
    plain = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.splitlines()[-1]
    run = trace(command, ALL_TOOLS, runtime="native")
    assert run.output.splitlines()[-1] == plain and int(plain.split()[0]) > 300
    assert sum(run.own("lockAcquires").values()) > 0 and "agentDroppedEvents" not in run.diagnostics


def test_a_pause_by_command_holds_for_the_agents_tools(launch, tmp_path):
    steps = Steps(tmp_path)
    run = launch(steps.command, "allocations,calls", exactAllocations=True, paused=True)
    for command, amount in ("commit", 1000), ("resume", 10), ("pause", 100), ("resume", 1):
        run.request("session/command", command=command)
        steps.take(amount, runs_children=False)
    run.request("session/stop")
    assert run.calls()["leaf"]["calls"] == run.total("allocatedObjects")["small_site"] == 11


def test_the_default_metric_stays_when_its_samples_are_dropped(launch, tmp_path):
    steps = Steps(tmp_path)
    run = launch(steps.command, "allocations", exactAllocations=True, keepSeconds=0.1)
    steps.take(10, runs_children=False)
    run.request("session/command", command="commit")
    wait_until(lambda: run.total("liveBytes") and not run.total("allocatedBytes"), "the samples to age")
    assert run.request("session/stop")["metrics"][0]["id"] == "allocatedBytes"
