"""`agenda` over 200 DAGs beside one `why`, as whole commands. Airflow's database is real; nothing runs."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .command_line import CommandLine
from .results import Result, cost, require_same

DAGS, REPEATS = 200, 3
SCHEDULES = f"""[
    (f"dag_{{n}}", [
        events,
        CronTimetable.from_table("schedules") | events,
        MultiTimeTimetable(["06:00", "18:00"], timezone="Europe/Paris"),
        CronTimetable("0 9 * * *", calendar=BusinessCalendar.from_table("schedules"), roll="following"),
    ][n % 4])
    for n in range({DAGS})
    for events in [EventsFromTableTimetable("schedules")]
]"""
# Each DAG gets a past, so that the record has to be asked.
FILL = f"""
import os, sqlite3
from datetime import datetime, timedelta, timezone
from airflow_provider_timetables.compat import metadata
from airflow_provider_timetables.core import reasons
from airflow_provider_timetables.core.outcomes.outcome import Outcome
from airflow_provider_timetables.core.time.instants import DAY
from airflow_provider_timetables.record import outcomes, schema
from airflow_provider_timetables.clock import now

schema.create()
noon = datetime.now(timezone.utc).replace(hour=12, minute=0, second=0, microsecond=0)
with sqlite3.connect(os.environ["SCHEDULES"]) as db, metadata.transaction() as session:
    for n in range({DAGS}):
        past = [now() - days * DAY for days in range(30)]
        reason = reasons.BLACKOUT.of(name="freeze")
        decided = [Outcome(str(at), None, at, at, "excluded", reason, "") for at in past]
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
        (schedules := Path(home, "schedules.db")).touch()
        connection = json.dumps({"conn_type": "sqlite", "host": str(schedules)})
        commands = CommandLine(
            Path(home), {"AIRFLOW_CONN_SCHEDULES": connection, "SCHEDULES": str(schedules)}
        )
        commands.run("airflow", "db", "migrate")
        commands.run("airflow-timetables", "init", "--conn-id", "schedules")
        commands.run("python", "-c", FILL)
        commands.deploy(SCHEDULES)
        rounds = [
            [
                commands.time([*command, "tomorrow", "-o", "json"])
                for command in (["why", "dag_1"], ["agenda"])
            ]
            for _ in range(REPEATS)
        ]
        why, agenda = (timed.rows() for timed in rounds[0])
    work = f"The agenda of {DAGS} DAGs"
    require_same(work, [len({row["dag_id"] for row in agenda})], [DAGS])
    own = [row["runs_at"] for row in agenda if row["dag_id"] == "dag_1"]
    require_same(work, own, [row["runs_at"] for row in why])
    theirs, ours = (median(timed.process_seconds for timed in side) for side in zip(*rounds, strict=True))
    yield cost(work, ours, "one why", theirs, 2)
