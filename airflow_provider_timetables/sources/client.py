"""The one way to read a table. It owns the connection, the deadline, and the filter on `dag_id`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Generic, Protocol, TypeVar

import sqlalchemy as sa
from msgspec import json
from sqlalchemy.sql.expression import ColumnElement

from ..core.cached import cached_property
from ..core.frozen import Rows
from ..core.rules.conf import EMPTY_CONFS
from ..core.time.instants import Span
from .columns import FLAGS, effect_in_table, in_table
from .source import Access, Fetched, RawRow
from .sql.client import Client, Result
from .sql.database import Database
from .sql.dialects.base import Column, Converter
from .sql.drivers import DriverRow
from .sql.relation import Relation, Where


class Readable(Protocol):
    """What reading needs of a `TableSource`, where each member is explained."""

    @property
    def table(self) -> str: ...
    @property
    def sql(self) -> str | None: ...
    @property
    def columns(self) -> Mapping[str, str]: ...
    @property
    def where(self) -> Mapping[str, object]: ...
    @property
    def timeout(self) -> float: ...
    @property
    def required(self) -> Sequence[str]: ...
    @property
    def optional(self) -> Sequence[str]: ...
    @property
    def details(self) -> Sequence[str]: ...
    @property
    def headings(self) -> Mapping[str, str]: ...
    @property
    def read_wherever_set(self) -> str: ...
    @property
    def unowned_rows_apply(self) -> bool: ...

    def owner(self, dag_id: str) -> str: ...

    def time_columns(self) -> Sequence[str]: ...

    def condense(self, records: Iterable[RawRow]) -> Rows: ...

    def check_size(self, rows: int) -> None: ...

    def whole(self, table: Table, owners: Collection[str] | None, near: Span | None) -> Fetched: ...

    def for_parse(self, table: Table, owner: str | None, near: Span | None) -> Fetched: ...


OwnSource = TypeVar("OwnSource", bound=Readable)


class TableClient(Client):
    def ask(self, source: OwnSource, question: Callable[[Table[OwnSource]], Result]) -> Result:
        return self.call(source.timeout, lambda database: question(Table(source, database)))

    def rows(self, source: Readable, dag_id: str, near: Span | None = None) -> Rows:
        """What a parse of that DAG would read now."""
        owner = source.owner(dag_id)
        rows = self.ask(source, lambda table: table.whole([owner], near)).rows_for(owner)
        assert rows is not None
        return rows

    def records(
        self, source: Readable, dag_id: str, window: Span | None = None, extra: Sequence[str] = ()
    ) -> list[RawRow]:
        return self.ask(source, lambda table: list(table.records([source.owner(dag_id)], window, extra)))

    def access(self, source: Readable) -> Access:
        """For one read, after which the connection is closed."""

        def fetch(owner: str | None, near: Span | None) -> Fetched:
            with closing(self):
                return self.ask(source, lambda table: source.for_parse(table, owner, near))

        database = self.database()
        return Access(fetch, database.place, database.free_to_poll)


class Table(Relation, Generic[OwnSource]):
    """A source's table, view or query as it is now. `owners` are DAG ids, and None stands for all."""

    def __init__(self, source: OwnSource, database: Database) -> None:
        super().__init__(database, source.table, source.sql, source.where)
        self.source = source
        self.owner_column = self.find("dag_id")

    def whole(self, owners: Collection[str] | None, near: Span | None) -> Fetched:
        return self.source.whole(self, owners, near)

    def fetched(self, by_owner: Mapping[str | None, Rows], owners: Collection[str] | None) -> Fetched:
        """Rows that belong to no DAG are kept once, however many DAGs they count for."""
        empty = self.source.condense(())
        shared = (
            by_owner.get(None, empty) if self.source.unowned_rows_apply or not self.owner_column else empty
        )
        if not self.owner_column:
            return Fetched(shared)
        wanted = filter(None, by_owner) if owners is None else owners
        return Fetched(shared, {owner: by_owner.get(owner, empty) for owner in wanted}, owners is None)

    def records(
        self,
        owners: Collection[str] | None,
        window: Span | None = None,
        extra: Sequence[str] = (),
        only: Where = (),
    ) -> Iterator[RawRow]:
        """The rows as they are, disabled ones too. `extra` names more columns to give where present."""
        source, dialect = self.source, self.dialect
        columns = {name: self.column(name) for name in source.required}
        columns |= self.optional | {name: found for name in extra if (found := self.find(name))}
        values, converters = [], dict[str, Converter]()
        for name, column in columns.items():
            if name == "dag_id":
                values.append(dialect.as_text(column.sql))
                converters[name] = _owner if dialect.first_class else _padded_owner
            elif name == "conf" and dialect.first_class:
                # Some drivers decode JSON, and could then not tell the text "{}" from the object.
                values.append(dialect.as_text(column.sql))
            elif column.kind == "flag" and name in FLAGS:
                values.append(dialect.is_true(column.sql))
                converters[name] = bool
            else:
                loader = dialect.loader(column.sql, column.kind, name)
                values.append(loader.sql)
                if loader.convert:
                    converters[name] = loader.convert
        # The database may compare without regard to letter case.
        wanted = None if owners is None or not self.owner_column else {*owners, None}
        for batch in self._limited(values, [*self.conditions(owners, window), *only]):
            for row in batch:
                record = dict(zip(columns, row, strict=True))
                for name, convert in converters.items():
                    if record[name] is not None:
                        record[name] = convert(record[name])
                if wanted is None or record["dag_id"] in wanted:
                    yield record

    def column(self, standard_name: str) -> Column:
        source = self.source
        name = source.columns.get(standard_name, standard_name)
        if name == standard_name and source.sql and len(source.required) == len(self.columns) == 1:
            return next(iter(self.columns.values()))
        return self.require(name)

    @cached_property
    def optional(self) -> dict[str, Column]:
        """The optional columns that it has, by their standard names."""
        source, found = self.source, {}
        free = self._other_than(map(self.column, source.required))
        # A flag that `where` filters on has values of the user's own, which need not be true or false.
        undecided = self._other_than(map(self.require, source.where))
        for name in source.optional:
            if (column := self.find(name)) and column.sql.name not in free:
                continue
            if name == "holiday" and column and column.kind != "flag":
                # It holds names in some tables and flags in others, so each value must say which.
                found["holiday_or_name"], column = column, None
            if column is None and name in source.headings and name not in ("dag_id", "label"):
                names = [one for one in free if name not in FLAGS or one in undecided]
                column = self.columns.get(in_table(names, source.headings[name]) or "")
            if column:
                found[name] = column
        return found

    def unread(self, owners: Collection[str]) -> list[str]:
        """The columns that are not read, although their names and values suggest that they matter."""
        source = self.source
        read = [*map(self.column, source.required), *self.optional.values()]
        names = self._other_than([*read, *map(self.find, (*source.details, *source.where))])
        effects = {name: how for name in names if (how := effect_in_table(name, source.headings))}
        found = []
        for name, how in effects.items():
            text = self.dialect.as_text(self.columns[name].sql)
            [[(least, most)]] = self.batches([sa.func.min(text), sa.func.max(text)], self.conditions(owners))
            if least != most or (how == "alters" and most):
                found.append(name)
        return found

    def _other_than(self, columns: Iterable[Column | None]) -> list[str]:
        taken = {column.sql.name for column in columns if column}
        return [name for name in self.columns if name not in taken]

    def conditions(self, owners: Collection[str] | None, window: Span | None = None) -> list[ColumnElement]:
        conditions = []
        if (owner := self.owner_column) and owners is not None:
            conditions.append(self.one_of(owner, owners))
            if self.source.unowned_rows_apply:
                conditions[0] |= owner.sql.is_(None) | self.one_of(owner, [""])
        if window and (names := self.source.time_columns()):
            inside = sa.or_(*(self.around(self.column(name), *window) for name in names))
            conditions.append(self.or_always_read(inside))
        return conditions

    def or_always_read(self, *conditions: ColumnElement) -> ColumnElement[bool]:
        column = self.optional.get(self.source.read_wherever_set)
        return sa.or_(sa.and_(*conditions), *([column.sql.is_not(None)] if column else []))

    def marked(self, name: ColumnElement | None, conf: Column | None) -> ColumnElement:
        """The name behind a "+" for a row that has a conf, and behind a "-" for one that has none."""
        mark: ColumnElement = sa.literal_column("'-'", sa.Text)
        if conf:
            has_conf = self.dialect.as_text(conf.sql).not_in(
                [sa.literal_column(f"'{one}'") for one in EMPTY_CONFS]
            )
            mark = sa.case((has_conf, sa.literal_column("'+'", sa.Text)), else_=mark)
        return mark if name is None else mark.concat(name)

    def numbers_by(
        self, name: ColumnElement, number: ColumnElement, conditions: Where
    ) -> dict[str | None, list[int]]:
        """Each row's number, under its name. One text for each name is far quicker to fetch than rows."""
        grouped: dict[str | None, list[int]] = defaultdict(list)
        if (joined := self.dialect.joined(number)) is None:
            for batch in self._limited([name, number], conditions):
                for key, value in batch:
                    grouped[key].append(value)
            return grouped
        grouped |= {
            key: json.decode(f"[{text}]") for key, text in self.grouped([name, joined], conditions, by=1)
        }
        self.source.check_size(sum(map(len, grouped.values())))
        return grouped

    def _limited(self, values: Sequence[ColumnElement], conditions: Where) -> Iterator[Sequence[DriverRow]]:
        seen = 0
        for batch in self.batches(values, conditions):
            seen += len(batch)
            self.source.check_size(seen)
            yield batch


def _owner(value: str) -> str | None:
    return value or None


def _padded_owner(value: object) -> str | None:
    return str(value).rstrip() or None
