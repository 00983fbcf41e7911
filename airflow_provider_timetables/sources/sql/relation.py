"""A table, view or query as it really is: which columns it has, and how to select from it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.sql import quoted_name
from sqlalchemy.sql.expression import BindParameter, ColumnElement, Select, TableClause, TextClause

from ...core.time.instants import DAY, Instant, to_datetime
from ...errors import SourceError, SourceUnavailable
from .database import Database
from .dialects.base import Column
from .drivers import DriverRow

_NAME_PART = re.compile(r'"((?:[^"]|"")+)"|`([^`]+)`|([^.]+)')

Where = Sequence[ColumnElement]
Checksums = dict[str | None, int]
"""By dag_id. Rows that have no such column are under None."""


def _table_clause(name: str) -> TableClause:
    """Takes "name" or "schema.name", where either part may be in quotes."""
    parts = [
        bare.strip() or quoted_name(double.replace('""', '"') or back, quote=True)
        for double, back, bare in _NAME_PART.findall(name)
    ]
    if len(parts) > 2:
        # A catalog and a schema go in as one name, which SQLAlchemy must not quote again.
        # BigQuery's projects have hyphens, which need no quotes there.
        if not all(re.fullmatch(r"\w+(-\w+)*", part) for part in parts[:-1]):
            raise SourceError(f"the name {name!r} has too many parts to quote. Use sql= instead.")
        parts = [quoted_name(".".join(parts[:-1]), quote=False), parts[-1]]
    return sa.table(parts[-1], schema=parts[0] if len(parts) == 2 else None)


def _query_clause(sql: str) -> TextClause:
    # A colon would start a parameter, and a comment on the last line would swallow the closing bracket.
    body = re.sub(r";\s*(--[^\n']*\s*)*\Z", "", sql).replace(":", r"\:")
    return sa.text(f"(\n{body}\n) source_rows")


def _no_rows(clause: TableClause | TextClause) -> Select:
    return sa.select(sa.text("*")).select_from(clause).where(sa.text("1 = 0"))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Relation:
    def __init__(self, database: Database, table: str, sql: str | None, where: Mapping[str, object]) -> None:
        self.database = database
        self.dialect = database.dialect
        try:
            self._probe(_query_clause(sql) if sql else _table_clause(table))
        except SourceUnavailable:
            raise
        except SourceError as error:
            # Postgres folds a name that was not quoted in CREATE TABLE to lower case.
            if sql or table == table.lower() or '"' in table:
                raise
            try:
                self._probe(_table_clause(table.lower()))
            except SourceError:
                raise error from None
        if self.dialect.guesses_quotes:
            self._check_quotes()
        self._filters = [self._matches(self.require(name), value) for name, value in where.items()]

    def _probe(self, clause: TableClause | TextClause) -> None:
        found = self.database.columns(_no_rows(clause))
        self.clause = clause
        self.columns = {name: Column(sa.column(quoted_name(name, quote=True)), kind) for name, kind in found}

    def _check_quotes(self) -> None:
        """Where double quotes make text, a filter on "dag_id" would match nothing, and say nothing."""
        nothing = _no_rows(self.clause)
        try:
            self.database.columns(sa.select(sa.text("*")).select_from(nothing.subquery("Quoted Name")))
        except SourceError as error:
            raise type(error)(
                "the database may not take names in double quotes. If so, install its SQLAlchemy dialect, "
                f"or use a Connection of type 'odbc'. It said: {error}"
            ) from None

    def find(self, name: str) -> Column | None:
        """The column of that name, in any letter case."""
        if name in self.columns:
            return self.columns[name]
        wanted = name.strip('"').lower()
        matches = [actual for actual in self.columns if actual.strip().lower() == wanted]
        if len(matches) > 1:
            raise SourceError(f"the columns {matches} could each be {name!r}. Rename one, or use sql=.")
        return self.columns[matches[0]] if matches else None

    def require(self, name: str) -> Column:
        if column := self.find(name):
            return column
        raise SourceError(f"there is no column {name!r}. Name one of {', '.join(map(repr, self.columns))}.")

    def count(self, conditions: Where, most: int) -> int:
        """The number of rows, counted no further than `most`."""
        rows = self.select([sa.literal_column("1").label("one")], conditions).limit(most).subquery()
        [[(count,)]] = self.database.batches(sa.select(sa.func.count()).select_from(rows))
        return count

    def checksums(self, columns: Sequence[Column], conditions: Where = ()) -> Checksums:
        """Tells whose rows have changed without fetching them. They compare within one process only."""
        return {owner or None: _checksum(*totals) for owner, *totals in self.totals(columns, conditions)}

    def totals(self, columns: Sequence[Column], conditions: Where) -> list[DriverRow]:
        """Each dag_id, with the number of its rows and the dialect's checksum of these columns."""
        values = [sa.func.count(), self.dialect.checksum(columns)]
        if (owner := self.find("dag_id")) is None:
            [[totals]] = self.batches(values, conditions)
            return [(None, *totals)]
        # Users' columns may compare without regard to letter case, and DAG ids do not.
        return self.grouped([self.dialect.as_exact_text(owner.sql), *values], conditions, by=1)

    def grouped(self, values: Sequence[ColumnElement], conditions: Where, by: int) -> list[DriverRow]:
        """One row for each combination of the first `by` values."""
        places = ", ".join(str(place) for place in range(1, by + 1))
        query = self.select(values, conditions).group_by(sa.text(places))
        return [row for batch in self.database.batches(query) for row in batch]

    def batches(self, values: Sequence[ColumnElement], conditions: Where) -> Iterator[Sequence[DriverRow]]:
        return self.database.batches(self.select(values, conditions))

    def one_of(self, column: Column, values: Collection[str]) -> ColumnElement[bool]:
        return self.dialect.one_of(column.sql, values)

    def around(self, column: Column, first: Instant, last: Instant) -> ColumnElement[bool]:
        """A condition that holds for every row in that stretch of time, and for few others."""
        if not self.dialect.first_class:
            return sa.literal_column("1 = 1")
        if column.kind == "exact" and self.dialect.takes_offsets:
            return column.sql.between(
                _untyped(to_datetime(first).isoformat()), _untyped(to_datetime(last).isoformat())
            )
        # Any zone, and any time of day given to a date, moves a value by less than two days.
        low, high = to_datetime(first - 2 * DAY).date(), to_datetime(last + 2 * DAY).date() + timedelta(1)
        days = _untyped(low.isoformat()), _untyped(high.isoformat())
        if column.kind == "exact" and (count := self.dialect.microseconds(*column)) is not None:
            # Dates in the session's zone find the stretch of the index, and the count trims it.
            return column.sql.between(*days) & count.between(_untyped(first), _untyped(last))
        if column.kind in ("wall", "day"):
            return column.sql.between(*days)
        # Only ISO text sorts by date; other spellings, such as "2027-01-5 08:00", have to be read.
        text = self.dialect.as_text(column.sql)
        tenth = sa.func.substr(text, sa.literal_column("10"), sa.literal_column("1"))
        is_iso = text.like(sa.text("'____-__-__%'")) & tenth.between(sa.text("'0'"), sa.text("'9'"))
        return text.between(*days) | ~is_iso

    def select(self, values: Sequence[ColumnElement], conditions: Where) -> Select:
        return sa.select(*values).select_from(self.clause).where(*self._filters, *conditions)

    def _matches(self, column: Column, value: object) -> ColumnElement[bool]:
        values = value if isinstance(value, list) else [value]
        options = [column.sql.is_(None) if one is None else column.sql == _untyped(one) for one in values]
        return sa.or_(*options)


def _checksum(count: int, total: object) -> int:
    # SQLite joins the rows in whichever order it meets them.
    return hash((count, sum(map(hash, total.split("\n"))) if isinstance(total, str) else total))


def _untyped(value: object) -> BindParameter:
    """A bound value that the database converts to the column's type, as it would a literal."""
    return sa.bindparam(None, value, type_=sa.types.NullType())
