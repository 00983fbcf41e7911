"""What the edits of one DAG share: the standard table that it reads, and an effect on its runs."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import tzinfo
from typing import ClassVar, NamedTuple, TypeVar

from sqlalchemy.engine import Connection

from ..calendars.from_table import BlackoutTable
from ..core.outcomes.keys import run_key
from ..core.outcomes.timeline import Timeline, Verdict
from ..core.planning.occurrences import Occurrence
from ..core.planning.schedule import Schedule
from ..core.rules.listed import EventRows
from ..core.time.instants import Instant, Span
from ..errors import TimetablesError
from ..reports.dag import DagReport
from ..reports.entries import occurrences_in
from ..reports.upstreams import consequences
from ..sources.events import EventTable
from ..sources.sql import schema
from ..sources.sql.client import writing
from ..sources.table import RawRow, TableSource
from ..timetables.rule_table import RuleTable
from . import storage
from .editable import EditableTable, TableRow
from .inputs import Value
from .pipeline import ChangedMeanwhile, Edit, Effect, Plan
from .standard_tables import EventsTable
from .storage import RowTexts, RowWrite

Kind = TypeVar("Kind", bound=TableSource)
BeforeAndAfter = tuple[Verdict | None, Verdict | None]


class Twin(NamedTuple):
    """Another run with the same time and conf."""

    at: Instant
    is_shared: bool
    """If not, as for a rule's moved run, which keeps its own dates, each has a run."""

    @property
    def result(self) -> str:
        return "only one starts for both" if self.is_shared else "both start"


class RunEffect(NamedTuple):
    verdicts: Sequence[BeforeAndAfter]
    """Of each occurrence. None where there is none."""
    more: bool = False
    """Whether later ones may change too."""
    staying: Sequence[Occurrence] = ()
    """The others that share a skipped or moved run, which therefore still starts."""
    twin: Twin | None = None
    """At the time of a moved or added run."""
    notes: Sequence[str] = ()
    new_ids: Sequence[int] = ()
    """Those of the added rows, once they are written."""
    old_rows: Mapping[int, RowTexts] = {}
    """With `Undoable`: the rows that it changes or deletes, as they were."""
    left: Mapping[int, str] = {}
    """With `Undoable`: a digest of each row that it has added or changed."""
    timelines: tuple[Timeline, Timeline] | None = None
    """Before and after an edit that skips or moves a run."""

    def on_other_dags(
        self, dag: DagReport, zone: tzinfo, may_name: Callable[[str], bool] = lambda _: True
    ) -> list[str]:
        """It loads every DAG, so it is not asked under the lock."""
        if not (self.timelines and self.verdicts):
            return []
        return consequences(dag, self.verdicts, self.timelines, zone, may_name)


class OwnTable(NamedTuple):
    """One of a DAG's tables, in a transaction. The report reads its rows only now, so under the lock."""

    dag: DagReport
    source: TableSource
    table: EditableTable
    connection: Connection
    is_locked: bool

    def timeline(self, rows: EventRows | None = None) -> Timeline:
        """As it would be if the table held these events, which count at once, unlike rules and blackouts."""
        dag = self.dag
        timeline = dag.timeline(None if rows is None else dag.snapshot.with_rows({self.source.key: rows}))
        require_answers(dag)
        return timeline


@dataclass(frozen=True)
class DagEdit(Edit[OwnTable, RunEffect]):
    purpose: ClassVar[str]
    """It completes "Cannot ..."."""
    table_type: ClassVar[type[EditableTable]] = EventsTable

    dag_id: str
    zone: tzinfo
    """That of the times which were typed."""

    def load(self) -> DagReport:
        return DagReport.load(self.dag_id)

    def source(self, dag: DagReport) -> TableSource:
        return events_source(dag)

    def owner(self, source: TableSource) -> str | None:
        return self.dag_id

    @contextmanager
    def open(self, writer: str | None) -> Iterator[OwnTable]:
        dag = self.load()
        source = self.source(dag)
        with writing(source.conn_id, self.purpose, dag.stored.team) as (engine, dialect):
            table = self.table_type(source.conn_id, engine, dialect, self.owner(source), zone=self.zone)
            with storage.transaction(table, writer) as connection:
                yield OwnTable(dag, source, table, connection, writer is not None)

    def write(self, own: OwnTable, plan: Plan[RunEffect]) -> RunEffect:
        storage.write(own.connection, own.table, plan.writes)
        added = (row for action, row, _ in plan.writes if action == "add")
        return plan.effect._replace(new_ids=storage.newest_ids(own.connection, own.table, added))


def own_records(own: OwnTable, window: Span | None = None, locked: Collection[int] = ()) -> list[RawRow]:
    """As the scheduler reads them."""
    if locked and own.is_locked:
        storage.lock_rows(own.connection, own.table, own.table.definition.c.id.in_(locked))
    return own.dag.tables.records_with_ids(own.source, window) or []


def own_with_ids(dag: DagReport, records: Sequence[RawRow], ids: Collection[int], noun: str) -> list[RawRow]:
    require_answers(dag)
    found = [one for one in records if one["id"] in ids and one["dag_id"] == dag.dag_id]
    if not found or len(found) != len(set(ids)):
        raise ChangedMeanwhile(f"{dag.dag_id} has no such {noun} of its own. Look at it again.")
    return found


