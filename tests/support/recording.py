"""Recording from the command line, and reading the result back, for tests and benchmarks."""

import contextlib
import datetime
import functools
import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional

import pytest

from support.tools import DIAGHOST, PROGRAMS, cache_entry, compile_c, digest, report, run_cli

Json = Dict[str, Any]


def process_state(pid: int) -> Optional[str]:
    """The letter that ps shows, or None for a process that has ended."""
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None
    return None if state in "ZX" else state


def children(pid: int) -> List[int]:
    found: List[int] = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += map(int, path.read_text().split())
    return found


def cpu_seconds(pid: int) -> float:
    """What a process's clock says that it has used."""
    return time.clock_gettime(~pid << 3 | 2)


@contextlib.contextmanager
def running(*command: object, ready: bool = True, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """A program that is killed afterwards. With `ready`, it has printed its first line."""
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            assert process.stdout and (not ready or process.stdout.readline())
            yield process
        finally:
            process.kill()


class Recorded:
    """A session folder, or a folder of slices, as `diaghost report` shows it."""

    def __init__(self, folder: Path, truth: Optional[Json] = None) -> None:
        self.folder, self.truth = folder, truth or {}

    def report(self, view: str, *options: object) -> Json:
        return report(self.folder, "--view", view, *options)

    def summary(self, *options: object) -> Json:
        return self.report("summary", *options)

    def diagnostics(self) -> List[str]:
        return [each["code"] for each in self.summary()["diagnostics"]]

    def seconds(self, *options: object, column: str = "total") -> Dict[str, float]:
        """Seconds by function; the whole is under "*"."""
        result = self.report("functions", "--limit", 5000, *options)
        by_name = {"*": result["total"] / 1e9}
        for row in result["rows"]:
            by_name[row["name"]] = by_name.get(row["name"], 0) + row[column] / 1e9
        return by_name

    def shares(self, *options: object, column: str = "total") -> Dict[str, float]:
        seconds = self.seconds(*options, column=column)
        return {name: value / seconds["*"] for name, value in seconds.items()}


def record(folder: Path, *arguments: object, **options: Any) -> Recorded:
    """Runs `diaghost record`. The truth is the last line that the program printed, if that is JSON."""
    result = run_cli("record", "-o", folder, *arguments, **{"cwd": folder.parent, **options})
    last = result.stdout.splitlines()[-1] if result.stdout else ""
    return Recorded(folder, json.loads(last) if last.startswith("{") else None)


def folder_bytes(folder: Path) -> int:
    return sum(os.path.getsize(path) for path in folder.rglob("*") if path.is_file())


@functools.lru_cache
def recorded_program() -> Path:
    """tests/programs/recorded.c, built on first use."""
    source = PROGRAMS / "recorded.c"
    with cache_entry(f"recorded-{digest(source.read_text())}") as folder:
        folder.mkdir(exist_ok=True)
        return folder / "recorded" if (folder / "recorded").exists() else compile_c(source, folder)


@functools.lru_cache
def require_sampler(name: str) -> None:
    checks = json.loads(run_cli("doctor", "--json").stdout)["checks"]
    if not next(check["works"] for check in checks if check["id"] == name):
        pytest.skip(f"this system refuses {name}")


def unshare(*kinds: str) -> List[str]:
    """The start of a command that runs in new namespaces. Skips the test where that is not allowed."""
    command = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), *kinds]
    if subprocess.run([*command, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system refuses new namespaces")
    return command


def manifests(folder: Path, kind: str = "slice") -> List[Json]:
    """Of the finished sessions that watch wrote, the oldest first."""
    found = []
    for path in folder.glob("*/session.json"):
        with contextlib.suppress(OSError):
            found.append({**json.loads(path.read_text()), "path": path.parent})
    return sorted((each for each in found if each["state"] == "stopped" and each["tags"].get("watch") == kind),
                  key=start_of)


def start_of(manifest: Json) -> datetime.datetime:
    return datetime.datetime.fromisoformat(manifest["startedAt"].replace("Z", "+00:00"))


@contextlib.contextmanager
def watching(folder: Path, *arguments: object) -> Iterator[None]:
    with subprocess.Popen([DIAGHOST, "watch", "-o", folder, *map(str, arguments)], cwd=folder.parent) as watch:
        try:
            yield
        finally:
            watch.terminate()
    assert watch.returncode == 0
