"""Where the tests find diaghost, their inputs, and the programs that they run beside it."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DIAGHOST = str(Path(os.environ.get("DIAGHOST", ROOT / "build/diaghost")).resolve())
PROGRAMS = ROOT / "tests/programs"
SHARED = ROOT.parent / "shared"
CACHE = Path.home() / ".cache/diaghost-tests"


def shared(path):
    """A file of the corpus or the workloads, which lie beside the checkout. Skips the test without it."""
    if not (SHARED / path).exists():
        pytest.skip(f"../shared/{path} is absent", allow_module_level=True)
    return SHARED / path


def require(program):
    """A program on PATH. Skips the test without it."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed", allow_module_level=True)


@contextmanager
def cache_entry(name):
    """A path in the cache, for one process at a time to make."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield CACHE / name


def conda_tool(name, *packages):
    """The prefix of a conda-forge environment with `packages` (by default `name`), installed on first use."""
    with cache_entry(name) as prefix:
        if not (prefix / "conda-meta/history").exists():
            subprocess.run([require("micromamba"), "create", "-q", "-y", "-p", prefix, "--override-channels",
                            "-c", "conda-forge", *(packages or [name])], check=True, stdout=subprocess.DEVNULL)
    return prefix


def compile_c(source, folder, *flags, compiler="cc", name=None):
    """Copies the source into `folder`, so that it lies in that workspace, and builds it there at -O2."""
    source, folder = Path(source), Path(folder)
    copy = folder / source.name
    if copy != source:
        shutil.copyfile(source, copy)
    program = folder / (name or source.stem)
    subprocess.run([compiler, "-O2", "-g", "-pthread", copy, "-o", program, *flags], check=True)
    return program


def marked_lines(source, mark="HOT"):
    return [number for number, line in enumerate(Path(source).read_text().splitlines(), 1) if mark in line]


def run_cli(*args, status=0, memory_cap=None, **options):
    """Runs diaghost, checks its exit status unless that is None, and returns the finished process."""
    cap = ["prlimit", f"--data={memory_cap}"] if memory_cap else []
    done = subprocess.run([*cap, DIAGHOST, *map(str, args)], capture_output=True, text=True, errors="replace",
                          **{"timeout": 180, **options})
    assert status is None or done.returncode == status, done.stderr
    assert not any(word in done.stderr for word in ("CRITICAL", "Sanitizer", "runtime error")), done.stderr
    return done


def report(path, *args, **options):
    """The result of `diaghost report --json`."""
    return json.loads(run_cli("report", path, "--json", *args, **options).stdout)


def is_sanitized():
    return re.search(b"__[at]san_init", Path(DIAGHOST).read_bytes()) is not None


def memory_kib(pid, figure):
    """A figure of the process's status, such as RssAnon or VmHWM."""
    return int(re.search(rf"{figure}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def wait_until(condition, what="the condition", timeout=120):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def digest(*texts):
    """A short key for the cache."""
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:12]
