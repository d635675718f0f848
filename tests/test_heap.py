"""Snapshots and dumps of real programs, against what those are known to hold and what other tools find."""

import json
import os
import random
import re
import shutil
import struct
import subprocess
from types import SimpleNamespace

import pytest

from support.client import Client, RpcError
from support.dotnet import build_project, find_dotnet, install_tool, older_dotnet
from support.heap_program import heap_program
from support.tools import DIAGHOST, PROGRAMS, require, run_cli, shared, wait_until

SERVER_GC = {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "0"}


def attach(host, program, **params):
    return host.call("session/start", target={"attach": {"pid": program.pid}}, **{"tools": ["memory"], **params})


def types_of(host, session, **params):
    return {row["type"]: row for row in host.rows(session, "heapTypes", **params)}


def paths_of(host, session, **params):
    """Each path as the names from what was asked about up to its root."""
    rows = host.call("heap/pathsToRoots", session=session, **params)["rows"]
    paths = {None: []}
    for row in rows:
        paths[row["id"]] = paths[row["parent"]] + [row["name"]]
    return [paths[row["id"]] for row in rows if row["childCount"] == 0]


def fields_of(host, session, address, **params):
    return {
        field["name"]: field for field in host.call("heap/object", session=session, object=address, **params)["fields"]
    }


def only_instance(host, session, type, **params):
    [row] = host.call("heap/instances", session=session, type=type, **params)["rows"]
    return row["object"]


@pytest.fixture(scope="module")
def zoo(host, workspace):
    """Three snapshots with 500 more orders in each, and then a dump."""
    with heap_program("zoo") as program:
        started = attach(host, program)
        session = started["session"]
        taken = []
        for number in range(3):
            if number > 0:
                program.grow()
            taken.append(host.call("heap/snapshot", session=session))
        counts = host.call("heap/liveCounts", session=session, search="zoo.")
        dump = host.call("heap/dump", session=session)
        host.call("session/stop", session=session)
    return SimpleNamespace(
        session=session, path=workspace / started["path"], taken=taken, counts=counts, dump=dump["path"]
    )


BOTH = pytest.mark.parametrize("snapshot", ["3", "dump"])


def test_snapshots_are_kept_in_the_folder(host, zoo):
    assert [one["snapshot"] for one in zoo.taken] == ["1", "2", "3"]
    assert sorted(path.name for path in zoo.path.glob("heap-*.nettrace")) == [f"heap-{n}.nettrace" for n in (1, 2, 3)]
    listed = host.call("heap/list", session=zoo.session)["snapshots"]
    assert [one["snapshot"] for one in listed] == ["1", "2", "3", "dump"]
    assert [one["timeMs"] for one in listed] == sorted(one["timeMs"] for one in listed)
    rows = host.rows(zoo.session, "heapTypes", snapshot=2, baseline="none")
    assert (sum(row["count"] for row in rows), sum(row["bytes"] for row in rows)) == (
        listed[1]["objects"],
        listed[1]["bytes"],
    )
    assert all(path.stat().st_mode & 0o077 == 0 for path in (zoo.path / "full.dmp", zoo.path / "heap-1.nettrace"))


@BOTH
def test_counts_and_sizes_are_exact(host, zoo, snapshot):
    types = types_of(host, zoo.session, snapshot=snapshot)
    expected = {
        "Zoo.Shop+Order": (2000, 2000 * 32, 2000 * 96),
        "Zoo.Kitchen+Order": (7, 7 * 40, 7 * 40),
        "Zoo.Subscriber": (50, 50 * 24, 50 * (24 + 1024)),
        "Zoo.Slot[]": (20, 20 * 40024, 20 * (40024 + 24)),
        "Zoo.Key": (6, 6 * 24, 6 * 48),
        "Zoo.Attached": (6, 6 * 24, 6 * 24),
    }
    assert {
        name: (types[name]["count"], types[name]["bytes"], types[name]["retainedBytes"]) for name in expected
    } == expected
    assert types["Zoo.Shop+Order"]["module"] == "heap.dll"
    assert "Zoo.WeaklyHeld" not in types
    assert not [name for name in types if name.startswith("[type")]


