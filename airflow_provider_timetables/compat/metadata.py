"""Airflow's DAGs, plans and runs, through its own models. The watcher touches them nowhere else."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa
from airflow.configuration import conf
from airflow.jobs.job import Job
from airflow.models.dag import DagModel
from airflow.models.dagbag import DagPriorityParsingRequest
from airflow.models.dagrun import DagRun
from airflow.models.errors import ParseImportError
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.tasklog import LogTemplate
from airflow.utils.session import create_session

from ..core.planning.history import PastRun
from ..core.planning.schedule import Bounds, Run
from ..core.time.instants import Instant, Span, from_datetime, to_datetime
from . import AIRFLOW
from .dags import inner_timetable

WATCHER_JOB = "TimetablesWatcherJob"

LOGICAL_DATE = DagRun.logical_date if AIRFLOW >= (3, 0) else DagRun.execution_date
_ACTIVE = sa.not_(DagModel.is_stale) if AIRFLOW >= (3, 0) else DagModel.is_active
AUTOMATED = ("scheduled", "backfill")
_FILE = ("bundle_name", "relative_fileloc") if AIRFLOW >= (3, 0) else ("fileloc",)
_PLAN = [
    DagModel.next_dagrun,
    DagModel.next_dagrun_data_interval_start,
    DagModel.next_dagrun_data_interval_end,
    DagModel.next_dagrun_create_after,
]


class StoredDag(NamedTuple):
    dag_id: str
    dag_hash: str
    dag: Any
    """The deserialized DAG."""
    timetable: Any
    """Ours, taken out of any asset-or-time wrapper."""
    bounds: Bounds
    team: str | None

    @property
    def snapshot(self) -> Any:
        return self.timetable.snapshot


class Plan(NamedTuple):
    """The next run as the scheduler will create it."""

    logical_date: Instant | None = None
    start: Instant | None = None
    end: Instant | None = None
    create_after: Instant | None = None


class DagState(NamedTuple):
    plan: Plan
    paused: bool
    active: bool
    """False for a DAG whose file is gone or has an import error."""
    max_active_runs: int
    parsed_at: datetime | None
    description: str
    fileloc: str


@contextmanager
def _session() -> Iterator[Any]:
    """Each statement commits by itself, so no lock is ever held for longer than one of them."""
    with create_session() as session:
        session.connection(execution_options={"isolation_level": "AUTOCOMMIT"})
        yield session


def fetch(statement: Any) -> list[Any]:
    with _session() as session:
        return session.execute(statement).all()


def _change(statement: Any) -> bool:
    with _session() as session:
        return session.execute(statement.execution_options(synchronize_session=False)).rowcount > 0


def _instant(value: datetime | None) -> Instant | None:
    return None if value is None else from_datetime(value)


def _datetime(value: Instant | None) -> datetime | None:
    return None if value is None else to_datetime(value)


def parse_times() -> dict[str, datetime | None]:
    """When each DAG that still has a file was last parsed."""
    return dict(fetch(sa.select(DagModel.dag_id, DagModel.last_parsed_time).where(_ACTIVE)))


def dag_states(dag_ids: Collection[str]) -> dict[str, DagState]:
    active = sa.case((sa.and_(_ACTIVE, sa.not_(DagModel.has_import_errors)), 1), else_=0)
    facts = [DagModel.max_active_runs, DagModel.last_parsed_time, DagModel.timetable_description]
    query = sa.select(DagModel.dag_id, DagModel.is_paused, active, *facts, DagModel.fileloc, *_PLAN)
    rows = fetch(query.where(DagModel.dag_id.in_(list(dag_ids))))
    return {
        dag_id: DagState(Plan(*map(_instant, plan)), paused, bool(active), most, parsed, text or "", file)
        for dag_id, paused, active, most, parsed, text, file, *plan in rows
    }


def stored_hashes(dag_ids: Collection[str]) -> dict[str, str]:
    """The hash of each DAG's newest stored copy."""
    stored = SerializedDagModel
    query = sa.select(stored.dag_id, stored.dag_hash).where(stored.dag_id.in_(list(dag_ids)))
    if AIRFLOW >= (3, 0):
        newest = query.with_only_columns(stored.dag_id, sa.func.max(stored.created_at)).group_by(
            stored.dag_id
        )
        query = query.where(sa.tuple_(stored.dag_id, stored.created_at).in_(newest))
    return dict(fetch(query))


def load_dag(dag_id: str) -> StoredDag | None:
    """A DAG as the scheduler sees it. None if there is none, or if its timetable is not one of ours."""
    with _session() as session:
        stored = SerializedDagModel.get(dag_id, session=session)
        if stored is None or stored.dag_id != dag_id:
            return None
        timetable = stored.data["dag"].get("timetable") or {}
        timetable = (timetable.get("__var") or {}).get("timetable", timetable)
        if not timetable.get("__type", "").startswith("airflow_provider_timetables."):
            return None
        stored.load_op_links = False
        dag = stored.dag
        has_teams = hasattr(DagModel, "get_team_name") and conf.getboolean(
            "core", "multi_team", fallback=False
        )
        team = DagModel.get_team_name(dag_id, session=session) if has_teams else None
        earliest, latest, catchup = dag._time_restriction
        bounds = Bounds(_instant(earliest), _instant(latest), catchup)
        return StoredDag(dag_id, stored.dag_hash, dag, inner_timetable(dag), bounds, team)


