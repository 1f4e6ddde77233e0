"""Compares `uftrace report` with our flat report, in nanoseconds, of the same recording.

usage: compare_uftrace.py THEIRS.txt OURS.csv
"""

import csv
import sys
from decimal import Decimal
from pathlib import Path

NANOSECONDS = {"us": 10**3, "ms": 10**6, "s": 10**9}


def agrees(ours: str, number: str, unit: str) -> bool:
    """uftrace cuts a time to three places."""
    step = NANOSECONDS[unit] // 1000
    return int(ours) // step * step == Decimal(number) * NANOSECONDS[unit]


def main() -> None:
    with open(sys.argv[2], encoding="utf-8", newline="") as file:
        ours = {row["name"]: row for row in csv.DictReader(file)}
    theirs = [line.split() for line in Path(sys.argv[1]).read_text().splitlines()[2:]]
    assert len(theirs) == len(ours) >= 3, (theirs, ours)
    for total, total_unit, self_time, self_unit, calls, name in theirs:
        row = ours[name]
        assert row["calls"] == calls, (row, calls)
        assert agrees(row["total"], total, total_unit), (row, total)
        assert agrees(row["self"], self_time, self_unit), (row, self_time)


if __name__ == "__main__":
    main()
