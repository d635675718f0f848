"""Writes small heap files whose contents a test chooses."""

import struct
from typing import Dict, List, NamedTuple, Sequence

from support.nettrace import RUNTIME, Trace, utf16


class Node(NamedTuple):
    type: str
    size: int
    references: Sequence[int] = ()


def address(node: int) -> int:
    return 0x10000 + 0x1000 * node


def _packed(value: int) -> bytes:
    n_bytes = next(n for n in range(1, 6) if -(1 << 7 * n - 1) <= value < 1 << 7 * n - 1)
    return bytes(value >> 7 * i & 0x7F | (0x80 if i else 0) for i in reversed(range(n_bytes)))


def _string(text: str) -> bytes:
    return struct.pack("<i", len(text.encode("utf-16-le")) // 2) + text.encode()


def gcdump(nodes: Sequence[Node], thinned_by: float = 1) -> bytes:
    """Node 0 is the top, and types named in brackets are roots."""
    types = ["UNDEFINED", *dict.fromkeys(node.type for node in nodes)]
    blob = b""
    offsets: List[int] = []
    for index, node in enumerate(nodes):
        offsets.append(len(blob))
        numbers = [types.index(node.type) * 2 + 1, node.size, len(node.references)]
        blob += b"".join(map(_packed, numbers + [target - index for target in node.references]))
    return b"".join([
        _string("!FastSerialization.1"),
        b"\4\4\1", struct.pack("<ii", 10, 8), _string("GCHeapDump"), b"\6",
        b"\4\4\1", struct.pack("<ii", 1, 0), _string("Graphs.MemoryGraph"), b"\6",
        struct.pack("<qii", sum(node.size for node in nodes), 0, len(types)),
        *(_string(name) + struct.pack("<ii", 0, -1) for name in types),
        struct.pack(f"<i{len(nodes)}ii", len(nodes), *offsets, len(blob)), blob,
        struct.pack(f"<i{len(nodes)}q", len(nodes), *map(address, range(len(nodes)))),
        b"\x08\1\6\1", struct.pack("<ff", thinned_by, thinned_by),
    ])


def snapshot(nodes: Sequence[Node], statics: Dict[str, int], pointer_size: int = 8, lose: str = "",
             walks: int = 1) -> bytes:
    """`lose` names the event that the runtime is to drop, such as "references"."""
    trace = Trace(pointer_size)
    thread = trace.thread(1, 1)
    word = "Q" if pointer_size == 8 else "I"
    types = list(dict.fromkeys(node.type for node in nodes))
    targets = [address(target) for node in nodes for target in node.references]
    events = [
        ("start", 1, struct.pack("<IIIIH", 1, 2, 1, 0, 0)),
        ("types", 15, struct.pack("<IH", len(types), 0) + b"".join(
            struct.pack("<QQIIB", 8 * index + 8, 1, 0, 0, 0x12) + utf16(name) + bytes(4)
            for index, name in enumerate(types))),
        ("statics", 38, struct.pack("<IQH", len(statics), 1, 0) + b"".join(
            struct.pack("<QQQI", 0, address(node), 0, 0) + utf16(name) for name, node in statics.items())),
        ("objects", 18, struct.pack("<IIH", 0, len(nodes), 0) + b"".join(
            struct.pack(f"<{word}QQQ", address(index), node.size, 8 * types.index(node.type) + 8, len(node.references))
            for index, node in enumerate(nodes))),
        ("references", 19, struct.pack("<IIH", 0, len(targets), 0) + b"".join(
            struct.pack(f"<{word}I", target, 0) for target in targets)),
        ("end", 2, struct.pack("<IIH", 1, 2, 0)),
    ]
    for time, (name, event_id, payload) in enumerate(events * walks):
        if name == lose:
            trace.lose(thread, 1)
        else:
            trace.events([(time, thread, trace.type(RUNTIME, event_id), payload)])
    trace.block(0, b"")
    return trace.data
