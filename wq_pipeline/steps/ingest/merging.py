"""Merging parsed files into the months of `readings` that they touch."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wq_pipeline.columns import cell_numbers, epoch_s, last_of_each, ranks
from wq_pipeline.lake.monthly import each_part
from wq_pipeline.lake.store import Lake, Part
from wq_pipeline.lake.tables import TABLES


def by_month(readings: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    days, day_of_row = _distinct_days(epoch_s(readings["time"]) // 86_400)
    months, month_of_day = np.unique(
        days.astype("datetime64[D]").astype("datetime64[M]"), return_inverse=True
    )
    month_of_row = month_of_day.astype(np.int16)[day_of_row]
    for number, month in enumerate(months):
        yield str(month), readings if len(months) == 1 else readings.filter(month_of_row == number)


def _distinct_days(day: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    encoded = pa.array(day).dictionary_encode()
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy()


def merge_readings(lake: Lake, added: dict[str, list[pa.Table]], replaced: list[dict[str, Any]]) -> None:
    """`replaced` are rows of `parses`, whose readings go. `added` is emptied."""
    parts = lake.parts("readings")

    def merged(month: str) -> Part:
        stored = lake.read_coded("readings", [parts[month]] if month in parts else [])
        gone = [(parse["path"], parse["arrival"]) for parse in replaced if month in parse["months"]]
        rows = pa.concat_tables([_without(stored, gone), *map(_as_stored, added.pop(month, []))])
        return lake.stage("readings", _once_each(rows.unify_dictionaries().combine_chunks()))

    parts |= each_part(merged, {*added, *(month for parse in replaced for month in parse["months"])})
    lake.commit("readings", {month: part for month, part in parts.items() if part.rows})


def _as_stored(rows: pa.Table) -> pa.Table:
    schema = TABLES["readings"].coded_schema
    return rows.select(schema.names).cast(schema)


def _without(rows: pa.Table, files: Iterable[tuple[str, int]]) -> pa.Table:
    file, names = ranks(rows["file"])
    position = {name: number for number, name in enumerate(names)}
    gone = [arrival * len(names) + position[path] for path, arrival in files if path in position]
    return rows.filter(~np.isin(rows["arrival"].to_numpy() * len(names) + file, gone))


def _once_each(rows: pa.Table) -> pa.Table:
    """In order, with a reading that a later version of its file repeats stored once, under that version."""
    (station, _), (variable, names) = ranks(rows["station"]), ranks(rows["variable"])
    same = (
        ranks(rows["file"])[0],
        ranks(rows["reason"])[0],
        rows["value"].to_numpy().view(np.int64),  # so that one empty value equals another
        pc.fill_null(rows["issued_at"].cast(pa.int64()), 0).to_numpy(),
    )
    cell = cell_numbers(station * len(names) + variable, epoch_s(rows["time"]))
    return rows.take(last_of_each(cell, same, (rows["arrival"].to_numpy(), rows["line"].to_numpy())))
