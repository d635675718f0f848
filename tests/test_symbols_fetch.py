"""`diaghost symbols fetch`, against a server of the test's own on loopback."""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.binaries import addresses_in, build_id, codes, output, section
from support.client import Client
from support.perf_data import PerfData
from support.tools import DIAGHOST, PROGRAMS, compile_c, report, run_cli, shared


@pytest.fixture
def server():
    """Serves `files`, by path: bytes, or a status. It notes each path in `asked`."""
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.asked.append(self.path)
            found = httpd.files.get(self.path, 404)
            body = found if isinstance(found, bytes) else b""
            self.send_response(200 if isinstance(found, bytes) else found)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.asked, httpd.url = {}, [], f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture(autouse=True)
def empty_store(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    proxies = [name for name in os.environ if name.lower().endswith("_proxy")]
    for name in ["DEBUGINFOD_URLS", "DIAGHOST_SYMBOL_SERVERS", *proxies]:
        monkeypatch.delenv(name, raising=False)


class Stripped:
    """A stripped program, its debug file's contents, and a trace with one sample in `sort_for`."""

    def __init__(self, folder, *flags):
        self.path = compile_c(PROGRAMS / "symbols/spin.c", folder, *flags)
        self.id, address = build_id(self.path), addresses_in(self.path, "sort_for")[0]
        text_address, text_offset, _ = section(self.path, ".text")
        output("objcopy", "--only-keep-debug", self.path, folder / "debug")
        output("strip", self.path)
        self.debug = (folder / "debug").read_bytes()
        (folder / "debug").unlink()
        trace = PerfData()
        trace.mmap(1, 0x10000, 0x10000, self.path, build_id=self.id)
        trace.sample(2, 0x10000 + address - text_address + text_offset)
        self.trace = trace.write(folder / "trace")


def top(path):
    return report(path)["rows"][0]


def saved(trace):
    with Client(DIAGHOST, trace.parent) as client:
        return client.call("session/save", session=client.open(trace), path=trace.parent / "saved")["path"]


@pytest.mark.parametrize("route", ["/buildid/{}/debuginfo", "/_.debug/elf-buildid-sym-{}/_.debug"])
def test_a_saved_session_gains_names(server, tmp_path, monkeypatch, route):
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    program = Stripped(tmp_path)
    server.files[route.format(program.id)] = program.debug
    folder = saved(program.trace)
    assert top(folder)["name"].startswith("spin+0x") and server.asked == []

    assert run_cli("symbols", "fetch", folder).stdout.split() == ["fetched", str(program.path)]
    assert top(program.trace)["name"] == "sort_for"  # its cached index is made anew

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another-machine"))
    program.path.unlink()
    assert top(folder)["name"] == "sort_for" and top(folder)["line"]
    with Client(DIAGHOST, tmp_path) as client:
        assert codes(client.call("session/open", path=folder)) == set()
    assert "No module" in run_cli("symbols", "fetch", folder).stdout


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_an_open_session_whose_program_is_gone(server, tmp_path, linker):
    program = Stripped(tmp_path, f"-fuse-ld={linker}", "-Wl,--build-id=sha1")
    program.path.unlink()
    server.files[f"/buildid/{program.id}/debuginfo"] = program.debug
    with Client(DIAGHOST, tmp_path) as client:
        session = client.open(saved(program.trace))
        assert list(client.functions(session)) == ["[unknown]"]
        result = client.call("symbols/fetch", session=session, servers=[server.url + "/"])
        assert [module["status"] for module in result["modules"]] == ["fetched"] and not result["reopen"]
        assert list(client.functions(session)) == ["sort_for"]


def test_a_windows_profile_gains_names_from_its_pdb(server, tmp_path):
    """samply leaves bare addresses in its files, with the name and id of each module's PDB."""
    pdb_id = "32A799D915BC42BF882777B0484531DB1"
    server.files[f"/app.pdb/{pdb_id}/app.pdb"] = shared("corpus/pdb-msf/MixedNativeCLI.pdb").read_bytes()
    (tmp_path / "profile.json").write_text(json.dumps({
        "meta": {"interval": 1, "startTime": 0, "preprocessedProfileVersion": 48, "version": 24, "product": "app"},
        "libs": [{"name": "app.exe", "path": "C:\\app.exe", "debugName": "app.pdb", "breakpadId": pdb_id}],
        "threads": [{
            "name": "app", "pid": "1", "tid": 1, "stringArray": ["0x13b0"],
            "resourceTable": {"length": 1, "lib": [0]}, "funcTable": {"length": 1, "name": [0], "resource": [0]},
            "frameTable": {"length": 1, "func": [0], "address": [0x13b0]},
            "stackTable": {"length": 1, "frame": [0], "prefix": [None]},
            "samples": {"length": 1, "stack": [0], "time": [0]}}]}))
    folder = saved(tmp_path / "profile.json")
    assert "fetched" in run_cli("symbols", "fetch", folder, "--server", server.url).stdout
    for path in (folder, tmp_path / "profile.json"):
        assert {row["name"]: row["line"] for row in report(path)["rows"]}["__scrt_common_main_seh"] == 279


def test_failures_keep_nothing(server, tmp_path):
    (tmp_path / "other").mkdir()
    program, other = Stripped(tmp_path), Stripped(tmp_path / "other", "-O1")
    fetch = ("symbols", "fetch", program.trace, "--server")

    assert "--server" in run_cli(*fetch[:-1], status=2).stderr
    assert "http" in run_cli(*fetch, "file:///", status=2).stderr
    assert "not found" in run_cli(*fetch, server.url).stdout
    for reply, word in ((other.debug, "another build"), (b"<html>", "damaged"), (503, "503")):
        server.files[f"/buildid/{program.id}/debuginfo"] = reply
        assert word in run_cli(*fetch, server.url, status=2).stderr
    assert [path for path in (tmp_path / "cache/diaghost/symbols").rglob("*") if path.is_file()] == []

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert "Cannot reach" in run_cli(*fetch, url, status=2).stderr
        server.files[f"/buildid/{program.id}/debuginfo"] = program.debug
        assert "fetched" in run_cli(*fetch, url, "--server", server.url).stdout
