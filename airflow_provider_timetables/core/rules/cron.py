"""Cron expressions, searched by their expanded fields."""

from __future__ import annotations

from calendar import monthrange
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from functools import lru_cache
from typing import Literal

from msgspec.structs import replace

from ..calendars.counted_days import CountedDays
from ..calendars.stages import Filtered
from ..frozen import Frozen, Plain, SourceRows
from ..time.instants import (
    DAY,
    FIRST_DAY,
    HOUR,
    LAST_DAY,
    MINUTE,
    Day,
    Instant,
    Wall,
    to_date,
    weekday,
)
from ..time.moments import FORWARD, Moments, Remembered, merge
from ..time.stamps import Stamp
from ..time.zones import Localized, local_day, localize, offset_at
from .every import BUSINESS_DAY, ElapsedCount, Every, in_weeks
from .rule import OnDays, Rule, while_valid

# The rarest day that cron can name, a fifth Monday of February, comes at least every 40 years.
_LONGEST_GAP_DAYS = 41 * 366


class CronFields(Frozen, order=True):
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    months: tuple[int, ...]
    days: tuple[int, ...] = ()
    """-1 is the last. Like the next two, it is empty where the expression does not restrict it."""
    weekdays: tuple[int, ...] = ()
    """Monday is 0."""
    nth: tuple[tuple[int, int], ...] = ()
    """Pairs of weekday and ordinal, -1 the last."""
    near: int = 0
    """The day to which the nearest weekday of the month is meant. -1 is the last."""

    @property
    def times(self) -> list[int]:
        """Microseconds since midnight."""
        return _times(self.hours, self.minutes)

    @property
    def is_hourly(self) -> bool:
        return len(self.hours) == 24

    @property
    def possible_weekdays(self) -> Sequence[int]:
        return [day for day, _ in self.nth] or (
            self.weekdays if self.weekdays and not self.days else range(7)
        )


class CronDays(Moments[Day], Plain, dict=True):
    fields: CronFields

    def seek(self, start: Day, direction: int = FORWARD) -> Day | None:
        day = start = max(start, FIRST_DAY) if direction == FORWARD else min(start, LAST_DAY)
        while FIRST_DAY <= day <= LAST_DAY and abs(day - start) < _LONGEST_GAP_DAYS:
            today = to_date(day)
            length, eve = monthrange(today.year, today.month)[1], day - today.day
            beyond = length + 1 if direction == FORWARD else 0
            if today.month in self.fields.months:
                for number in range(today.day, beyond, direction):
                    if self._matches(number, weekday(eve + number), length):
                        return eve + number
            day = eve + beyond
        return None

    def _matches(self, number: int, day_of_week: int, length: int) -> bool:
        if nth := self.fields.nth:
            is_last = number + 7 > length
            return (day_of_week, (number + 6) // 7) in nth or (is_last and (day_of_week, -1) in nth)
        if near := self.fields.near:
            return number == _nearest_weekday(near, length, day_of_week - number)
        days, weekdays = self.fields.days, self.fields.weekdays
        # Where both fields are restricted, cron runs on the days of either.
        return (
            not (days or weekdays) or number in days or number - length - 1 in days or day_of_week in weekdays
        )


def _nearest_weekday(near: int, length: int, weekday_of_eve: int) -> int | None:
    """Monday to Friday, without leaving the month."""
    if not 1 <= (day := near if near > 0 else length + 1 + near) <= length:
        return None
    around = (one for one in (day, day - 1, day + 1, day - 2, day + 2) if 1 <= one <= length)
    return next(one for one in around if (weekday_of_eve + one) % 7 < 5)


class Elapsed(Localized):
    """Wall times that run in both passes of a repeated hour, as those of an hourly job must."""

    def seek(self, start: Instant, direction: int = FORWARD) -> Instant | None:
        best = super().seek(start, direction)
        if best is None:
            return None
        near = start if abs(best - start) < _LONGEST_GAP_DAYS * DAY else best
        offsets = {offset_at(at, self.zone) for at in (near, near + DAY, best + DAY)}
        for offset in offsets:
            wall = self.walls.seek(Wall(near + offset), direction)
            while wall is not None and (best - (wall - offset)) * direction > 0:
                if offset_at(Instant(wall - offset), self.zone) == offset:
                    best = Instant(wall - offset)
                wall = self.walls.seek(wall + direction, direction)
        return best


@lru_cache(maxsize=256)
def _times(hours: tuple[int, ...], minutes: tuple[int, ...]) -> list[int]:
    return [hour * HOUR + minute * MINUTE for hour in hours for minute in minutes]


class CronRule(Rule, tag="cron"):
    expressions: tuple[CronFields, ...]
    every: Every | None = None
    """Counted from `valid_from`."""
    valid_from: Stamp | None = None
    valid_until: Stamp | None = None
    weeks: Literal["odd", "even"] | None = None

    def moments(self, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        moments = merge([self._matches(fields, rows, zone) for fields in self.expressions])
        if not (self.valid_from or self.valid_until):
            return moments
        return while_valid(moments, self.valid_from, self.valid_until, zone)

    @property
    def is_once_a_day(self) -> bool:
        return len({time for fields in self.expressions for time in fields.times}) == 1

    @property
    def business_days_from(self) -> Stamp | None:
        return self.valid_from if self.every and self.every.unit == BUSINESS_DAY else None

    def _matches(self, fields: CronFields, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        every, start = self.every, self.valid_from
        walls: Moments[Wall] = OnDays(CronDays(fields), fields.times)
        if self.weeks:
            walls = in_weeks(walls, odd=self.weeks == "odd")
        if every and start and not every.is_elapsed:
            day = local_day(start.instant(zone), zone) if start.kind == "exact" else start.day
            if self.business_days_from:
                walls = every.on_business_days(walls, day, CountedDays.among(rows))
            else:
                walls = every.on_days(walls, day)
        moments = _in_zone(walls, zone, hourly=fields.is_hourly)
        if every and start and every.is_elapsed:
            count = ElapsedCount(every, start.instant(zone), zone, fields.times, fields.possible_weekdays)
            return Filtered(moments, count.leave, endless=True)
        return moments


def _in_zone(walls: Moments[Wall], zone: tzinfo, *, hourly: bool) -> Moments[Instant]:
    return Elapsed(walls, zone) if hourly and zone.utcoffset(None) is None else localize(walls, zone)


def moments_of_all(rules: Iterable[CronRule], rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
    """Rules that differ only in their times of day are searched as one."""
    members: list[Moments[Instant]] = []
    times: dict[tuple[bool, CronFields], set[int]] = defaultdict(set)
    for rule in dict.fromkeys(rules):
        if rule.valid_from or rule.valid_until or rule.weeks:
            members.append(Remembered(rule.moments(rows, zone)))
            continue
        for fields in rule.expressions:
            times[fields.is_hourly, replace(fields, minutes=(), hours=())].update(fields.times)
    for hourly in (False, True):
        walls: list[Moments[Wall]] = [
            OnDays(_shared_days(days), sorted(found))
            for (kind, days), found in times.items()
            if kind == hourly
        ]
        members += [_in_zone(merge(walls), zone, hourly=hourly)] if walls else []
    return merge(members)


@lru_cache(maxsize=1024)
def _shared_days(fields: CronFields) -> Moments[Day]:
    """Every zone asks about the same few days."""
    days = CronDays(fields)
    vars(days)["seek"] = lru_cache(maxsize=16)(days.seek)
    return days
