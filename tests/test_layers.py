"""The code's dependencies follow the flow in docs/architecture.md."""

import re

import pytest

from support.tools import ROOT

# Each folder may include those in the rows above its own.
LAYERS = [
    ["base"],
    ["protocol", "symbols", "agent"],
    ["model"],
    ["store", "query", "import"],
    ["heap", "session"],
    ["collect", "export", "fetch"],
    ["benchmarks", "watch"],
    ["fleet"],
    ["server"],
    ["cli"],
]
RANK = {folder: rank for rank, row in enumerate(LAYERS) for folder in row}


def folder_of(path):
    return path.removeprefix("diaghost/").split("/")[0]


def includes(folder):
    """(file, the folder that it includes from), other than its own."""
    files = [*(ROOT / folder).rglob("*.[ch]"), *(ROOT / "diaghost" / folder).rglob("*.[ch]")]
    assert files
    return {(file.name, folder_of(header)) for file in files
            for header in re.findall(r'#include "(.+/dh-.+)"', file.read_text()) if folder_of(header) != folder}


def test_every_folder_has_its_place():
    assert {path.name for path in (ROOT / "diaghost").iterdir()} <= set(RANK)


@pytest.mark.parametrize("folder", RANK)
def test_a_folder_includes_only_what_lies_beneath_it(folder):
    assert [(file, other) for file, other in includes(folder) if RANK[other] >= RANK[folder]] == []


@pytest.mark.parametrize("folder", ["collect", "import", "heap"])
def test_what_feeds_the_model_asks_no_query(folder):
    assert [(file, other) for file, other in includes(folder) if other == "query"] == []
