"""Prints the sum of JUnit reports. Within a folder, a test's later outcome replaces its first."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case):
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


outcomes = {}
for path in map(Path, sorted(sys.argv[1:])):
    cases = {}
    for case in ElementTree.parse(path).iter("testcase"):
        key = (path.parent, case.get("classname"), case.get("name"))
        cases[key] = "failed" if cases.get(key) == "failed" else outcome(case)
    for key, result in cases.items():
        if outcomes.get(key) == "failed" and result == "passed":
            print(f"Passed only on the second try: {key[1]}.{key[2]}")
    outcomes.update(cases)

counts = Counter(outcomes.values())
print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
