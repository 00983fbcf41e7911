"""What every kind of rule has in common."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import Any, NamedTuple

from msgspec import field

from ..calendars.specs import CalendarSpec
from ..frozen import Frozen, Plain, Rows, SourceRows, digest, rows_of
from ..time.instants import DAY, EARLIEST, LATEST, Day, Instant, Span, Wall
from ..time.moments import FORWARD, Clipped, Moments
from ..time.stamps import Stamp
from ..time.zones import to_local
from .conf import NO_CONF, Conf, RowDetail

FIRST_IDS = "first ids"
"""The key of `FirstIds` among a schedule's rows."""


class FirstIds(Rows):
    """What the record adds to a schedule, so that a rule keeps its occurrences when a reload renumbers it."""

    by_source: dict[str, dict[str, str]] = field(default_factory=dict)
    """By its present id: the name that a rule has in its keys, where that is not the id."""


def first_ids(rows: SourceRows, source: str | None) -> Mapping[str, str]:
    found = rows_of(rows, FIRST_IDS, FirstIds)
    return found.by_source.get(source or "", {}) if found else {}


class Identity(NamedTuple):
    """What makes an occurrence the same one, wherever edits move it. Either name on record is enough."""

    name: str
    alias: str | None = None
    row: RowDetail | None = None
    version: str | None = None
    """For a recurring time: changes when its rule does, so that a new rule does not act on the past."""


class Series(NamedTuple):
    """The moments of a rule that share a conf. Rolls, deferrals and intervals work within a series."""

    moments: Moments[Instant]
    identify: Callable[[Instant], Sequence[Identity]]
    became: Callable[[Instant], Instant | None] | None = None
    """For nth business days: the moment that has taken the place of one, if holidays explain the move."""


class Rule(Frozen, tag_field="kind"):
    def moments(self, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        """As written, before any calendar or blackout of the timetable has had its say."""
        raise NotImplementedError

    def confs(self, rows: SourceRows, zone: tzinfo, written: Span) -> Collection[Conf]:
        """At least those of the moments in that stretch."""
        return (NO_CONF,)

    def by_conf(self, rows: SourceRows, zone: tzinfo) -> Mapping[Conf, object]:
        """Each of its confs, with a value that changes when the rows of that conf do."""
        return {NO_CONF: None}

    def confs_of_row(self, row_id: str) -> Collection[Conf] | None:
        """None where they are few enough to try them all."""
        return None

    def series(self, rows: SourceRows, zone: tzinfo, conf: Conf) -> Series | None:
        if conf != NO_CONF:
            return None
        [version] = self.versions(rows)
        moments = self.moments(rows, zone)
        return Series(moments, lambda written: [Identity(local_name(written, zone), version=version)])

    def versions(self, rows: SourceRows) -> Collection[str]:
        return [digest(self)]

    def versions_of_rows(self, rows: SourceRows) -> Iterable[tuple[str, RowDetail | None]]:
        return ((version, None) for version in self.versions(rows))

    @property
    def business_days_from(self) -> Stamp | None:
        """Where it starts to count, if it runs on every nth business day of its timetable's calendar."""
        return None

    @property
    def calendar(self) -> CalendarSpec | None:
        """The calendar that the rule itself counts days by."""
        return None


class OnDays(Moments[Wall], Plain):
    """`times` are sorted microseconds since midnight."""

    days: Moments[Day]
    times: Sequence[int]

    def seek(self, start: Wall, direction: int = FORWARD) -> Wall | None:
        # The innermost step of most searches, so it calls as little as it can.
        first: Any = start // DAY
        time, times = start % DAY, self.times
        at = bisect_left(times, time) if direction == FORWARD else bisect_right(times, time) - 1
        day: Any = self.days.seek(first if 0 <= at < len(times) else first + direction, direction)
        if day is None:
            return None
        return day * DAY + times[at if day == first else 0 if direction == FORWARD else -1]


def while_valid(
    moments: Moments[Instant], start: Stamp | None, end: Stamp | None, zone: tzinfo
) -> Moments[Instant]:
    """A date as the end includes the whole of that day."""
    first, last = start.instant(zone) if start else EARLIEST, end.instant(zone, at=DAY - 1) if end else LATEST
    return Clipped(moments, max(first, EARLIEST), min(last, LATEST))


def local_name(written: Instant, zone: tzinfo) -> str:
    """The local time, and which pass of a repeated hour it is."""
    local = to_local(written, zone)
    return f"{local.replace(tzinfo=None)} {local.fold}"


def row_identity(
    row: RowDetail, written: Instant, day: Day | None, version: str, ids: Mapping[str, str]
) -> Identity:
    """For a recurring row. One that names one time a day is known by its `day`, however it is edited."""
    shared = f"{written} {digest(row.conf)}"
    if row.id is None:
        return Identity(shared, row=row, version=version)
    return Identity(row_name(ids.get(str(row.id), row.id), written, day), shared, row, version)


def row_name(row_id: int | str, written: Instant, day: Day | None) -> str:
    return f"row {row_id} " + (f"at {written}" if day is None else f"on {day}")
