"""Prints the sum of JUnit reports."""

import json
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case):
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


def outcomes(report):
    root = ElementTree.parse(report)
    yield from map(outcome, root.iter("testcase"))

    # Meson's report leaves out that a program failed after its last case, as for a leak.
    if report.name == "testlog.junit.xml":
        whole = {suite.get("name").split(".")[-1] for suite in root.iter("testsuite")
                 if "failed" not in map(outcome, suite.iter("testcase"))}
        runs = map(json.loads, report.with_name("testlog.json").read_text().splitlines())
        yield from ("failed" for run in runs if run["returncode"] != 0 and run["name"] in whole)


counts = Counter(each for path in sys.argv[1:] for each in outcomes(Path(path)))
print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
