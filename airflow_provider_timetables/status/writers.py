"""What the watcher's loop tells the status writers. It only takes notes, so it never waits for them."""

from __future__ import annotations

import time
from collections.abc import Mapping

from ..compat.metadata import DagState, StoredDag
from .readers import Directory
from .writer import StatusWriter


class StatusWriters:
    def __init__(self) -> None:
        self._directory = Directory()
        self._keepers: dict[tuple[str, str | None], StatusWriter] = {}

    def share(self, states: Mapping[str, DagState]) -> None:
        self._directory.states = time.monotonic(), states

    def adopt(self, dag_id: str, stored: StoredDag | None) -> None:
        """Takes each stored copy that is loaded. None stands for a DAG with another kind of timetable."""
        if (reader := self._directory.enter(dag_id, stored)) is None:
            return
        for source in reader.watched_tables:
            if (key := (source.conn_id, reader.team)) not in self._keepers:
                self._keepers[key] = StatusWriter(*key, self._directory)
                self._keepers[key].start()
