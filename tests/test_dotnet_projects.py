"""Projects as targets, and the SDK's own commands under the profiler."""

import os
import shutil

import pytest

from support.client import Client
from support.dotnet import QUIET, find_dotnet
from support.tools import DIAGHOST, PROGRAMS, ROOT, report, run_cli

pytestmark = pytest.mark.slow
find_dotnet()

SPIN = "Shapes.Program.Spin"
PROJECT = (ROOT / "examples/dotnet/WordCount.csproj").read_text().replace("<Nullable>enable</Nullable>", "")
SETTINGS = """\ufeff{
  // Editors allow comments and trailing commas here.
  "profiles": {
    "IIS Express": { "commandName": "IISExpress" },
    "busy": { "commandName": "Project", "commandLineArgs": "spin 150", },
    "echo": {
      "commandName": "Project",
      "commandLineArgs": "echo \\"two words\\" it's C:\\\\dir // /*,}*/ a\\fb",
      "workingDirectory": "$(ProjectDir)Properties",
      "applicationUrl": "http://127.0.0.1:5005",
      "environmentVariables": { "SHAPE": "round %DOTNET_LAUNCH_PROFILE%" }
    }
  }
}""".replace("\n", "\r\n")


@pytest.fixture(scope="module")
def project(workspace):
    folder = workspace / "my project"
    (folder / "Properties").mkdir(parents=True)
    (folder / "Properties/launchSettings.json").write_text(SETTINGS)
    shutil.copy(PROGRAMS / "Shapes.cs", folder)
    (folder / "Shapes.csproj").write_text(PROJECT)
    return folder / "Shapes.csproj"


def start(host, path, **project):
    return host.wait_stopped(host.call("session/start", target={"project": {"path": path, **project}})["session"])


@pytest.fixture(scope="module")
def recorded(host, project):
    return start(host, project.parent)["session"]


def test_the_program_is_profiled_and_not_the_build(host, project, recorded):
    functions = host.functions(recorded)
    assert functions[SPIN]["file"] == str(project.parent / "Shapes.cs")
    assert not [row for row in functions.values() if row["module"].startswith(("Microsoft.Build", "Microsoft.CodeAn"))]


def test_a_launch_profile_gives_arguments_folder_and_environment(host, project):
    assert start(host, project, launchProfile="echo")["stdout"].split("\n")[1:-2] == [
        "args=echo|two words|it's|C:\\dir|//|/*,}*/|a\fb", f"cwd={project.parent}/Properties", "SHAPE=round echo",
        "ASPNETCORE_URLS=http://127.0.0.1:5005"]


def test_an_unknown_profile_names_the_known_ones(host, project):
    error = host.fails("session/start", target={"project": {"path": project, "launchProfile": "IIS Express"}})
    assert '"busy", "echo"' in error.message


@pytest.mark.parametrize("settings, kind", [
    ("[" * 100_000, "badFile"), ("/*" * 200_000, "badFile"), ('"' + '\\"' * 200_000, "badFile"),
    (" " * 2_000_000, "tooLarge"),
    ('{"profiles": {"a": {"commandName": {}}, "b": 1, "c": {"commandName": null}}}', "notFound")], ids=range(5))
def test_bad_launch_settings_are_refused(host, tmp_path, settings, kind):
    (tmp_path / "lone.cs").touch()
    (tmp_path / "lone.run.json").write_text(settings)
    target = {"project": {"path": tmp_path / "lone.cs", "launchProfile": "a"}}
    assert host.fails("session/start", target=target).kind == kind


def test_building_needs_trust(project, tmp_path):
    with Client(DIAGHOST, tmp_path, trusted=False) as host:
        assert host.fails("session/start", target={"project": {"path": project}}).kind == "untrusted"


def test_build_errors_are_reported(host, tmp_path):
    assert "no .NET project" in host.fails("session/start", target={"project": {"path": tmp_path}}).message
    (tmp_path / "Broken.csproj").write_text(PROJECT)
    (tmp_path / "Broken.cs").write_text("\nMissing();\n")
    error = host.fails("session/start", target={"project": {"path": tmp_path}})
    assert error.kind == "buildFailed"
    assert error.message.count(f"{tmp_path}/Broken.cs(2,1): error CS0103") == 1


def test_a_lone_source_file_builds_and_an_iterator_is_one_function(tmp_path):
    (tmp_path / "lone.cs").write_text("""
        long sum = 0;
        for (int i = 0; i < 10_000_000; i++)
            foreach (int one in One())
                sum += one;
        [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
        static IEnumerable<int> One() { yield return 1; }""")
    run_cli("record", "-o", tmp_path / "session", "-F", 4000, tmp_path / "lone.cs",
            env={**os.environ, "XDG_DATA_HOME": str(tmp_path), "DOTNET_TieredPGO": "0"})
    names = [row["name"] for row in report(tmp_path / "session", "--limit", 10000)["rows"]]
    assert names.count("Program.Main.One") == 1


def test_dotnet_run_does_not_hang_and_its_program_is_profiled(host, project, recorded):
    stopped = host.record(find_dotnet(), "run", "-c", "Release", "--no-build", "--no-launch-profile", "spin", 150,
                          cwd=project.parent, env=QUIET, frequencyHz=250)
    assert stopped["exitCode"] == 0, stopped
    assert host.functions(stopped["session"])[SPIN]["self"] > 80e6


def test_a_test_project_runs_its_tests(tmp_path):
    folder = shutil.copytree(PROGRAMS / "unit-tests", tmp_path / "unit-tests")
    done = run_cli("record", "-o", tmp_path / "session", "-F", 250, folder)
    assert "Passed!" in done.stdout
    assert report(tmp_path / "session", "--search", "BusyTests.Spins")["rows"][0]["total"] > 0
