"""Holidays that were deleted, and working days that were added, as each zone saw the edit.

The days that had ended there stay as they were. So does the part of the day that had gone by.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import NamedTuple

from msgspec.structs import replace

from ..frozen import Frozen, Rows, SourceRows, rows_of
from ..reasons import Reason
from ..time.instants import Day, Instant, Span
from ..time.moments import FORWARD, Moments
from ..time.packed import Packed, pack
from ..time.zones import day_span, local_day
from .days import Days, pack_days
from .specs import CalendarSpec
from .stages import Filtered, Placement, Stage

REMOVED = "removed days"
"""The key of `RemovedDays` among a schedule's rows."""
# A holiday can move the nth business day of its year.
KEPT_DAYS = 400


class RemovedAt(Frozen):
    source: str
    at: Instant
    days: Days
    """Here, `working` has the days that were not worked until then."""
    pending: Instant | None = None
    """What was due before this had its outcome by then, or has been added since."""


class GoneBy(NamedTuple):
    """The part of a day off that had passed when it became a working day."""

    span: Span
    reason: Reason
    undecided: Span
    """The part of that whose occurrences had no outcome yet."""


class RemovedDays(Rows, dict=True):
    edits: tuple[RemovedAt, ...] = ()

    def seen_from(self, zone: tzinfo) -> tuple[dict[str, Days], list[tuple[Day, RemovedAt]]]:
        """By source, the holidays that had ended. And the edits that concerned their own day."""
        known = vars(self).setdefault("_seen_from", {})
        if zone not in known:
            ended: dict[str, dict[Day, str]] = {}
            same_day = []
            for edit in self.edits:
                today = local_day(edit.at, zone)
                past = {day: name for day, name in edit.days.holidays() if today - KEPT_DAYS < day < today}
                ended.setdefault(edit.source, {}).update(past)
                if edit.days.holiday(today) is not None or edit.days.is_worked(today):
                    same_day.append((today, edit))
            known[zone] = {key: Days(**pack_days(days)) for key, days in ended.items() if days}, same_day
        return known[zone]


def with_days_off(current: Days, removed: Days) -> Days:
    working: list[Day] = list(Packed(current.working))
    taken_out = replace(removed, working=pack(day for day in working if removed.is_worked(day)))
    kept = pack(day for day in working if not removed.is_worked(day))
    return replace(current, working=kept, removed=taken_out.plus(current.removed or Days()))


def as_read(days: Days) -> Days:
    """As its source has it: before any `with_days_off`."""
    if days.removed is None:
        return days
    return replace(days, working=pack([*Packed(days.working), *Packed(days.removed.working)]), removed=None)


def with_ended_holidays(rows: SourceRows, zone: tzinfo) -> SourceRows:
    if not (removed := rows_of(rows, REMOVED, RemovedDays)):
        return rows
    ended = removed.seen_from(zone)[0].items()
    return {
        **rows,
        **{key: with_days_off(days, more) for key, more in ended if (days := rows_of(rows, key, Days))},
    }


def gone_by(rows: SourceRows, zone: tzinfo, calendar: CalendarSpec | None) -> Iterator[GoneBy]:
    removed = rows_of(rows, REMOVED, RemovedDays)
    for today, edit in removed.seen_from(zone)[1] if removed and calendar else ():
        if calendar and (days := rows_of(rows, edit.source, Days)):
            before = calendar.workdays({**rows, edit.source: with_days_off(days, edit.days)})
            if (reason := before.day_off(today)) and not calendar.workdays(rows).day_off(today):
                start, end = day_span(today, zone).start, edit.at - 1
                yield GoneBy(Span(start, end), reason, Span(max(start, edit.pending or start), end))


class StillExcluded(Stage):
    """Drops the moments that a day off had excluded before it became a working day."""

    def __init__(self, nominal: Moments[Instant], closed: Sequence[GoneBy]) -> None:
        self._closed = closed
        self._kept = Filtered(nominal, self._leave, endless=False)

    def seek(self, start: Instant, direction: int = FORWARD) -> Instant | None:
        return self._kept.seek(start, direction)

    def place(self, moment: Instant) -> Placement:
        found = self._around(moment)
        return Placement(None, found.reason) if found else Placement(moment)

    def origins(self, due: Instant) -> Iterator[Instant]:
        return self.backwards(due, due)

    def _around(self, moment: Instant) -> GoneBy | None:
        return next((one for one in self._closed if one.undecided.start <= moment <= one.undecided.end), None)

    def _leave(self, moment: Instant, direction: int) -> Instant:
        found = self._around(moment)
        return found.undecided[direction == FORWARD] + direction if found else moment
