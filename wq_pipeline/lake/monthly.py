"""Keeping a table up to date a month at a time, so that new data costs the same however long the history is.

A month is built again only when what it was made from changes, so a full build and an update are the same code.
"""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from wq_pipeline.lake.files import fingerprint
from wq_pipeline.lake.query import months_between
from wq_pipeline.lake.store import Lake, Part

_AT_ONCE = 2  # months: enough to keep cores busy while one is written, and no more in memory


def month_bounds(month: str, margin: timedelta = timedelta()) -> tuple[datetime, datetime]:
    """The first and last instant of a month, widened by a margin."""
    start = datetime.strptime(month, "%Y-%m").replace(tzinfo=UTC)
    end = (start + timedelta(days=31)).replace(day=1) - timedelta(microseconds=1)
    return start - margin, end + margin


def files_between(parts: dict[str, Part], start: datetime, end: datetime) -> list[str]:
    """Names that change whenever a monthly table's rows of that period do."""
    return [part.path for part in months_between(parts, start, end) if part.path]


def each_part(build: Callable[[str], Part], keys: Iterable[str]) -> dict[str, Part]:
    keys = list(keys)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return dict(zip(keys, pool.map(build, keys), strict=True))


def update_parts(lake: Lake, table: str, made_from: Mapping[str, str], build: Callable[[str], Part]) -> int:
    """Commit a part for each key as the whole table, and return how many had to be built.

    `build` stages one, and is called from several threads.
    """
    before = lake.parts(table)
    built = each_part(build, (k for k in made_from if k not in before or before[k].made_from != made_from[k]))
    parts = before | built
    lake.commit(table, {key: replace(parts[key], made_from=wanted) for key, wanted in made_from.items()})
    return len(built)


def update_months(
    lake: Lake,
    table: str,
    months: Iterable[str],
    made_from: Callable[[str], Any],
    build: Callable[[str], Part],
) -> str:
    wanted = {month: fingerprint(made_from(month)) for month in sorted(months)}
    return f"{update_parts(lake, table, wanted, build)} of {len(wanted)} months built"
