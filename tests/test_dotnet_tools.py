"""The .NET diagnostics tools, against what the programs say that they did."""

import csv
import json
import os
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.client import Client
from support.dotnet import build_project, compile_program, find_dotnet, marked_lines, older_dotnet
from support.tools import DIAGHOST, PROGRAMS, report, run_cli, shared, wait_until

SCENES = PROGRAMS / "Scenes.cs"
LINES = {words: number for number, words in marked_lines(SCENES).items()}


@pytest.fixture(scope="module")
def workload():
    return build_project(shared("workloads/dotnet")) / "out/workload.dll"


@pytest.fixture(scope="module")
def host(workspace):
    """Its workspace holds the scenes' source, and its sessions lie elsewhere."""
    with Client(DIAGHOST, PROGRAMS, options={"sessionsDir": str(workspace)}) as client:
        yield client


@pytest.fixture(scope="module")
def run(host, workload):
    def run(mode, seconds, *tools, size=(), **params):
        stopped = host.record(find_dotnet(), workload, mode, seconds, *size, tools=tools, **params)
        assert "lostEvents" not in codes(stopped["summary"])
        return stopped["session"], json.loads(stopped["stdout"]), stopped["summary"]
    return run


def codes(summary):
    return {item["code"] for item in summary["diagnostics"]}


def play(host, *scenes, tools, dotnet=None, **params):
    stopped = host.record(dotnet or find_dotnet(), compile_program(SCENES, dotnet), *scenes, tools=tools, **params)
    assert stopped["exitCode"] == 0, stopped["stderr"]
    return stopped["session"]


def own(host, session, metric, **filter):
    return {name: row["self"] for name, row in host.functions(session, metric=metric, **filter).items() if row["self"]}


def source_line(row):
    return Path(row["file"]).read_text().splitlines()[row["line"] - 1]


@pytest.mark.slow
def test_allocations_and_collections(host, run, tmp_path):
    # The rarest site needs some 3,000 rounds for 5 % to be five deviations.
    seconds = 1.5
    while (recorded := run("alloc", seconds, "allocations", "gc"))[1]["rounds"] < 6000:
        seconds *= 1.2 * 6000 / recorded[1]["rounds"]
    session, truth, _ = recorded

    by_type = {row["type"]: row for row in host.rows(session, "allocations")}
    by_stack = host.functions(session, metric="allocatedBytes")
    for function, site in truth["sites"].items():
        row = by_type[site["type"]]
        assert (row["bytes"], row["objects"]) == pytest.approx((site["bytes"], site["objects"]), rel=0.05)
        assert row["freedBytes"] == pytest.approx(row["bytes"], rel=0.05) and row["accuracy"] == "sampled"
        assert by_stack[f"Workload.Alloc.{function}"]["total"] == pytest.approx(site["bytes"], rel=0.05)
        assert by_stack[site["type"]]["self"] == row["bytes"]

    gcs = host.rows(session, "gcs")
    assert [sum(gc["generation"] >= n for gc in gcs) for n in range(3)] == truth["collections"]
    assert [gc["gc"] for gc in gcs] == list(range(1, len(gcs) + 1))
    assert sum(gc["pauseMs"] for gc in gcs) >= 0.95 * truth["gc_pause_ms"]
    allocated = sum(site["bytes"] for site in truth["sites"].values())
    assert sum(gc["freedBytes"] for gc in gcs) == pytest.approx(allocated, rel=0.05)

    large = next(gc for gc in gcs if gc["reason"] == "AllocLarge" and gc["kind"] == "Blocking")
    assert (large["trigger"], large["allocation"]) == ("Workload.Alloc.MakeLarge", "System.Int64[]")
    assert "new long[" in source_line(large)
    heaps = host.rows(session, "gcHeaps", filter={"where": {"gc": large["gc"]}})
    assert sum(heap["beforeBytes"] for heap in heaps) == large["beforeBytes"] > large["afterBytes"]
    freed = host.rows(session, "gcFreed", filter={"where": {"gc": large["gc"], "type": "System.Int64[]"}})
    assert [row["function"] for row in freed] == ["Workload.Alloc.MakeLarge"]

    host.call("table/export", session=session, table="gcs", format="csv", path=tmp_path / "gcs.csv")
    assert len(list(csv.DictReader((tmp_path / "gcs.csv").open()))) == len(gcs)


