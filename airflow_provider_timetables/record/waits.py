"""The rows of the occurrences that wait, and finding those for which something has changed."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cache

import sqlalchemy as sa
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from sqlalchemy.engine import Row
from sqlalchemy.orm import Session
from sqlalchemy.sql.expression import Select

from ..compat.datetimes import maybe_instant
from ..compat.metadata import LOGICAL_DATE, Fetch, has_a_file
from ..core.outcomes.waits import Awaited, Wait, Waits
from ..core.reasons import Reason
from ..core.time.instants import SECOND, Instant, to_datetime
from .schema import dags, in_batches, outcomes, waits

# An upstream that is edited all the time has its waits judged again no more often than this.
VERSION_LAG = 10 * SECOND
_PLAIN = [name for name in Wait._fields if name not in ("row_id", "awaited")]


def read_waits(fetch: Fetch, dag_id: str) -> Iterator[Wait]:
    for row in fetch(sa.select(waits).where(waits.c.dag_id == dag_id)):
        plain = {name: getattr(row, name) for name in _PLAIN}
        yield Wait(**plain, row_id=json.loads(row.row_id), awaited=_awaited(row))


def _awaited(row: Row) -> Awaited | None:
    if row.until is None:
        return None
    other = None if row.awaited_dag_id == row.dag_id else row.awaited_dag_id
    names = row.awaited_run_id, row.awaited_key, row.awaited_state
    date = maybe_instant(row.awaited_date)
    return Awaited(
        Reason.stored(row.reason_code, row.reason), row.until, other, *names, date, row.awaited_version
    )


def save_waits(session: Session, dag_id: str, found: Waits) -> None:
    """Writes what has changed. The caller holds the DAG's lock."""
    for keys in in_batches(found.changed):
        session.execute(waits.delete().where(waits.c.dag_id == dag_id, waits.c.key.in_(keys)))
    if rows := [_columns(dag_id, found.by_key[key]) for key in found.changed if key in found.by_key]:
        session.execute(waits.insert(), rows)


def _columns(dag_id: str, wait: Wait) -> dict[str, object]:
    columns = dict.fromkeys(waits.c.keys()) | {name: getattr(wait, name) for name in _PLAIN}
    columns |= {"dag_id": dag_id, "row_id": json.dumps(wait.row_id)}
    if (one := wait.awaited) is None:
        return columns
    return columns | {
        "reason": str(one.reason),
        "reason_code": one.reason.code,
        "until": one.until,
        "awaited_dag_id": one.dag_id or dag_id,
        "awaited_run_id": one.run_id,
        "awaited_key": one.key,
        "awaited_state": one.state,
        "awaited_date": None if one.logical_date is None else to_datetime(one.logical_date),
        "awaited_version": one.version,
    }


def changed_waits(session: Session, now: Instant) -> dict[str, set[str]]:
    """By DAG: the keys of the waits whose run, outcome or upstream is no longer as it was seen."""
    found: dict[str, set[str]] = {}
    for dag_id, key in session.execute(_changed(), {"before": now - VERSION_LAG}):
        found.setdefault(dag_id, set()).add(key)
    return found


@cache
def _changed() -> Select:
    c = waits.c
    its_dag = DagRun.dag_id == c.awaited_dag_id
    # Scalar subqueries, since Postgres would answer an EXISTS under an OR by reading all of the DAG's runs.
    run = sa.select(DagRun.state).where(its_dag, DagRun.run_id == c.awaited_run_id).scalar_subquery()
    dated = sa.select(DagRun.id).where(its_dag, c.awaited_date == LOGICAL_DATE).scalar_subquery()
    its_outcome = outcomes.c.dag_id == c.awaited_dag_id, outcomes.c.key == c.awaited_key
    outcome = sa.select(outcomes.c.state).where(*its_outcome).scalar_subquery()
    versions = sa.select(dags.c.stored_at + sa.func.coalesce(dags.c.tracked_at, 0))
    version = versions.where(dags.c.dag_id == c.awaited_dag_id).scalar_subquery()
    has_changed = sa.or_(
        c.awaited_run_id.is_not(None) & c.awaited_state.is_distinct_from(run),
        c.awaited_key.is_not(None) & c.awaited_state.is_distinct_from(outcome),
        c.awaited_date.is_not(None) & dated.is_not(None),
        c.awaited_version.is_not(None)
        & (c.changed_at < sa.bindparam("before"))
        & (c.awaited_version != version),
    )
    # A DAG whose file is gone takes no note of it.
    query = sa.select(c.dag_id, c.key).join(DagModel, DagModel.dag_id == c.dag_id)
    return query.where(has_changed, has_a_file())
