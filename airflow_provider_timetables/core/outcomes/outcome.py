"""What is kept about a DAG's past. Airflow's metadata database holds it; this is its shape."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple, Protocol

from msgspec import field
from msgspec.structs import replace

from .. import reasons
from ..frozen import Frozen
from ..reasons import Reason
from ..rules.conf import NO_CONF, SERIES_KEY_LENGTH, Conf
from ..time.instants import EARLIEST, LATEST, Instant, Span
from .waits import Wait

State = Literal[
    "planned", "queued", "running", "success", "failed", "skipped",
    "missed", "excluded", "covered", "paused", "disabled", "invalid", "unknown_dag",
]  # fmt: skip
RAN: tuple[State, ...] = ("queued", "running", "success", "failed", "skipped")
"""The states of an occurrence that has a run of its own."""

UNFINISHED: tuple[State, ...] = ("queued", "running")
MOVED = ">"
"""Begins the `conf_key` of a run that a row has moved, which thus stands in for no other."""
MOST_REOPENED = 500


def conf_series(conf_key: str) -> str:
    """The key of the series that a conf is by itself."""
    return conf_key.removeprefix(MOVED)[:SERIES_KEY_LENGTH]


class Status(NamedTuple):
    state: State
    reason: Reason = reasons.NONE
    due: Instant | None = None
    """When it really runs, ran or should have run."""
    run_id: str | None = None


class Outcome(NamedTuple):
    key: str
    alias: str | None
    written: Instant
    at: Instant
    """When it ran, should have run, or was ruled out."""
    state: State
    """One of `RAN`, or else "covered", "excluded" or "missed"."""
    reason: Reason
    conf_key: str
    from_row: bool = False
    row_id: int | str | None = None
    label: str | None = None
    run_id: str | None = None
    span: Span | None = None
    cleaned: bool = False
    """Whether its run has been deleted from Airflow."""
    logical_date: Instant | None = None
    """That of its run, while Airflow has it."""
    series_end: Instant | None = None
    """Where its series' next interval begins. None if that takes this one's time in."""
    series_key: str | None = None
    key_value: str | None = None
    """These two are known only under a `key`."""

    @property
    def series(self) -> str:
        return self.series_key or conf_series(self.conf_key)

    @property
    def is_moved(self) -> bool:
        return self.conf_key.startswith(MOVED)

    @property
    def status(self) -> Status:
        return Status(self.state, self.reason, None if self.state == "excluded" else self.at, self.run_id)


class PastRun(NamedTuple):
    run_id: str
    logical_date: Instant
    span: Span
    automated: bool
    """Scheduled or backfilled."""
    state: State
    due: Instant | None = None
    conf_key: str | None = None
    """This and `due` are None for a run that is not on record: a manual one, or one older than the record."""


class ActiveRun(NamedTuple):
    run_id: str
    state: State
    series: str | None
    """None for a run that is not on record, which has only its conf to go by."""
    conf: Conf = NO_CONF
    is_backfill: bool = False


def past_run(one: Outcome) -> PastRun:
    assert one.series_end is not None
    span = one.span or Span(one.series_end, one.series_end)
    date = span.start if one.logical_date is None else one.logical_date
    return PastRun(one.run_id or "", date, span, True, one.state, one.at, one.conf_key)


class OutcomeStore(Protocol):
    def outcomes(self, keys: Collection[str]) -> Iterable[Outcome]:
        """Those that have one of these as their key or their alias."""

    def written_span(self) -> Span | None:
        """From when to when the occurrences on record were written."""

    def outcomes_between(
        self, first: Instant, last: Instant, most: int, row_id: str | None = None
    ) -> list[Outcome]:
        """The first that were written for that stretch, or fell due in it: all, or those of a row."""

    def runs_due(self, due: Span, conf_keys: Collection[str]) -> Iterable[PastRun]:
        """At least those on record that were due in that stretch and have one of these keys."""

    def runs_off_record(self, dated: Span) -> Iterable[PastRun]:
        """Those with logical dates in that stretch, and the automated run next to it on each side."""

    def run_beside(self, series: str, end: Instant, direction: int) -> PastRun | None:
        """The outcome whose `series_end` is nearest, strictly before or after. A miss has no length."""

    def last_outcomes(
        self, series: Collection[str] | None, written: Span, most: int, *, only_runs: bool = False
    ) -> list[Outcome]:
        """The latest runs and misses that were written for that stretch: of a series, or of all."""

    def state_of_run(self, run_id: str) -> State | None:
        """As Airflow has it, or else as it was last seen."""

    def active_runs(self) -> Iterable[ActiveRun]:
        """Those that are queued or running, of any type."""

    def waits(self) -> Iterable[Wait]: ...

    def logical_dates(self, first: Instant, last: Instant) -> Iterable[Instant]:
        """Those that Airflow's runs have taken."""

    def outages(self, since: Instant, now: Instant) -> list[Span]:
        """When no scheduler was running, in order."""


class Stop(Frozen, array_like=True):
    """A stretch of time in which no run could be created, whatever room there was."""

    span: Span
    cause: str
    """A reason's code."""


class Progress(Frozen):
    """How far a DAG's occurrences have been decided."""

    deployed_at: Instant
    decided_until: Instant
    """Every occurrence up to here has been looked at, but for those that the next two fields name."""
    reopened: dict[str, Instant] = field(default_factory=dict)
    """By series key: where an edit has brought something into the past, or an occurrence is held back."""
    events_from: Instant | None = None
    """The events from here on are yet to be compared with the record."""
    cleaned_until: Instant = EARLIEST
    """Nothing up to here is decided again, because its outcome may be gone."""
    last_run_due: Instant | None = None
    next_at: Instant | None = None
    """When the first occurrence without an outcome was due, as last seen."""
    next_recurring_at: Instant | None = None
    """Stands in for the rules of a stored copy that is gone: when the first that they owed was due."""
    no_room_since: Instant | None = None
    """Since when runs have been waiting without a break: for max_active_runs, assets or a drain."""
    emptied_at: Instant | None = None
    """When an edit took the waiting runs away. If a reload brings them back, they have gone on waiting."""
    stops: tuple[Stop, ...] = ()
    """The DAG's latest pauses and import errors. One that goes on ends at `LATEST`."""
    lacks_assets: bool = False
    """Whether the first of the waiting runs waits for an `asset_and_time` condition."""

    @property
    def first_open(self) -> Instant:
        """Nothing before this lacks its outcome."""
        return min(self.decided_until + 1, self.events_from or LATEST, *self.reopened.values())

    def behind(self, waits: Iterable[Wait]) -> Progress:
        """As it would be if the queue had not passed over what is behind those waits."""
        if not (found := {one.key: one.at for one in waits if one.kind == "series"}):
            return self
        return replace(
            self, reopened=self.reopened | found, next_at=min(self.next_at or LATEST, *found.values())
        )

    def reopening(self, series: Mapping[str, Instant]) -> Progress:
        """Thousands are not worth naming: then all series are looked at again."""
        found = dict(self.reopened)
        for key, first in series.items():
            if first <= self.decided_until:
                found[key] = min(first, found.get(key, first))
        if len(found) > MOST_REOPENED:
            return replace(self, decided_until=min(found.values()) - 1, reopened={})
        return replace(self, reopened=found)
