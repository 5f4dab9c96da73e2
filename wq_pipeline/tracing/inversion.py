"""`trace`: from a window of readings to its sources, or to the reason that there is no place to name."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd

from wq_pipeline.hydrology.network import RiverNetwork
from wq_pipeline.tracing import LEAD_IN, Floats, Say
from wq_pipeline.tracing.forward import Z90, Release, Spill, forecast_spill
from wq_pipeline.tracing.graph import TracingGraph, build_graph
from wq_pipeline.tracing.locating import Locator, Posterior
from wq_pipeline.tracing.particles import Particle
from wq_pipeline.tracing.places import Spot
from wq_pipeline.tracing.pulses import CENTRE, WIDTH
from wq_pipeline.tracing.series import Background, Series, prepare
from wq_pipeline.tracing.stretch import Stretch, describe
from wq_pipeline.tracing.tracking import LOSS_DOUBT_PER_H, Track, Tracker

HOUR = pd.Timedelta(hours=1)
SOURCE = "#source"
_WORTH_A_LOOK = 0.02  # the probability from which a rise that is asked about is given a place


@dataclass(frozen=True)
class GrabSample:
    name: str  # of the place; several samples may share it
    spot: Spot
    time: pd.Timestamp
    value: float


@dataclass(frozen=True)
class Surroundings:
    """What the operator knows beyond the stations."""

    samples: Sequence[GrabSample] = ()
    outfalls: Mapping[str, Spot] = field(default_factory=dict)
    intakes: Mapping[str, Spot] = field(default_factory=dict)

    @property
    def marks(self) -> dict[str, Spot]:
        """The places that need a node of their own."""
        return {sample.name: sample.spot for sample in self.samples} | dict(self.intakes)


@dataclass(frozen=True)
class Focus:
    """A rise that is asked about. Its source is named even if it is more likely a fault, with that probability."""

    station: str
    time: pd.Timestamp
    alone: bool = True  # other releases in the window are not reported
    is_real: bool = False  # as an operator has found


@dataclass(frozen=True)
class Source:
    """Triples are the 5 %, 50 % and 95 % points."""

    exists: float  # the probability that this is a release and not noise or a fault
    seen_at: list[str]
    missed_at: list[str]
    still_passing: bool  # then the duration and the amount are lower bounds
    amount: tuple[float, float, float]  # concentration × m³
    loss_per_day: float
    spill: Spill  # what happens below
    stretch: Stretch | None  # None where the river above has no lengths; then so is all that follows
    start: tuple[pd.Timestamp, pd.Timestamp, pd.Timestamp] | None = None
    duration_h: tuple[float, float, float] | None = None
    confidence: float | None = None  # the ST-GCN's: 1 / variance of the amount over its dropout passes

    @property
    def probability(self) -> float:
        """That the release is real and that the named station is the first one below it."""
        return self.exists * self.stretch.probability if self.stretch else 0.0


@dataclass(frozen=True)
class Trace:
    outcome: str  # "located", "no lengths", "too small", "no signal" or "no readings"
    message: str
    sources: list[Source]  # largest first
    count_probability: list[float]  # of 0, 1, 2... sources
    curves: pd.DataFrame  # station, time, observed, fitted, background
    graph: TracingGraph  # with the travel times that the peaks showed
    lags: dict[tuple[str, str], tuple[float, float]]  # in hours, and over what was predicted
    # The ST-GCN's: at each station, the share of all the rest and then of each source.
    shares: dict[str, list[float]] = field(default_factory=dict)
    is_steady: bool = False  # whether the sources were taken to run throughout


def trace(
    network: RiverNetwork,
    readings: pd.DataFrame,
    variable: str,
    start: pd.Timestamp,
    end: pd.Timestamp,
    surroundings: Surroundings | None = None,
    particle: Particle | None = None,
    focus: Focus | None = None,
    _: Say = str.format,
) -> Trace:
    """`readings` has station, time, variable and value, and should begin `LEAD_IN` before `start`."""
    around = surroundings or Surroundings()
    flows, series = flows_and_series(network, readings, variable, start, end, focus)
    marks = around.marks
    graph = build_graph(network, flows, marks)
    tracker = Tracker(graph.with_loss(particle.settling_per_h(graph)) if particle else graph, series)
    tracks = tracker.run()
    locator = Locator(
        tracker.timed(tracker.graph), series | sampled(graph, series, around.samples, start), tracks
    )
    graph = tracker.timed(graph)

    def source_of(track: Track) -> Source:
        posterior = locator.locate(track)
        stretch = describe(graph, posterior.places, posterior.probability, list(series), around.outfalls, _)
        amount, loss_per_h = _amount(locator, track, posterior, located=bool(stretch))
        # With no place to start from, the pulse is carried on from the first station that saw it.
        release = Release(posterior.anchor, start, amount[1], loss_per_day=24 * loss_per_h, particle=particle)
        onward = graph
        if stretch:
            onward = tracker.timed(build_graph(network, flows, marks | {SOURCE: stretch.best.spot}))
            release = replace(release, node=SOURCE)
        spill = _onward(onward, release, track, posterior, [*network.stations, *around.intakes])
        passing = track.still_passing(series)
        source = Source(
            track.probability, track.clear, track.missed_at, passing, amount, 24 * loss_per_h, spill, stretch
        )
        return _dated(source, track, posterior, start) if stretch else source

    exists, named = _chosen(tracks, focus, start)
    sources = [replace(source_of(track), exists=exists[track]) for track in named]
    sources.sort(key=lambda source: -source.amount[1])
    counts = count_probability(exists.values())
    outcome, message = outcome_of(
        sources, focus.station if focus else next((t.clear[0] for t in tracks), None), series, _
    )
    drawn = [track for track in tracks if track in named or track.probability >= 0.5]
    fitted = {
        name: sum((track.curve(name, one.hours) for track in drawn), 0 * one.hours)
        for name, one in series.items()
    }
    return Trace(outcome, message, sources, counts, curves_of(series, fitted, start), graph, tracker.lags())


def flows_and_series(
    network: RiverNetwork,
    readings: pd.DataFrame,
    variable: str,
    start: pd.Timestamp,
    end: pd.Timestamp,
    focus: Focus | None,
) -> tuple[dict[str, float], dict[str, Series]]:
    """Each gauge's discharge in the window, and the readings of the stations that the question is about."""
    stations = set(network.stations)
    if focus and focus.alone:
        stations &= network.in_line_with([focus.station])
    usable = readings[readings.value.notna() & readings.time.between(start - LEAD_IN, end)].sort_values(
        "time"
    )
    flows = usable[usable.variable.eq("discharge") & usable.time.ge(start)].groupby("station").value.median()
    series = prepare(
        {
            str(name): (((rows.time - start) / HOUR).to_numpy(float), rows.value.to_numpy(float))
            for name, rows in usable[usable.variable.eq(variable) & usable.station.isin(stations)].groupby(
                "station"
            )
        }
    )
    return flows.to_dict(), series


