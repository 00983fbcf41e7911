"""Times of day on chosen days, such as the third business day of each month."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

from ..calendars.periods import LAST_PERIOD_DAY, WeekYears, build_years, week_around
from ..calendars.workdays import LONGEST_CLOSURE_DAYS, Workdays
from ..time.instants import DAY, Day, Wall
from ..time.moments import FORWARD, Moments


@dataclass(frozen=True)
class OnDays(Moments):
    """Wall times. `times` are sorted microseconds since midnight."""

    days: Moments
    times: Sequence[int]

    def seek(self, start: Wall, direction: int = FORWARD) -> Wall | None:
        first, time = divmod(start, DAY)
        at = bisect_left(self.times, time) if direction == FORWARD else bisect_right(self.times, time) - 1
        day = self.days.seek(first if 0 <= at < len(self.times) else first + direction, direction)
        if day is None:
            return None
        return day * DAY + self.times[at if day == first else 0 if direction == FORWARD else -1]


@dataclass(frozen=True)
class NthWorkdays(Moments):
    """The nth working days of each period. A period with too few has none."""

    workdays: Workdays
    nths: Sequence[int]
    period_around: Callable[[Day], range]

    def seek(self, start: Day, direction: int = FORWARD) -> Day | None:
        first, last = self.workdays.first, min(self.workdays.last, LAST_PERIOD_DAY)
        day = start = max(start, first) if direction == FORWARD else min(start, last)
        while first <= day <= last and abs(day - start) < LONGEST_CLOSURE_DAYS:
            period = self.period_around(day)
            found = (self._nth(period, nth) for nth in self.nths)
            if ahead := [hit for hit in found if hit is not None and (hit - start) * direction >= 0]:
                return min(ahead) if direction == FORWARD else max(ahead)
            day = period.stop if direction == FORWARD else period.start - 1
        return None

    def holidays_passed(self, day: Day) -> list[Day]:
        """The holidays that the count passes last on its way to one of these days."""
        period = self.period_around(day)
        nths = [nth for nth in self.nths if self._nth(period, nth) == day]
        # A day that is reached from both ends keeps its run whichever count had it before.
        if len(nths) != 1:
            return []
        behind = range(day - 1, period.start - 1, -1) if nths[0] > 0 else range(day + 1, period.stop)
        closed = takewhile(self.workdays.closed, behind)
        return [other for other in closed if not self.workdays.is_weekend(other)]

    def _nth(self, period: range, nth: int) -> Day | None:
        left = abs(nth)
        for day in period if nth > 0 else reversed(period):
            if not self.workdays.knows(day):
                break
            left -= self.workdays.closed(day) is None
            if not left:
                return day
        return None


def business_walls(rule: Mapping[str, Any], workdays: Workdays) -> Moments:
    if "nth" not in rule:
        return OnDays(workdays, rule["times"])
    years = build_years(rule["years"])
    if rule["of"] == "week":
        first = (years.ends + 1) % 7 if isinstance(years, WeekYears) else workdays.week_start
        around = partial(week_around, first_weekday=first)
    else:
        around = partial(years.around, unit=rule["of"])
    return OnDays(NthWorkdays(workdays, rule["nth"], around), rule["times"])
