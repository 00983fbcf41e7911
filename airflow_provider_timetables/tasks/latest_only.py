"""Gives Airflow's `LatestOnlyOperator` its answer.

The operator asks the timetable for the next run. A worker may have none of the timetable's rows, and the next
run may be another series'. So the question goes to the metadata database, which knows both.
"""

from __future__ import annotations

from ..compat.dags import is_latest_only
from ..compat.sdk import get_current_context
from ..record import IS_LATEST
from . import current


def verdict() -> bool | None:
    """Whether the run is the latest of its series. None unless the operator is asking."""
    try:
        context = get_current_context()
    except Exception:
        # Each version has its own error for being outside a task.
        return None
    if not is_latest_only(context["task"]):
        return None
    return current.require_answer(context, IS_LATEST, "whether this run is the latest") == "true"
