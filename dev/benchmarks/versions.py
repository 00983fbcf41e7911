"""How many DAG versions a table makes that changes all the time."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta

from tests.support.airflow_processes import AIRFLOW_3
from tests.support.database import Database
from tests.support.events import CONN_ID, DEFAULT_TIMETABLE, insert_events, insert_now
from tests.support.local_airflow import LocalAirflow
from tests.support.waiting import from_now, sleep_until

from .dag_files import our_file
from .deployment import deploy
from .results import Result

STEP = timedelta(seconds=10)
# A new DAG may first be stored from a cache that lacks its rows, and Airflow keeps that copy for 30 s.
LEAD_SECONDS = 60
NEXT_TWO_DAYS = "SELECT dag_id, run_at, enabled FROM timetable_events WHERE run_at < current_date + 2"

# Every 10 s, by DAG:
CASES = {
    "others": "a run, and edits of other DAGs' rows only",
    "no_runs": "a row added for next month, and no run",
    "far": "a run, and a row added for next month",
    "narrowed": "the same, with `sql=` that ends tomorrow",
    "now": "an `INSERT ... now()`",
    "withdrawn": "a run, and a row deleted a minute ahead",
}
WITH_PLANNED_RUNS = ("others", "far", "narrowed", "withdrawn")


def count_versions(airflow: LocalAirflow, database: Database, seconds: float) -> Iterator[Result]:
    if not AIRFLOW_3:
        yield Result("New DAG versions", "not measured", "Airflow 2 keeps only the newest")
        return
    start = from_now(LEAD_SECONDS)
    steps = [start + number * STEP for number in range(max(1, timedelta(seconds=seconds) // STEP))]
    doomed = timedelta(seconds=65)
    for dag_id in WITH_PLANNED_RUNS:
        insert_events(database, dag_id, *steps)
    insert_events(database, "withdrawn", *(step + doomed for step in steps))
    schedules = {"narrowed": f"EventsFromTableTimetable({CONN_ID!r}, sql={NEXT_TWO_DAYS!r})"}
    files = {dag_id: our_file(dag_id, schedule=schedules.get(dag_id, DEFAULT_TIMETABLE)) for dag_id in CASES}
    deploy(airflow, files, CASES)

    sleep_until(start)
    before = {dag_id: len(airflow.metadata.dag_versions(dag_id)) for dag_id in CASES}
    for step in steps:
        sleep_until(step + STEP / 2)
        for dag_id in ("no_runs", "far", "narrowed"):
            insert_events(database, dag_id, step + timedelta(days=30))
        insert_now(database, "now")
        database.execute(
            "DELETE FROM timetable_events WHERE dag_id = 'withdrawn' AND run_at = %s", step + doomed
        )
    sleep_until(steps[-1] + STEP)

    for dag_id, case in CASES.items():
        versions = len(airflow.metadata.dag_versions(dag_id)) - before[dag_id]
        yield Result(
            f"New DAG versions in {(len(steps) * STEP).total_seconds():.0f} s. Every 10 s {case}",
            f"{versions}, for {len(airflow.metadata.runs(dag_id))} runs",
        )
        airflow.metadata.set_paused(dag_id, True)
