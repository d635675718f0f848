"""Hot lines through the Language Server Protocol, and how they follow edits."""

import random

import pytest

from support.client import Client
from support.samples import Place, Sample, write_session
from support.tools import DIAGHOST

TEXT = """void first (void)
{
  spin (); /* 😀 */
}

void second (void)
{
  spin ();
}

int main (void)
{
  first ();
  second ();
}
"""
LINES = TEXT.splitlines(keepends=True)


class Editor:
    def __init__(self, client, folder):
        self.client, self.path = client, folder / "100%é.c"
        self.document = {"uri": self.path.as_uri()}
        self.path.write_text(TEXT)
        main, first, second = (lambda line, name=name: Place(name, self.path, line)
                               for name in ("main", "first", "second"))
        self.folder = write_session(folder / "session", [Sample([main(13), first(3)], 75e6, 1),
                                                         Sample([main(14), second(8)], 25e6, 2)], folder)

    def open(self):
        self.session = self.client.open(self.folder)
        self.client.notify("textDocument/didOpen", textDocument={**self.document, "text": self.path.read_text()})
        return self

    def edit(self, lines):
        self.client.notify("textDocument/didChange", textDocument=self.document,
                           contentChanges=[{"text": "".join(lines)}])

    def hints(self, **params):
        hints = self.client.call("textDocument/inlayHint", textDocument=self.document, **params)
        return {hint["position"]["line"] + 1: hint["label"] for hint in hints}

    def totals(self):
        lines = self.client.call("profile/hotLines", session=self.session, file=self.path)["lines"]
        return {line["line"]: line["total"] / 1e6 for line in lines}


@pytest.fixture
def editor(client, tmp_path):
    return Editor(client, tmp_path).open()


def test_hints_hover_and_lenses(editor):
    client, document = editor.client, editor.document
    assert editor.hints() == {3: "75.0% self", 8: "25.0% self", 13: "75.0% total", 14: "25.0% total"}
    assert list(editor.hints(range={"start": {"line": 5}, "end": {"line": 9}})) == [8]
    first = client.call("textDocument/inlayHint", textDocument=document)[0]
    assert first["position"]["character"] == len(LINES[2].rstrip().encode("utf-16-le")) // 2
    assert "75.0% self (75.0 ms)" in client.call("textDocument/hover", textDocument=document,
                                                 position={"line": 2})["contents"]["value"]
    assert client.call("textDocument/hover", textDocument=document, position={"line": 4}) is None
    assert [lens["command"]["title"] for lens in client.call("textDocument/codeLens", textDocument=document)] == [
        "first: 75.0% self", "second: 25.0% self", "main: 100.0% total"]


def test_moved_lines_keep_their_numbers_and_changed_lines_lose_them(editor):
    editor.edit(["// new\n"] * 2 + LINES)
    assert editor.totals() == {5: 75, 10: 25, 15: 75, 16: 25}
    editor.edit(LINES[5:10] + LINES[:5] + LINES[10:])
    assert editor.totals() == {3: 25, 8: 75, 13: 75, 14: 25}
    editor.edit(LINES[:7] + ["  spin (2);\n"] + LINES[8:])
    assert editor.totals() == {3: 75, 13: 75, 14: 25}
    editor.edit([line.replace("  ", "\t").replace("\n", "\r\n") for line in LINES])
    assert editor.totals() == {3: 75, 8: 25, 13: 75, 14: 25}
    editor.edit([])
    assert editor.totals() == editor.hints() == {}
    editor.client.notify("textDocument/didClose", textDocument=editor.document)
    assert len(editor.totals()) == 4


def test_edits_made_since_the_recording(client, tmp_path):
    editor = Editor(client, tmp_path)
    editor.path.write_text("\ufeff#include <a.h>\n" + TEXT)
    editor.session = client.open(editor.folder)
    assert editor.totals() == {4: 75, 9: 25, 14: 75, 15: 25}
    assert client.call("source/get", session=editor.session, file=editor.path, line=8)["line"] == 9


def test_random_insertions_never_lose_or_misplace_a_line(editor):
    rng = random.Random(1)
    for _ in range(100):
        lines = list(enumerate(LINES, 1))
        for n in range(rng.randrange(8)):
            lines.insert(rng.randrange(len(lines) + 1), (None, f"new {n}\n"))
        editor.edit(text for _, text in lines)
        was = {3: 75, 8: 25, 13: 75, 14: 25}
        assert editor.totals() == {now: was[then] for now, (then, _) in enumerate(lines, 1) if then in was}


def test_hints_follow_the_session_shown_and_end_with_it(tmp_path):
    with Client(DIAGHOST, tmp_path, capabilities={"workspace": {"inlayHint": {"refreshSupport": True}}}) as client:
        editor = Editor(client, tmp_path).open()
        client.call("workspace/showSession", session=editor.session, filter={"startMs": 2})
        assert editor.hints() == {8: "100.0% self", 14: "100.0% total"}
        client.call("session/close", session=editor.session)
        assert editor.hints() == {}
        assert len(client.notifications("workspace/inlayHint/refresh")) == 3
        assert not client.notifications("workspace/codeLens/refresh")


def test_without_the_recorded_text_a_changed_file_gets_no_misplaced_lines(editor, tmp_path):
    editor.client.call("session/save", session=editor.session, path=tmp_path / "bare")
    editor.folder = tmp_path / "bare"
    editor.path.write_bytes(TEXT.replace("\n", "\r\n").encode())
    assert len(editor.open().totals()) == 4
    editor.path.write_text("#include <a.h>\n" + TEXT)
    result = editor.client.call("profile/hotLines", session=editor.open().session, file=editor.path)
    assert result["stale"] and result["lines"] == []
