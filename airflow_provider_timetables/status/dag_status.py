"""The status rows of one DAG id, and the steps that bring them up to date."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from datetime import timezone, tzinfo
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from ..core.outcomes.edits import LOOSEN_AFTER
from ..core.outcomes.history import History
from ..core.outcomes.record import RAN, Status
from ..core.planning.occurrences import AllSeries, Occurrence
from ..core.planning.schedule import Schedule
from ..core.rules.conf import RowDetail
from ..core.rules.listed import EventRows
from ..core.time.instants import EARLIEST, LATEST, MINUTE, SECOND, Instant, Span
from ..core.time.stamps import Stamp
from ..record.dags import DagRecord
from ..record.outcomes import RUN_GONE
from ..reports.entries import runs_of_rows
from ..reports.status_table import StatusRow, deployment, is_inside, source_key
from ..sources.events import EventTable, row_status
from ..sources.table import Record, detail_of
from ..timetables.boundary import now
from .dags import StatusInputs, bare_name
from .store import StatusStore

OVERDUE_REVIEW = 10 * SECOND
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
    row: RowDetail

    def instant(self, zone: tzinfo = timezone.utc, at: int = 0) -> Instant | None:
        return self.stamp and self.stamp.instant(zone, at)


def _events(source: EventTable, records: Iterable[Record]) -> list[Event]:
    """A row with no `id` is known by its time, and equal rows by their number."""
    events, seen = [], Counter[str]()
    rows = ((*row_status(record), record) for record in records)
    for stamp, status, record in sorted(rows, key=lambda row: row[1] or ()):
        given_id, value = record.get("id"), record["run_at"]
        name = f"id {given_id}" if given_id is not None else f"at {stamp or value}"
        seen[name] += 1
        number = given_id if type(given_id) is int and abs(given_id) < 2**63 else None
        events.append(Event(source, f"{name} {seen[name]}", number, stamp, status, detail_of(record)))
    return events


def _occurrences(all_series: AllSeries, events: Iterable[tuple[Instant, Event]]) -> Iterator[Occurrence]:
    """One for each event, in order. Equal rows without an `id` take theirs in turn."""
    for at, together in groupby(events, key=lambda pair: pair[0]):
        rows = [event.row for _, event in together]
        by_row: dict[RowDetail | None, deque[Occurrence]] = defaultdict(deque)
        for conf in {row.conf for row in rows}:
            for series in all_series.of(conf):
                for one in series.written_between(at, at):
                    by_row[one.row].append(one)
        yield from (by_row[row].popleft() for row in rows)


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
            # The runs of one moment have their dates some microseconds after it.
            first, last = self._unsettled
            self._unsettled, self.review_at = Span(min(first, start - SECOND), max(last, end)), EARLIEST

    def update(self, inputs: StatusInputs) -> None:
        """Reads all the rows only if they or the DAG have changed, and otherwise those around the present."""
        clock, window = now(), None
        if inputs == self.inputs and self._schedule and self._checksum() == self.checksum:
            window = self._schedule.written_for(self._unsettled.start, max(self._unsettled.end, clock))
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
        self._plan_review(wanted, changed, clock)

    def _checksum(self) -> int | None:
        return self._store.status_checksums(self.dag_id).get(self.dag_id)

    def _read(
        self, inputs: StatusInputs, stored: Mapping[str, StatusRow], window: Span | None, clock: Instant
    ) -> Iterator[StatusRow]:
        """For the rows that the DAG reads: one for each run that a row gives, or one that says why none."""
        if not (dag := inputs.dag) or not inputs.read:
            self._schedule = None
            return
        records = {
            one.key: (one, self._store.events(one, one.owner(dag.dag_id), window)) for one in inputs.read
        }
        record = DagRecord.read(dag.stored, clock)
        # Nothing has these rows written again when a removal begins to count.
        snapshot = record.tracking.in_force(dag.stored.snapshot, clock + LOOSEN_AFTER)
        read = {key: source.condense(found) for key, (source, found) in records.items()}
        if window is None:
            self._schedule = snapshot.with_rows(
                {key: replace(rows, details="") for key, rows in read.items()}
            ).schedule
        known = {key: rows for key in read if isinstance(rows := snapshot.rows.get(key), EventRows)}
        fresh = (
            {key: replace(rows, newer=((window, read[key]),)) for key, rows in known.items()}
            if window
            else read
        )
        history = record.history(snapshot.with_rows(fresh), inputs.halted, clock)
        for source, found in records.values():
            yield from self._rows(history, _events(source, found), stored, window)

    def _rows(
        self, history: History, events: list[Event], stored: Mapping[str, StatusRow], window: Span | None
    ) -> Iterator[StatusRow]:
        """Under `a | b`, several parts may read one row."""
        me, source = deployment(), events[0].source if events else None
        readers = [one for one in history.schedule.series if source and one.whole.source == source.key]
        by_event: dict[object, dict[Instant | None, StatusRow]] = {}
        for number, all_series in enumerate(readers):
            part = all_series.whole
            timed = [(event.instant(part.zone, part.at), event) for event in events]
            timed = sorted(
                (pair for pair in timed if is_inside(pair[0], window)), key=lambda pair: pair[0] or 0
            )
            asking = [(at, event) for at, event in timed if at is not None and event.status is None]
            found = history.findings(_occurrences(all_series, asking))
            statuses = {
                event.identity: finding.status for (_, event), finding in zip(asking, found, strict=True)
            }
            idle = [(at, event) for at, event in timed if at is not None and event.status]
            runs = runs_of_rows(history, [(at, event.row) for at, event in idle])
            # Switching a row off does not undo its run.
            statuses |= {
                event.identity: run.status for (_, event), run in zip(idle, runs, strict=True) if run
            }
            for at, event in timed:
                key, status = self._key(event, me, number), statuses.get(event.identity) or event.status
                assert status
                before = stored.get(key)
                if status.run_id is None and before and before.run_at == at:
                    status = self._remembered(history, before) or status
                elif (
                    status.reason == RUN_GONE and before and before.state in ("success", "failed", "skipped")
                ):
                    # This table has seen the run end, which the record notes only a little later.
                    status = status._replace(state=before.state, reason=before.reason or "")
                by_due = by_event.setdefault((event.identity, at), {})
                # One part may be too late for a run that another still makes.
                if status.due not in by_due or by_due[status.due].state == "missed" != status.state:
                    by_due[status.due] = self._row(key, me, event, at, status)
        for by_due in by_event.values():
            yield from (row for due, row in by_due.items() if due is not None or len(by_due) == 1)

    @staticmethod
    def _remembered(history: History, row: StatusRow) -> Status | None:
        """For the times that the record does not know: before it began, and where it has been cleaned."""
        at, status = row.due_at or row.run_at, Status(row.state, row.reason or "", row.due_at, row.run_id)
        if at is None:
            return None
        if at <= history.progress.cleaned_until and row.state in ("missed", "excluded"):
            return status
        if not row.run_id or at > max(history.progress.deployed_at, history.progress.cleaned_until):
            return None
        if row.state not in ("queued", "running"):
            return status
        runs = history.record.runs(Span(at, at), Span(at, at))
        run = next((run for run in runs if run.run_id == row.run_id), None)
        return status._replace(state=run.state) if run else status._replace(reason=RUN_GONE)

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

    def _plan_review(self, rows: Mapping[str, StatusRow], changed: list[StatusRow], clock: Instant) -> None:
        self.review_at = LATEST
        if not (schedule := self._schedule):
            return
        waiting = [row.run_at for row in rows.values() if row.state in ("planned", "paused") and row.run_at]
        # A miss may be seen here before the scheduler records it, and the scheduler may know a better cause.
        missed = [row.run_at for row in changed if row.state == "missed" and row.run_at]
        self._unsettled = Span(min([clock - schedule.grace - MINUTE, *waiting, *missed]), clock)
        if missed or any(row.state == "planned" and (row.due_at or LATEST) <= clock for row in rows.values()):
            # The scheduler can decide such a row, or find it no room, without touching a run.
            self.review_at = clock + OVERDUE_REVIEW
        for part in schedule.parts:
            # When the next moment comes due, and when the next one leaves grace.
            for delay in (0, part.grace + 1):
                if (due := part.moments.seek(clock - delay + 1)) is not None:
                    self.review_at = min(self.review_at, due + delay)
