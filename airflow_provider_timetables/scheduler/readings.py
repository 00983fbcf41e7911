"""Whether a DAG's rows were read lately enough to create runs from them, and how long to wait if not."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from .. import settings
from ..clock import Clock
from ..compat.metadata import StoredDag
from ..core.time.instants import EARLIEST, MINUTE, SECOND, Instant
from ..record.ports import Confirmation, Store, rows_name

REACTION = 3 * SECOND
"""How old a reading may be when a run is created from it, and how long a newer one is waited for."""
START_WAIT = MINUTE
"""How long a scheduler waits for a first reading after it has been down."""
DOWN_AFTER = 30 * SECOND
"""A scheduler that has not looped for so long counts as down, and so does a watcher that has not read."""
# A DAG whose every turn is as slow as a frozen process must still get its runs.
MOST_STALLS = 3


class _Wait(NamedTuple):
    since: Instant
    unhindered_since: Instant | None
    """Since when the DAG has been seen unlocked, so that a watcher could hand its rows over."""
    stalls: int = 0


class Readings:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock, now = store, clock, clock.now()
        self.awake_since, self._expects_a_watcher = now, settings.watcher_enabled()
        self._confirmed: Mapping[str, tuple[Instant | None, Confirmation]] = {}
        self._updated_at = now
        self._waits: dict[str, _Wait] = {}

    def update(self, watched: Collection[tuple[StoredDag, Instant | None]]) -> None:
        """For the due DAGs that have watched tables, each with the `tracked_at` that it is about."""
        names = {stored.dag_id: rows_name(stored, tracked_at) for stored, tracked_at in watched}
        now, found = self._clock.now(), self._store.confirmed(names) if names else {}
        self._confirmed = {one.dag_id: (tracked_at, found[one.dag_id]) for one, tracked_at in watched}
        self._waits = {dag_id: wait for dag_id, wait in self._waits.items() if dag_id in names}
        self._updated_at = now

    def is_waiting(self, dag_id: str) -> bool:
        return dag_id in self._waits

    def is_worth_a_lock(self, dag_id: str, now: Instant) -> bool:
        """Spares the locks of thousands of DAGs that all wait."""
        if dag_id not in self._confirmed:
            return True
        wait = self._waits.setdefault(dag_id, _Wait(now, None))
        if wait.unhindered_since is None and not self._is_starting(now):
            return True
        return not self._must_wait(self._confirmed[dag_id][1], wait.unhindered_since or now, now)

    def waited(
        self, dag_id: str, tracked_at: Instant | None, handed_over: Instant, now: Instant
    ) -> int | None:
        """Asked under the DAG's lock. None if it must go on waiting."""
        since, unhindered, stalls = self._waits.get(dag_id) or (now, None, 0)
        if now - self._updated_at > REACTION and stalls < MOST_STALLS:
            # This process has stood still, perhaps with the lock, so what it knows of the watcher is old.
            self._waits[dag_id] = _Wait(since, None, stalls + 1)
            return None
        about, (heard_at, read_at) = self._confirmed.get(dag_id, (None, Confirmation(now, EARLIEST)))
        read_at = max(handed_over, read_at if about == tracked_at else EARLIEST)
        self._waits[dag_id] = _Wait(since, unhindered := unhindered or now, stalls)
        if self._must_wait(Confirmation(heard_at, read_at), unhindered, now):
            return None
        # The rest was no wait for the watcher, but time spent down or locked out.
        return min(now - max(since, self.awake_since), START_WAIT + REACTION)

    def note_lock(self, dag_id: str) -> None:
        """The watcher could not get at the DAG either, so the wait for it begins again."""
        if wait := self._waits.get(dag_id):
            self._waits[dag_id] = wait._replace(unhindered_since=None)

    def note_turn(self, dag_id: str) -> None:
        self._waits.pop(dag_id, None)

    def _is_starting(self, now: Instant) -> bool:
        return now < self.awake_since + START_WAIT

    def _must_wait(self, confirmation: Confirmation, since: Instant, now: Instant) -> bool:
        heard_at, read_at = confirmation
        if read_at >= now - REACTION:
            return False
        if heard_at is None:
            return self._is_starting(now) and self._expects_a_watcher
        return self._is_starting(now) or (now - heard_at < DOWN_AFTER and now < since + REACTION)
