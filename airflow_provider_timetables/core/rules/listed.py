"""Moments that are named one by one, in a list or in a table's rows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from datetime import tzinfo

from msgspec import field, json
from msgspec.structs import replace

from ..calendars.stages import Filtered
from ..frozen import Frozen, Rows, SourceRows, digest, rows_of
from ..time.instants import EARLIEST, LATEST, Instant, Span
from ..time.moments import Clipped, Moments, Shifted, Sorted, merge
from ..time.packed import Blocks, Packed, pack
from ..time.stamps import Stamp
from ..time.zones import get_zone, localize
from .conf import NO_CONF, UNKNOWN_CONF, Conf, RowDetail
from .rule import Identity, Rule, Series


class Stamps(Frozen):
    """One packed set for each kind of stamp, so that it does not depend on a zone."""

    exact: Blocks = field(default_factory=list)
    wall: Blocks = field(default_factory=list)
    day: Blocks = field(default_factory=list)
    zoned_days: dict[str, Blocks] = field(default_factory=dict)
    """Days whose rows name a zone, by that zone."""

    @classmethod
    def of(cls, stamps: Iterable[Stamp]) -> Stamps:
        values: dict[str, list[int]] = {}
        for stamp in stamps:
            if stamp.finite:
                values.setdefault(stamp.kind, []).append(stamp.value)
        return cls(**{kind: pack(found) for kind, found in values.items()}, zoned_days={})

    def __bool__(self) -> bool:
        return bool(self.exact or self.wall or self.day or self.zoned_days)

    def moments(self, zone: tzinfo, at: int) -> Moments[Instant]:
        members: list[Moments[Instant]] = [Packed(self.exact)] if self.exact else []
        if self.wall:
            members.append(localize(Packed(self.wall), zone))
        if self.day:
            members.append(localize(Shifted(Packed(self.day), at), zone))
        for name, days in self.zoned_days.items():
            members.append(localize(Shifted(Packed(days), at), get_zone(name)))
        return merge(members)


class Event(Frozen, array_like=True):
    stamp: Stamp
    row: RowDetail


class Replacement(Frozen):
    """An event row that skips or moves what another part of the schedule asks for."""

    replaces: Stamp
    row: RowDetail
    """A conf narrows it to the occurrences that have that conf."""
    run_at: Stamp | None = None
    rule_id: str | None = None


class EventRows(Rows, dict=True, tag="events"):
    stamps: Stamps = Stamps()
    """Those of the rows that have no conf."""
    with_conf: Stamps = Stamps()
    details: str = ""
    """The `Event`s near the present, as JSON text: planning alone has no need to decode them."""
    newer: tuple[tuple[Span, EventRows], ...] = ()
    """Later readings of stretches of time, which replace these rows there."""
    replacements: tuple[Replacement, ...] = ()
    """All that the table has, oldest first, however far they are from the present."""

    @classmethod
    def of(cls, stamps: Stamps, with_conf: Stamps, near: Iterable[Event], unreadable: int = 0) -> EventRows:
        texts = sorted(map(json.encode, near))
        details = f"[{b','.join(texts).decode()}]" if texts else ""
        return cls(stamps, with_conf, details, unreadable=unreadable)

    @property
    def latest_replacements(self) -> tuple[Replacement, ...]:
        return self.newer[-1][1].replacements if self.newer else self.replacements

    def with_newer(self, window: Span, rows: EventRows) -> EventRows:
        return replace(self, newer=(*self.newer, (window, rows)))

    def moments(self, zone: tzinfo, at: int) -> Moments[Instant]:
        plain = self.part(zone, at, with_conf=False)
        return merge([plain, self.part(zone, at, with_conf=True)]) if self.has_conf else plain

    @property
    def has_conf(self) -> bool:
        return bool(self.with_conf) or any(rows.has_conf for _, rows in self.newer)

    def part(self, zone: tzinfo, at: int, *, with_conf: bool) -> Moments[Instant]:
        found = (self.with_conf if with_conf else self.stamps).moments(zone, at)
        for (first, last), rows in self.newer:
            inside = Clipped(rows.part(zone, at, with_conf=with_conf), first, last)
            found = merge([Clipped(found, EARLIEST, first - 1), inside, Clipped(found, last + 1, LATEST)])
        return found

    def near(self, zone: tzinfo, at: int) -> NearRows:
        """Worked out once, since the scheduler keeps these rows."""
        known = vars(self).setdefault("_near", {})
        if (zone, at) not in known:
            by_moment: dict[Instant, list[RowDetail]] = {}
            for event in json.decode(self.details or "[]", type=list[Event]):
                by_moment.setdefault(event.stamp.instant(zone, at), []).append(event.row)
            for (first, last), rows in self.newer:
                by_moment = {
                    moment: found for moment, found in by_moment.items() if not first <= moment <= last
                }
                by_moment |= {m: found for m, found in rows.near(zone, at).rows.items() if first <= m <= last}
            known[zone, at] = NearRows(by_moment)
        return known[zone, at]


class NearRows:
    def __init__(self, rows: dict[Instant, list[RowDetail]]) -> None:
        self.rows = rows
        self.moments = Sorted(sorted(rows))
        self.by_conf: dict[Conf, list[Instant]] = {}
        for moment in self.moments.values:
            for conf in {row.conf for row in rows[moment]}:
                self.by_conf.setdefault(conf, []).append(moment)

    def has_conf(self, moment: Instant) -> bool:
        return any(row.conf for row in self.rows.get(moment, ()))


class ListedRule(Rule, tag="listed"):
    """Its dates are listed in the DAG, or else given by a source."""

    dates: Stamps | None = None
    source: str | None = None
    at: int = 0
    """The time of day for values that are only a date."""

    def events(self, rows: SourceRows) -> EventRows:
        return rows_of(rows, self.source, EventRows) or EventRows(self.dates or Stamps())

    def moments(self, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        return self.events(rows).moments(zone, self.at)

    def confs(self, rows: SourceRows, zone: tzinfo, written: Span) -> Collection[Conf]:
        if not (events := self.events(rows)).has_conf:
            return (NO_CONF,)
        near = events.near(zone, self.at)
        found = (row.conf for moment in near.moments.between(*written) for row in near.rows[moment])
        return {NO_CONF, UNKNOWN_CONF, *found}

    def by_conf(self, rows: SourceRows, zone: tzinfo) -> Mapping[Conf, object]:
        if not (events := self.events(rows)).has_conf:
            return {NO_CONF: events}
        return {**events.near(zone, self.at).by_conf, NO_CONF: events, UNKNOWN_CONF: events}

    def series(self, rows: SourceRows, zone: tzinfo, conf: Conf) -> Series | None:
        events = self.events(rows)
        near = events.near(zone, self.at)
        moments: Moments[Instant]
        if conf == NO_CONF:
            moments = events.part(zone, self.at, with_conf=False)
        elif conf == UNKNOWN_CONF:
            with_conf = events.part(zone, self.at, with_conf=True)
            moments = Filtered(
                with_conf, lambda at, direction: at + direction * near.has_conf(at), endless=False
            )
        elif conf in near.by_conf:
            moments = Sorted(near.by_conf[conf])
        else:
            return None
        conf_name = conf and digest(conf)

        def identify(written: Instant) -> list[Identity]:
            shared = f"{written} {conf_name}"
            found = [row for row in near.rows.get(written, ()) if row.conf == conf]
            return [
                Identity(
                    f"{written} {conf_name} {number}" if row.id is None else f"{written} row {row.id}",
                    shared,
                    row,
                )
                for number, row in enumerate(found)
            ] or [Identity(shared)]

        return Series(moments, identify)

    def versions(self, rows: SourceRows) -> Collection[str]:
        return ()
