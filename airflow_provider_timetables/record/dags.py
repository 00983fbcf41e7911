"""A DAG's row in the record: how far its occurrences are decided, and when to look at it again."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa
from airflow.models.dag import DagModel
from msgspec import json
from msgspec.structs import replace
from sqlalchemy.dialects import postgresql, sqlite

from ..compat import metadata
from ..compat.metadata import DagState, Fetch, StoredDag
from ..core.outcomes.history import History
from ..core.outcomes.reasons import DRAINING, INACTIVE, NO_SCHEDULED_RUNS, PAUSED
from ..core.outcomes.record import Progress
from ..core.time.instants import DAY, EARLIEST, Instant, Span
from ..snapshots.snapshot import Snapshot
from . import tables
from .outcomes import StoredOutcomes
from .tables import dags, outcomes, problems
from .tracking import PARSE_TIME, Fresh, Tracking, follow

# Runs from before there was a record are entered in it for so long back, as an edit could still move them.
ADOPTED = 31 * DAY


@dataclass
class DagRecord:
    stored: StoredDag
    outcomes: StoredOutcomes
    tracking: Tracking
    progress: Progress
    read_at: dict[str, Instant]
    changed: bool = False
    """Whether `tracking` differs from what the database has."""

    @classmethod
    def read(cls, stored: StoredDag, now: Instant) -> DagRecord:
        """For a report. It locks nothing, and makes do without a row."""
        if not tables.exist():
            return cls.of(stored, None, StoredOutcomes(stored.dag_id, metadata.fetch, tables=False), now)
        rows = metadata.fetch(sa.select(dags).where(dags.c.dag_id == stored.dag_id))
        return cls.of(stored, next(iter(rows), None), StoredOutcomes(stored.dag_id, metadata.fetch), now)

    @classmethod
    def lock(cls, session: Any, stored: StoredDag, now: Instant, *, wait: bool = False) -> DagRecord | None:
        """None if someone else is working on it."""
        query = sa.select(dags).where(dags.c.dag_id == stored.dag_id)
        if session.get_bind().dialect.name == "sqlite":
            # It has no row locks, and takes its one lock at the first write.
            session.execute(
                dags.update().where(dags.c.dag_id == stored.dag_id).values(blocked=dags.c.blocked)
            )
        row = session.execute(query.with_for_update(skip_locked=not wait)).first()
        return row and cls.of(stored, row, StoredOutcomes(stored.dag_id, metadata.fetch_in(session)), now)

    @classmethod
    def of(cls, stored: StoredDag, row: Any, past: StoredOutcomes, now: Instant) -> DagRecord:
        """Up to date with the stored DAG."""
        if row is None or row.progress is None:
            at = first_seen(stored, now) if row is None else row.first_seen_at
            tracking, progress = Tracking(), _first_progress(stored, past, at)
        else:
            tracking, progress = (
                json.decode(row.tracking, type=Tracking),
                json.decode(row.progress, type=Progress),
            )
            at = (
                row.stored_at
                if stored.dag_hash != tracking.dag_hash and row.stored_at > row.tracked_at
                else now
            )
        if row is not None and row.cleaned_until is not None:
            progress = replace(progress, cleaned_until=row.cleaned_until)
        record = cls(stored, past, tracking, progress, json.decode((row and row.read_at) or "{}"))
        record.follow(tracking.still_fresh(record.read_at), at)
        return record

    def follow(self, fresh: dict[str, Fresh], at: Instant, read: Snapshot | None = None) -> None:
        if (
            read
            or not self.tracking.rules
            or (self.stored.dag_hash, fresh) != (self.tracking.dag_hash, self.tracking.fresh)
        ):
            self.tracking, self.progress = follow(self.tracking, self.progress, self.stored, fresh, at, read)
            self.changed = True

    def history(self, snapshot: Snapshot, halted: str | None, now: Instant, waited: int = 0) -> History:
        facts = self.outcomes, self.progress, self.tracking.edits, now, halted, snapshot.params, waited
        return History(snapshot.schedule, self.stored.bounds, *facts)

    def save(self, session: Any, now: Instant, **columns: Any) -> None:
        columns["progress"] = json.encode(self.progress).decode()
        if self.changed:
            seen_at = min((one.seen_at for one in self.tracking.fresh.values()), default=None)
            columns |= {
                "tracking": json.encode(self.tracking).decode(),
                "tracked_at": now,
                "rules": self.tracking.rules,
            }
            columns["fresh_until"] = seen_at and seen_at + PARSE_TIME
        session.execute(dags.update().where(dags.c.dag_id == self.stored.dag_id).values(columns))


def halt_of(state: DagState) -> str | None:
    """Why Airflow creates no runs for a DAG, if so."""
    if not state.active:
        return INACTIVE
    if state.draining:
        return DRAINING
    return PAUSED if state.paused else None if state.takes_runs else NO_SCHEDULED_RUNS


def first_seen(stored: StoredDag, now: Instant) -> Instant:
    """For a DAG that was deployed before there was a record. What was due inside grace is still owed."""
    return now if stored.stored_at is None else min(stored.stored_at, now - stored.snapshot.schedule.grace)


def _first_progress(stored: StoredDag, past: StoredOutcomes, at: Instant) -> Progress:
    schedule, last = stored.snapshot.schedule, past.last_automated_span()
    if last is None:
        return Progress(at, at - 1)
    due = schedule.intervals.due_of(last)
    moves = schedule.displaces or any(part.workdays for part in schedule.parts)
    return Progress(at, min(at - 1, max(at - ADOPTED, due - DAY) if moves else at), last_run_due=due)


def enter(session: Any, dag_id: str, at: Instant) -> None:
    """Does nothing if the DAG has its row."""
    values = {"dag_id": dag_id, "first_seen_at": at, "stored_at": at, "wake_at": EARLIEST, "blocked": False}
    if dialect := {"postgresql": postgresql, "sqlite": sqlite}.get(session.get_bind().dialect.name):
        session.execute(dialect.insert(dags).values(values).on_conflict_do_nothing())
    else:
        session.execute(dags.insert().values(values).prefix_with("IGNORE"))


def note_parse(session: Any, dag_id: str, read_at: Mapping[str, Instant], stored_at: Instant | None) -> None:
    """`stored_at` is None if the stored DAG has not changed."""
    expired = dags.c.fresh_until < max(read_at.values(), default=EARLIEST)
    values = {"wake_at": sa.case((expired, EARLIEST), else_=dags.c.wake_at)}
    values |= {} if stored_at is None else {"wake_at": EARLIEST, "stored_at": stored_at}  # type: ignore[dict-item]
    session.execute(
        dags.update().where(dags.c.dag_id == dag_id).values(read_at=json.encode(read_at).decode(), **values)
    )


def is_entered(fetch: Fetch, dag_id: str) -> bool:
    return bool(fetch(sa.select(dags.c.dag_id).where(dags.c.dag_id == dag_id)))


def leave(session: Any, dag_id: str, *, with_outcomes: bool = False) -> None:
    for table in (dags, outcomes, problems) if with_outcomes else (dags,):
        session.execute(table.delete().where(table.c.dag_id == dag_id))


class Entry(NamedTuple):
    """The small columns of a DAG's row."""

    stored_at: Instant
    tracked_at: Instant | None
    wake_at: Instant
    blocked: bool
    rules: str | None
    """Changes with everything about the schedule but its events."""
    active: bool
    bundle: str | None
    wanted: Span | None


