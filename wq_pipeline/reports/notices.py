"""Episodes, forecast warnings and incidents in sentences. Messages and the morning page say the same."""

from collections.abc import Sequence
from datetime import datetime
from functools import reduce
from typing import NamedTuple

from wq_pipeline.alerts.episodes import times_limit
from wq_pipeline.reports.words import Words
from wq_pipeline.rows import Row

_DIGEST_LINES = 15  # of each kind, so that it fits a phone


class Notice(NamedTuple):
    title: str
    lines: list[str]


def severity(_: Words, episode: Row) -> str:
    if episode["kind"] != "limit":
        return _("Silent") if episode["kind"] == "silent" else _("Sharp change")
    return {"minor": _("Past limit"), "major": _("Major"), "severe": _("Severe")}[episode["severity"]]


def bound(_: Words, row: Row) -> str:
    sign = "≤" if row["side"] == "max" else "≥"
    return "" if row["limit_value"] is None else f"{sign} {_.amount(row['limit_value'], row['variable'], 6)}"


def reading(_: Words, episode: Row, year: bool = False) -> str:
    """The worst reading, against the limit and what is usual."""
    variable, peak, limit = episode["variable"], episode["peak_value"], episode["limit_value"]
    values = {
        "value": _.amount(peak, variable, 4),
        "time": _.time(episode["peak_at"], year),
        "limit": _.amount(limit, variable, 6),
    }
    if limit is None:
        said = _("{value} on {time}. No limit is set.", **values)
    elif episode["kind"] == "rise":
        said = _("{value} on {time}, still within the limit of {limit}.", **values)
    elif episode["side"] == "min":
        said = _("{value} on {time}, below the limit of {limit}.", **values)
    elif variable != "ph" and limit > 0 and (times := times_limit(variable, "max", peak, limit)) >= 1.5:
        said = _("{value} on {time}, {times} times the limit of {limit}.", times=_.number(times, 2), **values)
    else:
        said = _("{value} on {time}, above the limit of {limit}.", **values)
    if episode["usual_value"] is None:
        return said
    return _("{said} Usually {usual}.", said=said, usual=_.amount(episode["usual_value"], variable, 2))


def course(_: Words, episode: Row) -> str:
    """Whether it is confirmed, and how it has gone since."""
    count = _.count(episode["readings"], "1 reading", "{n} readings")
    since = _.time(episode["started_at"])
    said = (
        _("Confirmed: {count} since {since}.", count=count, since=since)
        if episode["confirmed_at"]
        else _("Unconfirmed: {count} since {since}.", count=count, since=since)
    )
    if episode["ended_at"]:
        return _("{said} It ended on {time}.", said=said, time=_.time(episode["ended_at"]))
    if episode["last_at"] == episode["peak_at"]:
        return said
    value = _.amount(episode["last_value"], episode["variable"], 4)
    return _(
        "{said} The last of them was {value} on {time}.",
        said=said,
        value=value,
        time=_.time(episode["last_at"]),
    )


def downstream(_: Words, arrivals: Sequence[Row]) -> str:
    """From rows with place, km, earliest and peak_time; all but the place may be unknown."""

    def described(arrival: Row) -> str:
        parts = [arrival["place"]] + ([f"{_.number(arrival['km'], 2)} km"] if arrival["km"] else [])
        if arrival["peak_time"]:
            times = {name: _.time(arrival[name]) for name in ("earliest", "peak_time")}
            parts.append(_("about {peak_time}, at the earliest {earliest}", **times))
        return reduce(lambda a, b: _("{a}, {b}", a=a, b=b), parts)

    if not arrivals:
        return _("No station is known downstream.")
    return _("Next downstream: {places}.", places=_("; ").join(map(described, arrivals)))


def silence(_: Words, episode: Row) -> str:
    since = _.time(episode["started_at"], year=True)
    if episode["station"]:
        return _("{station} has sent no reading since {since}.", station=episode["station"], since=since)
    return _("No station has sent a reading since {since}.", since=since)


def subject(_: Words, row: Row) -> str:
    return _("{variable} at {station}", variable=_.variable(row["variable"]), station=row["station"])


