"""Days and times as the page writes them."""

from __future__ import annotations

from calendar import monthrange
from collections.abc import Sequence
from datetime import date, timezone, tzinfo

from ..core.time.english import local_time
from ..core.time.instants import HOUR, SECOND, Day, Instant, Wall, days_from, from_date, to_date, wall_on
from ..core.time.zones import day_span, to_instant, to_wall

# Whole years inside the range of the date arithmetic.
FIRST_YEAR, LAST_YEAR = 1901, 9997


def iso_day(text: str) -> Day | None:
    try:
        value = date.fromisoformat(text)
    except ValueError:
        return None
    return from_date(value) if FIRST_YEAR <= value.year <= LAST_YEAR else None


def month_days(year: int, month: int) -> Sequence[Day]:
    first = from_date(date(year, month, 1))
    return days_from(first, first + monthrange(year, month)[1])


def months_on(day: Day, months: int) -> date:
    """The same day of another month, or its last."""
    start = to_date(day)
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    year = min(max(year, FIRST_YEAR), LAST_YEAR)
    return date(year, month + 1, min(start.day, monthrange(year, month + 1)[1]))


def long_date(value: date) -> str:
    return f"{value:%A} {value.day} {value:%B %Y}"


def short_date(value: date) -> str:
    return f"{value:%a} {value.day} {value:%b %Y}"


def clock(instant: Instant, zone: tzinfo) -> str:
    return local_time(instant, zone).partition(" ")[2].partition(".")[0]


def in_utc(instant: Instant, zone: tzinfo) -> str:
    """The same time in UTC, with the date where that differs. Empty where all of it is the same."""
    here, there = (local_time(instant, each).partition(".")[0] for each in (zone, timezone.utc))
    return "" if here == there else f"{there.removeprefix(here[:11])} UTC"


def example_time(day: Day, now: Instant, zone: tzinfo) -> Instant | None:
    """09:00, or else a time of that day that is still to come."""
    last = day_span(day, zone).end + 1 - SECOND
    next_hour = Wall((to_wall(now, zone) // HOUR + 1) * HOUR)
    found = min(to_instant(max(wall_on(day, 9 * HOUR), next_hour), zone), last)
    return found if found > now else None
