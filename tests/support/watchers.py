"""The watchers that a local Airflow has started."""

import contextlib

import psutil

from airflow_provider_timetables.watcher.supervisor import PROCESS_NAME
from tests.support.airflow_processes import AIRFLOW_3

PARSER = "dag-processor" if AIRFLOW_3 else "scheduler"


def watchers(airflow):
    found = []
    for process in airflow.processes[PARSER].family():
        with contextlib.suppress(psutil.NoSuchProcess):
            if PROCESS_NAME in process.cmdline():
                found.append(process)
    return found
