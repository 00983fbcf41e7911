"""The cluster policy through which a timetable learns its DAG, and reads its rows.

Airflow imports this while it is itself being imported, so it imports next to nothing.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from airflow.policies import hookimpl

from .errors import InvalidValue, TimetablesError
from .patches import internals

if TYPE_CHECKING:
    from .compat.protocols import Dag

# An API server that only serves tasks loads no plugin.
internals.wrap_what_is_loaded()


@hookimpl(trylast=True)
def dag_policy(dag: Dag) -> None:
    """Runs after the site's own policies, which may change the schedule."""
    if "airflow_provider_timetables.timetables.base" not in sys.modules:
        return
    try:
        _bind(dag)
    except TimetablesError as error:
        # Airflow keeps no traceback of a policy's error, so only this name tells `check` whose it is.
        raise type(error)(f"{error} (airflow-provider-timetables)") from None


def _bind(dag: Dag) -> None:
    from .compat import dags
    from .compat.tags import tag_as_ours
    from .timetables.base import BaseTimetable

    timetable = dags.inner_timetable(dag)
    if isinstance(getattr(timetable, "timetable", None), BaseTimetable):
        raise InvalidValue(
            f"{type(timetable).__name__} wraps a timetable of airflow-provider-timetables, whose runs would "
            "then lack their conf. Give the DAG that timetable itself, or use asset_or_time(...)."
        )
    if not isinstance(timetable, BaseTimetable):
        return
    # A run that is under way may finish.
    if (cause := internals.known_problem()) and not dags.in_task():
        raise TimetablesError(internals.UNKNOWN_AIRFLOW.format(cause=cause))
    dags.replace_inner_timetable(dag, bound := timetable.for_dag(dag))
    if (key := bound.definition and bound.definition.for_the_dag.key) and (
        chained := dags.chained_tasks(dag)
    ):
        raise InvalidValue(
            f"The task {chained[0]!r} has depends_on_past, so one {key}'s failure would hold up all others. "
            "Take it off the task, and give depends_on_past=True to the timetable."
        )
    dags.include_second_of_end_dates(dag)
    tag_as_ours(dag)
    if any(map(dags.is_latest_only, dag.tasks)):
        from .tasks.latest_only import verdict

        bound.is_latest_run = verdict
