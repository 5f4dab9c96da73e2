"""Every feature through each interface, with peak memory, on a simulated river that nothing was tuned to.

python -m benchmarks.interfaces [usual] [tenfold]
"""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.measuring import measure, peak_gb, run_cases
from benchmarks.service import until_forecast, update, wait_until_idle
from wq_pipeline.simulation.basin import write_simulated_basin
from wq_pipeline.steps.running import build
from wq_pipeline_tests.daemon import serving, wait_for
from wq_pipeline_tests.support import WQ, land, query, write_settings

SEED, DAYS = 41, 120


def show(feature: str, interface: str, seconds: float, gb: float) -> None:
    print(f"  {feature:<34}{interface:<9}{seconds:7.1f} s {gb:6.2f} GB", flush=True)


def command(feature: str, *arguments: object) -> None:
    started, most = time.perf_counter(), 0.0
    process = subprocess.Popen([WQ, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(OSError, KeyError):  # it has just ended
            most = peak_gb(Path(f"/proc/{process.pid}"))
        time.sleep(0.02)
    assert process.returncode in (0, 4), feature  # `wq status` finds the simulated readings stale
    show(feature, "command", time.perf_counter() - started, most)


def python(feature: str, folder: Path, work: Callable[..., object] = build, **selection: object) -> None:
    cost = measure(partial(work, folder, **selection))
    show(feature, "Python", cost.seconds, cost.peak_gb)


def _next_export(folder: Path) -> pd.DataFrame:
    """The last readings again, four hours on."""
    rows = pd.read_csv(max(folder.glob("landing/water_quality/*")), parse_dates=["time"])
    return rows[rows["time"] == rows["time"].max()].assign(time=rows["time"].max() + timedelta(hours=4))


def _served(feature: str, interface: str, folder: Path, work: Callable[[], object]) -> None:
    """The memory is that of the service's largest process, which is the run's."""
    started, most = time.perf_counter(), 0.0
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        while not done.done():
            for process in Path("/proc").glob("[0-9]*"):
                with suppress(OSError, KeyError):
                    if (process / "cwd").readlink().is_relative_to(folder):
                        most = max(most, peak_gb(process))
            time.sleep(0.25)
        done.result()
    show(feature, interface, time.perf_counter() - started, most)


def through_the_service(folder: Path) -> None:
    from dagster_graphql import DagsterGraphQLClient

    with serving(folder) as (address, history):
        client = DagsterGraphQLClient(address.removeprefix("http://"))

        def launch(job: str, **tags: str) -> None:
            run_id = client.submit_job_execution(
                job, tags={f"dagster/{key}": tag for key, tag in tags.items()}
            )
            wait_for(lambda: history.get_run_by_id(run_id).is_finished, 900, every=0.2)
            assert history.get_run_by_id(run_id).is_success, job

        wait_for(lambda: history.all_instigator_state())
        wait_until_idle(folder, history)
        _served("a run with nothing new", "UI run", folder, lambda: launch("update"))
        _served(
            "a new file to its forecast",
            "sensor",
            folder,
            lambda: until_forecast(folder, _next_export(folder)),
        )
        wait_until_idle(folder, history)
        _served("train river at 1d", "UI run", folder, lambda: launch("train", partition="1d|river"))


def every_feature(days: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "river")
        spill = write_simulated_basin(folder, days, SEED)
        write_settings(folder, models=["persistence", "river"], horizons=["1d"])
        twin = shutil.copytree(folder, Path(name, "twin"))

        command("--help", "--help")
        command("check", "check", folder)
        for feature, table in (("files to series_4h", "series_4h"), ("DEM to adjacency", "adjacency")):
            command(feature, "run", folder, "--until", table)
            python(feature, twin, until=table)
        command("detect incidents", "run", folder, "--until", "incidents")
        python("detect incidents", twin, until="incidents")
        command("trace every incident", "run", folder, "--until", "sources")
        python("trace every incident", twin, until="sources")
        command("train river at 1d", "run", folder, "--until", "backtest", "--models", "river")
        python("train river at 1d", twin, until="backtest", models=["river"])
        command("forecast, warnings, page", "run", folder)
        python("forecast, warnings, page", twin)
        command("a run with nothing new", "run", folder)

        land(twin, "water_quality/latest.csv", _next_export(twin))
        python("a new file to its forecast", twin, update)
        window = ("--from", spill.start.date(), "--to", spill.start.date() + timedelta(days=2))
        command("trace a window", "trace", folder, "--variable", spill.variable, *window)
        command("spill", "spill", folder, "--variable", "tp", "--mass-kg", 100, "--station", spill.station)
        command("contributions", "contributions", folder, "--variable", "tp")
        command("monthly report", "report", folder, "--month", "2025-08")
        command("sql", "sql", folder, "select station, avg(value) from observations group by all")
        command("status", "status", folder)
        print(f"  ({len(query(folder, 'from incidents'))} incidents)")
        through_the_service(folder)


def usual() -> None:
    every_feature(DAYS)


def tenfold() -> None:
    every_feature(10 * DAYS)


if __name__ == "__main__":
    run_cases(usual, tenfold)
