"""Rules that count days by a calendar: business days, fiscal periods and market sessions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from itertools import takewhile

from ..calendars.days import MarketDays
from ..calendars.periods import LAST_PERIOD_DAY, MonthYears, PeriodStarts, WeekYears, week_around
from ..calendars.specs import CalendarSpec, PublishedSpec
from ..calendars.workdays import LONGEST_CLOSURE_DAYS, Workdays
from ..frozen import SourceRows, rows_of
from ..time.instants import Day, Instant, Wall, day_of, days_from
from ..time.moments import FORWARD, Merged, Moments, Shifted
from ..time.zones import get_zone, localize
from .rule import OnDays, Rule


@dataclass(frozen=True)
class NthWorkdays(Moments[Day]):
    """The nth working days of each period. A period with too few has none."""

    workdays: Workdays
    nths: Sequence[int]
    period_around: Callable[[Day], Sequence[Day]]

    def seek(self, start: Day, direction: int = FORWARD) -> Day | None:
        first, last = self.workdays.first, min(self.workdays.last, LAST_PERIOD_DAY)
        day = start = max(start, first) if direction == FORWARD else min(start, last)
        while first <= day <= last and abs(day - start) < LONGEST_CLOSURE_DAYS:
            period = self.period_around(day)
            found = (self._nth(period, nth) for nth in self.nths)
            if ahead := [hit for hit in found if hit is not None and (hit - start) * direction >= 0]:
                return min(ahead) if direction == FORWARD else max(ahead)
            day = period[-1] + 1 if direction == FORWARD else period[0] - 1
        return None

    def holidays_passed(self, day: Day) -> list[Day]:
        """The holidays that the count passes last on its way to one of these days."""
        period = self.period_around(day)
        nths = [nth for nth in self.nths if self._nth(period, nth) == day]
        # A day that is reached from both ends keeps its run whichever count had it before.
        if len(nths) != 1:
            return []
        behind = days_from(day - 1, period[0] - 1, -1) if nths[0] > 0 else days_from(day + 1, period[-1] + 1)
        closed = takewhile(self.workdays.closed, behind)
        return [other for other in closed if not self.workdays.is_weekend(other)]

    def _nth(self, period: Sequence[Day], nth: int) -> Day | None:
        left = abs(nth)
        for day in period if nth > 0 else reversed(period):
            if not self.workdays.knows(day):
                break
            left -= self.workdays.closed(day) is None
            if not left:
                return day
        return None


class BusinessRule(Rule, tag="business"):
    """On each business day, or on the `nth` of each period."""

    times: tuple[int, ...]
    days: CalendarSpec
    nth: tuple[int, ...] = ()
    of: str = "month"
    years: MonthYears | WeekYears = MonthYears()

    @property
    def calendar(self) -> CalendarSpec:
        return self.days

    def moments(self, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        workdays = self.days.workdays(rows)
        days = NthWorkdays(workdays, self.nth, self.periods(workdays)) if self.nth else workdays
        return localize(OnDays(days, self.times), zone)

    def periods(self, workdays: Workdays) -> Callable[[Day], Sequence[Day]]:
        """Gives the period around a day."""
        if self.of != "week":
            return partial(self.years.around, unit=self.of)
        first = (self.years.ends + 1) % 7 if isinstance(self.years, WeekYears) else workdays.week_start
        return partial(week_around, first_weekday=first)


class FiscalRule(Rule, tag="fiscal"):
    """On the first day of each period, for the period that has just ended."""

    years: MonthYears | WeekYears
    every: str
    at: int

    def moments(self, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        return self.period_starts(zone, self.at)

    def period_starts(self, zone: tzinfo, at: int = 0) -> Moments[Instant]:
        return localize(OnDays(PeriodStarts(self.years, self.every), [at]), zone)


@dataclass(frozen=True)
class SessionTimes(Moments[Wall]):
    """When each session opens, or closes."""

    sessions: Workdays
    market: MarketDays
    closing: bool

    def seek(self, start: Wall, direction: int = FORWARD) -> Wall | None:
        # A session may open on its eve, or close after midnight.
        day = self.sessions.seek(day_of(start) - direction, direction)
        while day is not None:
            if ((wall := self.market.session_time(day, self.closing)) - start) * direction >= 0:
                return wall
            day = self.sessions.seek(day + direction, direction)
        return None


class MarketRule(Rule, tag="market"):
    sessions: PublishedSpec
    closing: bool
    offset: int = 0

    @property
    def calendar(self) -> CalendarSpec:
        return self.sessions

    def moments(self, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        if (market := rows_of(rows, self.sessions.source, MarketDays)) is None:
            return Merged()
        times = SessionTimes(self.sessions.workdays(rows), market, self.closing)
        return Shifted(localize(times, get_zone(market.zone)), self.offset)
