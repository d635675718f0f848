"""What `diaghost watch` costs a busy service. With --soak MINUTES, also whether its memory stays flat."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import List, Tuple

from harness import row
from support.recording import Recorded, children, cpu_seconds, folder_bytes, record, recorded_program, running
from support.tools import DIAGHOST

PROBE_HZ = 10_000
SHORT_SECONDS, SLICE_SECONDS = 2, 300
ECHOES = 50_000


def resident_megabytes(pid: int) -> float:
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
    except OSError:
        return 0


def watch(folder: Path, pid: int, seconds: float, *options: str) -> Tuple[float, List[float]]:
    """The CPU seconds of watch with its recorders, and their memory second by second."""
    process = subprocess.Popen([DIAGHOST, "watch", "-o", folder, "--pid", str(pid), "--duration", str(seconds),
                                *options],
                               cwd=folder.parent, stderr=subprocess.DEVNULL)
    memory = []
    while (ended := os.wait4(process.pid, os.WNOHANG))[0] == 0:
        memory.append(sum(map(resident_megabytes, [process.pid, *children(process.pid)])))
        time.sleep(1)
    assert ended[1] == 0
    return ended[2].ru_utime + ended[2].ru_stime, memory


def seconds_per_sample(scratch: Path, sampler: str) -> float:
    """What a sample costs the program itself. At 19 Hz that is far below the noise, so this samples faster."""
    costs = []
    for run in range(3):
        plain = record(scratch / f"plain-{sampler}{run}", "-F", 1, recorded_program(), "work", 0.5)
        probed = record(scratch / f"probed-{sampler}{run}", "-F", PROBE_HZ, "-O", f"sampler={sampler}",
                        recorded_program(), "work", 0.5)
        costs.append((probed.truth["cpu_s"] - plain.truth["cpu_s"]) / probed.summary()["sampleCount"])
    return max(sorted(costs)[1], 0)


def bench_cost(scratch: Path, sampler: str, seconds: float) -> None:
    """A slice lasts five minutes, and starts a recorder. A short and a long run tell that from the steady cost."""
    with running(recorded_program(), "burn", 1e6) as service:
        short, _ = watch(scratch / f"{sampler}-short", service.pid, SHORT_SECONDS, "-O", f"sampler={sampler}")
        before = cpu_seconds(service.pid)
        own, _ = watch(scratch / sampler, service.pid, seconds, "-O", f"sampler={sampler}")
        busy = cpu_seconds(service.pid) - before
    inside = seconds_per_sample(scratch, sampler) * Recorded(scratch / sampler).summary("--since", "1d")["sampleCount"]
    whole_slice = own + max(own - short, 0) / (seconds - SHORT_SECONDS) * (SLICE_SECONDS - seconds)
    share = (whole_slice * seconds / SLICE_SECONDS + inside) / busy
    row(f"`watch` by {sampler}: {seconds:.0f} s measured, and scaled to a slice",
        f"{own * 1000:.0f} ms its own ({short * 1000:.0f} ms in {SHORT_SECONDS} s), "
        f"{inside * 1000:.0f} ms in the service",
        f"the service, {busy:.1f} s of CPU", f"{share:.2%} ({share * busy / seconds:.2%} of a processor)",
        "under 1 %", share < 0.01)


def bench_switches(scratch: Path) -> None:
    """Perf events also cost something at each context switch, whatever the rate. Two processes take turns."""
    command = ["taskset", "-c", "0", str(recorded_program()), "echo", str(ECHOES)]
    extra = sorted(record(scratch / f"echo{run}", "-F", 19, *command).truth["cpu_s"]
                   - json.loads(subprocess.check_output(command))["cpu_s"] for run in range(5))[2] / (2 * ECHOES)
    row("`watch` by perf, each time that a thread sleeps and wakes",
        f"{extra * 1e6:.2f} µs, which is 1 % at {0.01 / max(extra, 1e-9):,.0f} times a second for each processor")


def bench_soak(scratch: Path, minutes: float) -> None:
    folder = scratch / "soak"
    with running(recorded_program(), "service", 1e6) as service:
        own, memory = watch(folder, service.pid, minutes * 60, "--slice", f"{min(minutes * 10, SLICE_SECONDS)}s")
    third = len(memory) // 3
    first, last = (sorted(part)[third // 2] for part in (memory[:third], memory[-third:]))
    row(f"`watch` over {minutes:g} minutes: memory, first third against last", f"{first:.1f} MB, {last:.1f} MB", "",
        f"{last / first:.2f}x", "flat", last < 1.05 * first)
    row("The same: CPU, and disk", f"{own / (minutes * 60):.3%} of a processor, "
        f"{folder_bytes(folder) / minutes * 60 * 24 / 2**20:.0f} MB a day")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="how long each cost is measured; 0 skips that")
    parser.add_argument("--soak", type=float, default=0, metavar="MINUTES")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for each in ("perf", "ptrace") if arguments.seconds else ():
            bench_cost(Path(name), each, arguments.seconds)
        if arguments.seconds:
            bench_switches(Path(name))
        if arguments.soak:
            bench_soak(Path(name), arguments.soak)
