"""The life cycle, framing, errors and overlapping requests."""

import json
import os
import subprocess

import pytest

from support.client import METHODS, Client
from support.samples import Place, Sample, write_session
from support.tools import DIAGHOST


@pytest.fixture(scope="module")
def session(host, workspace):
    return host.open(write_session(workspace / "session", [Sample([Place("main")], 5)]))


def test_life_cycle(tmp_path):
    client = Client(DIAGHOST, initialize=False)
    assert client.fails("session/list").code == -32002
    assert client.fails("initialize", rootUri=5).code == -32602
    assert client.call("initialize", rootUri=tmp_path.as_uri())["serverInfo"]["name"] == "diaghost"
    assert client.fails("initialize").code == -32600
    client.write_body(b'{"jsonrpc": "2.0", "id": "last", "method": "shutdown"}')
    assert client.reply("last") == {"jsonrpc": "2.0", "id": "last", "result": None}
    assert client.fails("session/list").code == -32600
    client.notify("exit")
    assert client.process.wait(60) == 0


def test_exit_without_shutdown_is_a_failure():
    client = Client(DIAGHOST)
    client.notify("exit")
    assert client.process.wait(60) == 1


def test_requests_before_the_end_of_input_are_answered():
    bodies = [json.dumps({"jsonrpc": "2.0", "id": i, "method": "session/list" if i else "initialize"})
              for i in range(50)]
    done = subprocess.run([DIAGHOST, "serve"], input="".join(f"Content-Length: {len(b)}\r\n\r\n{b}" for b in bodies),
                          capture_output=True, text=True, timeout=60)
    assert done.stdout.count('"result"') == 50


def test_the_description_has_exactly_the_methods_served(host):
    by_dispatcher = {"initialized", "exit", "$/cancelRequest"}
    described = {name for name, method in METHODS.items() if "x-sent-by" not in method}
    assert set(host.server["capabilities"]["experimental"]["methods"]) == described - by_dispatcher


def frame(body):
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


BAD_MESSAGES = {
    "malformed": (frame(b'{"jsonrpc": "2.0", "id": 1,'), -32700),
    "single quotes": (frame(b"{'jsonrpc': '2.0'}"), -32700),
    "not UTF-8": (frame(b'{"jsonrpc": "2.0", "method": "\xff"}'), -32700),
    "empty": (frame(b""), -32700),
    "batch": (frame(b"[]"), -32600),
    "scalar": (frame(b"7"), -32600),
    "no version": (frame(b'{"method": "session/list"}'), -32600),
    "object as id": (frame(b'{"jsonrpc": "2.0", "id": {}, "method": "session/list"}'), -32600),
    "nested": (frame(b"[" * 200_000 + b"]" * 200_000), -32600),
    "oversized": (frame(b'"' + b"x" * (17 << 20) + b'"'), -32600),
    "a length that never comes": (b"Content-Length: 99999999999999999999999\r\n\r\n{}", -32600),
    "a length that is too short": (b'Content-Length: 5\r\n\r\n{"jsonrpc": "2.0"}', -32700),
    "no length": (b"Content-Type: text/plain\r\n\r\n", -32700),
    "negative length": (b"Content-Length: -1\r\n\r\n", -32700),
}


@pytest.mark.parametrize("name", BAD_MESSAGES)
def test_a_bad_message_gets_an_error_and_costs_no_other(host, name):
    message, code = BAD_MESSAGES[name]
    host.write(message)
    assert host.reply(None)["error"]["code"] == code
    assert host.call("session/list")["sessions"] == []


@pytest.mark.parametrize("header", [b"content-length:%d\n\n", b"\r\nContent-Length: %d\r\nContent-Type: x\r\n\r\n"])
def test_headers_as_clients_write_them(host, header):
    body = b'{"jsonrpc": "2.0", "id": 9007199254740993, "method": "session/list", "params": null}'
    for byte in header % len(body) + body:
        host.write(bytes([byte]))
    assert host.reply(9007199254740993)["result"]["count"] == 0


