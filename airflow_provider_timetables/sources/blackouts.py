"""A table with one row for each blackout."""

from __future__ import annotations

from collections.abc import Iterable

from ..core.instants import DAY
from ..core.stamps import Stamp, as_text, is_unset, parse_stamp
from ..core.windows import pack_windows
from ..errors import InvalidValue
from .bans import BanTable, is_in_force, unreadable
from .source import Rows
from .table import Record


def parse_window(start: object, end: object) -> tuple[Stamp, Stamp]:
    first, last = parse_stamp(start), parse_stamp(end)
    # Where only one end has a zone, their order is certain only if they are a day apart.
    doubt = DAY if (first.kind == "exact") != (last.kind == "exact") else 0
    if last.value + doubt <= first.value:
        raise InvalidValue(
            f"The blackout from {as_text(start)!r} to {as_text(end)!r} does not end after it starts. "
            "Give a later end: the end is excluded, and a date alone means the midnight that begins it."
        )
    return first, last


def window_of(record: Record) -> tuple[Stamp, Stamp] | None:
    """The row's start and end, or None while it does not count. Raises `InvalidValue`."""
    if is_unset(record["starts_at"]) or is_unset(record["ends_at"]) or not is_in_force(record):
        return None
    return parse_window(record["starts_at"], record["ends_at"])


class BlackoutTable(BanTable):
    kind = "blackouts"
    required = ("starts_at", "ends_at")

    def condense(self, records: Iterable[Record]) -> Rows:
        try:
            return pack_windows(window for record in records if (window := window_of(record)))
        except InvalidValue as error:
            raise unreadable("blackout", error) from None