@pytest.mark.parametrize("heap", [{}, {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "0"},
                                  {"DOTNET_GCName": "libclrgc.so"}], ids=["regions", "server", "segments"])
def test_what_is_alive_under_background_collections(host, heap):
    session = play(host, "Background", tools=["allocations", "gc"], env=heap)
    allocated, alive = own(host, session, "allocatedBytes"), own(host, session, "liveBytes")
    assert alive["Scenes+Keeper"] == allocated["Scenes+Keeper"] > 0
    assert allocated["Scenes+Victim"] > 0 and "Scenes+Victim" not in alive

    kinds = {gc["gc"]: gc["kind"] for gc in host.rows(session, "gcs")}
    victims = host.rows(session, "gcFreed", filter={"where": {"type": "Scenes+Victim"}})
    assert "Background" in {kinds[row["gc"]] for row in victims}
    assert {row["function"] for row in victims} == {"Scenes.Breed"}

    first = min(victims, key=lambda row: row["gc"])
    assert own(host, session, "liveBytes", endMs=first["timeMs"])["Scenes+Victim"] >= first["bytes"]
    [census] = host.rows(session, "gcObjects", filter={"where": {"gc": first["gc"]}})
    assert census["objectsBefore"] - census["objectsAfter"] == census["freedObjects"] >= first["objects"]
    lines = host.call("profile/hotLines", session=session, file=SCENES, filter={"metric": "liveBytes"})["lines"]
    assert max(lines, key=lambda line: line["self"])["line"] == LINES["keep"]


def test_contention(host, run):
    session, truth, summary = run("contention", 1, "contention")
    waits = host.rows(session, "lockWaits", filter={"where": {"function": "Workload.Contention.Compete"}})
    rivals = {wait["thread"] for wait in waits}

    assert summary["metrics"][0]["id"] == "lockWait"
    assert len(waits) <= truth["contentions"] <= len(host.rows(session, "lockWaits"))
    waited_ms = host.functions(session)["Workload.Contention.Compete"]["total"] / 1e6
    assert waited_ms == pytest.approx(truth["wait_ms"], rel=0.05)
    assert len(rivals) == 4 and len({wait["lock"] for wait in waits}) == 1
    assert {wait["owner"] for wait in waits if wait["owner"]} == rivals
    assert "lock (Gate)" in source_line(waits[0])

    states = host.call("threads/states", session=session, buckets=50, filter={"threads": sorted(rivals)})
    bucket_ms = (states["endMs"] - states["startMs"]) / 50
    blocked_ms = sum(share or 0 for lane in states["threads"] for share in lane["blocked"]) * bucket_ms
    assert {lane["id"] for lane in states["threads"]} == rivals
    assert blocked_ms == pytest.approx(truth["wait_ms"], rel=0.1)


def test_thread_pool_starvation(host):
    changes = host.rows(play(host, "Starve", tools=["contention"], env={"DOTNET_PROCESSOR_COUNT": "2"}), "threadPool")
    assert [change["threads"] for change in changes if change["starvation"]][:2] == [3, 4]


def test_exceptions(host, run):
    session, truth, _ = run("exceptions", 0.3, "exceptions")
    rows = host.rows(session, "exceptions")
    assert {row["type"]: row["count"] for row in rows} == own(host, session, "exceptions") == truth["thrown"]
    assert all(f'"{row["message"]}"' in source_line(row) for row in rows)

    each = host.rows(session, "exceptions", grouped=False, sort={"column": "timeMs"})
    early = host.rows(session, "exceptions", filter={"endMs": (each[3]["timeMs"] + each[4]["timeMs"]) / 2})
    assert [row["count"] for row in early] == [3, 1]