def runs_of(dag_id: str, first: Instant, last: Instant | None = None) -> list[PastRun]:
    """Runs with logical dates from `first` to `last`, and the automated run next to them on each side."""
    interval = DagRun.data_interval_start, DagRun.data_interval_end
    query = sa.select(DagRun.run_id, LOGICAL_DATE, *interval, DagRun.run_type, DagRun.state)
    query = query.where(DagRun.dag_id == dag_id)
    neighbour = query.where(DagRun.run_type.in_(AUTOMATED)).limit(1)
    rows = fetch(neighbour.where(to_datetime(first) > LOGICAL_DATE).order_by(LOGICAL_DATE.desc()))
    query = query.where(to_datetime(first) <= LOGICAL_DATE)
    if last is not None:
        query = query.where(to_datetime(last) >= LOGICAL_DATE)
        rows += fetch(neighbour.where(to_datetime(last) < LOGICAL_DATE).order_by(LOGICAL_DATE))
    return [
        PastRun(
            run_id,
            from_datetime(date),
            Span(from_datetime(start or date), from_datetime(end or date)),
            run_type in AUTOMATED,
            getattr(state, "value", state),
        )
        for run_id, date, start, end, run_type, state in rows + fetch(query)
    ]


def plan_for(run: Run | None, *, room: bool) -> Plan:
    """`room` is whether max_active_runs allows one more. Before 3.2 only the plan holds a run back."""
    if run is None:
        return Plan()
    return Plan(run.span.start, *run.span, run.due if room or AIRFLOW >= (3, 2) else None)


def has_room(dag_id: str, max_active_runs: int) -> bool:
    query = sa.select(sa.func.count()).where(DagRun.dag_id == dag_id, DagRun.state.in_(("queued", "running")))
    if AIRFLOW >= (3, 0):
        query = query.where(DagRun.run_type != "backfill")
    return fetch(query)[0][0] < max_active_runs


def replace_plan(dag_id: str, old: Plan, new: Plan) -> bool:
    """Does nothing if someone else has changed the plan since it was read."""
    unchanged = [column == _datetime(value) for column, value in zip(_PLAN, old, strict=True)]
    values = dict(zip(_PLAN, map(_datetime, new), strict=True))
    return _change(sa.update(DagModel).where(DagModel.dag_id == dag_id, *unchanged).values(values))


def request_parse(dag_id: str, *, store_at_once: bool = False) -> None:
    """With `store_at_once`, that parse rewrites the stored DAG however recently it was written."""
    if store_at_once:
        stored = SerializedDagModel
        pause = timedelta(seconds=conf.getint("core", "min_serialized_dag_update_interval") + 1)
        aged = datetime.now().astimezone() - pause
        recent = sa.update(stored).where(stored.dag_id == dag_id, stored.last_updated > aged)
        _change(recent.values(last_updated=aged))
    file = fetch(sa.select(*(getattr(DagModel, name) for name in _FILE)).where(DagModel.dag_id == dag_id))
    # A request for the same file may be waiting already.
    with suppress(sa.exc.IntegrityError):
        for row in file:
            _change(sa.insert(DagPriorityParsingRequest).values(dict(zip(_FILE, row, strict=True))))


def beat(hostname: str, now: Instant) -> None:
    """Records a watcher's heartbeat among Airflow's jobs, one row for each host."""
    alive = {"state": "running", "latest_heartbeat": to_datetime(now)}
    if not _change(sa.update(Job).where(Job.job_type == WATCHER_JOB, Job.hostname == hostname).values(alive)):
        _change(
            sa.insert(Job).values(
                job_type=WATCHER_JOB, hostname=hostname, start_date=to_datetime(now), **alive
            )
        )


def last_beat() -> Instant | None:
    """The newest heartbeat of any watcher."""
    query = sa.select(Job.latest_heartbeat).where(Job.job_type == WATCHER_JOB)
    return next(
        (from_datetime(at) for (at,) in fetch(query.order_by(Job.latest_heartbeat.desc()).limit(1))), None
    )


def origin() -> str:
    """What tells this metadata database from others, and is the same on every host that uses it."""
    with _session() as session:
        # The first template is written when the database is created, and `db clean` leaves it alone.
        created = session.scalar(sa.select(LogTemplate.created_at).order_by(LogTemplate.id).limit(1))
        return f"{session.get_bind().url.database} {_instant(created)}"


def touched_runs(dag_ids: Collection[str], since: Instant) -> set[tuple[str, Instant, Instant, str]]:
    """DAG, logical date, end of interval and state of each run that was written to since then."""
    query = sa.select(DagRun.dag_id, LOGICAL_DATE, DagRun.data_interval_end, DagRun.state)
    rows = fetch(query.where(DagRun.dag_id.in_(list(dag_ids)), DagRun.updated_at >= to_datetime(since)))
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
