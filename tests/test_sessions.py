"""Saving, listing, deleting and reopening sessions, finding their sources, and damaged ones."""

import gzip
import json
import os
import random
import shutil
import sqlite3

import pytest

from support.client import Client, RpcError
from support.samples import Place, Sample, write_session
from support.tools import DIAGHOST, ROOT, is_sanitized, memory_kib, report, run_cli

SOURCE = "int main (void)\n{\n  secret_work ();\n}\n"


@pytest.fixture
def recorded(tmp_path):
    (tmp_path / "main.c").write_text(SOURCE)
    samples = [Sample([Place("main", f"{tmp_path}/main.c", 3)], 10, time) for time in range(250)]
    return write_session(tmp_path / ".diaghost/sessions/first", samples, tmp_path)


def test_a_session_folder_is_private_and_ignored_by_git(recorded, tmp_path):
    assert sorted(os.listdir(recorded)) == ["profile.db", "session.json"]
    assert recorded.stat().st_mode & 0o077 == 0
    assert (tmp_path / ".diaghost/.gitignore").read_text() == "*\n"


def test_list_update_and_delete(client, recorded):
    second = write_session(recorded.parent / "second", [Sample([Place("main")])])
    client.call("session/update", path=recorded, name="Ünïcode", notes="the slow one", tags={"build": "old"})

    def listed(**params):
        return [entry["path"] for entry in client.call("session/list", **params)["sessions"]]

    assert listed() == [str(second), str(recorded)]
    assert listed(tags={"build": "old"}) == listed(search="SLOW") == listed(offset=1) == [str(recorded)]
    assert listed(tags={"build": "new"}) == listed(until="2001-01-01T00:00:00Z") == []
    assert "Ünïcode" in run_cli("list", cwd=recorded.parents[2]).stdout

    session = client.open(recorded)
    assert client.call("session/delete", path=recorded) is None
    assert not recorded.exists() and listed() == [str(second)]
    assert client.fails("session/summary", session=session).kind == "unknownSession"


def test_delete_removes_nothing_but_a_session(client, recorded, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "session.json").write_text('{"user": "x"}')
    (tmp_path / "link").symlink_to(recorded)
    for path in other, tmp_path, tmp_path / "main.c", tmp_path / "link", recorded.parent:
        assert client.fails("session/delete", path=path).kind == "notASession"
    assert (other / "session.json").exists() and (recorded / "profile.db").exists()


def test_the_user_s_own_files_in_a_session_folder_are_neither_passed_on_nor_deleted(client, recorded, tmp_path):
    mine = ["flame.html", "heap-notes.txt", "mine", "profile.db.bak"]
    for name in [*mine, "trace-2.nettrace", "heap-1.names"]:
        (recorded / name).mkdir() if name == "mine" else (recorded / name).write_text("private")
    client.call("session/save", session=client.open(recorded), path=tmp_path / "copy")
    assert sorted(os.listdir(tmp_path / "copy")) == ["heap-1.names", "profile.db", "session.json", "trace-2.nettrace"]
    client.call("session/delete", path=recorded)
    assert sorted(os.listdir(recorded)) == mine
    assert client.call("session/list")["count"] == 0


def test_a_saved_session_opens_elsewhere_with_sources_only_if_asked(client, recorded, tmp_path, tmp_path_factory):
    (recorded / "full.dmp").write_text("memory")
    session, elsewhere = client.open(recorded), tmp_path_factory.mktemp("elsewhere")
    client.call("session/save", session=session, path=elsewhere / "bare")
    client.call("session/save", session=session, path=elsewhere / "whole", include=["sources", "dump"])
    assert client.fails("session/save", session=session, path=elsewhere / "bare").kind == "exists"
    assert sorted(os.listdir(elsewhere)) == ["bare", "whole"]
    assert not (elsewhere / "bare/full.dmp").exists() and (elsewhere / "whole/full.dmp").exists()

    with Client(DIAGHOST, elsewhere) as other:
        bare, whole = other.open(elsewhere / "bare"), other.open(elsewhere / "whole/profile.db")
        assert other.functions(bare)["main"]["self"] == other.functions(whole)["main"]["self"] == 2500
        assert other.fails("source/get", session=bare, file=tmp_path / "main.c").kind == "noSource"
        assert other.call("source/get", session=whole, file=tmp_path / "main.c")["text"] == SOURCE


