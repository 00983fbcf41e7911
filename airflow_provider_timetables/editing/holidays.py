"""Adding and deleting a holiday or a working day, which bears on every DAG that reads its calendar."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from ..calendars.from_table import HolidayTable, days_of_row
from ..core.outcomes.timeline import Timeline
from ..core.rules.conf import row_title
from ..core.time.instants import DAY, LAST_DAY, Day, Instant, Span, to_date, wall_on
from ..core.time.stamps import as_text, is_unset
from ..core.time.zones import day_span
from ..errors import InvalidValue, SourceError
from ..record.following import USUAL_MOVE
from ..reports.batch import of_a_period
from ..reports.dag import DagReport
from ..sources.sql import schema
from ..sources.table import RawRow, TableSource, label_of
from ..sources.table_client import TableClient
from .dag_edits import (
    DagEdit,
    OwnTable,
    RunEffect,
    differences,
    own_records,
    reads_plainly,
    require_answers,
)
from .editable import TableRow
from .inputs import Value
from .pipeline import ChangedMeanwhile, Plan
from .standard_tables import HolidaysTable
from .storage import RowWrite

# Of each DAG: before the day, on it, and after it.
_MOST_OCCURRENCES = 400
# In days: how long a period of counted days may be.
_LONGEST_PERIOD = 371


class HolidayChange(NamedTuple):
    day: Day
    calendar: str | None
    """None for a row that counts in every calendar."""
    record: RawRow
    """The row that is added, or with an id, the one that is deleted."""

    def applied_to(self, records: Sequence[RawRow]) -> list[RawRow]:
        if "id" in self.record:
            return [one for one in records if one.get("id") != self.record["id"]]
        return [*records, self.record]


@dataclass(frozen=True)
class _HolidayEdit(DagEdit):
    table_type = HolidaysTable

    source_key: str

    def source(self, dag: DagReport) -> HolidayTable:
        if source := holiday_sources(dag).get(self.source_key):
            return source
        raise ChangedMeanwhile(f"{dag.dag_id} does not read that calendar. Load the page again.")

    def owner(self, source: TableSource) -> str | None:
        assert isinstance(source, HolidayTable)
        return source.calendar


@dataclass(frozen=True)
class AddHoliday(_HolidayEdit):
    purpose = "add a holiday"

    day: Day
    working: bool
    label: str
    restored: Mapping[str, Value] = field(default_factory=dict)
    """The other columns of a deleted row that it puts back, `calendar` among them."""

    def change(self, dag: DagReport) -> HolidayChange:
        calendar = self.restored.get("calendar", self.source(dag).calendar)
        name = None if is_unset(calendar) else as_text(calendar)
        if not self.source(dag).has({"calendar": name}):
            raise InvalidValue(f"{dag.dag_id} does not read the calendar {name!r}. Load the page again.")
        values = {"day": to_date(self.day), "calendar": name, "working": self.working, "label": self.label}
        return HolidayChange(self.day, name, values)

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        if self.day < own.dag.day_of(own.dag.now):
            raise InvalidValue("That day is past, and the past stays as it is. Choose a later one.")
        records, calendar = own_records(own), self.change(own.dag).calendar
        require_answers(own.dag)
        for record, worked in rows_on(self.source(own.dag), records, self.day):
            if worked == self.working and not self.restored:
                raise InvalidValue(f"That day has {title_of(record, worked)} already. Choose another day.")
        [row] = own.table.typed([str(to_date(self.day))], {"label": self.label})
        details = {**row.details, "working": self.working, **self.restored}
        details.pop("calendar", None)
        row = TableRow(calendar, self.day, details)
        return Plan(RunEffect([]), [RowWrite("add", row)], rests_on=(row, [one["id"] for one in records]))


@dataclass(frozen=True)
class RemoveHoliday(_HolidayEdit):
    purpose = "delete a holiday"

    day: Day
    row_id: int

    def change(self, dag: DagReport) -> HolidayChange:
        source = self.source(dag)
        records = dag.tables.records_with_ids(source) or ()
        require_answers(dag)
        for record, _ in rows_on(source, records, self.day):
            if record["id"] == self.row_id:
                name = None if is_unset(record.get("calendar")) else as_text(record["calendar"])
                return HolidayChange(self.day, name, record)
        raise ChangedMeanwhile("That day has no such row in this DAG's calendar. Look at it again.")

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        _, calendar, record = self.change(own.dag)
        row = TableRow(calendar, self.day, {}, self.row_id)
        return Plan(RunEffect([]), [RowWrite("remove", row)], rests_on=record)


def holiday_sources(dag: DagReport) -> dict[str, HolidayTable]:
    """Those of the DAG's calendars that take an edit."""
    sources = dag.stored.snapshot.sources_of(HolidayTable)
    return {key: one for key, one in sources.items() if reads_plainly(one, schema.holidays.name)}


