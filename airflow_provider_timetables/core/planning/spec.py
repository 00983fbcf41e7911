"""A schedule as it is written down. With the rows of its sources it gives a `Schedule`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from functools import partial
from typing import Literal

from msgspec.structs import replace

from .. import reasons
from ..calendars.blackouts import BlackoutTimes, OutsideBlackouts
from ..calendars.counted_days import COUNTED_DAYS, CountedDays
from ..calendars.days import Days
from ..calendars.removed_days import REMOVED, StillExcluded, as_read, gone_by, with_ended_holidays
from ..calendars.rolls import LocalDays, OnWorkdays, Rolled
from ..calendars.shifts import BusinessShift, days_affected, offset_stages
from ..calendars.specs import CalendarSpec, JointSpec, WeekSpec
from ..calendars.stages import Doubt, RestrictionRows, Stage
from ..calendars.windows import EVERY_INSTANT, BlackoutRows, Listed, Recurring, Weekly, Windows
from ..calendars.workdays import Workdays
from ..frozen import Frozen, Rows, SourceRows, digest, rows_of
from ..rules.business import BusinessRule, FiscalRule, MarketRule
from ..rules.conf import NO_CONF, Conf
from ..rules.cron import CronRule
from ..rules.cron_rows import RuleRows, TableRule
from ..rules.daily import DailyRule
from ..rules.listed import ListedRule
from ..time.instants import DAY, LATEST, Day, Instant, wall_on
from ..time.moments import Moments, merge
from ..time.stamps import Stamp
from ..time.values import Weekdays
from ..time.zones import day_span, get_zone
from .fiscal_intervals import Periods
from .intervals import Intervals, Trailing
from .occurrences import AllSeries, PartSeries, RuleVersion
from .part import Part
from .replacements import NAMED, Named, Replacing
from .schedule import Schedule
from .series_options import SeriesOptions

AnyRule = ListedRule | DailyRule | CronRule | BusinessRule | FiscalRule | MarketRule | TableRule
Missed = Literal["all", "latest"]
Interval = int | Literal["since_previous", "period"]
"""A number is a length in microseconds."""


class SwitchRows(Rows, tag="switch"):
    on: bool | None = None


class Switch(Frozen):
    source: str
    name: str


class WeeklyTimes(Frozen):
    start: int
    length: int
    days: Weekdays


class RecurringTimes(Frozen):
    starts: tuple[PartSpec, ...]
    ends: tuple[PartSpec, ...] | int
    """A number is a length in microseconds."""

    def windows(self, rows: SourceRows, zone: str) -> Recurring:
        def build(specs: Sequence[PartSpec]) -> list[Part]:
            return [replace(spec, zone=spec.zone or zone).build(rows) for spec in specs]

        starts = build(self.starts)
        ends = self.ends if isinstance(self.ends, int) else merge([one.moments for one in build(self.ends)])
        unknown = (
            day_span(one.known_until, one.zone).end + 1 for one in starts if one.known_until is not None
        )
        return Recurring(merge([one.moments for one in starts]), ends, min(unknown, default=None))


class BlackoutSpec(Frozen):
    """It repeats, or its stretches are listed in the DAG or given by a source."""

    name: str
    defers: bool = False
    zone: str | None = None
    weekly: WeeklyTimes | None = None
    listed: BlackoutRows | None = None
    source: str | None = None
    recurring: RecurringTimes | None = None
    holds_assets: bool = False
    """Whether the runs that assets start wait for its end."""

    def times(self, rows: SourceRows, timetable_zone: str) -> BlackoutTimes:
        zone = get_zone(zone_name := self.zone or timetable_zone)
        windows: Windows
        if self.weekly:
            windows = Weekly(self.weekly.start, self.weekly.length, self.weekly.days, zone)
        elif self.recurring:
            windows = self.recurring.windows(rows, zone_name)
        else:
            # Rows that were not read could forbid any moment.
            windows = Listed(self.listed or rows_of(rows, self.source, BlackoutRows) or EVERY_INSTANT, zone)
        return BlackoutTimes(windows, self.defers, self.name, has_many=bool(self.source or self.recurring))

    def doubts(self, rows: SourceRows, timetable_zone: str) -> Iterator[BlackoutTimes]:
        for doubt in _doubts_of(rows, self.source):
            yield _in_doubt((doubt.start, doubt.end), doubt.cause, get_zone(self.zone or timetable_zone))


class PartSpec(Frozen):
    rule: AnyRule
    grace: int
    missed: Missed
    zone: str = ""
    """Empty until the DAG is known, if the timetable has none of its own."""
    calendar: CalendarSpec | None = None
    roll: str = "skip"
    blackouts: tuple[BlackoutSpec, ...] = ()
    only_if: Switch | None = None
    shift: int = 0
    """In business days."""
    offset: int = 0

    def build(self, rows: SourceRows, nominal: Moments[Instant] | None = None) -> Part:
        """With `nominal`, those moments take the place of the rule's."""
        rule, zone, rows = self.rule, get_zone(self.zone), self._with_counted_days(rows)
        nominal, workdays = rule.moments(rows, zone) if nominal is None else nominal, self.workdays(rows)
        blackouts = [blackout.times(rows, self.zone) for blackout in self.blackouts]
        if blackouts or workdays:
            blackouts += self._doubts(rows, zone)
        halted = None
        if self.only_if and not (rows_of(rows, self.only_if.source, SwitchRows) or SwitchRows()).on:
            halted = reasons.SWITCHED_OFF.of(name=self.only_if.name)
        source, at = getattr(rule, "source", None), rule.at if isinstance(rule, ListedRule) else 0
        has_stages = blackouts or self.calendar or self.shift or self.offset or REMOVED in rows
        stages = self._stages(rows, nominal, blackouts, zone) if has_stages else []
        postpones = REMOVED in rows and (
            self.roll != "skip" or self.shift or self.counts_days or self._defers
        )
        return Part(
            nominal,
            zone,
            self.grace,
            self.missed == "all",
            source,
            at,
            stages,
            workdays,
            blackouts,
            halted,
            not isinstance(rule, ListedRule),
            [one.span for one in gone_by(rows, zone, self._days() if postpones else None)],
        )

    def asset_blackouts(self, rows: SourceRows) -> Iterator[BlackoutTimes]:
        for blackout in self.blackouts:
            if blackout.holds_assets:
                yield blackout.times(rows, self.zone)
                yield from blackout.doubts(rows, self.zone)

    def split(self, rows: SourceRows, whole: Part, scope: str, key: str | None) -> AllSeries:
        rule, zone, version = self.rule, whole.zone, digest([self.zone, self.shift, self.offset])[:6]
        if rule.business_days_from:
            rows = self._with_counted_days(rows)
            # A holiday moves all later runs. Like any edit of a rule, that must leave the past alone.
            own = [rows_of(rows, key, Days) for key in self.calendar.own_sources()] if self.calendar else []
            version = digest([version, self.calendar, [days and as_read(days) for days in own]])[:6]

        def build(conf: Conf) -> list[PartSeries]:
            if (series := rule.series(rows, zone, conf)) is None:
                return []
            if isinstance(rule, BusinessRule) and not rule.nth:
                holidays = OnWorkdays(series.moments, LocalDays(rule.days.workdays(rows), zone), endless=True)
                part = replace(whole, nominal=series.moments, stages=[holidays, *whole.stages])
            else:
                part = self.build(rows, series.moments)
            return [PartSeries(part, conf, series.identify, scope, version, series.became, key)]

        def versions() -> list[RuleVersion]:
            return [
                RuleVersion(
                    own + version,
                    scope,
                    whole.source or "",
                    None if row is None or row.id is None else str(row.id),
                    row.conf if row else NO_CONF,
                    row.name if row else None,
                )
                for own, row in rule.versions_of_rows(rows)
            ]

        return AllSeries(
            whole,
            scope,
            partial(rule.confs, rows, zone),
            partial(rule.by_conf, rows, zone),
            build,
            versions,
            rule.confs_of_row,
        )

    def _with_counted_days(self, rows: SourceRows) -> SourceRows:
        if not self.rule.business_days_from:
            return rows
        known = rows_of(rows, COUNTED_DAYS, CountedDays)
        if known and known.calendar == self.calendar:
            return rows
        return {**rows, COUNTED_DAYS: CountedDays(self.calendar, rows)}

    @property
    def counts_days(self) -> bool:
        """Whether it runs on an nth business day, which a holiday moves."""
        return isinstance(self.rule, BusinessRule) and bool(self.rule.nth)

    @property
    def _defers(self) -> bool:
        return any(blackout.defers for blackout in self.blackouts)

    def farthest_move(self, usual: int) -> int:
        """In days. `usual` is what a roll or a deferral is taken to do."""
        moves = self.shift or self.roll != "skip" or self._defers
        return (usual if moves else 0) + 2 * abs(self.shift) + -(-abs(self.offset) // DAY)

    def for_each_set_of_rows(self, rows: SourceRows) -> list[PartSpec]:
        """Rows of rules bring options of their own. The first part has the timetable's, and no rows."""
        if isinstance(self.rule, DailyRule) and self.calendar and (zones := self.rule.zones(rows)):
            # A row's days are those of its own zone, while a blackout's hours stay the timetable's.
            blackouts = tuple(replace(one, zone=one.zone or self.zone) for one in self.blackouts)
            return [
                replace(
                    self, rule=replace(self.rule, of_zone=one), zone=one or self.zone, blackouts=blackouts
                )
                for one in ("", *zones)
            ]
        if not isinstance(self.rule, TableRule) or not (found := rows_of(rows, self.rule.source, RuleRows)):
            return [self]
        specs, calendars = [self], found.calendars | self.rule.calendars
        for (zone, name, roll, shift), rule in self.rule.by_options(found):
            calendar = calendars[name] if name else self.calendar
            options = {"zone": zone or self.zone, "calendar": calendar, "roll": roll, "shift": shift}
            specs.append(replace(self, rule=rule, **options))
        return specs

    def calendars(self) -> list[CalendarSpec]:
        named = self.rule.calendars.values() if isinstance(self.rule, TableRule) else ()
        return [one for one in (self.rule.calendar, self.calendar, *named) if one]

    def workdays(self, rows: SourceRows) -> Workdays | None:
        calendar = self._days()
        return calendar.workdays(rows) if calendar else None

    def _days(self) -> CalendarSpec | None:
        """Those on which it can run: its rule's own, and those of its `calendar`."""
        own, given = self.rule.calendar, self.calendar
        return JointSpec((own, given)) if own and given else own or given

    def _stages(
        self, rows: SourceRows, nominal: Moments[Instant], blackouts: list[BlackoutTimes], zone: tzinfo
    ) -> list[Stage]:
        stages: list[Stage] = []
        endless, skips = not isinstance(self.rule, ListedRule), self.roll == "skip"
        own = None if self.counts_days else self.rule.calendar
        if closed := [*gone_by(rows, zone, own), *gone_by(rows, zone, self.calendar if skips else None)]:
            stages.append(nominal := StillExcluded(nominal, closed))
        # A market's sessions do not count here, because an offset may put a run on any day.
        calendar = self.calendar or (None if isinstance(self.rule, MarketRule) else self.rule.calendar)
        days = LocalDays(calendar.workdays(rows), zone) if calendar else None
        if days and self.calendar:
            stages.append(OnWorkdays(nominal, days, endless) if skips else Rolled(nominal, days, self.roll))
        if self.shift:
            counted = LocalDays(self.workdays(rows) or WeekSpec().workdays(rows), zone)
            if days is None or isinstance(self.rule, MarketRule):
                # Nothing has dealt with these days off. One day after a Saturday is Monday, as after Friday.
                roll = "preceding" if self.shift > 0 else "following"
                stages.append(Rolled(stages[-1] if stages else nominal, counted, roll))
            stages.append(
                BusinessShift(stages[-1] if stages else nominal, zone, counted.workdays, self.shift)
            )
        if self.offset:
            stages += offset_stages(stages[-1] if stages else nominal, self.offset, zone)
            # Runs may now fall on days off, so deferred ones may too.
            days = None
        if blackouts:
            inner = stages[-1] if stages else nominal
            stages.append(
                OutsideBlackouts(inner, blackouts, zone, days.leave_days_off if days else None, endless)
            )
        return stages

    def _doubts(self, rows: SourceRows, zone: tzinfo) -> Iterator[BlackoutTimes]:
        calendars = filter(None, (self.rule.calendar, self.calendar))
        for key in dict.fromkeys(key for calendar in calendars for key in calendar.own_sources()):
            for doubt in _doubts_of(rows, key):
                ends = doubt.start, doubt.end
                if isinstance(self.rule, BusinessRule) and self.rule.nth:
                    ends = _whole_periods(*ends, self.rule, rows)
                if (first := self.rule.business_days_from) and first.value <= doubt.end.value + DAY:
                    ends = doubt.start, Stamp("exact", LATEST + 1)
                if (self.shift or self.offset) and (workdays := self.workdays(rows)):
                    ends = days_affected(*ends, workdays, self.shift, self.offset)
                yield _in_doubt(ends, doubt.cause, zone)
        for blackout in self.blackouts:
            yield from blackout.doubts(rows, self.zone)


def _doubts_of(rows: SourceRows, key: str | None) -> Sequence[Doubt]:
    return (rows_of(rows, key, RestrictionRows) or RestrictionRows()).doubts


def _in_doubt(ends: tuple[Stamp, Stamp], cause: str, zone: tzinfo) -> BlackoutTimes:
    return BlackoutTimes(Listed(BlackoutRows(mixed=(ends,)), zone), False, cause, in_doubt=True)


def _whole_periods(start: Stamp, end: Stamp, rule: BusinessRule, rows: SourceRows) -> tuple[Stamp, Stamp]:
    """One holiday can change every nth day of its period."""
    if not (start.finite and end.finite):
        return start, end
    around = rule.periods(rule.days.workdays(rows))
    first, last = around(start.day)[0], around(Day((end.value - 1) // DAY))[-1]
    return Stamp("day", wall_on(first)), Stamp("day", wall_on(last + 1))


def build_schedule(
    written: Sequence[PartSpec], interval: Interval, rows: SourceRows, options: SeriesOptions
) -> Schedule:
    built, replacing, listed, named = [], [], 0, rows_of(rows, NAMED, Named)
    for number, whole in enumerate(written):
        # Cron and lists of times both name local times, so either may take the other's place.
        is_listed = isinstance(whole.rule, ListedRule)
        scope = f"listed {listed}" if is_listed else f"recurring {number - listed}"
        listed += is_listed
        for spec in whole.for_each_set_of_rows(rows):
            own = with_ended_holidays(rows, get_zone(spec.zone))
            built.append((spec, own, part := spec.build(own), scope))
            for row in (
                spec.rule.events(rows).latest_replacements if isinstance(spec.rule, ListedRule) else ()
            ):
                replacing.append(Replacing(row, part, partial(spec.build, own), named))
    parts = [part for _, _, part, _ in built]
    intervals: Intervals | None = None
    if isinstance(interval, int):
        intervals = Trailing(interval)
    elif interval == "period" and isinstance(rule := written[0].rule, FiscalRule):
        intervals = Periods(rule.period_starts(parts[0].zone), parts[0])
    return Schedule(
        parts,
        intervals,
        lambda: [spec.split(own, part, scope, options.key) for spec, own, part, scope in built],
        replacing,
        named,
        options,
    )
