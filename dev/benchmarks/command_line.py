"""Whole commands against a real metadata database, in SQLite, with no Airflow running."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

from tests.support.airflow_processes import PROGRAMS

from .new_process import run_probe

_DAG_FILE = """
from datetime import datetime, timedelta, timezone
from airflow import DAG
from airflow.providers.common.compat.standard.operators import PythonOperator
from airflow_provider_timetables import *

for dag_id, schedule in {schedules}:
    with DAG(dag_id, schedule=schedule, start_date=datetime(2020, 1, 1), is_paused_upon_creation=False):
        PythonOperator(task_id="work", python_callable=print)
"""
_ENTER = """
from airflow_provider_timetables.compat import metadata
from airflow_provider_timetables.record import dags, schema
from airflow_provider_timetables.clock import now

schema.create()
with metadata.transaction() as session:
    for dag_id in metadata.last_parsed():
        dags.leave(session, dag_id)
        dags.enter(session, dag_id, now() - {days} * 86_400_000_000)
"""


class Timed(NamedTuple):
    process_seconds: float
    seconds: list[float]
    """Of each command. The first pays for the imports."""
    peak: int
    outputs: list[Path]

    def rows(self, number: int = -1) -> Any:
        return json.loads(self.outputs[number].read_text())


class CommandLine:
    def __init__(self, home: Path, connection: Mapping[str, str]) -> None:
        self.home = home
        self.environment = {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__LOAD_EXAMPLES": "False", **connection}
        (home / "dags").mkdir(parents=True, exist_ok=True)

    def run(self, program: str, *arguments: str) -> None:
        command = [PROGRAMS / program, *arguments]
        done = subprocess.run(
            command, env=os.environ | self.environment, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise RuntimeError(f"{program} exited {done.returncode}:\n{done.stdout[-2000:]}\n{done.stderr}")

    def deploy(self, schedules: str, days_ago: int = 0) -> None:
        """`schedules` is Python for pairs of a DAG's id and timetable. No scheduler has run since."""
        (self.home / "dags" / "all.py").write_text(_DAG_FILE.format(schedules=schedules))
        self.environment |= {"AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0"}
        if not (self.home / "airflow.db").exists():
            self.run("airflow", "db", "migrate")
        self.run("airflow", "dags", "reserialize")
        self.run("python", "-c", _ENTER.format(days=days_ago))

    def time(self, *commands: Sequence[str], code: Path | None = None) -> Timed:
        """In one new process. `code` is a folder that holds another release."""
        folder = Path(mkdtemp(dir=self.home))
        found = run_probe(
            "command",
            str(folder),
            json.dumps(commands),
            *([str(code)] if code else []),
            environment=self.environment,
        )
        outputs = [folder / f"{number}.out" for number in range(len(commands))]
        return Timed(found["process_seconds"], found["seconds"], found["peak"], outputs)
