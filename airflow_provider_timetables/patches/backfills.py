"""Gives a backfill one run for each conf, with that conf and on record. It may ask the schedule database."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from typing import Any

import pendulum
import sqlalchemy as sa
from airflow.models.dagrun import DagRun
from airflow.timetables.base import DagRunInfo
from airflow.utils.types import DagRunType
from sqlalchemy.orm import Session

from ..clock import now
from ..compat import callers, metadata
from ..compat.dags import inner_timetable
from ..compat.datetimes import to_data_interval, to_pendulum
from ..compat.protocols import Dag, SerializedDag
from ..compat.sessions import without_values
from ..core.outcomes.runs import NewRun
from ..core.planning.schedule import Bounds
from ..core.rules.conf import UNKNOWN_CONF, series_key
from ..core.time.instants import DAY, EARLIEST, Instant, Span, from_datetime, to_datetime
from ..errors import SourceError, TimetablesError
from ..record import outcomes, runs, schema, series
from ..record.reading import read_record
from ..sources.events import EventTable
from ..sources.table_client import TableClient
from ..timetables.base import BaseTimetable
from . import internals

RunConf = dict[str, object]


class Planned(DagRunInfo):
    """Airflow's own kind takes the start of the interval for the logical date."""

    run: NewRun
    conf: RunConf | None
    """What the run has of its own. None leaves its conf to Airflow."""

    @classmethod
    def of(cls, run: NewRun, conf: RunConf | None, run_after: Instant | None = None) -> Planned:
        info = cls(
            to_pendulum(run_after or _due(run)), to_data_interval(run.span), *[None] * (len(cls._fields) - 2)
        )
        info.run, info.conf = run, conf
        return info

    @property
    def logical_date(self) -> pendulum.DateTime:
        return to_pendulum(self.run.logical_date)

    def with_added(self, given: RunConf | None) -> RunConf | None:
        return given if self.conf is None else {**(given or {}), **self.conf}


def is_ours(dag: Dag) -> bool:
    return isinstance(inner_timetable(dag), BaseTimetable)


def plan(dag: SerializedDag, first: datetime, last: datetime, backfill: callers.Backfilling) -> list[Planned]:
    """Refuses the whole backfill before it has touched a run."""
    try:
        if cause := internals.problem():
            raise TimetablesError(internals.UNKNOWN_AIRFLOW.format(cause=cause))
        internals.wrap_what_is_loaded()
        schema.create()
        planned = _with_their_conf(dag.dag_id, _runs(dag, from_datetime(first), from_datetime(last)))
        _refuse_contradiction(planned, backfill.conf, dag.params.dump())
    except Exception as error:
        backfill.withdraw()
        if isinstance(error, TimetablesError):
            raise callers.backfill_refusal(str(error)) from None
        raise
    if planned:
        callers.finish_reset(dag, last, max(info.logical_date for info in planned))
    return planned


def _runs(dag: SerializedDag, earliest: Instant, latest: Instant) -> list[NewRun]:
    with metadata.transaction() as session:
        stored = metadata.as_stored(dag, session)._replace(bounds=Bounds(earliest, latest))
    record, clock = read_record(stored, now()), now()
    snapshot = record.in_force(clock)
    schedule = snapshot.schedule
    if schedule.fixed_intervals:
        written = schedule.written_for(earliest, min(schedule.last_due(latest), max(latest, clock)))
    else:
        # An interval reaches to the next row of its series, and only a row's conf tells whose it is.
        written = schedule.written_for(
            min(schedule.moments.seek(EARLIEST) or clock, earliest), max(latest, clock)
        )
    failures = []
    for key, source in snapshot.sources_of(EventTable).items():
        try:
            with closing(TableClient(source.conn_id, stored.team)) as client:
                rows = client.rows(source, dag.dag_id, Span(written.start - 2 * DAY, written.end + 2 * DAY))
            snapshot = snapshot.with_rows({key: rows})
        except SourceError as error:
            failures.append(str(source.failure(error)))
    planned = list(record.timeline(snapshot, None, clock).backfill_runs())
    if unknown := next(
        (run for run in planned if run.conf == UNKNOWN_CONF and run.occurrences and run.due <= clock), None
    ):
        when = to_datetime(unknown.due).isoformat()
        raise TimetablesError(
            " ".join([f"The run at {when} cannot start without the conf of its row.", *failures])
        )
    return [run for run in planned if run.conf != UNKNOWN_CONF or not run.occurrences]