def _chosen(
    tracks: list[Track], focus: Focus | None, start: pd.Timestamp
) -> tuple[dict[Track, float], list[Track]]:
    """The probability of each track that the question is about, and those whose sources are named."""
    exists, lead = {track: track.probability for track in tracks}, None
    if focus:
        at_h = np.array([(focus.time - start) / HOUR])
        heights = {track: float(track.curve(focus.station, at_h)[0]) for track in tracks}
        raising = [track for track in tracks if heights[track] > sum(heights.values()) / 4]
        lead = max((t for t in raising if focus.station in t.distinct), key=heights.__getitem__, default=None)
        if focus.alone:
            exists = {track: exists[track] for track in raising}
        if lead and focus.is_real:
            exists[lead] = 1.0
    return exists, [
        track for track, chance in exists.items() if chance >= (_WORTH_A_LOOK if track is lead else 0.5)
    ]


def sampled(
    graph: TracingGraph, series: Mapping[str, Series], samples: Sequence[GrabSample], start: pd.Timestamp
) -> dict[str, Series]:
    """Grab samples as short series. They have no background of their own, so they borrow the next station's."""
    stations = list(series)
    travel = graph.travel(stations)
    found = {}
    for name in {sample.name for sample in samples}:
        km = np.where(travel.share[graph.nodes[name]] > 0, travel.km[graph.nodes[name]], np.inf)
        if np.isfinite(km).any():
            below = series[stations[km.argmin()]].background
            taken = sorted(
                ((s.time - start) / HOUR, s.value - below.level) for s in samples if s.name == name
            )
            hours, excess = np.array(taken).T
            background = Background(below.level, below.white, math.hypot(below.wander, 0.3 * below.level))
            found[name] = Series(hours, excess, background, relative_noise=0.1)
    return found


def count_probability(chances: Iterable[float]) -> list[float]:
    """Of there being 0, 1, 2... sources, from the chance that each is real."""
    return reduce(np.convolve, ([1 - chance, chance] for chance in chances), np.ones(1)).tolist()


def triple(values: Floats) -> tuple[float, float, float]:
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    return float(low), float(middle), float(high)


