"""A run among the others of its series, which are those of an equal conf or `key`."""

from __future__ import annotations

from datetime import datetime

import sqlalchemy as sa
from airflow.models.dagrun import DagRun
from sqlalchemy.engine import Row
from sqlalchemy.sql.expression import Select

from ..clock import now
from ..compat import metadata
from ..compat.metadata import AUTOMATED, LOGICAL_DATE, Fetch
from ..core.outcomes.outcome import conf_series
from ..core.planning.schedule import Schedule
from ..core.planning.series_options import NO_OPTIONS, SeriesOptions
from ..core.rules.conf import Conf, conf_of_run, key_value
from ..core.time.instants import Instant, Span, from_datetime, to_datetime
from . import schema
from .outcomes import HAS_A_RUN, ITS_RUN, WITH_ANY_RUN, StoredOutcomes
from .reading import read_record
from .recorded_runs import run_state_in_sql

_RECORDED = schema.outcomes.c
_MOST_OFF_RECORD = 20_000

Success = tuple[str, datetime, datetime]
"""A run's id and its data interval."""


def logical_dates(fetch: Fetch, dag_id: str, run_id: str, first: datetime, last: datetime) -> list[datetime]:
    """Those in that stretch of the run itself, and of the scheduled and backfilled runs of its series."""
    runs, stored = _runs(dag_id), metadata.load_dag(dag_id)
    options = stored.snapshot.options if stored else NO_OPTIONS
    own = _series_of(fetch(runs.where(DagRun.run_id == run_id))[0], options)
    others = DagRun.run_type.in_(AUTOMATED) | (DagRun.run_id == run_id)
    found = fetch(runs.where(others, LOGICAL_DATE.between(first, last)))
    return sorted({row.date for row in found if _series_of(row, options) & own})


def made_for(
    dag_id: str, first: datetime, last: datetime
) -> dict[Instant, tuple[str | None, dict[str, object]]]:
    """By logical date, the `series_key` of each run's conf if it is on record, and its conf now."""
    found = metadata.fetch(_runs(dag_id).where(LOGICAL_DATE.between(first, last)))
    return {
        from_datetime(run.date): (run.conf_key and conf_series(run.conf_key), run.conf or {}) for run in found
    }


def is_latest(dag_id: str, run_id: str) -> bool:
    """Whether no later run of its series has fallen due, be it created yet or not."""
    run, clock = metadata.fetch(_runs(dag_id).where(DagRun.run_id == run_id))[0], now()
    if (stored := metadata.load_dag(dag_id)) is None:
        return True
    own, record = _series_of(run, stored.snapshot.options), read_record(stored, clock)
    schedule = record.in_force(clock).schedule
    due = run.at if run.at is not None else from_datetime(run.end or run.queued_at)
    # The stored DAG lacks the conf of events that are long past, but the record has their runs.
    later = sa.select(_RECORDED.key).where(_RECORDED.dag_id == dag_id, _RECORDED.at.between(due + 1, clock))
    if metadata.fetch(later.where(_RECORDED.series.in_(own), HAS_A_RUN).limit(1)):
        return False
    # A backfill may have added to the run's conf.
    confs = {conf_of_run(run.conf), *(one.conf for one in schedule.falling_due(due, due))}
    alike = (conf for conf in confs if own.intersection(schedule.keys_of_series(conf)))
    return not any(_falls_due(schedule, conf, due + 1, clock) for conf in alike)


