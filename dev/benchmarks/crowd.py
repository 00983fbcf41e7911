"""Thousands of rules fall due together and wait for sixteen slots, beside a DAG with a stock schedule."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from datetime import timedelta
from statistics import median
from typing import NamedTuple

import psutil

from tests.support.dag_source import NO_WORK, dag, dag_file
from tests.support.events import CONN_ID
from tests.support.local_airflow import LocalAirflow
from tests.support.waiting import from_now, now, sleep_until, wait_until

from . import plain_dag
from .deployment import deploy, stock_airflow
from .results import Result, WrongAnswer, cost
from .schedules import Schedules, schedule_database

FEW, MANY, SLOTS = 500, 25_000, 16
WINDOW = timedelta(seconds=30)
TARGET = 1.3
# Time for the parse, and for the scheduler's first look at the rules.
LEAD_SECONDS = 25


class Load(NamedTuple):
    cpu_per_run: float
    plain_delay: float


def measure(_: Namespace) -> Iterator[Result]:
    with schedule_database() as schedules, stock_airflow(schedules) as airflow:
        plain_dag.deploy(airflow)
        few, many = (_play(airflow, schedules, count) for count in (FEW, MANY))
    peer = f"{FEW} rules"
    work = f"Scheduler CPU for each run, {MANY:,} rules due together and {SLOTS} slots"
    yield cost(work, many.cpu_per_run, peer, few.cpu_per_run, TARGET)
    yield cost(
        "A plain DAG from due to finished, beside them", many.plain_delay, peer, few.plain_delay, TARGET
    )


def _play(airflow: LocalAirflow, schedules: Schedules, count: int) -> Load:
    dag_id, due = f"crowd_{count}", from_now(LEAD_SECONDS + 59).replace(second=0)
    schedules.database.execute(
        "INSERT INTO timetable_rules (dag_id, cron, conf)"
        " SELECT %s, %s, jsonb_build_object('n', n) FROM generate_series(1, %s) n",
        *(dag_id, f"{due.minute} {due.hour} * * *", count),
    )
    timetable = f"timetables.CronTimetable.from_table({CONN_ID!r}, timezone='UTC', cache_ttl=5)"
    deploy(airflow, {dag_id: dag_file(dag(dag_id, timetable, NO_WORK, max_active_runs=SLOTS))}, [dag_id])
    airflow.metadata.set_paused(dag_id, False)
    if now() > due:
        raise WrongAnswer(f"{dag_id} was parsed only after its rules fell due.")
    sleep_until(due)
    scheduler = psutil.Process(airflow.processes["scheduler"].pid)
    before = sum(scheduler.cpu_times()[:2])
    sleep_until(due + WINDOW)
    cpu, runs = sum(scheduler.cpu_times()[:2]) - before, airflow.metadata.runs(dag_id)
    airflow.remove_dag_file(f"{dag_id}.py", dag_id)
    if not runs or [run.conf["n"] for run in runs] != list(range(1, len(runs) + 1)):
        raise WrongAnswer(f"The runs of {dag_id} are not those of its first rules, in order.")
    wait_until(lambda: plain_dag.has_caught_up(airflow), "the plain DAG")
    return Load(cpu / len(runs), median(plain_dag.delays(airflow, due, due + WINDOW)))
