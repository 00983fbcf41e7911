"""The two lists: one day with its reasons, and the next runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, cast

from ..compat.metadata import AUTOMATED
from ..core.outcomes.record import State, Status
from ..core.planning.part import BlackoutPeriod
from ..core.time.instants import EARLIEST, LATEST, Day, Instant, to_date
from ..reports.dag import DagReport
from ..reports.entries import Entry, Explanation
from .dates import clock, in_utc, short_date
from .day_counts import DAY_LIMIT, YEAR_LIMIT
from .run_counts import runs_due

NEXT_RUNS = 5
MOST_ITEMS = 500

_time = attrgetter("at")


class AgendaItem(NamedTuple):
    """One moment, or several in a row with the same status."""

    time: str
    utc: str
    moved_to: str
    moments: int
    status: Status
    labels: Sequence[str]


class Agenda(NamedTuple):
    items: list[AgendaItem]
    more: bool
    days_off: list[str]
    blackouts: list[tuple[str, str]]
    """Each one's name and times."""


class NextRun(NamedTuple):
    due: Instant
    date: date
    time: str
    utc: str
    labels: Sequence[str]


def agenda_of(dag: DagReport, day: Day) -> Agenda:
    found = dag.explain_day(day, DAY_LIMIT)
    listed = sorted([*found.entries, *_other_runs(dag, found)], key=_time)
    groups = [[entry] for entry in listed]
    if len(listed) > YEAR_LIMIT:
        groups = [list(group) for _, group in groupby(listed, key=lambda e: (e.status[:2], e.labels))]
    return Agenda(
        [_item(dag, day, group) for group in groups[:MOST_ITEMS]],
        found.more or len(groups) > MOST_ITEMS,
        found.days_off,
        [(blackout.reason, _times(dag, day, blackout)) for blackout in found.blackouts],
    )


def next_runs(dag: DagReport) -> list[NextRun]:
    return [
        NextRun(
            run.due,
            to_date(dag.day_of(run.due)),
            clock(run.due, dag.zone),
            in_utc(run.due, dag.zone),
            run.labels,
        )
        for run in dag.next_runs(NEXT_RUNS)
    ]


def _other_runs(dag: DagReport, found: Explanation) -> Iterator[Entry]:
    """The calendar counts every run, so the list must hold those that no moment accounts for."""
    if found.more:
        return
    known = {entry.status.run_id for entry in found.entries if entry.status.state != "covered"}
    for at, run_id, run_type, state in runs_due(dag.dag_id, found.first, found.last, DAY_LIMIT):
        if run_id not in known:
            reason = f"{run_type.replace('_', '-')} run"
            if run_type in AUTOMATED:
                reason += ", for a moment that is no longer in the schedule"
            yield Entry(at, Status(cast(State, state), reason, at, run_id))


def _item(dag: DagReport, day: Day, group: list[Entry]) -> AgendaItem:
    at, status, labels, *_ = group[0]
    if len(group) > 1:
        time = f"{_when(dag, day, at)} to {_when(dag, day, group[-1].at)}"
        return AgendaItem(time, "", "", len(group), status._replace(run_id=None), labels)
    moved_to = "" if status.due is None or status.due == at else _when(dag, day, status.due)
    return AgendaItem(
        _when(dag, day, at), "" if moved_to else in_utc(at, dag.zone), moved_to, 1, status, labels
    )


def _times(dag: DagReport, day: Day, blackout: BlackoutPeriod) -> str:
    start = f"from {_when(dag, day, blackout.start)} " if blackout.start >= EARLIEST else ""
    return start + (f"to {_when(dag, day, blackout.end)}" if blackout.end <= LATEST else "with no end")


def _when(dag: DagReport, day: Day, instant: Instant) -> str:
    """The time, with its date if that is not `day`."""
    own_day, time = dag.day_of(instant), clock(instant, dag.zone)
    return time if own_day == day else f"{short_date(to_date(own_day))} {time}"
