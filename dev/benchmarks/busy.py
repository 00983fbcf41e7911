"""Events for `now()` in a DAG whose thousand rules fire each minute, while one is edited each second."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median

from tests.support.dag_source import NO_WORK, dag, dag_file
from tests.support.events import CONN_ID, DEFAULT_TIMETABLE, insert_now
from tests.support.waiting import from_now, sleep_until, wait_until

from . import latency
from .deployment import deploy, stock_airflow
from .results import Result, WrongAnswer
from .schedules import schedule_database

RULES, SECONDS = 1000, 60
MEDIAN, WORST = 3, 5


def measure(_: Namespace) -> Iterator[Result]:
    with schedule_database() as schedules, stock_airflow(schedules) as airflow:
        database = schedules.database
        timetable = f"timetables.CronTimetable.from_table({CONN_ID!r}) | {DEFAULT_TIMETABLE}"
        deploy(
            airflow, {"busy": dag_file(dag("busy", timetable, NO_WORK, max_active_runs=10 * RULES))}, ["busy"]
        )
        airflow.metadata.set_paused("busy", False)
        insert_now(database, "busy")
        airflow.wait_for_runs("busy", 1)
        # So that the minute's runs all fall inside the measurement.
        sleep_until(from_now(5).replace(second=55))
        database.execute(
            "INSERT INTO timetable_rules (dag_id, cron, conf)"
            " SELECT 'busy', '* * * * *', jsonb_build_object('n', n) FROM generate_series(1, %s) n",
            RULES,
        )
        with ThreadPoolExecutor(1) as pool:
            inserting = pool.submit(latency.insert_rows, database, ["busy"], SECONDS)
            while not inserting.done():
                database.execute(
                    "UPDATE timetable_rules SET conf = conf || %s WHERE id = 1", f'{{"at": {time.time()}}}'
                )
                time.sleep(1)
        rows = inserting.result()
        with suppress(TimeoutError):
            wait_until(lambda: len(latency.delays(airflow, rows)) == len(rows), "the runs", 60, poll=3)
        delays = latency.delays(airflow, rows)
        if len(tenants := {run.conf["n"] for run in airflow.metadata.runs("busy") if run.conf}) != RULES:
            raise WrongAnswer(f"Only {len(tenants)} of {RULES} rules have had a run.")
    yield Result(
        f"`INSERT ... now()` beside {RULES:,} rules for each minute, one edited each second",
        latency.summary(delays),
        target=f"median {MEDIAN} s, worst {WORST} s",
        met=len(delays) == len(rows) and median(delays) <= MEDIAN and max(delays) <= WORST,
    )
