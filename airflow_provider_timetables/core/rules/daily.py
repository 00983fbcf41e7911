"""The same times of day, on some or all days of the week."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import tzinfo

from msgspec.structs import replace

from ..frozen import Frozen, Rows, SourceRows, rows_of
from ..time.instants import DAY, EARLIEST, LATEST, Day, Instant, days_from, weekday
from ..time.moments import FORWARD, Clipped, Moments, merge
from ..time.stamps import Stamp
from ..time.values import EVERY_DAY, Weekdays
from ..time.zones import get_zone, localize
from .rule import OnDays, Rule


@dataclass(frozen=True)
class OnWeekdays(Moments[Day]):
    days: Weekdays

    def seek(self, start: Day, direction: int = FORWARD) -> Day | None:
        for day in days_from(start, start + 7 * direction, direction):
            if self.days >> weekday(day) & 1:
                return day
        return None


class DailyTimes(Frozen):
    times: tuple[int, ...]
    """Sorted microseconds since midnight."""
    days: Weekdays = EVERY_DAY
    zone: str | None = None
    valid_from: Stamp | None = None
    valid_until: Stamp | None = None

    def moments(self, zone: tzinfo) -> Moments[Instant]:
        zone = get_zone(self.zone) if self.zone else zone
        first = self.valid_from.instant(zone) if self.valid_from else EARLIEST
        # A date as the end includes the whole of that day.
        last = self.valid_until.instant(zone, at=DAY - 1) if self.valid_until else LATEST
        times = localize(OnDays(OnWeekdays(self.days), self.times), zone)
        return Clipped(times, max(first, EARLIEST), min(last, LATEST))


class TimeRows(Rows, tag="times"):
    groups: tuple[DailyTimes, ...] = ()


def grouped(entries: Iterable[DailyTimes]) -> tuple[DailyTimes, ...]:
    """The times, grouped by what else they have in common."""
    groups: dict[DailyTimes, set[int]] = {}
    for entry in entries:
        groups.setdefault(replace(entry, times=()), set()).update(entry.times)
    return tuple(replace(key, times=tuple(sorted(groups[key]))) for key in sorted(groups, key=repr))


class DailyRule(Rule, tag="daily"):
    """Its times are listed in the DAG, or else given by a source."""

    groups: tuple[DailyTimes, ...] = ()
    source: str | None = None

    def moments(self, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        groups = (rows_of(rows, self.source, TimeRows) or self).groups
        return merge([group.moments(zone) for group in groups])
