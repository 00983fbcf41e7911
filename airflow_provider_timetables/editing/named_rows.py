"""The rows that have a name, in all five tables: making them match files, reading them, and naming others."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from sqlalchemy.engine import Connection

from ..core.sequences import grouped
from . import storage
from .editable import EditableTable, TableRow
from .inputs import Feedback, Value
from .pipeline import Edit, Plan
from .second_rules import note_second_rules
from .storage import RowWrite

TablesByKind = Mapping[str, EditableTable]
"""By what a file calls their rows: "rules", "times", "events", "blackouts" and "holidays"."""
Owners = Mapping[str, Collection[str | None] | None]
"""Likewise, the DAGs or calendars whose rows are meant. None is everyone."""
WritesByKind = dict[str, list[RowWrite]]

_MOMENTS = ("ends_at", "replaces")
_LONGEST_MADE_NAME = 50


@dataclass(frozen=True)
class _EditOfAll(Edit[Connection, WritesByKind]):
    tables: TablesByKind
    owners: Owners
    feedback: Feedback

    def open(self, writer: str | None) -> AbstractContextManager[Connection]:
        return storage.transaction(self.tables["rules"], writer)

    def write(self, connection: Connection, plan: Plan[WritesByKind]) -> WritesByKind:
        for kind, writes in plan.effect.items():
            storage.write(connection, self.tables[kind], writes, self.feedback)
        return plan.effect


@dataclass(frozen=True)
class Apply(_EditOfAll):
    """Its effect leaves out what stays as it is. The `was` of an update is as a file would have it."""

    rows: Mapping[str, Sequence[TableRow]]

    def plan(self, connection: Connection) -> Plan[WritesByKind]:
        writes = {
            kind: _writes(table, self.rows[kind], list(stored(connection, table, self.owners[kind])))
            for kind, table in self.tables.items()
            if self.owners[kind]
        }
        if any(one.action == "add" for one in writes.get("rules", ())):
            unnamed = stored(connection, self.tables["rules"], self.owners["rules"], named=False)
            remedy = "The other has no name. Delete it, or name it with `export --format yaml --name-rows`."
            note_second_rules(writes["rules"], unnamed, self.feedback, remedy)
        return Plan(writes, rests_on=writes)


@dataclass(frozen=True)
class NameRows(_EditOfAll):
    """Rows that skip or move a run stay the operators' own."""

    def plan(self, connection: Connection) -> Plan[WritesByKind]:
        return Plan({kind: list(self._named(connection, kind)) for kind in self.owners})

    def _named(self, connection: Connection, kind: str) -> Iterator[RowWrite]:
        table, owners = self.tables[kind], self.owners[kind]
        taken = {_identity(table, row) for row in stored(connection, table, owners)}
        for row in unnamed(connection, table, owners):
            words = re.sub(r"[\W_]+", "-", str(row.details["label"] or "").lower()).strip("-")
            when = str(row.when).replace(":", "")[:15] if kind != "rules" else ""
            stem, owner = (
                "-".join(filter(None, (words[:_LONGEST_MADE_NAME], when))),
                table.identity(row.owner),
            )
            name = stem or f"rule-{row.id}"
            while (owner, name) in taken:
                name += f"-{row.id}"
            taken.add((owner, name))
            yield RowWrite("update", row._replace(details={"name": name}), {"name": None})


def stored(
    connection: Connection, table: EditableTable, owners: Collection[str | None] | None, *, named: bool = True
) -> Iterator[TableRow]:
    """With every column among the details, as a file has it."""
    for row_id, owner, texts in storage.whole_rows(connection, table, owners, named=named):
        values = {
            name: (table.exported(text) if text else None)
            if name == table.when_column or name in _MOMENTS
            else storage.stored_value(name, text)
            for name, text in texts.items()
        }
        yield TableRow(owner, values[table.when_column], _without_empty_conf(values), row_id)


def unnamed(
    connection: Connection, table: EditableTable, owners: Collection[str | None] | None
) -> Iterator[TableRow]:
    return (row for row in stored(connection, table, owners, named=False) if not row.details.get("replaces"))


def _without_empty_conf(values: dict[str, Value]) -> dict[str, Value]:
    return values | {"conf": None} if values.get("conf") == "{}" else values


def _identity(table: EditableTable, row: TableRow) -> tuple[str, Value]:
    return table.identity(row.owner), row.details["name"]


def _writes(table: EditableTable, wanted: Sequence[TableRow], present: Sequence[TableRow]) -> list[RowWrite]:
    # No index keeps names unique where the owner is NULL, and then the oldest row counts.
    by_name = {_identity(table, row): row for row in reversed(present)}
    pairs = [(row, by_name.pop(_identity(table, row), None)) for row in wanted]
    left = {row.id: row for row in present}
    for _, old in pairs:
        left.pop(old and old.id, None)
    # A row that only gets another name keeps its id too.
    by_content = grouped(left.values(), lambda row: _content(table, row.owner, row.details))
    writes = []
    for row, old in pairs:
        if old is None and not by_content:
            writes.append(RowWrite("add", row))
            continue
        to_write, new = _columns(table, row)
        if old is None and (alike := by_content.get(_content(table, row.owner, new))):
            old = left.pop(alike.pop().id)
        if old is None:
            writes.append(RowWrite("add", row))
        elif was := {name: value for name, value in old.details.items() if value != new.get(name)}:
            writes.append(
                RowWrite("update", row._replace(details=dict.fromkeys(was) | to_write, id=old.id), was)
            )
    return writes + [RowWrite("remove", row) for row in left.values()]


def _content(table: EditableTable, owner: str | None, values: Mapping[str, Value]) -> object:
    given = frozenset(item for item in values.items() if item[0] != "name" and item[1] is not None)
    return table.identity(owner), given


def _columns(table: EditableTable, row: TableRow) -> tuple[dict[str, Value], dict[str, Value]]:
    """As the database takes them, and as `stored` gives them."""
    values = _without_empty_conf(
        {table.when_column: table.written(row.when), **table.defaults, **row.details}
    )
    times = {
        name: table.exported(str(values[name])) for name in (table.when_column, *_MOMENTS) if values.get(name)
    }
    return values, values | times


def as_in_file(table: EditableTable, row: TableRow) -> dict[str, Value]:
    return _columns(table, row)[1]