def _amount(
    locator: Locator, track: Track, posterior: Posterior, located: bool
) -> tuple[tuple[float, float, float], float]:
    """What was released, and the share of it lost an hour."""
    graph, anchor = locator.graph, posterior.anchor
    loss_per_h = locator.loss_per_h(track)
    log_area, area_sd = locator.log_load(track, anchor)
    below = graph.downstream[posterior.places.edge[posterior.sample_place]]
    share = locator.travel.share[below, locator.column[anchor]]
    reaching = float(np.median(share[share > 0])) if share.any() else 1.0
    passing = 3600 * graph.node_m3s[graph.nodes[anchor]] * math.exp(log_area) / reaching
    age_h = float(np.median(posterior.age_h)) if located else 0.0
    amount = float(passing * math.exp(loss_per_h * age_h))
    margin = math.exp(Z90 * math.hypot(area_sd, min(LOSS_DOUBT_PER_H * age_h, 1)))
    return (amount / margin, amount, amount * margin), loss_per_h


def _dated(source: Source, track: Track, posterior: Posterior, start: pd.Timestamp) -> Source:
    seen = track.sightings[posterior.anchor].belief
    jitter_h = seen.sd[CENTRE] * np.random.default_rng(0).standard_normal(len(posterior.age_h))
    began_h = triple(seen.mean[CENTRE] + jitter_h - posterior.age_h - posterior.duration_h / 2)
    early, middle, late = ((start + hours * HOUR).round("s") for hours in began_h)
    return replace(source, start=(early, middle, late), duration_h=triple(posterior.duration_h))


def _onward(
    graph: TracingGraph, release: Release, track: Track, posterior: Posterior, places: list[str]
) -> Spill:
    """The release, timed to peak at the first station when it did, so that doubt about its place costs nothing."""
    travel = graph.travel([posterior.anchor])
    duration_h = float(np.median(posterior.duration_h))
    centre_h, log_width = track.sightings[posterior.anchor].belief.mean[[CENTRE, WIDTH]]
    if release.node == posterior.anchor:
        duration_h = math.exp(log_width)
    began_h = centre_h - travel.hours[graph.nodes[release.node], 0] - duration_h / 2
    pinned = replace(graph, timed_edges=graph.timed_edges | (travel.share[graph.downstream, 0] > 0))
    timed = replace(
        release, start=release.start + began_h * HOUR, duration_h=duration_h, spreading=posterior.spreading
    )
    return forecast_spill(pinned, timed, places)


def outcome_of(
    sources: list[Source], stirred: str | None, series: Collection[str], _: Say
) -> tuple[str, str]:
    if not series:
        return "no readings", _("No station has a usable reading of this variable in the window.")
    if located := [source.stretch for source in sources if source.stretch]:
        best = located[0]
        kms = {"km": best.best.km_upstream, "low": best.km_low, "high": best.km_high}
        where = {name: f"{km:.1f}" for name, km in kms.items()} | {"station": best.best.station}
        if len(sources) == 1 and sources[0].exists < 0.5:
            return "located", _(
                "It is more likely noise or a fault than a release. If it is real, the source is most likely "
                "{km} km above {station} (90%: {low} to {high} km).",
                **where,
            )
        if len(sources) == 1:
            return "located", _(
                "The source is most likely {km} km above {station} (90%: {low} to {high} km).", **where
            )
        return "located", _(
            "Of {n} sources, the largest located is most likely {km} km above {station} (90%: {low} to {high} km).",
            n=len(sources),
            **where,
        )
    if sources:
        return "no lengths", _(
            "A pulse was first seen at {station}, but the river above it has no known length, so no place is named. "
            "Add a DEM, or give that reach and its reach_km in reaches.csv.",
            station=sources[0].seen_at[0],
        )
    if stirred:
        return "too small", _(
            "The rise at {station} is too small, too brief or too poorly confirmed downstream to tell from noise or "
            "a fault, so no place is named.",
            station=stirred,
        )
    return "no signal", _(
        "No station shows a pulse above its background noise: there was no release, or one too small to detect, "
        "so no place is named."
    )


def curves_of(
    series: Mapping[str, Series], fitted: Mapping[str, Floats], start: pd.Timestamp
) -> pd.DataFrame:
    frames = [
        pd.DataFrame(
            {
                "station": name,
                "time": (start + pd.to_timedelta(one.hours, unit="h")).round("s"),
                "observed": one.background.level + one.excess,
                "fitted": one.background.level + fitted[name],
                "background": one.background.level,
            }
        )
        for name, one in series.items()
    ]
    columns = ["station", "time", "observed", "fitted", "background"]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=columns)
