"""Reading Airflow's DAGs, runs and jobs, through its own models."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from airflow import settings
from airflow.jobs.job import Job
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.errors import ParseImportError
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.tasklog import LogTemplate
from sqlalchemy.orm import Session
from sqlalchemy.sql.expression import ColumnElement, Select

from ..core.outcomes.outcome import UNFINISHED
from ..core.planning.schedule import Bounds
from ..core.sequences import batched
from ..core.time.instants import Instant, from_datetime, to_datetime
from . import AIRFLOW, teams
from .dags import inner_timetable, our_payload
from .datetimes import maybe_instant, to_bounds
from .protocols import SerializedDag
from .sessions import Fetch as Fetch
from .sessions import autocommit, fetch, fetch_in
from .sessions import transaction as transaction

LOGICAL_DATE = DagRun.logical_date if AIRFLOW >= (3, 0) else DagRun.execution_date
ACTIVE = sa.not_(DagModel.is_stale) if AIRFLOW >= (3, 0) else DagModel.is_active
BUNDLE = DagModel.bundle_name if AIRFLOW >= (3, 0) else sa.null()
AUTOMATED = ("scheduled", "backfill")
_DAGS_PER_LOAD = 100


class StoredDag(NamedTuple):
    dag_id: str
    dag_hash: str
    dag: SerializedDag
    timetable: Any
    """Ours, taken out of any asset-or-time wrapper."""
    bounds: Bounds
    team: str | None
    stored_at: Instant | None = None

    @property
    def snapshot(self) -> Any:
        return self.timetable.snapshot


class DagState(NamedTuple):
    paused: bool
    active: bool
    """False for a DAG whose file is gone or has an import error."""
    max_active_runs: int
    parsed_at: datetime | None
    description: str
    fileloc: str
    takes_runs: bool = True
    """False for a DAG that allows no scheduled runs, or is being drained."""
    draining: bool = False
    gone: bool = False
    """Whether no file has it any more, not even one with an import error."""


def one_of(column: ColumnElement[str], dag_ids: Collection[str]) -> ColumnElement[bool]:
    # Postgres's drivers are slow with a parameter for each of thousands of DAGs. No DAG id has a comma.
    if len(dag_ids) > 1 and settings.engine.dialect.name == "postgresql":  # type: ignore[union-attr]
        return column == sa.any_(sa.func.string_to_array(",".join(dag_ids), ","))
    return column.in_(list(dag_ids))


def last_parsed() -> dict[str, datetime | None]:
    """When each DAG that still has a file was last parsed."""
    return dict(fetch(sa.select(DagModel.dag_id, DagModel.last_parsed_time).where(ACTIVE)))


def dag_states(dag_ids: Collection[str], read: Fetch | None = None) -> dict[str, DagState]:
    rows = (read or fetch)(_states().where(one_of(DagModel.dag_id, dag_ids)))
    return {
        dag_id: DagState(
            paused,
            bool(active),
            most,
            parsed,
            text or "",
            file,
            not draining and "scheduled" in (allowed or AUTOMATED),
            bool(draining),
            bool(gone),
        )
        for dag_id, paused, active, most, parsed, text, file, allowed, draining, gone in rows
    }


@cache
def _states() -> Select:
    active = sa.case((sa.and_(ACTIVE, sa.not_(DagModel.has_import_errors)), 1), else_=0)
    gone = sa.case((has_a_file(), 0), else_=1)
    facts = [DagModel.max_active_runs, DagModel.last_parsed_time, DagModel.timetable_description]
    limits = [getattr(DagModel, name, sa.null()) for name in ("allowed_run_types", "is_draining")]
    return sa.select(DagModel.dag_id, DagModel.is_paused, active, *facts, DagModel.fileloc, *limits, gone)


def active_runs(dag_id: str | ColumnElement[str]) -> Select:
    """A query for the number of a DAG's runs that count towards max_active_runs."""
    query = sa.select(sa.func.count()).where(DagRun.dag_id == dag_id, DagRun.state.in_(UNFINISHED))
    return query.where(DagRun.run_type != "backfill") if AIRFLOW >= (3, 0) else query


def has_a_file() -> ColumnElement[bool]:
    """A condition on `DagModel`, like the next two."""
    files = [column for column in DagModel.__table__.c if column.name in ("fileloc", "relative_fileloc")]
    # The flag alone outlives a file that is deleted while it is broken.
    return ACTIVE | (DagModel.has_import_errors & sa.exists().where(ParseImportError.filename.in_(files)))


def is_halted() -> ColumnElement[bool]:
    """A drain does not count: runs wait it out, and grow late only in the pause that follows."""
    return sa.or_(sa.not_(ACTIVE), DagModel.has_import_errors, DagModel.is_paused)


def may_run(reserved: ColumnElement[int]) -> ColumnElement[bool]:
    has_room = active_runs(DagModel.dag_id).scalar_subquery() + reserved < DagModel.max_active_runs
    return sa.not_(is_halted() | getattr(DagModel, "is_draining", sa.false())) & has_room


def stored_hashes(dag_ids: Collection[str], read: Fetch | None = None) -> dict[str, str]:
    """The hash of each DAG's newest stored copy."""
    return dict((read or fetch)(_newest(only_hashes=True), {"dag_ids": list(dag_ids)}))


def stored_hash(session: Session, dag_id: str) -> str | None:
    return stored_hashes([dag_id], fetch_in(session)).get(dag_id)


