"""What an Airflow has planned and done, read from its metadata database. The same on 2.11 and 3."""

from __future__ import annotations

import hashlib
import json
import pickle
from datetime import datetime
from typing import Any, NamedTuple

from tests.support.airflow_processes import AIRFLOW_3, AIRFLOW_VERSION
from tests.support.database import Database

LOGICAL_DATE = "logical_date" if AIRFLOW_3 else "execution_date"
_XCOMS_OF_TRIES = (
    "(SELECT dag_id, run_id, task_id, region_index AS map_index, key, value"
    " FROM xcom_v2 JOIN task_instance ON task_instance.id = task_instance_id) xcom"
)
XCOMS = "xcom" if AIRFLOW_VERSION < (3, 4) else _XCOMS_OF_TRIES


class Run(NamedTuple):
    run_id: str
    run_type: str
    state: str
    logical_date: datetime | None
    interval_start: datetime | None
    interval_end: datetime | None
    queued_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    conf: dict[str, Any]
    note: str | None


class DagRecord(NamedTuple):
    paused: bool
    active: bool
    next_run: datetime | None
    parsed_at: datetime
    description: str
    file: str


class Metadata:
    def __init__(self, database: Database) -> None:
        self.database = database

    def dag(self, dag_id: str) -> DagRecord | None:
        active, file = ("NOT is_stale", "relative_fileloc") if AIRFLOW_3 else ("is_active", "fileloc")
        rows = self.database.execute(
            f"SELECT is_paused, {active}, next_dagrun, last_parsed_time, timetable_description, {file}"
            " FROM dag JOIN (SELECT DISTINCT dag_id FROM serialized_dag) stored USING (dag_id)"
            " WHERE dag_id = %s",
            dag_id,
        )
        return DagRecord(*rows[0]) if rows else None

    def runs(self, dag_id: str) -> list[Run]:
        """In the order of their creation."""
        rows = self.database.execute(
            f"SELECT run_id, run_type, state, {LOGICAL_DATE}, data_interval_start, data_interval_end,"
            " queued_at, start_date, end_date, conf, content FROM dag_run"
            " LEFT JOIN dag_run_note ON dag_run_id = id WHERE dag_id = %s ORDER BY id",
            dag_id,
        )
        return [
            Run(*row, (pickle.loads(conf) if isinstance(conf, memoryview) else conf) or {}, note)
            for *row, conf, note in rows
        ]

    def returned(self, dag_id: str, run_id: str, task_id: str) -> list[Any]:
        """What a task returned: one value, or one for each instance of a mapped task."""
        query = (
            f"SELECT value FROM {XCOMS} WHERE dag_id = %s AND run_id = %s AND task_id = %s"
            " AND key = 'return_value' ORDER BY map_index"
        )
        values = self.database.column(query, dag_id, run_id, task_id)
        return values if AIRFLOW_3 else [json.loads(bytes(value)) for value in values]

    def missed_in_audit_log(self, dag_id: str) -> list[str]:
        query = "SELECT extra FROM log WHERE dag_id = %s AND event = 'timetables.missed' ORDER BY id"
        return self.database.column(query, dag_id)

    def set_pool(self, name: str, slots: int) -> None:
        self.database.execute(
            "INSERT INTO slot_pool (pool, slots, include_deferred) VALUES (%s, %s, false)"
            " ON CONFLICT (pool) DO UPDATE SET slots = excluded.slots",
            name,
            slots,
        )

    def task_states(self, dag_id: str, run_id: str) -> dict[str, str | None]:
        query = "SELECT task_id, state FROM task_instance WHERE dag_id = %s AND run_id = %s"
        # From 3.4 the table keeps earlier tries too.
        query += " AND working_set" * (AIRFLOW_VERSION >= (3, 4))
        return dict(self.database.execute(query, dag_id, run_id))

    def import_errors(self) -> dict[str, str]:
        """Messages by the DAG file's base name."""
        rows = self.database.execute("SELECT filename, stacktrace FROM import_error")
        return {path.rpartition("/")[2]: message for path, message in rows}

    def dag_versions(self, dag_id: str) -> list[tuple[str, datetime]]:
        """Hash and time of writing of each stored version. 2.11 keeps only the newest."""
        query = "SELECT dag_hash, last_updated FROM serialized_dag WHERE dag_id = %s ORDER BY last_updated"
        return self.database.execute(query, dag_id)

    def job_started_since(self, job_type: str, moment: datetime) -> bool:
        query = "SELECT 1 FROM job WHERE job_type = %s AND state = 'running' AND start_date >= %s"
        return bool(self.database.execute(query, job_type, moment))

    def set_paused(self, dag_id: str, paused: bool) -> None:
        self.database.execute("UPDATE dag SET is_paused = %s WHERE dag_id = %s", paused, dag_id)

    def request_parse(self, file: str) -> None:
        """What the UI's "Reparse" button does. ``file`` is as in ``DagRecord.file``."""
        columns = "bundle_name, relative_fileloc" if AIRFLOW_3 else "fileloc"
        values = ("dags-folder", file) if AIRFLOW_3 else (file,)
        key = hashlib.md5(":".join(values).encode(), usedforsecurity=False).hexdigest()
        self.database.execute(
            f"INSERT INTO dag_priority_parsing_request (id, {columns}) VALUES %s ON CONFLICT DO NOTHING",
            (key, *values),
        )
