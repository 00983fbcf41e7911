"""One DAG's schedule, held against Airflow's runs and its own tables."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import tzinfo
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, islice

from ..compat import metadata
from ..compat.metadata import DagState, StoredDag
from ..core.planning.history import History
from ..core.planning.schedule import Bounds, Run, Schedule
from ..core.time.english import counted
from ..core.time.instants import DAY, EARLIEST, LATEST, Day, Instant, Span
from ..core.time.moments import BACKWARD
from ..core.time.zones import day_span, local_day
from ..errors import TimetablesError
from ..snapshots.snapshot import Snapshot
from ..sources.events import EventTable
from ..sources.table import TableSource
from ..sql.database import Database
from ..timetables.boundary import now
from .entries import Entry, Explanation, arrivals, blackouts, days_off, entries
from .labels import Labels
from .runs import coming_runs
from .states import INACTIVE, PAUSED, RAN, Judge, Row, Status
from .status_table import StatusRow, StatusTable, deployment, is_readable, memory_of
from .tables import Outages, Tables

# How far a roll or a deferral is taken to move a run.
DISPLACEMENT = 31 * DAY


class UnknownDag(TimetablesError):
    """Airflow has no such DAG."""


class OtherTimetable(TimetablesError):
    """The DAG's timetable is not from this package."""


def halt_of(state: DagState) -> str | None:
    """Why Airflow creates no runs for a DAG, if so."""
    return INACTIVE if not state.active else PAUSED if state.paused else None


def history_around(dag_id: str, schedule: Schedule, bounds: Bounds, first: Instant, last: Instant) -> History:
    """With the runs for the moments that are written for that stretch of time, wherever they are moved to."""
    ends = [first, last]
    for part in schedule.parts:
        if part.displaces:
            outermost = part.nominal.seek(first), part.nominal.seek(last, BACKWARD)
            dues = [part.place(nominal).due for nominal in outermost if nominal is not None]
            ends += [first - DISPLACEMENT, last + DISPLACEMENT, *(due for due in dues if due is not None)]
    since = max(schedule.intervals.manual(max(min(ends), EARLIEST)).start, EARLIEST)
    return History(schedule, bounds, metadata.runs_of(dag_id, since, min(max(ends), LATEST)))


