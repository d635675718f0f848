"""Hard surroundings: a full disk, a read-only folder, files that change, a second host, a client that stops reading,
and too little memory."""

import json
import os
import resource
import shutil
import signal
import socket
import sqlite3
import struct
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support import profiles
from support.client import Client, RpcError
from support.heap_files import Node, gcdump
from support.heap_program import heap_program
from support.page import serve_page
from support.samples import Place, Sample, write_session
from support.tools import DIAGHOST, is_sanitized, memory_kib, report, run_cli, wait_until

SPIN = {"launch": {"program": "sh", "args": ["-c", "while :; do :; done"]}}
unsanitized = pytest.mark.skipif(is_sanitized(), reason="a sanitizer takes memory of its own")


@pytest.fixture
def recorded(tmp_path):
    samples = [Sample([Place("main"), Place(f"function_{n}_{n * 7919:x}")], 2, n) for n in range(20_000)]
    return write_session(tmp_path / "session", samples)


def host_after(script, folder, workspace, **options):
    """A host with mounts of its own, which `script` makes at "$1"."""
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", folder], capture_output=True).returncode != 0:
        pytest.skip("cannot mount here")
    return Client(["unshare", "-rm", "sh", "-c", f'{script} && shift && exec "$@"', "sh", folder, DIAGHOST], workspace,
                  **options)


def total(client, session):
    return client.call("profile/functions", session=session)["total"]


def test_a_full_disk_is_named_leaves_nothing_behind_and_costs_no_answer(recorded, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    trace = tmp_path / "trace.folded"
    trace.write_text("".join(f"main;f{n * 7919:x} 1\n" for n in range(50_000)))
    with host_after('mount -t tmpfs -o size=32k none "$1"', disk, tmp_path,
                    env={**os.environ, "XDG_CACHE_HOME": str(disk / "cache")}) as client:
        seen = Path(f"/proc/{client.process.pid}/root{disk}")
        session = client.open(recorded)
        (seen / "old").write_text("kept")
        failures = [client.fails("session/save", session=session, path=disk / "copy")]
        failures += [client.fails("session/export", session=session, format=format, path=disk / "old")
                     for format in ("folded", "speedscope", "chromium", "pprof", "html")]
        for failure in failures:
            assert failure.kind == "io" and ("disk is full" in failure.message or "No space left" in failure.message)
        assert os.listdir(seen) == ["old"] and (seen / "old").read_text() == "kept"

        for _ in "cold", "with no index to find":
            opened = client.open(trace)
            assert total(client, opened) == 50_000
            client.call("session/close", session=opened)
        assert os.listdir(seen / "cache/diaghost") == [] and total(client, session) == 40_000


def test_a_read_only_workspace_opens_its_sessions_and_refuses_to_change_them(recorded, tmp_path):
    with Client(DIAGHOST, tmp_path) as client:
        started = client.call("session/start", target=SPIN)
        before = wait_until(lambda: total(client, started["session"]))
        os.kill(int(Path(f"/proc/{started['pid']}/stat").read_text().split()[3]), signal.SIGKILL)
        client.wait_stopped(started["session"])
    interrupted = Path(started["path"])
    # A copy may lack SQLite's index of the log, which a reader would write anew.
    copy = shutil.copytree(interrupted, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))

    with host_after('mount --bind "$1" "$1" && mount -o remount,bind,ro "$1"', tmp_path, tmp_path,
                    env={**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}) as client:
        assert total(client, client.open(recorded)) == 40_000
        assert total(client, client.open(interrupted)) == total(client, client.open(copy)) >= before
        for method, params in [("session/start", {"target": SPIN}), ("session/delete", {"path": recorded}),
                               ("session/update", {"path": recorded, "name": "new"}),
                               ("session/save", {"session": client.open(recorded), "path": tmp_path / "saved"})]:
            assert "Read-only file system" in client.fails(method, **params).message


@pytest.mark.parametrize("harm", [lambda path: os.truncate(path, 5000), os.unlink], ids=["cut", "deleted"])
def test_an_open_session_outlives_its_file(client, recorded, tmp_path, harm):
    trace = tmp_path / "trace.folded"
    trace.write_text("main;work 2\n" * 20_000)
    for path, file in (recorded, recorded / "profile.db"), (trace, trace):
        session = client.open(path)
        harm(file)
        assert total(client, session) == 40_000
        rescued = client.call("session/save", session=session, path=tmp_path / f"rescued-{path.name}")["path"]
        assert total(client, client.open(rescued)) == 40_000
    assert client.fails("session/open", path=recorded).kind == "badFile"


