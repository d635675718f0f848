"""Prints the sum of JUnit reports."""

import sys
from collections import Counter
from xml.etree import ElementTree


def outcome(case):
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


counts = Counter(outcome(case) for path in sys.argv[1:] for case in ElementTree.parse(path).iter("testcase"))
print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
