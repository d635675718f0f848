"""Loaded before a Python program, to report what py-spy cannot see. dh-runtime-log.h describes the log."""

from __future__ import annotations

import _thread
import atexit
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Iterable

    Place = tuple[str, str, int]  # function, file, line

FOLDER = os.path.dirname(__file__)
TOOLS = set(os.environ.get("DIAGHOST_TOOLS", "").split(", "))
ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\0": " "})
MEMORY_DEPTH = 32
PR_SET_PTRACER = 0x59616D61


class Log:
    def __init__(self) -> None:
        self.fd = os.open(f"{FOLDER}/log-{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.inode = os.fstat(self.fd).st_ino
        self.lock = _thread.RLock()  # type: ignore[attr-defined]
        self.lines: list[str] = []
        self.stacks: dict[tuple[int, Place], int] = {}
        self.has_ended = False
        self.add("begin")

    def add(self, *fields: object) -> None:
        if not self.has_ended:
            self.lines.append("\t".join([str(field).translate(ESCAPES) for field in fields]))

    def flush(self) -> None:
        with self.lock:
            lines = self.lines[:]
            del self.lines[: len(lines)]
            try:
                # A daemon closes every descriptor, and the number may then be one of its own files.
                if lines and os.fstat(self.fd).st_ino == self.inode:
                    os.write(self.fd, ("\n".join(lines) + "\n").encode(errors="replace"))
            except OSError:
                self.has_ended = True

    def stack(self, places: Iterable[Place], stack: int = 0) -> int:
        with self.lock:
            for place in places:
                if (stack, place) not in self.stacks:
                    self.stacks[stack, place] = len(self.stacks) + 1
                    self.add("stack", stack, *place)
                stack = self.stacks[stack, place]
        return stack

    def frame_stack(self, frame: FrameType | None) -> int:
        places = []
        while frame is not None:
            if frame.f_code.co_filename != __file__:
                places.append((frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno or 0))
            frame = frame.f_back
        return self.stack(reversed(places))


class Memory:
    """Turns tracemalloc's snapshots into changes. It only knows what is alive at each."""

    def __init__(self) -> None:
        import _tracemalloc

        self.tracer = _tracemalloc
        self.alive: dict[int, tuple[int, int]] = {}
        self.functions: dict[str, dict[int, str]] = {}
        self.due = 0.0
        self.tracer.stop()
        self.tracer.start(MEMORY_DEPTH)
        if "allocations" in TOOLS:
            log.add("note", "shortLivedObjects", "tracemalloc tells only what is alive, so objects that came and went "
                    "between two of its snapshots are missing from the allocations.")

    def name(self, file: str, line: int) -> str:
        """tracemalloc keeps no function names, so they come from the source."""
        if file not in self.functions:
            self.functions[file] = {}
            try:
                with open(file, "rb") as source:
                    self.learn(compile(source.read(), file, "exec"), self.functions[file])
            except (OSError, SyntaxError, ValueError, Warning):
                pass
        return self.functions[file].get(line) or os.path.basename(file)

    def learn(self, code: CodeType, names: dict[int, str]) -> None:
        import dis

        for _, line in dis.findlinestarts(code):
            if line != code.co_firstlineno or line not in names:
                names[line] = code.co_name
        for inner in code.co_consts:
            if isinstance(inner, type(code)):
                self.learn(inner, names)

    def measure(self) -> dict[int, tuple[int, int]]:
        totals: dict[int, list[Any]] = {}
        for trace in self.tracer._get_traces():
            total = totals.get(id(trace[2]))
            if total is None:
                total = totals[id(trace[2])] = [0, 0, trace]
            total[0] += trace[1]
            total[1] += 1
        alive: dict[int, tuple[int, int]] = {}
        for size, count, (_, _, frames, *depth) in totals.values():
            if all(file != __file__ for file, _ in frames):
                root = log.stack([("[cut stack]", "", 0)]) if depth and depth[0] > len(frames) else 0
                stack = log.stack([(self.name(file, line), file, line) for file, line in reversed(frames)], root)
                known_size, known_count = alive.get(stack, (0, 0))
                alive[stack] = known_size + size, known_count + count
        return alive

    def report(self) -> None:
        started, now = time.thread_time(), time.monotonic_ns()
        alive = self.measure()
        for stack in alive.keys() | self.alive.keys():
            for unit, new, old in zip(("Bytes", "Objects"), alive.get(stack, (0, 0)), self.alive.get(stack, (0, 0))):
                if new != old:
                    log.add("sample", "live" + unit, now, 0, stack, new - old)
                if new > old:
                    log.add("sample", "allocated" + unit, now, 0, stack, new - old)
        self.alive = alive
        self.due = time.monotonic() + 5 * (time.thread_time() - started)


def report_exception(frame: FrameType, error: BaseException) -> None:
    if log.has_ended or isinstance(error, (StopIteration, StopAsyncIteration, GeneratorExit, SystemExit)):
        return
    origin = time.monotonic_ns(), _thread.get_native_id()
    # The import system raises and catches dozens for every module.
    if origin[1] == own_thread or frame.f_code.co_filename.startswith((__file__, "<frozen ")):
        return
    name, stack = type(error).__qualname__, log.frame_stack(frame)
    # str () could run the program's own code.
    message = next((item for item in reversed(error.args) if type(item) is str), "")[:1000]
    log.add("row", "exceptions", *origin, stack, "type", name, "count", 1, "message", message)
    log.add("sample", "exceptions", *origin, log.stack([(name, "", 0)], stack), 1)


def hook_exceptions() -> None:
    """Both hooks fire again in each frame that an exception leaves; only the first has no frames below it."""

    def on_raise(code: CodeType, offset: int, error: BaseException) -> None:
        if error.__traceback__ is None or error.__traceback__.tb_next is None:
            report_exception(sys._getframe(1), error)

    def on_trace(frame: FrameType, event: str, argument: Any) -> Any:
        frame.f_trace_lines = False
        if event == "exception" and argument[2] is not None and argument[2].tb_next is None:
            report_exception(frame, argument[1])
        return on_trace

    if sys.version_info >= (3, 12):
        tool = next(tool for tool in (4, 3, 5, 2) if sys.monitoring.get_tool(tool) is None)
        sys.monitoring.use_tool_id(tool, "diaghost")
        sys.monitoring.register_callback(tool, sys.monitoring.events.RAISE, on_raise)
        sys.monitoring.set_events(tool, sys.monitoring.events.RAISE)
    else:
        import threading

        threading.settrace(on_trace)
        sys.settrace(on_trace)


class Lock:
    """Stands in for threading.Lock, and times the acquisitions that have to wait."""

    make: Any = staticmethod(_thread.allocate_lock)

    def __init__(self) -> None:
        self._lock = self.make()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if not blocking:
            return bool(self._lock.acquire(blocking, timeout))
        if self._lock.acquire(False):
            return True
        start = time.monotonic_ns()
        acquired = self._lock.acquire(True, timeout)
        waited = time.monotonic_ns() - start
        origin = start, _thread.get_native_id(), log.frame_stack(sys._getframe())
        log.add("row", "lockWaits", *origin, "durationMs", waited / 1e6, "lock", f"{type(self).__name__} {id(self):#x}")
        log.add("sample", "lockWait", *origin, waited)
        return bool(acquired)

    __enter__ = acquire

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_lock"), name)


class RLock(Lock):
    make = staticmethod(_thread.RLock)  # type: ignore[attr-defined]


def exists(name: str) -> bool:
    return os.access(os.path.join(FOLDER, name), os.F_OK)


def end() -> None:
    with reporting:
        if memory and not log.has_ended:
            memory.report()
            memory.tracer.stop()
        log.add("end")
        log.has_ended = True
        log.flush()


def watch() -> None:
    global own_thread
    own_thread = _thread.get_native_id()
    log.add("own", own_thread)
    while not log.has_ended and exists("") and not exists("stop"):
        with reporting:
            if memory and not log.has_ended and time.monotonic() >= memory.due:
                memory.report()
        log.flush()
        time.sleep(0.05)
    end()


def begin() -> None:
    global log, memory, reporting
    log, reporting = Log(), _thread.allocate_lock()
    memory = Memory() if TOOLS & {"allocations", "memory"} else None
    if TOOLS - {"cpu", "wall"}:
        _thread.start_new_thread(watch, ())
    else:
        end()


def admit_py_spy() -> None:
    """Yama lets only ancestors read a process, unless it names someone else."""
    if os.access("/proc/sys/kernel/yama", os.F_OK):
        try:
            import ctypes

            ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(int(os.environ["DIAGHOST_RECORDER"])), 0, 0, 0)
        except (ImportError, KeyError, OSError):
            pass


def wait_for_py_spy() -> None:
    deadline = time.monotonic() + 20
    while exists("") and not exists("go") and not exists("stop") and time.monotonic() < deadline:
        time.sleep(0.005)


def load_next_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
    this = sys.modules["_diaghost"] = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


def main() -> None:
    load_next_sitecustomize()
    if exists("stop"):
        return
    if TOOLS & {"cpu", "wall"}:
        admit_py_spy()
    begin()
    if TOOLS & {"cpu", "wall"}:
        wait_for_py_spy()
    if TOOLS - {"cpu", "wall"}:
        atexit.register(end)
        os.register_at_fork(after_in_child=lambda: None if log.has_ended else begin())
    if "contention" in TOOLS:
        import threading

        threading.Lock, threading.RLock = Lock, RLock  # type: ignore[misc,assignment]
    if "exceptions" in TOOLS:
        hook_exceptions()


log: Log
memory: Memory | None
reporting: _thread.LockType
own_thread = 0
main()
