"""Version 6 traces whose contents are known."""

import struct
import uuid
from pathlib import Path

from .nettrace import RUNDOWN, SAMPLER, Trace, fields, method, sized, utf16, varint

GUID = uuid.UUID("01234567-89ab-cdef-0123-456789abcdef")

# Each field's name, type, bytes, and how it must be shown.
EVERY_TYPE = [
    ("yes", b"\x03", struct.pack("<I", 1), "true"),
    ("no", b"\x1a", b"\0", "false"),
    ("letter", b"\x04", "é".encode("utf-16-le"), '"é"'),
    ("i8", b"\x05", b"\xff", "-1"),
    ("u16", b"\x08", b"\xff\xff", "65535"),
    ("i64", b"\x0b", struct.pack("<q", -2**63), str(-2**63)),
    ("u64", b"\x0c", b"\xff" * 8, str(2**64 - 1)),
    ("single", b"\x0d", struct.pack("<f", 0.5), "0.5"),
    ("double", b"\x0e", struct.pack("<d", -2.25), "-2.25"),
    ("guid", b"\x11", GUID.bytes_le, str(GUID)),
    ("text", b"\x12", utf16("𝄞 <b>"), '"𝄞 <b>"'),
    ("list", b"\x13\x09", struct.pack("<H10i", 10, *range(10)), "[0, 1, 2, 3, 4, 5, 6, 7, ... 2 more]"),
    ("zigzag", b"\x14", varint(599), "-300"),
    ("varint", b"\x15", varint(2**40), str(2**40)),
    ("pair", b"\x16\x06\x02\x00", b"\x07\x09", "[7, 9]"),
    ("utf8", b"\x13\x17", sized("naïve".encode()), '"naïve"'),
    ("point", b"\x01" + fields([("x", b"\x07"), ("y", b"\x07")]), struct.pack("<hh", 3, -4), "{x=3 y=-4}"),
    ("near", b"\x18\x06", struct.pack("<HH", 0, 2), "[5, 6]"),
]


def sampled(path: Path, pointer_size: int = 8) -> Path:
    """Two processes with other code at the same addresses, sampled every 2 ms, and named only at the end.
    The first works 6 times and waits 4; the second computes 10 times. 3 events are lost."""
    trace = Trace(pointer_size)
    first, second = trace.thread(10, 11, "main"), trace.thread(20, 21, "other")
    sample = trace.type(SAMPLER, 0)
    listed = trace.type(RUNDOWN, 144, version=1)
    custom = trace.type("My-Source", 7, "Everything", [(name, kind) for name, kind, _, _ in EVERY_TYPE])
    managed, external = struct.pack("<I", 2), struct.pack("<I", 1)

    inner, waiting = trace.stack([0x2010, 0x1010]), trace.stack([0x3010, 0x1010])
    trace.events([(2000 * i, first, sample, managed, inner) for i in range(6)]
                 + [(2000 * i, second, sample, managed, inner) for i in range(10)])
    trace.lose(first, 3)
    trace.events([(2000 * i, first, sample, external, waiting) for i in range(6, 10)], compressed=False)
    trace.sequence_point(20000)

    trace.block(99, b"a kind of block that is yet to be invented")
    payload = b"".join(data for _, _, data, _ in EVERY_TYPE) + b"\5\6"
    trace.events([(21000, first, custom, payload, 0, trace.activity(1))]
                 + [(22000, first, listed, method(start, "App", name))
                    for start, name in [(0x1000, "Main"), (0x2000, "Work"), (0x3000, "Wait")]]
                 + [(22000, second, listed, method(start, "Tool", name))
                    for start, name in [(0x1000, "Main"), (0x2000, "Compute")]])
    return trace.save(path, 23000)


def machine_wide(path: Path) -> Path:
    """As from the kernel's sampler: 3 ms in a system call, and then 5 ms off the processor."""
    trace = Trace()
    kernel, thread = trace.thread(0, 0), trace.thread(10, 11)
    process, mapping, symbol = (trace.type("Universal.System", number, name) for number, name in
                                [(0, "ExistingProcess"), (3, "ProcessMapping"), (4, "ProcessSymbol")])
    cpu, switch = (trace.type("Universal.Events", number, name, [("Value", b"\x15")])
                   for number, name in [(1, "cpu"), (2, "cswitch")])

    def payload(*values: object) -> bytes:
        return b"".join(varint(value) if isinstance(value, int) else sized(str(value).encode()) for value in values)

    stack = trace.stack([0xF010, 0x1010])
    trace.events([(1000 * i, thread, cpu, payload(1), stack) for i in range(1, 4)]
                 + [(8000, thread, switch, payload(5000), stack),
                    (9000, thread, process, payload(10, "app", "")),
                    (9000, thread, mapping, payload(1, 0x1000, 0x2000, 0, "/opt/App.dll", 0)),
                    (9000, thread, symbol, payload(1, 1, 0x1000, 0x1100, "App.Main")),
                    (9000, kernel, mapping, payload(2, 0xF000, 0xFFFF, 0, "vmlinux", 0)),
                    (9000, kernel, symbol, payload(2, 2, 0xF000, 0xF100, "sys_read"))])
    return trace.save(path, 10000)


def deep(path: Path) -> Path:
    """Two samples as deep as the runtime goes, and one a frame short of that."""
    trace = Trace()
    thread, sample = trace.thread(10, 11), trace.type(SAMPLER, 0)
    stacks = [trace.stack([0x1010] * depth) for depth in (100, 100, 99)]
    trace.events([(1000 * i, thread, sample, struct.pack("<I", 2), stack) for i, stack in enumerate(stacks)])
    return trace.save(path, 3000)
