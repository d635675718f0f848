"""include/diaghost: spans, counters and pausing, from C, C++ and C#."""

import json
import shutil
import subprocess

import pytest

from support.agent import INCLUDE, PROGRAMS, build_native
from support.dotnet import build_project, find_dotnet

STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")
PROJECT = """<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType>
<TargetFramework>net10.0</TargetFramework><UseAppHost>false</UseAppHost><NuGetAudit>false</NuGetAudit>
<InvariantGlobalization>true</InvariantGlobalization><TreatWarningsAsErrors>true</TreatWarningsAsErrors>
</PropertyGroup></Project>"""


def spans_by_name(run):
    return {row["name"]: row for row in run.table("spans")}


def test_nothing_is_needed_when_nothing_records():
    program = build_native(PROGRAMS / "marks.c", "-std=c99", *STRICT)
    assert json.loads(subprocess.check_output([program])) == {"recording": 0}


@pytest.mark.parametrize("compiler, flags, tools", [("gcc", ("-no-pie", "-fno-pie"), "cpu"),
                                                    ("clang++", ("-xc++",), "cpu,allocations,contention")])
def test_spans_counters_and_pause(trace, compiler, flags, tools):
    run = trace([build_native(PROGRAMS / "marks.c", *STRICT, *flags, compiler=compiler)], tools)
    assert run.truth == {"recording": 1}

    spans = spans_by_name(run)
    load, parse = spans["load"], spans['parse "a"']
    assert set(spans) == {"load", 'parse "a"', "never ended"}
    assert (parse["parent"], load["parent"], load["childCount"]) == (load["id"], None, 1)
    assert load["durationMs"] > parse["durationMs"] >= 90
    assert (load["function"], spans["never ended"]["status"]) == ("main", "unfinished")

    [queue] = [row for row in run.table("counters") if row["name"] == "queue"]
    assert (queue["min"], queue["avg"], queue["max"], queue["last"]) == (1.5, 3, 4.5, 4.5)

    def work(metric, **only):
        return {name.split("(")[0] for name in run.total(metric, **only)} & {"parse", "helper_work", "outside",
                                                                             "unwanted"}

    for metric in ["cpu"] + ["allocatedBytes"] * ("allocations" in tools):
        assert work(metric) == {"parse", "helper_work", "outside"}
        assert work(metric, span=load["id"]) == {"parse", "helper_work"}
        assert work(metric, span=parse["id"]) == {"parse"}

    if "contention" in tools:
        # The release went unseen, so the hold ends with the pause's start: before 200 ms of work.
        between_ms = spans["never ended"]["startMs"] - load["startMs"] - load["durationMs"]
        assert 0 < run.own("lockHeld")["main"] / 1e6 < between_ms - 190


@pytest.mark.slow
def test_the_same_from_csharp(trace, tmp_path):
    source = tmp_path / "marks"
    source.mkdir()
    (source / "marks.csproj").write_text(PROJECT)
    for file in (INCLUDE / "diaghost" / "Diaghost.cs", PROGRAMS / "Marks.cs"):
        shutil.copy(file, source)
    command = [find_dotnet(), build_project(source) / "out" / "marks.dll"]
    assert json.loads(subprocess.check_output(command, cwd=source)) == {"recording": 0}

    run = trace(command, "fileIo,exceptions")
    spans = spans_by_name(run)
    assert run.truth == {"recording": 1}
    assert spans["zahlen €"]["parent"] == spans["order"]["id"]
    assert [row["last"] for row in run.table("counters") if row["name"] == "items"] == [2.5]
    assert run.total("writtenBytes")["Program.Write"] == 200
    assert run.total("writtenBytes", span=spans["order"]["id"])["Program.Write"] == 100
    assert run.own("exceptions") == {"System.FormatException": 1}
