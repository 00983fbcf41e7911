"""Creating a scheduled run, and showing the next one, as Airflow's scheduler does."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from itertools import count

import pendulum
import sqlalchemy as sa
from airflow import configuration
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.timetables.base import DataInterval
from airflow.utils import types
from airflow.utils.state import DagRunState
from sqlalchemy.orm import Session
from sqlalchemy.sql.expression import Select

from ..core.outcomes.runs import NewRun
from ..core.planning.schedule import Run
from ..core.time.instants import to_datetime
from . import AIRFLOW
from .datetimes import storable, to_data_interval, to_pendulum
from .metadata import StoredDag

_KEY_CHARACTERS = 100
_DAGS = DagModel.__table__
_UPDATE_DAG = _DAGS.update().where(_DAGS.c.dag_id == sa.bindparam("dag"))


def create_run(session: Session, stored: StoredDag, run: NewRun, job_id: int | None = None) -> str:
    """Gives its id. Save its outcomes in the same transaction. Without `job_id`, a command asked for it."""
    interval, date = to_data_interval(run.span), to_pendulum(run.logical_date)
    kind = {"run_type": types.DagRunType.SCHEDULED, "data_interval": interval}
    dates: dict[str, object] = {
        "execution_date": date,
        "external_trigger": False,
        "dag_hash": stored.dag_hash,
    }
    if AIRFLOW < (3, 0):
        name = stored.dag.timetable.generate_run_id(logical_date=date, **kind)
        dates["run_id"] = _with_key(name, run)
    else:
        due = to_pendulum(run.due)
        by = types.DagRunTriggeredByType.CLI if job_id is None else types.DagRunTriggeredByType.TIMETABLE
        dates = {"logical_date": date, "run_after": due, "triggered_by": by}
        # Runs that share a due time need ids of their own, and a clash would end the transaction.
        nudge = max(run.logical_date - run.span.start, 0)
        named_for = max(due, interval.end).add(microseconds=nudge) if AIRFLOW >= (3, 2) else date
        names = (
            _with_key(
                stored.dag.timetable.generate_run_id(run_after=named_for.add(microseconds=step), **kind), run
            )
            for step in count()
        )
        taken = sa.select(DagRun.id).where(DagRun.dag_id == stored.dag_id)
        dates["run_id"] = next(
            name for name in names if not session.scalar(taken.where(DagRun.run_id == name))
        )
    created = stored.dag.create_dagrun(
        session=session,
        state=DagRunState.QUEUED,
        conf=run.params or None,
        creating_job_id=job_id,
        **kind,
        **dates,
    )
    if note := run.note:
        created.note = note
    return created.run_id


def _with_key(run_id: str, run: NewRun) -> str:
    """Unless the site's own pattern for run ids forbids that."""
    if (value := run.occurrences[0].series.key_value if run.occurrences else None) is None:
        return run_id
    letters = unicodedata.normalize("NFKD", value).encode("ascii", "ignore").decode()
    named = f"{run_id}__{re.sub(r'[^A-Za-z0-9_-]+', '_', letters)[:_KEY_CHARACTERS]}"
    pattern = configuration.conf.get("scheduler", "allowed_run_id_pattern").strip()
    return named if letters and pattern and re.match(pattern, named) else run_id


def trigger(session: Session, dag_id: str, conf: dict[str, object], note: str) -> None:
    """Queues a manual run of any DAG."""
    stored = SerializedDagModel.get(dag_id, session=session)
    assert stored is not None
    stored.load_op_links = False
    at = pendulum.now("UTC")
    # It gets a logical date, so that its templates have `ds` as those of other runs do.
    dates: dict[str, object] = {"execution_date": at, "external_trigger": True, "dag_hash": stored.dag_hash}
    if AIRFLOW >= (3, 0):
        dates = {"logical_date": at, "run_after": at, "triggered_by": types.DagRunTriggeredByType.TIMETABLE}
    created = stored.dag.create_dagrun(
        session=session,
        run_id=f"manual__{at.isoformat()}",
        run_type=types.DagRunType.MANUAL,
        state=DagRunState.QUEUED,
        data_interval=DataInterval.exact(at),
        conf=conf,
        **dates,
    )
    created.note = note


def lock_dag(session: Session, dag_id: str, *, wait: bool = False) -> bool:
    """The lock under which schedulers create a DAG's runs. False if someone else holds it."""
    return session.scalar(_locking(wait), {"dag": dag_id}) is not None


@cache
def _locking(wait: bool) -> Select:
    query = sa.select(_DAGS.c.dag_id).where(_DAGS.c.dag_id == sa.bindparam("dag"))
    return query.with_for_update(skip_locked=not wait)


def show_plan(session: Session, dag_id: str, run: Run | None, *, full: bool | None = None) -> Run | None:
    """Writes the next run where Airflow's UI reads it, and gives what it wrote."""
    run = storable(run)
    start, end, due = map(to_datetime, (*run.span, run.due)) if run else (None, None, None)
    values: dict[str, object] = {
        "next_dagrun": start,
        "next_dagrun_data_interval_start": start,
        "next_dagrun_data_interval_end": end,
        "next_dagrun_create_after": due,
    }
    if full is not None and hasattr(DagModel, "exceeds_max_non_backfill"):
        # It holds back the runs that assets start.
        values["exceeds_max_non_backfill"] = full
    session.execute(_UPDATE_DAG, {"dag": dag_id, **values})
    return run
