"""Moments that are named one by one, in a list or in a table's rows."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import tzinfo

from msgspec import field

from ..frozen import Frozen, Rows, SourceRows, rows_of
from ..time.instants import EARLIEST, LATEST, Instant, Span
from ..time.moments import Clipped, Moments, Shifted, merge
from ..time.packed import Blocks, Packed, pack
from ..time.stamps import Stamp
from ..time.zones import localize
from .rule import Rule


class Stamps(Frozen):
    """One packed set for each kind of stamp, so that it does not depend on a zone."""

    exact: Blocks = field(default_factory=list)
    wall: Blocks = field(default_factory=list)
    day: Blocks = field(default_factory=list)

    @classmethod
    def of(cls, stamps: Iterable[Stamp]) -> Stamps:
        values: dict[str, list[int]] = {}
        for stamp in stamps:
            if stamp.finite:
                values.setdefault(stamp.kind, []).append(stamp.value)
        return cls(**{kind: pack(found) for kind, found in values.items()})

    def moments(self, zone: tzinfo, at: int) -> Moments[Instant]:
        members: list[Moments[Instant]] = [Packed(self.exact)] if self.exact else []
        if self.wall:
            members.append(localize(Packed(self.wall), zone))
        if self.day:
            members.append(localize(Shifted(Packed(self.day), at), zone))
        return merge(members)


class EventRows(Rows, tag="events"):
    stamps: Stamps = Stamps()
    newer: tuple[Span, EventRows] | None = None
    """A later reading of one stretch of time, which replaces these rows there."""

    def moments(self, zone: tzinfo, at: int) -> Moments[Instant]:
        stored = self.stamps.moments(zone, at)
        if self.newer is None:
            return stored
        (first, last), fresh = self.newer
        inside = Clipped(fresh.moments(zone, at), first, last)
        return merge([Clipped(stored, EARLIEST, first - 1), inside, Clipped(stored, last + 1, LATEST)])


class ListedRule(Rule, tag="listed"):
    """Its dates are listed in the DAG, or else given by a source."""

    dates: Stamps | None = None
    source: str | None = None
    at: int = 0
    """The time of day for values that are only a date."""

    def moments(self, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        return (self.dates or rows_of(rows, self.source, EventRows) or Stamps()).moments(zone, self.at)
