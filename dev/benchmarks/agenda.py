"""`agenda` over 200 DAGs beside one `why`, as whole commands. Airflow's database is real; nothing runs."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from .results import Result, cost, require_same

DAGS, REPEATS = 200, 3
DAG_FILE = f"""
from datetime import datetime
from airflow import DAG
from airflow.providers.common.compat.standard.operators import PythonOperator
from airflow_provider_timetables import *

for n in range({DAGS}):
    events = EventsFromTableTimetable("schedules")
    schedule = [
        events,
        CronTimetable.from_table("schedules") | events,
        MultiTimeTimetable(["06:00", "18:00"], timezone="Europe/Paris"),
        CronTimetable("0 9 * * *", calendar=BusinessCalendar.from_table("schedules"), roll="following"),
    ][n % 4]
    with DAG(f"dag_{{n}}", schedule=schedule, start_date=datetime(2020, 1, 1), is_paused_upon_creation=False):
        PythonOperator(task_id="work", python_callable=print)
"""
# Each DAG gets a past, so that the record has to be asked.
FILL = f"""
import os, sqlite3
from datetime import datetime, timedelta, timezone
from airflow_provider_timetables.compat import metadata
from airflow_provider_timetables.core.outcomes.record import Outcome
from airflow_provider_timetables.core.time.instants import DAY
from airflow_provider_timetables.record import outcomes, tables
from airflow_provider_timetables.timetables.boundary import now

tables.create()
noon = datetime.now(timezone.utc).replace(hour=12, minute=0, second=0, microsecond=0)
with sqlite3.connect(os.environ["SCHEDULES"]) as db, metadata.transaction() as session:
    for n in range({DAGS}):
        past = [now() - days * DAY for days in range(30)]
        decided = [Outcome(str(at), None, at, at, "excluded", "a day off", "") for at in past]
        outcomes.save(session, f"dag_{{n}}", decided, now())
        if n % 4 == 0:
            rows = [(f"dag_{{n}}", str(noon + timedelta(days))) for days in range(365)]
            db.executemany("INSERT INTO timetable_events (dag_id, run_at) VALUES (?, ?)", rows)
        elif n % 4 == 1:
            rows = [(f"dag_{{n}}", f"0 {{hour}} * * *", '{{"n": %d}}' % hour) for hour in range(5)]
            db.executemany("INSERT INTO timetable_rules (dag_id, cron, conf) VALUES (?, ?, ?)", rows)
"""


def measure(options: Namespace) -> Iterator[Result]:
    with TemporaryDirectory() as home:
        schedules = str(Path(home, "schedules.db"))
        environment = os.environ | {
            "AIRFLOW_HOME": home,
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW_CONN_SCHEDULES": json.dumps({"conn_type": "sqlite", "host": schedules}),
            "SCHEDULES": schedules,
        }

        def run(program: str, *arguments: str) -> tuple[float, str]:
            command, began = [str(Path(sys.executable).with_name(program)), *arguments], perf_counter()
            done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
            if done.returncode:
                raise RuntimeError(
                    f"{program} exited {done.returncode}:\n{done.stdout[-2000:]}\n{done.stderr}"
                )
            return perf_counter() - began, done.stdout

        Path(home, "dags").mkdir()
        Path(home, "dags", "all.py").write_text(DAG_FILE)
        Path(schedules).touch()
        run("airflow", "db", "migrate")
        run("airflow-timetables", "init", "--conn-id", "schedules")
        run("python", "-c", FILL)
        run("airflow", "dags", "reserialize")
        commands = ["why", "dag_1"], ["agenda"]
        rounds = [
            [run("airflow-timetables", *command, "tomorrow", "-o", "json") for command in commands]
            for _ in range(REPEATS)
        ]
    work, (whys, agendas) = f"The agenda of {DAGS} DAGs", zip(*rounds, strict=True)
    why, agenda = json.loads(whys[0][1]), json.loads(agendas[0][1])
    require_same(work, [len({row["dag_id"] for row in agenda})], [DAGS])
    own = [row["runs_at"] for row in agenda if row["dag_id"] == "dag_1"]
    require_same(work, own, [row["runs_at"] for row in why])
    yield cost(work, median(taken for taken, _ in agendas), "one why", median(taken for taken, _ in whys), 2)
