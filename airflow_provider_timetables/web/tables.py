"""The page's way to the schedule tables. It must not wear out the API server, or wake a warehouse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from threading import BoundedSemaphore
from typing import Literal

from ..errors import SourceUnavailable
from ..reports.tables import Result, Tables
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
        return None if self.read == "none" else super().ask_database(source, question)

    def _use(
        self, source: TableSource, database: Database, question: Callable[[Database], Result]
    ) -> Result | None:
        if not (self.read == "all" or database.free_to_poll or source.watch):
            return None
        turns = _turns[source.conn_id]
        if not turns.acquire(timeout=source.timeout / 2):
            raise SourceUnavailable("earlier reads still wait for an answer. Check that it is up.")
        try:
            answer = super()._use(source, database, question)
        finally:
            turns.release()
        self.answered.add(source.key)
        return answer
