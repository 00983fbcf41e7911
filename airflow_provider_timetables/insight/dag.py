"""One DAG's schedule, held against Airflow's runs and its own tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import tzinfo
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, islice
from typing import Any

from ..compat import metadata
from ..compat.metadata import DagState, StoredDag
from ..core.english import counted
from ..core.history import History
from ..core.instants import DAY, EARLIEST, LATEST, Day, Instant
from ..core.payload import build_schedule
from ..core.schedule import Run, Schedule
from ..core.zones import to_wall
from ..errors import TimetablesError
from ..sources.events import EventTable
from ..sources.registry import sources_of
from ..sources.source import Source
from ..sources.table import TableSource
from ..timetables.boundary import now
from .entries import Entry, Explanation, arrivals, blackouts, day_span, days_off, entries, with_labels
from .labels import Labels
from .tables import Tables
from .verdicts import INACTIVE, PAUSED, Judge


class UnknownDag(TimetablesError):
    """Airflow has no such DAG."""


class OtherTimetable(TimetablesError):
    """The DAG's timetable is not from this package."""


def halt_of(state: DagState) -> str | None:
    """Why Airflow creates no runs for a DAG, if so."""
    return INACTIVE if not state.active else PAUSED if state.paused else None


def is_watched(source: Source) -> bool:
    return isinstance(source, TableSource) and source.watch is not False


class DagInsight:
    """One look at a DAG, at one time. Make another for each request or command.

    With `fresh`, the tables are read now, and the rows of the last parse stand in for one that does not
    answer. Without it only labels are read. `patience` shortens each source's timeout, in seconds.
    """

    def __init__(
        self, stored: StoredDag, state: DagState, *, fresh: bool = True, patience: float | None = None
    ) -> None:
        self.dag_id = stored.dag_id
        self.stored = stored
        self.state = state
        self.now = now()
        self.sources = sources_of(stored.timetable.payload)
        self.tables = Tables(stored.dag_id, stored.team, patience)
        self._fresh = fresh

    @classmethod
    def load(cls, dag_id: str, *, fresh: bool = True, patience: float | None = None) -> DagInsight:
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
        return cls(stored, state, fresh=fresh, patience=patience)

    @cached_property
    def payload(self) -> Mapping[str, Any]:
        payload = self.stored.timetable.payload
        tables = self.table_sources if self._fresh else {}
        fresh = {
            key: rows for key, source in tables.items() if (rows := self.tables.rows(source)) is not None
        }
        return {**payload, "rows": {**payload["rows"], **fresh}}

    @cached_property
    def schedule(self) -> Schedule:
        return build_schedule(self.payload)

    @property
    def table_sources(self) -> dict[str, TableSource]:
        return {key: source for key, source in self.sources.items() if isinstance(source, TableSource)}

    @property
    def zone(self) -> tzinfo:
        return self.schedule.parts[0].zone

    @property
    def halted(self) -> str | None:
        return halt_of(self.state)

    def day_of(self, instant: Instant) -> Day:
        return to_wall(instant, self.zone) // DAY

    def judge(self, first: Instant, last: Instant) -> Judge:
        """A judge for the moments of that stretch of time, wherever they are moved to."""
        for part in self.schedule.parts:
            for end, direction in ((first, 1), (last, -1)) if part.displaces else ():
                nominal = part.nominal.seek(end, direction)
                if nominal is not None and (due := part.fate(nominal).due) is not None:
                    first, last = min(first, due), max(last, due)
                first, last = first - 4 * DAY, last + 4 * DAY
        since = max(self.schedule.intervals.manual(max(first, EARLIEST)).start, EARLIEST)
        runs = metadata.runs_of(self.dag_id, since, min(last, LATEST))
        watched = any(map(is_watched, self.sources.values()))
        return Judge(History(self.schedule, self.stored.bounds, runs), self.now, self.halted, watched)

    def next_runs(self) -> Iterator[Run]:
        """The runs to come, pause apart, in the order in which Airflow will make them. May be endless."""
        judge = self.judge(self.now - self.schedule.grace, LATEST)
        if judge.watched:
            yield from judge.history.passed_over(self.now)
        run = judge.history.following(self.now)
        while run:
            if judge.history.owed(run.due):
                yield run
            run = self.schedule.next_run(run.span, self.stored.bounds, self.now)

    def entries(self, first: Instant, last: Instant) -> Iterator[Entry]:
        """Each moment written for that stretch, in order. No labels and no disabled rows: see `explain`."""
        return entries(self.judge(first, last), first, last)

    def labels(self, first: Instant, last: Instant) -> Labels:
        labels = Labels(self.zone)
        for key, source in self.table_sources.items():
            if isinstance(source, EventTable):
                parts = [part for part in self.schedule.parts if part.source == key]
                labels.add_events(parts, self.tables.records(source, (first, last)) or ())
            elif {"day", "starts_at"} & set(source.required):
                labels.add_closures(self.tables.records(source) or ())
        return labels

    def explain_day(self, day: Day, most: int = 500) -> Explanation:
        return self.explain(*day_span(day, self.zone), most)

    def explain(self, first: Instant, last: Instant, most: int | None = 500) -> Explanation:
        """All that bears on a moment or a stretch of time. Days off are those of its first day."""
        judge, parts, day = self.judge(first, last), self.schedule.parts, self.day_of(first)
        enough = None if most is None else most + 1
        found = [*islice(arrivals(judge, first, last), enough), *islice(entries(judge, first, last), enough)]
        written = [first, last, *(entry.at for entry in found)]
        labels = self.labels(min(written), max(written))
        labelled = (labels.put_on(entry, self.day_of(entry.at)) for entry in found)
        idle = (entry for entry in labels.idle if first <= entry.at <= last)
        listed = sorted(chain(labelled, idle), key=lambda entry: entry.at)
        closures = [
            found._replace(reason=with_labels(found.reason, labels.of_blackouts(found.start, found.end - 1)))
            for found in blackouts(parts, first, last)
        ]
        off = [with_labels(reason, labels.of_day(day)) for reason in days_off(parts, day)]
        return Explanation(
            first, last, listed[:most], len(listed) > len(listed[:most]), off, closures, self.notes()
        )

    def notes(self) -> list[str]:
        """What a reader of any answer should know. Ask after the answer, which may meet a failure."""
        notes = [f"Airflow creates no runs: {self.halted}."] if self.halted else []
        for key, source in self.sources.items():
            if unreadable := self.payload["rows"].get(key, {}).get("unreadable"):
                notes.append(f"{counted(unreadable, 'row')} of {source.label} cannot be read.")
        stand_in = "This answer uses the rows of the last parse, without labels."
        return notes + [f"{failure} {stand_in}" for failure in self.tables.failures.values()]