def test_two_hosts_share_a_workspace(client, tmp_path):
    trace = tmp_path / "trace.folded"
    trace.write_text("".join(f"main;f{n} 1\n" for n in range(100_000)))
    with Client(DIAGHOST, tmp_path) as other:
        hosts = client, other
        asked = [(host.send("session/start", target=SPIN), host.send("session/open", path=trace)) for host in hosts]
        (mine, opened), (theirs, _) = [[host.result(id) for id in ids] for host, ids in zip(hosts, asked)]
        assert mine["path"] != theirs["path"] and opened["sampleCount"] == 100_000
        assert [entry["state"] for entry in other.call("session/list")["sessions"]] == ["recording"] * 2

        watched = other.open(mine["path"])
        wait_until(lambda: total(other, watched))
        assert other.fails("session/delete", path=mine["path"]).kind == "busy"
        other.call("session/close", session=other.open(mine["path"]))
        assert client.call("session/summary", session=mine["session"])["recording"]

        client.call("session/stop", session=mine["session"])
        other.wait_stopped(watched)
        final = total(client, mine["session"])
        assert total(other, watched) == final
        other.call("session/delete", path=mine["path"])
        assert total(client, mine["session"]) == final
    assert total(client, client.open(trace)) == 100_000


@unsanitized
def test_a_client_that_stops_reading_holds_little_memory_and_loses_no_reply(tmp_path):
    (tmp_path / "large.c").write_text("x" * (1 << 18))
    session = write_session(tmp_path / "session", [Sample([Place("main")])])
    request = {"jsonrpc": "2.0", "method": "source/get", "params": {"session": "s1", "file": f"{tmp_path}/large.c"}}
    messages = [{"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"rootUri": tmp_path.as_uri()}},
                *({**request, "id": id} for id in range(1, 4001))]
    command = [DIAGHOST, "serve", "--open", session]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        bodies = (json.dumps(message).encode() for message in messages)
        host.stdin.write(b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies))
        host.stdin.flush()
        wait_until(lambda: memory_kib(host.pid, "RssAnon") > 64 << 10)
        time.sleep(0.5)
        ids = set()
        for _ in messages:
            length = int(host.stdout.readline().split(b":")[1])
            ids.add(json.loads(host.stdout.read(2 + length)[:40].split(b',"result"')[0] + b"}")["id"])
        assert ids == set(range(4001)) and memory_kib(host.pid, "VmHWM") < 500 << 10  # of 1,000 MiB of replies


