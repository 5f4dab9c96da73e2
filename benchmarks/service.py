"""Waiting on a basin that the real `wq ui` serves."""

import time
from datetime import datetime
from pathlib import Path

import pandas as pd

from wq_pipeline.basin import Basin
from wq_pipeline.steps.plan import plan
from wq_pipeline.steps.running import Direct
from wq_pipeline_tests.daemon import wait_for
from wq_pipeline_tests.support import land, query


def _issued(folder: Path) -> datetime:
    return query(folder, "select max(issued_at) as latest from forecast")["latest"][0]


def until_forecast(folder: Path, export: pd.DataFrame) -> float:
    before, started = _issued(folder), time.perf_counter()
    land(folder, "water_quality/latest.csv", export.to_csv(index=False, date_format="%Y-%m-%d %H:%M"))
    wait_for(lambda: _issued(folder) > before, 600)
    return time.perf_counter() - started


def wait_until_idle(folder: Path, history) -> None:
    def is_idle() -> bool:
        todo = plan(Basin(folder))
        return not (todo.refresh or todo.trace or todo.publish) and all(
            r.is_finished for r in history.get_runs()
        )

    wait_for(is_idle, 900, every=3)


def update(folder: Path) -> None:
    """The steps of the sensor's run, without Dagster."""
    basin = Basin(folder)
    todo = plan(basin)
    Direct(basin).build("update", todo.refresh + todo.publish)
