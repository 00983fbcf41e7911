"""Shares connections between the parses of many DAGs whose table is too large for one parse to read.

One parse asks for a checksum of each DAG's rows, and reads those that have changed. The other parses find in
the cache that their rows still stand.
"""

from __future__ import annotations

import time
from collections.abc import Collection
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, convert, field
from msgspec.structs import replace

from ..core.time.instants import Span
from ..errors import SourceError, SourceUnreachable
from .cache import Cache
from .source import Fetched, stored_name
from .table import TableSource

if TYPE_CHECKING:
    from .open_table import OpenTable

# Fewer DAGs, or a shorter cache_ttl, cost the database less when each reads its own rows.
LEAST_DAGS = 5
LEAST_TTL_SECONDS = 10
MOST_DAGS_A_READ = 200
# A checksum can miss an edit, so old rows are read again when there is room, and too old ones in any case.
OLD_SECONDS, TOO_OLD_SECONDS = 600, 1800
# After a failure, which may be a scan that takes too long, each DAG reads for itself for so long.
PAUSE_SECONDS = 600


class Totals(NamedTuple):
    """They tell whether some rows have changed."""

    rows: int = 0
    checksum: int = 0

    def plus(self, other: Totals) -> Totals:
        return Totals(self.rows + other.rows, self.checksum + other.checksum)


class Copy(NamedTuple):
    """What the cache has of one DAG."""

    totals: Totals
    near: tuple[int, int] | None
    fetched_at: float


class Summary(Struct):
    place: str = ""
    scanned_at: float = 0
    has_all: bool = False
    """Whether that scan was of every DAG id in the table."""
    paused_at: float = 0
    totals: dict[str, Totals] = field(default_factory=dict)
    copies: dict[str, Copy] = field(default_factory=dict)
    asked_at: dict[str, float] = field(default_factory=dict)
    """When each DAG's parse last needed rows."""


class LargeTable:
    """For one parse, which holds the cache's lock on the table."""

    def __init__(self, source: TableSource, owner: str, near: Span | None, cache: Cache, name: str) -> None:
        self._source, self._owner, self._near = source, owner, near
        self._cache, self._name = cache, stored_name([name, "large"])
        self._summary = convert(cache.load(self._name) or {}, Summary)

    def note_own_read(self, place: str, *, is_large: bool) -> None:
        """The parse has read the table in the ordinary way."""
        if is_large:
            self._summary = self._summary if self._summary.place == place else Summary(place)
            self._save()
        elif self._summary.place:
            self._cache.discard(self._name)

    def confirm(self, fetched_at: float | None) -> float | None:
        """When the rows that were fetched then were last seen to stand, if that is within cache_ttl."""
        copy = self._summary.copies.get(self._owner)
        if not (copy and copy.fetched_at == fetched_at and self._is_fresh()):
            return None
        if self._has_changed(self._owner) or not _is_within(copy.fetched_at, TOO_OLD_SECONDS):
            return None
        self._save()
        return self._summary.scanned_at

    def read(self, place: str, team: str | None) -> tuple[dict[str, Fetched], float] | None:
        """The rows of this DAG and some others, and when they were read. None if it must read alone."""
        from .table_client import TableClient, read_whole

        summary, source = self._summary, self._source
        if summary.place != place or len(summary.asked_at) < LEAST_DAGS:
            return None
        # One DAG's refusal is no failure of the others.
        is_refused = summary.totals.get(self._owner, Totals()).rows > source.most_rows
        if is_refused or _is_within(summary.paused_at, PAUSE_SECONDS):
            return None
        try:
            with closing(TableClient(source.conn_id, team)) as client:
                # A DAG that is new may be the first of many. Otherwise, the rows of no DAG here are left out.
                known = summary.asked_at.keys() | summary.copies.keys()
                owners = sorted(known) if self._owner in known else None
                if not self._is_fresh() or (owners is None and not summary.has_all):
                    began = time.time()
                    summary.totals = client.ask(source, lambda table: _totals(table, owners))
                    summary.scanned_at, summary.has_all = began, owners is None
                chosen, fetched_at = self._chosen(), time.time()
                before = client.ask(source, lambda table: _totals(table, chosen))
                narrowed, asked = self._reading_of(chosen)
                found = client.ask(narrowed, lambda table: read_whole(table, asked, self._near))
                after = client.ask(source, lambda table: _totals(table, chosen))
        except SourceUnreachable:
            raise
        except SourceError:
            summary.paused_at = time.time()
            self._save()
            return None
        summary.totals |= after
        for owner in chosen:
            summary.copies.pop(owner, None)
            # Otherwise it is not known which of the two the rows belong to.
            if before[owner] == after[owner]:
                summary.copies[owner] = Copy(after[owner], self._near, fetched_at)
        self._save()
        empty = source.condense(())
        return {
            one: Fetched(found.shared, {one: found.own.get(one, empty)}, False) for one in chosen
        }, fetched_at

    def _chosen(self) -> list[str]:
        """This DAG, then those that have changed, then the oldest, for as many rows as one parse may read."""
        summary = self._summary
        others = summary.asked_at if self._owner in summary.asked_at else summary.totals
        ages = {
            owner: 0 if self._has_changed(owner) else summary.copies[owner].fetched_at
            for owner in others
            if owner != self._owner and owner in summary.totals
        }
        chosen = [self._owner]
        room = self._source.most_shared_rows - summary.totals.get(self._owner, Totals()).rows
        for owner in sorted(ages, key=ages.__getitem__):
            if summary.totals[owner].rows <= room and not _is_within(ages[owner], OLD_SECONDS):
                room -= summary.totals[owner].rows
                chosen.append(owner)
        return chosen[:MOST_DAGS_A_READ]

    def _reading_of(self, owners: list[str]) -> tuple[TableSource, list[str] | None]:
        if len(owners) == 1:
            return self._source, owners
        # As a smaller table that is read whole, so that each DAG's rows are those that it would read alone.
        return replace(self._source, where={**self._source.where, "dag_id": owners}), None

    def _has_changed(self, owner: str) -> bool:
        copy = self._summary.copies.get(owner)
        return not copy or (copy.totals, copy.near) != (self._summary.totals.get(owner), self._near)

    def _is_fresh(self) -> bool:
        return _is_within(self._summary.scanned_at, self._source.cache_ttl)

    def _save(self) -> None:
        summary = self._summary
        summary.asked_at = {
            owner: at for owner, at in summary.asked_at.items() if _is_within(at, TOO_OLD_SECONDS)
        }
        summary.asked_at[self._owner] = time.time()
        summary.copies = {
            owner: copy
            for owner, copy in summary.copies.items()
            if _is_within(copy.fetched_at, TOO_OLD_SECONDS)
        }
        self._cache.store(self._name, summary)


def suits(source: TableSource) -> bool:
    names = {name.strip('" ').lower() for name in source.where}
    return source.cache_ttl >= LEAST_TTL_SECONDS and not source.unowned_rows_apply and "dag_id" not in names


def _totals(table: OpenTable, owners: Collection[str] | None) -> dict[str, Totals]:
    if not (table.dialect.sums_checksums and table.owner_column):
        raise SourceError("it has no checksums by DAG.")
    rows = table.totals(table.read_columns, table.conditions(owners))
    found = {owner: Totals(count, int(total)) for owner, count, total in rows if owner}
    return found if owners is None else {owner: found.get(owner, Totals()) for owner in owners}


def _is_within(at: float, seconds: float) -> bool:
    """A time in the future means that the clock was set back."""
    return 0 <= time.time() - at < seconds
