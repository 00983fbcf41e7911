"""Moving every moment by the same amount: business days, local days or elapsed time."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from datetime import tzinfo
from functools import lru_cache

from .. import reasons
from ..frozen import Plain
from ..reasons import Reason
from ..time import english
from ..time.instants import (
    DAY,
    EARLIEST,
    FIRST_WALL,
    LAST_WALL,
    LATEST,
    Day,
    Instant,
    Span,
    Wall,
    day_of,
    wall_on,
)
from ..time.moments import BACKWARD, FORWARD, Clipped, Moments, Shifted
from ..time.stamps import Stamp
from ..time.walls import wall_of, walls_of
from ..time.zones import localize, offset_at, to_instant
from .stages import Placement, Stage
from .workdays import Workdays


def shifted(count: int) -> Reason:
    days = english.counted(abs(count), "business day")
    return reasons.SHIFTED.of(days=days, direction="later" if count > 0 else "earlier")


def offset_by(length: int) -> Reason:
    days, rest = divmod(abs(length), DAY)
    amount = " ".join(filter(None, (english.counted(days, "day") if days else "", english.duration(rest))))
    return reasons.OFFSET.of(length=amount, direction="later" if length > 0 else "earlier")


def offset_stages(inner: Moments[Instant], length: int, zone: tzinfo) -> list[Stage]:
    """The whole days of an offset keep the local time, and the rest is elapsed time."""
    rest = abs(length) % DAY * (1 if length > 0 else -1)
    stages: list[Stage] = [DayOffset(inner, zone, length - rest)] if length != rest else []
    return [*stages, ElapsedOffset(stages[-1] if stages else inner, rest)] if rest else stages


def _in_range(instant: int) -> Instant:
    return Instant(min(max(instant, EARLIEST), LATEST))


class ElapsedOffset(Stage):
    displaces = True

    def __init__(self, inner: Moments[Instant], length: int) -> None:
        self.inner, self.length = inner, length
        self.moved = Clipped(Shifted(inner, length), EARLIEST, LATEST)

    def seek(self, start: Instant, direction: int = FORWARD) -> Instant | None:
        return self.moved.seek(start, direction)

    def place(self, moment: Instant) -> Placement:
        due, reason = moment + self.length, offset_by(self.length)
        return (
            Placement(due, reason)
            if due == _in_range(due)
            else Placement(None, reasons.NOT_OFFSET.of(offset=reason))
        )

    def origins(self, due: Instant) -> Iterator[Instant]:
        return self.inner.backwards(due - self.length, due - self.length)

    def written_for(self, first: Instant, last: Instant) -> Span:
        return Span(_in_range(first - self.length), _in_range(last - self.length))


class _ToOtherDays(Stage):
    """Gives each moment another day and the same local time. No two days get the same one."""

    displaces = True

    def __init__(self, inner: Moments[Instant], zone: tzinfo) -> None:
        self.inner, self.zone = inner, zone
        self.walls = Clipped(walls_of(inner, zone), FIRST_WALL, LAST_WALL)
        self.moved = Clipped(localize(_MovedWalls(self), zone), EARLIEST, LATEST)

    @abstractmethod
    def target(self, wall: Wall) -> Wall | None:
        """Where a wall time goes."""

    @abstractmethod
    def source(self, wall: Wall, direction: int) -> Wall | None:
        """Where the wall times begin that go to `wall`, or beyond it in that direction."""

    @abstractmethod
    def reason(self, placed: bool) -> Reason: ...

    def seek(self, start: Instant, direction: int = FORWARD) -> Instant | None:
        return self.moved.seek(start, direction)

    def place(self, moment: Instant) -> Placement:
        wall = self.target(wall_of(moment, self.walls, self.zone))
        due = to_instant(wall, self.zone) if wall is not None and FIRST_WALL <= wall <= LAST_WALL else None
        return Placement(due, self.reason(due is not None))

    def origins(self, due: Instant) -> Iterator[Instant]:
        # Around a clock change, on either day, two moments can come to one.
        walls = (self.source(Wall(due + offset), FORWARD) for offset in self._offsets(due))
        moments = {Instant(wall - one) for wall in walls if wall is not None for one in self._offsets(wall)}
        for moment in sorted(moments, reverse=True):
            if moment == _in_range(moment) and moment in self.inner and self.place(moment).due == due:
                yield moment

    def written_for(self, first: Instant, last: Instant) -> Span:
        low = self.source(Wall(_in_range(first) + min(self._offsets(first))), FORWARD)
        high = self.source(Wall(_in_range(last) + max(self._offsets(last))), BACKWARD)
        if low is None or high is None:
            # Nothing is placed there, so any bounds are true.
            return Span(first, last)
        ends = low - max(self._offsets(low)), high - min(self._offsets(high))
        return Span(_in_range(min(ends)), _in_range(max(ends)))

    def _offsets(self, near: int) -> set[int]:
        return {offset_at(_in_range(near) + side, self.zone) for side in (-2 * DAY, 2 * DAY)}


class _MovedWalls(Moments[Wall], Plain):
    stage: _ToOtherDays

    def seek(self, start: Wall, direction: int = FORWARD) -> Wall | None:
        walls, zone = self.stage.walls, self.stage.zone
        wall = self.stage.source(start, direction)
        while wall is not None and (wall := walls.seek(wall, direction)) is not None:
            # A time that the clocks skip may be one moment with a later time, and so gets no run of its own.
            if wall_of(to_instant(wall, zone), walls, zone) == wall:
                return self.stage.target(wall)
            wall += direction
        return None


class DayOffset(_ToOtherDays):
    def __init__(self, inner: Moments[Instant], zone: tzinfo, length: int) -> None:
        super().__init__(inner, zone)
        self.length = length

    def target(self, wall: Wall) -> Wall | None:
        return wall + self.length

    def source(self, wall: Wall, direction: int) -> Wall | None:
        return wall - self.length

    def reason(self, placed: bool) -> Reason:
        return offset_by(self.length) if placed else reasons.NOT_OFFSET.of(offset=offset_by(self.length))


class BusinessShift(_ToOtherDays):
    """For moments that lie on working days."""

    def __init__(self, inner: Moments[Instant], zone: tzinfo, workdays: Workdays, count: int) -> None:
        super().__init__(inner, zone)
        self.workdays, self.count = workdays, count
        self._counted = lru_cache(maxsize=8)(lambda day, count: count_workdays(workdays, day, count))

    def target(self, wall: Wall) -> Wall | None:
        day = self._counted(day_of(wall), self.count)
        return None if day is None else wall_on(day, wall % DAY)

    def source(self, wall: Wall, direction: int) -> Wall | None:
        if (day := self.workdays.seek(day_of(wall), direction)) is None:
            return None
        edge = 0 if direction == FORWARD else DAY - 1
        if (source := self._counted(day, -self.count)) is not None:
            return wall_on(source, wall % DAY if day == day_of(wall) else edge)
        # The count has left the calendar. If that is behind the search, all of its days are still ahead.
        end = self.workdays.first if direction == FORWARD else self.workdays.last
        return wall_on(end, edge) if self.count * direction > 0 else None

    def reason(self, placed: bool) -> Reason:
        return shifted(self.count) if placed else reasons.NOT_SHIFTED.of(shift=shifted(self.count))


def count_workdays(workdays: Workdays, start: Day, count: int) -> Day | None:
    """The working day that lies `count` of them after `start`, or before it."""
    day: Day | None = start
    direction = FORWARD if count > 0 else BACKWARD
    for _ in range(abs(count)):
        day = None if day is None else workdays.seek(day + direction, direction)
    return day


def days_affected(
    start: Stamp, end: Stamp, workdays: Workdays, shift: int, offset: int
) -> tuple[Stamp, Stamp]:
    """Where the runs lie that a holiday from `start` to `end` would drop, or move by changing their count."""
    if start.finite:
        day = count_workdays(workdays, start.day, min(shift, 0))
        start = Stamp("wall", wall_on(workdays.first if day is None else day) + offset)
    if end.finite:
        day = count_workdays(workdays, day_of(Wall(end.value - 1)), max(shift, 0))
        end = Stamp("wall", wall_on((workdays.last if day is None else day) + 1) + offset)
    return start, end
