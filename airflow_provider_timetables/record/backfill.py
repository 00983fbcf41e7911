"""Asks the scheduler for runs in the past. It creates them in the slots that nothing else needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy.orm import Session

from ..compat import metadata, new_runs
from ..core.outcomes.backfill import add_waits
from ..core.outcomes.timeline import Timeline
from ..core.outcomes.waits import Wait, Waits
from ..core.planning.occurrences import Occurrence
from ..core.time.english import counted
from ..core.time.instants import EARLIEST, Instant
from ..errors import TimetablesError
from . import dags, outcomes, schema
from .audit import add_entry
from .waits import save_waits

BACKFILL_EVENT = "timetable_backfill"


def ask(dag_id: str, timeline: Timeline, wanted: Sequence[Occurrence], person: str) -> int:
    """Gives the number of those that nobody has started, or asked for, meanwhile."""
    with _editing(dag_id, timeline.now, person, "Backfill") as (session, past, waits):
        outcomes.save(session, dag_id, [], timeline.now, replacing=add_waits(timeline, wanted, past, waits))
    return len(waits.changed)


def cancel(dag_id: str, unwanted: Sequence[Wait], now: Instant, person: str) -> list[Wait]:
    """Gives those that were still waiting."""
    with _editing(dag_id, now, person, "Cancel the backfill of") as (_, _, waits):
        left = [own for one in unwanted if (own := waits.by_key.get(one.key)) and own.kind == "backfill"]
        for one in left:
            waits.drop(one.key)
    return left


@contextmanager
def _editing(
    dag_id: str, now: Instant, person: str, what: str
) -> Iterator[tuple[Session, outcomes.StoredOutcomes, Waits]]:
    """Under the DAG's lock. What changes in the waits is saved, with an entry in the audit log."""
    has_tables = schema.exist()
    with metadata.transaction() as session:
        new_runs.lock_dag(session, dag_id, wait=True)
        if not has_tables or (row := dags.lock(session, dag_id, wait=True)) is None:
            raise TimetablesError(f"No scheduler has seen {dag_id} yet. Start one, and try again.")
        past = outcomes.StoredOutcomes(dag_id, metadata.fetch_in(session))
        yield session, past, (waits := Waits(past.waits()))
        save_waits(session, dag_id, waits)
        if waits.changed:
            waits_at = Instant(max(now, (row.waits_at or 0) + 1)) if waits else None
            dags.save(session, dag_id, {"waits_at": waits_at, "wake_at": EARLIEST})
            summary = f"{what} {counted(len(waits.changed), 'occurrence')}"
            add_entry(session, BACKFILL_EVENT, person, dag_id, summary)
