"""What other tools say about ELF files, and stacks as tuples."""

import json
import re
import subprocess

from support.tools import require


def output(*command, **options):
    return subprocess.run([require(command[0]), *map(str, command[1:])], check=True, stdout=subprocess.PIPE, text=True,
                          **options).stdout


def build_id(path):
    return re.search(r"Build ID: (\w+)", output("readelf", "-n", path))[1]


def section(path, name):
    """Its address, offset and size."""
    found = re.search(rf" {re.escape(name)} +\w+ +(\w+) (\w+) (\w+)", output("readelf", "-SW", path))
    return [int(number, 16) for number in found.groups()]


def addresses_in(path, part):
    """Every address of the first function whose linker name contains `part`."""
    start, size = re.search(rf"^(\w+) (\w+) [tT] \S*{re.escape(part)}", output("nm", "-S", path), re.M).groups()
    return range(int(start, 16), int(start, 16) + int(size, 16))


def llvm_frames(path, addresses):
    replies = output("llvm-symbolizer", "--output-style=JSON", "-e", path,
                     input="".join(f"{a:#x}\n" for a in addresses))
    return [json.loads(reply)["Symbol"] for reply in replies.splitlines()]


def stacks(client, session, **filter):
    """The self weight of each stack, as a tuple of names from the root."""
    paths, weights = {}, {}
    for bar in client.call("profile/flameGraph", session=session, filter=filter, widthPx=8000, limit=100000)["bars"]:
        paths[bar["id"]] = paths.get(bar["parent"], ()) + (bar["name"],)
        if bar["self"]:
            weights[paths[bar["id"]]] = bar["self"]
    return weights


def codes(summary):
    return {diagnostic["code"] for diagnostic in summary["diagnostics"]}
