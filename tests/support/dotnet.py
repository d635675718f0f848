"""Builds the .NET programs that tests and benchmarks run, once each, into a cache."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Callable, Dict, Iterable, Optional

from support.tools import cache_entry, conda_tool, digest, require

QUIET = {"DOTNET_NOLOGO": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1"}


def find_dotnet() -> Path:
    return Path(require("dotnet")).resolve()


def older_dotnet(version: str) -> Path:
    """The dotnet command of an older runtime, from conda-forge."""
    return conda_tool(f"dotnet-{version}", f"dotnet-runtime={version}") / "lib/dotnet/dotnet"


def _run(*command: object, cwd: Optional[Path] = None) -> None:
    result = subprocess.run([str(word) for word in command], cwd=cwd, env={**os.environ, **QUIET},
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout


def _cached(name: str, inputs: Iterable[bytes], make: Callable[[Path], None]) -> Path:
    """A folder that `make` has filled. It is never moved, since PDBs hold absolute paths."""
    with cache_entry(f"dotnet-{name}-{digest(*inputs)}") as folder:
        if not (folder / ".built").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / ".built").touch()
    return folder


def build_project(source: Path, verb: str = "build") -> Path:
    """A copy of the project folder `source`, with its Release build in out/."""
    dotnet = find_dotnet()
    files = sorted(path for path in source.rglob("*")
                   if path.is_file() and path.relative_to(source).parts[0] not in ("bin", "obj", "out"))

    def make(folder: Path) -> None:
        for path in files:
            copy = folder / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes())
        _run(dotnet, verb,  "-c", "Release", "-o", "out", "--disable-build-servers", cwd=folder)

    return _cached(source.name, [path.read_bytes() for path in files], make)


def _newest(paths: Iterable[Path]) -> Path:
    return max(paths, key=lambda path: [int(part) for part in path.name.split("-")[0].split(".")])


def runtime_folder(dotnet: Path) -> Path:
    """The newest shared runtime of the installation that `dotnet` belongs to."""
    return _newest((dotnet.parent / "shared" / "Microsoft.NETCore.App").iterdir())


def compile_program(source: Path, dotnet: Optional[Path] = None, debug: str = "portable",
                    folder: Optional[Path] = None) -> Path:
    """The .dll of one C# file, compiled against the runtime of `dotnet`, which needs no reference pack.
    It goes in the cache, or in the new `folder`."""
    compiler = _newest((find_dotnet().parent / "sdk").glob("[0-9]*")) / "Roslyn" / "bincore" / "csc.dll"
    runtime = runtime_folder(dotnet or find_dotnet())

    def make(folder: Path) -> None:
        _run(find_dotnet(), compiler, "-nologo", "-optimize", "-unsafe", f"-debug:{debug}",
             f"-out:{folder / source.stem}.dll", *(f"-r:{path}" for path in runtime.glob("System*.dll")), source)
        options = {"framework": {"name": "Microsoft.NETCore.App", "version": runtime.name},
                   "configProperties": {"System.Globalization.Invariant": True}}
        (folder / f"{source.stem}.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))

    if folder is not None:
        folder.mkdir()
        make(folder)
    inputs = [source.read_bytes(), f"{source} {runtime} {debug}".encode()]
    return (folder or _cached(source.stem, inputs, make)) / f"{source.stem}.dll"


def install_tool(name: str) -> Path:
    """A .NET tool from NuGet, such as dotnet-trace."""
    dotnet = find_dotnet()
    return _cached(name, [], lambda folder: _run(dotnet, "tool", "install", name, "--tool-path", folder)) / name


def marked_lines(source: Path, mark: str = "// HOT") -> Dict[int, str]:
    """The numbers of the lines that end in the mark, each with the words after it."""
    return {number: line.split(mark)[1].strip()
            for number, line in enumerate(source.read_text().splitlines(), 1)
            if mark in line and not line.lstrip().startswith("//")}
