"""The status writer's side of a Connection: one kept connection to read, and one to write."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, cast

import sqlalchemy as sa

from ..core.time.instants import Instant, Span
from ..errors import SourceError, SourceUnavailable
from ..reports.status_table import MOMENTS, NAME, StatusRow, StatusTable, deployment
from ..sources.client import Table, TableClient
from ..sources.table import Record, TableSource
from ..sql.client import Result
from ..sql.database import Database
from ..sql.deadline import NoAnswer
from ..sql.dialects import Dialect
from ..sql.relation import Checksums
from ..timetables.boundary import now

# Each transaction is short, so that a user's own statement never waits long behind it.
ROWS_PER_WRITE = 1000

_COLUMNS = (*StatusRow._fields, "updated_at")
_TABLE = sa.table(NAME, *map(sa.column, _COLUMNS))


class NotWritable(SourceError):
    """The database answers, and refuses the change."""


class StatusStore:
    """Every call has a deadline. For one thread."""

    def __init__(self, conn_id: str, team: str | None) -> None:
        self.timeout = 10.0
        self.writes = 0
        """How many changes it has tried to make."""
        self._client = TableClient(conn_id, team)
        self._writer: tuple[Database, Any] | None = None

    def is_ready(self) -> bool:
        """Whether the status table is there and, as far as can be told without trying, may be written."""
        return self._call(lambda database: database.may_read(NAME) and database.may_write(NAME))

    def data_version(self) -> int | None:
        return self._call(Database.data_version)

    def checksums(self, source: TableSource) -> Checksums:
        def ask(table: Table) -> Checksums:
            details = map(table.find, source.details)
            return table.checksums([*map(table.column, source.required), *table.optional.values(), *details])

        return self._ask(source, ask)

    def status_checksums(self, dag_id: str | None = None) -> Checksums:
        def ask(database: Database) -> Checksums:
            table = StatusTable(database)
            own = [] if dag_id is None else [table.one_of(table.require("dag_id"), [dag_id])]
            return table.checksums([table.require("status_key"), table.require("state")], own)

        return self._call(ask)

    def records(self, source: TableSource, owner: str, window: Span | None) -> list[Record]:
        return self._ask(source, lambda table: list(table.records([owner], window, source.details)))

    def status(
        self, dag_id: str, window: Span | None, *, only: Collection[str] = (), without: Collection[str] = ()
    ) -> list[StatusRow]:
        """`only` and `without` name sources, and mean this deployment's rows for them."""
        me = deployment()

        def ask(database: Database) -> list[StatusRow]:
            table = StatusTable(database)
            conditions = [table.written_by(me, only)] if only else []
            conditions += [~table.written_by(me, without)] if without else []
            return table.rows(dag_id, window, only=conditions)

        return self._call(ask)

    def storable(self) -> tuple[Instant, Instant]:
        return self._call(lambda database: database.dialect.storable)

    def write(self, rows: Collection[StatusRow], gone: Collection[str]) -> None:
        # In key order, so that two watchers cannot each hold a row that the other waits for.
        for chunk in _chunks(sorted(rows, key=lambda row: row.status_key)):
            self._change(
                lambda dialect, rows=chunk: (dialect.upsert(_TABLE, "status_key"), _values(dialect, rows))
            )
        for chunk in _chunks(sorted(gone)):
            self._change(lambda _, keys=chunk: (_TABLE.delete().where(_TABLE.c.status_key.in_(keys)),))

    def try_writing(self) -> None:
        """Raises `NotWritable` for a right that is lacking, and changes nothing."""
        never = sa.text("1 = 0")
        for statement in (
            _TABLE.insert().from_select(_COLUMNS, sa.select(_TABLE).where(never)),
            _TABLE.update().where(never).values(state=_TABLE.c.state),
            _TABLE.delete().where(never),
        ):
            self._change(lambda _, statement=statement: (statement,))

    def close(self) -> None:
        self._client.close()
        self._drop_writer()

    def _ask(self, source: TableSource, question: Callable[[Table], Result]) -> Result:
        return self._call(lambda database: question(Table(source, database)))

    def _call(self, work: Callable[[Database], Result]) -> Result:
        try:
            return self._client.call(self.timeout, work)
        except NoAnswer:
            # Closing a connection that hangs could hang too. It goes with the call that holds it.
            self._writer = None
            raise

    def _change(self, statement: Callable[..., tuple[Any, ...]]) -> None:
        def change(database: Database) -> None:
            if self._writer is None or self._writer[0] is not database:
                self._drop_writer()
                self._writer = database, database.engine()
            try:
                with self._writer[1].begin() as connection:
                    connection.execute(*statement(database.dialect))
            except sa.exc.DBAPIError as error:
                refused = database.dialect.is_fault_of_query(cast(Exception, error.orig))
                raise (NotWritable if refused else SourceUnavailable)(f"{database.cause(error)}.") from None

        self.writes += 1
        self._call(change)

    def _drop_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            with suppress(Exception):
                writer[1].dispose()


def _chunks(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[at : at + ROWS_PER_WRITE] for at in range(0, len(items), ROWS_PER_WRITE)]


def _values(dialect: Dialect, rows: Sequence[StatusRow]) -> list[dict[str, Any]]:
    values = [row._asdict() | {"updated_at": now()} for row in rows]
    for row in values:
        row |= {
            name: dialect.written(row[name]) for name in (*MOMENTS, "updated_at") if row[name] is not None
        }
    return values