def test_frames_unwound(host):
    rows = {row["type"]: row for row in host.rows(play(host, "Unwind", tools=["exceptions"]), "exceptions")}
    far, near = rows["System.ArgumentException"], rows["System.TimeoutException"]
    assert (far["message"], far["line"]) == ('<b>far</b>, "away"', LINES["throw"])
    assert (far["unwound"], far["caughtIn"]) == ("Scenes.Inner < Scenes.Outer", "Scenes.Unwind")
    assert (near["unwound"], near["caughtIn"]) == ("", "Scenes.Tidy")


def test_a_rethrow_counts(host):
    rows = host.rows(play(host, "Rethrow", "Rethrow", tools=["exceptions"]), "exceptions")
    assert {(row["type"], row["function"], row["caughtIn"], row["count"]) for row in rows} == {
        ("System.ArgumentException", "Scenes.Inner", "Scenes.PassOn", 2),
        ("System.TimeoutException", "Scenes.Tidy", "Scenes.Tidy", 2),
        ("System.ArgumentException", "Scenes.PassOn", "Scenes.Rethrow", 2)}
    assert [row["unwound"] for row in rows if row["function"] == "Scenes.PassOn"] == ["Scenes.PassOn"]


def test_async(host, run):
    session, truth, _ = run("async", 0.5, "async")
    tasks = host.rows(session, "tasks")
    assert tasks[0]["name"] == "Workload.Async.Run"

    # The program's own totals also hold the time before a step waits, and it never does if that outlasts its delay.
    for step, total_ms in truth["total_ms"].items():
        started = [task for task in tasks if task["function"] == f"Workload.Async.{step}"]
        steps = [task for task in started if task["name"] == f"Workload.Async.{step}"]
        assert 0 < len(steps) <= truth["requests"] == sum(task["name"] == "Task.Delay" for task in started)
        assert sum(task["durationMs"] for task in steps) <= total_ms + 0.1
        assert step in source_line(steps[0]) and steps[0]["status"] == "completed"
    found = host.rows(session, "tasks", search="slowstep")
    assert {task["name"] for task in found} == {"Workload.Async.SlowStep", "Task.Delay"}


def test_an_async_method_lasts_as_long_as_it_waited(host):
    stopped = host.record(find_dotnet(), compile_program(SCENES), *["Await"] * 4, tools=["async"])
    bounds = [tuple(map(float, line.split())) for line in stopped["stdout"].splitlines()[::2]]
    tasks = host.rows(stopped["session"], "tasks", filter={"where": {"name": "Scenes.Gated"}},
                      sort={"column": "startMs"})
    assert len(tasks) == len(bounds) == 4
    for task, (least_ms, most_ms) in zip(tasks, bounds):
        assert least_ms - 0.001 <= task["durationMs"] <= most_ms + 0.001


def test_activities(host, run):
    session, truth, _ = run("activities", 1.2, "activities")
    spans = host.rows(session, "spans")
    orders = {span["id"]: span for span in spans if span["name"] == "order"}
    queries = [span for span in spans if span["kind"] == "db"]
    requests = [span for span in spans if span["kind"] == "http"]

    assert len(orders) == truth["orders"] == truth["orders_observed"]
    assert Counter(query["name"] for query in queries) == truth["queries"]
    assert Counter((span["name"], span["status"], span["direction"]) for span in requests) == +Counter({
        (f"GET {truth['url']}stock", "200", "out"): truth["http_200"],
        (f"GET {truth['url']}missing", "404", "out"): truth["http_404"]})
    assert Counter(span["parent"] for span in queries + requests) == dict.fromkeys(orders, 3)

    order = next(iter(orders.values()))
    assert not order["parent"] and order["childCount"] == 3
    assert sum(span["kind"] != "span" for span in host.rows(session, "spans", search=order["traceId"])) == 3
    assert order in host.rows(session, "spans", search=order["id"])