@pytest.mark.parametrize("method, params, code, kind, named", [
    ("no/such", {}, -32601, "unknownMethod", "no/such"),
    ("profile/functions", {"session": None}, -32602, "invalidParams", "'session'"),
    ("profile/functions", {"session": "gone"}, -32803, "unknownSession", "gone"),
    ("profile/functions", {"limit": -1}, -32602, "invalidParams", "'limit'"),
    ("profile/functions", {"filter": [1]}, -32602, "invalidParams", "'filter'"),
    ("profile/functions", {"filter": {"threads": [1]}}, -32602, "invalidParams", "'filter.threads'"),
    ("profile/functions", {"filter": {"startMs": 2, "endMs": 1}}, -32602, "invalidParams", "'filter.endMs'"),
    ("profile/functions", {"filter": {"metric": "heat"}}, -32803, "unknownMetric", "it has cpu"),
    ("profile/functions", {"filter": {"threads": ["9"]}}, -32803, "unknownId", "'9'"),
    ("profile/functions", {"filter": {"focus": ["f99"]}}, -32803, "unknownId", "f99"),
    ("profile/functions", {"filter": {"span": "x"}}, -32803, "unknownId", "span"),
    ("profile/functions", {"revision": 99}, -32801, "staleRevision", "99"),
    ("profile/callTree", {"node": "n4000000000"}, -32803, "unknownId", "node"),
    ("profile/bottomUp", {"node": "n1"}, -32803, "unknownId", "n1"),
    ("profile/flameGraph", {}, -32602, "invalidParams", "'widthPx'"),
    ("timeline/get", {"buckets": 0}, -32602, "invalidParams", "'buckets'"),
    ("table/rows", {"table": "gcs"}, -32803, "unknownTable", "gcs"),
    ("session/open", {"path": "relative"}, -32602, "invalidParams", "absolute"),
    ("session/open", {"path": "/no/such/file"}, -32803, "notFound", "/no/such/file"),
    ("session/open", {"path": "/dev/zero"}, -32803, "badFile", "not a file"),
    ("source/get", {"file": "/etc/passwd"}, -32803, "noSource", "workspace"),
])
def test_an_error_names_its_cause(host, session, method, params, code, kind, named):
    error = host.fails(method, **{"session": session, **params})
    assert (error.code, error.kind) == (code, kind)
    assert named in error.message


def test_every_method_refuses_wrong_params_and_the_host_goes_on(tmp_path):
    with Client(DIAGHOST, tmp_path, trusted=False) as client:
        for name, method in METHODS.items():
            required = [param["name"] for param in method["params"] if param.get("required")]
            if "result" in method and required:
                assert client.fails(name).kind in ("invalidParams", "untrusted"), name
                nonsense = dict.fromkeys(required, [[True]])
                assert client.fails(name, **nonsense).kind in ("invalidParams", "untrusted"), name


def test_a_slow_request_holds_up_no_other_and_can_be_cancelled(host, session, workspace):
    pipe = workspace / "pipe"
    os.mkfifo(pipe)
    slow = host.send("session/open", path=pipe, workDoneToken="opening")
    with open(pipe, "w") as writer:
        writer.write("main 1\n")
        writer.flush()
        assert host.wait_for("$/progress")["value"]["kind"] == "begin"
        assert host.functions(session)["main"]["self"] == 5
        assert slow not in host.replies
        host.notify("$/cancelRequest", id=slow)
        assert host.reply(slow)["error"]["code"] == -32800
    assert host.notifications("$/progress")[-1] == {"token": "opening", "value": {"kind": "end"}}


def test_a_pipe_without_a_writer_can_be_given_up(host, session, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    waiting = host.send("session/open", path=tmp_path / "pipe")
    host.functions(session)
    host.notify("$/cancelRequest", id=waiting)
    assert host.reply(waiting)["error"]["code"] == -32800


def test_an_empty_list_stands_for_an_empty_object(host, session):
    assert host.call("profile/functions", session=session, filter=[])["total"] == 5
    host.write_body(b'{"jsonrpc": "2.0", "id": "lua", "method": "session/list", "params": []}')
    assert host.reply("lua")["result"]["count"] == 0


def test_a_document_keeps_its_lines_whatever_characters_it_holds(host, session, workspace):
    path = workspace / "odd.c"
    host.notify("textDocument/didOpen", textDocument={"uri": path.as_uri(), "text": "\0\n\ud800 \udc00\n😀 \\u0000"})
    assert host.call("source/get", session=session, file=path)["text"] == "\ufffd\n\ufffd \ufffd\n😀 \\u0000"


def test_overlapping_requests_each_get_one_reply(host, session):
    views = ["profile/functions", "profile/callTree", "profile/bottomUp", "profile/hotFiles"]
    ids = [host.send(views[i % 4], session=session) for i in range(2000)]
    for id in ids[::3]:
        host.notify("$/cancelRequest", id=id)
    for id in ids:
        reply = host.reply(id)
        assert reply["result"]["total"] == 5 if "result" in reply else reply["error"]["code"] == -32800
    host.call("session/list")
    assert not any(host.replies[id] for id in ids)


def test_a_client_that_stops_reading_can_still_end_the_host():
    host = subprocess.Popen([DIAGHOST, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    host.stdin.write(frame(b'{"jsonrpc": "2.0", "id": 1, "method": "initialize"}') + frame(b"{") * 5000)
    host.stdin.close()
    assert host.wait(60) == 1