def episode_notice(_: Words, episode: Row, arrivals: Sequence[Row]) -> Notice:
    if episode["kind"] == "silent":
        title = _("{a}: {b}", a=severity(_, episode), b=episode["station"] or _("the whole feed"))
        return Notice(title, [silence(_, episode)])
    what = subject(_, episode)
    lines = [
        _("{a}: {b}", a=what, b=reading(_, episode, year=True)),
        course(_, episode),
        downstream(_, arrivals),
    ]
    return Notice(_("{a}: {b}", a=severity(_, episode), b=what), lines)


def incident_kind(_: Words, incident: Row) -> str:
    verdicts = {"real": _("Judged real"), "runoff": _("Judged runoff"), "instrument": _("Judged a fault")}
    kinds = {
        "pulse": _("Travelling pulse"),
        "unconfirmed": _("Seen at one station"),
        "instrument": _("Likely a fault"),
        "runoff": _("Likely runoff"),
        "opened": _("Opened by an operator"),
    }
    return verdicts.get(incident["verdict"], _("Closed")) if incident["verdict"] else kinds[incident["kind"]]


def incident_subject(_: Words, incident: Row) -> str:
    return subject(_, incident) if incident["station"] else _.variable(incident["variable"])


def incident_source(_: Words, incident: Row) -> str:
    """`incident["source"]` is its largest located source, or None."""
    if not (source := incident["source"]):
        return _("No source can be named.")
    distances = {name: _.number(source[name], 2) for name in ("km_upstream", "km_low", "km_high")}
    return _(
        "Likely source: {km_upstream} km above {station} ({km_low} to {km_high} km).",
        station=source["station"],
        **distances,
    )


def incident_notice(_: Words, incident: Row, limit: Row | None) -> Notice:
    what, lines = (
        incident_subject(_, incident),
        [incident_source(_, incident), downstream(_, incident["arrivals"])],
    )
    if incident["peak_time"]:
        value = _.amount(incident["peak_value"], incident["variable"], 4)
        peak = _("{value} on {time}.", value=value, time=_.time(incident["peak_time"], year=True))
        peak = _("{said} Limit: {bound}.", said=peak, bound=bound(_, limit)) if limit else peak
        lines.insert(0, _("{a}: {b}", a=what, b=peak))
    report = [_("Report: {path}", path=incident["report"])] if incident["report"] else []
    return Notice(_("Incident: {what} ({kind})", what=what, kind=incident_kind(_, incident)), lines + report)


def digest_notice(
    _: Words, as_of: datetime, episodes: list[Row], incidents: list[Row], warnings: list[Row]
) -> Notice | None:
    """What is open, worst first, and what the forecast expects. None on a day with nothing to say."""
    sections = {
        _("Open incidents"): [
            _("{a}: {b}", a=incident_subject(_, row), b=incident_kind(_, row)) for row in incidents
        ],
        _("Open episodes"): [
            _("{a}: {b}", a=subject(_, row), b=reading(_, row)) for row in episodes if row["variable"]
        ],
        _("Forecast warnings"): [
            _(
                "{what}: from {time}, up to {chance} likely to pass its limit ({bound}).",
                what=subject(_, row),
                time=_.time(row["first_at"]),
                chance=_.percent(row["probability"]),
                bound=bound(_, row),
            )
            for row in warnings
        ],
        _("Silent"): [silence(_, row) for row in episodes if not row["variable"]],
    }
    lines = [_("Readings to {time}", time=_.time(as_of, year=True))]
    for heading, items in sections.items():
        more = [_("and {n} more", n=len(items) - _DIGEST_LINES)] if len(items) > _DIGEST_LINES else []
        lines += ["", heading, *(f"- {item}" for item in items[:_DIGEST_LINES] + more)] if items else []
    return Notice(_("Daily digest"), lines) if any(sections.values()) else None


def failure_notice(_: Words, reason: str, at: datetime) -> Notice:
    said = _("A run failed on {time}. `wq status` shows what is out of date.", time=_.time(at, year=True))
    return Notice(_("A run failed"), [said, reason])


def titled(_: Words, title: str) -> str:
    """With the basin's name, for those who watch several."""
    name = _.settings.name
    return f"[{_('{name}, simulated', name=name) if _.settings.simulated else name}] {title}"
