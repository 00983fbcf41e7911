"""Reading and writing a table in one transaction, so that an edit happens wholly or not at all."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

import msgspec
import sqlalchemy as sa
from sqlalchemy.engine import Connection, Row
from sqlalchemy.sql import ColumnElement, Select

from ..core.sequences import batched
from ..core.time.instants import DAY, EARLIEST, LATEST
from ..core.time.stamps import as_text, is_unset
from ..errors import InvalidValue, SourceError
from ..sources.sql.history import edits_by
from .editable import REPLACING, EditableTable, TableRow
from .inputs import READERS, SILENT, Feedback, Value
from .standard_tables import EventsTable, HolidaysTable

BATCH_ROWS = 2_000
SINCE_SCHEMA_3 = ("name", "weeks")


Action = Literal["add", "update", "unchanged", "remove"]
RowTexts = dict[str, str | None]
"""Each column of a stored row, as the database writes it."""


class RowWrite(NamedTuple):
    action: Action
    row: TableRow
    """As it is after the change."""
    was: Mapping[str, Value] = {}
    """The old values of the columns that an update sets. A conf among them may hold a secret."""


@contextmanager
def transaction(table: EditableTable, writer: str | None = None) -> Iterator[Connection]:
    """With the person who writes, it has the lock that edits share."""
    with table.engine.begin() as connection:
        table.dialect.begin(connection, lock=writer is not None)
        _require_table(connection, table)
        with edits_by(connection, writer):
            yield connection


def _require_table(connection: Connection, table: EditableTable) -> None:
    if not sa.inspect(connection).has_table(name := table.definition.name):
        raise SourceError(
            f"there is no table {name}. Run `airflow-timetables init --conn-id {table.conn_id}`."
        )


def lock_rows(connection: Connection, table: EditableTable, condition: ColumnElement[bool]) -> None:
    """Holds the owner's rows against plain SQL, which does not wait for the lock that edits share."""
    columns = table.definition.c
    own = columns[table.owner_column] == table.owner
    connection.execute(sa.select(columns.id).where(own, condition).with_for_update())


def newest_ids(connection: Connection, table: EditableTable, rows: Iterable[TableRow]) -> list[int]:
    """Those of rows which have just been added."""
    columns, found = table.definition.c, list[int]()
    kinds = Counter(
        (row.owner, "replaces" if row.is_replacing else table.when_column, row.when) for row in rows
    )
    for (owner, column, when), number in kinds.items():
        same = (columns[table.owner_column] == owner) & (columns[column] == _as_written(table, when))
        found += connection.scalars(
            sa.select(columns.id).where(same).order_by(columns.id.desc()).limit(number)
        )
    return found


def rows_by_id(
    connection: Connection, table: EditableTable, ids: Collection[int], *, lock: bool = False
) -> dict[int, RowTexts]:
    """Whoever's they are."""
    names = [name for name in _column_types(connection, table) if name in table.definition.c]
    query = _query(connection, table, None, names).where(table.definition.c.id.in_(ids))
    found = connection.execute(query.with_for_update() if lock else query)
    return {row_id: dict(zip(names, texts, strict=True)) for row_id, _, *texts in found}


def _as_written(table: EditableTable, when: int) -> ColumnElement[None]:
    return sa.bindparam(None, table.written(when), sa.types.NullType())


def _lacking(connection: Connection, table: EditableTable, names: Sequence[str]) -> list[str]:
    """Those of these columns that the table does not have, as under an older schema."""
    present = _column_types(connection, table)
    return [name for name in names if name not in present]


def _column_types(connection: Connection, table: EditableTable) -> dict[str, object]:
    return {one["name"]: one["type"] for one in sa.inspect(connection).get_columns(table.definition.name)}


def require_columns(connection: Connection, table: EditableTable, names: Sequence[str]) -> None:
    for name in _lacking(connection, table, names):
        raise SourceError(
            f"the table {table.definition.name} has no column {name}. "
            f"Run `airflow-timetables init --conn-id {table.conn_id}` to upgrade it."
        )


