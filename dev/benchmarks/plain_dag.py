"""A DAG with one of Airflow's own schedules, which shows whether other DAGs notice ours."""

from __future__ import annotations

from datetime import datetime, timedelta

from tests.support.dag_source import NO_WORK, dag, dag_file
from tests.support.local_airflow import LocalAirflow
from tests.support.waiting import now

from . import deployment

DAG_ID = "plain"
EVERY = timedelta(seconds=3)


def deploy(airflow: LocalAirflow) -> None:
    """With catchup, so that a scheduler which stands still shows in late runs, and not in fewer."""
    start = f"START = datetime.fromisoformat({now().isoformat()!r})"
    imports = "from airflow.timetables.interval import DeltaDataIntervalTimetable"
    schedule = f"DeltaDataIntervalTimetable(timedelta(seconds={EVERY.seconds}))"
    source = dag_file(imports, start, dag(DAG_ID, schedule, NO_WORK, catchup=True))
    deployment.deploy(airflow, {DAG_ID: source}, [DAG_ID])
    airflow.metadata.set_paused(DAG_ID, False)


def has_caught_up(airflow: LocalAirflow) -> bool:
    return any(run.ended_at and run.interval_end > now() - 2 * EVERY for run in airflow.metadata.runs(DAG_ID))


def delays(airflow: LocalAirflow, first: datetime, last: datetime) -> list[float]:
    """The seconds from due to finished, for the runs that were due in that stretch."""
    runs = (run for run in airflow.metadata.runs(DAG_ID) if first <= run.interval_end <= last)
    return [((run.ended_at or now()) - run.interval_end).total_seconds() for run in runs]
