"""The status writer's side of a Connection: one kept connection to read, and one to write."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import NamedTuple, TypeVar, cast

import sqlalchemy as sa
from sqlalchemy.engine import Engine
from sqlalchemy.sql.expression import Executable, TableClause

from ...clock import now
from ...core.sequences import batched
from ...core.time.instants import DAY, Span
from ...errors import SourceError, SourceUnavailable
from ...reports.status_table import (
    MOMENTS,
    NAME,
    StatusRow,
    StatusTable,
    deployment,
    source_key,
    status_columns,
)
from ...sources.open_table import OpenTable
from ...sources.sql.client import Result
from ...sources.sql.database import Database
from ...sources.sql.deadline import NoAnswer
from ...sources.sql.dialects.base import Dialect, Parameters
from ...sources.sql.relation import Checksums, Relation
from ...sources.table import RawRow, TableSource
from ...sources.table_client import TableClient
from .backlog import ALL_ROWS, BacklogStep
from .buckets import Buckets, Changes, literal, time_of

# Each transaction is short, so that a user's own statement never waits long behind it.
ROWS_PER_WRITE = 1000

Kept = TypeVar("Kept", bound=Relation)


class NotWritable(SourceError):
    """The database answers, and refuses the change."""


class Claim(NamedTuple):
    """What a status row says of who reads its table."""

    deployment: str | None
    event_table: str
    state: str


class StatusScan(NamedTuple):
    checksums: Checksums
    has_codes: bool


class StatusStore:
    """Every call has a deadline. For one thread."""

    def __init__(self, conn_id: str, team: str | None) -> None:
        self.timeout = 10.0
        self.has_codes = False
        """Whether `reason_code` is written, which tables from before schema 3 lack."""
        self.writes = 0
        """How many changes it has tried to make."""
        self._client = TableClient(conn_id, team)
        self._writer: tuple[Database, Engine] | None = None
        self._first_ids: dict[str, int | None] = {}
        self._tables: dict[tuple[str, Database], Relation] | None = None

    @contextmanager
    def columns_kept(self) -> Iterator[None]:
        """Meanwhile each table's columns are asked for once, however many DAGs it has."""
        self._tables = {}
        try:
            yield
        finally:
            self._tables = None

    def is_ready(self) -> bool:
        """Whether the status table is there and, as far as can be told without trying, may be written."""
        return self._call(lambda database: database.may_read(NAME) and database.may_write(NAME))

    def data_version(self) -> int | None:
        return self._call(Database.data_version)

    def checksums(self, source: TableSource, after_id: int | None = None) -> Checksums:
        def ask(table: OpenTable) -> Checksums:
            recent = [] if after_id is None else [table.require("id").sql > literal(after_id)]
            return table.checksums(table.read_columns, recent)

        return self._ask(source, ask)

    def newest_id(self, source: TableSource) -> int | None:
        """None if it has no rows, or their ids are no whole numbers."""

        def ask(table: OpenTable) -> int | None:
            if (column := table.find("id")) is None:
                return None
            query = table.select([column.sql], [column.sql.is_not(None)]).order_by(column.sql.desc()).limit(1)
            found = [value for batch in table.database.batches(query) for (value,) in batch]
            return found[0] if found and type(found[0]) is int else None

        newest = self._ask(source, ask)
        self._first_ids.setdefault(source_key(source), newest)
        return newest

    def has_many(self, source: TableSource, owner: str, most: int) -> tuple[bool, bool]:
        """Whether the owner has more rows than that, and whether they can be read a period at a time."""
        return self._ask(
            source,
            lambda table: (
                table.count(table.conditions([owner]), most + 1) > most,
                time_of(table) is not None,
            ),
        )

    def buckets(self, source: TableSource, owner: str, before: Buckets | None) -> tuple[Buckets, Changes]:
        """At first, the rows count as new that came after this store first saw the table."""
        known = before or Buckets(
            {}, newest_id=self._first_ids.get(source_key(source)) or self.newest_id(source)
        )
        return self._ask(source, lambda table: known.read(table, owner))

    def summary(self, dag_id: str) -> dict[Claim, int]:
        """How many status rows of each kind a DAG id has."""

        def ask(database: Database) -> dict[Claim, int]:
            table = self._status_table(database)
            names = [table.require(name).sql for name in Claim._fields]
            rows = table.grouped([*names, sa.func.count()], table.of_dag(dag_id), by=len(names))
            return {Claim(*kind): count for *kind, count in rows}

        return self._call(ask)

    def scan_status(self, dag_id: str | None = None) -> StatusScan:
        def ask(database: Database) -> StatusScan:
            table = self._status_table(database)
            compared = [table.require("status_key"), table.require("state")]
            return StatusScan(table.checksums(compared, table.of_dag(dag_id)), table.has_codes)

        return self._call(ask)

    def records(self, source: TableSource, owner: str, step: BacklogStep = ALL_ROWS) -> list[RawRow]:
        """Those of that step, and maybe others."""

        def ask(table: OpenTable) -> list[RawRow]:
            only = []
            if step.outside and step != ALL_ROWS and (at := time_of(table)) is not None:
                inside = at.between(literal(step.span.start + DAY), literal(step.span.end - DAY))
                only = [table.or_always_read(sa.func.coalesce(~inside, sa.true()))]
            return list(table.records([owner], step.window, source.details, only))

        return self._ask(source, ask)

    def status(
        self,
        dag_id: str,
        step: BacklogStep = ALL_ROWS,
        *,
        only: Collection[str] = (),
        without: Collection[str] = (),
    ) -> list[StatusRow]:
        """`only` and `without` name sources, and mean this deployment's rows for them."""
        me = deployment()

        def ask(database: Database) -> list[StatusRow]:
            table = self._status_table(database)
            conditions = [table.written_by(me, only)] if only else []
            conditions += [~table.written_by(me, without)] if without else []
            conditions += [table.require("run_at").sql.is_(None)] if step.outside and step != ALL_ROWS else []
            return table.rows(dag_id, step.window, only=conditions)

        return self._call(ask)

    def storable(self) -> Span:
        return self._client.database().dialect.storable

    def write(self, rows: Collection[StatusRow], gone: Collection[str]) -> None:
        if not (rows or gone):
            return
        table, dialect = _table(has_codes=self.has_codes), self._client.database().dialect
        # In key order, so that two watchers cannot each hold a row that the other waits for.
        for chunk in batched(sorted(rows, key=lambda row: row.status_key), ROWS_PER_WRITE):
            values = _values(chunk, dialect, has_codes=self.has_codes)
            self._change(*dialect.upsert(table, "status_key", values))
        for keys in batched(sorted(gone), ROWS_PER_WRITE):
            self._change(table.delete().where(table.c.status_key.in_(keys)))

    def try_writing(self) -> None:
        """Raises `NotWritable` for a right that is lacking, and changes nothing."""
        table, never = _table(has_codes=self.has_codes), sa.text("1 = 0")
        self._change(table.insert().from_select(table.c.keys(), sa.select(table).where(never)))
        self._change(table.update().where(never).values(state=table.c.state))
        self._change(table.delete().where(never))

    def close(self) -> None:
        self._client.close()
        self._drop_writer()

    def _ask(self, source: TableSource, question: Callable[[OpenTable], Result]) -> Result:
        return self._call(
            lambda database: question(self._kept(source.key, partial(OpenTable, source), database))
        )

    def _status_table(self, database: Database) -> StatusTable:
        return self._kept(NAME, StatusTable, database)

    def _kept(self, name: str, look_up: Callable[[Database], Kept], database: Database) -> Kept:
        tables = {} if self._tables is None else self._tables
        if (name, database) not in tables:
            tables[name, database] = look_up(database)
        return cast(Kept, tables[name, database])

    def _call(self, work: Callable[[Database], Result]) -> Result:
        try:
            return self._client.call(self.timeout, work)
        except NoAnswer:
            # Closing a connection that hangs could hang too. It goes with the call that holds it.
            self._writer = None
            raise

    def _change(self, statement: Executable, parameters: Parameters = ()) -> None:
        def change(database: Database) -> None:
            if self._writer is None or self._writer[0] is not database:
                self._drop_writer()
                self._writer = database, database.engine()
            try:
                with self._writer[1].begin() as connection:
                    connection.execute(statement, parameters or None)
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


@cache
def _table(*, has_codes: bool) -> TableClause:
    """The same object each time, so that SQLAlchemy compiles its statements once."""
    return sa.table(NAME, *map(sa.column, (*status_columns(has_codes=has_codes), "updated_at")))


def _values(rows: Sequence[StatusRow], dialect: Dialect, *, has_codes: bool) -> list[dict[str, object]]:
    written, names = cache(dialect.written), status_columns(has_codes=has_codes)
    updated = written(now())
    values: list[dict[str, object]] = [
        dict(zip(names, row, strict=False), updated_at=updated) for row in rows
    ]
    for row in values:
        row |= {name: written(at) for name in MOMENTS if isinstance(at := row[name], int)}
    return values
