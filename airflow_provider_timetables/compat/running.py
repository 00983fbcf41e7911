"""The task that this process is running."""

from __future__ import annotations

import os
from typing import Any

from . import AIRFLOW

MADE_UP = "run_missed"
"""A key in the conf of runs that `run-missed` started. On every version, a task can see the conf."""


def parsing_context() -> Any:
    if AIRFLOW >= (3, 0):
        from airflow.sdk import get_parsing_context
    else:
        from airflow.utils.dag_parsing_context import get_parsing_context
    return get_parsing_context()


def running_dag_id() -> str | None:
    # Airflow sets the variable just before it renders templates and calls the operator.
    return os.environ.get("AIRFLOW_CTX_DAG_ID") or parsing_context().dag_id