def rows_on(source: HolidayTable, records: Sequence[RawRow], day: Day) -> Iterator[tuple[RawRow, bool]]:
    """Each with whether it makes the day a working day."""
    for record in filter(source.has, records):
        with suppress(InvalidValue):
            yield from ((record, worked) for one, worked, _ in days_of_row(record) if one == day)


def title_of(record: RawRow, worked: bool) -> str:
    return row_title("working day" if worked else "holiday", record["id"], label_of(record))


class ReadingDag(NamedTuple):
    """A DAG that the change may bear on."""

    dag: DagReport
    sources: list[HolidayTable]


@contextmanager
def readers_of(change: HolidayChange, source: HolidayTable, team: str | None) -> Iterator[list[ReadingDag]]:
    """Also those that reach the table through another Connection or through a query."""

    @cache
    def place(conn_id: str, team: str | None) -> object:
        with suppress(SourceError), closing(TableClient(conn_id, team)) as client:
            return client.database().place
        return conn_id

    def may_read(one: HolidayTable, its_team: str | None) -> bool:
        if schema.holidays.name not in (one.sql or one.table).lower():
            return False
        # A query may give the row another calendar.
        is_for_it = one.sql or one.has({"calendar": change.calendar})
        return bool(is_for_it) and place(one.conn_id, its_team) == place(source.conn_id, team)

    with of_a_period(_around(change.day, USUAL_MOVE)) as (batch, _):
        found = []
        for dag in DagReport.each_in(batch):
            sources = dag.stored.snapshot.sources_of(HolidayTable).values()
            if own := [one for one in sources if may_read(one, dag.stored.team)]:
                found.append(ReadingDag(dag, own))
        yield found


def effects_on(readers: Sequence[ReadingDag], change: HolidayChange) -> Iterator[RunEffect | None]:
    """None where a query or a filter hides it."""
    read: dict[tuple[str, str | None], list[RawRow]] = {}
    for dag, sources in readers:
        if not all(reads_plainly(one, schema.holidays.name) for one in sources):
            yield None
            continue
        edited = {}
        for one in sources:
            if (table := (one.identity, dag.stored.team)) not in read:
                read[table] = dag.tables.records_with_ids(one) or []
            edited[one.key] = one.condense(change.applied_to(read[table]))
        timelines = dag.timeline(), dag.if_rows_were(edited).timeline()
        require_answers(dag)
        counts_days = (one.counts_days or one.rule.business_days_from for one in dag.snapshot.parts)
        parts = (part for one in dag.snapshot.parts for part in one.for_each_set_of_rows(dag.snapshot.rows))
        reach = _LONGEST_PERIOD if any(counts_days) else max(one.farthest_move(USUAL_MOVE) for one in parts)
        yield _differences(timelines, change.day, reach)._replace(notes=_new_end(timelines))


def _new_end(timelines: tuple[Timeline, Timeline]) -> list[str]:
    """A calendar of only a table's holidays ends with the year of the last."""
    before, after = (
        min((part.known_until or LAST_DAY for part in one.schedule.parts), default=LAST_DAY)
        for one in timelines
    )
    if after >= before:
        return []
    return [
        f"Its calendar then ends on {to_date(after)}, and nothing runs later. Add the next year's holidays."
    ]


def _around(day: Day, days: int) -> Span:
    """In any zone."""
    return Span(Instant(wall_on(day) - days * DAY - DAY), Instant(wall_on(day) + days * DAY + 2 * DAY))


def _differences(timelines: tuple[Timeline, Timeline], day: Day, reach: int) -> RunEffect:
    whole, own = _around(day, reach), day_span(day, timelines[0].schedule.parts[0].zone)
    stretches = [Span(whole.start, own.start - 1), own, Span(own.end + 1, whole.end)]
    return differences(timelines, stretches, _MOST_OCCURRENCES)
