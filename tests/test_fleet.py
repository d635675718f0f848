"""watch --push and the fleet command, against two real ClickHouse shards behind distributed tables."""

import datetime
import json
import shutil

import pytest
from pytest import approx

from support.clickhouse import CLUSTER, PASSWORD, cluster, environment
from support.client import Client
from support.page import run_in_browser, serve_page
from support.recording import Recorded, manifests, recorded_program, running, start_of, watching
from support.tools import DIAGHOST, PROGRAMS, compile_c, marked_lines, run_cli, wait_until

pytestmark = pytest.mark.slow
NO_UNWINDING = ("-g0", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer")
AWKWARD = "it's \\ a \"tag\"); DROP TABLE x; -- é"


@pytest.fixture(scope="module")
def shards(workspace):
    with cluster(workspace, 2) as servers:
        yield servers


@pytest.fixture
def database(shards, monkeypatch, request):
    """A fleet of its own for each test, which the environment names."""
    name = request.node.originalname
    for key, value in environment(shards, name).items():
        monkeypatch.setenv(key, value)
    run_cli("fleet", "init", "--cluster", CLUSTER)
    return name


@pytest.fixture(scope="module")
def written(workspace, truth):
    """Slices of two versions of a service, which no fleet has yet."""
    folder = workspace / "slices"
    for version, mode in (("1", "cpu"), (AWKWARD, "libc")):
        options = ("-F", 1000, "--slice", "400ms", "--tools", "cpu,wall", "--tag", f"version={version}", "--tag",
                   f"host={mode}-host")
        n_before = len(manifests(folder))
        with running(truth, mode, 600, ready=False) as service, watching(folder, "--pid", service.pid, *options):
            wait_until(lambda: len(manifests(folder)) > n_before + 3, "three whole slices")
    return folder


@pytest.fixture
def slices(written, tmp_path):
    return shutil.copytree(written, tmp_path / "slices")


def query(folder, *options):
    run_cli("fleet", "query", "-o", folder, *options)
    return Recorded(folder)


def count_rows(servers, table):
    return [int(server.sql(f"SELECT count() FROM {table}_shard")) for server in servers]


def test_the_fleet_answers_as_the_slices_do(database, slices, tmp_path):
    run_cli("fleet", "push", slices)
    whole, local = query(tmp_path / "whole"), Recorded(slices)
    for metric in ("cpu", "wall"):
        for column in ("self", "total"):
            assert whole.seconds("-m", metric, column=column) == approx(
                local.seconds("-m", metric, "--since", "1h", column=column))
    assert whole.summary()["info"]["hosts"] == "2"
    assert set(whole.diagnostics()) <= set(local.diagnostics())

    since = start_of(manifests(slices)[0]).replace(microsecond=0) + datetime.timedelta(seconds=1)
    second = ["--since", since.isoformat(), "--until", (since + datetime.timedelta(seconds=1)).isoformat()]
    assert query(tmp_path / "second", *second).seconds() == approx(local.seconds(*second))
    assert "No slice" in run_cli("fleet", "query", "--tag", "version=3", status=2, cwd=tmp_path).stderr


def test_versions_have_hot_lines_and_compare(database, slices, truth, workspace):
    run_cli("fleet", "push", slices)
    with Client(DIAGHOST, workspace, trusted=False) as client:
        old, new = (client.call("fleet/open", tags={"version": version})["session"] for version in ("1", AWKWARD))
        lines = client.call("profile/hotLines", session=old, file=workspace / "truth.c")["lines"]
        assert max(lines, key=lambda line: line["self"])["line"] in marked_lines(workspace / "truth.c", "/* HOT */")
        assert client.call("session/compare", baseline=old, candidate=new)["functions"][0]["name"] == "compare_items"
        both = client.call("fleet/open", tags={"version": ["1", AWKWARD], "service": "truth"})["session"]
        assert {"hot_sixty", "compare_items"} <= client.functions(both).keys()
        assert client.fails("fleet/open", url="http://127.0.0.1:1").kind == "untrusted"


def test_tags_are_counted(database, slices, tmp_path):
    run_cli("fleet", "push", slices)
    old = [Recorded(each["path"]).summary() for each in manifests(slices) if each["tags"]["version"] == "1"]
    n_old = sum(any(metric["count"] for metric in summary["metrics"]) for summary in old)
    assert f"{n_old}  version=1\n" in run_cli("fleet", "tags").stdout
    tags = json.loads(run_cli("fleet", "tags", "--json", "--tag", "host=libc-host").stdout)["tags"]
    assert {tag["key"]: tag["value"] for tag in tags if tag["key"] != "diagnostic"} == {
        "host": "libc-host", "service": "truth", "version": AWKWARD, "watch": "slice"}
    assert "No slice" in run_cli("fleet", "tags", "--tag", "version=3").stdout
    saved = query(tmp_path / "old", "--tag", "version=1").summary()
    assert (saved["name"], saved["startedAt"]) == ("version=1", saved["info"]["startedAt"])


def test_losses_reach_the_fleet(database, tmp_path):
    folder, program = tmp_path / "slices", compile_c(PROGRAMS / "page-phases.c", tmp_path, *NO_UNWINDING)
    with running(program, 600_000, 0) as service, watching(folder, "--pid", service.pid, "-F", 1000, "--slice", "1s"):
        wait_until(lambda: len(manifests(folder)) > 1, "a whole slice")
    run_cli("fleet", "push", folder)
    assert "brokenStacks" in Recorded(folder).diagnostics()
    assert "brokenStacks" in query(tmp_path / "lost", "--tag", "diagnostic=brokenStacks").diagnostics()


def test_the_page_compares_versions(database, slices, workspace):
    run_cli("fleet", "push", slices)
    with serve_page(workspace) as address:
        run_in_browser("fleet.test.ts", address=address)


def test_a_slice_is_never_stored_or_counted_twice(database, shards, slices, tmp_path):
    table = f"{database}.diaghost_samples"
    run_cli("fleet", "push", slices)
    rows, seconds = count_rows(shards, table), query(tmp_path / "once").seconds()
    assert run_cli("fleet", "push", slices).stdout == "Pushed 0 slices\n"
    run_cli("fleet", "push", "--again", slices)
    assert count_rows(shards, table) == rows

    # As if an insert that had timed out had gone through after all.
    shards[0].sql("SYSTEM STOP MERGES")
    shards[0].sql(f"INSERT INTO {table} SELECT * FROM {table}")
    assert query(tmp_path / "twice").seconds() == approx(seconds)
    shards[0].sql("SYSTEM START MERGES")


def test_an_outage_loses_and_doubles_nothing(database, shards, tmp_path):
    folder = tmp_path / "slices"

    def n_pushed():
        return len(list(folder.glob("*/pushed")))

    with running(recorded_program(), "burn", 600) as service:
        with watching(folder, "--pid", service.pid, "--push", "--slice", "200ms", "-F", 500):
            wait_until(lambda: n_pushed() >= 2, "the first pushes")
            for away in (shards[1:], shards):
                for server in away:
                    server.kill()
                wait_until(lambda: len(manifests(folder)) >= n_pushed() + 3, "slices to pile up")
                assert "ClickHouse at" in run_cli("fleet", "query", status=2, cwd=tmp_path).stderr
            for server in shards:
                server.start()
            n_written = len(manifests(folder))
            wait_until(lambda: n_pushed() >= n_written, "the spool to empty")

    assert n_pushed() == len(manifests(folder))
    assert query(tmp_path / "whole").seconds() == approx(Recorded(folder).seconds("--since", "1h"))
    assert shards[0].sql(f"SELECT count() = uniqExact(slice) FROM {database}.diaghost_samples") == "1"
    rows_by_table = [count_rows(shards, f"{database}.diaghost_{name}") for name in ("places", "stacks", "samples")]
    assert all(map(any, rows_by_table)) and all(map(any, zip(*rows_by_table))), "each table and shard holds some"
    assert not any(PASSWORD.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_retention_drops_what_has_expired_and_no_more(database, shards, slices, tmp_path):
    for each in manifests(slices):
        if each["tags"]["version"] == "1":
            long_ago = start_of(each) - datetime.timedelta(days=9)
            (each["path"] / "session.json").write_text(json.dumps({**each, "path": "",
                                                                   "startedAt": long_ago.isoformat()}))
    run_cli("fleet", "push", slices)
    tables = [f"{database}.diaghost_{name}" for name in ("samples", "stacks", "places")]
    before = [sum(count_rows(shards, table)) for table in tables]
    kept = query(tmp_path / "before", "--since", "30d").seconds()
    assert "hot_sixty" not in kept and "compare_items" in kept

    run_cli("fleet", "prune")
    assert all(shards[0].sql(f"SELECT min(expires_day) > toUInt32(today()) FROM {table}") == "1" for table in tables)
    assert sum(count_rows(shards, tables[0])) < before[0]
    assert query(tmp_path / "after", "--since", "30d").seconds() == approx(kept)


def test_one_server_needs_no_cluster(shards, slices, tmp_path, monkeypatch):
    for key, value in environment(shards[:1], "alone/").items():
        monkeypatch.setenv(key, value)
    assert "fleet init" in run_cli("fleet", "push", slices, status=2).stderr
    run_cli("fleet", "init")
    (manifests(slices)[0]["path"] / "profile.db").write_text("damaged")
    assert "left out" in run_cli("fleet", "push", slices).stderr
    assert "compare_items" in query(tmp_path / "whole").seconds()


def test_credentials_stay_out_of_urls_and_messages(database, shards, monkeypatch):
    for url in (shards[0].url.replace("//", "//user:hunter2@"), f"{shards[0].url}/?password=hunter2"):
        message = run_cli("fleet", "prune", "--url", url, status=2).stderr
        assert "DIAGHOST_FLEET_PASSWORD" in message and "hunter2" not in message
    monkeypatch.setenv("DIAGHOST_FLEET_PASSWORD", "hunter2")
    message = run_cli("fleet", "prune", status=2).stderr
    assert "DIAGHOST_FLEET_PASSWORD" in message and "hunter2" not in message
