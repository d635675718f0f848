"""The agent in .NET: calls, files, and exact allocations."""

import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.agent import ALL_TOOLS, PROGRAMS, workload
from support.dotnet import build_project, compile_program, find_dotnet


def program(name):
    return [find_dotnet(), compile_program(PROGRAMS / f"{name}.cs")]


def test_calls_match_the_workload(trace):
    run = trace([*workload(), "cpu", "1"], "cpu,calls")
    rows = run.calls()
    for name in ("Sixty", "Thirty", "Ten"):
        assert rows[f"Workload.Cpu.{name}"]["calls"] == run.truth["rounds"]
    assert all(row["minNs"] <= row["avgNs"] <= row["maxNs"] for row in rows.values())  # Sleeper never returns
    assert {row["module"] for row in rows.values()} == {"workload.dll"}
    assert rows["Workload.Cpu.Sixty"]["type"] == "Workload.Cpu"
    assert rows["Workload.Cpu.Sixty"]["file"].endswith("CpuWorkloads.cs")

    sampled = run.request("profile/functions", filter={"metric": "cpu"}, search="Cpu.Sixty")["rows"]
    assert sampled[0]["function"] == rows["Workload.Cpu.Sixty"]["function"]


def test_inlining_tail_calls_and_exceptions(trace):
    run = trace(program("Calls"), "calls")
    paths = {path.replace("Shop.Program.", ""): calls for path, calls in run.paths("callCount").items()}
    calls = {name.replace("Shop.Program.", ""): row["calls"] for name, row in run.calls().items()}
    assert (calls["IsEven"], calls["IsOdd"], calls["Same"], calls["Recover"]) == (501, 500, 2, 21)
    assert paths["Main/Loop"] == paths["Main/Mix"] == 1
    assert paths["Main/Loop/Tiny"] == 300000

    # A tail call takes its caller's place.
    assert paths["Main/IsOdd"] == 500

    assert paths["Main/Survive/Rethrow"] == paths["Main/Survive/Recover"] == 20
    assert paths["Main/Survive/Rethrow/PassThrough/CleanUp/Fail"] == 20
    assert paths["Main/Survive/Rethrow/PassThrough/PassThrough (lambda)/Fail"] == 20


def test_filters_reach_the_framework(trace):
    run = trace(program("Calls"), "calls", callsInclude="Shop.*,System.Int32.Parse", callsExclude="*.Tiny,*.Rethrow")
    paths = run.paths("callCount")
    assert paths["Shop.Program.Main/System.Int32.Parse"] == 1
    assert paths["Shop.Program.Main/Shop.Program.Survive/Shop.Program.PassThrough"] == 20
    assert "Shop.Program.Tiny" not in run.calls()


def test_files_match_the_workload(trace):
    run = trace([*workload(), "fileio", "0.5"], "fileIo")
    known, files = run.truth, {row["path"]: row for row in run.table("files")}
    row = files[known["path"]]
    assert (row["writes"], row["writtenBytes"]) == (known["writes"], known["bytes_written"])
    assert (row["reads"], row["readBytes"]) == (known["reads"], known["bytes_read"])
    assert run.total("writtenBytes")["Workload.FileIo.WriteFile"] == known["bytes_written"]
    assert run.total("readBytes", labels={"file": known["path"]})["Workload.Program.Main"] == known["bytes_read"]
    assert not [path for path, row in files.items() if row["kind"] == "socket"]


def test_exact_allocations_match_the_workload(trace):
    run = trace([*workload(), "alloc", "0.5"], "allocations", exactAllocations=True)
    for name, known in run.truth["sites"].items():
        site = f"Workload.Alloc.{name}"
        assert run.total("allocatedObjects")[site] == known["objects"]
        assert run.total("allocatedBytes")[site] == known["bytes"]
    small = run.truth["sites"]["MakeSmall"]
    [row] = [row for row in run.table("allocations") if row["type"] == small["type"]]
    assert (row["objects"], row["accuracy"]) == (small["objects"], "exact")


@pytest.mark.slow
def test_what_each_collection_freed(trace):
    run = trace(program("Objects"), "allocations,gc", env={"DOTNET_GCgen0size": "4000000"}, exactAllocations=True)

    def freed(collection):
        return {row["type"]: (row["objects"], row["function"])
                for row in run.table("gcFreed", where={"gc": run.truth[collection]})}

    assert freed("blocking")["Brief"] == (3000, "Program.MakeBrief")
    assert freed("background")["Aged"] == (200000, "Program.MakeAged")
    assert not {"Aged", "Kept"} & set(freed("blocking")) and "Kept" not in freed("background")
    assert run.total("liveObjects")["Kept"] == 1500
    assert "System.Collections.Generic.List`1[Kept]" in run.own("liveObjects")


@pytest.mark.slow
def test_a_web_service_behaves_the_same(launch, client, tmp_path):
    service = [find_dotnet(), build_project(PROGRAMS.parent / "shop") / "out" / "Shop.dll"]
    paths = [f"/orders/{number}" for number in range(1, 31)] + ["/report/20", "/archive"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(url):
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(lambda path: opener.open(url.strip() + path).read(), paths))

    with subprocess.Popen([*service, tmp_path / "plain.db"], stdout=subprocess.PIPE, text=True) as plain:
        try:
            expected = ask(plain.stdout.readline())
        finally:
            plain.kill()

    run = launch([*service, tmp_path / "traced.db"], ALL_TOOLS + ",gc,async", exactAllocations=True)
    url = client.wait_for("session/output", lambda params: "http://" in params["text"])["text"]
    assert ask(url) == expected
    run.request("session/stop")

    assert run.calls()["Shop.Service.Checksum"]["calls"] == 30
    files = {row["path"]: row for row in run.table("files")}
    assert files[str(tmp_path / "traced.db")]["writtenBytes"] > 0
    answered = [row for path, row in files.items() if path.startswith(f"tcp {url.strip()[len('http://'):]} -> ")]
    assert len(answered) == len(paths) and all(row["readBytes"] > 0 < row["writtenBytes"] for row in answered)
