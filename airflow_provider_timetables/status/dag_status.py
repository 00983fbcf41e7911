"""The status rows of one DAG id, and the steps that bring them up to date."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import timezone, tzinfo
from typing import NamedTuple

from ..core.planning.schedule import Schedule
from ..core.rules.listed import EventRows, Stamps
from ..core.time.instants import EARLIEST, LATEST, MINUTE, Instant, Span
from ..core.time.stamps import Stamp
from ..reports.dag import DISPLACEMENT, history_around
from ..reports.states import RAN, Judge, Row, Status
from ..reports.status_table import StatusRow, deployment, is_inside, memory_of, source_key
from ..sources.events import EventTable
from ..sources.table import Record
from ..timetables.boundary import now
from .dags import EventDag, StatusInputs, bare_name
from .store import StatusStore

UNKNOWN = Status(
    "unknown_dag",
    "no DAG with this id reads this table; check the spelling of dag_id, and the DAG's schedule",
)


class Event(NamedTuple):
    source: EventTable
    identity: str
    """The same from one reading to the next, for as long as it is the same row."""
    id: int | None
    stamp: Stamp | None
    status: Status | None
    """None for a row that asks for a run."""

    def instant(self, zone: tzinfo = timezone.utc, at: int = 0) -> Instant | None:
        return self.stamp and self.stamp.instant(zone, at)


class PartEvent(NamedTuple):
    """An event row as one part of the schedule reads it. Under `a | b`, several parts may."""

    part_index: int
    key: str
    event: Event
    at: Instant | None


def _events(source: EventTable, records: Iterable[Record]) -> list[Event]:
    """A row with no `id` is known by its time, and equal rows by their number."""
    events, seen = [], Counter[str]()
    rows = ((*Row.of(record), record.get("id"), record["run_at"]) for record in records)
    for stamp, status, given_id, value in sorted(rows, key=lambda row: row[1] or ()):
        name = f"id {given_id}" if given_id is not None else f"at {stamp or value}"
        seen[name] += 1
        number = given_id if type(given_id) is int and abs(given_id) < 2**63 else None
        events.append(Event(source, f"{name} {seen[name]}", number, stamp, status))
    return events


def _ran_at(row: StatusRow | None) -> Instant | None:
    return row.run_at if row and row.state in RAN else None


class DagStatus:
    def __init__(self, dag_id: str, store: StatusStore) -> None:
        self.dag_id = dag_id
        self.inputs: StatusInputs | None = None
        """What the rows were last written for."""
        self.checksum: int | None = None
        """That of the status rows as they were left."""
        self.review_at: Instant = LATEST
        """When time alone, or a run, may next change a status."""
        self._store = store
        self._storable = EARLIEST, LATEST
        self._schedule: Schedule | None = None
        self._unsettled: Span = Span(LATEST, EARLIEST)

    def note_run(self, start: Instant, end: Instant) -> None:
        if self._schedule:
            self._unsettled, self.review_at = (
                Span(min(self._unsettled[0], start), max(self._unsettled[1], end)),
                EARLIEST,
            )

    def update(self, inputs: StatusInputs) -> None:
        """Reads all the rows only if they or the DAG have changed, and otherwise those around the present."""
        clock, window = now(), None
        if inputs == self.inputs and self._schedule and self._checksum() == self.checksum:
            slack = DISPLACEMENT if self._schedule.displaces else 0
            window = Span(self._unsettled[0] - slack, min(max(self._unsettled[1], clock) + slack, LATEST))
        self.inputs, self._storable = None, self._store.storable()

        stored = {row.status_key: row for row in self._store.status(self.dag_id, window)}
        if window:
            read = set(map(source_key, inputs.read))
            stored = {key: row for key, row in stored.items() if row.source_key in read}
        wanted = {row.status_key: row for row in self._read(inputs, stored, window, clock)}
        if window is None:
            wanted |= {row.status_key: row for row in self._unread(inputs, stored)}
        changed = [row for key, row in wanted.items() if stored.get(key) != row]
        self._store.write(changed, set(self._deletable(inputs, stored)) - wanted.keys())

        self.checksum, self.inputs = self._checksum(), inputs
        self._plan_review(wanted, clock)

    def _checksum(self) -> int | None:
        return self._store.status_checksums(self.dag_id).get(self.dag_id)

    def _read(
        self, inputs: StatusInputs, stored: Mapping[str, StatusRow], window: Span | None, clock: Instant
    ) -> Iterator[StatusRow]:
        """For the rows that the DAG reads: one for each run that a row gives, or one that says why none."""
        if not (dag := inputs.dag) or not inputs.read:
            self._schedule = None
            return
        events = {
            source.key: _events(source, self._store.events(source, source.owner(dag.dag_id), window))
            for source in inputs.read
        }
        if not (window and self._schedule):
            fresh = {
                key: EventRows(Stamps.of(event.stamp for event in found if event.stamp and not event.status))
                for key, found in events.items()
            }
            self._schedule = dag.snapshot.with_rows(fresh).schedule

        me, parts, part_events = deployment(), self._schedule.parts, []
        for key, found in events.items():
            for number, index in enumerate(index for index, part in enumerate(parts) if part.source == key):
                part_events += [
                    PartEvent(index, self._key(event, me, number), event, at)
                    for event in found
                    if is_inside(at := event.instant(parts[index].zone, parts[index].at), window)
                ]
        statuses = self._statuses(dag, self._schedule, part_events, stored, inputs.halted, clock)
        by_moment: dict[object, dict[Instant | None, StatusRow]] = {}
        for (_, key, event, at), status in zip(part_events, statuses, strict=True):
            by_due = by_moment.setdefault((event.source.key, event.identity, at), {})
            # One part may be too late for a run that another still makes.
            if status.due not in by_due or by_due[status.due].state == "missed" != status.state:
                by_due[status.due] = self._row(key, me, event, at, status)
        for by_due in by_moment.values():
            yield from (row for due, row in by_due.items() if due is not None or len(by_due) == 1)

    def _statuses(
        self,
        dag: EventDag,
        schedule: Schedule,
        events: list[PartEvent],
        stored: Mapping[str, StatusRow],
        halted: str | None,
        clock: Instant,
    ) -> Iterator[Status]:
        times = [event.at for event in events if event.at is not None] or [clock]
        history = history_around(self.dag_id, schedule, dag.bounds, min(times), max(times))
        judges, part_of = {}, {event.key: event.part_index for event in events}
        for index in set(part_of.values()):
            # Another part may have had a run of its own for the same moment.
            rows = (row for key, row in stored.items() if part_of.get(key, index) == index)
            judges[index] = Judge(history, clock, halted, True, memory_of(rows, deployment()))
        for index, key, event, at in events:
            # Switching a row off after its run does not undo the run.
            if at is not None and (event.status is None or _ran_at(stored.get(key)) == at):
                yield judges[index].of_nominal(schedule.parts[index], at)
            else:
                assert event.status
                yield event.status

    def _unread(self, inputs: StatusInputs, stored: Mapping[str, StatusRow]) -> Iterator[StatusRow]:
        """For the rows that no DAG here reads, unless another deployment has claimed them."""
        me = deployment()
        for source in inputs.unread:
            names = {source.name, bare_name(source), "a query"}
            rows = [row for row in stored.values() if row.deployment and row.event_table in names]
            claimed = any(row.deployment != me or (not inputs.known and row.state not in RAN) for row in rows)
            if claimed and not any(row.deployment == me for row in rows):
                continue
            for event in _events(source, self._store.events(source, self.dag_id, None)):
                if _ran_at(stored.get(key := self._key(event, me))) is not None:
                    yield stored[key]
                elif not claimed:
                    yield self._row(self._key(event, None), None, event, event.instant(), UNKNOWN)

    def _key(self, event: Event, deployment: str | None, number: int = 0) -> str:
        """`number` counts the parts that read the row's table."""
        # Under `a | b`, one DAG may read the rows of several dag_id= from one table.
        owner = deployment and event.source.dag_id
        text = repr((deployment, source_key(event.source), self.dag_id, owner, event.identity))
        return hashlib.blake2b(f"{text}{number or ''}".encode(), digest_size=12).hexdigest()

    def _row(
        self, key: str, deployment: str | None, event: Event, at: Instant | None, status: Status
    ) -> StatusRow:
        first, last = self._storable
        run_at, due = (one if one is not None and first <= one <= last else None for one in (at, status.due))
        whose = key, source_key(event.source), deployment, self.dag_id, event.source.name[:250], event.id
        return StatusRow(*whose, run_at, status.state, status.reason or None, due, status.run_id)

    def _deletable(self, inputs: StatusInputs, stored: Mapping[str, StatusRow]) -> Iterator[str]:
        """The rows that are this writer's to delete."""
        me = deployment()
        # Another Connection's writer has these, or their table does not answer.
        elsewhere = set(map(source_key, inputs.dag.tables if inputs.dag else ())) - set(
            map(source_key, inputs.read)
        )
        for key, row in stored.items():
            answering = row.source_key in inputs.answering
            # A copy of this Airflow's database has the same name, and its DAGs are not ours to clear.
            mine = row.deployment == me and inputs.known and row.source_key not in elsewhere
            if (row.deployment is None and answering) or (mine and (answering or inputs.dag)):
                yield key

    def _plan_review(self, rows: Mapping[str, StatusRow], clock: Instant) -> None:
        self.review_at = LATEST
        if not (schedule := self._schedule):
            return
        waiting = [row.run_at for row in rows.values() if row.state in ("planned", "paused") and row.run_at]
        self._unsettled = Span(min([clock - schedule.grace - MINUTE, *waiting]), clock)
        for part in schedule.parts:
            # When the next moment comes due, and when the next one leaves grace.
            for delay in (0, part.grace + 1):
                if (due := part.moments.seek(clock - delay + 1)) is not None:
                    self.review_at = min(self.review_at, due + delay)