def newest_stored(session: Session, dag_ids: Collection[str]) -> list[SerializedDagModel]:
    """Their rows of `serialized_dag`."""
    return list(session.scalars(_newest(only_hashes=False), {"dag_ids": list(dag_ids)}).unique())


@cache
def _newest(*, only_hashes: bool) -> Select:
    stored = SerializedDagModel
    dag_ids = sa.bindparam("dag_ids", expanding=True, type_=stored.dag_id.type)
    query = sa.select(stored.dag_id, stored.dag_hash) if only_hashes else sa.select(stored)
    if AIRFLOW < (3, 0):
        return query.where(stored.dag_id.in_(dag_ids))
    if not _orders_by_number():
        wanted = stored.dag_id.in_(dag_ids)
        newest = (
            sa.select(stored.dag_id, sa.func.max(stored.created_at)).where(wanted).group_by(stored.dag_id)
        )
        return query.where(wanted, sa.tuple_(stored.dag_id, stored.created_at).in_(newest))
    from airflow.models.dag_version import DagVersion

    # Before 3.4 only the versions have an index on the DAG's id.
    own, other = DagVersion.__table__.alias(), DagVersion.__table__.alias()
    last = sa.select(sa.func.max(other.c.version_number)).where(other.c.dag_id == own.c.dag_id)
    query = query.join(own, own.c.id == stored.dag_version_id)
    return query.where(own.c.dag_id.in_(dag_ids), own.c.version_number == last.scalar_subquery())


@cache
def _orders_by_number() -> bool:
    """Whether Airflow's newest version is that with the highest number, or that written last by the clock."""
    return "version_number DESC" in str(SerializedDagModel.latest_item_select_object(""))


def listed_dags() -> list[str]:
    """Those that have a file, with an import error or not."""
    query = sa.select(DagModel.dag_id).where(ACTIVE | DagModel.has_import_errors).order_by(DagModel.dag_id)
    return [dag_id for (dag_id,) in fetch(query)]


def each_stored(session: Session, dag_ids: Sequence[str]) -> Iterator[SerializedDagModel]:
    """A few at a time, since a stored DAG can take megabytes."""
    for some in batched(dag_ids, _DAGS_PER_LOAD):
        yield from newest_stored(session, some)


def load_failure(error: Exception) -> str:
    """Another package's plugin may be missing here, and its message may hold anything."""
    return f"{type(error).__name__}. The DAG processor's log may have more."


def load_dags(dag_ids: Collection[str] | None = None) -> tuple[list[StoredDag], dict[str, str]]:
    """Ours among these, or among all that are listed. By id, why others could not be loaded."""
    ids, found, failures = listed_dags() if dag_ids is None else sorted(dag_ids), {}, {}
    with autocommit() as session:
        for row in each_stored(session, ids):
            try:
                found[row.dag_id] = _loaded(row, session)
            except Exception as error:
                failures[row.dag_id] = load_failure(error)
    return [stored for dag_id in ids if (stored := found.get(dag_id))], failures


def load_dag(dag_id: str) -> StoredDag | None:
    """A DAG as the scheduler sees it. None if there is none, or if its timetable is not one of ours."""
    with autocommit() as session:
        return load_dag_in(session, dag_id)


def load_dag_in(session: Session, dag_id: str) -> StoredDag | None:
    return next(
        (_loaded(one, session) for one in newest_stored(session, [dag_id]) if one.dag_id == dag_id), None
    )


def _loaded(row: SerializedDagModel, session: Session) -> StoredDag | None:
    return None if our_payload(row.data) is None else deserialized(row, session)


def deserialized(row: SerializedDagModel, session: Session) -> StoredDag:
    row.load_op_links = False
    return as_stored(row.dag, session)._replace(
        dag_hash=row.dag_hash, stored_at=maybe_instant(row.last_updated)
    )


def as_stored(dag: SerializedDag, session: Session) -> StoredDag:
    team = DagModel.get_team_name(dag.dag_id, session=session) if teams.enabled() else None
    return StoredDag(dag.dag_id, "", dag, inner_timetable(dag), to_bounds(dag._time_restriction), team)


def end_watcher_jobs() -> None:
    """The first release left a running job for each host that ever had a watcher."""
    left = sa.update(Job).where(Job.job_type == "TimetablesWatcherJob", Job.state == "running")
    with autocommit() as session:
        session.connection().execute(left.values(state="success", end_date=Job.latest_heartbeat))


def origin() -> str:
    """What tells this metadata database from others, and is the same on every host that uses it."""
    with autocommit() as session:
        # The first template is written when the database is created, and `db clean` leaves it alone.
        created = session.scalar(sa.select(LogTemplate.created_at).order_by(LogTemplate.id).limit(1))
        return f"{session.get_bind().engine.url.database} {maybe_instant(created)}"


def touched_runs(dag_ids: Collection[str], since: Instant) -> set[tuple[str, Instant, Instant, str]]:
    """DAG, logical date, end of interval and state of each run that was written to since then."""
    query = sa.select(DagRun.dag_id, LOGICAL_DATE, DagRun.data_interval_end, DagRun.state)
    rows = fetch(query.where(one_of(DagRun.dag_id, dag_ids), DagRun.updated_at >= to_datetime(since)))
    return {
        (dag_id, from_datetime(date), from_datetime(end or date), str(state))
        for dag_id, date, end, state in rows
        if date
    }


def import_errors(*words: str) -> dict[str, str]:
    """By file: the import errors that hold any of these words."""
    found = ParseImportError.stacktrace
    query = sa.select(ParseImportError.filename, found)
    return dict(fetch(query.where(sa.or_(*(found.contains(word) for word in words)))))
