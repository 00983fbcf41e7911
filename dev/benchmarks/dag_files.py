"""DAG files that differ only in their schedule, and import only what that needs."""

from __future__ import annotations

from tests.support.airflow_processes import AIRFLOW_3
from tests.support.dag_source import NO_WORK, dag
from tests.support.events import CONN_ID, DEFAULT_TIMETABLE

PEER = "a query in the file"

_HEADER = f"""\
from datetime import datetime, timezone

from {"airflow.sdk" if AIRFLOW_3 else "airflow"} import DAG
from {"airflow.providers.standard" if AIRFLOW_3 else "airflow"}.operators.empty import EmptyOperator

START = datetime(2020, 1, 1, tzinfo=timezone.utc)
"""
_QUERY = f"""\
import pendulum
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.timetables.events import EventsTimetable


def from_query(dag_id):
    query = "SELECT run_at FROM timetable_events WHERE dag_id = %s AND enabled"
    rows = PostgresHook({CONN_ID!r}).get_records(query, [dag_id])
    return EventsTimetable([pendulum.instance(run_at) for (run_at,) in rows], description="Rows")

"""


def our_file(*dag_ids: str, schedule: str = DEFAULT_TIMETABLE) -> str:
    imports = "from airflow_provider_timetables import EventsFromTableTimetable\n"
    return _file(imports, dict.fromkeys(dag_ids, schedule))


def peer_file(dag_id: str) -> str:
    """What one would write without this package: a query that feeds Airflow's `EventsTimetable`."""
    return _file(_QUERY, {dag_id: f"from_query({dag_id!r})"})


def plain_file(dag_id: str, schedule: str = "None") -> str:
    return _file("", {dag_id: schedule})


def stock_file(*dag_ids: str) -> str:
    return _file("", dict.fromkeys(dag_ids, "'0 0 1 1 *'"))


def _file(preamble: str, schedules: dict[str, str]) -> str:
    dags = [dag(*pair, NO_WORK, is_paused_upon_creation=False) for pair in schedules.items()]
    return "\n".join([_HEADER, preamble, *dags])
