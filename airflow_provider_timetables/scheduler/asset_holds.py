"""Decides whose asset runs must wait for the end of a blackout. Where it cannot tell, they wait."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import sqlalchemy as sa

from ..clock import Clock
from ..compat.metadata import StoredDag
from ..core.planning.spec import BlackoutSpec
from ..core.time.instants import EARLIEST, MINUTE, Instant
from ..record.dag_record import DagRecord, KeptRecord
from ..record.ports import Store, StoreUnavailable
from ..timetables.snapshots.snapshot import Snapshot
from .loop import PAUSE
from .readings import DOWN_AFTER, Readings

log = logging.getLogger(__name__)

# The DAGs that are left over come first in the next loop.
LOOP_SECONDS = 0.25


@dataclass
class _Dag:
    """One that has queued events, and blackouts for them."""

    stored: StoredDag
    kept: KeptRecord = field(default_factory=KeptRecord)
    judged_at: Instant = EARLIEST
    blackout: str | None = None


class AssetHolds:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock, now = store, clock, clock.now()
        self._readings = Readings(store, clock)
        self._loaded: dict[str, tuple[str, _Dag | None]] = {}
        self.asked_at = self._paused_until = now
        self._logged_at = EARLIEST

    def held_among(self, hashes: Mapping[str, str], load: Callable[[str], StoredDag | None]) -> set[str]:
        """Of the DAGs that have queued events. `load` is in Airflow's session, which knows its own faults."""
        now = self._clock.now()
        if now - self.asked_at > DOWN_AFTER:
            self._readings.awake_since = now
        self.asked_at = now
        self._loaded = {name: one for name, one in self._loaded.items() if hashes.get(name) == one[0]}
        for dag_id in hashes.keys() - self._loaded.keys():
            with self._logging_faults(passing_on=sa.exc.SQLAlchemyError):
                self._loaded[dag_id] = hashes[dag_id], _with_holds(load(dag_id))
        dags = [dag for _, dag in self._loaded.values() if dag]
        held = (hashes.keys() - self._loaded.keys()) | {dag.stored.dag_id for dag in dags}
        if not dags:
            self._readings.update(())
        elif now >= self._paused_until:
            with self._logging_faults():
                held -= self._released(dags)
        return held

    def _released(self, dags: list[_Dag]) -> set[str]:
        try:
            if released := self._confirmed(list(self._outside_blackouts(dags))):
                self._store.include_later_asset_events(released)
        except StoreUnavailable:
            self._paused_until = self._clock.now() + PAUSE
            raise
        return released

    def _outside_blackouts(self, dags: list[_Dag]) -> Iterator[DagRecord]:
        deadline = self._clock.monotonic() + LOOP_SECONDS
        for dag in sorted(dags, key=lambda one: one.judged_at):
            dag_id, now = dag.stored.dag_id, self._clock.now()
            dag.judged_at, record = now, None
            with self._logging_faults(passing_on=StoreUnavailable), self._store.view(dag_id) as view:
                read = dag.kept.read(dag.stored, view, now)
                snapshot = dag.kept.in_force(read)
                found = (one for part in snapshot.parts for one in part.asset_blackouts(snapshot.rows))
                blackout = next((one.name for one in found if one.at(now)), None)
                if blackout and blackout != dag.blackout:
                    log.info("The asset events of %s wait for the end of a blackout: %s.", dag_id, blackout)
                dag.blackout, record = blackout, None if blackout else read
            if record:
                yield record
            if self._clock.monotonic() > deadline:
                return

    def _confirmed(self, records: list[DagRecord]) -> set[str]:
        """A blackout may have been added while nobody was watching, so they wait as a due run does."""
        watched = {one.stored.dag_id: one for one in records if _has_watched_holds(one.stored.snapshot)}
        self._readings.update([(one.stored, one.tracked_at) for one in watched.values()])
        now = self._clock.now()
        return {one.stored.dag_id for one in records} - {
            dag_id
            for dag_id, one in watched.items()
            if self._readings.waited(dag_id, one.tracked_at, one.tracking.confirmed_at, now) is None
        }

    @contextmanager
    def _logging_faults(self, passing_on: type[Exception] | tuple[()] = ()) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, passing_on):
                raise
            if (now := self._clock.now()) >= self._logged_at + MINUTE:
                self._logged_at = now
                # A database's own words quote the statement's values.
                shown = not isinstance(error, sa.exc.SQLAlchemyError | StoreUnavailable)
                name = type(error).__name__
                log.warning("Cannot read a DAG's blackouts (%s). Its asset runs wait.", name, exc_info=shown)


def _holding(snapshot: Snapshot) -> list[BlackoutSpec]:
    return [one for part in snapshot.parts for one in part.blackouts if one.holds_assets]


def _has_watched_holds(snapshot: Snapshot) -> bool:
    return any(one.source in snapshot.watched for one in _holding(snapshot))


def _with_holds(stored: StoredDag | None) -> _Dag | None:
    return _Dag(stored) if stored and _holding(stored.snapshot) else None
