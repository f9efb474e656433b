"""The answers of JDK 17's strict SimpleDateFormat. `java-edges.jsonl` holds rarer patterns, zones and texts."""

import json
import re
from collections import defaultdict
from datetime import datetime
from pathlib import Path

import pytest

from dropload.columns.codes import ValueCode
from tests.columns.support import read

# test_parser.py has these: the JDK refuses the first two, and takes the last for Israel's time.
DEPARTURES = re.compile(r"2017 24:00:00|Sept | IST in UTC$")
CASES = defaultdict(list)
for path in sorted(Path(__file__).parent.glob("java-*.jsonl")):
    for case in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        if not DEPARTURES.search(f"{case['text']} in {case['timezone']}"):
            CASES[case["pattern"], case["timezone"]].append((case["text"], case["utc"]))


@pytest.mark.parametrize(("pattern", "timezone"), CASES)
def test_same_as_the_jdk(pattern, timezone):
    texts, answers = zip(*CASES[pattern, timezone], strict=True)
    found = read("TIMESTAMP", texts, date_format=pattern, timezone=timezone)
    assert [None if isinstance(value, ValueCode) else value for value in found] == [
        answer and datetime.fromisoformat(answer) for answer in answers
    ]
