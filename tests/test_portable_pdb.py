"""Portable PDBs and assemblies, through symbols/lookup."""

import json
import random
import shutil

import pytest

from support.client import RpcError
from support.dotnet import compile_program, marked_lines
from support.tools import PROGRAMS, shared

SOURCE = PROGRAMS / "Shapes.cs"


def lookup(host, path, token, offset):
    return host.call("symbols/lookup", path=path, token=token, ilOffset=offset)["frames"]


def test_the_corpus_agrees(host):
    expected = json.loads(shared("corpus/expected.json").read_text())
    lookups = [(name, wanted) for name, facts in expected.items() if name.startswith("pdb-portable/")
               for wanted in facts["lookups"]]
    assert lookups
    for name, wanted in lookups:
        [frame] = lookup(host, shared("corpus") / name, wanted["token"], wanted["ilOffset"])
        assert (frame["file"], frame["line"]) == (wanted["file"], wanted["line"]), name
    empty = shared("corpus/pdb-portable/EmptyPdb.pdb")
    assert not any(frame.get("line") for frame in lookup(host, empty, "0x06000001", 0))


@pytest.mark.parametrize("debug, suffix", [("portable", ".dll"), ("portable", ".pdb"), ("embedded", ".dll")])
def test_a_state_machine_has_its_source_name_and_no_hidden_lines(host, debug, suffix):
    path = compile_program(SOURCE, debug=debug).with_suffix(suffix)
    tokens = [token for token in map(hex, range(0x06000001, 0x06000040))
              if [frame["name"] for frame in lookup(host, path, token, 0)] == ["Shapes.Program.Awaiting"]]
    lines = {frame.get("line") or None for token in tokens for offset in range(0, 200, 3)
             for frame in lookup(host, path, token, offset)}
    [hot] = [line for line, name in marked_lines(SOURCE).items() if name == "Awaiting"]
    assert lines == {None, hot - 1, hot, hot + 1}


@pytest.mark.parametrize("debug, suffix", [("portable", ".pdb"), ("embedded", ".dll")])
def test_damaged_files_give_an_answer_or_a_clear_error(host, tmp_path, debug, suffix):
    path = shutil.copy(compile_program(SOURCE, debug=debug).with_suffix(suffix), tmp_path / f"damaged{suffix}")
    whole, chance, kinds = path.read_bytes(), random.Random(1), set()
    for round in range(150):
        data = bytearray(whole if round % 3 else whole[:chance.randrange(len(whole))])
        for _ in range(8 if data else 0):
            data[chance.randrange(min(len(data), 4096))] = chance.choice([0, 0xFF, chance.randrange(256)])
        path.write_bytes(data)
        try:
            lookup(host, path, hex(0x06000001 + round % 20), 12)
            kinds.add("answer")
        except RpcError as error:
            kinds.add(error.kind)
    assert kinds == {"answer", "badFile"}
