"""A server's answers, whole and damaged, from a stand-in on loopback."""

import http.server
import random
import socket
import struct
import threading

import pytest

from support.client import Client, RpcError
from support.tools import DIAGHOST


def text(value):
    return bytes([len(value)]) + value.encode()


def place(hash, name):
    function = text(name) + text("/bin/app") + b"\0" + text("/src/a.c") + struct.pack("<II", 1, 0)
    return struct.pack("<Q", hash) + function + text("/src/a.c") + struct.pack("<I", 7)


# In the order of the queries: the extent, the metrics, their sums, the stacks, the places.
ANSWERS = [struct.pack("<4Q", 2, 1, 1_000_000, 1_600_000), text("cpu") + text("nanoseconds"),
           struct.pack("<QIdQ", 11, 0, 3e6, 3) + struct.pack("<QIdQ", 12, 59, 1e6, 1),
           struct.pack("<QB2Q", 11, 2, 22, 21) + struct.pack("<QBQ", 12, 1, 21), place(21, "main") + place(22, "leaf")]


@pytest.fixture
def ask(tmp_path):
    pending = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + (pending.pop(0) if pending else b""))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server, Client(DIAGHOST, tmp_path) as client:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()

        def run(answers, first_url=""):
            pending[:] = answers
            summary = client.call("fleet/open", url=f"{first_url}http://127.0.0.1:{server.server_port}",
                                  since="1970-01-01T00:00:00Z")
            return summary, client.call("profile/functions", session=summary["session"])["rows"]
        yield run
        server.shutdown()


def test_whole_answers(ask):
    summary, rows = ask(ANSWERS)
    assert (summary["durationMs"], summary["sampleCount"]) == (600_000, 4)
    assert [(row["name"], row["self"], row["total"]) for row in rows] == [("leaf", 3e6, 3e6), ("main", 1e6, 4e6)]


def test_a_missing_place_is_counted(ask):
    summary, rows = ask([*ANSWERS[:4], place(21, "main")])
    assert [each["code"] for each in summary["diagnostics"]] == ["missingFromFleet"] and rows[0]["name"] == "[unknown]"


def test_the_server_that_answers_decides(ask):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{closed.getsockname()[1]},"
        assert ask(ANSWERS, down)[0]["sampleCount"] == 4
        with pytest.raises(RpcError) as refusal:
            ask([bytes(32)], down)
    assert refusal.value.kind == "notFound"


def test_damaged_answers_open_or_fail_clearly(ask):
    chance, n_refused = random.Random(1), 0
    for _ in range(120):
        answers = [bytearray(answer) for answer in ANSWERS]
        damaged = chance.choice(answers)
        at = chance.randrange(len(damaged))
        damaged[at:] = b"" if chance.random() < 0.4 else chance.choice([b"\xff", b"\x7f", b"\0"]) + damaged[at + 1:]
        try:
            ask(answers)
        except RpcError as error:
            assert error.kind in ("io", "notFound")
            n_refused += 1
    assert 0 < n_refused < 120
