"""Time as whole microseconds since 1970, which compare, subtract and pack without surprises."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime, timedelta, timezone
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast, overload

if TYPE_CHECKING:
    from typing_extensions import Self

    # Plain integers when the program runs. To mypy they are distinct, and stay so when a length is added.
    class _Point(int):
        def __add__(self, length: int) -> Self: ...
        @overload  # type: ignore[override]
        def __sub__(self, other: Self) -> int: ...  # type: ignore[overload-overlap]
        @overload
        def __sub__(self, other: int) -> Self: ...
        def __sub__(self, other: int) -> int: ...

    class Instant(_Point):
        """A point on the UTC time line."""

    class Wall(_Point):
        """What a clock on the wall shows, counted as if it were UTC. A zone turns it into an `Instant`."""

    class Day(_Point):
        """A calendar date, as days since 1970-01-01."""
else:
    Instant = Wall = Day = int

Point = TypeVar("Point", bound="_Point")


class Span(NamedTuple):
    start: Instant
    end: Instant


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


def from_datetime(value: datetime) -> Instant:
    """A naive one is taken as UTC, which gives the number that its `Wall` has."""
    return Instant(datetime.__sub__(value, _EPOCH if value.tzinfo is None else _EPOCH_UTC) // _MICROSECOND)


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH_UTC + timedelta(0, 0, instant)


def to_naive(wall: Wall) -> datetime:
    return _EPOCH + timedelta(0, 0, wall)


def from_date(value: date) -> Day:
    return Day(value.toordinal() - _EPOCH_ORDINAL)


def to_date(day: Day) -> date:
    return date.fromordinal(day + _EPOCH_ORDINAL)


def wall_on(day: Day, since_midnight: int = 0) -> Wall:
    return Wall(day * DAY + since_midnight)


def day_of(wall: Wall) -> Day:
    return Day(wall // DAY)


def days_from(first: Day, stop: Day, step: int = 1) -> Sequence[Day]:
    return cast("Sequence[Day]", range(first, stop, step))


def weekday(day: Day) -> int:
    """Monday is 0."""
    return (day + 3) % 7


# Tables use dates outside this range, such as 0001-01-01 and 9999-12-31, to mean "never" and "for ever".
EARLIEST = from_datetime(datetime(1900, 1, 2))
LATEST = from_datetime(datetime(9999, 1, 1))
FIRST_WALL, LAST_WALL = Wall(EARLIEST), Wall(LATEST)
FIRST_DAY, LAST_DAY = day_of(FIRST_WALL), day_of(LAST_WALL)
