"""Checks exports with strict parsers, and against what Perfetto and speedscope need.

usage: check_exports.py STEM CALLS...   for STEM.json, STEM.pfw, STEM.csv and STEM.folded
"""

import csv
import json
import re
import sys
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn


def refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def parse(text: str) -> Any:
    return json.loads(text, parse_constant=refuse, parse_float=Decimal)


def read(path: str) -> str:
    return Path(path).read_bytes().decode("utf-8")


def check_nesting(calls: list[Any]) -> None:
    ends: list[Decimal] = []
    for call in sorted(calls, key=lambda call: (call["ts"], -call["dur"])):
        end = min(call["ts"] + call["dur"], 2**64 - 1)
        while ends and ends[-1] <= call["ts"]:
            ends.pop()
        assert not ends or end <= ends[-1], f"{call} overlaps"
        ends.append(end)


def check_chrome(path: str, count: int) -> None:
    trace = parse(read(path))
    events = trace["traceEvents"]
    assert next(iter(trace)) == "traceEvents" and "displayTimeUnit" not in trace
    assert events[0]["ph"] == "M" and "cat" not in events[0]
    threads = defaultdict(list)
    for event in events:
        assert 0 <= event["pid"] < 2**31 and 0 <= event["tid"] < 2**31
        assert event["ph"] == "M" or "ts" in event
        if event["ph"] == "X":
            threads[event["pid"], event["tid"]].append(event)
    assert sum(map(len, threads.values())) == count
    for calls in threads.values():
        check_nesting(calls)


def check_dftracer(path: str, count: int) -> None:
    lines = read(path).split("\n")
    assert lines[0] == "[" and lines[-2:] == ["]", ""]
    assert sum(parse(line)["ph"] == "X" for line in lines[1:-2]) == count


def check_csv(path: str, count: int) -> None:
    csv.field_size_limit(2**30)
    with open(path, encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, strict=True))
    assert len(rows) == count
    for row in rows:
        assert len(row) == 13 and isinstance(parse(row["args"]), dict)
        assert Decimal(row["self"]) <= Decimal(row["duration"])


def check_folded(path: str) -> None:
    for line in read(path).splitlines():
        assert re.fullmatch(r"[^#;][^;]*(;[^;]+)* [0-9]+", line), line
        assert not re.search(r" [0-9.]+ [0-9]+$", line), line


def main() -> None:
    for stem, calls in zip(sys.argv[1::2], sys.argv[2::2]):
        check_chrome(f"{stem}.json", int(calls))
        check_dftracer(f"{stem}.pfw", int(calls))
        check_csv(f"{stem}.csv", int(calls))
        check_folded(f"{stem}.folded")


if __name__ == "__main__":
    main()
