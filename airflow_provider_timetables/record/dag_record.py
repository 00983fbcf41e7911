"""All that the record has of one DAG, brought up to date with its stored copy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec import json
from msgspec.structs import replace

from ..compat.metadata import DagState, StoredDag
from ..core.outcomes.edits import LOOSEN_AFTER
from ..core.outcomes.outcome import Progress
from ..core.outcomes.timeline import Timeline
from ..core.outcomes.waits import Waits
from ..core.reasons import BROKEN, DRAINING, GONE, NO_SCHEDULED_RUNS, PAUSED, Reason
from ..core.time.instants import DAY, Instant
from ..timetables.snapshots.snapshot import Snapshot
from .following import follow
from .ports import DagRow, DagView, Outcomes
from .tracking import PARSE_TIME, Fresh, Tracking

# Runs from before there was a record are entered in it for so long back, as an edit could still move them.
ADOPTED = 31 * DAY

Past = TypeVar("Past", bound=Outcomes)


@dataclass
class DagRecord(Generic[Past]):
    stored: StoredDag
    outcomes: Past
    tracking: Tracking
    progress: Progress
    read_at: dict[str, Instant]
    tracked_at: Instant | None
    """Names the `tracking` that the database has. It rises with each one."""
    waits: Waits
    waits_at: Instant | None
    """Likewise for `waits`."""
    changed: bool = False
    """Whether `tracking` differs from that."""

    @classmethod
    def of(
        cls,
        stored: StoredDag,
        row: DagRow | None,
        tracking: Tracking,
        past: Past,
        now: Instant,
        waits: Waits | None = None,
    ) -> DagRecord[Past]:
        if row is None or row.progress is None:
            at = first_seen(stored, now) if row is None else row.first_seen_at
            progress = _first_progress(stored, past, at)
        else:
            progress = json.decode(row.progress, type=Progress)
            is_newer = stored.dag_hash != tracking.dag_hash and row.stored_at > (row.tracked_at or 0)
            at = row.stored_at if is_newer else now
        if row is not None and row.cleaned_until is not None:
            progress = replace(progress, cleaned_until=row.cleaned_until)
        if progress.emptied_at is not None and at >= progress.emptied_at + LOOSEN_AFTER:
            progress = replace(progress, no_room_since=None, emptied_at=None)
        read_at = json.decode((row and row.read_at) or "{}")
        tracked_at, waits_at = (row.tracked_at, row.waits_at) if row else (None, None)
        waits = Waits(past.waits() if waits_at else ()) if waits is None else waits
        record = cls(stored, past, tracking, progress, read_at, tracked_at, waits, waits_at)
        record.follow(tracking.still_fresh(read_at), at)
        # The copy may have been stored before a removal began to count.
        record.follow(record.tracking.fresh, now)
        return record

    def follow(self, fresh: dict[str, Fresh], at: Instant, read: Snapshot | None = None) -> None:
        known = self.tracking
        is_same = known.code and (self.stored.dag_hash, fresh) == (known.dag_hash, known.fresh)
        if read or not is_same or known.has_loosened(at):
            self.tracking, self.progress = follow(
                known, self.progress, self.stored, self.outcomes, self.waits, fresh, at, read
            )
            self.changed = True

    def in_force(self, now: Instant) -> Snapshot:
        return self.tracking.in_force(self.stored.snapshot, now)

    def timeline(
        self,
        snapshot: Snapshot,
        halted: Reason | None,
        now: Instant,
        waited: int = 0,
        last_dates: dict[Instant, Instant] | None = None,
    ) -> Timeline:
        facts = self.outcomes, self.progress, self.tracking.edits, now, halted, snapshot.params, waited
        return Timeline(
            snapshot.schedule,
            self.stored.bounds,
            *facts,
            {} if last_dates is None else last_dates,
            self.waits,
        )

    def to_save(self, now: Instant) -> dict[str, Any]:
        """The columns of its row."""
        columns: dict[str, Any] = {"progress": json.encode(self.progress).decode()}
        if self.waits.changed:
            self.waits_at = max(now, (self.waits_at or now - 1) + 1) if self.waits else None
            columns["waits_at"] = self.waits_at
        if self.changed:
            seen_at = min((one.seen_at for one in self.tracking.fresh.values()), default=None)
            self.tracked_at, self.changed = max(now, (self.tracked_at or now - 1) + 1), False
            columns |= {
                "tracking": json.encode(self.tracking).decode(),
                "tracked_at": self.tracked_at,
                "rules": self.tracking.rules,
                "fresh_until": seen_at and seen_at + PARSE_TIME,
            }
        return columns


def decode_tracking(text: str | None) -> Tracking:
    return json.decode(text, type=Tracking) if text else Tracking()


def halt_of(state: DagState) -> Reason | None:
    """Why Airflow creates no runs for a DAG, if so."""
    if not state.active:
        return GONE if state.gone else BROKEN
    if state.paused:
        return PAUSED
    return DRAINING if state.draining else None if state.takes_runs else NO_SCHEDULED_RUNS


def hindrance(alert_dag: DagState | None) -> str | None:
    """Why an `on_missed` DAG cannot run, if so."""
    if alert_dag is None:
        return "is not a DAG that Airflow has"
    if not alert_dag.active:
        return "has lost its file or has an import error"
    return "is paused" if alert_dag.paused else None


def first_seen(stored: StoredDag, now: Instant) -> Instant:
    """For a DAG that was deployed before there was a record. What was due inside grace is still owed."""
    return now if stored.stored_at is None else min(stored.stored_at, now - stored.snapshot.schedule.grace)


def _first_progress(stored: StoredDag, past: Outcomes, at: Instant) -> Progress:
    schedule, last = stored.snapshot.schedule, past.last_automated_span()
    if last is None:
        return Progress(at, at - 1)
    due = schedule.intervals.due_of(last)
    moves = schedule.displaces or any(part.workdays for part in schedule.parts)
    return Progress(at, min(at - 1, max(at - ADOPTED, due - DAY) if moves else at), last_run_due=due)


class KeptRecord:
    """What the scheduler keeps across turns and stored copies, since decoding it can take long."""

    def __init__(self) -> None:
        self._tracking: tuple[Instant | None, Tracking] | None = None
        self._waits: tuple[Instant | None, Waits] | None = None
        self._in_force: tuple[object, Snapshot] | None = None

    def read(self, stored: StoredDag, dag: DagView, now: Instant) -> DagRecord:
        tracked_at, waits_at = (dag.row.tracked_at, dag.row.waits_at) if dag.row else (None, None)
        if self._tracking is None or self._tracking[0] != tracked_at:
            self._tracking = tracked_at, decode_tracking(dag.tracking())
        # Changes that are still marked were never committed.
        if self._waits is None or self._waits[0] != waits_at or self._waits[1].changed:
            self._waits = waits_at, Waits(dag.outcomes.waits() if waits_at else ())
        return DagRecord.of(stored, dag.row, self._tracking[1], dag.outcomes, now, self._waits[1])

    def committed(self, record: DagRecord) -> None:
        record.waits.changed.clear()
        self._tracking, self._waits = (record.tracked_at, record.tracking), (record.waits_at, record.waits)

    def in_force(self, record: DagRecord) -> Snapshot:
        tracking = record.tracking
        basis = tracking.dag_hash, tracking.fresh, tracking.edits.first_ids, tracking.for_all_series
        if self._in_force is None or self._in_force[0] != basis:
            self._in_force = basis, record.in_force(tracking.followed_at)
        return self._in_force[1]
