"""Rows of a table as plain dicts, which is how the small tables are handled."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

Row = dict[str, Any]


def grouped(rows: Iterable[Row], *keys: str) -> defaultdict[tuple, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return groups


def overlapping(periods: Iterable[Row], start: datetime, end: datetime) -> list[Row]:
    """Of rows with a `start_time`, and an `end_time` that is None if they have no end."""
    return [row for row in periods if start <= (row["end_time"] or end) and row["start_time"] <= end]
