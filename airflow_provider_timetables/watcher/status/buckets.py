"""Tells at which times one DAG's rows in a table have changed, without fetching them."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.sql.expression import ColumnElement

from ...core.time.instants import DAY, EARLIEST, LATEST, Instant, Span
from ...sources.events import EventTable
from ...sources.large_table import Totals
from ...sources.open_table import OpenTable
from ...sources.sql.drivers import DriverRow

ALL_TIMES = Span(EARLIEST, LATEST)
# Buckets are 2 ** bits microseconds wide: from 200 days down to a second.
MOST_BITS, LEAST_BITS = 44, 20
MOST_ROWS = 1000
MOST_BUCKETS = 2000
# Up to so many new rows are told apart from the others in their buckets.
MOST_SINGLED_OUT = 50

Key = tuple[int | None, Instant | None]
"""A bucket's number, and the time that its rows skip or move. Rows with no time have no number."""


class Changes(NamedTuple):
    added: list[Span | None]
    edited: list[Span | None]
    """None stands for the rows with no time."""


class Buckets(NamedTuple):
    """The number and the checksum of the rows in each period of equal length."""

    totals: dict[Key, Totals]
    bits: int = MOST_BITS
    newest_id: int | None = None
    slack: int = 0
    """How far a row's time can lie from the column's value."""

    @property
    def rows(self) -> int:
        return sum(totals.rows for totals in self.totals.values())

    def counts(self) -> list[tuple[Span, int]]:
        rows = Counter[int]()
        for (number, _), totals in self.totals.items():
            if number is not None:
                rows[number] += totals.rows
        return [(self._span(number), count) for number, count in rows.items()]

    def read(self, table: OpenTable, owner: str) -> tuple[Buckets, Changes]:
        """The buckets as they are now, and what has changed since these."""
        if time_of(table) is None:
            checksum = hash(frozenset(table.window_checksums([owner], ALL_TIMES).items()))
            totals: dict[Key, Totals] = {
                (None, None): Totals(table.count(table.conditions([owner]), MOST_ROWS), checksum)
            }
            return Buckets(totals), Changes([], [] if totals == self.totals else [ALL_TIMES, None])
        found = self._replace(totals={}, slack=0 if table.column("run_at").kind == "exact" else DAY)
        older: dict[Key, Totals] = {}
        added, ids = [], [self.newest_id]
        for number, replaces, new_at, rows, checksum, newest_id in self._query(table, owner):
            key, totals_of_group = (number, replaces), Totals(rows, int(checksum))
            found.totals[key] = found.totals.get(key, Totals()).plus(totals_of_group)
            ids.append(newest_id)
            if new_at is None:
                older[key] = totals_of_group
            else:
                added.append(found._around(new_at, new_at))
        changed = [key for key in older.keys() | self.totals.keys() if older.get(key) != self.totals.get(key)]
        edited = [None if number is None else found._around(*self._span(number)) for number, _ in changed]
        for _, replaces in changed:
            # Its status stands at the time that it replaces, unless it cannot be read.
            edited += [] if replaces is None else [None, Span(replaces - DAY, replaces + DAY)]
        found = found._replace(newest_id=max((one for one in ids if type(one) is int), default=None))
        return found._refined(table, owner, Changes(list(added), edited))

    def _refined(self, table: OpenTable, owner: str, changes: Changes) -> tuple[Buckets, Changes]:
        most = max((count for _, count in self.counts()), default=0)
        room = (MOST_BUCKETS // max(len(self.totals), 1)).bit_length() - 1
        bits = max(self.bits - min((2 * most // MOST_ROWS).bit_length(), room), LEAST_BITS)
        if most <= MOST_ROWS or bits >= self.bits:
            return self, changes
        # The narrower buckets cannot be compared with these, so an edit between the two would go unseen.
        found, more = Buckets({}, bits, newest_id=self.newest_id).read(table, owner)
        return found, Changes(changes.added + more.added, [*changes.edited, ALL_TIMES, None])

    def _query(self, table: OpenTable, owner: str) -> list[DriverRow]:
        at, own, row_id = time_of(table), table.conditions([owner]), table.find("id")
        assert at is not None
        column = table.optional.get("replaces")
        replaces = table.dialect.microseconds(column.sql, column.kind) if column else None
        new_at = newest_id = None
        if row_id and self.newest_id is not None:
            is_new, newest_id = row_id.sql > literal(self.newest_id), sa.func.max(row_id.sql)
            if table.count([*own, is_new], MOST_SINGLED_OUT + 1) <= MOST_SINGLED_OUT:
                new_at = sa.case((is_new if replaces is None else is_new & replaces.is_(None), at))
        number = (at - literal(EARLIEST)).self_group().op(">>")(literal(self.bits))
        totals = sa.func.count(), table.dialect.checksum(table.read_columns)
        nothing = sa.func.nullif(literal(0), literal(0))
        values = [nothing if one is None else one for one in (number, replaces, new_at, *totals, newest_id)]
        return table.grouped([value.label(f"c{place}") for place, value in enumerate(values)], own, by=3)

    def _span(self, number: int) -> Span:
        return Span(EARLIEST + (number << self.bits), EARLIEST + ((number + 1) << self.bits) - 1)

    def _around(self, first: Instant, last: Instant) -> Span:
        return Span(first - self.slack, last + self.slack)


def time_of(table: OpenTable) -> ColumnElement | None:
    """An expression for a row's time in microseconds, if the database alone can tell roughly when that is."""
    if not isinstance(table.source, EventTable):
        return None
    run_at, replaces = table.column("run_at"), table.optional.get("replaces")
    if run_at.kind != "exact" and "timezone" in table.optional:
        return None
    if replaces and table.dialect.microseconds(replaces.sql, replaces.kind) is None:
        return None
    return table.dialect.microseconds(run_at.sql, run_at.kind)


def literal(value: int) -> ColumnElement:
    return sa.literal_column(f"({value:d})", sa.BigInteger)
