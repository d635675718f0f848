"""Writes small .nettrace files in format version 6, with known contents."""

import struct
from itertools import groupby
from pathlib import Path
from typing import Dict, Iterable, List, Optional, Sequence, Tuple

RUNTIME = "Microsoft-Windows-DotNETRuntime"
RUNDOWN = RUNTIME + "Rundown"
SAMPLER = "Microsoft-DotNETCore-SampleProfiler"

END, TRACE, EVENTS, METADATA, SEQUENCE_POINT, STACKS, THREADS, REMOVED_THREADS, LABELS = range(9)

Fields = Sequence[Tuple[str, bytes]]


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def string(text: str) -> bytes:
    return varint(len(text.encode())) + text.encode()


def utf16(text: str) -> bytes:
    return text.encode("utf-16-le") + b"\0\0"


def sized(data: bytes) -> bytes:
    return struct.pack("<H", len(data)) + data


def fields(described: Fields) -> bytes:
    """Each field is a name and its type's code, followed by whatever that code needs."""
    return struct.pack("<H", len(described)) + b"".join(sized(string(name) + kind) for name, kind in described)


class Trace:
    """Its clock counts microseconds, and starts at one second."""

    def __init__(self, pointer_size: int = 8) -> None:
        self.pointer = "<Q" if pointer_size == 8 else "<I"
        self.data = b"Nettrace" + struct.pack("<III", 0, 6, 0)
        self.n_types = self.n_stacks = self.n_labels = 0
        self.sequences: Dict[int, int] = {}
        self.block(TRACE, struct.pack("<8hqqii", 2025, 3, 2, 4, 5, 6, 7, 8, 10**6, 10**6, pointer_size, 1)
                   + string("ExpectedCPUSamplingRate") + string("1000000"))

    def block(self, kind: int, contents: bytes) -> None:
        self.data += struct.pack("<I", kind << 24 | len(contents)) + contents

    def type(self, provider: str, event_id: int, name: str = "", described: Fields = (), version: int = 0) -> int:
        self.n_types += 1
        options = bytes([9, version, 8, 4, 5]) + string("described") + b"\6" + string("key") + string("value")
        self.block(METADATA, sized(b"") + sized(varint(self.n_types) + string(provider) + varint(event_id)
                                                + string(name) + fields(described) + sized(options)))
        return self.n_types

    def thread(self, pid: int, tid: int, name: str = "") -> int:
        index = len(self.sequences) + 1
        self.sequences[index] = 0
        self.block(THREADS, sized(varint(index) + b"\2" + varint(pid) + b"\3" + varint(tid)
                                  + (b"\1" + string(name) if name else b"")))
        return index

    def stack(self, addresses: Iterable[int]) -> int:
        """The innermost address first."""
        self.n_stacks += 1
        frames = b"".join(struct.pack(self.pointer, address) for address in addresses)
        self.block(STACKS, struct.pack("<III", self.n_stacks, 1, len(frames)) + frames)
        return self.n_stacks

    def activity(self, number: int) -> int:
        self.n_labels += 1
        self.block(LABELS, struct.pack("<II", self.n_labels, 1) + b"\5" + string("k") + string("v")
                   + b"\x81" + number.to_bytes(16, "little"))
        return self.n_labels

    def lose(self, thread: int, count: int) -> None:
        self.sequences[thread] += count

    def events(self, events: Sequence[tuple], compressed: bool = True) -> None:
        """An event is (microseconds, thread, type, payload), and may go on with a stack and labels."""
        for _, of_one_thread in groupby(events, lambda event: event[1]):
            self._event_block(list(of_one_thread), compressed)

    def _event_block(self, events: Sequence[tuple], compressed: bool) -> None:
        rows: List[bytes] = []
        last_ticks = last_sequence = 0
        for time, thread, kind, payload, stack, labels in ((*event, 0, 0)[:6] for event in events):
            ticks = 10**6 + time
            sequence = self.sequences[thread] = self.sequences[thread] + 1
            if compressed:
                numbers = [kind, (sequence - last_sequence - 1) % 2**32, thread, 0, thread, stack,
                           (ticks - last_ticks) % 2**64, labels, len(payload)]
                rows.append(bytes([0x9F]) + b"".join(map(varint, numbers)) + payload)
            else:
                row = struct.pack("<IIQQIIQII", kind, sequence, thread, thread, 0, stack, ticks, labels,
                                  len(payload)) + payload
                rows.append(struct.pack("<I", len(row)) + row)
            last_ticks, last_sequence = ticks, sequence
        times = [10**6 + event[0] for event in events]
        self.block(EVENTS, struct.pack("<HHqq", 20, compressed, min(times), max(times)) + b"".join(rows))

    def sequence_point(self, time: int) -> None:
        self.block(SEQUENCE_POINT, struct.pack("<QII", 10**6 + time, 0, len(self.sequences))
                   + b"".join(varint(thread) + varint(number) for thread, number in self.sequences.items()))
        self.n_stacks = self.n_labels = 0

    def save(self, path: Path, time: Optional[int] = None) -> Path:
        if time is not None:
            self.sequence_point(time)
        path.write_bytes(self.data + struct.pack("<I", END))
        return path


def method(start: int, type_name: str, name: str) -> bytes:
    """The payload that announces a method of 0x100 bytes, in version 1 of its event."""
    return (struct.pack("<QQQIII", start + 1, 1, start, 0x100, 0x06000001, 8)
            + utf16(type_name) + utf16(name) + utf16("void ()") + b"\0\0")
