"""Gives a backfill one run for each conf, with that conf and on record. It may ask the schedule database."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime
from inspect import signature
from typing import Any

from airflow.timetables.base import DagRunInfo

from ..compat import AIRFLOW, metadata
from ..compat.dags import inner_timetable
from ..core.outcomes.runs import NewRun
from ..core.planning.schedule import Bounds
from ..core.rules.conf import UNKNOWN_CONF
from ..core.time.instants import DAY, Instant, Span, from_datetime, to_datetime
from ..errors import SourceError, TimetablesError
from ..record import outcomes, runs, tables
from ..record.dag_record import DagRecord
from ..record.dags import read_record
from ..sources.client import TableClient
from ..sources.events import EventTable
from ..timetables.base import BaseTimetable
from ..timetables.boundary import now, to_run_info

_PLANNED = "_timetables_backfill"


def iter_dagrun_infos_between(
    original: Callable[..., Any], dag: Any, *args: Any, **kwargs: Any
) -> Iterator[DagRunInfo]:
    given = signature(original).bind(dag, *args, **kwargs).arguments
    # Callers that pass align=False only look for the dates of runs that exist.
    if (
        not isinstance(inner_timetable(dag), BaseTimetable)
        or not given.get("align", True)
        or not given["earliest"]
    ):
        return original(dag, *args, **kwargs)
    planned = _plan(dag, from_datetime(given["earliest"]), from_datetime(given["latest"]))
    vars(dag)[_PLANNED] = {run.logical_date: run for run in planned}
    # Airflow 3 names a backfill's run after its `run_after`, so runs at one time need different ones.
    times = set[Instant]()
    infos = []
    for run in planned:
        due = max(run.due, run.span.end)
        while due in times:
            due += 1
        times.add(due)
        infos.append(to_run_info(due, Span(run.logical_date, run.span.end)))
    return iter(infos)


def create_dagrun(original: Callable[..., Any], dag: Any, *args: Any, **kwargs: Any) -> Any:
    date: datetime | None = kwargs.get("logical_date") or kwargs.get("execution_date")
    if (
        kwargs.get("run_type") != "backfill"
        or date is None
        or not isinstance(inner_timetable(dag), BaseTimetable)
    ):
        return original(dag, *args, **kwargs)
    at = from_datetime(date)
    run = vars(dag).get(_PLANNED, {}).get(at) or next(iter(_plan(dag, at, at)), None)
    if run is None or run.logical_date != at:
        return original(dag, *args, **kwargs)
    # The backfill's own conf comes last, as a manual trigger's does over the DAG's params.
    kwargs["conf"] = {**runs.conf_of(run), **(kwargs.get("conf") or {})} or kwargs.get("conf")
    created, session = original(dag, *args, **kwargs), kwargs.get("session")
    if session is not None and tables.exist(session.connection()):
        if run.note:
            created.note = run.note
        decided = runs.outcomes_of(run, created.run_id)
        outcomes.save(session, dag.dag_id, decided, now(), replacing=[one.key for one in decided])
    return created


def _plan(dag: Any, earliest: Instant, latest: Instant) -> list[NewRun]:
    with metadata.transaction() as session:
        stored = metadata.as_stored(dag, session)._replace(bounds=Bounds(earliest, latest))
    record, clock = read_record(stored, now()), now()
    snapshot = record.tracking.in_force(stored.snapshot, clock)
    written = snapshot.schedule.written_for(
        earliest, min(snapshot.schedule.last_due(latest), max(latest, clock))
    )
    failures = []
    for key, source in snapshot.sources_of(EventTable).items():
        try:
            with closing(TableClient(source.conn_id, stored.team)) as client:
                rows = client.rows(source, dag.dag_id, Span(written.start - 2 * DAY, written.end + 2 * DAY))
            snapshot = snapshot.with_rows({key: rows})
        except SourceError as error:
            failures.append(str(source.failure(error)))
    planned = list(record.history(snapshot, None, clock).backfill_runs())
    if unknown := next(
        (run for run in planned if run.conf == UNKNOWN_CONF and run.occurrences and run.due <= clock), None
    ):
        when = to_datetime(unknown.due).isoformat()
        raise _refusal(" ".join([f"The run at {when} cannot start without the conf of its row.", *failures]))
    return [run for run in planned if run.conf != UNKNOWN_CONF or not run.occurrences]


def _refusal(message: str) -> Exception:
    if AIRFLOW < (3, 0):
        return TimetablesError(message)
    # The one kind whose words Airflow's API passes on.
    from airflow.models.backfill import InvalidBackfillDate

    return InvalidBackfillDate(message)
