"""A real ASP.NET Core service with EF Core on SQLite, under load, with every tool on."""

import csv
import subprocess
import time
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.client import Client
from support.dotnet import build_project, find_dotnet, install_tool, marked_lines
from support.tools import DIAGHOST, PROGRAMS, wait_until

pytestmark = pytest.mark.slow

TOOLS = ["cpu", "wall", "counters", "allocations", "async", "contention", "exceptions", "fileIo", "activities", "gc"]
N_LOOKUPS = 200
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(url):
    try:
        return DIRECT.open(url, timeout=120).read()
    except urllib.error.HTTPError as error:
        return error.read()


def wait_intervals(url, count):
    start = int(get(url + "/intervals"))
    wait_until(lambda: time.sleep(0.1) or int(get(url + "/intervals")) >= start + count, "the meters to be read")


def load(url, slow_path):
    """The same load for each tool, from when that listens until it has heard all."""
    paths = [f"/orders/{number}?secret=1" for number in range(1, N_LOOKUPS + 1)]
    paths[20:20] = [slow_path, "/orders/99999", "/archive"]
    wait_intervals(url, 1)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(get, [url + path for path in paths]))
    wait_intervals(url, 2)


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def shop(workspace):
    folder = build_project(PROGRAMS / "shop")
    with running(find_dotnet(), folder / "out/Shop.dll", "shop.db", cwd=workspace, stdout=subprocess.PIPE) as service, \
            Client(DIAGHOST, folder, options={"sessionsDir": str(workspace)}) as host:
        url = service.stdout.readline().strip()
        for warm_up in ["/report/1", "/orders/1", "/orders/99999", "/archive"]:
            get(url + warm_up)
        session = host.call("session/start", target={"attach": {"pid": service.pid}}, tools=TOOLS)["session"]
        load(url, "/report/4000")
        summary = host.call("session/stop", session=session)

        lines = {words: number for number, words in marked_lines(folder / "Shop.cs").items()}
        yield SimpleNamespace(host=host, session=session, summary=summary, url=url, service=service, lines=lines,
                              source=folder / "Shop.cs")


def test_the_slowest_request_leads_to_its_query_and_line(shop):
    host, session = shop.host, shop.session
    requests = host.rows(session, "spans", filter={"where": {"kind": "http"}})
    slowest = requests[0]
    assert "lostEvents" not in {item["code"] for item in shop.summary["diagnostics"]}
    assert (slowest["name"], slowest["status"], slowest["direction"]) == (f"GET {shop.url}/report/4000", "200", "in")

    [query] = host.rows(session, "spans", filter={"where": {"parent": slowest["id"]}})
    assert query["kind"] == "db" and "COUNT(*)" in query["name"] and query["traceId"] == slowest["traceId"]
    assert (Path(query["file"]), query["line"]) == (shop.source, shop.lines["query"])

    def hottest_lines(span):
        filter = {"metric": "cpu", "span": span["id"], "justMyCode": True}
        lines = host.call("profile/hotLines", session=session, file=shop.source, filter=filter)["lines"]
        return [line["line"] for line in sorted(lines, key=lambda line: -line["self"])]

    assert set(hottest_lines(slowest)[:2]) == {shop.lines["query"], shop.lines["rank"]}
    assert hottest_lines(query) == [shop.lines["query"]]

    everything = host.functions(session, metric="cpu")
    in_request = host.functions(session, metric="cpu", span=slowest["id"])
    assert "Shop.Service.Checksum" in everything and "Shop.Service.Checksum" not in in_request
    assert in_request["Shop.Service.Rank"]["self"] >= 0.95 * everything["Shop.Service.Rank"]["self"]


def test_every_request_and_command_is_there(shop):
    spans = shop.host.rows(shop.session, "spans")
    lookups = {span["id"]: span for span in spans if "/orders/" in span["name"]}
    assert Counter(span["status"] for span in lookups.values()) == {"200": N_LOOKUPS, "404": 1}
    assert Counter(span["parent"] for span in spans if span["parent"] in lookups) == dict.fromkeys(lookups, 1)
    assert shop.host.rows(shop.session, "events", search="secret=1") == []

    [failed] = [span for span in spans if span["source"] == "SqlClientDiagnosticListener"]
    assert (failed["name"], failed["status"]) == ("SELECT [Id],[Total] FROM [Archive]", "Error")


def test_counters_agree_with_dotnet_counters(shop, tmp_path):
    """One after the other, since `dotnet-counters collect` does not share a process's meters."""
    with running(install_tool("dotnet-counters"), "collect", "-p", shop.service.pid, "--counters",
                 "Shop,EventCounters\\System.Runtime", "-o", tmp_path / "peer.csv", stdout=subprocess.DEVNULL) as peer:
        load(shop.url, "/report/1")
        shop.service.terminate()
        peer.wait(120)
    collected = list(csv.reader((tmp_path / "peer.csv").open()))[1:]
    ours = {row["id"]: row for row in shop.host.rows(shop.session, "counters")}

    def theirs(*words):
        return [float(value) for _, _, name, _, value in collected if all(word in name for word in words)]

    for parity, count in [("even", N_LOOKUPS / 2), ("odd", N_LOOKUPS / 2 + 1)]:
        assert ours[f"Shop/shop.lookups[parity={parity}]"]["sum"] == sum(theirs("shop.lookups", parity)) == count
    assert {ours["Shop/shop.shelves"]["avg"]} == set(theirs("shop.shelves")) == {17}
    assert {ours["Shop/shop.size[percentile=95]"]["avg"]} == set(theirs("shop.size", "Percentile=95")) == {8}

    # In each load a command throws and throws again, and now and then a socket throws too.
    thrown = shop.host.rows(shop.session, "exceptions", search="InvalidOperationException")
    counted = ours["System.Runtime/dotnet.exceptions[error.type=InvalidOperationException]"]["sum"]
    assert counted == sum(row["count"] for row in thrown) == 2
    assert min(ours["System.Runtime/exception-count"]["sum"], sum(theirs("Exception Count"))) >= 2
    assert ours["System.Runtime/assembly-count"]["last"] == pytest.approx(theirs("Assemblies Loaded")[0], abs=2)
    assert ours["System.Runtime/working-set"]["last"] == pytest.approx(theirs("Working Set")[0], rel=0.25)
