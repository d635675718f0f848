"""`diaghost ui`: its guards, its methods over HTTP, and the methods that its page picks files with."""

import http.client
import json
import socket
from urllib.parse import parse_qs, urlsplit

import pytest

from support.page import serve_page
from support.tools import run_cli

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
           "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA=="}
INFO = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "workspace/info"})
DOORS = [("GET", "/", {}, None, 200), ("GET", "/page.js", {}, None, 200), ("POST", "/rpc", {}, INFO, 200),
         ("GET", "/socket", UPGRADE, None, 101)]


class Server:
    def __init__(self, address, workspace):
        self.workspace = workspace
        self.port = urlsplit(address).port
        self.token = parse_qs(urlsplit(address).query)["token"][0]

    def send(self, verb, path, headers, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(verb, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read(), response.headers
        finally:
            connection.close()

    def post(self, body):
        return self.send("POST", "/rpc", {"Authorization": f"Bearer {self.token}"}, body)

    def call(self, method, **params):
        status, body, _ = self.post(json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}))
        reply = json.loads(body)
        assert (status, reply["id"]) == (200, 7)
        return reply.get("result", reply.get("error"))


@pytest.fixture(scope="module")
def server(workspace):
    (workspace / "a b.folded").write_text("main;work 3\nmain 1\n")
    with serve_page(workspace) as address:
        yield Server(address, workspace)


@pytest.mark.parametrize("verb, path, headers, body, welcome", DOORS)
def test_every_path_is_guarded(server, verb, path, headers, body, welcome):
    def status(token=server.token, **more):
        return server.send(verb, path if token is None else f"{path}?token={token}", {**headers, **more}, body)[0]

    own = f"127.0.0.1:{server.port}"
    assert status() == welcome
    assert status(Origin=f"http://{own}") == welcome
    assert status(Host="localhost:8000", Origin="http://localhost:8000") == welcome
    assert status(None, Authorization=f"Bearer {server.token}") == welcome

    for token in (None, "", server.token[:-1], server.token + "0"):
        assert status(token) == 403
    assert status(None, Authorization="Bearer wrong") == 403
    for host in ("other.test", "localhost.other.test", f"127.0.0.1.other.test:{server.port}"):
        assert status(Host=host) == 403
        assert status(Host=host, Origin=f"http://{host}") == 403
    for origin in ("null", "http://other.test", "http://127.0.0.1:1", f"https://{own}", f"http://{own}.other.test"):
        assert status(Origin=origin) == 403


def test_a_refused_request_does_nothing(server):
    session = server.call("session/open", path=str(server.workspace / "a b.folded"))["session"]
    close = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "session/close", "params": {"session": session}})
    status, body, _ = server.send("POST", "/rpc", {}, close)
    assert status == 403 and b"token" in body and server.token.encode() not in body
    assert server.call("profile/functions", session=session)["total"] == 4


def test_it_listens_on_loopback_only(server):
    listening = [fields[1] for table in ("tcp", "tcp6") for fields in map(str.split, open(f"/proc/net/{table}"))
                 if fields[3] == "0A" and fields[1].endswith(f":{server.port:04X}")]
    assert listening == [f"0100007F:{server.port:04X}"]


def test_the_page_may_load_only_from_its_own_server(server):
    _, _, headers = server.send("GET", f"/?token={server.token}", {})
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert headers["Referrer-Policy"] == "no-referrer"


def test_a_script_records_over_http(server):
    started = server.call("session/start", target={"launch": {"program": "sleep", "args": ["600"]}})
    assert server.call("session/summary", session=started["session"])["recording"]
    assert not server.call("session/stop", session=started["session"])["recording"]
    assert [session["path"] for session in server.call("session/list")["sessions"]] == [started["path"]]


def test_a_post_gets_its_reply_and_not_its_progress(server):
    path = server.workspace / "long.folded"
    path.write_text("".join(f"main;f{i} 1\n" for i in range(100_000)))
    assert server.call("session/open", path=str(path), workDoneToken="t")["metrics"][0]["total"] == 100_000


def test_bad_requests_get_errors_and_the_server_lives_on(server):
    assert json.loads(server.post("{")[1])["error"]["code"] == -32700
    assert json.loads(server.post("")[1])["error"]["code"] == -32700
    assert server.call("no/such")["code"] == -32601
    assert server.post('{"jsonrpc": "2.0", "method": "initialized"}')[0] == 204
    assert server.post(b" " * (17 << 20))[0] == 413
    assert server.send("GET", f"/rpc?token={server.token}", {})[0] == 405
    assert server.send("GET", f"/missing?token={server.token}", {})[0] == 404
    with socket.create_connection(("127.0.0.1", server.port)) as impatient:
        impatient.sendall(f"POST /rpc?token={server.token} HTTP/1.1\r\nHost: localhost\r\n"
                          f"Content-Length: {len(INFO)}\r\n\r\n{INFO}".encode())
    server.call("initialize", rootUri="file:///")
    assert server.call("workspace/info") == {"root": str(server.workspace), "trusted": True, "hasFleet": False}


def test_folders_and_targets_are_listed(server):
    root = server.workspace / "tree"
    for name in ("src/App.csproj", "run", "lib.so.1", "node_modules/tool", ".git/hook", "saved/session.json"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch(0o644 if name.endswith("json") else 0o755)
    (root / "loop").symlink_to(root)

    assert server.call("workspace/targets")["targets"] == [
        {"kind": "program", "path": str(root / "run")}, {"kind": "project", "path": str(root / "src/App.csproj")}]
    assert server.call("workspace/browse", path=str(root), offset=3, limit=3) == {"count": 7, "rows": [
        {"name": "saved", "kind": "session"}, {"name": "src", "kind": "folder"}, {"name": "lib.so.1", "kind": "file"}]}
    assert server.call("workspace/browse", path=str(root), prefix="RU")["rows"] == [{"name": "run", "kind": "file"}]
    assert "missing" in server.call("workspace/browse", path=str(root / "missing"))["message"]


def test_each_start_has_its_own_token_and_can_name_a_trace(server):
    with serve_page(server.workspace, "a b.folded") as address:
        assert server.token not in address
        assert parse_qs(urlsplit(address).fragment)["path"] == [str(server.workspace / "a b.folded")]


def test_a_bad_path_or_a_busy_port_is_an_error(server):
    for arguments, word in ((["missing.folded"], "missing.folded"), (["--port", str(server.port)], "--port")):
        result = run_cli("ui", *arguments, status=2, cwd=server.workspace)
        assert result.stdout == "" and word in result.stderr
