"""The page's way to the schedule tables. It must not wear out the API server, or wake a warehouse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from threading import BoundedSemaphore
from typing import Literal

from ..errors import SourceError, SourceUnavailable
from ..insight.tables import Result, Tables
from ..sources.deadline import within
from ..sources.source import Rows
from ..sources.table import TableSource
from ..sql.database import Database

Read = Literal["none", "free", "all"]
"""Which tables to ask. "free" leaves out the warehouses that are not watched."""

# A read of a frozen server never ends, and an open tab starts another every half minute.
READS_AT_ONCE = 8

_turns: dict[str, BoundedSemaphore] = defaultdict(lambda: BoundedSemaphore(READS_AT_ONCE))


class PageTables(Tables):
    def __init__(self, dag_id: str, team: str | None, read: Read) -> None:
        super().__init__(dag_id, team)
        self.read = read
        self._rows: dict[str, Rows | None] = {}
        self.answered: set[str] = set()
        """The keys of the sources that were read."""

    def rows(self, source: TableSource) -> Rows | None:
        if source.key not in self._rows:
            self._rows[source.key] = super().rows(source)
        return self._rows[source.key]

    def ask_database(self, source: TableSource, question: Callable[[Database], Result]) -> Result | None:
        if self.read == "none":
            return None
        error = self._down.get(source.conn_id)
        if error is None:
            try:
                return within(source.timeout, lambda: self._ask_in_turn(source, question))
            except SourceUnavailable as caught:
                error = self._down[source.conn_id] = caught
            except SourceError as caught:
                error = caught
        self.failures[source.key] = str(source.failure(error))
        return None

    def _ask_in_turn(self, source: TableSource, question: Callable[[Database], Result]) -> Result | None:
        database = source.open(self._team)
        if not (self.read == "all" or database.dialect.first_class or source.watch):
            return None
        turns = _turns[source.conn_id]
        if not turns.acquire(timeout=source.timeout / 2):
            raise SourceUnavailable("earlier reads still wait for an answer. Check that it is up.")
        try:
            answer = question(database)
            self.answered.add(source.key)
            return answer
        finally:
            database.close()
            turns.release()
