"""The page's way to the schedule tables. It must not wear out the API server, or wake a warehouse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from threading import BoundedSemaphore
from typing import Literal

from ..core.frozen import Rows
from ..reports.tables import Tables
from ..sources.client import TableClient
from ..sources.table import TableSource
from ..sql.client import Result

Read = Literal["none", "free", "all"]
"""Which tables to ask. "free" leaves out the warehouses that are not watched."""

# A read of a frozen server never ends, and an open tab starts another every half minute.
READS_AT_ONCE = 8

_calls: dict[str, BoundedSemaphore] = defaultdict(lambda: BoundedSemaphore(READS_AT_ONCE))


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

    def _use(
        self, source: TableSource, client: TableClient, question: Callable[[TableClient], Result]
    ) -> Result | None:
        if self.read == "none" or not (self.read == "all" or source.watch or client.database().free_to_poll):
            return None
        client.calls, client.patience = _calls[source.conn_id], source.timeout / 2
        answer = question(client)
        self.answered.add(source.key)
        return answer
