"""Which episodes and incidents are worth a message of their own, and whether one has been sent already."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from wq_pipeline.alerts.episodes import SEVERITIES
from wq_pipeline.rows import Row

_WORTH_A_MESSAGE = ("pulse", "unconfirmed", "opened")  # of the kinds of incident: not faults, and not runoff


@dataclass(frozen=True)
class News:
    """It is known by its subject and the time it covers, because revised readings can move an episode's start."""

    kind: str  # "severe", "alarm", "silence" or "incident"
    subject: str
    due_at: datetime
    covers_from: datetime
    covers_until: datetime
    about: Row

    def is_told_by(self, message: Row, clear_after: timedelta) -> bool:
        """A severe reading is news after an ordinary alarm, but an ordinary alarm is none after a severe one."""
        kinds = ("alarm", "severe") if self.kind == "alarm" else (self.kind,)
        if message["subject"] != self.subject or message["kind"] not in kinds:
            return False
        apart = max(self.covers_from - message["covers_until"], message["covers_from"] - self.covers_until)
        return self.kind == "incident" or (
            apart < timedelta() if self.kind == "silence" else apart <= clear_after
        )


def _episode_news(episodes: Iterable[Row], now: datetime) -> Iterator[News]:
    """One for each episode that came due, and one more if it turned severe later. The severe one comes first."""
    for row in episodes:
        subject = "/".join(filter(None, (row["station"], row["variable"], row["side"])))
        if row["severe_at"]:
            yield News("severe", subject, row["severe_at"], row["severe_at"], row["last_severe_at"], row)
        if row["due_at"] and row["kind"] == "silent":
            yield News("silence", subject, row["due_at"], row["started_at"], row["ended_at"] or now, row)
        elif row["due_at"] and row["due_at"] != row["severe_at"]:
            yield News("alarm", subject, row["due_at"], row["started_at"], row["last_at"], row)


def needs_attention(incident: Row) -> bool:
    """The operator's verdict, where there is one, counts over what the incident looks like."""
    return incident["verdict"] == "real" if incident["verdict"] else incident["kind"] in _WORTH_A_MESSAGE


def all_news(episodes: Iterable[Row], incidents: Iterable[Row], now: datetime) -> Iterator[News]:
    """An incident that only one station has seen says no more than that station's episode, so it is none yet."""
    yield from _episode_news(episodes, now)
    for row in filter(needs_attention, incidents):
        if row["kind"] != "unconfirmed" or row["verdict"]:
            due_at = row["peak_time"] or row["end_time"]
            yield News("incident", row["incident"], due_at, row["start_time"], row["end_time"], row)


def worst_first(episodes: Iterable[Row]) -> list[Row]:
    """By severity, then the newest."""
    return sorted(
        episodes,
        key=lambda row: (SEVERITIES.index(row["severity"]), row["kind"] == "limit", row["started_at"]),
        reverse=True,
    )
