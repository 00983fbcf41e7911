"""The problems of DAGs that have `on_missed`, each kept from when it is found until long after its alert."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import sqlalchemy as sa
from airflow.models.dagrun import DagRun
from msgspec import json

from ..compat import metadata
from ..core.outcomes.problems import REPORTED_FOR, Problem, late
from ..core.time.instants import HOUR, Instant, from_datetime, to_datetime
from .tables import dags, in_batches, outcomes, problems


def alerting_dags() -> list[str]:
    return [dag_id for (dag_id,) in metadata.fetch(sa.select(dags.c.dag_id).where(dags.c.alerts))]


def note(session: Any, dag_id: str, found: Iterable[Problem], now: Instant) -> None:
    """Leaves out those that are known. The caller holds the DAG's lock."""
    new = {problem.key: problem for problem in found}
    for keys in in_batches(new):
        for key in session.scalars(sa.select(problems.c.key).where(*_these(dag_id, keys))):
            del new[key]
    rows = [
        {
            "dag_id": dag_id,
            "key": one.key,
            "kind": one.kind,
            "problem": json.encode(one).decode(),
            "found_at": now,
        }
        for one in new.values()
    ]
    if rows:
        session.execute(problems.insert(), rows)


def forget(session: Any, dag_id: str, still_invalid: Collection[str], now: Instant) -> None:
    """A row that is repaired, and then broken again, is a new problem."""
    own, is_invalid = problems.c.dag_id == dag_id, problems.c.kind == "invalid"
    repaired = set(session.scalars(sa.select(problems.c.key).where(own, is_invalid))) - set(still_invalid)
    for keys in in_batches(repaired):
        session.execute(problems.delete().where(*_these(dag_id, keys)))
    session.execute(problems.delete().where(own, ~is_invalid, problems.c.found_at < now - REPORTED_FOR))


def unreported(session: Any, dag_id: str) -> list[Problem]:
    query = sa.select(problems.c.problem).where(*_unreported(dag_id))
    found = (json.decode(text, type=Problem) for text in session.scalars(query))
    return sorted(found, key=lambda one: (one.at or 0, one.key))


def mark_reported(session: Any, dag_id: str, now: Instant) -> None:
    session.execute(problems.update().where(*_unreported(dag_id)).values(reported_at=now))


def recent_alerts(session: Any, dag_id: str, now: Instant) -> list[Instant]:
    """The times of those of the last hour."""
    query = sa.select(problems.c.reported_at).distinct()
    return list(
        session.scalars(query.where(problems.c.dag_id == dag_id, problems.c.reported_at > now - HOUR))
    )


def started_late(
    session: Any, dag_id: str, late_after: int, since: Instant, now: Instant
) -> Iterator[Problem]:
    """Among the scheduler's own runs that are still queued, or have changed since then."""
    query = sa.select(outcomes.c.at, DagRun.start_date).where(
        outcomes.c.dag_id == dag_id,
        outcomes.c.at.between(now - REPORTED_FOR, now - late_after),
        outcomes.c.interval_start.is_not(None),
        DagRun.dag_id == dag_id,
        DagRun.run_id == outcomes.c.run_id,
        DagRun.run_type == "scheduled",
        DagRun.creating_job_id.is_not(None),
        sa.func.coalesce(DagRun.clear_number, 0) == 0,
        (DagRun.state == "queued") | (DagRun.updated_at >= to_datetime(since)),
    )
    for due, started in session.execute(query):
        if started is None:
            yield late(due, late_after, "its run is queued")
        elif from_datetime(started) > due + late_after:
            yield late(due, late_after, f"its run started at {started.isoformat(timespec='seconds')}")


def _these(dag_id: str, keys: list[str]) -> list[Any]:
    return [problems.c.dag_id == dag_id, problems.c.key.in_(keys)]


def _unreported(dag_id: str) -> list[Any]:
    return [problems.c.dag_id == dag_id, problems.c.reported_at.is_(None)]
