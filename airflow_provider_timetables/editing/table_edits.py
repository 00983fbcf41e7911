"""Adding, importing and removing rows. It needs no DAG, and doing an edit twice changes no more."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass
from unicodedata import normalize

from sqlalchemy.engine import Connection

from ..clock import now
from ..core.sequences import grouped
from ..core.time.instants import DAY, EARLIEST, LATEST
from ..core.time.stamps import as_text
from ..errors import InvalidValue
from . import storage
from .editable import REPLACING, EditableTable, TableRow
from .inputs import READERS, Feedback, Problems
from .pipeline import ChangedMeanwhile, Edit, Plan
from .planning import conf_text, writes_for
from .standard_tables import EventsTable, HolidaysTable
from .storage import RowWrite

Writes = Sequence[RowWrite]


class ReversedRange(InvalidValue):
    """A range that ends before it starts."""


@dataclass(frozen=True)
class TableEdit(Edit[Connection, Writes]):
    """Its effect is what it writes."""

    table: EditableTable
    feedback: Feedback

    def open(self, writer: str | None) -> AbstractContextManager[Connection]:
        return storage.transaction(self.table, writer)

    def write(self, connection: Connection, plan: Plan[Writes]) -> Writes:
        storage.write(connection, self.table, plan.writes, self.feedback)
        return plan.effect


@dataclass(frozen=True)
class Merge(TableEdit):
    """Makes the table hold these rows, besides those that it has."""

    rows: Sequence[TableRow]
    replace_conf: Callable[[list[TableRow]], None] | None = None
    """A conf is overwritten only with this, which first gets the old rows to keep them safe."""
    rule_id: int | None = None
    """A rule that must be there."""

    def plan(self, connection: Connection) -> Plan[Writes]:
        table, rows, note = self.table, self.rows, self.feedback.note
        if self.rule_id is not None:
            rules_with(table, (), self.rule_id, connection)
        owners, stored = {row.owner for row in rows}, storage.read_owners(connection, table)
        for names in _lookalikes(set(map(table.identity, owners)), set(map(table.identity, stored))):
            note(f"Check the spelling: {' and '.join(map(repr, names))} count as different names.")
        if any(row.is_replacing for row in rows):
            storage.require_columns(connection, table, REPLACING)
        present = storage.read_rows(connection, table, owners, [row.when for row in rows])
        writes = writes_for(table, rows, present, self.feedback, replace_conf=bool(self.replace_conf))
        if any(row.id is not None for row in rows) and any(one.action == "add" for one in writes):
            note("New rules get new ids. Check the rule_id of any event that skips or moves them.")
        return Plan(writes, writes, rests_on=writes)

    def write(self, connection: Connection, plan: Plan[Writes]) -> Writes:
        old = [row._replace(details={**row.details, **was}) for _, row, was in plan.writes if "conf" in was]
        if old and self.replace_conf:
            self.replace_conf(old)
        return super().write(connection, plan)


@dataclass(frozen=True)
class Remove(TableEdit):
    find: Callable[[Connection], list[TableRow]]
    """One of `rows_at`, `rows_between` and `rules_with`."""
    conf: str | None = None
    """Tells apart the events at one moment, or the rules with one cron."""

    def plan(self, connection: Connection) -> Plan[Writes]:
        rows = self.find(connection)
        if self.conf is not None:
            wanted = conf_text({"conf": READERS["conf"](self.conf)})
            if not (rows := [row for row in rows if conf_text(row.details) == wanted]):
                raise InvalidValue("None of these rows has that conf. `export` lists the rows.")
        writes = [RowWrite("remove", row) for row in rows]
        return Plan(writes, writes, rests_on=writes)

    def replan(self, connection: Connection, shown: Plan[Writes]) -> Plan[Writes]:
        table, times = self.table, [one.row.when for one in shown.writes]
        present = {row.id: row for row in storage.read_rows(connection, table, [table.owner], times)}
        if any(present.get(one.row.id) != one.row for one in shown.writes):
            raise ChangedMeanwhile("These rows have changed meanwhile, so none was removed. Try again.")
        return shown


def rows_at(
    table: EventsTable | HolidaysTable, times: Sequence[str], connection: Connection
) -> list[TableRow]:
    """The owner's rows at these times, each of which must have one."""
    problems = Problems()
    wanted = [
        row.when for row in table.parse([(None, {table.when_column: time}) for time in times], problems)
    ]
    present = [
        row for row in storage.read_rows(connection, table, [table.owner], wanted) if not row.is_replacing
    ]
    stored = {row.when for row in present}
    whose = f"of {table.owner!r}" if table.owner else "without a calendar"
    for time, when in zip(times, wanted, strict=True):
        if when not in stored:
            problems.add(None, f"There is no {table.noun} {whose} at {time!r}. `export` lists the rows.")
    problems.raise_any()
    return [row for row in present if row.when in wanted]


def rows_between(
    table: EventsTable | HolidaysTable, first: str | None, last: str | None, connection: Connection
) -> list[TableRow]:
    """Without a row that skips or moves and is under a day past, since removing it would start a run."""
    start = table.bound(first, last=False) if first else EARLIEST
    end = table.bound(last, last=True) if last else LATEST
    if start > end:
        raise ReversedRange(f"--from {first!r} is after --until {last!r}. Swap them.")
    rows = storage.read_rows(connection, table, [table.owner], (start, end))
    inside = (row for row in rows if start <= row.when <= end)
    return [row for row in inside if not row.is_replacing or row.when < now() - DAY]


def rules_with(
    table: EditableTable, crons: Sequence[str], rule_id: int | None, connection: Connection
) -> list[TableRow]:
    """The DAG's rules that have one of these expressions, or this id. Each must be there."""
    rows = [row for row in storage.read_rows(connection, table, [table.owner]) if rule_id in (None, row.id)]
    wanted = set(map(as_text, crons))
    for missing in sorted(wanted - {row.when for row in rows}) if rows or rule_id is None else [rule_id]:
        raise InvalidValue(f"{table.owner!r} has no rule {missing!r}. `export --rules` lists the rows.")
    return [row for row in rows if not wanted or row.when in wanted]


def _lookalikes(named: Set[str], stored: Set[str]) -> list[list[str]]:
    """Names that the scheduler tells apart and a person may not, where one of them is new."""
    groups = grouped(sorted({*named, *stored}), lambda name: normalize("NFKC", name).casefold().strip(" ."))
    return [names for names in groups.values() if len(names) > 1 and not stored >= set(names)]
