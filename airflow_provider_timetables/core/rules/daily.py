"""The same times of day, on some or all days of the week."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from datetime import tzinfo

from ..frozen import Frozen, Plain, Rows, SourceRows, digest, rows_of
from ..sequences import grouped
from ..time.instants import DAY, Day, Instant, Span, day_of, days_from, weekday
from ..time.moments import FORWARD, Moments, merge
from ..time.stamps import Stamp
from ..time.values import EVERY_DAY, Weekdays
from ..time.walls import wall_of
from ..time.zones import get_zone, localize
from .conf import NO_CONF, Conf, RowDetail
from .rule import Identity, OnDays, Rule, Series, first_ids, local_name, row_identity, while_valid


class OnWeekdays(Moments[Day], Plain):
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
    row: RowDetail | None = None
    """For times from a table, which come one to a row."""

    @property
    def conf(self) -> Conf:
        return self.row.conf if self.row else NO_CONF

    def version(self, time: int) -> str:
        return digest(
            [time, self.days, self.zone, self.valid_from, self.valid_until, self.row and self.row.conf]
        )

    def identity(self, written: Instant, zone: tzinfo, ids: Mapping[str, str]) -> Identity:
        zone = get_zone(self.zone) if self.zone else zone
        wall = wall_of(written, OnDays(OnWeekdays(self.days), self.times), zone)
        version = self.version(wall % DAY)
        if self.row is None:
            return Identity(local_name(written, zone), version=version)
        return row_identity(self.row, written, day_of(wall), version, ids)

    def moments(self, zone: tzinfo) -> Moments[Instant]:
        zone = get_zone(self.zone) if self.zone else zone
        times = localize(OnDays(OnWeekdays(self.days), self.times), zone)
        return while_valid(times, self.valid_from, self.valid_until, zone)


class TimeRows(Rows, tag="times"):
    groups: tuple[DailyTimes, ...] = ()


class DailyRule(Rule, tag="daily"):
    """Its times are listed in the DAG, or else given by a source."""

    groups: tuple[DailyTimes, ...] = ()
    source: str | None = None
    of_zone: str | None = None
    """Never stored. It then has only the source's rows with that zone, or with none if it is empty."""

    def moments(self, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        return merge([group.moments(zone) for group in self._groups(rows)])

    def confs(self, rows: SourceRows, zone: tzinfo, written: Span) -> Collection[Conf]:
        return self.by_conf(rows, zone).keys()

    def by_conf(self, rows: SourceRows, zone: tzinfo) -> Mapping[Conf, list[DailyTimes]]:
        return grouped(self._groups(rows), lambda group: group.conf)

    def zones(self, rows: SourceRows) -> list[str]:
        """Those that its rows name."""
        return sorted({group.zone for group in self._groups(rows) if group.row and group.zone})

    def series(self, rows: SourceRows, zone: tzinfo, conf: Conf) -> Series | None:
        groups = [group for group in self._groups(rows) if group.conf == conf]
        moments = [group.moments(zone) for group in groups]

        def identify(written: Instant) -> list[Identity]:
            return [
                one.identity(written, zone, first_ids(rows, self.source))
                for one, own in zip(groups, moments, strict=True)
                if written in own
            ]

        return Series(merge(moments), identify) if groups else None

    def versions(self, rows: SourceRows) -> Collection[str]:
        return [version for version, _ in self.versions_of_rows(rows)]

    def versions_of_rows(self, rows: SourceRows) -> Iterable[tuple[str, RowDetail | None]]:
        return ((group.version(time), group.row) for group in self._groups(rows) for time in group.times)

    def _groups(self, rows: SourceRows) -> tuple[DailyTimes, ...]:
        groups = (rows_of(rows, self.source, TimeRows) or self).groups
        if self.of_zone is None:
            return groups
        return tuple(group for group in groups if ((group.row and group.zone) or "") == self.of_zone)