class DagReport:
    """One look at a DAG, at one time. Make another for each request or command.

    The tables are read now, and the rows of the last parse stand in for one that does not answer.
    """

    def __init__(self, stored: StoredDag, state: DagState, *, outages: Outages | None = None) -> None:
        self.dag_id = stored.dag_id
        self.stored = stored
        self.state = state
        self.now = now()
        self.sources = stored.snapshot.sources
        self.tables = Tables(stored.dag_id, stored.team, outages)

    @classmethod
    def load(cls, dag_id: str) -> DagReport:
        """Raises `UnknownDag` or `OtherTimetable`."""
        state = metadata.dag_states([dag_id]).get(dag_id)
        if state is None:
            close = get_close_matches(dag_id, metadata.parse_times(), n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else "`airflow dags list` shows those it has."
            raise UnknownDag(f"Airflow has no DAG {dag_id!r}. {remedy}")
        if (stored := metadata.load_dag(dag_id)) is None:
            raise OtherTimetable(
                f"The DAG {dag_id!r} does not use a timetable of airflow-provider-timetables. "
                "`airflow dags next-execution` shows its next run."
            )
        return cls(stored, state)

    @classmethod
    def all(cls) -> Iterator[DagReport]:
        """Each DAG that has a file and a timetable of ours, by id. A server that is down costs one wait."""
        outages: Outages = {}
        for dag_id, state in sorted(metadata.dag_states(metadata.parse_times()).items()):
            if stored := metadata.load_dag(dag_id):
                yield cls(stored, state, outages=outages)

    @cached_property
    def snapshot(self) -> Snapshot:
        read = {key: self.tables.rows(source) for key, source in self.table_sources.items()}
        return self.stored.snapshot.with_rows({key: rows for key, rows in read.items() if rows is not None})

    @property
    def schedule(self) -> Schedule:
        return self.snapshot.schedule

    @property
    def table_sources(self) -> dict[str, TableSource]:
        return self.stored.snapshot.sources_of(TableSource)

    @property
    def event_tables(self) -> dict[str, EventTable]:
        return self.stored.snapshot.sources_of(EventTable)

    @property
    def watched(self) -> bool:
        return bool(self.stored.snapshot.watched)

    @property
    def zone(self) -> tzinfo:
        return self.schedule.parts[0].zone

    @property
    def halted(self) -> str | None:
        return halt_of(self.state)

    def day_of(self, instant: Instant) -> Day:
        return local_day(instant, self.zone)

    def judge(self, first: Instant, last: Instant) -> Judge:
        """A judge for the moments of that stretch of time, wherever they are moved to."""
        history = history_around(self.dag_id, self.schedule, self.stored.bounds, first, last)
        memory = self._memory(first - DISPLACEMENT, min(last, self.now) + DISPLACEMENT)
        return Judge(history, self.now, self.halted, self.watched, memory)

    def _memory(self, first: Instant, last: Instant) -> dict[Instant, Status]:
        def ask(database: Database) -> list[StatusRow]:
            if not is_readable(database):
                return []
            return StatusTable(database).rows(self.dag_id, Span(first, last), (*RAN, "covered"))

        tables = {source.conn_id: source for source in self.event_tables.values()} if first <= last else {}
        rows = [row for source in tables.values() for row in self.tables.ask_database(source, ask) or ()]
        return memory_of(rows, deployment()) if rows else {}

    def next_runs(self) -> Iterator[Run]:
        """The runs to come, pause apart, in the order in which Airflow will make them. May be endless."""
        since = self.now - self.schedule.grace
        history = history_around(self.dag_id, self.schedule, self.stored.bounds, since, LATEST)
        return coming_runs(history, self.now, self.watched)

    def entries(self, first: Instant, last: Instant) -> Iterator[Entry]:
        """Each moment written for that stretch, in order. No labels and no disabled rows: see `explain`."""
        return entries(self.judge(first, last), first, last)

    def labels(self, first: Instant, last: Instant) -> Labels:
        labels = Labels()
        for key, source in self.event_tables.items():
            parts = [part for part in self.schedule.parts if part.source == key]
            labels.add_events(parts, self.tables.records(source, Span(first, last)) or ())
        return labels

    def unreadable_rows(self) -> list[Status]:
        """The event rows whose time cannot be read, each with its value and the cause."""
        tables = [source for key, source in self.event_tables.items() if self.snapshot.unreadable(key)]
        rows = (Row.of(record) for source in tables for record in self.tables.records(source) or ())
        return [
            row.verdict for row in rows if row.verdict and row.verdict.state == "invalid" and not row.stamp
        ]

    def explain_day(self, day: Day, most: int = 500) -> Explanation:
        return self.explain(*day_span(day, self.zone), most)

    def explain(self, first: Instant, last: Instant, most: int | None = 500) -> Explanation:
        """All that bears on a moment or a stretch of time. Days off are those of its first day."""
        judge, parts, day = self.judge(first, last), self.schedule.parts, self.day_of(first)
        enough = None if most is None else most + 1
        found = [*islice(arrivals(judge, first, last), enough), *islice(entries(judge, first, last), enough)]
        written = [first, last, *(entry.at for entry in found)]
        labels = self.labels(min(written), max(written))
        labelled = (labels.put_on(entry) for entry in found)
        idle = (entry for entry in labels.idle if first <= entry.at <= last)
        listed = sorted(chain(labelled, idle), key=lambda entry: entry.at)
        off, closures = days_off(parts, day), blackouts(parts, first, last)
        shown = listed[:most]
        return Explanation(first, last, shown, len(listed) > len(shown), off, closures, self.notes())

    def notes(self) -> list[str]:
        """What a reader of any answer should know. Ask after the answer, which may meet a failure."""
        notes = [f"Airflow creates no runs: {self.halted}."] if self.halted else []
        for key, source in self.sources.items():
            if unreadable := self.snapshot.unreadable(key):
                notes.append(f"{counted(unreadable, 'row')} of {source.label} cannot be read.")
        stand_in = "This answer uses the rows of the last parse, without labels."
        return notes + [f"{failure} {stand_in}" for failure in self.tables.failures.values()]
