"""What the agent's tests share: their programs, and a recording seen through the protocol."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Dict, List, Sequence, Set

from support import tools
from support.client import Client
from support.dotnet import build_project, find_dotnet

INCLUDE = tools.ROOT / "include"
PROGRAMS = tools.PROGRAMS / "agent"
ALL_TOOLS = "cpu,counters,allocations,contention,exceptions,fileIo,activities,calls"
PAGE = 10000

Row = Dict[str, Any]


def build_native(source: Path, *flags: str, compiler: str = "gcc") -> Path:
    """The program or library of one source file, from the cache."""
    command = [tools.require(compiler), "-O2", "-g", "-pthread", f"-I{INCLUDE}", *flags, source]
    key = tools.digest(command, source.read_bytes(), (INCLUDE / "diaghost" / "diaghost.h").read_bytes())
    with tools.cache_entry(f"agent-{source.stem}-{key}") as folder:
        if not (folder / source.stem).exists():
            folder.mkdir(exist_ok=True)
            subprocess.run([*command, "-o", folder / source.stem], check=True)
    return folder / source.stem


def truth(*flags: str) -> Path:
    return build_native(tools.shared("workloads/native/truth.c"), *flags)


def cases() -> Path:
    return build_native(PROGRAMS / "cases.c", "-O1", "-fno-builtin", "-rdynamic", "-finstrument-functions")


def workload() -> List[Path]:
    return [find_dotnet(), build_project(tools.shared("workloads/dotnet")) / "out" / "workload.dll"]


def parent_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[1])


class Run:
    """A session. Keyword arguments are the members of a filter."""

    def __init__(self, client: Client, summary: Row, output: str = "") -> None:
        self.client, self.summary, self.output = client, summary, output
        self.pid = summary.get("pid", 0)

    @property
    def truth(self) -> Row:
        return json.loads(self.output.splitlines()[-1])

    @property
    def diagnostics(self) -> Set[str]:
        return {each["code"] for each in self.summary["diagnostics"]}

    def request(self, method: str, **params: Any) -> Row:
        return self.client.call(method, session=self.summary["session"], **params)

    def thread_id(self, name: str) -> str:
        return next(thread["id"] for thread in self.summary["threads"] if thread["name"] == name)

    def table(self, name: str, **only: Any) -> List[Row]:
        return self.request("table/rows", table=name, filter=only, limit=PAGE)["rows"]

    def calls(self) -> Dict[str, Row]:
        return {row["name"]: row for row in self.table("calls")}

    def _weights(self, column: str, metric: str, only: Row) -> Dict[str, float]:
        rows = self.request("profile/functions", filter={"metric": metric, **only}, limit=PAGE)["rows"]
        return {row["name"]: row[column] for row in rows if row[column] != 0}

    def own(self, metric: str, **only: Any) -> Dict[str, float]:
        return self._weights("self", metric, only)

    def total(self, metric: str, **only: Any) -> Dict[str, float]:
        return self._weights("total", metric, only)

    def paths(self, metric: str) -> Dict[str, float]:
        """The self weight of each path, as "main/caller/callee", without what calls main."""
        weights: Dict[str, float] = {}
        waiting: List[Any] = [(None, "")]
        while waiting:
            node, caller = waiting.pop()
            for row in self.request("profile/callTree", filter={"metric": metric}, node=node, limit=PAGE)["rows"]:
                if row.get("parent") == node:
                    path = row["name"] if row["name"] == "main" or node is None else f"{caller}/{row['name']}"
                    weights[path] = weights.get(path, 0) + row["self"]
                    waiting += [(row["id"], path)] * (row["childCount"] > 0)
        return {path: weight for path, weight in weights.items() if weight != 0}


class Steps:
    """Drives `cases steps`, which does nothing until it is told to."""

    def __init__(self, folder: Path) -> None:
        self.pipe, self.n_taken = folder / "steps", 0
        os.mkfifo(self.pipe)
        self.command: Sequence[object] = [cases(), "steps", self.pipe]

    def _send(self, line: str) -> None:
        def try_to_send() -> int:
            try:
                pipe = os.open(self.pipe, os.O_WRONLY | os.O_NONBLOCK)
            except OSError:
                return 0
            with os.fdopen(pipe, "w") as stream:
                return stream.write(line)

        tools.wait_until(try_to_send, "the program to listen", timeout=60)

    def take(self, amount: int, runs_children: bool = True) -> None:
        self._send(f"{amount} {int(runs_children)}\n")
        self.n_taken += 1
        tools.wait_until(Path(f"{self.pipe}.{self.n_taken}").exists, "the step")

    def end(self) -> None:
        self._send("0 0\n")
