"""Holidays and working days as a list, a table, a function or a library gives them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TypedDict

from msgspec import field

from ..time.instants import FIRST_DAY, LAST_DAY, LATEST, Day, Wall, wall_on
from ..time.moments import BACKWARD
from ..time.packed import Blocks, Packed, pack
from ..time.values import Weekdays
from .stages import RestrictionRows


class Days(RestrictionRows, kw_only=True, tag="days"):
    off: Blocks = field(default_factory=list)
    """Each day times the number of names, plus the number of its own."""
    names: Blocks = field(default_factory=list)
    working: Blocks = field(default_factory=list)
    first: Day = FIRST_DAY
    last: Day = LAST_DAY
    """Every holiday from `first` to `last` is known."""
    removed: Days | None = None
    """Holidays that were deleted and still count. They have no say in where the calendar ends."""

    def holiday(self, day: Day) -> str | None:
        """The name of the holiday, which may be empty, or None if the day is none."""
        names = self.names
        code = Packed(self.off).seek(Day(day * len(names))) if names else None
        if code is not None and code // len(names) == day:
            return names[code % len(names)]
        return self.removed.holiday(day) if self.removed else None

    def is_worked(self, day: Day) -> bool:
        return bool(self.working) and day in Packed(self.working)

    def holidays(self) -> Iterator[tuple[Day, str]]:
        for code in Packed(self.off):
            day, number = divmod(code, len(self.names))
            yield Day(day), self.names[number]

    def last_holiday(self) -> Day | None:
        code = Packed(self.off).seek(Day(LATEST), BACKWARD)
        return None if code is None else Day(code // len(self.names))

    def plus(self, shared: Days) -> Days:
        if shared == Days():
            return self
        if self == Days():
            return shared
        off = dict([*shared.holidays(), *self.holidays()])
        packed = pack_days(off, [*Packed(self.working), *Packed(shared.working)])
        doubts = self.doubts + shared.doubts
        return Days(**packed, doubts=doubts, unreadable=self.unreadable + shared.unreadable)


class LibraryDays(Days, kw_only=True, tag="library"):
    """`working` has the weekend days that are worked."""

    limit: Day
    """Some holidays are known on to here."""
    weekend: Weekdays
    rest: Blocks
    """The weekend days of years that had another weekend."""


class MarketDays(LibraryDays, kw_only=True, tag="market"):
    zone: str
    hours: tuple[tuple[int, int], ...]
    """Pairs of opening and closing wall time, from the session's midnight."""
    changes: Blocks
    """Each day from which another pair holds, times the number of pairs, plus the number of that one."""

    def session_time(self, day: Day, closing: bool) -> Wall:
        change = Packed(self.changes).seek(Day((day + 1) * len(self.hours) - 1), BACKWARD)
        return wall_on(day, self.hours[(change or 0) % len(self.hours)][closing])


class DayFields(TypedDict):
    off: Blocks
    names: Blocks
    working: Blocks


class HourFields(TypedDict):
    hours: tuple[tuple[int, int], ...]
    changes: Blocks


def pack_days(off: Mapping[Day, str], working: Iterable[Day] = ()) -> DayFields:
    """`off` gives each holiday's name."""
    names = sorted(set(off.values()))
    numbers = {name: number for number, name in enumerate(names)}
    coded = (day * len(names) + numbers[name] for day, name in off.items())
    return {"off": pack(coded), "names": names, "working": pack(working)}


def pack_hours(sessions: Mapping[Day, tuple[int, int]]) -> HourFields:
    hours = tuple(sorted(set(sessions.values())))
    changes, current = [], None
    for day, pair in sorted(sessions.items()):
        if pair != current:
            changes.append(day * len(hours) + hours.index(pair))
            current = pair
    return {"hours": hours, "changes": pack(changes)}
