"""A query over 1,000 simulated hosts, on two ClickHouse shards on this machine; and what a slice costs to push."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from harness import interleave, measure, row
from support.clickhouse import CLUSTER, cluster, environment
from support.recording import Recorded, running
from support.tools import DIAGHOST, run_cli

SLICE_SECONDS = 300
SLICE_SAMPLES = 19 * SLICE_SECONDS  # of one busy thread
RECORDED_SECONDS = 3
SERVICE = """
import argparse, ast, dis, inspect, io, json, pickle, re
print(flush=True)
text = inspect.getsource(argparse)
while True:
    tree = pickle.loads(pickle.dumps(ast.parse(text)))
    dis.dis(compile(tree, "", "exec"), file=io.StringIO())
    json.loads(json.dumps(sorted(re.findall(r"\\w+", ast.dump(tree)))))
"""

# Each copy is a whole slice of another host, with the real one's stacks at other seconds.
MULTIPLY = """
INSERT INTO bench.diaghost_samples
SELECT expires_day, expires_ms, cityHash64(n),
    (toUInt64({end}) - {length} * (intDiv(n, {hosts}) + 1)) * 1000 AS begin, begin + {length} * 1000,
    toString(n % {hosts}), ['fleet=simulated', concat('version=', toString(n % 10))], metric, unit,
    arrayMap(i -> toUInt32(intDiv(begin, 1000) + cityHash64(i, n) % {length}), range(length(seconds))),
    arraySort(s -> cityHash64(s, n), stacks), weights, counts
FROM (SELECT * FROM bench.diaghost_samples WHERE has(tags, 'fleet=real'))
ARRAY JOIN arrayMap(i -> i + {first}, range(100)) AS n
"""


def main(scratch: Path, n_hosts: int, n_slices: int) -> None:
    with running("/usr/bin/python3", "-c", SERVICE) as service:
        run_cli("watch", "-o", scratch / "slices", "--pid", service.pid, "--duration", RECORDED_SECONDS, "--tag",
                "fleet=real",
                "-F", SLICE_SAMPLES // RECORDED_SECONDS, "-O", "runtime=native")
    n_samples = Recorded(scratch / "slices").summary("--since", "1h")["sampleCount"]

    with cluster(scratch, 2) as shards:
        os.environ.update(environment(shards, "bench"))
        run_cli("fleet", "init", "--cluster", CLUSTER)
        push = measure([DIAGHOST, "fleet", "push", scratch / "slices"])

        def stored(table: str) -> int:
            statement = f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table LIKE '{table}'"
            return sum(int(shard.sql(statement)) for shard in shards)

        row(f"Pushing a slice of CPython with {n_samples:,} samples",
            f"{push.cpu * 1000:.0f} ms of CPU; its stacks and "
            f"places take {(stored('%stacks%') + stored('%places%')) / 1024:.0f} KB, once a day for all hosts")
        now = shards[0].sql("SELECT toUInt32(now())")
        for first in range(0, n_hosts * n_slices, 100):
            shards[0].sql(MULTIPLY.format(end=now, length=SLICE_SECONDS, hosts=n_hosts, first=first))
        row("Samples in ClickHouse", f"{stored('%samples%') / (n_hosts * n_slices) / 1024:.0f} KB a slice")

        for title, tag in (("all", "fleet=simulated"), ("a tenth", "version=3")):
            command = [DIAGHOST, "fleet", "query", "--tag", tag, "--json"]
            summary = json.loads(subprocess.check_output(command, cwd=scratch))
            [cost] = interleave(command, cwd=scratch)
            row(f"A query over {title} of {n_hosts:,} hosts: {summary['info']['slices']} slices, "
                f"{summary['sampleCount']:,} samples", f"{cost.wall:.2f} s, {cost.megabytes:.0f} MB in the client")
        [cost] = interleave([DIAGHOST, "fleet", "tags"], cwd=scratch)
        row(f"The tags of {n_hosts:,} hosts", f"{cost.wall:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1000, help="a multiple of 100")
    parser.add_argument("--slices", type=int, default=3, help="of five minutes, for each host")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), arguments.hosts, arguments.slices)
