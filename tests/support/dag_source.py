"""The text of DAG files that run on every supported Airflow."""

from __future__ import annotations

import textwrap

from tests.support.airflow_processes import AIRFLOW_3

_AIRFLOW_3_IMPORTS = """\
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, Param, task
"""
_AIRFLOW_2_IMPORTS = """\
from airflow import DAG
from airflow.datasets import Dataset as Asset
from airflow.decorators import task
from airflow.models.param import Param
from airflow.operators.empty import EmptyOperator
"""
_HEADER = f"""\
import time
from datetime import datetime, timedelta, timezone

{_AIRFLOW_3_IMPORTS if AIRFLOW_3 else _AIRFLOW_2_IMPORTS}
import airflow_provider_timetables as timetables
from airflow_provider_timetables import EventsFromTableTimetable

START = datetime(2020, 1, 1, tzinfo=timezone.utc)


@task
def work(seconds=0):
    time.sleep(seconds)
"""
# The scheduler marks an EmptyOperator done by itself, which spares a process where only runs matter.
NO_WORK = 'EmptyOperator(task_id="nothing")'


class Source(str):
    """Python source, for an option of `dag` that is no plain value."""

    __repr__ = str.__str__


def dag_file(*parts: str) -> str:
    """``parts`` after a header that has the usual imports, ``START`` and the task ``work``."""
    return "\n\n".join([_HEADER, *map(textwrap.dedent, parts)])


def dag(
    dag_id: str, schedule: str, tasks: str = "work()", *, catchup: bool = False, **options: object
) -> str:
    """One DAG. ``schedule`` and ``tasks`` are Python source, ``options`` plain values."""
    arguments = "".join(f", {name}={value!r}" for name, value in {"catchup": catchup, **options}.items())
    body = textwrap.indent(textwrap.dedent(tasks), "    ")
    return f"with DAG({dag_id!r}, schedule={schedule}, start_date=START{arguments}):\n{body}\n"
