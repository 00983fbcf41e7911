"""Airflow's times and intervals to the core's, and back."""

from __future__ import annotations

from datetime import datetime

import pendulum
from airflow import settings
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction

from ..core.planning.schedule import Bounds, Run
from ..core.time.instants import SECOND, Instant, Span, from_datetime, to_datetime

# MySQL's TIMESTAMP ends in 2038. A later plan would fail the commit of a parse or of the scheduler.
_LAST_ON_MYSQL = (2**31 - 1) * SECOND


def to_pendulum(instant: Instant) -> pendulum.DateTime:
    at = to_datetime(instant)
    return pendulum.DateTime(
        at.year, at.month, at.day, at.hour, at.minute, at.second, at.microsecond, pendulum.UTC
    )


def maybe_instant(value: datetime | None) -> Instant | None:
    return None if value is None else from_datetime(value)


def to_bounds(restriction: TimeRestriction) -> Bounds:
    return Bounds(maybe_instant(restriction.earliest), maybe_instant(restriction.latest), restriction.catchup)


def to_span(interval: DataInterval) -> Span:
    start, end = interval
    first = from_datetime(start)
    return Span(first, first if end is start else from_datetime(end))


def to_data_interval(span: Span) -> DataInterval:
    end = to_pendulum(span.end)
    return DataInterval(end if span.start == span.end else to_pendulum(span.start), end)


def to_run_info(due: Instant, span: Span) -> DagRunInfo:
    info = DagRunInfo.interval(*to_data_interval(span))
    return info if due == span.end else info._replace(run_after=to_pendulum(due))


def storable(run: Run | None) -> Run | None:
    """None for a run whose dates Airflow's metadata database cannot hold."""
    if run is None or max(run.due, run.span.end) <= _LAST_ON_MYSQL:
        return run
    engine = getattr(settings, "engine", None)
    return None if engine and engine.dialect.name == "mysql" else run
