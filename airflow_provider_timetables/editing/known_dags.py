"""How a DAG that Airflow knows reads the times of its events."""

from __future__ import annotations

from datetime import tzinfo
from typing import NamedTuple

import sqlalchemy as sa

from ..core.time.zones import get_zone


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
    payload = stored.timetable.payload
    keys = {
        key
        for key, source in payload["sources"].items()
        if source["kind"] == "events" and source["what"]["conn_id"] == conn_id
    }
    parts = [part for part in payload["parts"] if part["rule"].get("source") in keys]
    clocks = {DagClock(get_zone(part["zone"]), part["rule"].get("at", 0)) for part in parts}
    return clocks.pop() if len(clocks) == 1 else None
