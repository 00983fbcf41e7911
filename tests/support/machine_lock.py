"""One test Airflow at a time on a machine: two would starve each other and upset every timing."""

from __future__ import annotations

import fcntl
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LOCK_FILE = Path(tempfile.gettempdir(), "airflow-provider-timetables.lock")
_held = False


@contextmanager
def machine_lock() -> Iterator[None]:
    """Plain ``flock`` on a file that stays, so that the ``flock`` command can share the queue."""
    global _held
    if _held:  # A process must not wait for itself.
        yield
        return
    descriptor = os.open(LOCK_FILE, os.O_RDONLY if LOCK_FILE.exists() else os.O_CREAT, 0o644)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another test Airflow to release {LOCK_FILE}", file=sys.stderr, flush=True)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        _held = True
        yield
    finally:
        _held = False
        os.close(descriptor)
