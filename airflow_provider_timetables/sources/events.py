"""A table with one row for each run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from ..core.rules.listed import EventRows, Stamps
from ..core.time.instants import EARLIEST, LATEST, Span
from ..core.time.packed import pack
from ..core.time.stamps import Stamp, is_unset, parse_stamp
from ..errors import InvalidValue
from .source import Fetched
from .table import Record, TableSource, is_enabled

if TYPE_CHECKING:
    from .client import Table


def stamp_of(record: Record) -> Stamp | None:
    """The row's run time, or None while it has none. Raises `InvalidValue` if it cannot be read."""
    if is_unset(record["run_at"]):
        return None
    stamp = parse_stamp(record["run_at"])
    return stamp if stamp.finite else None


class EventTable(TableSource, tag="events"):
    rows_type = EventRows
    required = ("run_at",)

    def time_columns(self) -> Sequence[str]:
        return self.required

    def condense(self, records: Iterable[Record]) -> EventRows:
        stamps, unreadable = [], 0
        for record in records:
            try:
                if is_enabled(record) and (stamp := stamp_of(record)):
                    stamps.append(stamp)
            except InvalidValue:
                unreadable += 1
        return EventRows(Stamps.of(stamps), unreadable=unreadable)

    def select(self, table: Table, owners: Collection[str] | None, window: Span | None = None) -> Fetched:
        """Typed columns need no judging row by row, so the server filters and converts them."""
        run_at, enabled, dialect = table.column("run_at"), table.find("enabled"), table.dialect
        instant = dialect.microseconds(run_at.sql, run_at.kind)
        if instant is None or (enabled and enabled.kind != "flag"):
            return super().select(table, owners, window)

        conditions = [*table.conditions(owners, window), dialect.is_set(run_at.sql)]
        conditions += [dialect.is_true(enabled.sql)] if enabled else []
        owner = table.owner_column
        grouped: dict[str | None, list[int]] = defaultdict(list)
        unreadable: Counter[str | None] = Counter()
        for batch in table.limited([instant, dialect.as_text(owner.sql)] if owner else [instant], conditions):
            for row in batch:
                if row[0] is None:
                    # MySQL can hold a date that does not exist.
                    unreadable[row[1] if owner else None] += 1
                elif EARLIEST <= row[0] <= LATEST:
                    grouped[row[1] if owner else None].append(row[0])
        found = {
            name: EventRows(Stamps(**{run_at.kind: pack(grouped[name])}), unreadable=unreadable[name])
            for name in {*grouped, *unreadable}
        }
        return table.fetched(found, owners)
