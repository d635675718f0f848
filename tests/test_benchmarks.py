"""Finding benchmarks and reading their history, and running them with the real BenchmarkDotNet."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.client import Client, RpcError
from support.dotnet import find_dotnet
from support.tools import DIAGHOST, PROGRAMS, marked_lines, run_cli, wait_until

PROJECT = '<Project><ItemGroup><PackageReference Include="BenchmarkDotNet" /></ItemGroup></Project>'
SLOW_LINE = "for (int i = 0; i < 100000; i++) sum = sum * 31 + i; // HOT"

TRICKY = r'''using BenchmarkDotNet.Attributes;
// [Benchmark] public void InLineComment() { }
namespace One.Two
{
    /* [Benchmark]
       public void InBlockComment() { } */
    [MemoryDiagnoser]
    public sealed class Outer<T>(int size) : Base("{") where T : class
    {
        const string A = "[Benchmark] public void InString() { \" }";
        const string B = @"C:\"" [Benchmark] void InVerbatim() {\";
        string C => $"{(size > 0 ? "}" : $@"{{")}[Benchmark] void InHole() {{ {size:#'0}";
        string D = """"
            """ [Benchmark] public void InRaw() { {
            """";
        char[] quotes = ['"', '\'', '{'];
        public int Size { get; set; } = Make(() => { return 1; });

        [Benchmark] public void Plain() { int[] a = [Benchmark]; if (true) { } }
        [Arguments(1, "]"), BenchmarkDotNet.Attributes.BenchmarkAttribute(Description = "a)")]
        public Task<(int, int)> Qualified(int a, string b) => Run(a);
        [BenchmarkCategory("x")] public void OnlyCategory() { }
        [Other(nameof(Benchmark))] public void OnlyMentioned() { }