def occurrence_of(
    dag_id: str, run_id: str
) -> tuple[datetime, datetime, str | None, str | None, Success | None]:
    """The fields of `CurrentOccurrence`. A run that stands for no occurrence has its own time twice."""
    query = _runs(dag_id).add_columns(DagRun.run_type, DagRun.data_interval_start.label("start"))
    run, stored = metadata.fetch(query.where(DagRun.run_id == run_id))[0], metadata.load_dag(dag_id)
    options, conf = stored.snapshot.options if stored else NO_OPTIONS, conf_of_run(run.conf)
    own, clock = _series_of(run, options), now()
    found = [
        (one.written, one.at, one.label) for one in StoredOutcomes(dag_id, metadata.fetch).of_run(run_id)
    ]
    due = from_datetime(run.date or run.queued_at or to_datetime(clock))
    is_unrecorded = not found and run.run_type in AUTOMATED
    if stored and (options.key or is_unrecorded):
        schedule = read_record(stored, clock).in_force(clock).schedule
        own.update(schedule.keys_of_series(conf))
        if is_unrecorded:
            due = schedule.intervals.due_of(Span(from_datetime(run.start), from_datetime(run.end)))
            planned = (one for some in schedule.series_due(conf, due, due) for one in some)
            found = [(one.written, one.at, one.label) for one in planned]
    written, due, _ = max(found, key=lambda one: one[0], default=(due, due, None))
    label = "; ".join(sorted({text for *_, text in found if text})) or None
    previous = _last_success(dag_id, own, from_datetime(run.end) if run.end else due, options)
    value = key_value(conf, options.key) if options.key else None
    return to_datetime(written), to_datetime(due), value, label, previous


def _last_success(dag_id: str, series: set[str], before: Instant, options: SeriesOptions) -> Success | None:
    """By the end of its interval. The record still has those that were deleted from Airflow."""
    c = _RECORDED
    state = sa.case((DagRun.state.is_(None), c.state), else_=run_state_in_sql())
    query = sa.select(c.series_end, c.run_id, c.interval_start)
    query = query.select_from(WITH_ANY_RUN)
    query = query.where(c.dag_id == dag_id, HAS_A_RUN, c.series_end < before, state == "success")
    query = query.order_by(c.series_end.desc()).limit(1)
    last = max(
        (tuple(row) for key in series for row in metadata.fetch(query.where(c.series == key))), default=None
    )
    # Runs of Airflow's backfills, and those from before there was a record.
    end = DagRun.data_interval_end
    others = _runs(dag_id).add_columns(DagRun.run_id, DagRun.data_interval_start.label("start"))
    others = others.where(c.key.is_(None), DagRun.run_type.in_(AUTOMATED), run_state_in_sql() == "success")
    others = others.where(end < to_datetime(before), *([end > to_datetime(last[0])] if last else []))
    for run in metadata.fetch(others.order_by(end.desc()).limit(_MOST_OFF_RECORD)):
        if _series_of(run, options) & series:
            return run.run_id, to_datetime(from_datetime(run.start)), to_datetime(from_datetime(run.end))
    return (last[1], to_datetime(last[2]), to_datetime(last[0])) if last else None


def _falls_due(schedule: Schedule, conf: Conf, first: Instant, last: Instant) -> bool:
    return any(
        one.placement.due is not None and one.at <= last and not one.part.halted
        for series in schedule.series_of(conf)
        for one in map(schedule.replacements.apply, series.falling_due(first, last))
    )


def _runs(dag_id: str) -> Select:
    """A run comes once for each of its outcomes, or once with none."""
    dates = LOGICAL_DATE.label("date"), DagRun.data_interval_end.label("end"), DagRun.queued_at
    query = sa.select(*dates, DagRun.conf, _RECORDED.series, _RECORDED.conf_key, _RECORDED.at)
    joined = DagRun.__table__.outerjoin(schema.outcomes, ITS_RUN & HAS_A_RUN)
    return query.select_from(joined).where(DagRun.dag_id == dag_id)


def _series_of(run: Row, options: SeriesOptions) -> set[str]:
    """Its own key, and that of its conf, which differs if it has been recorded before there was a `key`."""
    keys = {run.series} if run.series else set()
    if options.key or not keys:
        keys.add(options.series_key(conf_of_run(run.conf)))
    return keys
