"""Questions about a DAG's past that the metadata database answers without handing its rows over."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa
from airflow.models.dagrun import DagRun
from sqlalchemy.engine import Row
from sqlalchemy.sql.expression import ColumnElement

from ..compat.metadata import AUTOMATED, fetch
from ..core.outcomes.outcome import RAN, State
from ..core.time.instants import EARLIEST, Instant, Span, from_datetime, to_datetime
from . import schema
from .outcomes import HAS_A_RUN, ITS_RUN, WAS_SKIPPED, WITH_ANY_RUN
from .schema import outcomes


def run_state_in_sql() -> ColumnElement:
    return sa.case(((DagRun.state == "success") & WAS_SKIPPED, "skipped"), else_=DagRun.state)


def last_recorded(dag_id: str, now: Instant) -> Instant:
    """When the latest outcome was due."""
    query = sa.select(sa.func.max(outcomes.c.at)).where(outcomes.c.dag_id == dag_id, outcomes.c.at <= now)
    return (fetch(query)[0][0] if schema.exist() else None) or EARLIEST


def count_recorded(dag_id: str, due: Span) -> Counter[State]:
    """The runs and the misses by state, with Airflow's runs from before there was a record."""
    older = sa.select(run_state_in_sql().label("state")).where(
        DagRun.dag_id == dag_id,
        DagRun.run_type.in_(AUTOMATED),
        DagRun.data_interval_end.between(*map(to_datetime, due)),
    )
    queries = [older]
    if schema.exist():
        c = outcomes.c
        state = sa.case((c.state.in_(RAN) & DagRun.state.is_not(None), run_state_in_sql()), else_=c.state)
        recorded = sa.select(state.label("state"), c.at, c.conf_key).distinct()
        recorded = recorded.select_from(WITH_ANY_RUN)
        queries = [
            older.where(~sa.exists().where(ITS_RUN, HAS_A_RUN)),
            recorded.where(c.dag_id == dag_id, c.at.between(*due)),
        ]
    counts: Counter[State] = Counter()
    for query in queries:
        name = query.subquery().c.state
        counts.update(dict(fetch(sa.select(name, sa.func.count()).group_by(name))))
    return counts


def _run_time() -> ColumnElement:
    """When a run was due, wherever today's calendar would put it, or else when it was asked for.

    Only for the Schedule tab: Airflow 2 has no `run_after`.
    """
    asked_for = sa.func.coalesce(DagRun.logical_date, DagRun.run_after)
    return sa.case((DagRun.run_type.in_(AUTOMATED), DagRun.run_after), else_=asked_for)


def troubled_dags(due: Span, now: Instant) -> set[str]:
    """Those that are worth a look first: with a failure or a miss in that stretch, or with runs that wait."""
    is_due = _run_time().between(to_datetime(due.start), to_datetime(due.end))
    queries = [sa.select(DagRun.dag_id).where(DagRun.state == "failed", is_due)]
    if schema.exist():
        c, dags = outcomes.c, schema.dags.c
        troubles = sa.exists().where(
            c.dag_id == dags.dag_id, c.at.between(*due), c.state.in_(("missed", "invalid"))
        )
        waits = dags.waits_at.is_not(None) | (dags.blocked & dags.halted.is_not(True))
        queries.append(
            sa.select(dags.dag_id).where(troubles | waits if due.start <= now <= due.end else troubles)
        )
    return {dag_id for query in queries for (dag_id,) in fetch(query.distinct())}


def runs_due(dag_id: str, first: Instant, last: Instant, most: int) -> list[tuple[Instant, str, str, str]]:
    """Time, id, type and state of the first runs of every type that were due in that stretch."""
    at = _run_time()
    query = sa.select(at, DagRun.run_id, DagRun.run_type, run_state_in_sql()).where(DagRun.dag_id == dag_id)
    rows = fetch(query.where(at.between(to_datetime(first), to_datetime(last))).order_by(at).limit(most))
    return [
        (from_datetime(due), run_id, getattr(kind, "value", kind), getattr(state, "value", state))
        for due, run_id, kind, state in rows
    ]


def count_runs_between(dag_id: str, edges: list[Instant]) -> list[tuple[int, str, int]]:
    """Index, state and number of the runs that were due from each edge to just before the next."""
    runs = sa.select(_run_time().label("due"), run_state_in_sql().label("state")).where(
        DagRun.dag_id == dag_id
    )
    # A limit keeps the planner from working the time out again for each comparison.
    due, state = runs.limit(2**31 - 1).subquery().c
    return [
        (place, getattr(name, "value", name), count)
        for place, name, count in _counted(due, state, [*map(to_datetime, edges)])
    ]


def count_misses(dag_id: str, edges: list[Instant]) -> list[tuple[int, int]]:
    """Likewise the runs that the record has as missed."""
    if not schema.exist():
        return []
    columns = outcomes.c
    missed = sa.select(columns.at, columns.state, columns.conf_key).distinct()
    due, state, _ = missed.where(columns.dag_id == dag_id, columns.state == "missed").subquery().c
    return [(place, count) for place, _, count in _counted(due, state, edges)]


def _counted(due: ColumnElement, state: ColumnElement, edges: Sequence[datetime | Instant]) -> Sequence[Row]:
    def index(low: int, high: int) -> ColumnElement:
        """A binary search, since databases share no way to find a local day."""
        middle = (low + high) // 2
        if middle == low:
            return sa.literal_column(str(low))
        return sa.case((due < edges[middle], index(low, middle)), else_=index(middle, high))

    inside = due >= edges[0], due < edges[-1]
    placed = sa.select(index(0, len(edges) - 1).label("place"), state).where(*inside).subquery()
    return fetch(sa.select(*placed.c, sa.func.count()).group_by(*placed.c))
