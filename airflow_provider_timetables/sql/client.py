"""A kept connection whose every use has a deadline."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ..errors import SourceUnavailable
from .database import Database
from .deadline import NoAnswer, look_up, within

Result = TypeVar("Result")

# How soon a Connection that was edited or removed is noticed.
CONNECTION_TTL_SECONDS = 30
# Each call that never returned keeps a thread and a socket.
MOST_HUNG_CALLS = 8


class Client:
    """For one thread."""

    def __init__(self, conn_id: str, team: str | None) -> None:
        self.conn_id = conn_id
        self._team = team
        self._database: Database | None = None
        self._looked_up_at = 0.0
        self._calls = threading.Semaphore(MOST_HUNG_CALLS)

    def call(self, timeout: float, work: Callable[[Database], Result]) -> Result:
        if self._database is None or time.monotonic() - self._looked_up_at > CONNECTION_TTL_SECONDS:
            self._look_up(timeout)
        database = self._database
        assert database is not None
        database.timeout = timeout

        def use() -> Result:
            try:
                return work(database)
            finally:
                if self._database is not database:
                    database.close()

        try:
            return self._bounded(partial(within, timeout), use)
        except NoAnswer:
            # The connection now belongs to the hung call, which closes it if it ever returns.
            self._database = None
            raise
        except SourceUnavailable:
            self.close()
            raise

    def close(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()

    def _look_up(self, timeout: float) -> None:
        try:
            found = self._bounded(look_up, lambda: Database(self.conn_id, timeout, self._team))
        except SourceUnavailable:
            self.close()
            raise
        if self._database is None or self._database.place != found.place:
            self.close()
            self._database = found
        self._looked_up_at = time.monotonic()

    def _bounded(
        self, deadline: Callable[[Callable[[], Result]], Result], work: Callable[[], Result]
    ) -> Result:
        if not self._calls.acquire(blocking=False):
            raise SourceUnavailable("earlier queries still hang. Check the database.")

        def counted() -> Result:
            try:
                return work()
            finally:
                self._calls.release()

        return deadline(counted)