#if false
        [Benchmark] public void Disabled() { it's }
#else
        [Benchmark]
        public (int, long) Tuple() => (1, 2);
#endif
        #region it's
        public record class Inner
        {
            [Benchmark(Baseline = true)]
            [Arguments(1)]
            public int @Größe(int x) => x;
        }
        #endregion
        [Benchmark] public void Last() { }
    }
}
class Global { Entry record; [Benchmark] public void Run() { } }
'''
FOUND = [
    ("One.Two.Outer.Plain", 19),
    ("One.Two.Outer.Qualified", 21),
    ("One.Two.Outer.Tuple", 28),
    ("One.Two.Outer+Inner.Größe", 35),
    ("One.Two.Outer.Last", 38),
    ("Global.Run", 41),
]


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def listed(client):
    return [(one["id"], one["line"]) for one in client.call("benchmark/list")["benchmarks"]]


def lenses_of(client, path, text):
    client.notify(
        "textDocument/didOpen", textDocument={"uri": path.as_uri(), "languageId": "csharp", "version": 1, "text": text}
    )
    lenses = client.call("textDocument/codeLens", textDocument={"uri": path.as_uri()})
    client.notify("textDocument/didClose", textDocument={"uri": path.as_uri()})
    return lenses


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_comments_and_strings_hold_no_benchmarks(client, tmp_path, encoding, newline):
    write(tmp_path / "A.csproj", PROJECT, encoding)
    write(tmp_path / "deep/Tricky.cs", TRICKY.replace("\n", newline), encoding)
    assert listed(client) == FOUND


def test_text_that_is_being_typed(client, tmp_path):
    write(tmp_path / "A.csproj", PROJECT)
    for end in range(0, len(TRICKY), 7):
        write(tmp_path / f"Cut{end}.cs", TRICKY[:end])
    found = client.call("benchmark/list", limit=100000)["benchmarks"]
    assert {(one["id"], one["line"]) for one in found} == set(FOUND)


def test_only_projects_that_reference_the_package(client, tmp_path):
    source = "namespace N; class %s { [Benchmark] void M() { } }"
    for folder, name in [
        ("direct", "Direct"),
        ("direct/nested", "Nested"),
        ("direct/obj", "Generated"),
        ("shared/a", "Shared"),
        ("commented", "Commented"),
        ("loose", "Loose"),
    ]:
        write(tmp_path / folder / "B.cs", source % name)
    write(tmp_path / "direct/A.csproj", PROJECT)
    write(tmp_path / "direct/nested/A.csproj", "<Project/>")
    write(tmp_path / "shared/Directory.Build.props", PROJECT)
    write(tmp_path / "shared/a/A.csproj", "<Project/>")
    write(tmp_path / "commented/A.csproj", f"<!-- {PROJECT} -->")
    assert listed(client) == [("N.Direct.M", 1), ("N.Shared.M", 1)]
    assert lenses_of(client, tmp_path / "commented/B.cs", source % "Commented") == []


def test_lenses_follow_the_editor(client, tmp_path):
    write(tmp_path / "A.csproj", PROJECT)
    lenses = lenses_of(client, write(tmp_path / "B.cs", ""), "\nclass C\n{\n  [Benchmark]\n  public void M() { }\n}")
    assert [
        (lens["range"]["start"]["line"], lens["command"]["title"], lens["command"]["arguments"][0]["benchmark"])
        for lens in lenses
    ] == [(1, "Run benchmarks", "C"), (4, "Run benchmark", "C.M"), (4, "Profile this benchmark", "C.M")]
    offered = client.server["capabilities"]["executeCommandProvider"]["commands"]
    assert {lens["command"]["command"] for lens in lenses} <= set(offered)
    assert client.fails("workspace/executeCommand", **lenses[1]["command"]).kind == "notFound"


def test_running_needs_trust(tmp_path):
    write(tmp_path / "A.csproj", PROJECT)
    write(tmp_path / "B.cs", TRICKY)
    with Client(DIAGHOST, tmp_path, trusted=False) as client:
        assert listed(client) == FOUND
        assert {client.fails(method, benchmark="Plain").kind for method in ("benchmark/run", "benchmark/profile")} == {
            "untrusted"
        }
    assert not (tmp_path / "obj").exists()


def test_changes_in_the_history(client, tmp_path):
    def result(mean, error, parameters="N=1", job="Short"):
        return {
            "benchmark": "C.M",
            "project": "A.csproj",
            "parameters": parameters,
            "job": job,
            "meanNs": mean,
            "errorNs": error,
        }

    results = [
        result(100, 3),
        result(900, 1, "N=2"),
        result(5000, None, job="Dry"),
        result(104, 4),
        result(110, 3),
        result(55, 3),
        result(1000, None, job="Dry"),
    ]
    write(tmp_path / ".diaghost/benchmarks/history.json", json.dumps({"version": 1, "results": results}), "utf-8-sig")
    runs = client.call("benchmark/history", benchmark="M", parameters="N=1")["results"][::-1]
    assert [(run["change"] and round(run["change"], 3), run["significant"]) for run in runs] == [
        (None, False),
        (None, False),
        (0.04, False),
        (0.058, True),
        (-0.5, True),
        (-0.8, False),
    ]
    assert runs[2]["changeErrorNs"] == 5
    assert "-50.0 %, beyond the error" in run_cli("bench", "history", cwd=tmp_path).stdout
    assert json.loads(run_cli("bench", "history", "--json", cwd=tmp_path).stdout)["count"] == 7


def test_a_damaged_history_is_never_overwritten(client, tmp_path):
    write(tmp_path / "A.csproj", PROJECT)
    write(tmp_path / "B.cs", TRICKY)
    history = write(tmp_path / ".diaghost/benchmarks/history.json", '{"version": 1, "results": [{"bench')
    assert "history.json is damaged" in client.fails("benchmark/run").message
    assert history.read_text().endswith('"bench') and listed(client) == FOUND


@pytest.fixture(scope="module")
def source(workspace):
    """The workspace is a git repository with the project, restored from NuGet."""
    find_dotnet()
    shutil.copytree(PROGRAMS / "benchmarks", workspace, dirs_exist_ok=True)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Start"],
    ):
        subprocess.run(["git", *command], cwd=workspace, check=True, capture_output=True)
    return workspace / "Sums.cs"


@pytest.mark.slow
def test_parameters_and_failures_out_of_process(source, workspace):
    done = run_cli("bench", "run", "Buffers", "--job", "dry", "--json", cwd=workspace, status=2)
    reply = json.loads(done.stdout)
    [note] = reply["notes"]
    assert "Runtime=.NET 8.0" in note and "Main" not in note and note in done.stderr
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=workspace, text=True).strip()
    assert [(one["benchmark"], one["parameters"], one["allocatedBytes"]) for one in reply["results"]] == [
        ("Demo.Buffers.Allocate", "Size=8", 32),
        ("Demo.Buffers.Allocate", "Size=1000", 1024),
    ]
    assert {(one["job"], one["inProcess"], one["commit"], one["dirty"]) for one in reply["results"]} == {
        ("Dry", False, commit, False)
    }
    assert [one["benchmark"] for one in reply["failures"]] == ["Demo.Buffers.Fail"] * 2
    assert "on purpose" in done.stderr
    listing = json.loads(run_cli("bench", "list", "--json", cwd=workspace).stdout)["benchmarks"]
    assert [one["results"] for one in listing] == [[], reply["results"], []]


@pytest.mark.slow
def test_build_errors_are_diagnostics_and_a_lens_runs(host, source):
    text = source.read_text()
    source.write_text(text.replace("// SLOWER", "sum += missing;"))
    failure = host.fails("benchmark/run", benchmark="Add")
    source.write_text(text)
    [diagnostic] = host.wait_for("textDocument/publishDiagnostics", lambda params: params["uri"] == source.as_uri())[
        "diagnostics"
    ]
    assert (diagnostic["code"], diagnostic["range"]["start"]) == (
        "CS0103",
        {"line": marked_lines(source, "SLOWER")[0] - 1, "character": 15},
    )
    assert failure.kind == "buildFailed" and "'missing'" in failure.message

    main = source.with_name("Program.cs")
    main.write_text(main.read_text().replace("/* CONFIGURE */", ".WithOptions(ConfigOptions.DisableLogFile)"))
    command = lenses_of(host, source, text)[1]["command"]
    [result] = host.call(
        "workspace/executeCommand",
        command=command["command"],
        arguments=[{**command["arguments"][0], "inProcess": True}],
    )["results"]
    assert (result["benchmark"], result["job"], result["allocatedBytes"]) == ("Demo.Sums.Add", "Short", 0)
    assert result["meanNs"] > 0 and result["errorNs"] > 0 and result["stdDevNs"] > 0
    host.wait_for(
        "textDocument/publishDiagnostics", lambda params: params == {"uri": source.as_uri(), "diagnostics": []}
    )
    shown = host.wait_for("window/showMessage", lambda params: params["message"].startswith("Demo.Sums.Add: "))
    assert "that the Main of Sums builds was not used" in shown["message"] and "jobs" not in shown["message"]
    host.wait_for("benchmark/didChange")


@pytest.mark.slow
def test_a_long_history_is_split_and_nothing_lost(source, workspace):
    folder = workspace / ".diaghost/benchmarks"
    old = [{"benchmark": "Old.One", "meanNs": index} for index in range(10000)]
    write(folder / "history.json", json.dumps({"version": 1, "results": old}))
    run_cli("bench", "run", "Buffers.Allocate", "--job", "dry", "--in-process", cwd=workspace)
    [archive] = folder.glob("history-*.json")
    archived, kept = (json.loads(path.read_text())["results"] for path in (archive, folder / "history.json"))
    assert archived + kept[:-2] == old and len(kept) == 5000 and kept[-1]["parameters"] == "Size=1000"


@pytest.mark.slow
def test_a_profile_has_only_measured_iterations(host, source):
    source.write_text(source.read_text().replace("// SLOWER", SLOW_LINE))
    n_results = host.call("benchmark/history")["count"]
    profiled = host.call("benchmark/profile", benchmark="Sums.Add")
    lines = host.call("profile/hotLines", session=profiled["session"], file=profiled["file"])["lines"]
    assert max(lines, key=lambda line: line["self"])["line"] == marked_lines(source)[0]
    assert marked_lines(source, "SETUP")[0] not in [line["line"] for line in lines]
    functions = host.functions(profiled["session"])
    assert not [name for name in functions if "Prepare" in name or "OverheadAction" in name or "Pilot" in name]
    assert host.call("benchmark/history")["count"] == n_results


@pytest.mark.slow
def test_cancelling_ends_every_process(host, source, workspace):
    def working_folder(process):
        try:
            return os.readlink(process / "cwd")
        except OSError:
            return ""

    def processes():
        return [path for path in Path("/proc").glob("[0-9]*") if working_folder(path).startswith(str(workspace))]

    n_results, n_lines = host.call("benchmark/history")["count"], len(host.notifications("benchmark/output"))
    request = host.send("benchmark/run", benchmark="Buffers.Allocate", job="Medium")
    wait_until(
        lambda: any("// start dotnet" in params["text"] for params in host.notifications("benchmark/output")[n_lines:])
    )
    assert processes()
    host.notify("$/cancelRequest", id=request)
    with pytest.raises(RpcError) as failure:
        host.result(request)
    assert failure.value.code == -32800
    wait_until(lambda: not processes(), "the processes to end", timeout=20)
    assert host.call("benchmark/history")["count"] == n_results