def test_types_of_one_name_stay_apart(host, zoo, tmp_path):
    """Without its file of names, a snapshot calls both types Order."""
    session = host.open(shutil.copy(zoo.path / "heap-1.nettrace", tmp_path / "alone.nettrace"))
    orders = [row for row in host.rows(session, "heapTypes") if row["type"] == "Order"]
    assert [row["count"] for row in orders] == [1000, 7]
    assert [paths_of(host, session, type=row["id"])[0][-1] for row in orders] == ["static Retained", "static Pending"]
    assert "2 types" in host.fails("heap/pathsToRoots", session=session, type="Order").message


def test_what_grew_comes_first(host, zoo):
    result = host.call("table/rows", session=zoo.session, table="heapTypes")
    assert (result["snapshot"], result["baseline"]) == ("3", "2")
    first = result["rows"][0]
    assert (first["type"], first["countDelta"], first["bytesDelta"]) == ("Zoo.Shop+Order", 500, 500 * 32)
    assert first["growthBytes"] == 500 * 96
    assert host.rows(zoo.session, "heapTypes", baseline="1")[0]["countDelta"] == 1000
    assert host.rows(zoo.session, "heapTypes", baseline="none")[0]["type"] == "Zoo.Slot[]"
    assert host.fails("table/rows", session=zoo.session, table="heapTypes", snapshot="9").kind == "unknownId"


@BOTH
@pytest.mark.parametrize(
    "type, path",
    [
        (
            "Zoo.Shop+Order",
            ["Zoo.Shop+Order[]", "System.Collections.Generic.List<Zoo.Shop+Order>", "static Zoo.Shop.Retained"],
        ),
        ("Zoo.OnHandle", ["strong handle"]),
        ("Zoo.OnStack", ["stack of Zoo.Program.Main"]),
        ("Zoo.Stuck", ["finalizer queue"]),
        (
            "Zoo.Attached",
            [
                "dependent handle",
                "Zoo.Key",
                "System.Object[]",
                "System.Collections.Generic.List<System.Object>",
                "static Zoo.Program.Keys",
            ],
        ),
    ],
)
def test_paths_end_at_named_roots(host, zoo, snapshot, type, path):
    assert paths_of(host, zoo.session, snapshot=snapshot, type=type)[0] == [type, *path]


@BOTH
def test_one_object_shows_every_strong_root(host, zoo, snapshot):
    def roots(type):
        address = only_instance(host, zoo.session, type, snapshot=snapshot)
        return sorted(
            re.split("[ .]", path[-1])[-1] for path in paths_of(host, zoo.session, snapshot=snapshot, object=address)
        )

    assert roots("HeldTwice") == ["first", "second"]
    assert roots("WeakAndStrong") == ["strong"]


def test_a_dump_names_thread_and_generic_statics(host, zoo):
    assert paths_of(host, zoo.session, snapshot="dump", type="PerThread") == [
        ["Zoo.PerThread", "thread static Zoo.Shop.Mine"]
    ]
    assert (
        paths_of(host, zoo.session, snapshot="dump", type="Zoo.InGeneric")[0][-1]
        == "static Zoo.Box<Zoo.InGeneric>.Shared"
    )