@unsanitized
def test_a_page_that_stops_reading_is_dropped(tmp_path):
    (tmp_path / "large.c").write_text("x" * (1 << 20))
    session = write_session(tmp_path / "session", [Sample([Place("main")])])

    def send(method, **params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode().ljust(126)
        page.sendall(struct.pack("!BBHI", 0x81, 0xfe, len(body), 0) + body)

    with serve_page(tmp_path) as address, socket.create_connection(("127.0.0.1", urlsplit(address).port)) as page:
        page.settimeout(120)
        page.sendall(f"GET /socket?{urlsplit(address).query} HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\n"
                     "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                     "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode())
        assert b" 101 " in page.recv(4096)
        send("session/open", path=str(session))
        assert b'"session":"s1"' in page.recv(65536)
        with pytest.raises(ConnectionError):
            for _ in range(2000):
                send("source/get", session="s1", file=f"{tmp_path}/large.c")
                time.sleep(0.005)


def zeros_packed(size):
    """A zstd frame of run-length blocks."""
    sizes = [min(size - done, 1 << 17) for done in range(0, size, 1 << 17)]
    return struct.pack("<IBI", 0xfd2fb528, 0xa0, size) + b"".join(
        (block << 3 | 2 | (i == len(sizes) - 1)).to_bytes(3, "little") + b"\0" for i, block in enumerate(sizes))


@unsanitized
@pytest.mark.parametrize("n_blocks, cause", [(4000, "limit of 4 GiB"), (100, "needs more memory")])
def test_a_database_that_unpacks_beyond_memory_is_refused(recorded, n_blocks, cause):
    functions, n_items = 3, 1 << 19
    with sqlite3.connect(recorded / "profile.db") as database:
        database.executemany("INSERT INTO parts VALUES (NULL, ?, ?, ?)",
                             [(functions, n_items, zeros_packed(6 * n_items))] * n_blocks)
    assert cause in run_cli("report", recorded, status=2, memory_cap=128 << 20).stderr


def cpuprofile_of(n_samples):
    head = profiles.cpuprofile(profiles.SMALL).split(b'"samples"')[0]
    return head + b'"samples":[' + b"3," * (n_samples - 1) + b'3],"timeDeltas":[' + b"9," * (n_samples - 1) + b"9]}"


def chromium_of(n_slices):
    return b"[" + b",".join(b'{"ph":"X","ts":%d,"dur":1,"name":"f%d"}' % (2 * n, n) for n in range(n_slices)) + b"]"


# Each needs well over 100 MB. The number is that of its functions.
LARGE_TRACES = {
    "samples": (lambda path: path.write_bytes(cpuprofile_of(4_000_000)), 2),
    "slices": (lambda path: path.write_bytes(chromium_of(500_000)), 500_000),
    "lines": (lambda path: path.write_text("".join(f"main;f{n} 1\n" for n in range(600_000))), 600_001),
}


def raise_cap_until_it_answers(client, ask):
    """Returns the answer, which must follow a refusal, and nothing but refusals."""
    pid = client.process.pid
    start = memory_kib(pid, "VmData") << 10
    for step in range(40):
        resource.prlimit(pid, resource.RLIMIT_DATA, (start + (96 + 48 * step << 20), resource.RLIM_INFINITY))
        try:
            answer = ask()
        except RpcError as refusal:
            assert refusal.kind == "tooLarge" and "needs more memory" in str(refusal)
        else:
            assert step > 0
            return answer
    pytest.fail("It never answers")


@unsanitized
@pytest.mark.parametrize("name", LARGE_TRACES)
def test_a_trace_that_does_not_fit_in_memory_leaves_the_host_alive(client, tmp_path, name):
    write, n_functions = LARGE_TRACES[name]
    write(tmp_path / name)
    answer = raise_cap_until_it_answers(
        client, lambda: client.call("profile/functions", session=client.open(tmp_path / name)))
    assert answer["count"] == n_functions


@unsanitized
def test_a_session_whose_samples_do_not_fit_in_memory_opens_once_they_do(client, tmp_path):
    subprocess.run([Path(DIAGHOST).parent / "tests/unit/make-session", tmp_path / "large", "5000000"], check=True)
    session = client.open(tmp_path / "large")
    answer = raise_cap_until_it_answers(client, lambda: client.call("profile/functions", session=session))
    assert answer["total"] == report(tmp_path / "large")["total"]
    raise_cap_until_it_answers(
        client, lambda: client.call("session/export", session=session, format="pprof", path=tmp_path / "pprof"))
    assert report(tmp_path / "pprof")["total"] == pytest.approx(answer["total"])


@unsanitized
def test_a_heap_that_does_not_fit_in_memory_leaves_the_host_alive(client, tmp_path):
    n_objects = 500_000
    chain = [Node("[top]", 0, [1]), *(Node("Link", 24, [n % n_objects + 1] * 4) for n in range(1, n_objects + 1))]
    (tmp_path / "chain.gcdump").write_bytes(gcdump(chain))
    rows = raise_cap_until_it_answers(client, lambda: client.rows(client.open(tmp_path / "chain.gcdump"), "heapTypes"))
    assert [(row["count"], row["bytes"]) for row in rows] == [(n_objects, 24 * n_objects)]


@unsanitized
@pytest.mark.slow
def test_a_dump_that_does_not_fit_in_memory_leaves_the_host_alive(client, tmp_path):
    n_objects = 3_000_000
    with Client(DIAGHOST, tmp_path) as recorder, heap_program("list", n_objects) as program:
        session = recorder.call("session/start", target={"attach": {"pid": program.pid}}, tools=["counters"])["session"]
        dump = recorder.call("heap/dump", session=session)["path"]
    rows = raise_cap_until_it_answers(client, lambda: client.rows(client.open(dump), "heapTypes"))
    assert max(row["count"] for row in rows) == n_objects
    os.unlink(dump)


@unsanitized
def test_messages_past_the_limits_are_refused_under_a_memory_cap(tmp_path):
    with Client(["prlimit", f"--data={256 << 20}", DIAGHOST], tmp_path) as client:
        client.write(b"Content-Length: %d\r\n\r\n" % (1 << 29))
        for _ in range(512):
            client.write(b"x" * (1 << 20))
        client.write_body(b"[" * (15 << 20))
        client.write_body(b'{"jsonrpc": "2.0", "method": "x", "params": {"a": [' + b"0," * (7 << 20) + b"0]}}")
        assert client.call("workspace/info")["trusted"]
        assert [reply["error"]["data"]["kind"] for reply in client.replies[None]] == ["tooLarge"] * 3
