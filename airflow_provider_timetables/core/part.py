"""One timetable's moments with its rules for lateness. `a | b` has a part for each side."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple

from .instants import Day, Instant
from .moments import BACKWARD, Moments


class Fate(NamedTuple):
    """What becomes of a nominal moment: when it runs, if at all, and why where that is not as written."""

    due: Instant | None
    reason: str = ""


@dataclass(frozen=True)
class Part:
    nominal: Moments
    """The moments as written."""
    zone: tzinfo
    grace: int
    makes_up_all: bool
    source: str | None = None
    """The key of the source that names the nominal moments, if they come from outside."""
    at: int = 0
    """The time of day for values that are only a date."""

    @property
    def moments(self) -> Moments:
        """The moments that really run."""
        return self.nominal

    def fate(self, nominal: Instant) -> Fate:
        return Fate(nominal)

    def origins(self, due: Instant) -> list[Instant]:
        """The nominal moments that run at `due`, in order."""
        return [due] if due in self.nominal else []

    @property
    def displaces(self) -> bool:
        """Whether a roll or a deferral can make a moment run at another time than the one written."""
        return False

    @property
    def known_until(self) -> Day | None:
        """The last day that the part's calendar knows, if it ends."""
        return None

    def day_off(self, day: Day) -> str | None:
        """Why `day` is no working day in the part's calendar, or None if it is one."""
        return None

    def blackouts_between(self, first: Instant, last: Instant) -> list[tuple[Instant, Instant, str]]:
        """Start, end and description of each blackout that overlaps `first` to `last`, in order."""
        return []

    def next_due(self, first: Instant, last: Instant, now: Instant | None) -> Instant | None:
        """The moment to run next. With `now`, as under catchup=False, late ones are passed over."""
        if now is not None:
            first = max(first, now - self.grace)
            if not self.makes_up_all:
                latest = self.moments.seek(min(now, last), BACKWARD)
                first = first if latest is None else max(first, latest)
        due = self.moments.seek(first)
        return due if due is not None and due <= last else None
