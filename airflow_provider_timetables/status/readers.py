"""Which DAG reads which event table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..compat.metadata import DagState, StoredDag
from ..core.planning.schedule import Bounds
from ..reports.status_table import source_key
from ..snapshots.snapshot import Snapshot
from ..sources.events import EventTable


@dataclass(frozen=True, eq=False)
class EventReader:
    """A DAG that reads event tables. A new stored copy gives a new one."""

    dag_id: str
    team: str | None
    snapshot: Snapshot
    bounds: Bounds
    tables: Mapping[str, list[EventTable]]
    """By `source_key`. More than one where `a | b` reads a table under several `dag_id=`."""

    @property
    def watched_tables(self) -> list[EventTable]:
        return [table for table in self.snapshot.watched.values() if isinstance(table, EventTable)]

    def may_read(self, table: EventTable, owner: str) -> bool:
        """Whether it could see that owner's rows: by a query, another spelling or another Connection."""
        return any(
            source.owner(self.dag_id) == owner and (source.sql or bare_name(source) == bare_name(table))
            for sources in self.tables.values()
            for source in sources
        )


def bare_name(table: EventTable) -> str:
    return table.name.rpartition(".")[2].strip('"`').lower()


Dags = Mapping[str, EventReader | None]


class Directory:
    """Shared between threads, so it is only ever copied whole or changed one entry at a time."""

    def __init__(self) -> None:
        self.dags: dict[str, EventReader | None] = {}
        """Every DAG that was ever loaded. One that loses its file stays, so that its rows can say so."""
        self.states: tuple[float, Mapping[str, DagState]] = 0.0, {}
        """What the watcher's loop last read, and when. It spares the writers the same query."""

    def enter(self, dag_id: str, stored: StoredDag | None) -> EventReader | None:
        reader = None
        if stored:
            tables: dict[str, list[EventTable]] = {}
            for source in stored.snapshot.sources_of(EventTable).values():
                tables.setdefault(source_key(source), []).append(source)
            reader = (
                EventReader(dag_id, stored.team, stored.snapshot, stored.bounds, tables) if tables else None
            )
        self.dags[dag_id] = reader
        return reader