def locate(tmp_path, recorded_paths, files, **options):
    workspace = tmp_path / "workspace"
    for file in files:
        (workspace / file).parent.mkdir(parents=True, exist_ok=True)
        (workspace / file).write_text("text\n")
    samples = [Sample([Place(f"f{i}", path, 1, module)]) for i, (path, module) in enumerate(recorded_paths)]
    with Client(DIAGHOST, workspace, options=options) as client:
        rows = client.functions(client.open(write_session(tmp_path / "session", samples)))
    return [os.path.relpath(row["file"], workspace) if row["user"] else None for _, row in sorted(rows.items())]


def test_sources_are_found_by_prefix_map_then_by_suffix(tmp_path):
    recorded = ["/build/a/util.c", "/build/b/util.c", "/build/c/util.c", "/agent/x/only.c", "/mapped/twin.c",
                "/other/twin.c", "\\\\server\\src\\win.c"]
    files = ["src/a/util.c", "src/b/util.c", "deep/er/only.c", "one/twin.c", "two/twin.c", "src/win.c"]
    assert locate(tmp_path, [(path, "app") for path in recorded], files, prefixMaps={"/mapped": "two"}) == [
        "src/a/util.c", "src/b/util.c", None, "deep/er/only.c", "two/twin.c", None, "src/win.c"]


def test_a_source_that_matches_twice_is_reported(tmp_path):
    for folder in "a", "b":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "main.c").write_text(SOURCE)
    session = write_session(tmp_path / "session", [Sample([Place("main", "/build/main.c", 3)])])
    [note] = report(session, "--view", "summary", cwd=tmp_path)["diagnostics"]
    assert note["code"] == "ambiguousSource" and "a/main.c" in note["message"] and "b/main.c" in note["message"]
    assert report(session, "--view", "summary", "--map", "/build=b", cwd=tmp_path)["diagnostics"] == []


def test_a_library_s_file_is_not_taken_for_the_user_s_namesake(tmp_path):
    recorded = [("./malloc/malloc.c", "/usr/lib/libc.so.6"), ("/usr/include/string.h", "app"),
                ("./stdlib/msort.c", "/usr/lib/libc.so.6")]
    assert locate(tmp_path, recorded, ["malloc.c", "string.h", "stdlib/msort.c"]) == [None, None, "stdlib/msort.c"]


def test_a_session_cannot_read_beyond_the_workspace(tmp_path):
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    (tmp_path / "key").write_text("private")
    (workspace / "link.c").symlink_to(tmp_path / "key")
    paths = [f"{tmp_path}/key", f"{workspace}/../key", f"{workspace}/link.c"]
    with Client(DIAGHOST, workspace) as client:
        session = client.open(write_session(tmp_path / "s", [Sample([Place("f", path, 1)]) for path in paths]))
        assert {client.fails("source/get", session=session, file=path).kind for path in paths} == {"noSource"}


def query_everything(client, path):
    session = client.open(path)
    totals = {client.call(method, session=session, widthPx=100, buckets=10)["total"] for method in
              ["profile/functions", "profile/callTree", "profile/bottomUp", "profile/flameGraph", "timeline/get"]}
    client.call("session/close", session=session)
    return totals


