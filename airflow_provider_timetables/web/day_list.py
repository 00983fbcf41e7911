"""The two lists: one day with its reasons, and the next runs."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, cast

from ..compat.metadata import AUTOMATED
from ..core import reasons
from ..core.outcomes.outcome import State, Status
from ..core.planning.part import BlackoutPeriod
from ..core.reasons import Reason
from ..core.time.english import zoned_time
from ..core.time.instants import EARLIEST, LATEST, Day, Instant, Span, to_date
from ..core.time.zones import to_local
from ..record.recorded_runs import runs_due
from ..reports.calendar_notes import clock_change
from ..reports.dag import NEXT_RUNS, DagReport
from ..reports.entries import Explanation, ReportEntry
from .day_counts import (
    BY_URGENCY,
    DAY_LIMIT,
    EARLIER,
    MANY_RULES_LIMIT,
    ON_HOLD,
    YEAR_LIMIT,
    has_many_rules,
    shown_state,
)
from .offers import Offer, Offers
from .wording import clock, in_utc, short_date

MOST_ITEMS = 500

_NEXT_STEPS = {
    "failed": "Open the run to read its log. Clearing it there runs it again.",
    "skipped": "If the work is still wanted, add a run or trigger the DAG.",
    "invalid": "Once the row is corrected it runs by itself, if it is not too late by then.",
    ON_HOLD: "Once the row named above is corrected or deleted, it runs if it is not too late by then.",
    "disabled": "It runs once its row is enabled, if it is not too late by then.",
}

_time = attrgetter("at")


class DayItem(NamedTuple):
    """One moment, or several in a row with the same status. Only one has the fields with a default."""

    time: str
    moments: int
    status: Status
    labels: Sequence[str]
    rule_ids: Sequence[object]
    key: str | None
    state: str
    next_step: str
    utc: str = ""
    moved_to: str = ""
    due: Instant | None = None
    """The time that a reader in another zone wants to know."""
    in_airflow: bool = False
    offers: Sequence[Offer] = ()


class DayList(NamedTuple):
    items: list[DayItem]
    more: bool
    days_off: list[Reason]
    blackouts: list[tuple[str, str]]
    """Each one's name and times."""
    clock_change: str | None


class NextRunItem(NamedTuple):
    due: Instant
    date: date
    time: str
    utc: str
    labels: Sequence[str]
    key: str | None = None


def day_list(dag: DagReport, day: Day, offers: Offers | None) -> DayList:
    found = dag.explain_day(day, MANY_RULES_LIMIT if has_many_rules(dag) else DAY_LIMIT)
    listed = sorted(
        [*found.entries, *(dag.troubles_beyond(found) if found.more else _other_runs(dag, found))], key=_time
    )
    if offers and listed:
        offers.read_events(Span(listed[0].at, listed[-1].at))
    groups = [[entry] for entry in listed]
    if len(listed) > YEAR_LIMIT:
        groups = [
            list(group)
            for _, group in groupby(
                listed, key=lambda e: (e.status[:2], e.labels, e.rule_ids, e.key, shown_state(dag, e))
            )
        ]
    # What needs someone must not be among those that are left out.
    urgent = sorted(groups, key=lambda group: BY_URGENCY.index(shown_state(dag, group[0])))[:MOST_ITEMS]
    shown = urgent if found.more or len(groups) > MOST_ITEMS else groups
    return DayList(
        [_item(dag, day, group, offers) for group in shown],
        found.more or len(groups) > MOST_ITEMS,
        found.days_off,
        [
            (blackout.reason, _times(dag, day, blackout))
            for blackout in found.blackouts
            if not blackout.in_doubt
        ],
        clock_change(day, dag.zone),
    )


def next_runs(dag: DagReport) -> list[NextRunItem]:
    return [
        NextRunItem(
            run.due,
            to_date(dag.day_of(run.due)),
            clock(run.due, dag.zone),
            in_utc(run.due, dag.zone),
            run.labels,
            run.occurrences[0].series.key_value,
        )
        for run in dag.next_runs(NEXT_RUNS)
    ]


def _other_runs(dag: DagReport, found: Explanation) -> Iterator[ReportEntry]:
    """The calendar counts every run, so the list must hold those that no moment accounts for."""
    if dag.rule is not None:
        return
    known = {entry.status.run_id for entry in found.entries if entry.status.state != "covered"}
    for at, run_id, run_type, state in runs_due(dag.dag_id, found.first, found.last, DAY_LIMIT):
        if run_id not in known:
            kind = reasons.RUN_OF_OLD_SCHEDULE if run_type in AUTOMATED else reasons.OTHER_RUN
            reason = kind.of(run_type=run_type.replace("_", "-"))
            yield ReportEntry(at, Status(cast(State, state), reason, at, run_id), in_airflow=True)


def _item(dag: DagReport, day: Day, group: list[ReportEntry], offers: Offers | None) -> DayItem:
    first, state = group[0], shown_state(dag, group[0])
    at, status = first.at, first.status
    if state == EARLIER:
        deployed = zoned_time(dag.record.progress.deployed_at, dag.zone)
        status = status._replace(reason=reasons.BEFORE_DEPLOYMENT.of(at=deployed))
    step = _to_start(dag, group) if status.state == "missed" else _NEXT_STEPS.get(state, "")
    item = DayItem(
        _when(dag, day, at), len(group), status, first.labels, first.rule_ids, first.key, state, step
    )
    if len(group) > 1:
        return item._replace(time=f"{item.time} to {_when(dag, day, group[-1].at)}")
    due, own = at if status.due is None else status.due, offers.for_entry(first) if offers else []
    return item._replace(
        next_step="" if own and status.state == "missed" else step,
        utc=in_utc(at, dag.zone) if due == at else "",
        moved_to="" if due == at else _when(dag, day, due),
        due=due,
        in_airflow=first.in_airflow or (state == "covered" and bool(status.run_id)),
        offers=own,
    )


def _to_start(dag: DagReport, missed: list[ReportEntry]) -> str:
    since, until = (
        to_local(one.status.due or one.at, dag.zone).isoformat() for one in (missed[0], missed[-1])
    )
    key = "" if missed[0].key is None else f" --key={shlex.quote(missed[0].key)}"
    return (
        f"To start it now: `airflow-timetables run-missed {dag.dag_id} --since {since} --until {until}{key}`"
    )


def _times(dag: DagReport, day: Day, blackout: BlackoutPeriod) -> str:
    start = f"from {_when(dag, day, blackout.start)} " if blackout.start >= EARLIEST else ""
    return start + (f"to {_when(dag, day, blackout.end)}" if blackout.end <= LATEST else "with no end")


def _when(dag: DagReport, day: Day, instant: Instant) -> str:
    """The time, with its date if that is not `day`."""
    own_day, time = dag.day_of(instant), clock(instant, dag.zone)
    return time if own_day == day else f"{short_date(to_date(own_day))} {time}"
