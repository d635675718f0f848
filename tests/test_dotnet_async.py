"""With the `async` tool, the work of a task stands under the stack that started it."""

from collections import Counter

import pytest

from support.dotnet import compile_program, find_dotnet, marked_lines, older_dotnet
from support.recording import require_sampler
from support.tools import PROGRAMS

AWAITS = PROGRAMS / "Awaits.cs"


def play(host, scene, rounds=0, tools=("exceptions", "async"), dotnet=None, **options):
    stopped = host.record(dotnet or find_dotnet(), compile_program(AWAITS, dotnet), scene, rounds, tools=tools,
                          options=options)
    assert stopped["exitCode"] == 0, stopped["stderr"]
    return stopped["summary"]


def stacks_of(host, session, tmp_path, metric="exceptions"):
    host.call("session/export", session=session, format="folded", path=tmp_path / "folded", filter={"metric": metric})
    lines = (line.rsplit(" ", 1) for line in (tmp_path / "folded").read_text().splitlines())
    return [(stack.split(";"), float(weight)) for stack, weight in lines]


def own_paths(stacks):
    """Weights by the program's own functions, each named once."""
    paths = Counter()
    for frames, weight in stacks:
        paths[" ".join(dict.fromkeys(name[7:] for name in frames if name.startswith("Awaits.")))] += weight
    return paths


@pytest.mark.parametrize("version", [None, "6"])
def test_work_after_an_await_stands_under_its_caller(host, tmp_path, version):
    summary = play(host, "shop", dotnet=version and older_dotnet(version))
    for session in (summary["session"], host.open(summary["path"] + "/trace.nettrace")):
        assert own_paths(stacks_of(host, session, tmp_path)) == {"Main Buy Pay Work": 60, "Main Refund Pay Work": 20}


def test_the_line_of_a_call_has_its_work_and_the_first_await_has_none(host):
    session = play(host, "shop")["session"]
    lines = host.call("profile/hotLines", session=session, file=AWAITS)["lines"]
    totals = {row["line"]: row["total"] for row in lines}
    assert {mark: totals.get(line, 0) for line, mark in marked_lines(AWAITS).items()} == {
        "buys": 60, "yields": 0, "works": 40}


def test_a_task_that_another_resumes_on_its_own_stack(host, tmp_path):
    stacks = stacks_of(host, play(host, "gate")["session"], tmp_path)
    assert own_paths(stacks) == {"Main Gate Wait Work": 1, "Main Gate Open Work": 2}


def test_each_level_of_a_deep_chain_of_awaits_has_its_own_work(host, tmp_path):
    stacks = stacks_of(host, play(host, "descent")["session"], tmp_path)
    levels = sorted(frames[:frames.index("[async]")].count("Awaits.Descend") for frames, _ in stacks)
    assert len(set(levels)) == 20 and {weight for _, weight in stacks} == {1}


def test_a_loop_without_events_is_no_recursion(host, tmp_path):
    stacks = stacks_of(host, play(host, "loop")["session"], tmp_path)
    assert sum(weight for _, weight in stacks) == 40
    assert max(frames.count("[async]") for frames, _ in stacks) == 1


def test_an_endless_chain_of_tasks_starts_anew(host, tmp_path):
    stacks = stacks_of(host, play(host, "relay")["session"], tmp_path)
    assert sum(weight for _, weight in stacks) == 1000
    assert {frames.count("[async]") for frames, _ in stacks} == set(range(65))


@pytest.mark.parametrize("sampler", ["perf", "ptrace", "none"])
def test_samples(host, tmp_path, sampler):
    if sampler != "none":
        require_sampler(sampler)
    session = play(host, "shop", 10_000_000, ["cpu", "wall", "async"], sampler=sampler)["session"]
    for metric in ("cpu", "wall"):
        paths = own_paths(stacks_of(host, session, tmp_path, metric))
        spun = sum(weight for path, weight in paths.items() if path.endswith("Spin"))
        bought, refunded = paths["Main Buy Pay Work Spin"], paths["Main Refund Pay Work Spin"]
        assert bought + refunded > 0.9 * spun and bought > refunded > 0


def test_it_can_be_turned_off(host, tmp_path):
    summary = play(host, "shop", asyncStacks=False)
    assert not any("[async]" in frames for frames, _ in stacks_of(host, summary["session"], tmp_path))
    names = {row["name"] for row in host.rows(summary["session"], "events")}
    assert "TraceOperationBegin" in names and "TraceSynchronousWorkBegin" not in names
