"""Writes Java Flight Recorder files of a few kilobytes; a JVM's describe 100 KB of types before the first event."""

import struct

from support.profiles import varint

COMMON = "startTime:long duration:long@Timespan eventThread:*java.lang.Thread stackTrace:*StackTrace "

# A field is name:type. A type begins with * for a constant, and ends with [] for an array or @ and an annotation.
TYPES = {
    "boolean": "", "int": "", "long": "", "float": "", "java.lang.String": "", "jdk.jfr.Timespan": "",
    "java.lang.Thread": "osThreadId:long javaName:java.lang.String",
    "java.lang.Class": "name:java.lang.String",
    "jdk.types.Method": "type:*java.lang.Class name:java.lang.String",
    "StackFrame": "method:*jdk.types.Method lineNumber:int type:java.lang.String",
    "StackTrace": "truncated:boolean frames:StackFrame[]",
    "jdk.ActiveSetting": "startTime:long id:long name:java.lang.String value:java.lang.String",
    "jdk.ExecutionSample": COMMON,
    "jdk.ObjectAllocationInNewTLAB": COMMON + "objectClass:*java.lang.Class allocationSize:long tlabSize:long",
    "profiler.LiveObject": COMMON + "objectClass:*java.lang.Class allocationTime:long",
    "jdk.JavaMonitorEnter": COMMON + "monitorClass:*java.lang.Class",
    "jdk.JavaExceptionThrow": COMMON + "thrownClass:*java.lang.Class message:java.lang.String",
    "jdk.FileRead": COMMON + "path:java.lang.String bytesRead:long",
    "jdk.GarbageCollection": COMMON + "gcId:int name:java.lang.String cause:java.lang.String",
    "jdk.GCHeapSummary": COMMON + "gcId:int when:java.lang.String heapUsed:long",
    "jdk.SystemGC": COMMON,
    **{name: COMMON + f"{field}:long" for name, field in [
        ("jdk.CPUTimeSample", "samplingPeriod"), ("jdk.NativeMethodSample", "state"), ("profiler.Malloc", "size"),
        ("profiler.WallClockSample", "samples"), ("jdk.AllocationRequiringGC", "gcId"), ("jdk.DataLoss", "amount")]},
    "jdk.CPULoad": COMMON + "jvmUser:float jvmSystem:float",
}
IDS = {name: number for number, name in enumerate(TYPES, 2)}


def encode(*values: object) -> bytes:
    """Integers, floats, strings, tuples for structs and lists for arrays."""
    def one(value: object) -> bytes:
        if isinstance(value, str):
            return b"\3" + varint(len(value.encode())) + value.encode()
        if isinstance(value, (tuple, list)):
            return (varint(len(value)) if isinstance(value, list) else b"") + encode(*value)
        return struct.pack(">f", value) if isinstance(value, float) else varint(value)

    return b"".join(map(one, values))


def event(*values: object) -> bytes:
    """Its size comes first, padded to four bytes."""
    body = encode(*values)
    return bytes((len(body) + 4) >> shift & 0x7F | (0x80 if shift < 21 else 0) for shift in (0, 7, 14, 21)) + body


def metadata() -> bytes:
    texts: dict = {}

    def element(tag: str, attributes: dict, children: list) -> tuple:
        numbers = [texts.setdefault(str(text), len(texts)) for pair in [(tag,), *attributes.items()] for text in pair]
        return numbers[0], list(zip(numbers[1::2], numbers[2::2])), children

    def field(name: str, kind: str) -> tuple:
        kind, _, annotation = kind.partition("@")
        notes = [element("annotation", {"class": IDS[f"jdk.jfr.{annotation}"], "value": "TICKS"}, [])
                 for _ in annotation[:1]]
        return element("field", {"name": name, "class": IDS[kind.strip("*[]")], "dimension": int("[" in kind),
                                 "constantPool": str("*" in kind).lower()}, notes)

    root = element("root", {}, [
        element("class", {"id": IDS[name], "name": name}, [field(*text.split(":")) for text in fields.split()])
        for name, fields in TYPES.items()])
    return event(0, 0, 0, 0, list(texts), root)


def chunk(samples: list, events: list = (), class_name: str = "shop/App") -> bytes:
    """Each unit of a sample's weight is a sample of 10 ms. An event is a type's name and its fields, and may name
    thread 1, class 1 and stack 1."""
    methods: dict = {}
    stacks = [(number, False, [(methods.setdefault(name, len(methods) + 1), line, "Inlined")
                               for name, _, line in reversed(stack)]) for number, (stack, _) in enumerate(samples, 1)]
    pools = {"java.lang.Thread": [(1, 8, "main")], "java.lang.Class": [(1, class_name)], "StackTrace": stacks,
             "jdk.types.Method": [(key, 1, name) for name, key in methods.items()]}
    events = [("jdk.ActiveSetting", 0, IDS["jdk.ExecutionSample"], "period", "10 ms"), *events,
              *(("jdk.ExecutionSample", number, 0, 1, number) for number, (_, weight) in enumerate(samples, 1)
                for _ in range(weight))]
    body = metadata() + event(1, 0, 0, 0, 0, [(IDS[name], pool) for name, pool in pools.items()])
    body += b"".join(event(IDS[name], *fields) for name, *fields in events)
    return struct.pack(">4s2H7QI", b"FLR", 2, 1, 68 + len(body), 0, 68, 10**18, 10**9, 0, 10**9, 1) + body
