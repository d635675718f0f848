"""Writes perf.data files, for what the perf on this machine cannot record."""
import struct

IP, TID, TIME, READ, CALLCHAIN, ID, PERIOD, BRANCHES, REGS, STACK = (1 << n for n in (0, 1, 2, 4, 5, 6, 8, 11, 12, 13))
USER, KERNEL = 2, 1
CONTEXT_USER, CONTEXT_KERNEL = 2**64 - 512, 2**64 - 128


def padded(text):
    data = text.encode() + b"\0"
    return data + bytes(-len(data) % 8)


class PerfData:
    """Each event has its number, from 1, as its id. All belong to process 7."""

    def __init__(self, fields=0, events=("cpu-clock",), order="<", arch="x86_64", read_format=0, branch_type=0,
                 registers=0):
        self.order, self.events, self.arch, self.records = order, events, arch, []
        flags = sum(1 << (bit if order == "<" else 63 - bit) for bit in (18, 25))  # sample_id_all, use_clockid
        self.attr = self.pack("IIQQQQQ24xQQIi16x", 1, 112, 0, 1, IP | TID | TIME | ID | PERIOD | fields, read_format,
                              flags, branch_type, registers, 0, 1)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def add(self, kind, body, misc=USER, time=None):
        body += b"" if time is None else self.pack("IIQQ", 7, 7, time, 1)
        self.records.append(self.pack("IHH", kind, misc, 8 + len(body)) + body)

    def comm(self, time, name, is_exec=False):
        self.add(3, self.pack("II", 7, 7) + padded(name), USER | 0x2000 * is_exec, time)

    def mmap(self, time, start, size, path, offset=0, build_id="", mode=USER):
        identity = struct.pack("B3x20s", len(build_id) // 2, bytes.fromhex(build_id))
        body = self.pack("IIQQQ", 7, 7, start, size, offset) + identity + self.pack("II", 5, 2) + padded(str(path))
        self.add(10, body, mode | 0x4000 * bool(build_id), time)

    def sample(self, time, ip, rest=b"", period=1, event=1, mode=USER):
        self.add(9, self.pack("QIIQQQ", ip, 7, 7, time, event, period) + rest, mode)

    def end_round(self):
        self.add(68, b"")

    def string(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def write(self, path):
        count, data = len(self.events), b"".join(self.records)
        attrs = b"".join(self.attr + self.words(104 + 8 * i, 8) for i in range(count))
        names = self.pack("II", count, len(self.attr)) + b"".join(
            self.attr + self.pack("I", 1) + self.string(name) + self.words(i + 1) for i, name in enumerate(self.events))
        features = {3: self.string("elsewhere"), 6: self.string(self.arch), 12: names}
        data_at = 104 + 8 * count + len(attrs)
        at, table = data_at + len(data) + 16 * len(features), b""
        for feature in features.values():
            table += self.words(at, len(feature))
            at += len(feature)
        header = self.words(0x32454c4946524550, 104, len(self.attr) + 16, 104 + 8 * count, len(attrs), data_at,
                            len(data), 0, 0, sum(1 << bit for bit in features), 0, 0, 0)
        path.write_bytes(header + self.words(*range(1, count + 1)) + attrs + data + table + b"".join(features.values()))
        return path


def write_jitdump(path, bodies):
    """`bodies` are (time, start, size, name, [(address, file, line)])."""
    def record(kind, time, body):
        return struct.pack("<IIQ", kind, 16 + len(body), time) + body

    data = struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 7, 0, 0)
    for index, (time, start, size, name, lines) in enumerate(bodies):
        data += record(2, time, struct.pack("<QQ", start, len(lines)) + b"".join(
            struct.pack("<QII", address, line, 0) + file.encode() + b"\0" for address, file, line in lines))
        data += record(0, time, struct.pack("<2I4Q", 7, 7, start, start, size, index) + name.encode() + b"\0")
    path.write_bytes(data)