def test_a_span_filters_across_awaits_and_threads(host):
    session = play(host, "Spans", tools=["activities", "exceptions"])
    spans = {span["name"]: span for span in host.rows(session, "spans")}
    step = spans["SELECT [a],[b], c FROM [t]"]

    assert own(host, session, "exceptions", span=spans["left"]["id"]) == {"System.FormatException": 20}
    assert own(host, session, "exceptions", span=spans["right"]["id"]) == {"System.OverflowException": 20}
    assert sum(own(host, session, "exceptions", span=step["id"]).values()) == 1
    assert step["kind"] == "db" and step["tags"].splitlines()[1].startswith("n=")


def test_an_older_runtime(host):
    session = play(host, "Background", "Spans", "Unload", dotnet=older_dotnet("6"), options={"live": True},
                   tools=["allocations", "gc", "exceptions", "async", "activities", "counters"])
    types = {row["type"]: row for row in host.rows(session, "allocations")}
    left = next(span for span in host.rows(session, "spans") if span["name"] == "left")

    assert types["Scenes+Victim"]["objects"] == pytest.approx(3 * 300 * 500, rel=0.25)
    assert types["Scenes+Victim"]["freedBytes"] == types["Scenes+Victim"]["bytes"]
    assert types["Scenes+Keeper"]["freedBytes"] == 0
    assert own(host, session, "exceptions", span=left["id"]) == {"System.FormatException": 20}
    assert "by span" in host.fails("timeline/get", session=session, buckets=1,
                                   filter={"metric": "liveBytes", "span": left["id"]}).message
    assert "Scenes.Serve" in [task["name"] for task in host.rows(session, "tasks")]
    assert [row["last"] for row in host.rows(session, "counters") if row["id"] == "Types/unloaded"] == [5]


def test_requests_in_another_tools_trace(host, workload, tmp_path):
    for providers in ["System.Net.Http:1:4", "System.Net.Http:1:4,System.Threading.Tasks.TplEventSource:0x83:5"]:
        path = tmp_path / f"{len(providers)}.nettrace"
        env = {**os.environ, "DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(path),
               "DOTNET_EventPipeConfig": providers}
        truth = json.loads(subprocess.check_output([find_dotnet(), workload, "activities", "0.4"], env=env))
        found = Counter((span["name"], span["status"]) for span in host.rows(host.open(path), "spans"))
        assert found == +Counter({(truth["url"] + "stock", "200"): truth["http_200"],
                                  (truth["url"] + "missing", "404"): truth["http_404"]})


def test_meters(host, run, tmp_path):
    choice = "System.Runtime[cpu-usage;working-set], Workload.Shop, Missing[x]"
    session, truth, summary = run("meters", 2, "counters", options={"counters": choice, "counterIntervalMs": 100})
    rows = {row["id"]: row for row in host.rows(session, "counters") if row["provider"] != "OS"}
    north, south = (rows[f"Workload.Shop/shop.orders[region={region}]"] for region in ("north", "south"))
    latency = [rows[f"Workload.Shop/shop.latency[percentile={share}]"] for share in (50, 95, 99)]

    assert {row["name"] for row in rows.values() if row["provider"] == "System.Runtime"} == {"cpu-usage", "working-set"}
    cpu_times = [row["seconds"] for row in host.rows(session, "counterValues", search="cpu-usage")]
    assert cpu_times[0] > 0.9, "reading EventCounters at once can deadlock the runtime"
    assert "silentCounters" in codes(summary)
    # The program ends within an interval, and never reports that one.
    assert "lastInterval" in codes(summary)
    assert truth["shop.orders"]["south"] / 2 <= south["sum"] <= truth["shop.orders"]["south"]
    assert north["sum"] == pytest.approx(3 * south["sum"], abs=6) and north["kind"] == "counter"
    assert rows["Workload.Shop/shop.queue"]["last"] == pytest.approx(south["sum"] / 2, abs=3)
    assert [rows["Workload.Shop/shop.temperature"][figure] for figure in ("min", "avg", "max", "last")] == [42] * 4
    assert 1 <= latency[0]["avg"] <= latency[1]["avg"] <= latency[2]["avg"] <= 100

    saved = json.loads((Path(summary["path"]) / "counters.json").read_text())
    [series] = [series for series in saved["counters"] if series["id"] == north["id"]]
    assert sum(value for _, value in series["values"]) == north["sum"]
    run_cli("counters", summary["path"], "-o", tmp_path / "all.json")
    assert json.loads((tmp_path / "all.json").read_text()) == saved

    host.call("counters/export", session=session, format="csv", path=tmp_path / "all.csv")
    lines = list(csv.DictReader((tmp_path / "all.csv").open()))
    assert list(lines[0]) == ["seconds", "provider", "counter", "tags", "unit", "kind", "value"]
    assert sum(float(line["value"]) for line in lines if line["tags"] == "region=north") == north["sum"]


