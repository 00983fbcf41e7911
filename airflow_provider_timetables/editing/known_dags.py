"""How a DAG that Airflow knows reads the times of its events."""

from __future__ import annotations

from datetime import tzinfo
from typing import NamedTuple

import sqlalchemy as sa

from ..sources.events import EventTable


class DagClock(NamedTuple):
    zone: tzinfo
    at: int
    """The time of day for a value that is only a date."""


def clock_of(dag_id: str, conn_id: str) -> DagClock | None:
    """None unless the DAG reads events through that Connection, and all of them by one clock."""
    from ..compat.metadata import load_dag

    try:
        stored = load_dag(dag_id)
    except sa.exc.SQLAlchemyError:
        # Editing has to work on a machine that has the Connection and no metadata database.
        return None
    if stored is None:
        return None
    tables = stored.snapshot.sources_of(EventTable)
    keys = {key for key, table in tables.items() if table.conn_id == conn_id}
    clocks = {DagClock(part.zone, part.at) for part in stored.snapshot.schedule.parts if part.source in keys}
    return clocks.pop() if len(clocks) == 1 else None
