"""The times of a DAG that Airflow itself schedules."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.timetables.base import TimeRestriction, Timetable
from sqlalchemy.orm import Session

from ..core.outcomes.upstreams import StockRun
from ..core.planning.schedule import Bounds
from ..core.time.instants import EARLIEST, Instant, Span, from_datetime, from_timedelta, to_datetime
from . import AIRFLOW
from .datetimes import to_pendulum
from .metadata import deserialized, each_stored, one_of
from .sessions import autocommit, fetch

# Airflow 2 has no `run_after`, and starts a scheduled run at the end of its interval.
_DUE = DagRun.run_after if AIRFLOW >= (3, 0) else DagRun.data_interval_end


class NextRun(NamedTuple):
    """The one that Airflow will create next."""

    logical_date: Instant
    due: Instant


class StockDag(NamedTuple):
    timetable: Timetable
    bounds: Bounds
    team: str | None

    @property
    def has_times(self) -> bool:
        """Runs of partitions have no logical date to be found by."""
        timetable = self.timetable
        return (
            timetable.periodic and timetable.can_be_scheduled and not getattr(timetable, "partitioned", False)
        )

    def runs_from(self, earliest: Instant) -> Iterator[StockRun]:
        ends = max(earliest, self.bounds.earliest or EARLIEST), self.bounds.latest
        first, last = (None if at is None else to_pendulum(at) for at in ends)
        restriction, interval = TimeRestriction(first, last, catchup=True), None
        while info := self.timetable.next_dagrun_info(
            last_automated_data_interval=interval, restriction=restriction
        ):
            if info.data_interval == interval:
                return
            interval = info.data_interval
            yield StockRun(from_datetime(info.run_after), from_datetime(info.logical_date))

    def runs_after(self, next_run: NextRun, first: Instant) -> Iterator[StockRun]:
        """Those that are due from `first` on, in the rhythm that Airflow has taken up."""
        earliest, delta = next_run.logical_date, getattr(self.timetable, "_delta", None)
        if isinstance(delta, timedelta):
            step = from_timedelta(delta)
            earliest += max(first - next_run.due, 0) // step * step
        elif delta is None and first > next_run.due:
            interval = self.timetable.infer_manual_data_interval(run_after=to_pendulum(first))
            earliest = max(earliest, min(from_datetime(interval.start), first))
        return (one for one in self.runs_from(earliest) if one.run_after >= max(first, next_run.due))


def next_runs(dag_ids: Collection[str]) -> dict[str, NextRun]:
    # Airflow 2 takes the time away while a DAG has no free slot.
    due = sa.func.coalesce(DagModel.next_dagrun_create_after, DagModel.next_dagrun_data_interval_end)
    query = sa.select(DagModel.dag_id, DagModel.next_dagrun, due).where(one_of(DagModel.dag_id, dag_ids))
    rows = fetch(query.where(due.is_not(None)))
    return {dag_id: NextRun(from_datetime(date or at), from_datetime(at)) for dag_id, date, at in rows}


def scheduled_runs(dag_ids: Collection[str], span: Span, most: int) -> list[tuple[str, Instant, str, str]]:
    """DAG, time, id and state of up to `most` runs of each DAG, failed ones first."""
    order = [sa.case((DagRun.state == "failed", 0), else_=1), _DUE]
    place = sa.func.row_number().over(partition_by=DagRun.dag_id, order_by=order).label("place")
    runs = sa.select(DagRun.dag_id, _DUE.label("due"), DagRun.run_id, DagRun.state.label("state"), place)
    is_due = _DUE.between(*map(to_datetime, span))
    found = runs.where(one_of(DagRun.dag_id, dag_ids), DagRun.run_type == "scheduled", is_due).subquery()
    rows = fetch(sa.select(found).where(found.c.place <= most).order_by(found.c.place))
    return [(dag_id, from_datetime(due), run_id, str(state)) for dag_id, due, run_id, state, _ in rows]


def loaders(dag_ids: Collection[str]) -> Iterator[tuple[str, Callable[[], StockDag]]]:
    """So that one DAG which fails to load leaves the others."""
    with autocommit() as session:
        for row in each_stored(session, sorted(dag_ids)):
            yield row.dag_id, partial(_loaded, row, session)


def _loaded(row: SerializedDagModel, session: Session) -> StockDag:
    stored = deserialized(row, session)
    return StockDag(stored.dag.timetable, stored.bounds, stored.team)


def load_stock_dag(dag_id: str) -> StockDag | None:
    # MySQL finds an id in any case.
    found = [load() for own_id, load in loaders([dag_id]) if own_id == dag_id]
    return found[0] if found else None