def entries() -> dict[str, Entry]:
    """Those of the DAGs that Airflow has."""
    c = dags.c
    query = sa.select(
        c.dag_id,
        c.stored_at,
        c.tracked_at,
        c.wake_at,
        c.blocked,
        c.rules,
        metadata.ACTIVE,
        metadata.BUNDLE,
        c.wanted_first,
        c.wanted_last,
    )
    rows = metadata.fetch(query.join(DagModel, DagModel.dag_id == c.dag_id))
    return {
        dag_id: Entry._make([*rest, None if first is None else Span(first, last)])
        for dag_id, *rest, first, last in rows
    }


def with_sources(bundles: Collection[str]) -> dict[str, Instant]:
    """When each DAG was stored that may read something, of these bundles or else of all."""
    query = sa.select(dags.c.dag_id, dags.c.stored_at).join(DagModel, DagModel.dag_id == dags.c.dag_id)
    query = query.where(dags.c.read_at.is_(None) | (dags.c.read_at != "{}"))
    return dict(metadata.fetch(query.where(metadata.BUNDLE.in_(list(bundles))) if bundles else query))


def try_reading() -> None:
    """Raises where Airflow's tables are not as the record's queries expect."""
    past, instant = StoredOutcomes("", metadata.fetch), Span(Instant(0), Instant(0))
    past.of_run("")
    list(past.runs_off_record(instant))
    metadata.dag_states([""])
    metadata.stored_hashes([""])


def read_times() -> dict[str, dict[str, Instant]]:
    rows = metadata.fetch(sa.select(dags.c.dag_id, dags.c.read_at).where(dags.c.read_at != "{}"))
    return {dag_id: json.decode(text) for dag_id, text in rows}
