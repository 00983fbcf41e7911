"""Which of Airflow's long-running jobs does what."""

from __future__ import annotations

from airflow.configuration import conf

from . import AIRFLOW

SCHEDULER = "SchedulerJob"
NEWEST_MAJOR_VERSION = 3
"""The watcher writes to Airflow's metadata, so it stands down where that may mean something else."""


def parses_dags(job_type: str) -> bool:
    if job_type == SCHEDULER:
        return AIRFLOW < (3, 0) and not conf.getboolean("scheduler", "standalone_dag_processor")
    return job_type == "DagProcessorJob"


def is_understood() -> bool:
    return AIRFLOW[0] <= NEWEST_MAJOR_VERSION