@pytest.mark.parametrize("interval_ms", [100, 130, 160])
def test_a_program_may_end_as_its_meters_first_report(host, interval_ms):
    """That deadlocks the runtime if the report has to create an event source."""
    stopped = host.record(find_dotnet(), compile_program(SCENES), "Nothing", tools=["counters"],
                          options={"counterIntervalMs": interval_ms}, durationMs=30_000)
    assert stopped["reason"] == "exited"


@pytest.mark.parametrize("options", [{"counters": "A[b"}, {"counters": 'A";B=1'}, {"counters": "A,,B"},
                                     {"counterIntervalMs": 5}])
def test_a_bad_choice_of_counters_is_refused(host, workload, options):
    target = {"launch": {"program": find_dotnet(), "args": [workload, "meters"]}}
    assert host.fails("session/start", target=target, tools=["counters"], options=options).kind == "invalidParams"


def test_the_counters_command(workload, tmp_path):
    done = run_cli("counters", "--interval", "0.2", "-o", "values.csv", "--", find_dotnet(), workload, "meters", "1",
                   cwd=tmp_path)
    assert done.stdout.count("shop.temperature") >= 2 and "shop.orders [region=north]" in done.stdout
    assert '"mode":"meters"' in done.stderr
    assert os.listdir(tmp_path) == ["values.csv"]


def test_file_io_from_the_system(host, run):
    session, truth, _ = run("fileio", 0.5, "fileIo")
    rows = {row["name"]: row["sum"] for row in host.rows(session, "counters")}
    assert truth["bytes_written"] <= rows["written-bytes"] <= truth["bytes_written"] + 100_000
    assert truth["writes"] <= rows["writes"] and truth["bytes_read"] <= rows["read-bytes"]


