"""In each loop of the scheduler: gives the DAGs that are due their turns, within one budget of time."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from uuid import uuid4

import sqlalchemy as sa
from msgspec import json

from .. import settings
from ..clock import Clock
from ..compat.asset_gate import is_gated
from ..compat.metadata import StoredDag
from ..core.planning.schedule import Run
from ..core.time.instants import EARLIEST, HOUR, MINUTE, SECOND, Instant, Span
from ..record.dag_record import DagRecord
from ..record.ports import Store, StoreUnavailable, Waking
from ..record.upstreams import Upstreams
from ..record.uptime import OUTAGE_AFTER
from .alerts import DagAlerts
from .readings import DOWN_AFTER, Readings
from .turn import DagTurn

log = logging.getLogger(__name__)

LOCK_SECONDS = 0.25
"""How long a statement waits for a lock. The loop then ends, and the next ones are left out for a while."""
PAUSE = SECOND
# What is left over comes first in the next loop.
LOOP_SECONDS = 1.0
# Creating runs is Airflow's own work, and its part of a loop grows slow with many new ones.
BURST_SECONDS = 6.0
# A share of each loop that turns cannot take from alerts and cleaning.
CHORE_SECONDS = 0.25
# While many DAGs take their turns, it looks this often for one that is more pressing.
ORDER_SECONDS = 0.25
LONGEST_RETRY = 10 * SECOND
CHORES_EVERY = 10 * SECOND
WAITS_EVERY = SECOND // 2


class Scheduling:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock, now = store, clock, clock.now()
        self.looped_at = now
        """When it last reached the record. Without that, it is as good as down."""
        self._readings = Readings(store, clock)
        self._uptime, self._up_since = uuid4().hex[:24], now
        self._hashes: dict[str, str] = {}
        self._turns: dict[str, DagTurn] = {}
        """For the DAGs among those of `_hashes` that have a timetable of ours."""
        self._retries: dict[str, tuple[Instant, int]] = {}
        """When to try a DAG again, and how long it was left alone."""
        self._upstreams, self._changed_waits = Upstreams(), dict[str, set[str]]()
        self._offered: set[str] = set()
        self._outdated: set[str] = set()
        self._alerts: dict[str, DagAlerts] = {}
        self._to_alert: list[str] = []
        self._cleaned: str | None = None
        self._beat_at = self._waits_at = self._states_at = self._alert_at = self._paused_until = now
        self._clean_at, self._logged_at = now + 10 * MINUTE, EARLIEST
        self._deadline = self._latest = 0.0

    def ours(self, hashes: dict[str, str], load: Callable[[str], StoredDag | None]) -> set[str]:
        """Of the DAGs for which Airflow would create a run: those that it must leave to `loop`."""
        found = set()
        for dag_id, dag_hash in hashes.items():
            if self._hashes.get(dag_id) != dag_hash and self._may_try(dag_id):
                # Airflow knows what to do when its own session fails.
                with self._isolated(dag_id, "load", passing_on=sa.exc.SQLAlchemyError):
                    self._take_copy(dag_id, dag_hash, load(dag_id))
            # Only a DAG of ours is deserialized, so only such a one can fail to load.
            if dag_id in self._turns or self._hashes.get(dag_id) != dag_hash:
                found.add(dag_id)
        self._offered |= found & self._turns.keys()
        return found

    def loop(self) -> None:
        now = self._clock.now()
        if now - self.looped_at > DOWN_AFTER:
            self._readings.awake_since = now
        if now - self.looped_at > OUTAGE_AFTER:
            self._uptime, self._up_since = uuid4().hex[:24], now
        try:
            if now >= self._paused_until:
                self._work(now)
        except StoreUnavailable as error:
            self._paused_until = self._clock.now() + PAUSE
            if now >= self._logged_at + MINUTE:
                self._logged_at = now
                log.warning("The timetables' record is locked or cannot be reached (%s). Runs wait.", error)

    def _work(self, now: Instant) -> None:
        began = self._clock.monotonic()
        self._deadline, self._latest = began + LOOP_SECONDS - CHORE_SECONDS, began + BURST_SECONDS
        if now >= self._beat_at:
            self._beat_at = now + CHORES_EVERY
            self._store.note_uptime(self._uptime, Span(self._up_since, now))
        self._enter_offered()
        if now >= self._waits_at:
            self._changed_waits = self._store.changed_waits(now)
            # With thousands of waits, the question itself must not take much of the database's time.
            self._waits_at = now + min(max(WAITS_EVERY, 20 * (self._clock.now() - now)), CHORES_EVERY)
        done: set[str] = set()
        while True:
            waking = self._store.waking(self._clock.now(), self._changed_waits.keys())
            self.looped_at = self._clock.now()
            if not (self._take_turns(waking, done) and self._has_time()):
                break
        self._deadline = max(self._deadline, self._clock.monotonic()) + CHORE_SECONDS
        # Each takes at least one step, so none is starved by those before it.
        self._restore_plans([one.dag_id for one in waking if not one.is_due and self._may_try(one.dag_id)])
        self._alert(now)
        self._keep_house(now)

    def _has_time(self) -> bool:
        return self._clock.monotonic() < self._deadline

    def _in_time(self, dag_ids: Iterable[str]) -> Iterator[str]:
        for dag_id in dag_ids:
            yield dag_id
            if not self._has_time():
                return

    def _take_turns(self, waking: list[Waking], done: set[str]) -> bool:
        """True if some DAGs are left, or may have more to do."""
        due = [one for one in waking if one.is_due and self._may_try(one.dag_id)]
        self._read_confirmations(due)
        look_again, more = self._clock.monotonic() + ORDER_SECONDS, False
        for dag_id in (one.dag_id for one in due if one.dag_id not in done):
            goes_on = False
            with self._isolated(dag_id, "schedule"):
                goes_on = self._take_turn(dag_id)
            more |= goes_on
            if not goes_on:
                done.add(dag_id)
            if self._clock.monotonic() > look_again or not self._has_time():
                return True
        return more

    def _read_confirmations(self, due: list[Waking]) -> None:
        # A watcher confirms only the newest copy.
        waiting = [one.dag_id for one in due if self._readings.is_waiting(one.dag_id)]
        for dag_id, dag_hash in self._store.stored_hashes(waiting).items() if waiting else ():
            if self._hashes.get(dag_id) != dag_hash:
                self._outdated.add(dag_id)
        turns = ((self._turns.get(one.dag_id), one.tracked_at) for one in due)
        self._readings.update([(turn.stored, at) for turn, at in turns if turn and _is_watched(turn)])

    def _take_turn(self, dag_id: str) -> bool:
        """Whether the DAG may take another in this loop."""
        readings = self._readings
        if (turn := self._turns.get(dag_id)) is None or dag_id in self._outdated:
            return self._load(dag_id) is not None
        if not readings.is_worth_a_lock(dag_id, self._clock.now()):
            return False
        before, turn.changed_waits = turn.decision, self._changed_waits.get(dag_id, ())
        # In a burst the watcher gets the lock between two turns, and is soon done.
        is_busy = before is not None and bool(before.runs) and before.wake_at <= self._clock.now()
        began = self._clock.monotonic()
        result = turn.take(partial(self._waited, turn), self._has_time, wait=is_busy)
        if result == "outdated":
            return self._load(dag_id) is not None
        if result == "locked":
            readings.note_lock(dag_id)
        if result != "taken" or (decision := turn.decision) is None:
            return False
        readings.note_turn(dag_id)
        self._retries.pop(dag_id, None)
        self._changed_waits.pop(dag_id, None)
        if decision.catches_up:
            return False
        if decision.runs:
            self._deadline = max(
                self._deadline, min(self._deadline + self._clock.monotonic() - began, self._latest)
            )
        return decision.wake_at <= self._clock.now()

    def _waited(self, turn: DagTurn, record: DagRecord, now: Instant) -> int | None:
        if not _is_watched(turn):
            return 0
        return self._readings.waited(turn.stored.dag_id, record.tracked_at, record.tracking.confirmed_at, now)

    def _load(self, dag_id: str) -> DagTurn | None:
        """With the newest stored copy. A DAG that has another timetable now leaves the record."""
        if (dag_hash := self._store.stored_hashes([dag_id]).get(dag_id)) is None:
            return None
        if self._hashes.get(dag_id) != dag_hash:
            self._take_copy(dag_id, dag_hash, self._store.load(dag_id))
        self._outdated.discard(dag_id)
        if dag_id not in self._turns:
            self._store.leave(dag_id, dag_hash)
        return self._turns.get(dag_id)

    def _take_copy(self, dag_id: str, dag_hash: str, stored: StoredDag | None) -> None:
        self._hashes[dag_id] = stored.dag_hash if stored else dag_hash
        if stored is None:
            self._turns.pop(dag_id, None)
        elif dag_id in self._turns:
            self._turns[dag_id].stored = stored
        else:
            self._turns[dag_id] = DagTurn(stored, self._store, self._clock, self._upstreams)

    def _enter_offered(self) -> None:
        """A DAG that no parse has stored since an upgrade has no row yet, and one may have got its assets."""
        for dag_id in self._in_time([one for one in self._offered if self._may_try(one)]):
            with self._isolated(dag_id, "enter"):
                self._store.enter(dag_id, self._clock.now())
                if (turn := self._turns.get(dag_id)) and is_gated(turn.stored.dag):
                    with self._store.lock(dag_id, for_runs=False, wait=True) as dag:
                        if dag:
                            dag.save(wake_at=EARLIEST)
                self._offered.discard(dag_id)

    def _restore_plans(self, replanned: list[str]) -> None:
        """A parse, or the end of a run, has had Airflow plan without the record."""
        for dag_id in self._in_time(replanned):
            with self._isolated(dag_id, "plan"):
                if self._load(dag_id):
                    with self._store.lock(dag_id, for_runs=True) as dag:
                        if dag:
                            dag.show_plan(json.decode(dag.row.plan or "null", type=Run | None))

    def _alert(self, now: Instant) -> None:
        if not self._to_alert and now >= self._alert_at:
            self._alert_at = now + CHORES_EVERY
            self._to_alert = self._store.alerting_dags()
            self._alerts = {name: self._alerts[name] for name in self._alerts.keys() & set(self._to_alert)}
        for dag_id in self._in_time(self._to_alert.pop() for _ in range(len(self._to_alert))):
            # What is still to be decided after a start is no problem yet.
            if self._may_try(dag_id) and not self._readings.is_waiting(dag_id):
                with self._isolated(dag_id, "report the problems of", retry=False):
                    if turn := self._load(dag_id):
                        if dag_id not in self._alerts or self._alerts[dag_id].turn is not turn:
                            self._alerts[dag_id] = DagAlerts(turn, self._store, self._clock)
                        self._alerts[dag_id].look()

    def _keep_house(self, now: Instant) -> None:
        if now >= self._states_at:
            self._states_at = now + CHORES_EVERY
            if not self._store.keep_run_states():
                self._states_at = now
        if now >= self._clean_at and self._cleaned is None:
            self._clean_at, self._cleaned = now + HOUR, ""
        if (after := self._cleaned) is not None:
            # A row that stays locked must not end every loop.
            self._cleaned = None
            self._cleaned = self._store.clean_next(after, now - settings.duration("keep_outcomes"), now)

    def _may_try(self, dag_id: str) -> bool:
        return dag_id not in self._retries or self._retries[dag_id][0] <= self._clock.now()

    @contextmanager
    def _isolated(
        self, dag_id: str, work: str, *, retry: bool = True, passing_on: type[Exception] = StoreUnavailable
    ) -> Iterator[None]:
        """A fault with one DAG leaves that DAG alone for a while, and for longer each time."""
        try:
            yield
        except Exception as error:
            self._readings.note_lock(dag_id)
            if retry:
                pause = min(2 * self._retries.get(dag_id, (0, PAUSE))[1], LONGEST_RETRY)
                self._retries[dag_id] = self._clock.now() + pause, pause
            if isinstance(error, passing_on):
                raise
            # The errors of a database and of a DAG's params quote values, and a conf may be among them.
            name = type(error).__name__
            shown = not isinstance(error, sa.exc.StatementError) and name != "ParamValidationError"
            log.error("Cannot %s DAG %s (%s). Trying again.", work, dag_id, name, exc_info=shown)


def _is_watched(turn: DagTurn) -> bool:
    try:
        return bool(turn.stored.snapshot.watched)
    except Exception:
        # Its turn meets the same fault, and reports it.
        return False
