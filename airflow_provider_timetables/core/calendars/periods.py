"""Weeks, months, quarters and years, of the civil calendar or of a fiscal one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from calendar import monthrange
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import accumulate
from typing import Any

from ..time.instants import Day, from_date, to_date, weekday
from ..time.moments import FORWARD, Moments
from .workdays import FIRST_DAY, LAST_DAY

MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


class Years(ABC):
    """Years of twelve periods. A year goes by the civil year in which it is due to end."""

    @abstractmethod
    def starts(self, year: int) -> tuple[Day, ...]:
        """The first day of each period, and of the year after."""

    def locate(self, day: Day) -> tuple[int, int]:
        """The day's year, and its period counted from 0."""
        year = to_date(day).year
        while day < self.starts(year)[0]:
            year -= 1
        while day >= self.starts(year)[12]:
            year += 1
        return year, bisect_right(self.starts(year), day) - 1

    def around(self, day: Day, unit: str) -> range:
        """The days of the month, quarter or year that holds `day`."""
        year, period = self.locate(day)
        starts, first = self.starts(year), period - period % MONTHS_IN[unit]
        return range(starts[first], starts[first + MONTHS_IN[unit]])


@lru_cache(maxsize=256)
def _month_starts(year: int, start_month: int) -> tuple[Day, ...]:
    first = year * 12 + (start_month - 13 if start_month > 1 else 0)
    return tuple(from_date(date(month // 12, month % 12 + 1, 1)) for month in range(first, first + 13))


@dataclass(frozen=True)
class MonthYears(Years):
    start_month: int = 1

    def starts(self, year: int) -> tuple[Day, ...]:
        return _month_starts(year, self.start_month)


@dataclass(frozen=True)
class WeekYears(Years):
    """Years that end on the weekday `ends` nearest to a date, or on the last one in a month."""

    pattern: tuple[int, ...]
    ends: int
    month: int
    nearest: int | None

    def starts(self, year: int) -> tuple[Day, ...]:
        lengths = [7 * weeks for weeks in self.pattern * 4]
        # The last period takes what is left, and so week 53.
        return (*accumulate(lengths[:11], initial=self._last_day(year - 1) + 1), self._last_day(year) + 1)

    def _last_day(self, year: int) -> Day:
        anchor = date(year, self.month, min(self.nearest or 31, monthrange(year, self.month)[1]))
        latest = from_date(anchor) + (3 if self.nearest else 0)
        return latest - (weekday(latest) - self.ends) % 7


def build_years(node: Mapping[str, Any]) -> Years:
    if "pattern" in node:
        return WeekYears(tuple(node["pattern"]), node["ends"], node["month"], node["nearest"])
    return MonthYears(node["start_month"])


def week_around(day: Day, first_weekday: int) -> range:
    first = day - (weekday(day) - first_weekday) % 7
    return range(first, first + 7)


# A fiscal year reaches past the civil one, and Python has no year 10000.
LAST_PERIOD_DAY = LAST_DAY - 800


@dataclass(frozen=True)
class PeriodStarts(Moments):
    """The first day of each period."""

    years: Years
    unit: str

    def seek(self, start: Day, direction: int = FORWARD) -> Day | None:
        if direction == FORWARD and start > LAST_PERIOD_DAY:
            return None
        start = min(max(start, FIRST_DAY - 1), LAST_PERIOD_DAY)
        period = self.years.around(start, self.unit)
        day = period.stop if direction == FORWARD and start > period.start else period.start
        return day if day >= FIRST_DAY or direction == FORWARD else None
