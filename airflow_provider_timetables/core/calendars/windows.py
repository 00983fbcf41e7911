"""The stretches of time that a blackout covers: start included, end excluded."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from itertools import chain
from typing import Literal

from ..frozen import Frozen, Plain
from ..time.instants import DAY, EARLIEST, LATEST, Day, Instant, Span, days_from, wall_on, weekday
from ..time.moments import BACKWARD, Moments
from ..time.packed import Blocks, Packed, pack
from ..time.stamps import Stamp
from ..time.values import Weekdays
from ..time.zones import offset_at, to_instant
from .stages import RestrictionRows

ALWAYS = Span(EARLIEST - 1, LATEST + 1)


class Windows(Plain):
    @abstractmethod
    def between(self, first: Instant, last: Instant) -> Iterator[Span]:
        """The windows that hold any instant from `first` to `last`."""

    def labels(self, first: Instant, last: Instant) -> list[str]:
        """Those of the rows that hold any of these instants."""
        return []


class Weekly(Windows):
    """Opens at a time of day on `days`, and may run over midnight."""

    start: int
    length: int
    days: Weekdays
    zone: tzinfo

    def between(self, first: Instant, last: Instant) -> Iterator[Span]:
        # No zone is a whole day from UTC.
        low = Day((max(first, EARLIEST) - self.start - self.length) // DAY)
        for day in days_from(low, Day((min(last, LATEST) - self.start) // DAY + 2)):
            if self.days >> weekday(day) & 1:
                opens = wall_on(day, self.start)
                start, end = to_instant(opens, self.zone), to_instant(opens + self.length, self.zone)
                if start <= last and end > max(first, start):
                    yield Span(start, end)


class Recurring(Windows):
    """From each start to the first end after it, or for a length of time."""

    starts: Moments[Instant]
    ends: Moments[Instant] | int
    unknown_from: Instant | None = None
    """Where the calendar of the starts ends. From then on, any instant might be in a window."""

    def between(self, first: Instant, last: Instant) -> Iterator[Span]:
        first, last = max(first, EARLIEST), min(last, LATEST)
        start = self.starts.seek(first, BACKWARD)
        if start is None or self._end(start) <= first:
            start = self.starts.seek(first)
        elif not isinstance(self.ends, int):
            # The starts that share an end are one window.
            before = self.ends.seek(start, BACKWARD)
            start = self.starts.seek(EARLIEST if before is None else before)
        while start is not None and start <= last:
            yield Span(start, end := self._end(start))
            following = start + 1 if isinstance(self.ends, int) else end
            start = self.starts.seek(following) if following <= last else None
        if self.unknown_from is not None and self.unknown_from <= last:
            yield Span(self.unknown_from, ALWAYS.end)

    def _end(self, start: Instant) -> Instant:
        end = start + self.ends if isinstance(self.ends, int) else self.ends.seek(start + 1)
        return ALWAYS.end if end is None else min(end, ALWAYS.end)


class Stretches(Frozen):
    """Windows whose ends are all instants or all wall times. Those that touch have become one."""

    exact: bool
    starts: Blocks
    ends: Blocks

    def between(self, first: Instant, last: Instant, zone: tzinfo) -> Iterator[tuple[Stamp, Stamp]]:
        if not self.exact:
            near = (min(max(end, EARLIEST), LATEST) for end in (first, last))
            offsets = [offset_at(end + side, zone) for end in near for side in (-DAY, DAY)]
            first, last = first + min(offsets), last + max(offsets)
        starts = Packed(self.starts)
        kind: Literal["exact", "wall"] = "exact" if self.exact else "wall"
        for end in Packed(self.ends).between(first + 1, ALWAYS.end):
            start = starts.seek(end - 1, BACKWARD)
            if start is None or start > last:
                break
            yield Stamp(kind, start), Stamp(kind, end)


class BlackoutRows(RestrictionRows, tag="blackouts"):
    """They do not depend on a zone."""

    stretches: tuple[Stretches, ...] = ()
    mixed: tuple[tuple[Stamp, Stamp], ...] = ()
    """Windows of which only one end has a zone."""
    labels: tuple[tuple[Stamp, Stamp, str], ...] = ()

    def plus(self, shared: BlackoutRows) -> BlackoutRows:
        names = self.__struct_fields__
        return BlackoutRows(**{name: getattr(self, name) + getattr(shared, name) for name in names})


class Listed(Windows):
    rows: BlackoutRows
    zone: tzinfo

    def between(self, first: Instant, last: Instant) -> Iterator[Span]:
        packed = (stretches.between(first, last, self.zone) for stretches in self.rows.stretches)
        for start, end in chain(*packed, self.rows.mixed):
            if span := self._overlapping(start, end, first, last):
                yield span

    def labels(self, first: Instant, last: Instant) -> list[str]:
        return sorted(
            {
                label
                for start, end, label in self.rows.labels
                # No zone is a whole day from UTC, and this is far quicker to tell.
                if start.value < last + DAY and end.value > first - DAY
                if self._overlapping(start, end, first, last)
            }
        )

    def _overlapping(self, start: Stamp, end: Stamp, first: Instant, last: Instant) -> Span | None:
        span = Span(start.instant(self.zone), end.instant(self.zone))
        return span if span.start <= last and span.end > max(first, span.start) else None


def pack_windows(windows: Iterable[tuple[Stamp, Stamp]]) -> BlackoutRows:
    by_kind: dict[bool, list[tuple[int, int]]] = {}
    mixed = set()
    for start, end in windows:
        kinds = {stamp.kind == "exact" for stamp in (start, end) if stamp.finite}
        first, last = max(start.value, ALWAYS.start), min(end.value, ALWAYS.end)
        if len(kinds) > 1:
            mixed.add((start, end))
        elif first < last:
            by_kind.setdefault(all(kinds), []).append((first, last))
    stretches = tuple(_pack_merged(exact, by_kind[exact]) for exact in sorted(by_kind, reverse=True))
    return BlackoutRows(stretches, tuple(sorted(mixed)))


def _pack_merged(exact: bool, spans: list[tuple[int, int]]) -> Stretches:
    starts: list[int] = []
    ends: list[int] = []
    for start, end in sorted(spans):
        if ends and start <= ends[-1]:
            ends[-1] = max(ends[-1], end)
        else:
            starts.append(start)
            ends.append(end)
    return Stretches(exact, pack(starts), pack(ends))


EVERY_INSTANT = BlackoutRows((_pack_merged(True, [ALWAYS]),))
