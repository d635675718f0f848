"""Runs tests/programs/heap, which builds a known heap and holds still."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Dict, Iterator, Optional

from support.dotnet import build_project, compile_program, find_dotnet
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
def heap_program(*args: object, env: Optional[Dict[str, str]] = None,
                 dotnet: Optional[Path] = None) -> Iterator[HeapProgram]:
    """`dotnet` is another installation to run it on."""
    source = PROGRAMS / "heap"
    assembly = compile_program(source / "Program.cs", dotnet) if dotnet else build_project(source) / "out/heap.dll"
    command = [dotnet or find_dotnet(), assembly, *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={**os.environ, **(env or {})}) as process:
        try:
            program = HeapProgram(process)
            program.wait_for("ready")
            yield program
        finally:
            # Older runtimes wait for the finalizer that this program blocks.
            process.send_signal(signal.SIGKILL if dotnet else signal.SIGTERM)
