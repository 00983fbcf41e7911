"""Airflow's metadata, through Airflow's own models. Nothing else in the package touches it."""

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

from ..core.history import PastRun
from ..core.instants import Instant, from_datetime, to_datetime
from ..core.intervals import Span
from ..core.schedule import Bounds, Run
from . import AIRFLOW
from .dags import inner_timetable
from .running import MADE_UP

WATCHER_JOB = "TimetablesWatcherJob"

_LOGICAL_DATE = DagRun.logical_date if AIRFLOW >= (3, 0) else DagRun.execution_date
_ACTIVE = sa.not_(DagModel.is_stale) if AIRFLOW >= (3, 0) else DagModel.is_active
_AUTOMATED = ("scheduled", "backfill")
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


def _rows(statement: Any) -> list[Any]:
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
    return dict(_rows(sa.select(DagModel.dag_id, DagModel.last_parsed_time).where(_ACTIVE)))


def dag_states(dag_ids: Collection[str]) -> dict[str, DagState]:
    active = sa.case((sa.and_(_ACTIVE, sa.not_(DagModel.has_import_errors)), 1), else_=0)
    facts = [DagModel.max_active_runs, DagModel.last_parsed_time, DagModel.timetable_description]
    query = sa.select(DagModel.dag_id, DagModel.is_paused, active, *facts, DagModel.fileloc, *_PLAN)
    rows = _rows(query.where(DagModel.dag_id.in_(list(dag_ids))))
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
    return dict(_rows(query))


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
    query = sa.select(DagRun.run_id, _LOGICAL_DATE, *interval, DagRun.run_type, DagRun.state)
    query = query.where(DagRun.dag_id == dag_id)
    neighbour = query.where(DagRun.run_type.in_(_AUTOMATED)).limit(1)
    rows = _rows(neighbour.where(to_datetime(first) > _LOGICAL_DATE).order_by(_LOGICAL_DATE.desc()))
    query = query.where(to_datetime(first) <= _LOGICAL_DATE)
    if last is not None:
        query = query.where(to_datetime(last) >= _LOGICAL_DATE)
        rows += _rows(neighbour.where(to_datetime(last) < _LOGICAL_DATE).order_by(_LOGICAL_DATE))
    return [
        PastRun(
            run_id,
            from_datetime(date),
            Span(from_datetime(start or date), from_datetime(end or date)),
            run_type in _AUTOMATED,
            getattr(state, "value", state),
        )
        for run_id, date, start, end, run_type, state in rows + _rows(query)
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
    return _rows(query)[0][0] < max_active_runs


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
    file = _rows(sa.select(*(getattr(DagModel, name) for name in _FILE)).where(DagModel.dag_id == dag_id))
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
        (from_datetime(at) for (at,) in _rows(query.order_by(Job.latest_heartbeat.desc()).limit(1))), None
    )


def origin() -> str:
    """What tells this metadata database from others, and is the same on every host that uses it."""
    with _session() as session:
        # The first template is written when the database is created, and `db clean` leaves it alone.
        created = session.scalar(sa.select(LogTemplate.created_at).order_by(LogTemplate.id).limit(1))
        return f"{session.get_bind().url.database} {_instant(created)}"


def touched_runs(dag_ids: Collection[str], since: Instant) -> set[tuple[str, Instant, Instant, str]]:
    """DAG, logical date, end of interval and state of each run that was written to since then."""
    query = sa.select(DagRun.dag_id, _LOGICAL_DATE, DagRun.data_interval_end, DagRun.state)
    rows = _rows(query.where(DagRun.dag_id.in_(list(dag_ids)), DagRun.updated_at >= to_datetime(since)))
    return {
        (dag_id, from_datetime(date), from_datetime(end or date), str(state))
        for dag_id, date, end, state in rows
        if date
    }


def create_run(stored: StoredDag, run: Run) -> str | None:
    """Queues a scheduled run and gives its id. None if its logical date has a run already."""
    import pendulum
    from airflow.timetables.base import DataInterval
    from airflow.utils import types
    from airflow.utils.state import DagRunState

    start, end, due = (pendulum.instance(to_datetime(at)) for at in (*run.span, run.due))
    kind = {"run_type": types.DagRunType.SCHEDULED, "data_interval": DataInterval(start, end)}
    marks = {"state": DagRunState.QUEUED, "conf": {MADE_UP: True}}
    dates = {"execution_date": start, "external_trigger": False, "dag_hash": stored.dag_hash}
    if AIRFLOW >= (3, 0):
        # Named as the scheduler would name it. Any other name may be its next run's, and the clash ends it.
        run_id = stored.dag.timetable.generate_run_id(run_after=due if AIRFLOW >= (3, 2) else start, **kind)
        by = types.DagRunTriggeredByType.CLI
        dates = {"run_id": run_id, "logical_date": start, "run_after": due, "triggered_by": by}
    try:
        with create_session() as session:
            return stored.dag.create_dagrun(session=session, **kind, **marks, **dates).run_id
    except sa.exc.IntegrityError:
        return None


def _run_time() -> Any:
    """When a run was due: at its interval's end if the schedule made it, or else when it was asked for."""
    asked_for = sa.func.coalesce(_LOGICAL_DATE, DagRun.run_after) if AIRFLOW >= (3, 0) else _LOGICAL_DATE
    planned = DagRun.run_type.in_(_AUTOMATED) & DagRun.data_interval_end.is_not(None)
    return sa.case((planned, DagRun.data_interval_end), else_=asked_for)


def runs_due(dag_id: str, first: Instant, last: Instant, most: int) -> list[tuple[Instant, str, str, str]]:
    """Time, id, type and state of the first runs of every type that were due in that stretch."""
    at = _run_time()
    query = sa.select(at, DagRun.run_id, DagRun.run_type, DagRun.state).where(DagRun.dag_id == dag_id)
    rows = _rows(query.where(at.between(to_datetime(first), to_datetime(last))).order_by(at).limit(most))
    return [
        (from_datetime(due), run_id, getattr(kind, "value", kind), getattr(state, "value", state))
        for due, run_id, kind, state in rows
    ]


def count_runs(dag_id: str, edges: list[Instant]) -> list[tuple[int, str, int]]:
    """Index, state and number of the runs that were due from each edge to just before the next."""
    runs = sa.select(_run_time().label("due"), DagRun.state.label("state")).where(DagRun.dag_id == dag_id)
    # A limit keeps the planner from working the time out again for each comparison.
    due, state = runs.limit(2**31 - 1).subquery().c

    def index(low: int, high: int) -> Any:
        """A binary search, since databases share no way to find a local day."""
        middle = (low + high) // 2
        if middle == low:
            return sa.literal_column(str(low))
        return sa.case((due < to_datetime(edges[middle]), index(low, middle)), else_=index(middle, high))

    inside = due >= to_datetime(edges[0]), due < to_datetime(edges[-1])
    placed = sa.select(index(0, len(edges) - 1).label("place"), state).where(*inside).subquery()
    rows = _rows(sa.select(*placed.c, sa.func.count()).group_by(*placed.c))
    return [(place, getattr(name, "value", name), count) for place, name, count in rows]


def import_errors(*words: str) -> dict[str, str]:
    """By file: the import errors that hold any of these words."""
    found = ParseImportError.stacktrace
    query = sa.select(ParseImportError.filename, found)
    return dict(_rows(query.where(sa.or_(*(found.contains(word) for word in words)))))