@BOTH
def test_dominator_tree_and_treemap(host, zoo, snapshot):
    scope = {"session": zoo.session, "snapshot": snapshot}
    top = host.call("heap/dominators", limit=10000, **scope)
    heap_bytes = sum(row["bytes"] for row in host.rows(zoo.session, "heapTypes", snapshot=snapshot))
    assert top["total"] == sum(row["retainedBytes"] for row in top["rows"]) == heap_bytes
    assert host.call("heap/dominators", offset=1, limit=2, **scope)["rows"] == top["rows"][1:3]

    [static] = [row for row in top["rows"] if row["name"] == "static Zoo.Shop.Retained"]
    rows = host.call("heap/treemap", node=static["id"], **scope)["rows"]
    assert [(row["count"], row["retainedBytes"]) for row in rows] == [
        (1, 32 + 24 + 2048 * 8 + 2000 * 96),
        (1, 24 + 2048 * 8 + 2000 * 96),
        (2000, 2000 * 96),
        (2000, 2000 * 64),
    ]
    assert host.fails("heap/dominators", node="99999999", **scope).kind == "unknownId"


def test_live_counts_save_nothing(zoo):
    assert [(row["type"], row["count"]) for row in zoo.counts["rows"][:2]] == [
        ("Zoo.Shop+Order", 2000),
        ("Zoo.Stuck", 1500),
    ]
    assert not list(zoo.path.glob("heap-4*")) and not list(zoo.path.glob(".capture*"))


def test_inspections(host, zoo):
    found = {(row["kind"], row["type"], row["count"]): row for row in host.rows(zoo.session, "heapInspections")}
    assert "1,000 → 1,500 → 2,000" in found["growingType", "Zoo.Shop+Order", 1000]["evidence"]
    assert found["eventHandlers", "Zoo.Subscriber", 50]["bytes"] == 50 * 1048
    assert "w" * 50 in found["duplicateStrings", "System.String", 2000]["evidence"]
    assert found["sparseArrays", "Zoo.Slot[]", 20]["bytes"] == 20 * 4999 * 8
    assert [type for kind, type, count in found if kind == "finalizerQueue" and count >= 1499] == ["Zoo.Stuck"]
    assert not [key for key in found if key[1] in ("Zoo.Watcher", "Zoo.Kitchen+Order", "Zoo.Shop+Order[]")]
    assert {row["kind"] for row in host.rows(zoo.session, "heapInspections", snapshot="1")} == {
        "eventHandlers",
        "finalizerQueue",
    }


def test_fields_by_name(host, zoo):
    fields = fields_of(host, zoo.session, only_instance(host, zoo.session, "Sample"))
    assert {name: field["value"] for name, field in fields.items() if "value" in field} == {
        "Name": 'Zoë <b>"é😀"</b>',
        "Flag": "true",
        "Letter": "ß",
        "Tiny": "-5",
        "Small": "65000",
        "Huge": str(-(2**63)),
        "Unsigned": str(2**64 - 1),
        "Single": "1.5",
        "Double": "0.1",
        "Colour": "2",
        "Where.X": "3",
        "Where.Y": "4",
        "Where.Label": "here",
        "Nothing": "null",
        "Boxed": "99",
        "Property": "auto",
    }

    def elements(name, **params):
        return {
            name: field["value"]
            for name, field in fields_of(host, zoo.session, fields[name]["object"], **params).items()
        }

    assert elements("Squares", offset=298) == {"[298]": "88804", "[299]": "89401"}
    assert elements("Grid", offset=2, limit=2) == {"[0,2]": "3", "[1,0]": "4"}
    assert elements("Points", limit=1) == {"[0].X": "1", "[0].Y": "0", "[0].Label": "ppp"}


def test_statics(host, zoo):
    statics = {
        row["name"]: row for row in host.rows(zoo.session, "heapStatics", filter={"where": {"class": "Zoo.Shop"}})
    }
    assert statics["Sold"]["value"] == "43"
    assert statics["Mine"]["thread"] != ""
    assert fields_of(host, zoo.session, statics["Corner"]["object"])["Y"]["value"] == "-8"
    assert fields_of(host, zoo.session, statics["Retained"]["object"])["_size"]["value"] == "2000"


