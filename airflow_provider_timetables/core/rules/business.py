"""Rules that count days by a calendar: business days, fiscal periods and market sessions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from datetime import tzinfo
from functools import partial

from ..calendars.days import Days, MarketDays
from ..calendars.periods import LAST_PERIOD_DAY, MonthYears, PeriodStarts, WeekYears, week_around
from ..calendars.removed_days import as_read
from ..calendars.specs import CalendarSpec, PublishedSpec
from ..calendars.workdays import LONGEST_CLOSURE_DAYS, Workdays
from ..frozen import Plain, SourceRows, digest, rows_of
from ..time.instants import DAY, Day, Instant, Wall, day_of, days_from, wall_on
from ..time.moments import FORWARD, Merged, Moments, Shifted
from ..time.walls import wall_of
from ..time.zones import get_zone, local_day, localize, to_instant, to_wall
from .conf import NO_CONF, Conf
from .rule import Identity, OnDays, Rule, Series, local_name


class NthWorkdays(Moments[Day], Plain):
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

    def counts(self, day: Day) -> list[int]:
        """Which of the nth days this one is."""
        return [nth for nth in self.nths if self._nth(self.period_around(day), nth) == day]

    def successor(self, day: Day) -> Day | None:
        """The nth day now, where `day` would be that one with fewer holidays."""
        period, workdays = self.period_around(day), self.workdays
        if not workdays.knows(day) or (workdays.is_weekend(day) and workdays.closed(day)):
            return None
        for nth in sorted(self.nths, key=abs):
            before = [one for one in period if (day - one) * nth > 0 and workdays.knows(one)]
            worked = sum(workdays.closed(one) is None for one in before)
            holidays = sum(
                workdays.closed(one) is not None and not workdays.is_weekend(one) for one in before
            )
            if worked < abs(nth) <= worked + holidays + 1:
                return self._nth(period, nth)
        return None

    def _nth(self, period: Sequence[Day], nth: int) -> Day | None:
        left = abs(nth)
        for day in period if nth > 0 else reversed(period):
            if not self.workdays.knows(day):
                break
            left -= self.workdays.closed(day) is None
            if not left:
                return day
        return None


class WorkdaysAndHolidays(Moments[Day], Plain):
    workdays: Workdays

    def seek(self, start: Day, direction: int = FORWARD) -> Day | None:
        working = self.workdays.seek(start, direction)
        passed = days_from(start, start + 7 * direction if working is None else working, direction)[:7]
        holidays = (day for day in passed if self.workdays.knows(day) and not self.workdays.is_weekend(day))
        return next(holidays, working)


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

    def series(self, rows: SourceRows, zone: tzinfo, conf: Conf) -> Series | None:
        """Without `nth` it names holidays too, so that the record can say why they had no run."""
        if conf != NO_CONF:
            return None
        [version], workdays = self.versions(rows), self.days.workdays(rows)
        if not self.nth:
            moments = localize(OnDays(WorkdaysAndHolidays(workdays), self.times), zone)
            return Series(moments, lambda written: [Identity(local_name(written, zone), version=version)])
        days = NthWorkdays(workdays, self.nth, self.periods(workdays))

        def identify(written: Instant) -> list[Identity]:
            wall = wall_of(written, OnDays(days, self.times), zone)
            period = f"{self.of} from {days.period_around(day_of(wall))[0]}"
            # A period's only run stays that, however its day or time is edited.
            only = period if len(self.nth) == len(self.times) == 1 else None
            return [
                Identity(f"{period} {nth} {wall % DAY}", only, version=version)
                for nth in days.counts(day_of(wall))
            ]

        def became(written: Instant) -> Instant | None:
            wall = to_wall(written, zone)
            day = days.successor(day_of(wall)) if wall % DAY in self.times else None
            return None if day is None else to_instant(wall_on(day, wall % DAY), zone)

        return Series(localize(OnDays(days, self.times), zone), identify, became)

    def versions(self, rows: SourceRows) -> Collection[str]:
        # A holiday only moves an nth day. On other rules a new working day adds times.
        own = [rows_of(rows, key, Days) for key in self.days.own_sources()]
        days = None if self.nth else [self.days, [as_read(found).working for found in own if found]]
        return [digest([self.times, self.nth, self.of, self.years, days])]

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

    def series(self, rows: SourceRows, zone: tzinfo, conf: Conf) -> Series | None:
        def identify(written: Instant) -> list[Identity]:
            return [Identity(f"{self.every} before {local_day(written, zone)}", version=digest(self))]

        return Series(self.moments(rows, zone), identify) if conf == NO_CONF else None

    def period_starts(self, zone: tzinfo, at: int = 0) -> Moments[Instant]:
        return localize(OnDays(PeriodStarts(self.years, self.every), [at]), zone)


class SessionTimes(Moments[Wall], Plain):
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

    def series(self, rows: SourceRows, zone: tzinfo, conf: Conf) -> Series | None:
        if conf != NO_CONF or (market := rows_of(rows, self.sessions.source, MarketDays)) is None:
            return None

        def identify(written: Instant) -> list[Identity]:
            wall = to_wall(written - self.offset, get_zone(market.zone))
            days = [
                day
                for step in (0, 1, -1)
                if market.session_time(day := day_of(wall) + step, self.closing) == wall
            ]
            return [Identity(f"{self.sessions.name} {days[:1] or wall} {self.closing}", version=digest(self))]

        return Series(self.moments(rows, zone), identify)
