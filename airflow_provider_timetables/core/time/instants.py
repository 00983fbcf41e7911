"""Time as whole microseconds since 1970, which compare, subtract and pack without surprises."""

from __future__ import annotations

from datetime import date, datetime, timedelta, timezone

Instant = int
"""A point on the UTC time line."""

Wall = int
"""What a clock on the wall shows, counted as if it were UTC. A zone turns it into an `Instant`."""

Day = int
"""A calendar date, as days since 1970-01-01."""

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=timezone.utc)
_EPOCH_ORDINAL = _EPOCH.toordinal()


def from_timedelta(span: timedelta) -> int:
    # The base class's own method, because pendulum's durations divide differently.
    return timedelta.__floordiv__(span, _MICROSECOND)


def from_datetime(value: datetime) -> int:
    """The `Instant` of an aware datetime, or the `Wall` of a naive one."""
    return datetime.__sub__(value, _EPOCH if value.tzinfo is None else _EPOCH_UTC) // _MICROSECOND


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH_UTC + timedelta(0, 0, instant)


def to_naive(wall: Wall) -> datetime:
    return _EPOCH + timedelta(0, 0, wall)


def from_date(value: date) -> Day:
    return value.toordinal() - _EPOCH_ORDINAL


def to_date(day: Day) -> date:
    return date.fromordinal(day + _EPOCH_ORDINAL)


def weekday(day: Day) -> int:
    """Monday is 0."""
    return (day + 3) % 7


# Tables use dates outside this range, such as 0001-01-01 and 9999-12-31, to mean "never" and "for ever".
EARLIEST = from_datetime(datetime(1900, 1, 2))
LATEST = from_datetime(datetime(9999, 1, 1))
