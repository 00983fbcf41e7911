"""What every kind of rule has in common."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

from ..calendars.specs import CalendarSpec
from ..frozen import Frozen, SourceRows
from ..time.instants import DAY, Day, Instant, Wall, day_of, wall_on
from ..time.moments import FORWARD, Moments


class Rule(Frozen, tag_field="kind"):
    def moments(self, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        """As written, before any calendar or blackout of the timetable has had its say."""
        raise NotImplementedError

    @property
    def calendar(self) -> CalendarSpec | None:
        """The calendar that the rule itself counts days by."""
        return None


@dataclass(frozen=True)
class OnDays(Moments[Wall]):
    """`times` are sorted microseconds since midnight."""

    days: Moments[Day]
    times: Sequence[int]

    def seek(self, start: Wall, direction: int = FORWARD) -> Wall | None:
        first, time = day_of(start), start % DAY
        at = bisect_left(self.times, time) if direction == FORWARD else bisect_right(self.times, time) - 1
        day = self.days.seek(first if 0 <= at < len(self.times) else first + direction, direction)
        if day is None:
            return None
        return wall_on(day, self.times[at if day == first else 0 if direction == FORWARD else -1])
