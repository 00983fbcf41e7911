"""`next_runs`."""

from __future__ import annotations

from datetime import date, datetime, tzinfo
from itertools import islice
from typing import Any, NamedTuple

from ..clock import now
from ..compat.dags import bounds_of, inner_timetable
from ..core.outcomes.edits import Edits
from ..core.outcomes.of_rows import status_of_row
from ..core.outcomes.outcome import Progress
from ..core.outcomes.timeline import NewRun, Timeline
from ..core.time.stamps import parse_stamp
from ..core.time.zones import to_local
from ..errors import InvalidValue, SourceError
from ..record.outcomes import StoredOutcomes
from ..sources.reader import Reader
from ..sources.table import TableSource
from ..sources.variables import VariableSwitch
from ..timetables.base import BaseTimetable
from ..timetables.binding import Owner, offline_snapshot
from ..timetables.snapshots.snapshot import Snapshot
from .fakes import active, own_cache

MOST_RUNS = 100_000
# In days before and after today. A parse keeps the conf and label only of the events that are near.
_ALL_EVENTS = (73_000, 2_800_000)


class PlannedRun(NamedTuple):
    """Its times are in the timetable's zone."""

    run_at: datetime
    interval_start: datetime
    interval_end: datetime
    conf: dict[str, Any]
    labels: list[str]


def next_runs(dag: Any, count: int = 5, *, after: datetime | date | str | None = None) -> list[PlannedRun]:
    """The runs that the scheduler would create next for an unpaused DAG, or fewer if the schedule ends.

    :param after: runs are later than this; now by default. Without a zone, it is in the timetable's.
    """
    if type(count) is not int or not 0 <= count <= MOST_RUNS:
        raise InvalidValue(f"count={count!r} is not valid. Give a whole number from 0 to {MOST_RUNS:,}.")
    snapshot = _read(dag)
    schedule = snapshot.schedule
    zone = schedule.parts[0].zone
    if after is not None and not parse_stamp(after).finite:
        raise InvalidValue(f"after={after!r} is too far away. Give a time between the years 1900 and 9998.")
    start = now() if after is None else parse_stamp(after).instant(zone)
    no_past = StoredOutcomes(dag.dag_id, lambda *_: [], tables=False)
    timeline = Timeline(schedule, bounds_of(dag), no_past, Progress(start, start), Edits(), start)
    for row in schedule.replacing:
        for status in status_of_row(timeline, row):
            if status.state == "invalid":
                raise InvalidValue(f"{dag.dag_id} cannot use {row.title}. {status.reason}")
    return [
        _planned(run, zone, schedule.options.delay(run.occurrences[0].series_id))
        for run in islice(timeline.coming_runs(), count)
    ]


def _read(dag: Any) -> Snapshot:
    """Afresh, so that a DAG which was loaded once can be tried with many sets of rows."""
    if not hasattr(dag, "timetable"):
        raise InvalidValue(f"{dag!r} is not a DAG. Give the DAG itself, as in dag_bag.dags['payroll'].")
    timetable = inner_timetable(dag)
    if not isinstance(timetable, BaseTimetable):
        raise InvalidValue(
            f"The DAG {dag.dag_id!r} does not use a timetable of airflow-provider-timetables. "
            "Give it one as its schedule."
        )
    if (definition := timetable.definition) is None:
        raise InvalidValue(f"This is the serialized copy of {dag.dag_id!r}. Give the DAG from its file.")
    for source in definition.sources.values():
        if not active and isinstance(source, TableSource | VariableSwitch):
            raise SourceError(f"{dag.dag_id} reads {source.label}. Call next_runs inside fake_tables(...).")
    with own_cache():
        rows = {
            key: Reader(source, dag.dag_id, near=_ALL_EVENTS).read().rows
            for key, source in definition.sources.items()
        }
    snapshot = offline_snapshot(definition, Owner.of(dag), rows)
    for table in snapshot.sources_of(TableSource).values():
        active[-1].require(table)
        try:
            active[-1].check(table, dag.dag_id, snapshot.params)
        except InvalidValue as error:
            raise table.failure(SourceError(str(error))) from None
    return snapshot


def _planned(run: NewRun, zone: tzinfo, delay: int) -> PlannedRun:
    run_at, start, end = (to_local(at, zone) for at in (run.due + delay, *run.span))
    return PlannedRun(run_at, start, end, run.params, run.labels)
