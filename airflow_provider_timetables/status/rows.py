"""The status rows that a set of event rows should have. Pure."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timezone, tzinfo
from typing import NamedTuple

from ..core.planning.part import Part
from ..core.time.instants import Instant
from ..reports.states import RAN, Judge, Row, Status
from ..reports.status_table import StatusRow, source_key
from ..sources.events import EventTable
from ..sources.table import Record

UNKNOWN = Status(
    "unknown_dag",
    "no DAG with this id reads this table; check the spelling of dag_id, and the DAG's schedule",
)


class Event(NamedTuple):
    identity: str
    """The same from one reading to the next, for as long as it is the same row."""
    id: int | None
    at: Instant | None
    row: Row


def events_of(records: Iterable[Record], zone: tzinfo = timezone.utc, at: int = 0) -> list[Event]:
    """A row with no `id` is known by its time, and equal rows by their number."""
    events, seen = [], Counter[str]()
    rows = ((Row.of(record), record.get("id"), record["run_at"]) for record in records)
    for row, given_id, value in sorted(rows, key=lambda found: found[0].verdict or ()):
        name = f"id {given_id}" if given_id is not None else f"at {row.stamp or value}"
        seen[name] += 1
        number = given_id if type(given_id) is int and abs(given_id) < 2**63 else None
        events.append(Event(f"{name} {seen[name]}", number, row.stamp and row.stamp.instant(zone, at), row))
    return events


@dataclass
class Lines:
    """For one DAG id in one table."""

    source: EventTable
    dag_id: str
    deployment: str
    storable: tuple[Instant, Instant]
    stored: Mapping[str, StatusRow]

    def __post_init__(self) -> None:
        self._source_key = source_key(self.source)

    def judged(self, events: Iterable[Event], judge: Judge, part: Part) -> Iterator[StatusRow]:
        for event in events:
            key, verdict = self._key(event, self.deployment), event.row.verdict
            # Switching a row off after its run does not undo the run.
            if event.at is not None and (verdict is None or self._ran_at(key) == event.at):
                verdict = judge.of_nominal(part, event.at)
            assert verdict is not None
            yield self._line(key, self.deployment, event, verdict)

    def unread(self, events: Iterable[Event], *, claimed: bool) -> Iterator[StatusRow]:
        """For rows that no DAG here reads. `claimed` is whether another deployment speaks for them."""
        for event in events:
            if self._ran_at(key := self._key(event, self.deployment)) is not None:
                yield self.stored[key]
            elif not claimed:
                yield self._line(self._key(event, None), None, event, UNKNOWN)

    def _ran_at(self, key: str) -> Instant | None:
        before = self.stored.get(key)
        return before.run_at if before and before.state in RAN else None

    def _key(self, event: Event, deployment: str | None) -> str:
        # Under `a | b`, one DAG may read the rows of several dag_id= from one table.
        owner = deployment and self.source.dag_id
        text = repr((deployment, self._source_key, self.dag_id, owner, event.identity))
        return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()

    def _line(self, key: str, deployment: str | None, event: Event, verdict: Status) -> StatusRow:
        first, last = self.storable
        run_at, due = (
            at if at is not None and first <= at <= last else None for at in (event.at, verdict.due)
        )
        whose = key, self._source_key, deployment, self.dag_id, self.source.name[:250], event.id
        return StatusRow(*whose, run_at, verdict.state, verdict.reason or None, due, verdict.run_id)