def test_instances_and_references_both_ways(host, zoo):
    type = types_of(host, zoo.session)["Zoo.Shop+Order"]["id"]
    pages = [
        host.call("heap/instances", session=zoo.session, type=type, offset=offset, limit=700)
        for offset in (0, 700, 1400)
    ]
    rows = [row for page in pages for row in page["rows"]]
    assert sorted(int(row["preview"].removeprefix("Id = ")) for row in rows) == list(range(pages[0]["count"]))

    def references(address, **params):
        return host.call("heap/references", session=zoo.session, object=address, **params)

    [order] = [row["object"] for row in rows if row["preview"] == "Id = 1234"]
    [payload] = references(order, direction="outgoing")["rows"]
    [array] = references(order)["rows"]
    assert (payload["name"], payload["field"], array["field"]) == ("System.Byte[]", "Payload", "[1234]")
    held = references(array["object"], direction="outgoing", offset=1234, limit=1)
    assert (held["count"], held["rows"][0]["object"], held["rows"][0]["field"]) == (2000, order, "[1234]")

    attached = host.call("heap/instances", session=zoo.session, type="Zoo.Attached")["rows"][0]["object"]
    assert [row["name"] for row in references(attached)["rows"]] == ["Zoo.Key"]
    assert host.fails("heap/object", session=zoo.session, object="0x10").kind == "unknownId"


def test_each_reference_to_one_object_has_its_own_name(host, zoo):
    scope = {"session": zoo.session, "object": only_instance(host, zoo.session, "Repeated")}
    pages = [host.call("heap/references", offset=offset, limit=1, **scope)["rows"] for offset in range(5)]
    assert sorted(row["field"] for page in pages for row in page) == ["Left", "Right", "[0]", "[2]"]


def test_saved_sessions_keep_snapshots_but_not_the_dump(host, zoo, tmp_path):
    saved = host.open(host.call("session/save", session=zoo.session, path=tmp_path / "saved")["path"])
    assert [one["snapshot"] for one in host.call("heap/list", session=saved)["snapshots"]] == ["1", "2", "3"]
    assert host.rows(saved, "heapTypes") == host.rows(zoo.session, "heapTypes")
    assert host.fails("heap/snapshot", session=saved).kind == "notRecording"


def test_compare_adds_heap_growth(host, zoo):
    with heap_program("list", 30000) as program:
        other = attach(host, program)["session"]
        host.call("session/stop", session=other)  # which takes the one snapshot
    heap = host.call("session/compare", baseline=zoo.session, candidate=other, limit=10000)["heap"]
    assert [(row["type"], row["countDelta"]) for row in (heap["types"][0], heap["types"][-1])] == [
        ("Zoo.Link", 30000),
        ("Zoo.Slot[]", -20),
    ]
    assert sum(row["bytesDelta"] for row in heap["types"]) == heap["candidateBytes"] - heap["baselineBytes"]


def test_the_command_line(zoo):
    def heap(*args, **options):
        return run_cli("heap", args[0], zoo.path, *args[1:], **options).stdout

    assert "Zoo.Shop+Order" in heap("types").splitlines()[2]
    assert heap("paths", "Shop+Order").splitlines()[-1].endswith("static Zoo.Shop.Retained")
    assert "kept only by event handlers" in heap("inspections")
    assert "static Zoo.Program.Sparse" in heap("dominators")
    assert re.search(r"Sold +43", heap("statics", "--search", "Zoo.Shop"))
    address = json.loads(heap("instances", "Sample", "--json"))["rows"][0]["object"]
    assert re.search(r"Where.Label .* here", heap("object", address))
    assert "Squares" in heap("references", address, "--outgoing")
    assert "no objects of type" in run_cli("heap", "paths", zoo.path, "Unicorn", status=2).stderr


