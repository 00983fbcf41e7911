"""A source's table as it is now: which columns it has, and the rows of some DAGs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import sqlalchemy as sa
from sqlalchemy.sql.expression import ColumnElement

from ..core.cached import cached_property
from ..core.frozen import Rows
from ..core.sequences import grouped
from ..core.time.instants import Span
from .columns import FLAGS, effect_in_table, in_table
from .source import Fetched, RawRow
from .sql.database import Database
from .sql.dialects.base import Column, Converter
from .sql.drivers import DriverRow
from .sql.relation import Checksums, Relation, Where
from .table import TableSource, check_size


class OpenTable(Relation):
    """A source's table, view or query as it is now. `owners` are DAG ids, and None stands for all."""

    def __init__(self, source: TableSource, database: Database) -> None:
        super().__init__(database, source.table, source.sql, source.where)
        self.source = source
        self.owner_column = self.find("dag_id")

    def read(self, owners: Collection[str] | None, window: Span | None = None) -> Fetched:
        """With a window, rows outside it may be left out."""
        for name in self.source.filter_columns():
            self.require(name)
        found = by_owner(self.records(owners, window, self.source.details))
        return self.fetched({owner: self.source.condense(rows) for owner, rows in found.items()}, owners)

    def fetched(self, rows: Mapping[str | None, Rows], owners: Collection[str] | None) -> Fetched:
        """Rows that belong to no DAG are kept once, however many DAGs they count for."""
        empty = self.source.condense(())
        shared = rows.get(None, empty) if self.source.unowned_rows_apply or not self.owner_column else empty
        if not self.owner_column:
            return Fetched(shared)
        wanted = filter(None, rows) if owners is None else owners
        return Fetched(shared, {owner: rows.get(owner, empty) for owner in wanted}, owners is None)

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
        for batch in self.limited(values, [*self.conditions(owners, window), *only]):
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

    @property
    def read_columns(self) -> list[Column]:
        source = self.source
        found = *map(self.column, source.required), *self.optional.values(), *map(self.find, source.details)
        return [column for column in found if column]

    def window_checksums(self, owners: Collection[str], window: Span) -> Checksums:
        """They change when the rows of these DAGs in that window do."""
        return self.checksums(self.read_columns, self.conditions(owners, window))

    def unread(self, owners: Collection[str]) -> list[str]:
        """The columns that are not read, although their names and values suggest that they matter."""
        source = self.source
        names = self._other_than([*self.read_columns, *map(self.find, source.where)])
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

    def limited(self, values: Sequence[ColumnElement], conditions: Where) -> Iterator[Sequence[DriverRow]]:
        seen = 0
        for batch in self.batches(values, conditions):
            seen += len(batch)
            check_size(seen)
            yield batch


def by_owner(records: Iterable[RawRow]) -> dict[str | None, list[RawRow]]:
    return grouped(records, lambda record: record.get("dag_id"))


def _owner(value: str) -> str | None:
    return value or None


def _padded_owner(value: object) -> str | None:
    return str(value).rstrip() or None
