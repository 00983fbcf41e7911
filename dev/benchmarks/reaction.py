"""How soon an edit takes effect. Every case has DAGs of its own, and all are played side by side."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from itertools import product
from statistics import median
from typing import NamedTuple

from tests.support.database import Database
from tests.support.events import insert_events
from tests.support.local_airflow import LocalAirflow
from tests.support.waiting import from_now, now, sleep_until

from . import latency
from .dag_files import PEER, our_file, peer_file
from .deployment import deploy, require_no_import_errors, stock_airflow
from .results import Result, WrongAnswer
from .schedules import schedule_database

SIDES = {"ours": our_file, "peer": peer_file}
EDITS = {
    "deleted": "DELETE FROM timetable_events",
    "moved": "UPDATE timetable_events SET run_at = run_at + interval '20 s'",
    "disabled": "UPDATE timetable_events SET enabled = false",
}
MOVED_BY = timedelta(seconds=20)
NOTICE = timedelta(seconds=5)
NEIGHBOUR = timedelta(seconds=3)
STAGGER = timedelta(seconds=2.3)
# Time for the first parse of every file.
LEAD_SECONDS = 45
# More than Airflow's parse interval, so that the peer has seen the last edit too.
SETTLE_SECONDS = 40


class Withdrawal(NamedTuple):
    dag_id: str
    edit: str
    due: datetime
    has_neighbour: bool


class Side:
    """The cases of one kind of DAG file."""

    def __init__(self, name: str, airflow: LocalAirflow, database: Database, start: datetime) -> None:
        self.airflow, self.database, self.start = airflow, database, start
        self.now_dags = [f"{name}_now_{number}" for number in range(3)]
        self.behind_dag = f"{name}_behind"
        self.behind = start - timedelta(minutes=5)
        self.withdrawals = [
            Withdrawal(f"{name}_{edit}_{number}", edit, start + number * STAGGER, has_neighbour)
            for number, (_, edit, has_neighbour) in enumerate(product(range(2), EDITS, (False, True)))
        ]
        dag_ids = [*self.now_dags, self.behind_dag, *(each.dag_id for each in self.withdrawals)]
        self.files = {dag_id: SIDES[name](dag_id) for dag_id in dag_ids}
        self.first_rows = {self.behind_dag: start} | {
            each.dag_id: each.due - NEIGHBOUR if each.has_neighbour else each.due for each in self.withdrawals
        }

    def prepare(self) -> None:
        rows = {*self.first_rows.items(), *((each.dag_id, each.due) for each in self.withdrawals)}
        for dag_id, moment in rows:
            insert_events(self.database, dag_id, moment)

    def require_planned(self) -> None:
        """Withdrawing a row that Airflow never knew would prove nothing."""
        planned = {dag_id: self.airflow.dag(dag_id).next_run for dag_id in self.first_rows}
        if planned != self.first_rows or now() > self.start - NOTICE:
            raise RuntimeError("Airflow had not planned every row in time. Run this on a quieter machine.")

    def withdraw_rows(self) -> None:
        for dag_id, edit, due, _ in self.withdrawals:
            sleep_until(due - NOTICE)
            self.database.execute(f"{EDITS[edit]} WHERE dag_id = %s AND run_at = %s", dag_id, due)

    def insert_behind(self) -> None:
        sleep_until(self.start + timedelta(seconds=10))
        self.was_behind = self.ran(self.behind_dag, self.start)
        insert_events(self.database, self.behind_dag, self.behind)

    def insert_now(self) -> None:
        seconds = (self.withdrawals[-1].due - now()).total_seconds()
        self.now_rows = latency.insert_rows(self.database, self.now_dags, seconds)

    def ran(self, dag_id: str, moment: datetime) -> int:
        return sum(run.logical_date == moment for run in self.airflow.metadata.runs(dag_id))

    def require_no_stray_run(self) -> None:
        table = self.database.execute("SELECT dag_id, run_at FROM timetable_events")
        known = {*table, *((each.dag_id, each.due) for each in self.withdrawals)}
        for dag_id in self.files:
            for run in self.airflow.metadata.runs(dag_id):
                if (dag_id, run.logical_date) not in known or run.queued_at < run.logical_date:
                    raise WrongAnswer(f"{dag_id} has a run that is early, or that no row asked for: {run}")


def measure(options: Namespace) -> Iterator[Result]:
    with schedule_database() as schedules, stock_airflow(schedules) as airflow:
        start = from_now(LEAD_SECONDS)
        ours, peer = sides = [Side(name, airflow, schedules.database, start) for name in SIDES]
        for side in sides:
            side.prepare()
        files = ours.files | peer.files
        deploy(airflow, files, files)
        for side in sides:
            side.require_planned()

        steps = [step for side in sides for step in (side.withdraw_rows, side.insert_behind, side.insert_now)]
        with ThreadPoolExecutor(len(steps)) as pool:
            for future in [pool.submit(step) for step in steps]:
                future.result()
        time.sleep(SETTLE_SECONDS)

        require_no_import_errors(airflow)
        ours.require_no_stray_run()
        yield from _report(ours, peer)


def _report(ours: Side, peer: Side) -> Iterator[Result]:
    our_delays, their_delays = (latency.delays(side.airflow, side.now_rows) for side in (ours, peer))
    yield Result(
        "`INSERT ... now()` to run created",
        latency.summary(our_delays),
        f"{PEER}: {latency.summary(their_delays)}",
        target="all; median 3 s, worst 5 s",
        met=len(our_delays) == latency.ROWS and median(our_delays) <= 3 and max(our_delays) <= 5,
    )

    def count(work: str, rows: list[list[latency.Row]], *, should_run: bool) -> Result:
        our_runs, their_runs = (sum(ours.ran(*row) for row in each) for each in rows)
        return Result(
            work,
            f"{our_runs} of {len(rows[0])} ran",
            f"{PEER}: {their_runs} of {len(rows[1])} ran",
            target="all" if should_run else "none",
            met=our_runs == (len(rows[0]) if should_run else 0),
        )

    cases = [side.withdrawals for side in (ours, peer)]
    for has_neighbour, work in (
        (False, "Row deleted, moved or disabled 5 s before it is due"),
        (True, "The same, 3 s after a neighbour"),
    ):
        rows = [[(w.dag_id, w.due) for w in each if w.has_neighbour == has_neighbour] for each in cases]
        yield count(work, rows, should_run=False)
    rows = [[(w.dag_id, w.due - NEIGHBOUR) for w in each if w.has_neighbour] for each in cases]
    yield count("Those neighbours, which were left alone", rows, should_run=True)
    rows = [[(w.dag_id, w.due + MOVED_BY) for w in each if w.edit == "moved"] for each in cases]
    yield count("The moved rows at their new time, 20 s later", rows, should_run=True)

    if not ours.was_behind:
        raise WrongAnswer(f"{ours.behind_dag} had no run 10 s after its first row was due.")
    rows = [[(side.behind_dag, side.behind)] for side in (ours, peer)]
    yield count("Row inserted behind the last run, inside `grace`", rows, should_run=True)