def test_loss_is_retried_or_fails(host, workspace):
    with heap_program("list", 300000, env=SERVER_GC) as program:
        started = attach(host, program, tools=["counters"])
        session = started["session"]
        refusal = host.fails("heap/snapshot", session=session, bufferMb=1, maxBufferMb=1)
        assert "incomplete" in refusal.message and "maxBufferMb" in refusal.message
        assert not [
            path for path in (workspace / started["path"]).iterdir() if "heap" in path.name or "capture" in path.name
        ]

        assert host.call("heap/snapshot", session=session, bufferMb=1)["attempts"] > 1
        assert types_of(host, session)["Zoo.Link"]["count"] == 300000
        host.call("session/close", session=session)


def test_snapshots_at_an_interval_and_from_the_command_line(host, tmp_path):
    with heap_program("list", 10) as program:
        started = attach(host, program, options={"snapshotEveryMs": 1})
        wait_until(lambda: len(host.call("heap/list", session=started["session"])["snapshots"]) >= 2)
        assert "Saved" in run_cli("heap", "snapshot", started["path"]).stdout
        host.call("session/close", session=started["session"])

        counts = json.loads(
            run_cli("heap", "counts", "--pid", program.pid, "--search", "Zoo.Link", "--json", cwd=tmp_path).stdout
        )
        assert [row["count"] for row in counts["rows"]] == [10]
        assert not list(tmp_path.glob(".diaghost/sessions/*"))


@pytest.mark.slow
def test_under_dotnet_run_the_heap_is_the_programs(client):
    project = build_project(PROGRAMS / "heap")
    arguments = ["run", "--no-build", "-c", "Release", f"-p:OutputPath={project / 'out'}", "--", "list", "77"]
    launch = {"program": find_dotnet(), "args": arguments, "cwd": project}
    session = client.call("session/start", target={"launch": launch}, tools=["counters"])["session"]
    client.wait_for("session/output", lambda params: "ready" in params["text"])
    client.call("heap/snapshot", session=session)
    assert types_of(client, session)["Zoo.Link"]["count"] == 77


def test_a_snapshot_at_once_waits_for_the_runtime(client):
    launch = {"program": find_dotnet(), "args": [build_project(PROGRAMS / "heap") / "out/heap.dll", "list", "1"]}
    for _ in range(4):
        session = client.call("session/start", target={"launch": launch}, tools=["counters"])["session"]
        assert client.call("heap/snapshot", session=session)["attempts"] == 1
        client.wait_for("session/output", lambda params: params["session"] == session and "ready" in params["text"])
        client.call("session/close", session=session)


def test_a_native_program_is_refused(client):
    session = client.call("session/start", target={"launch": {"program": require("sleep"), "args": ["60"]}})["session"]
    assert client.fails("heap/snapshot", session=session).kind == "unsupportedTool"


def test_the_leak_workload(host):
    workload = build_project(shared("workloads/dotnet")) / "out/workload.dll"
    launch = {"program": find_dotnet(), "args": [workload, "leak", "120"]}
    session = host.call("session/start", target={"launch": launch}, tools=["memory"])["session"]

    def count_orders():
        return sum(row["count"] for row in host.call("heap/liveCounts", session=session, search="Leak+Order")["rows"])

    at_first = wait_until(count_orders)
    host.call("heap/snapshot", session=session)
    wait_until(lambda: count_orders() > 2 * at_first + 8000)
    host.call("heap/snapshot", session=session)
    host.call("heap/dump", session=session)
    host.call("session/stop", session=session)

    leader = host.rows(session, "heapTypes")[0]
    assert leader["type"] == "Workload.Leak+Order"
    assert paths_of(host, session, type=leader["id"])[0][-1] == "static Workload.Leak.Retained"
    orders = host.call("heap/instances", session=session, type=leader["id"], limit=50)["rows"]
    ids = {int(fields_of(host, session, order["object"])["Id"]["value"]) for order in orders}
    assert len(ids) == 50 and max(ids) < 2 * leader["count"]


