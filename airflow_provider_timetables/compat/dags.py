"""DAG objects and the processes that parse them."""

from __future__ import annotations

import copy
import gc
import os
import sys
from typing import Any

from airflow.configuration import conf

from . import AIRFLOW
from .running import parsing_context


def in_task() -> bool:
    """Whether this process parses the DAG file in order to run a task."""
    # Not every executor of 2.11 sets the context.
    return parsing_context().task_id is not None or sys.argv[1:3] == ["tasks", "run"]


def default_zone() -> Any:
    from airflow import settings

    return settings.TIMEZONE


def cache_scope(fileloc: str | None) -> str:
    """Where teams have Connections of their own, DAGs in different folders share no cached rows."""
    multi_team = AIRFLOW >= (3, 0) and conf.getboolean("core", "multi_team", fallback=False)
    return os.path.dirname(fileloc or "") if multi_team else ""


def inner_timetable(dag: Any) -> Any:
    """The DAG's timetable, taken out of an asset-or-time wrapper."""
    return getattr(dag.timetable, "timetable", dag.timetable)


def replace_inner_timetable(dag: Any, timetable: Any) -> None:
    if hasattr(dag.timetable, "timetable"):
        # The wrapper may be shared between DAGs, and some versions copy the description into it.
        wrapper = copy.copy(dag.timetable)
        if text := getattr(wrapper, "description", ""):
            wrapper.description = text.removesuffix(wrapper.timetable.description) + timetable.description
        wrapper.timetable = timetable
        timetable = wrapper
    dag.timetable = timetable


def dags_using(timetable: object) -> list[Any]:
    """For a DAG that no DagBag has loaded, as under `dag.test()`: nothing else tells a timetable its DAG."""
    module = sys.modules.get("airflow.sdk.definitions.dag" if AIRFLOW >= (3, 0) else "airflow.models.dag")
    if module is None:
        return []
    dags = (found for found in gc.get_objects() if module.DAG in type(found).__mro__)
    return [dag for dag in dags if hasattr(dag, "timetable") and inner_timetable(dag) is timetable]
