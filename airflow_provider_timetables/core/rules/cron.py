"""Cron expressions, searched by their expanded fields.

A stored expression has "minutes", "hours" and "months", and where it restricts them "days" (-1 is the last),
"weekdays" (Monday is 0) and "nth" (pairs of weekday and ordinal, -1 the last).
"""

from __future__ import annotations

from calendar import monthrange
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from functools import lru_cache
from typing import Any

from ..calendars.workdays import FIRST_DAY, LAST_DAY
from ..time.instants import DAY, HOUR, MINUTE, Day, Instant, to_date, weekday
from ..time.moments import FORWARD, Moments, merge
from ..time.zones import Localized, localize, offset_at
from .business import OnDays

# The rarest day that cron can name, a fifth Monday of February, comes at least every 40 years.
_LONGEST_GAP_DAYS = 41 * 366


@dataclass(frozen=True)
class CronDays(Moments):
    fields: Mapping[str, Any]

    def seek(self, start: Day, direction: int = FORWARD) -> Day | None:
        day = start = max(start, FIRST_DAY) if direction == FORWARD else min(start, LAST_DAY)
        while FIRST_DAY <= day <= LAST_DAY and abs(day - start) < _LONGEST_GAP_DAYS:
            today = to_date(day)
            length, eve = monthrange(today.year, today.month)[1], day - today.day
            beyond = length + 1 if direction == FORWARD else 0
            if today.month in self.fields["months"]:
                for number in range(today.day, beyond, direction):
                    if self._matches(number, weekday(eve + number), length):
                        return eve + number
            day = eve + beyond
        return None

    def _matches(self, number: int, day_of_week: int, length: int) -> bool:
        if nth := self.fields.get("nth"):
            is_last = number + 7 > length
            return [day_of_week, (number + 6) // 7] in nth or (is_last and [day_of_week, -1] in nth)
        days, weekdays = self.fields.get("days", ()), self.fields.get("weekdays", ())
        # Where both fields are restricted, cron runs on the days of either.
        return (
            not (days or weekdays) or number in days or number - length - 1 in days or day_of_week in weekdays
        )


@dataclass(frozen=True)
class Elapsed(Localized):
    """Wall times that run in both passes of a repeated hour, as those of an hourly job must."""

    def seek(self, start: Instant, direction: int = FORWARD) -> Instant | None:
        best = super().seek(start, direction)
        if best is None:
            return None
        near = start if abs(best - start) < _LONGEST_GAP_DAYS * DAY else best
        offsets = {offset_at(at, self.zone) for at in (near, near + DAY, best + DAY)}
        for offset in offsets:
            wall = self.walls.seek(near + offset, direction)
            while wall is not None and (best - (wall - offset)) * direction > 0:
                if offset_at(wall - offset, self.zone) == offset:
                    best = wall - offset
                wall = self.walls.seek(wall + direction, direction)
        return best


@lru_cache(maxsize=256)
def _times(hours: tuple[int, ...], minutes: tuple[int, ...]) -> list[int]:
    return [hour * HOUR + minute * MINUTE for hour in hours for minute in minutes]


def cron_moments(rule: Mapping[str, Any], zone: tzinfo) -> Moments:
    members = []
    for fields in rule["expressions"]:
        walls = OnDays(CronDays(fields), _times(tuple(fields["hours"]), tuple(fields["minutes"])))
        repeats = len(fields["hours"]) == 24 and zone.utcoffset(None) is None
        members.append(Elapsed(walls, zone) if repeats else localize(walls, zone))
    return merge(members)