@pytest.mark.slow
def test_a_linked_list_of_five_million(client):
    with heap_program("list", 5_000_000) as program:
        session = attach(client, program, tools=["counters"])["session"]
        client.call("heap/snapshot", session=session)
    link = types_of(client, session)["Zoo.Link"]
    assert (link["count"], link["bytes"], link["retainedBytes"]) == (5_000_000, 120_000_000, 120_000_000)
    assert paths_of(client, session, type=link["id"]) == [["Zoo.Link", "static Zoo.Program.head"]]
    [last] = client.call("heap/instances", session=session, type=link["id"], offset=4999, limit=1)["rows"]
    assert last["retainedBytes"] == 24 * (5_000_000 - 4999)
    assert [row["count"] for row in client.call("heap/treemap", session=session)["rows"][:2]] == [1, 5_000_000]


@pytest.mark.slow
@pytest.mark.parametrize("dump_type, env", [("Full", {}), ("Heap", SERVER_GC)])
def test_dumps_agree_with_clrmd(host, tmp_path, dump_type, env):
    dump = tmp_path / "core"
    with heap_program("zoo", env=env) as program:
        subprocess.run(
            [install_tool("dotnet-dump"), "collect", "-p", str(program.pid), "--type", dump_type, "-o", dump],
            check=True,
            capture_output=True,
        )
    peer = subprocess.run(
        [find_dotnet(), build_project(PROGRAMS / "heap-peer") / "out/heap-peer.dll", dump],
        check=True,
        capture_output=True,
    )
    session = host.open(dump)
    assert {row["id"]: (row["count"], row["bytes"]) for row in host.rows(session, "heapTypes")} == {
        row["id"]: (row["count"], row["bytes"]) for row in json.loads(peer.stdout)
    }
    assert fields_of(host, session, only_instance(host, session, "Sample"))["Where.Label"]["value"] == "here"
    assert paths_of(host, session, type="Stuck")[0][-1] == "finalizer queue"
    dump.unlink()


@pytest.mark.slow
def test_snapshots_agree_with_dotnet_gcdump(host, tmp_path):
    tool, gcdump = install_tool("dotnet-gcdump"), tmp_path / "zoo.gcdump"
    with heap_program("zoo") as program:
        session = attach(host, program)["session"]
        host.call("session/stop", session=session)
        subprocess.run([tool, "collect", "-p", str(program.pid), "-o", gcdump], check=True, capture_output=True)

    def own_types(rows):
        """The peer names a nested type without its outer type, and merges those of one name."""
        totals = {}
        for row in rows:
            name = re.sub(r"^[\w.]+\+| \(Bytes > \w+\)", "", row["type"])
            if row["module"] == "heap.dll" and not re.search(r"<|^\[", name):
                totals[name] = [old + row[key] for old, key in zip(totals.get(name, [0, 0]), ("count", "bytes"))]
        return totals

    theirs = host.rows(host.open(gcdump), "heapTypes")
    assert own_types(host.rows(session, "heapTypes")) == own_types(theirs)
    assert own_types(theirs)["Order"] == [1007, 1000 * 32 + 7 * 40]
    printed = subprocess.run([tool, "report", gcdump], check=True, capture_output=True, text=True).stdout
    assert f"{sum(row['bytes'] for row in theirs):,}  GC Heap bytes" in printed


