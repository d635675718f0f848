"""The docs, the man page, the completions and the examples agree with the program."""

import os
import re
import shlex
import subprocess
from functools import cache
from pathlib import Path

import pytest

from support.tools import DIAGHOST, PROGRAMS, ROOT, compile_c, marked_lines, require, run_cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ON_PATH = {**os.environ, "PATH": f"{Path(DIAGHOST).parent}:{os.environ['PATH']}"}


@cache
def complete(*words):
    done = subprocess.run([ROOT / "packaging/complete", DIAGHOST, *words], capture_output=True, text=True)
    return done.stdout.split()


@cache
def options_of(*command):
    return set(re.findall(r"(?<= )--?[A-Za-z][a-z-]*", run_cli(*command, "--help").stdout))


def unknown_options(words):
    """Those of `diaghost WORDS` that its help lacks. What follows a recorded program is that program's."""
    command = words[:2] if words[0] == "fleet" else words[:1]
    for word in words[len(command):]:
        if word == "--" or (word.startswith("./") and words[0] == "record"):
            return
        if re.match("--?[A-Za-z]", word) and word.split("=")[0] not in options_of(*command):
            yield word


def test_the_docs_use_only_commands_and_options_that_exist():
    lines = [line for page in PAGES for line in re.findall(r"(?:^|`)diaghost ([a-z][^`\n]*)", page.read_text(), re.M)]
    examples = [shlex.split(line, comments=True) for line in lines if " -" in line or line.split()[0] in complete("")]
    assert len(examples) > 50
    assert [words for words in examples if words[0] not in complete("") or any(unknown_options(words))] == []


def test_no_link_is_dead():
    def leads_somewhere(page, link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        headings = re.findall("^#+ (.*)", target.read_text(), re.M) if anchor and target.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        return anchor in anchors if anchor else target.exists()

    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())]
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []
    assert {page.name for page in PAGES[1:]} <= {Path(link).name for page, link in links if page == PAGES[0]}


def test_the_man_page_has_every_command():
    text = re.sub(r"\\f.", " ", (ROOT / "packaging/diaghost.1").read_text().split(".SH COMMANDS")[1].split(".SH")[0])
    entries = [(re.search(r"\w+(?=\s)", entry[4:])[0], entry.replace("\\-", "-")) for entry in text.split(".TP")[1:]]
    assert {command for command, _ in entries} == set(complete(""))
    for command in complete(""):
        own = " ".join(entry for name, entry in entries if name == command)
        assert set(complete(command, "")) <= set(re.findall(r"\w+", own))
        assert set(re.findall("(?<= )--?[a-z-]+", own)) <= options_of(command)


def test_completions(tmp_path):
    assert complete("fleet", "") == ["init", "push", "tags", "query", "prune"]
    assert complete("report", "") == complete("heap", "types", "") == []
    assert "--cluster" in complete("fleet", "init", "--")
    assert "cpu,fileIo" in complete("record", "--tools", "cpu,")
    for command, option in (("report", "--view"), ("export", "--format"), ("bench", "--job")):
        line = re.search(f"{option}=.*", run_cli(command, "--help").stdout)[0]
        assert complete(command, option, "") and all(value in line for value in complete(command, option, ""))

    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    assert "--pid" in complete("record", str(program), "--") and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("shell, script, command", [
    ("bash", "diaghost.bash", '. ./script; COMP_WORDS=(diaghost fleet pr); COMP_CWORD=2; _diaghost; echo $COMPREPLY'),
    ("zsh", "_diaghost", 'compadd() { echo ${(M)@:#pr*}; }; words=(diaghost fleet pr); CURRENT=3; . ./script'),
    ("fish", "diaghost.fish", 'source script; complete -C "diaghost fleet pr"'),
])
def test_each_shell_completes(shell, script, command, tmp_path):
    text = (ROOT / "packaging" / script).read_text()
    (tmp_path / "script").write_text(text.replace("@COMPLETE@", str(ROOT / "packaging/complete")))
    done = subprocess.run([require(shell), "-c", command], cwd=tmp_path, env={**ON_PATH, "HOME": str(tmp_path)},
                          capture_output=True, text=True)
    assert done.stdout == "prune\n", done.stderr


def test_the_example_client(tmp_path):
    def run(*words):
        return subprocess.run([ROOT / "examples/client.py", *words], cwd=tmp_path, env=ON_PATH, capture_output=True,
                              text=True)

    source = compile_c(PROGRAMS / "page-phases.c", tmp_path, "-O1").with_suffix(".c")
    done = run("./page-phases", "400", "100")
    places = [line.split(": ")[0] for line in done.stdout.splitlines()]
    assert places[:2] == [f"{source}:{line}" for line in marked_lines(source)]
    assert done.returncode == 0 and "finished" in done.stderr

    done = run("./absent")
    assert done.returncode == 1 and "./absent" in done.stderr
