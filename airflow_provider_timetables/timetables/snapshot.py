"""Ties a definition to its DAG and its rows, which gives the payload that Airflow stores."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from .. import metrics
from ..compat.dags import cache_scope, default_zone
from ..core.planning.payload import FORMAT, build_schedule
from ..core.time.instants import SECOND
from ..core.time.zones import zone_name
from ..sources.reader import Reader, Reading
from .definition import Definition
from .description import describe, summarize

REACTION_SECONDS = 3
"""The time that the watcher is always given to correct a plan that was made from old rows."""


class Owner(NamedTuple):
    """What a timetable needs to know of its DAG."""

    dag_id: str | None
    zone: Any
    scope: str = ""

    @classmethod
    def of(cls, dag: Any | None) -> Owner:
        if dag is None:
            return cls(None, default_zone())
        return cls(dag.dag_id, dag.timezone, cache_scope(dag.fileloc))


def take_snapshot(definition: Definition, owner: Owner, *, offline: bool = False) -> dict[str, Any]:
    """`offline` is for a task's parse: it uses what rows are on disk, asks no source and cannot fail."""
    readers = {key: Reader(source, owner.dag_id, owner.scope) for key, source in definition.sources.items()}
    if offline:
        cached = {key: reading for key, reader in readers.items() if (reading := reader.cached())}
        return _payload(definition, owner, cached)
    readings = {key: reader.read() for key, reader in readers.items()}
    payload = _payload(definition, owner, readings)
    if stale := [key for key, reading in readings.items() if _is_overtaken(payload, key, reading)]:
        readings |= {key: readers[key].read(REACTION_SECONDS) for key in stale}
        payload = _payload(definition, owner, readings)
    if readings:
        _measure(owner.dag_id, list(readings.values()))
    return payload


def _measure(dag_id: str | None, readings: list[Reading]) -> None:
    """Once for the DAG, or a healthy source's gauge would overwrite a sick one's."""
    metrics.dag_gauge("rows_age", dag_id, round(max(reading.age for reading in readings), 3))
    metrics.dag_gauge("unreadable_rows", dag_id, sum(found.rows.get("unreadable", 0) for found in readings))


def _is_overtaken(payload: Mapping[str, Any], key: str, reading: Reading) -> bool:
    """Whether a run has all but come due since these rows were read.

    Planning it from them could fire a row that was deleted in good time, before the watcher could step in.
    A source that is not watched may be costly to ask, so its cache_ttl holds.
    """
    watch = payload["sources"][key]["watch"]
    if (
        not (reading.free_to_poll if watch is None else watch)
        or reading.outage
        or reading.age < REACTION_SECONDS
    ):
        return False
    due = build_schedule(payload).moments.seek(round((reading.read_at + REACTION_SECONDS) * SECOND))
    return due is not None and due <= (time.time() + REACTION_SECONDS) * SECOND


def _payload(definition: Definition, owner: Owner, readings: Mapping[str, Reading]) -> dict[str, Any]:
    zone = zone_name(owner.zone) if any(part.zone is None for part in definition.parts) else ""
    rows = {key: reading.rows for key, reading in readings.items()}
    return {
        "format": FORMAT,
        "description": describe(definition, zone, rows),
        "summary": summarize(definition),
        "interval": definition.interval,
        "parts": [{**part.stored, "zone": part.zone or zone} for part in definition.parts],
        "sources": {key: source.to_json() for key, source in definition.sources.items()},
        "rows": rows,
    }
