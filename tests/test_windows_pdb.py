"""Windows PDBs: those of the corpus, and native ones linked here by LLVM."""

import json
import random
import re

import pytest

from support.binaries import llvm_frames, output
from support.client import RpcError
from support.tools import PROGRAMS, marked_lines, shared

SOURCE = PROGRAMS / "symbols/nested.cpp"


def link(folder, *flags, target="x86_64"):
    output("clang++", f"--target={target}-pc-windows-msvc", "-O2", "-g", "-gcodeview", *flags, "-c",
           SOURCE, "-o", folder / "app.obj")
    output("lld-link", "/debug", "/entry:main", "/nodefaultlib", "/subsystem:console", "app.obj", cwd=folder)
    return folder / "app.exe"


def frames(host, path, rva):
    return host.call("symbols/lookup", path=path, address=hex(rva))["frames"]


@pytest.mark.parametrize("target", ["x86_64", "i686", "aarch64"])
def test_inline_sites_agree_with_llvm(host, tmp_path, target):
    program = link(tmp_path, target=target)
    base = int(re.search(r"ImageBase: (\w+)", output("llvm-readobj", "--file-headers", program))[1], 16)
    rvas = range(0x1000, 0x1050)
    names = set()
    for rva, expected in zip(rvas, llvm_frames(program, [base + rva for rva in rvas])):
        found = frames(host, program, rva)
        assert found == frames(host, tmp_path / "app.pdb", rva)
        if expected[0]["Line"]:  # of two lines at one address LLVM takes the first, which is not the call's
            assert [frame["line"] for frame in found[:-1]] == [frame["Line"] for frame in expected[:-1]]
        if len(found) == 3:
            weigh, pack, checkout = (marked_lines(SOURCE, mark)[0] for mark in ("WEIGH", "PACK", "CHECKOUT"))
            # Clang 14 writes no line for a call that a function starts with.
            assert [frame["line"] for frame in found] in ([weigh, pack, checkout], [weigh, pack, None])
        names.add(tuple(frame["name"] for frame in found))
    assert ("shop::Cart::weigh", "shop::pack", "shop::checkout") in names


def test_public_symbols_alone(host, tmp_path):
    assert frames(host, link(tmp_path, "-g0"), 0x1001) == [{"name": "shop::checkout", "file": None, "line": None}]


def test_pdb_of_another_build_is_not_used(host, tmp_path):
    program = link(tmp_path).rename(tmp_path / "old.exe")
    link(tmp_path, "-O1")
    assert host.fails("symbols/lookup", path=program, address="0x1000").kind == "notFound"


@pytest.mark.parametrize("name", ["ComplexPdb.pdb", "MixedNativeCLI.pdb", "VBConsApp.pdb"])
def test_corpus(host, name):
    for expected in json.loads(shared("corpus/expected.json").read_text())[f"pdb-msf/{name}"]["lookups"]:
        where = {"address": expected.get("rva"), "token": expected.get("token"), "ilOffset": expected.get("ilOffset")}
        frame = host.call("symbols/lookup", path=shared(f"corpus/pdb-msf/{name}"), **where)["frames"][-1]
        assert frame == {"name": expected["function"], "file": expected["file"], "line": expected["line"]}


def test_inline_sites_of_microsofts_compiler(host):
    """As llvm-pdbutil dumps it, invoke_main covers 0x24 bytes, from 0xEA into its caller."""
    path = shared("corpus/pdb-msf/MixedNativeCLI.pdb")
    chains = [[frame["name"] for frame in frames(host, path, rva)] for rva in range(0x1280, 0x1440)]
    caller = [chain for chain in chains if chain[-1:] == ["__scrt_common_main_seh"]]
    assert [at for at, chain in enumerate(caller) if chain[0] == "invoke_main"] == list(range(0xEA, 0xEA + 0x24))


def test_damaged_files_never_end_the_host(host, tmp_path):
    link(tmp_path)
    data, rng = (tmp_path / "app.pdb").read_bytes(), random.Random(3)
    used = [at for at, byte in enumerate(data) if byte]
    copies = [data[:size] for size in range(40, len(data), 4001)]
    copies += [data[:at] + bytes([rng.randrange(256)]) + data[at + 1:] for at in rng.sample(used, 300)]
    for copy in copies:
        (tmp_path / "damaged.pdb").write_bytes(copy)
        try:
            frames(host, tmp_path / "damaged.pdb", 0x1003)
        except RpcError as error:
            assert error.kind == "badFile"
    assert frames(host, tmp_path / "app.pdb", 0x1003)[-1]["name"] == "shop::checkout"
