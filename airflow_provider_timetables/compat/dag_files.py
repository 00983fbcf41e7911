"""Loading a DAG file that is not deployed."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..core.planning.schedule import Bounds
from ..core.time.instants import from_datetime
from . import AIRFLOW


def load_file(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The file's DAGs by id, and its import errors. Nothing is stored in Airflow's database."""
    if AIRFLOW >= (3, 2):
        from airflow.dag_processing.dagbag import DagBag
    else:
        from airflow.models.dagbag import DagBag

    options = {} if AIRFLOW >= (3, 3) else {"include_examples": False}
    bag = DagBag(str(path), safe_mode=False, **options)
    return bag.dags, list(bag.import_errors.values())


def bounds_of(dag: Any) -> Bounds:
    """As the scheduler works them out: a task's own dates can widen the DAG's."""
    starts = [from_datetime(each.start_date) for each in (dag, *dag.tasks) if each.start_date]
    ends = [from_datetime(task.end_date) for task in dag.tasks if task.end_date]
    if len(ends) < len(dag.tasks):
        ends = []
    ends += [from_datetime(dag.end_date)] if dag.end_date else []
    return Bounds(min(starts, default=None), max(ends, default=None), dag.catchup)