def writes_to(own: OwnTable, ids: Sequence[int], values: Mapping[str, Value]) -> list[RowWrite]:
    """Without values, they delete."""
    rows = (TableRow(own.dag.dag_id, None, values, row_id) for row_id in ids)
    return [RowWrite("update" if values else "remove", row, dict.fromkeys(values)) for row in rows]


def verdicts_by_key(timeline: Timeline, written: Mapping[str, Instant]) -> dict[str, Verdict]:
    """`written` has the key of each wanted occurrence, and the time that it is written for."""
    found = (one for at in sorted({*written.values()}) for one in timeline.schedule.written_between(at, at))
    return {one.occurrence.key: one for one in timeline.verdicts(one for one in found if one.key in written)}


def differences(timelines: tuple[Timeline, Timeline], stretches: Sequence[Span], most: int) -> RunEffect:
    """For the runs that are still to come, among the first `most` occurrences of each stretch."""
    written, complete, now = [dict[str, Instant](), dict[str, Instant]()], True, timelines[0].now
    for times, timeline in zip(written, timelines, strict=True):
        for first, last in stretches:
            if last > now:
                found, is_all = occurrences_in(timeline.schedule, max(first, now), last, most)
                times |= {one.key: one.written for one in found}
                complete &= is_all
    # A counted day keeps its key, and is written for another time.
    before = verdicts_by_key(timelines[0], written[1] | written[0])
    after = verdicts_by_key(timelines[1], written[0] | written[1])
    pairs: list[BeforeAndAfter] = [(before.get(key), after.get(key)) for key in before | after]
    pairs = [pair for pair in pairs if _due(pair[0]) != _due(pair[1])]
    return RunEffect(sorted(pairs, key=_first_written), more=not complete)


def _due(verdict: Verdict | None) -> Instant | None:
    return verdict.status.due if verdict else None


def _first_written(pair: BeforeAndAfter) -> Instant:
    return min(one.occurrence.written for one in pair if one)


def sharing(schedule: Schedule, members: Sequence[Occurrence]) -> list[Occurrence]:
    """The other occurrences that have one run with these."""
    return [one for one in _due_with(schedule, members) if run_key(one) == run_key(members[0])]


def twin_of(schedule: Schedule, members: Sequence[Occurrence]) -> Twin | None:
    others = [one for one in _due_with(schedule, members) if one.conf == members[0].conf]
    return Twin(others[0].at, run_key(members[0]) in map(run_key, others)) if others else None


def _due_with(schedule: Schedule, members: Sequence[Occurrence]) -> Iterator[Occurrence]:
    keys, times = {one.key for one in members}, [one.at for one in members if one.placement.due is not None]
    found = schedule.falling_due(times[0], times[0]) if times else ()
    return (one for one in found if one.key not in keys and one.placement.due is not None)


def require_answers(dag: DagReport, consequence: str = "Nothing was changed.") -> None:
    """The rows of the last parse stand in for a table that is down, and may have changed since."""
    for failure in dag.tables.failures.values():
        raise TimetablesError(f"{failure} {consequence}")


def events_source(dag: DagReport) -> EventTable:
    """The table that takes the DAG's skips and moves. Raises if it has none."""
    if source := _own_source(dag, EventTable, schema.events.name):
        return source
    conn_id, reads = _likely_conn_id(dag), "reads no events"
    if dag.event_tables:
        reads = "reads its events from a table of your own, or with where=, column=, sql= or dag_id="
    raise TimetablesError(
        f"{dag.dag_id} {reads}, so there is no place for the row. Add this to its timetable:\n"
        f"  | EventsFromTableTimetable({json.dumps(conn_id, ensure_ascii=False)})\n"
        "Import it from airflow_provider_timetables. "
        f"`airflow-timetables init --conn-id {conn_id}` creates its table."
    )


def blackouts_source(dag: DagReport) -> BlackoutTable:
    if source := _own_source(dag, BlackoutTable, schema.blackouts.name):
        return source
    raise TimetablesError(
        f"{dag.dag_id} reads no blackouts of its own from {schema.blackouts.name}. "
        "Add this to its timetable:\n"
        f"  blackouts=[Blackout.from_table({json.dumps(_likely_conn_id(dag), ensure_ascii=False)})]"
    )


def rules_source(dag: DagReport) -> RuleTable:
    if source := _own_source(dag, RuleTable, schema.rules.name):
        return source
    raise TimetablesError(
        f"{dag.dag_id} reads no rules of its own from {schema.rules.name}. Change the row where it is kept."
    )


def reads_plainly(source: TableSource, table: str) -> bool:
    """Whether it would read back a plain row of that standard table."""
    is_renamed = any(name != column for name, column in source.columns.items())
    return source.table == table and not (source.sql or source.where or is_renamed)


def _own_source(dag: DagReport, kind: type[Kind], table: str) -> Kind | None:
    sources = (one for one in dag.stored.snapshot.sources_of(kind).values() if reads_plainly(one, table))
    return next((one for one in sources if one.owner(dag.dag_id) == dag.dag_id), None)


def _likely_conn_id(dag: DagReport) -> str:
    return next((one.conn_id for one in dag.table_sources.values()), "schedules")


class OpenReport(NamedTuple):
    dag: DagReport
    writer: str | None


@dataclass(frozen=True)
class ReportEdit(Edit[OpenReport, Effect]):
    """One that writes to the record, and to none of users' tables."""

    dag: DagReport

    @contextmanager
    def open(self, writer: str | None) -> Iterator[OpenReport]:
        # Rows and runs may have changed while the question was open.
        yield OpenReport(self.dag if writer is None else self.dag.reloaded(), writer)