def read_owners(connection: Connection, table: EditableTable) -> set[str | None]:
    return set(connection.scalars(sa.select(table.definition.c[table.owner_column]).distinct()))


def read_rows(
    connection: Connection, table: EditableTable, owners: Collection[str | None], near: Collection[int] = ()
) -> Iterator[TableRow]:
    """Events outside the times of `near` may be left out, but none that skips or moves."""
    query = plain_rows(connection, table, owners).where(*_around(connection, table, near))
    for row_id, owner, text, *values in connection.execute(query).all():
        if (when := table.stored_time(owner, as_text(text))) is not None:
            yield TableRow(owner or None, when, details(table, values), row_id)
    for row_id, owner, text, replaces, *values in select_replacing(connection, table, owners):
        assert isinstance(table, EventsTable)
        run_at, written = (table.stored_time(owner, as_text(one or "")) for one in (text, replaces))
        if written is not None and (run_at is not None or is_unset(text)):
            row = table.replacing_row(owner, written, run_at, details(table, values, "rule_id"))
            yield row._replace(id=row_id)


def _around(
    connection: Connection, table: EditableTable, times: Collection[int]
) -> list[ColumnElement[bool]]:
    """No condition where times are text, which may be in any spelling."""
    if not (times and isinstance(table, EventsTable)):
        return []
    if not isinstance(_column_types(connection, table).get(table.when_column), sa.DateTime):
        return []
    # A column that has no zone is read in the DAG's.
    first, last = max(min(times) - DAY, EARLIEST), min(max(times) + DAY, LATEST)
    return [
        table.definition.c[table.when_column].between(_as_written(table, first), _as_written(table, last))
    ]


def plain_rows(connection: Connection, table: EditableTable, owners: Collection[str | None] | None) -> Select:
    """A query for each row's id, owner, time and other columns. With None for `owners`, everyone's rows."""
    columns = table.definition.c
    when = columns[table.when_column]
    query = _query(connection, table, owners, [when.name, *table.defaults]).where(when.is_not(None))
    if (is_replacing := _is_replacing(connection, table)) is not None:
        query = query.where(~is_replacing)
    return query.order_by(*[when] * (not table.has_ids), columns.id)


def whole_rows(
    connection: Connection, table: EditableTable, owners: Collection[str | None] | None, *, named: bool
) -> Iterator[tuple[int, str | None, RowTexts]]:
    """The id, the owner and the text of each other column, for the rows with a name or those without."""
    columns = table.definition.c
    names = [name for name in columns.keys() if name not in ("id", table.owner_column)]  # noqa: SIM118
    _require_table(connection, table)
    require_columns(connection, table, names)
    has_name = sa.func.coalesce(sa.func.length(sa.func.trim(columns["name"])), 0) > 0
    query = _query(connection, table, owners, names).where(has_name if named else ~has_name)
    for row_id, owner, *texts in connection.execute(query.order_by(columns.id)).all():
        yield row_id, owner or None, dict(zip(names, texts, strict=True))


def count(connection: Connection, query: Select) -> int:
    return connection.execute(
        sa.select(sa.func.count()).select_from(query.order_by(None).subquery())
    ).scalar_one()


@contextmanager
def streamed(connection: Connection, query: Select) -> Iterator[Iterator[Row]]:
    """The server keeps the rows until they are asked for. Meanwhile the connection takes no other query."""
    with closing(connection.execute(query.execution_options(stream_results=True))) as result:
        yield chain.from_iterable(result.partitions(BATCH_ROWS))


def select_replacing(
    connection: Connection, table: EditableTable, owners: Collection[str | None] | None
) -> Sequence[Row]:
    """Likewise the rows that skip or move, with `REPLACING` after the time. The newest comes last."""
    if (is_replacing := _is_replacing(connection, table)) is None:
        return []
    query = _query(connection, table, owners, ["run_at", *REPLACING, *table.defaults])
    # It lets the index be used.
    is_set = table.definition.c.replaces.is_not(None)
    return connection.execute(query.where(is_set, is_replacing).order_by(table.definition.c.id)).all()


