"""Starts the watcher as a child of the job that parses DAGs, and starts it again when it dies.

It acts when that job writes its heartbeat. A thread would be unsafe, because these processes fork. A
listener would fire before the job is daemonized, and would make Airflow refuse `end_from_trigger` tasks.
"""

from __future__ import annotations

import logging
import os
import subprocess
import sys
import time
from typing import Any

from sqlalchemy import event
from sqlalchemy.orm import Mapper

from .. import settings
from ..compat.jobs import SCHEDULER, parses_dags
from ..timetables.base import BaseTimetable
from . import STAND_DOWN

log = logging.getLogger(__name__)

PROCESS_NAME = "airflow-timetables-watcher"
# A watcher that fails by itself would probably fail again, and each start costs seconds of CPU.
PAUSE_AFTER_FAILURE_SECONDS = 30

# The working directory must not shadow modules.
_PROGRAM = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from airflow_provider_timetables.watcher.service import main; main(parent=int(sys.argv[2]))"
)


class Supervisor:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self._child: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0

    def keep_running(self) -> None:
        if self._child is not None:
            code = self._child.poll()
            too_soon = time.monotonic() - self._started_at < PAUSE_AFTER_FAILURE_SECONDS
            if code is None or code == STAND_DOWN or (code > 0 and too_soon):
                return
            log.warning("The timetables' watcher ended with code %s. Starting another.", code)
        self._started_at = time.monotonic()
        command = [sys.executable, "-c", _PROGRAM, PROCESS_NAME, str(self.pid)]
        self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL)


_supervisor: Supervisor | None = None


def _on_insert(mapper: Any, connection: Any, row: Any) -> None:
    if type(row).__name__ == "Job":
        _guarded(_job_started, row)


def _job_started(job: Any) -> None:
    global _supervisor
    if job.job_type == SCHEDULER:
        from ..compat.assets import forward_manual_runs

        BaseTimetable.scheduler_pid = os.getpid()
        forward_manual_runs(BaseTimetable)
    if _supervisor is None and parses_dags(job.job_type) and settings.watcher_enabled():
        _supervisor = Supervisor()
        event.listen(type(job), "after_update", _on_heartbeat)
        _supervisor.keep_running()


def _on_heartbeat(mapper: Any, connection: Any, job: Any) -> None:
    if _supervisor and _supervisor.pid == os.getpid() and job.state == "running":
        _guarded(_supervisor.keep_running)


def _guarded(step: Any, *arguments: Any) -> None:
    try:
        step(*arguments)
    except Exception:
        log.exception("Cannot start the timetables' watcher. Edits take effect when DAG files are parsed.")


def install() -> None:
    if not event.contains(Mapper, "after_insert", _on_insert):
        event.listen(Mapper, "after_insert", _on_insert)
