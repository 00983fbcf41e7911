"""The problems of DAGs that have `on_missed`, each kept from when it is found until long after its alert."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import get_args

import sqlalchemy as sa
from airflow.models.dagrun import DagRun
from msgspec import json
from sqlalchemy.orm import Session
from sqlalchemy.sql.expression import ColumnElement

from ..compat import new_runs
from ..compat.datetimes import maybe_instant
from ..compat.sessions import Fetch, fetch_in
from ..core.outcomes.outcome import State
from ..core.outcomes.overdue import RunTimes
from ..core.outcomes.problems import REPORTED_FOR, Problem
from ..core.time.instants import HOUR, Instant, Span, to_datetime
from .outcomes import WITH_ANY_RUN, WITH_RUN, outcome_in, run_state
from .schema import in_batches, outcomes, problems


class StoredProblems:
    """The `ProblemStore` of one DAG. The caller holds its lock."""

    def __init__(self, session: Session, dag_id: str) -> None:
        self._session, self._dag_id = session, dag_id
        self._own = problems.c.dag_id == dag_id
        self._unreported = self._own & problems.c.reported_at.is_(None)

    def note(self, found: Iterable[Problem], now: Instant) -> None:
        new = {problem.key: problem for problem in found}
        for keys in in_batches(new):
            known = sa.select(problems.c.key).where(self._own, problems.c.key.in_(keys))
            for key in self._session.scalars(known):
                del new[key]
        shared = {"dag_id": self._dag_id, "found_at": now}
        rows = [
            {"key": one.key, "kind": one.kind, "problem": json.encode(one).decode(), **shared}
            for one in new.values()
        ]
        if rows:
            self._session.execute(problems.insert(), rows)

    def forget(self, still_invalid: Collection[str], now: Instant) -> None:
        session, is_invalid = self._session, problems.c.kind == "invalid"
        invalid = session.scalars(sa.select(problems.c.key).where(self._own, is_invalid))
        for keys in in_batches(set(invalid) - set(still_invalid)):
            session.execute(problems.delete().where(self._own, problems.c.key.in_(keys)))
        session.execute(
            problems.delete().where(self._own, ~is_invalid, problems.c.found_at < now - REPORTED_FOR)
        )

    def unreported(self) -> list[Problem]:
        texts = self._session.scalars(sa.select(problems.c.problem).where(self._unreported))
        return sorted(
            (json.decode(text, type=Problem) for text in texts), key=lambda one: (one.at or 0, one.key)
        )

    def report(self, alert_dag: str, conf: dict[str, object], now: Instant) -> None:
        new_runs.trigger(self._session, alert_dag, conf, f"Problems of {self._dag_id}")
        self._session.execute(problems.update().where(self._unreported).values(reported_at=now))

    def recent_alerts(self, now: Instant) -> list[Instant]:
        query = sa.select(problems.c.reported_at).distinct()
        return list(self._session.scalars(query.where(self._own, problems.c.reported_at > now - HOUR)))

    def started(self, due: Span, since: Instant) -> Iterator[RunTimes]:
        has_news = (DagRun.state == "queued") | (DagRun.updated_at >= to_datetime(since))
        return run_times(fetch_in(self._session), self._dag_id, outcomes.c.at.between(*due), has_news)

    def unfinished(self, due: Span, since: Instant) -> Iterator[RunTimes]:
        return read_unfinished(fetch_in(self._session), self._dag_id, due, since)


def read_unfinished(fetch: Fetch, dag_id: str, due: Span, since: Instant) -> Iterator[RunTimes]:
    c = outcomes.c
    is_open = (c.state == "missed") | (DagRun.state != "success") | (DagRun.end_date >= to_datetime(since))
    yield from run_times(fetch, dag_id, c.at.between(*due), is_open)
    # These were decided only after their time. The index on that begins with the state.
    is_new = (
        c.state.in_(get_args(State)),
        c.decided_at >= since,
        c.at.between(due.end - REPORTED_FOR, due.start),
    )
    yield from run_times(fetch, dag_id, *is_new, is_open)


def run_times(fetch: Fetch, dag_id: str, *conditions: ColumnElement[bool]) -> Iterator[RunTimes]:
    is_own = (DagRun.run_type == "scheduled") & DagRun.creating_job_id.is_not(None)
    is_first = sa.case((is_own & (sa.func.coalesce(DagRun.clear_number, 0) == 0), 1), else_=0).label(
        "is_first"
    )
    query = WITH_RUN.add_columns(DagRun.start_date, DagRun.end_date, is_first)
    query = query.select_from(WITH_ANY_RUN)
    for row in fetch(query.where(outcomes.c.dag_id == dag_id, *conditions)):
        started, ended = map(maybe_instant, (row.start_date, row.end_date))
        yield RunTimes(
            outcome_in(row), row.run_state and run_state(row.run_state), started, ended, bool(row.is_first)
        )
