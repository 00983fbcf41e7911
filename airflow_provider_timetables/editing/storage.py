"""Reading and writing a table in one transaction, so that an edit happens wholly or not at all."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby, islice
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from ..core.time.stamps import as_text, is_unset
from ..errors import InvalidValue, SourceError
from ..sql.history import edits_by
from .inputs import READERS, Feedback
from .tables import REPLACING, EditableTable, EventsTable, TableRow

_BATCH_ROWS = 1_000


class Change(NamedTuple):
    action: Literal["add", "update", "unchanged", "remove"]
    row: TableRow
    """As it is after the change."""
    was: Mapping[str, Any] = {}
    """The old values of the columns that an update sets. A conf among them may hold a secret."""


@contextmanager
def transaction(table: EditableTable, *, lock: bool) -> Iterator[Any]:
    with table.engine.begin() as connection:
        for statement in table.dialect.begin_editing(lock=lock):
            connection.exec_driver_sql(statement)
        if not sa.inspect(connection).has_table(name := table.definition.name):
            raise SourceError(
                f"there is no table {name}. Run `airflow-timetables init --conn-id {table.conn_id}`."
            )
        with edits_by(connection, table.person if lock else None):
            yield connection


def lacking(connection: Any, table: EditableTable, names: Sequence[str]) -> list[str]:
    """Those of these columns that the table does not have, as under an older schema."""
    present = {column["name"] for column in sa.inspect(connection).get_columns(table.definition.name)}
    return [name for name in names if name not in present]


def require_columns(connection: Any, table: EditableTable, names: Sequence[str]) -> None:
    for name in lacking(connection, table, names):
        raise SourceError(
            f"the table {table.definition.name} has no column {name}. "
            f"Run `airflow-timetables init --conn-id {table.conn_id}` to upgrade it."
        )


def read_owners(connection: Any, table: EditableTable) -> set[str | None]:
    return set(connection.scalars(sa.select(table.definition.c[table.owner_column]).distinct()))


def read_rows(connection: Any, table: EditableTable, owners: Collection[str | None]) -> Iterator[TableRow]:
    for row_id, owner, text, *values in select(connection, table, owners):
        if (when := table.stored_time(owner, as_text(text))) is not None:
            yield TableRow(owner or None, when, details(table, values), row_id)
    for row_id, owner, text, replaces, *values in select_replacing(connection, table, owners):
        assert isinstance(table, EventsTable)
        run_at, written = (table.stored_time(owner, as_text(one or "")) for one in (text, replaces))
        if written is not None and (run_at is not None or is_unset(text)):
            row = table.replacing_row(owner, written, run_at, details(table, values, "rule_id"))
            yield row._replace(id=row_id)


def select(connection: Any, table: EditableTable, owners: Collection[str | None] | None) -> list[Any]:
    """Each row's id, owner, time and other columns. With None for `owners`, everyone's rows."""
    columns = table.definition.c
    when = columns[table.when_column]
    query = _query(connection, table, owners, [when.name, *table.defaults]).where(when.is_not(None))
    if (is_replacing := _is_replacing(connection, table)) is not None:
        query = query.where(~is_replacing)
    return connection.execute(query.order_by(*[when] * (not table.has_ids), columns.id)).all()


def select_replacing(
    connection: Any, table: EditableTable, owners: Collection[str | None] | None
) -> list[Any]:
    """Likewise the rows that skip or move, with `REPLACING` after the time. The newest comes last."""
    if (is_replacing := _is_replacing(connection, table)) is None:
        return []
    query = _query(connection, table, owners, ["run_at", *REPLACING, *table.defaults])
    return connection.execute(query.where(is_replacing).order_by(table.definition.c.id)).all()


def _is_replacing(connection: Any, table: EditableTable) -> Any:
    """None for a table that can hold no such row."""
    if not isinstance(table, EventsTable) or lacking(connection, table, REPLACING):
        return None
    return (
        sa.func.coalesce(sa.func.length(sa.func.trim(sa.cast(table.definition.c.replaces, sa.Text))), 0) > 0
    )


def _query(
    connection: Any, table: EditableTable, owners: Collection[str | None] | None, names: Sequence[str]
) -> Any:
    columns = table.definition.c
    owner = columns[table.owner_column]
    # As text, because a table can hold what no driver loads, such as infinity.
    texts = (sa.cast(columns[name], sa.Text).label(f"{name}_text") for name in names)
    query = sa.select(columns.id, owner, *texts).order_by(owner)
    if owners is not None:
        wanted = set(map(table.identity, owners))
        spellings = [name for name in read_owners(connection, table) if table.identity(name) in wanted]
        query = query.where(owner.in_(spellings) | owner.is_(None) if "" in wanted else owner.in_(spellings))
    return query


def details(table: EditableTable, values: Sequence[str | None], *first: str) -> dict[str, Any]:
    """A value that cannot be read stays as it is. `first` names those that come before the usual ones."""
    found = dict(zip((*first, *table.defaults), values, strict=True))
    for column, value in found.items():
        with suppress(InvalidValue):
            found[column] = READERS[column](value or "")
    return found


def write(connection: Any, table: EditableTable, changes: Sequence[Change], feedback: Feedback) -> None:
    target = table.definition
    statements = {
        "add": target.insert(),
        "update": target.update().where(target.c.id == sa.bindparam("row_id")),
    }
    pending = sorted((change for change in changes if change.action != "unchanged"), key=_shape)
    for (action, columns, _), group in groupby(feedback.progress(pending, "Writing", len(pending)), _shape):
        while rows := [change.row for change in islice(group, _BATCH_ROWS)]:
            if action == "remove":
                connection.execute(target.delete().where(target.c.id.in_([row.id for row in rows])))
            elif action == "add" and table.dialect.insert_json:
                values = [_values(table, row, columns) for row in rows]
                statement = table.dialect.insert_json.format(table=target.name, columns=", ".join(values[0]))
                connection.execute(sa.text(statement), {"rows": json.dumps(values, ensure_ascii=False)})
            else:
                connection.execute(statements[action], [_values(table, row, columns) for row in rows])


def _values(table: EditableTable, row: TableRow, columns: Sequence[str]) -> dict[str, Any]:
    values = {name: row.details.get(name, row.when) for name in columns} if columns else dict(row.details)
    if values.get("conf"):
        values["conf"] = json.loads(values["conf"])
    if row.id is not None:
        return {"row_id": row.id, **values}
    # With every value bound, drivers send a batch as one statement.
    return {
        table.owner_column: row.owner,
        table.when_column: table.written(row.when),
        **table.defaults,
        **values,
    }


def _shape(change: Change) -> tuple[str, tuple[str, ...], bool]:
    return change.action, tuple(change.was), change.row.is_replacing