def _is_replacing(connection: Connection, table: EditableTable) -> ColumnElement[bool] | None:
    """None for a table that can hold no such row."""
    if not isinstance(table, EventsTable) or _lacking(connection, table, REPLACING):
        return None
    return (
        sa.func.coalesce(sa.func.length(sa.func.trim(sa.cast(table.definition.c.replaces, sa.Text))), 0) > 0
    )


def _query(
    connection: Connection, table: EditableTable, owners: Collection[str | None] | None, names: Sequence[str]
) -> Select:
    columns = table.definition.c
    owner = columns[table.owner_column]
    # As text, because a table can hold what no driver loads, such as infinity.
    lacking = _lacking(connection, table, SINCE_SCHEMA_3) if set(names) & set(SINCE_SCHEMA_3) else []
    values = (sa.null() if name in lacking else columns[name] for name in names)
    texts = (sa.cast(value, sa.Text).label(f"{name}_text") for name, value in zip(names, values, strict=True))
    query = sa.select(columns.id, owner, *texts).order_by(owner)
    if owners is not None:
        wanted = set(map(table.identity, owners))
        known = read_owners(connection, table) if isinstance(table, HolidaysTable) else wanted
        spellings = [name for name in known if table.identity(name) in wanted]
        query = query.where(owner.in_(spellings) | owner.is_(None) if "" in wanted else owner.in_(spellings))
    return query


def details(table: EditableTable, values: Sequence[str | None], *first: str) -> dict[str, Value]:
    """`first` names those that come before the usual ones."""
    names = (*first, *table.defaults)
    return dict(zip(names, map(stored_value, names, values), strict=True))


def stored_value(column: str, text: str | None) -> Value:
    """A value that cannot be read stays as it is."""
    try:
        return READERS[column](text or "")
    except InvalidValue:
        return text


def write(
    connection: Connection, table: EditableTable, changes: Sequence[RowWrite], feedback: Feedback = SILENT
) -> None:
    lacking = [name for name in _lacking(connection, table, SINCE_SCHEMA_3) if name in table.defaults]
    require_columns(
        connection, table, [name for name in lacking if any(one.row.details.get(name) for one in changes)]
    )
    # Changes of one shape can share a statement.
    shapes = defaultdict(list)
    for action, row, was in changes:
        if action != "unchanged":
            shapes[action, tuple(was), row.is_replacing].append(row)
    pending = [row for shape in sorted(shapes) for row in shapes[shape]]
    rest, target = iter(feedback.progress(pending, "Writing", len(pending))), table.definition
    for (action, columns, _), group in sorted(shapes.items()):
        for rows in batched(islice(rest, len(group)), BATCH_ROWS):
            if action == "add":
                _insert(connection, table, rows, lacking)
            elif action == "remove":
                connection.execute(target.delete().where(target.c.id.in_([row.id for row in rows])))
            else:
                values = [
                    {"row_id": row.id, **{name: row.details.get(name, row.when) for name in columns}}
                    for row in rows
                ]
                statement = target.update().where(target.c.id == sa.bindparam("row_id"))
                connection.execute(statement, _with_conf(values, json.loads))
    # Lets the progress bar end.
    next(rest, None)


def _insert(
    connection: Connection, table: EditableTable, rows: Sequence[TableRow], lacking: Sequence[str]
) -> None:
    owner, when, written, defaults = table.owner_column, table.when_column, table.written, table.defaults
    # With every value bound, drivers send a batch as one statement.
    values = [{owner: row.owner, when: written(row.when), **defaults, **row.details} for row in rows]
    for name in lacking:
        for one in values:
            del one[name]
    if template := table.dialect.insert_json:
        statement = template.format(table=table.definition.name, columns=", ".join(values[0]))
        text = msgspec.json.encode(_with_conf(values, msgspec.Raw)).decode()
        connection.execute(sa.text(statement), {"rows": text})
    else:
        connection.execute(table.definition.insert(), _with_conf(values, json.loads))


def _with_conf(values: list[dict[str, Any]], convert: Callable[[str], object]) -> list[dict[str, Any]]:
    for row in values:
        if row.get("conf"):
            row["conf"] = convert(row["conf"])
    return values