def _with_their_conf(dag_id: str, planned: list[NewRun]) -> list[Planned]:
    if not planned:
        return []
    dates = [to_datetime(run.logical_date) for run in planned]
    existing, has_confs = series.made_for(dag_id, min(dates), max(dates)), any(run.conf for run in planned)

    def own_conf(run: NewRun) -> RunConf | None:
        key, present = existing.get(run.logical_date, (None, {}))
        # The row's conf is without what an earlier backfill added. If it was edited since, the run's stays.
        if run.occurrences or key == series_key(run.conf):
            return run.params
        return present if key or has_confs else None

    return [Planned.of(run, own_conf(run)) for run in planned]


def _refuse_contradiction(planned: list[Planned], given: RunConf, defaults: RunConf) -> None:
    # Airflow 3.1's form sends every param, touched or not.
    chosen = {name: value for name, value in given.items() if (name, value) not in defaults.items()}
    for info in planned:
        for name, value in chosen.items():
            if (info.conf or {}).get(name, value) != value:
                raise TimetablesError(
                    f"The backfill's conf gives {name!r} another value than the row of the run at "
                    f"{to_datetime(info.run.due).isoformat()}, and would do its work in that row's place. "
                    f"Leave {name!r} out: each run gets its own row's."
                )


def create_backfill_dag_run(original: Callable[..., object], **call: Any) -> object:
    """Airflow 3 creates one run of a backfill here, or clears the one that has its date."""
    dag, session = call["dag"], call["session"]
    if not is_ours(dag):
        return original(**call)
    with without_values():
        info, is_new = _as_it_stands(session, dag.dag_id, call["info"])
        conf = info.with_added(call["dag_run_conf"])
        named = _with_a_free_id(session, dag.dag_id, info) if is_new else info
        result = original(**call | {"info": named, "dag_run_conf": conf})
        run = _run_at(session, dag.dag_id, info)
        if run is not None and run.backfill_id == call["backfill_id"]:
            if conf is not None:
                # Airflow 3.1 would clear a run and ignore the backfill's conf.
                run.conf = conf
            if is_new:
                run.run_after = info.run_after
                _record(session, run, info.run)
            session.flush()
    return result


def get_dag_run(
    original: Callable[..., DagRun | None], runner: Any, dagrun_info: DagRunInfo, dag: Dag, session: Session
) -> DagRun | None:
    """The same for Airflow 2, which gives the run the conf of the job."""
    if not is_ours(dag):
        return original(runner, dagrun_info, dag, session=session)
    with without_values():
        info, is_new = _as_it_stands(session, dag.dag_id, dagrun_info)
        given, runner.conf = runner.conf, info.with_added(runner.conf)
        try:
            run = original(runner, info, dag, session=session)
        finally:
            runner.conf = given
        if run is not None and is_new:
            _record(session, run, info.run)
        session.flush()
    return run


def _as_it_stands(session: Session, dag_id: str, info: DagRunInfo) -> tuple[Planned, bool]:
    """With whether the run is still to be created. A run may have come or gone since the plan was made."""
    if isinstance(info, Planned):
        run = _run_at(session, dag_id, info)
        if run is not None and info.run.occurrences:
            return Planned.of(info.run, run.conf or {}), False
        if run is not None or info.run.occurrences:
            return info, run is None
    raise callers.backfill_refusal(
        f"The run for {info.logical_date} is not as airflow-provider-timetables planned it, and could lack "
        "its conf. It may have been deleted meanwhile. Start the backfill again, with Airflow's own command."
    )


def _run_at(session: Session, dag_id: str, info: Planned) -> DagRun | None:
    query = sa.select(DagRun).where(DagRun.dag_id == dag_id, info.logical_date == metadata.LOGICAL_DATE)
    return session.scalar(query.execution_options(populate_existing=True))


def _due(run: NewRun) -> Instant:
    return max(run.due, run.span.end)


def _with_a_free_id(session: Session, dag_id: str, info: Planned) -> Planned:
    """Airflow 3 names the run after its `run_after`, and takes a name that exists for the same run."""
    taken, run = sa.select(DagRun.id).where(DagRun.dag_id == dag_id), info.run
    at = _due(run) + max(run.logical_date - run.span.start, 0)
    while True:
        named = Planned.of(run, info.conf, at)
        dates = {"logical_date": named.logical_date, "run_after": named.run_after}
        run_id = DagRun.generate_run_id(run_type=DagRunType.BACKFILL_JOB, **dates)
        if not session.scalar(taken.where(DagRun.run_id == run_id)):
            return named
        at += 1


def _record(session: Session, created: DagRun, run: NewRun) -> None:
    if run.note:
        created.note = run.note
    decided = runs.outcomes_of(run, created.run_id)
    outcomes.save(session, created.dag_id, decided, now(), replacing=[one.key for one in decided])
