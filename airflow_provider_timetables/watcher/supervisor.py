"""Starts the watcher as a child of the job that parses DAGs, and starts it again when it dies."""

from __future__ import annotations

import logging
import os
import subprocess
import sys
import time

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
        command = [sys.executable, "-c", _PROGRAM, PROCESS_NAME, str(os.getpid())]
        self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
