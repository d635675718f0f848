"""Runs tests/programs/heap, which builds a known heap and holds still."""

import os
import signal
import subprocess
from contextlib import contextmanager
from typing import Dict, Iterator, Optional

from support.dotnet import build_project, find_dotnet
from support.tools import PROGRAMS


class HeapProgram:
    def __init__(self, process: subprocess.Popen) -> None:
        self.process = process
        self.pid = process.pid

    def wait_for(self, word: str) -> None:
        """The runtime prints here too, when it writes a dump."""
        assert self.process.stdout is not None
        assert any(line.strip() == word for line in self.process.stdout), f"the program ended before '{word}'"

    def grow(self) -> None:
        self.process.send_signal(signal.SIGUSR1)
        self.wait_for("grown")


@contextmanager
def heap_program(*args: object, env: Optional[Dict[str, str]] = None) -> Iterator[HeapProgram]:
    command = [find_dotnet(), build_project(PROGRAMS / "heap") / "out/heap.dll", *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={**os.environ, **(env or {})}) as process:
        try:
            program = HeapProgram(process)
            program.wait_for("ready")
            yield program
        finally:
            process.terminate()
