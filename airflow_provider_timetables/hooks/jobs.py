"""Acts when one of Airflow's jobs starts or writes its heartbeat, which the ORM tells us.

A thread would be unsafe, because these processes fork. A listener would fire before the job is daemonized,
and would make Airflow refuse `end_from_trigger` tasks.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from typing import Any

from sqlalchemy import event
from sqlalchemy.orm import Mapper

from ..compat import AIRFLOW
from . import internals

log = logging.getLogger(__name__)


def install() -> None:
    internals.wrap_what_is_loaded()
    if not event.contains(Mapper, "before_insert", _before_insert):
        event.listen(Mapper, "before_insert", _before_insert)


def _before_insert(mapper: Any, connection: Any, row: Any) -> None:
    # Airflow 2 inserts this row only after `write_dag`, so there it is `write_dag` that forgets.
    if type(row).__name__ == "DagModel" and AIRFLOW >= (3, 0):
        from .parsing import forget_deleted_dag

        forget_deleted_dag(connection, row.dag_id)
    if type(row).__name__ == "Job" and row.job_type in ("SchedulerJob", "DagProcessorJob", "BackfillJob"):
        usable = _start(row.job_type)
        if usable and _parses_dags(row.job_type):
            _look_after_parsing(type(row))


def _start(job_type: str) -> bool:
    cause = internals.problem()
    if cause is None:
        from ..record import dags, tables

        try:
            tables.create()
            dags.try_reading()
        except Exception as error:
            cause = f"its tables cannot be created or read in the metadata database: {type(error).__name__}"
    internals.set_usable(cause is None)
    internals.wrap_what_is_loaded()
    if cause:
        from ..timetables.base import BaseTimetable

        BaseTimetable.plans_conf = False
        log.error(
            "airflow-provider-timetables cannot keep its record on this Airflow (%s), so %s leaves "
            "scheduling to Airflow: edits count once DAG files are parsed, and rows with a conf get "
            "no runs.",
            cause,
            job_type,
        )
    return cause is None


def _parses_dags(job_type: str) -> bool:
    from airflow.configuration import conf

    if job_type == "SchedulerJob":
        return AIRFLOW < (3, 0) and not conf.getboolean("scheduler", "standalone_dag_processor")
    return job_type == "DagProcessorJob"


def _look_after_parsing(job_class: type) -> None:
    from .. import settings
    from ..watcher.supervisor import Supervisor
    from .parsing import restore_cache

    pid, steps = os.getpid(), [restore_cache]
    if settings.watcher_enabled():
        steps.insert(0, Supervisor().keep_running)

    def on_heartbeat(mapper: Any, connection: Any, job: Any) -> None:
        if os.getpid() == pid and job.state == "running":
            _take(steps)

    event.listen(job_class, "after_update", on_heartbeat)
    _take(steps)


def _take(steps: list[Callable[[], None]]) -> None:
    for step in steps:
        try:
            step()
        except Exception:
            log.exception("airflow-provider-timetables failed in %s, and will try again.", step.__name__)
