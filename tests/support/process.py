"""A background process that logs to a file and leaves nothing behind."""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from tests.support.waiting import wait_until


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class BackgroundProcess:
    """Can be started again after it ended. ``options`` go to ``subprocess.Popen``."""

    def __init__(self, command: Sequence[str | Path], log: Path, **options: Any) -> None:
        self.command = command
        self.log = log
        self._options = options
        self._popen: subprocess.Popen[bytes] | None = None
        # Kept across restarts, since a killed parent leaves orphans. psutil guards against reused ids.
        self._started: set[psutil.Process] = set()

    @property
    def pid(self) -> int:
        assert self._popen, f"{self.command} was never started"
        return self._popen.pid

    @property
    def running(self) -> bool:
        if self._popen is None or self._popen.returncode is not None:
            return False
        # Not Popen.poll(): until it is reaped, the process's id still names its session for us.
        return _alive(psutil.Process(self.pid))

    @property
    def exit_code(self) -> int | None:
        """Known after ``end`` or ``kill_all``."""
        return self._popen.returncode if self._popen else None

    def start(self) -> None:
        assert not self.running, f"{self.command} is already running"
        self._reap()
        with self.log.open("ab") as log:
            self._popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **self._options,
            )
        atexit.register(self.kill_all)

    def family(self) -> list[psutil.Process]:
        """The living processes that this one started, in any of its lives, and itself."""
        if self._popen and self._popen.returncode is None:
            self._started.update(each for each in psutil.process_iter() if _session_of(each) == self.pid)
        for parent in list(self._started):
            with contextlib.suppress(psutil.NoSuchProcess):
                self._started.update(parent.children(recursive=True))
        self._started = set(filter(_alive, self._started))
        return sorted(self._started, key=lambda each: each.pid)

    def signal_all(self, number: signal.Signals) -> None:
        for member in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                member.send_signal(number)

    def end(self, number: signal.Signals = signal.SIGKILL) -> None:
        """Signal the top process alone and wait for it to end. Its children fend for themselves."""
        if self.running:
            self.family()
            os.kill(self.pid, number)
            wait_until(lambda: not self.running, f"{self.command} to end", timeout=60, poll=0.02)
        self._reap()

    def kill_all(self) -> None:
        def all_gone() -> bool:
            # Stopped first, so that none can fork a child between the listing and the kill.
            self.signal_all(signal.SIGSTOP)
            self.signal_all(signal.SIGKILL)
            return not self.family()

        wait_until(all_gone, f"{self.command} and its children to end", timeout=30, poll=0.05)
        self._reap()
        atexit.unregister(self.kill_all)

    def require_running(self) -> None:
        if not self.running:
            raise RuntimeError(f"{self.command} has ended:\n{self.log_tail()}")

    def log_tail(self, lines: int = 40) -> str:
        if not self.log.exists():
            return ""
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:])

    def _reap(self) -> None:
        if self._popen:
            self.family()
            self._popen.wait()


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _session_of(process: psutil.Process) -> int | None:
    try:
        return os.getsid(process.pid)
    except OSError:
        return None