@contextmanager
def attached(host, tools, **params):
    """A session on a running program, and a function that makes that play a scene."""
    with subprocess.Popen([find_dotnet(), compile_program(SCENES)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as program:
        def act(scene):
            print(scene, file=program.stdin, flush=True)
            assert program.stdout.readline() == f"done {scene}\n"

        try:
            act("Nothing")
            target = {"attach": {"pid": program.pid}}
            session = host.call("session/start", target=target, tools=tools, **params)["session"]
            yield session, act
            host.call("session/stop", session=session)
        finally:
            program.kill()


def test_every_tool_by_attach(host):
    tools = ["cpu", "counters", "allocations", "async", "contention", "exceptions", "fileIo", "activities", "gc"]
    with attached(host, tools) as (session, act):
        for scene in ["Spans", "Waste", "Collect"]:
            act(scene)
    left = next(span for span in host.rows(session, "spans") if span["name"] == "left")
    assert own(host, session, "exceptions", span=left["id"]) == {"System.FormatException": 20}
    assert [task["name"] for task in host.rows(session, "tasks")].count("Scenes.Serve") == 2
    assert host.functions(session, metric="allocatedBytes")["Scenes.Waste"]["total"] > 0
    assert "Scenes.Collect" in [gc["trigger"] for gc in host.rows(session, "gcs")]


def test_a_stop_waits_for_the_meters_last_report(host):
    with attached(host, ["counters"], options={"counters": "Scenes", "counterIntervalMs": 500}) as (session, act):
        act("Count")
        wait_until(lambda: host.rows(session, "events", search="CounterRateValuePublished"), "the first report")
        act("Count")
    assert [row["sum"] for row in host.rows(session, "counters", search="counted")] == [14]
    assert "lastInterval" not in codes(host.call("session/summary", session=session))


def test_a_reset_drops_the_allocations_that_are_still_on_their_way(host):
    with attached(host, ["allocations"]) as (session, act):
        act("Waste")
        act("Waste")
        host.call("allocations/reset", session=session)
        act("Hoard")
    functions = host.functions(session, metric="allocatedBytes")
    assert "Scenes.Waste" not in functions and functions["Scenes.Keep"]["total"] > 0


def test_stopping_allocations_keeps_those_that_are_still_on_their_way(host):
    with attached(host, ["allocations"]) as (session, act):
        act("Hoard")
        host.call("allocations/stop", session=session)
        act("Waste")
    functions = host.functions(session, metric="allocatedBytes")
    assert "Scenes.Waste" not in functions and functions["Scenes.Keep"]["total"] > 0


def test_a_pause_leaves_out_the_events_of_an_attached_program(host):
    with attached(host, ["exceptions"]) as (session, act):
        act("Left")
        host.call("session/command", session=session, command="pause")
        act("Right")
        host.call("session/command", session=session, command="resume")
        act("Left")
    assert own(host, session, "exceptions") == {"System.FormatException": 2}


def test_the_live_panel(host):
    options = {"live": True, "counters": "Scenes", "counterIntervalMs": 200}
    with attached(host, ["counters", "gc", "exceptions"], options=options) as (session, act):
        def last_values():
            return {row["id"]: row["last"] for row in host.rows(session, "counters")}

        def wasted():
            return host.functions(session, metric="allocatedBytes").get("Scenes.Waste", {"total": 0})["total"]

        act("Unwind")
        wait_until(lambda: len(host.rows(session, "exceptions")) == 2, "the exceptions")
        host.call("gc/collect", session=session)
        wait_until(lambda: [gc for gc in host.rows(session, "gcs") if gc["generation"] == 2], "the collection")
        act("Unload")
        wait_until(lambda: last_values().get("Types/unloaded") == 5 and last_values()["Types/loaded"] >= 5, "the types")
        charted = ["cpu-usage", "gen-0-size", "gen-2-size", "loh-size", "working-set", "time-in-gc", "alloc-rate"]
        wait_until(lambda: {f"System.Runtime/{name}" for name in charted} <= set(last_values()), "the charts")

        listed = {row["name"] for row in host.rows(session, "events", groupBy=["name"])}
        assert {"ExceptionThrown", "GCStart"} <= listed and not {"EventCounters", "TypeLoadStop"} & listed

        assert host.call("allocations/start", session=session) == {"recording": True}
        for _ in range(5):
            act("Waste")
        assert host.call("allocations/stop", session=session) == {"recording": False}
        recorded = wasted()
        assert recorded == pytest.approx(5 * 20000 * 64, rel=0.7)
        act("Waste")
        host.call("gc/collect", session=session)
        assert wasted() == recorded
        host.call("allocations/reset", session=session)
        assert host.rows(session, "allocations") == []
    assert host.fails("gc/collect", session=session).kind == "notRecording"


def test_a_live_session_keeps_only_its_last_seconds(host):
    with attached(host, ["exceptions"], options={"keepSeconds": 1}) as (session, act):
        def thrown():
            act("Left")
            return {row["type"] for row in host.rows(session, "exceptions")}

        act("Unwind")
        wait_until(lambda: thrown() == {"System.FormatException"}, "the first exceptions to be dropped")


def test_our_own_trace_opens_alone(host, run):
    _, truth, summary = run("exceptions", 0.1, "exceptions")
    copy = Path(summary["path"]).with_suffix(".nettrace")
    copy.write_bytes((Path(summary["path"]) / "trace.nettrace").read_bytes())
    assert {row["type"]: row["count"] for row in report(copy, "--view", "exceptions")["rows"]} == truth["thrown"]
