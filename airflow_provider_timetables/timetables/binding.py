"""Ties a definition to its DAG and its rows, which gives the snapshot that Airflow stores."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from .. import metrics
from ..compat.dags import cache_scope, default_zone
from ..core.calendars.days import MarketDays
from ..core.frozen import SourceRows, rows_of
from ..core.planning.spec import PartSpec
from ..core.rules.business import MarketRule
from ..core.time.instants import SECOND, Instant
from ..core.time.zones import zone_name
from ..snapshots.snapshot import Snapshot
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


def take_snapshot(definition: Definition, owner: Owner, *, offline: bool = False) -> Snapshot:
    """`offline` is for a task's parse: it uses what rows are on disk, asks no source and cannot fail."""
    readers = {key: Reader(source, owner.dag_id, owner.scope) for key, source in definition.sources.items()}
    if offline:
        cached = {key: reading for key, reader in readers.items() if (reading := reader.cached())}
        return _snapshot(definition, owner, cached)
    readings = {key: reader.read() for key, reader in readers.items()}
    snapshot = _snapshot(definition, owner, readings)
    if stale := [key for key, reading in readings.items() if _is_overtaken(snapshot, key, reading)]:
        readings |= {key: readers[key].read(REACTION_SECONDS) for key in stale}
        snapshot = _snapshot(definition, owner, readings)
    if readings:
        _measure(owner.dag_id, list(readings.values()))
    return snapshot


def _measure(dag_id: str | None, readings: list[Reading]) -> None:
    """Once for the DAG, or a healthy source's gauge would overwrite a sick one's."""
    metrics.dag_gauge("rows_age", dag_id, round(max(reading.age for reading in readings), 3))
    metrics.dag_gauge("unreadable_rows", dag_id, sum(found.rows.unreadable for found in readings))


def _is_overtaken(snapshot: Snapshot, key: str, reading: Reading) -> bool:
    """Whether a run has all but come due since these rows were read.

    Planning it from them could fire a row that was deleted in good time, before the watcher could step in.
    A source that is not watched may be costly to ask, so its cache_ttl holds.
    """
    if key not in snapshot.watched or reading.outage or reading.age < REACTION_SECONDS:
        return False
    due = snapshot.schedule.moments.seek(Instant(round((reading.read_at + REACTION_SECONDS) * SECOND)))
    return due is not None and due <= (time.time() + REACTION_SECONDS) * SECOND


def _snapshot(definition: Definition, owner: Owner, readings: Mapping[str, Reading]) -> Snapshot:
    rows = {key: reading.rows for key, reading in readings.items()}
    parts = tuple(
        replace(part.spec, zone=part.spec.zone or _zone(part.spec, owner, rows)) for part in definition.parts
    )
    sources = {
        key: replace(source, watch=readings[key].free_to_poll)
        if source.watch is None and key in readings
        else source
        for key, source in definition.sources.items()
    }
    description = describe(definition, [part.zone for part in parts], rows)
    return Snapshot(parts, definition.interval, sources, rows, summarize(definition), description)


def _zone(part: PartSpec, owner: Owner, rows: SourceRows) -> str:
    """For a part that names none: its market's, or else the DAG's."""
    market = (
        rows_of(rows, part.rule.sessions.source, MarketDays) if isinstance(part.rule, MarketRule) else None
    )
    return market.zone if market else zone_name(owner.zone)