def test_a_damaged_database_gives_an_error_and_never_a_crash(client, recorded):
    database, rng, kinds = recorded / "profile.db", random.Random(1), set()
    whole = database.read_bytes()
    used = [offset for offset, byte in enumerate(whole) if byte]
    client.check = False
    for attempt in range(300):
        damaged = bytearray(whole[:rng.randrange(len(whole))] if attempt % 10 == 0 else whole)
        for offset in rng.sample(used, 3):
            damaged[offset:offset + 1] = bytes([rng.randrange(256)]) * (offset < len(damaged))
        database.write_bytes(damaged)
        try:
            query_everything(client, recorded)
        except RpcError as error:
            kinds.add(error.kind)
    assert "badFile" in kinds and kinds <= {"badFile", "unsupported", "io"}


def test_a_database_s_own_sql_never_runs(client, recorded):
    with sqlite3.connect(recorded / "profile.db") as database:
        database.executescript("""DROP TABLE head; CREATE VIEW head AS WITH RECURSIVE n(revision, overview) AS
                                  (SELECT 1, 1 UNION ALL SELECT 1, 1 FROM n) SELECT * FROM n ORDER BY 1""")
    assert client.fails("session/open", path=recorded).kind == "badFile"


def test_a_newer_format_is_refused_by_name(client, recorded):
    (recorded / "session.json").write_text(json.dumps({"diaghostSession": 2}))
    assert "upgrade" in client.fails("session/open", path=recorded).message


def test_the_index_of_a_trace_is_cached_until_the_trace_changes(tmp_path):
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    trace = tmp_path / os.fsdecode(b"caf\xe9 trace")
    trace.write_text("main;a 3\n")
    assert report(trace, env=env)["total"] == 3
    [index] = (tmp_path / "cache/diaghost").iterdir()
    made = index.stat().st_ino
    assert report(trace, env=env)["total"] == 3 and index.stat().st_ino == made
    trace.write_bytes(gzip.compress("main;a 4\r\n".encode("utf-16")))
    assert report(trace, env=env)["total"] == 4
    index.write_bytes(index.read_bytes()[:5000])
    assert report(trace, env=env)["total"] == 4


def test_opening_and_closing_a_thousand_times_keeps_memory_flat(client, recorded):
    def resident_kib(cycles):
        for _ in range(cycles):
            session = client.open(recorded)
            client.call("profile/callTree", session=session)
            client.call("session/close", session=session)
        return memory_kib(client.process.pid, "RssAnon"), len(os.listdir(f"/proc/{client.process.pid}/fd"))

    if is_sanitized():
        pytest.skip("the sanitizer holds on to freed memory")
    client.check = False
    (before, files_before), (after, files_after) = resident_kib(100), resident_kib(1000)
    assert after - before < 3072 and files_after == files_before


def test_a_session_of_format_version_1_opens_whole(client, tmp_path):
    fixture = ROOT / "tests/sessions/version-1"
    expected = json.loads((fixture.parent / "version-1.json").read_text())
    summary = client.call("session/open", path=shutil.copytree(fixture, tmp_path / "session"))
    session = summary["session"]
    assert {metric["id"]: metric["total"] for metric in summary["metrics"]} == expected["metrics"]
    assert {table: len(client.rows(session, table)) for table in expected["tables"]} == expected["tables"]
    top = client.call("profile/functions", session=session)["rows"][0]
    assert [top["name"], top["line"], top["self"]] == expected["top"]
    assert expected["code"] in client.call("source/get", session=session, file=top["file"])["text"]


def test_gzip_files_end_to_end_are_read_whole_and_a_cut_one_says_so(client, tmp_path):
    lines = "".join(f"main;f{n} 1\n" for n in range(100_000)).encode()
    (tmp_path / "joined").write_bytes(gzip.compress(lines) + gzip.compress(b"") + gzip.compress(lines))
    (tmp_path / "cut").write_bytes(gzip.compress(lines)[:-2000])
    joined, cut = (client.call("session/open", path=tmp_path / name) for name in ("joined", "cut"))
    assert joined["sampleCount"] == 200_000 and joined["diagnostics"] == []
    assert 90_000 < cut["sampleCount"] < 100_000 and "truncated" in [item["code"] for item in cut["diagnostics"]]
