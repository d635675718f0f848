"""Writes small heap files whose contents a test chooses."""

import struct
import sys
from pathlib import Path
from typing import Dict, List, NamedTuple, Sequence

from support.nettrace import RUNTIME, Trace, utf16


class Node(NamedTuple):
    type: str
    size: int
    references: Sequence[int] = ()


def address(node: int, spacing: int = 0x1000) -> int:
    return 0x10000 + spacing * node


def _packed(value: int) -> bytes:
    n_bytes = next(n for n in range(1, 6) if -(1 << 7 * n - 1) <= value < 1 << 7 * n - 1)
    return bytes(value >> 7 * i & 0x7F | (0x80 if i else 0) for i in reversed(range(n_bytes)))


def _string(text: str) -> bytes:
    return struct.pack("<i", len(text.encode("utf-16-le")) // 2) + text.encode()


def gcdump(nodes: Sequence[Node], thinned_by: float = 1) -> bytes:
    """Node 0 is the top, and types named in brackets are roots."""
    types = ["UNDEFINED", *dict.fromkeys(node.type for node in nodes)]
    blob = bytearray()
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
             walks: int = 1, spacing: int = 0x1000) -> bytes:
    """`lose` names the event that the runtime is to drop, such as "references"."""
    trace = Trace(pointer_size)
    thread = trace.thread(1, 1)
    word = "Q" if pointer_size == 8 else "I"
    types = list(dict.fromkeys(node.type for node in nodes))
    targets = [address(target, spacing) for node in nodes for target in node.references]
    events = [
        ("start", 1, struct.pack("<IIIIH", 1, 2, 1, 0, 0)),
        ("types", 15, struct.pack("<IH", len(types), 0) + b"".join(
            struct.pack("<QQIIB", 8 * index + 8, 1, 0, 0, 0x12) + utf16(name) + bytes(4)
            for index, name in enumerate(types))),
        ("statics", 38, struct.pack("<IQH", len(statics), 1, 0) + b"".join(
            struct.pack("<QQQI", 0, address(node, spacing), 0, 0) + utf16(name) for name, node in statics.items())),
        ("objects", 18, struct.pack("<IIH", 0, len(nodes), 0) + b"".join(
            struct.pack(f"<{word}QQQ", address(index, spacing), node.size, 8 * types.index(node.type) + 8,
                        len(node.references))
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


def _layout(value: object) -> bytes:
    """As tests/fuzz/fuzz-heap.c reads it: lists are arrays, and tuples are structures."""
    if isinstance(value, str):
        return value.encode() + b"\0"
    if isinstance(value, int):
        return bytes([value & 0x7F | 0x80]) + _layout(value >> 7) if value > 0x7F else bytes([value])
    assert isinstance(value, (list, tuple))
    return (bytes([len(value)]) if isinstance(value, list) else b"") + b"".join(map(_layout, value))


def core_seed() -> bytes:
    """A core whose addresses are its offsets, with a node, a string, an array of structs and free space."""
    node, text, array, pair, free = 0x240, 0x280, 0x2C0, 0x300, 0x340
    data = bytearray(2048)
    struct.pack_into("<4sBBB9xHHIQQQIHHH", data, 0, b"\x7fELF", 2, 1, 1, 4, 62, 1, 0, 64, 0, 0, 64, 56, 2)
    struct.pack_into("<II6Q", data, 64, 4, 0, 0xB0, 0, 0, 76, 0, 4)
    struct.pack_into("<II6Q", data, 120, 1, 6, 0x200, 0x200, 0, 0x600, 0x600, 8)
    struct.pack_into("<III8s5Q16s", data, 0xB0, 5, 56, 0x46494C45, b"CORE", 1, 4096, 0x200, 0x800, 0, b"libcoreclr.so")
    struct.pack_into("<qqq", data, node - 24, 16 - 32, 8, 1)
    struct.pack_into("<IIqq", data, array - 24, 1, 8, 16, -1)
    struct.pack_into("<3Q8xQI6s14xQQ4Q8xQQ", data, 0x400, node, 0x420, 0x440, text, 3, "abc".encode("utf-16-le"),
                     array, 2, 0x400, 7, 0x420, 8, free, 0)
    struct.pack_into("<Q", data, 0x500, 0x400)
    types = [
        (node, "Node", "a.dll", 0, 32, 0, 1, 0, 0, 0, 0, [("name", 0x12, text, 0), ("pairs", 0x12, array, 8)]),
        (text, "System.String", "a.dll", 0, 22, 2, 0, 3, 0, 0, 0, []),
        (array, "Pair[]", "a.dll", 0, 24, 16, 1, 0x11, pair, 1, 0, []),
        (pair, "Pair", "a.dll", 0, 32, 0, 0, 0, 0, 0, 0, [("key", 0x12, node, 0), ("value", 0x0D, 0, 8)]),
    ]
    statics = [(node, "first", 0x12, node, 0x500, 0)]
    return bytes(data) + _layout(
        (types, statics, [(0x400, 0x490, 0)], [(4, "handle", 0x420)], [(0x420, 0x440)], free, ["note"]))


def write_seeds(folder: Path) -> None:
    """For tests/fuzz/fuzz-heap.c."""
    nodes = [Node("[.NET Roots]", 0, [1]), Node("[static var a]", 0, [2, 3]), Node("A", 24, [3, 4]),
             Node("EventHandler", 64, [4, 2]), Node("B", 32, [5]), Node("B", 32), Node("B", 32, [7]),
             Node("A", 24, [6, 4])]
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in {"gcdump": gcdump(nodes), "snapshot": snapshot(nodes, {"a": 2}), "core": core_seed()}.items():
        (folder / name).write_bytes(data)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