@pytest.mark.slow
@pytest.mark.parametrize("version", ["6", "8"])
def test_older_runtimes(tmp_path, version):
    dotnet = older_dotnet(version)
    with Client(DIAGHOST, tmp_path, env={**os.environ, "DOTNET_ROOT": str(dotnet.parent)}) as client:
        with heap_program("zoo", dotnet=dotnet) as program:
            session = attach(client, program, tools=["counters"])["session"]
            client.call("heap/snapshot", session=session)
            dump = client.call("heap/dump", session=session)["path"]
        for snapshot in ("1", "dump"):
            order = types_of(client, session, snapshot=snapshot)["Zoo.Shop+Order"]
            assert (order["count"], order["retainedBytes"]) == (1000, 96000)
            assert paths_of(client, session, snapshot=snapshot, type=order["id"])[0][-1] == "static Zoo.Shop.Retained"
            assert paths_of(client, session, snapshot=snapshot, type="Stuck")[0][-1] == "finalizer queue"
        assert fields_of(client, session, only_instance(client, session, "Sample"))["Where.Label"]["value"] == "here"
        assert [row["value"] for row in client.rows(session, "heapStatics") if row["name"] == "Sold"] == ["43"]
        assert not [
            note
            for note in client.call("heap/dominators", session=session, snapshot="dump")["notes"]
            if "incomplete" in note
        ]
    os.unlink(dump)


def test_the_library_comes_only_from_an_installed_dotnet(client, tmp_path):
    """The dump names a runtime that is still on disk, with a library beside it that would leave a mark if loaded."""
    installed = find_dotnet().parent
    runtime = sorted((installed / "shared/Microsoft.NETCore.App").iterdir())[-1]
    with heap_program("list", 1) as program:
        session = attach(client, program, tools=["counters"])["session"]
        dump = shutil.move(client.call("heap/dump", session=session)["path"], tmp_path / "core")

    planted = tmp_path / "p"
    planted.mkdir()
    (planted / "mark.c").write_text(
        '#include <stdio.h>\n__attribute__ ((constructor)) void f (void) { fopen ("%s", "w"); }' % (tmp_path / "loaded")
    )
    subprocess.run(["cc", "-shared", "-fPIC", "-o", planted / "libmscordaccore.so", planted / "mark.c"], check=True)
    first_page = (runtime / "libcoreclr.so").read_bytes()[:4096]
    other_page = first_page[:4000] + bytes(96)
    (planted / "libcoreclr.so").write_bytes(other_page)
    data = dump.read_bytes().replace(bytes(runtime), b"/proc/self/cwd/p".rjust(len(bytes(runtime)), b"/"))
    dump.write_bytes(data.replace(first_page, other_page))

    assert "No installed .NET" in run_cli("heap", "types", dump, status=2, cwd=tmp_path).stderr
    dump.write_bytes(data)
    assert "Zoo.Link" in run_cli("heap", "types", dump, "--search", "Zoo", cwd=tmp_path).stdout
    assert not (tmp_path / "loaded").exists()
    dump.unlink()


@pytest.mark.slow
def test_damaged_dumps_leave_the_host_alive(zoo, tmp_path):
    """Pages of the runtime's own data are scrambled, more in each round until the dump is refused."""
    dump = shutil.copy(zoo.dump, tmp_path / "core")
    chance = random.Random(1)
    with open(dump, "r+b") as file, Client(DIAGHOST, tmp_path) as client:
        head = file.read(1 << 20)
        [start], [count] = struct.unpack_from("<Q", head, 32), struct.unpack_from("<H", head, 56)
        headers = [struct.unpack_from("<IIQQQQ", head, start + 56 * i) for i in range(count)]
        pages = [
            offset + at
            for kind, flags, offset, _, _, size in headers
            if kind == 1 and flags & 2 and size < 4 << 20
            for at in range(0, size, 4096)
        ]

        def read():
            file.flush()
            session = client.open(dump)
            for table in ("heapTypes", "heapInspections", "heapStatics"):
                client.rows(session, table)
            client.call("session/close", session=session)

        with pytest.raises(RpcError, match="dump"):
            for round in range(16):
                for page in chance.sample(pages, min(len(pages), 8 << round)):
                    file.seek(page + 8 * chance.randrange(448))
                    file.write(chance.randbytes(512))
                read()
        file.truncate(20 << 20)
        with pytest.raises(RpcError, match="cut short"):
            read()
    dump.unlink()
