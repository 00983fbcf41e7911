"""A standard table inside one transaction, so that an edit happens wholly or not at all."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby, islice
from typing import Any

import sqlalchemy as sa

from ..core.time.stamps import as_text
from ..errors import InvalidValue, SourceError
from .changes import Change
from .entries import Progress
from .fields import READERS
from .kinds import Kind, Row

_BATCH_ROWS = 1_000


@contextmanager
def open_store(engine: Any, kind: Kind, conn_id: str, *, lock: bool) -> Iterator[Store]:
    with engine.begin() as connection:
        for statement in kind.dialect.begin_editing(lock=lock):
            connection.exec_driver_sql(statement)
        if not sa.inspect(connection).has_table(kind.table.name):
            raise SourceError(
                f"there is no table {kind.table.name}. Run `airflow-timetables init --conn-id {conn_id}`."
            )
        yield Store(connection, kind)


class Store:
    def __init__(self, connection: Any, kind: Kind) -> None:
        self._connection = connection
        self._kind = kind
        self._table = kind.table

    def rows(self, owners: Collection[str | None]) -> Iterator[Row]:
        for row_id, owner, text, details in self._select(owners):
            if (when := self._kind.stored_time(owner, text)) is not None:
                yield Row(owner, when, details, row_id)

    def owners(self) -> set[str | None]:
        return set(self._connection.scalars(sa.select(self._table.c[self._kind.owner_column]).distinct()))

    def count(self) -> int:
        owned = self._owned([self._kind.owner] if self._kind.owner else None)
        return self._connection.scalar(sa.select(sa.func.count()).select_from(self._table).where(owned))

    def export(self) -> Iterator[dict[str, Any]]:
        """Rows that cannot be read are given too, as they are."""
        kind = self._kind
        for _, owner, text, details in self._select([kind.owner] if kind.owner else None):
            yield {kind.owner_column: owner, kind.when_column: kind.exported(text), **details}

    def apply(self, changes: Sequence[Change], progress: Progress) -> None:
        table = self._table
        this_row = table.c.id == sa.bindparam("row_id")
        statements = {"add": table.insert(), "update": table.update().where(this_row)}
        pending = sorted((change for change in changes if change.action != "unchanged"), key=_shape)
        for (action, columns), group in groupby(progress(pending, "Writing", len(pending)), _shape):
            while rows := [change.row for change in islice(group, _BATCH_ROWS)]:
                if action == "remove":
                    self._connection.execute(table.delete().where(table.c.id.in_([row.id for row in rows])))
                else:
                    self._connection.execute(statements[action], [self._values(row, columns) for row in rows])

    def _owned(self, owners: Collection[str | None] | None) -> Any:
        if owners is None:
            return sa.true()
        identity, column = self._kind.identity, self._table.c[self._kind.owner_column]
        wanted = set(map(identity, owners))
        spellings = [name for name in self.owners() if name is not None and identity(name) in wanted]
        return column.in_(spellings) | column.is_(None) if "" in wanted else column.in_(spellings)

    def _values(self, row: Row, columns: Sequence[str]) -> dict[str, Any]:
        kind, values = self._kind, {name: row.details[name] for name in columns or row.details}
        if values.get("conf"):
            values["conf"] = json.loads(values["conf"])
        if row.id is not None:
            return {"row_id": row.id, **values}
        # With every value bound, drivers send a batch as one statement.
        return {
            kind.owner_column: row.owner,
            kind.when_column: kind.written(row.when),
            **kind.defaults,
            **values,
        }

    def _select(
        self, owners: Collection[str | None] | None
    ) -> Iterator[tuple[int, Any, str, dict[str, Any]]]:
        kind, columns = self._kind, self._table.c
        owner, when = columns[kind.owner_column], columns[kind.when_column]
        # As text, because a table can hold what no driver loads, such as infinity.
        texts = (
            sa.cast(column, sa.Text).label(f"{column.name}_text")
            for column in (when, *(columns[name] for name in kind.defaults))
        )
        query = sa.select(columns.id, owner, *texts).where(self._owned(owners))
        for row_id, name, time, *values in self._connection.execute(query.order_by(owner, when, columns.id)):
            details = dict(zip(kind.defaults, values, strict=True))
            for column, value in details.items():
                with suppress(InvalidValue):
                    details[column] = READERS[column](value or "")
            yield row_id, name or None, as_text(time), details


def _shape(change: Change) -> tuple[str, tuple[str, ...]]:
    return change.action, change.columns
