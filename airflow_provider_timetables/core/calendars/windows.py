"""The stretches of time that a blackout covers: start included, end excluded."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from ..planning.intervals import Span
from ..time.instants import DAY, EARLIEST, LATEST, Instant, Wall, weekday
from ..time.moments import BACKWARD
from ..time.packed import Packed, pack
from ..time.stamps import Stamp
from ..time.values import Weekdays
from ..time.zones import get_zone, offset_at, to_instant

ALWAYS = Span(EARLIEST - 1, LATEST + 1)


class Windows(ABC):
    @abstractmethod
    def between(self, first: Instant, last: Instant) -> Iterator[Span]:
        """The windows that hold any instant from `first` to `last`."""


def _in_zone(
    walls: Iterable[tuple[Wall, Wall]], zone: tzinfo, first: Instant, last: Instant
) -> Iterator[Span]:
    for ends in walls:
        start, end = (Stamp("wall", wall).instant(zone) for wall in ends)
        if start <= last and end > max(first, start):
            yield Span(start, end)


@dataclass(frozen=True)
class Weekly(Windows):
    """Opens at a time of day on `days`, and may run over midnight."""

    start: int
    length: int
    days: Weekdays
    zone: tzinfo

    def between(self, first: Instant, last: Instant) -> Iterator[Span]:
        # No zone is a whole day from UTC.
        low = (max(first, EARLIEST) - self.start - self.length) // DAY
        for day in range(low, (min(last, LATEST) - self.start) // DAY + 2):
            if self.days >> weekday(day) & 1:
                opens = day * DAY + self.start
                start, end = to_instant(opens, self.zone), to_instant(opens + self.length, self.zone)
                if start <= last and end > max(first, start):
                    yield Span(start, end)


@dataclass(frozen=True)
class Listed(Windows):
    rows: Mapping[str, Any]
    zone: tzinfo

    def between(self, first: Instant, last: Instant) -> Iterator[Span]:
        if "exact" in self.rows:
            yield from self._unpack("exact", first, last)
        if "wall" in self.rows:
            ends = (min(max(end, EARLIEST), LATEST) for end in (first, last))
            offsets = [offset_at(end + side, self.zone) for end in ends for side in (-DAY, DAY)]
            walls = self._unpack("wall", first + min(offsets), last + max(offsets))
            yield from _in_zone(walls, self.zone, first, last)
        for stamps in self.rows.get("mixed", ()):
            start, end = (Stamp(stamp["kind"], stamp["value"]).instant(self.zone) for stamp in stamps)
            if start <= last and end > max(first, start):
                yield Span(start, end)

    def _unpack(self, kind: str, first: int, last: int) -> Iterator[Span]:
        starts, ends = Packed(self.rows[kind]["starts"]), Packed(self.rows[kind]["ends"])
        for end in ends.between(first + 1, ALWAYS.end):
            start = starts.seek(end - 1, BACKWARD)
            if start is None or start > last:
                break
            yield Span(start, end)


def pack_windows(windows: Iterable[tuple[Stamp, Stamp]]) -> dict[str, Any]:
    """The stored form, which does not depend on a zone. Windows of one kind that touch become one."""
    by_kind: dict[str, list[Span]] = {}
    mixed = set()
    for start, end in windows:
        kinds = {"exact" if stamp.kind == "exact" else "wall" for stamp in (start, end) if stamp.finite}
        span = Span(max(start.value, ALWAYS.start), min(end.value, ALWAYS.end))
        if len(kinds) > 1:
            mixed.add((start, end))
        elif span.start < span.end:
            by_kind.setdefault(min(kinds, default="exact"), []).append(span)
    rows: dict[str, Any] = {kind: _pack_merged(by_kind[kind]) for kind in sorted(by_kind)}
    if mixed:
        rows["mixed"] = [[stamp._asdict() for stamp in pair] for pair in sorted(mixed)]
    return rows


def _pack_merged(spans: list[Span]) -> dict[str, Any]:
    starts: list[int] = []
    ends: list[int] = []
    for start, end in sorted(spans):
        if ends and start <= ends[-1]:
            ends[-1] = max(ends[-1], end)
        else:
            starts.append(start)
            ends.append(end)
    return {"starts": pack(starts), "ends": pack(ends)}


def build_windows(node: Mapping[str, Any], rows: Mapping[str, Any], zone: tzinfo) -> Windows:
    zone = get_zone(node["zone"]) if "zone" in node else zone
    if node["kind"] == "weekly":
        return Weekly(node["start"], node["length"], node["days"], zone)
    if "source" not in node:
        return Listed(node, zone)
    if node["source"] in rows:
        return Listed(rows[node["source"]], zone)
    # Rows that were not read could forbid any moment.
    return Listed({"exact": _pack_merged([ALWAYS])}, zone)
