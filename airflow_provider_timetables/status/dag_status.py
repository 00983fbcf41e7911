"""The status rows of one DAG id, and the steps that bring them up to date."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..core.planning.schedule import Schedule
from ..core.rules.listed import EventRows, Stamps
from ..core.time.instants import EARLIEST, LATEST, MINUTE, Instant, Span
from ..reports.dag import DISPLACEMENT, history_around
from ..reports.states import RAN, Judge
from ..reports.status_table import StatusRow, deployment, is_inside, memory_of, source_key
from ..sources.events import EventTable
from ..timetables.boundary import now
from .readers import EventReader, bare_name
from .rows import Event, Lines, events_of
from .store import StatusStore


class StatusInputs(NamedTuple):
    """Everything but runs and time that a DAG id's status rows depend on."""

    reader: EventReader | None
    halted: str | None
    known: bool
    """Whether this Airflow has, or had, a DAG of this id."""
    read: tuple[EventTable, ...]
    """The tables that the DAG reads."""
    unread: tuple[EventTable, ...]
    """The tables in which no DAG here reads the rows of this id."""
    checksums: tuple[int | None, ...]
    in_view: frozenset[str]
    """The `source_key`s of the tables that answer."""


class DagStatus:
    def __init__(self, dag_id: str, store: StatusStore) -> None:
        self.dag_id = dag_id
        self.brief: StatusInputs | None = None
        """What the rows were last written for."""
        self.checksum: int | None = None
        """That of the status rows as they were left."""
        self.review_at: Instant = LATEST
        """When time alone, or a run, may next change a verdict."""
        self._store = store
        self._schedule: Schedule | None = None
        self._open: Span = Span(LATEST, EARLIEST)

    def note_run(self, start: Instant, end: Instant) -> None:
        if self._schedule:
            self._open, self.review_at = Span(min(self._open[0], start), max(self._open[1], end)), EARLIEST

    def update(self, brief: StatusInputs) -> None:
        """Reads all the rows only if they or the DAG have changed, and otherwise those around the present."""
        clock, window = now(), None
        if brief == self.brief and self._schedule and self._checksum() == self.checksum:
            slack = DISPLACEMENT if self._schedule.displaces else 0
            window = Span(self._open[0] - slack, min(max(self._open[1], clock) + slack, LATEST))
        self.brief = None

        stored = {row.status_key: row for row in self._store.status(self.dag_id, window)}
        if window:
            read = set(map(source_key, brief.read))
            stored = {key: row for key, row in stored.items() if row.source_key in read}
        wanted = {row.status_key: row for row in self._judged(brief, stored, window, clock)}
        if window is None:
            wanted |= {row.status_key: row for row in self._unread(brief, stored)}
        changed = [row for key, row in wanted.items() if stored.get(key) != row]
        self._store.write(changed, set(self._ours(brief, stored)) - wanted.keys())

        self.checksum, self.brief = self._checksum(), brief
        self._plan_review(wanted, clock)

    def _checksum(self) -> int | None:
        return self._store.status_checksums(self.dag_id).get(self.dag_id)

    def _lines(self, source: EventTable, stored: Mapping[str, StatusRow]) -> Lines:
        return Lines(source, self.dag_id, deployment(), self._store.storable(), stored)

    def _judged(
        self, brief: StatusInputs, stored: Mapping[str, StatusRow], window: Span | None, clock: Instant
    ) -> Iterator[StatusRow]:
        if not (reader := brief.reader) or not brief.read:
            self._schedule = None
            return
        schedule = self._schedule if window and self._schedule else reader.snapshot.schedule
        events: dict[str, list[Event]] = {}
        for source in brief.read:
            part = next(part for part in schedule.parts if part.source == source.key)
            found = events_of(
                self._store.events(source, source.owner(reader.dag_id), window), part.zone, part.at
            )
            events[source.key] = [event for event in found if is_inside(event.at, window)]
        if window is None:
            fresh = {
                key: EventRows(
                    Stamps.of(event.row.stamp for event in found if event.row.stamp and not event.row.verdict)
                )
                for key, found in events.items()
            }
            schedule = reader.snapshot.with_rows(fresh).schedule
        self._schedule = schedule

        times = [event.at for found in events.values() for event in found if event.at is not None] or [clock]
        history = history_around(self.dag_id, schedule, reader.bounds, min(times), max(times))
        judge = Judge(history, clock, brief.halted, True, memory_of(stored.values(), deployment()))
        for source in brief.read:
            part = next(part for part in schedule.parts if part.source == source.key)
            yield from self._lines(source, stored).judged(events[source.key], judge, part)

    def _unread(self, brief: StatusInputs, stored: Mapping[str, StatusRow]) -> Iterator[StatusRow]:
        me = deployment()
        for source in brief.unread:
            names = {source.name, bare_name(source), "a query"}
            rows = [row for row in stored.values() if row.deployment and row.event_table in names]
            claimed = any(row.deployment != me or (not brief.known and row.state not in RAN) for row in rows)
            if not claimed or any(row.deployment == me for row in rows):
                events = events_of(self._store.events(source, self.dag_id, None))
                yield from self._lines(source, stored).unread(events, claimed=claimed)

    def _ours(self, brief: StatusInputs, stored: Mapping[str, StatusRow]) -> Iterator[str]:
        """The rows that are this writer's to delete."""
        me = deployment()
        # Another Connection's writer has these, or their table does not answer.
        elsewhere = set(brief.reader.tables if brief.reader else ()) - set(map(source_key, brief.read))
        for key, row in stored.items():
            in_view = row.source_key in brief.in_view
            # A copy of this Airflow's database has the same name, and its DAGs are not ours to clear.
            mine = row.deployment == me and brief.known and row.source_key not in elsewhere
            if (row.deployment is None and in_view) or (mine and (in_view or brief.reader)):
                yield key

    def _plan_review(self, rows: Mapping[str, StatusRow], clock: Instant) -> None:
        self.review_at = LATEST
        if not (schedule := self._schedule):
            return
        waiting = [row.run_at for row in rows.values() if row.state in ("planned", "paused") and row.run_at]
        self._open = Span(min([clock - schedule.grace - MINUTE, *waiting]), clock)
        for part in schedule.parts:
            # When the next moment comes due, and when the next one leaves grace.
            for delay in (0, part.grace + 1):
                if (due := part.moments.seek(clock - delay + 1)) is not None:
                    self.review_at = min(self.review_at, due + delay)
