"""Dates and times as people and databases write them. What could mean two things is refused."""

from __future__ import annotations

import re
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cache
from typing import Literal, NamedTuple

from ...errors import InvalidValue
from .instants import (
    DAY,
    EARLIEST,
    HOUR,
    LATEST,
    MINUTE,
    SECOND,
    Day,
    Instant,
    Wall,
    from_date,
    from_datetime,
    from_timedelta,
)
from .zones import get_zone, to_instant, zone_name

DateOrder = Literal["dmy", "mdy"]


class AmbiguousDate(InvalidValue):
    """Text that reads as one date day-first and as another month-first."""


class Stamp(NamedTuple):
    """A written point in time: an instant, a wall time that awaits a zone, or the start of a day."""

    kind: Literal["exact", "wall", "day"]
    value: int
    zone: str | None = None
    """A day's own zone, where its row names one."""

    @property
    def finite(self) -> bool:
        return EARLIEST <= self.value <= LATEST

    @property
    def day(self) -> Day:
        """As written, or in UTC for an instant."""
        return Day(self.value // DAY)

    def instant(self, zone: tzinfo, at: int = 0) -> Instant:
        """`at` is the time of day for a stamp that is only a date."""
        if self.kind == "exact" or not self.finite:
            return Instant(self.value)
        wall = Wall(self.value + (at if self.kind == "day" else 0))
        return to_instant(wall, get_zone(self.zone) if self.zone else zone)


class TimeOfDay(NamedTuple):
    since_midnight: int
    zone: str | None = None


_INFINITE = {"infinity": Stamp("exact", LATEST + 1), "-infinity": Stamp("exact", EARLIEST - 1)}
_MONTHS = "January February March April May June July August September October November December"
MONTH_NAMES = _MONTHS.split()
_MONTH_NUMBERS = {name[:n].lower(): number for number, name in enumerate(MONTH_NAMES, 1) for n in (3, 4, 9)}

_TIME = (
    r"(?P<hour>\d{1,2})(?:[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)?"
    r" ?(?P<zone>z|utc|gmt|[a-z_]+/[\w/+-]+|"
    r"(?P<sign>[+-])(?P<zone_hour>[01]?\d|2[0-3])(?::?(?P<zone_minute>[0-5]\d))?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})\.?"
_DATE_FORMS = [
    rf"{_WEEKDAY}{form}(?:(?:t|,? (?:at )?){_TIME})?"
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<either>\d{1,2})[-/.](?P<other>\d{1,2})[-/.](?P<year>\d{4})",
        rf"{_DAY}\.?[-/ ]?{_MONTH_NAME},?[-/ ]?(?P<year>\d{{4}})",
        rf"{_MONTH_NAME} {_DAY},? (?P<year>\d{{4}})",
    )
]


@cache
def _compiled(form: str) -> re.Pattern[str]:
    """Only when it is needed: these take longer than all else that a parse with a warm cache does."""
    return re.compile(form, re.I | re.A)


def as_text(value: object) -> str:
    return " ".join((value.decode(errors="replace") if isinstance(value, bytes) else str(value)).split())


def is_unset(value: object) -> bool:
    """NULL, or the blank text that an import leaves in its place."""
    return value is None or (isinstance(value, str) and not value.strip())


def parse_stamp(value: object, order: DateOrder | None = None) -> Stamp:
    if isinstance(value, datetime):
        return Stamp("wall" if value.tzinfo is None else "exact", from_datetime(value))
    if isinstance(value, date):
        return Stamp("day", from_date(value) * DAY)
    text = as_text(value)
    for form in _DATE_FORMS:
        if match := _compiled(form).fullmatch(text):
            try:
                return _stamp_of(match, order)
            except AmbiguousDate:
                raise
            except ValueError as error:
                cause = str(error).rstrip(".")
                raise InvalidValue(f"{text!r} is not a real date and time: {cause}. Correct it.") from None
    if text.lower() in _INFINITE:
        return _INFINITE[text.lower()]
    raise InvalidValue(
        f"{text[:80]!r} is not a date. Write it as '2027-04-05', '2027-04-05 08:07' or '2027-04-05 08:07+02'."
    )


def parse_day(value: object, order: DateOrder | None = None) -> Day:
    """A date, which may be written as the midnight that begins it."""
    stamp = parse_stamp(value, order)
    if stamp.kind == "exact" and stamp.finite:
        raise InvalidValue(
            f"{as_text(value)!r} is an instant, whose date depends on the time zone. "
            "Give a plain date, such as '2027-04-05'."
        )
    return stamp.day


def parse_time(value: object) -> TimeOfDay:
    # MySQL's drivers give TIME as a timedelta.
    if isinstance(value, timedelta) and timedelta() <= value < timedelta(days=1):
        return TimeOfDay(from_timedelta(value))
    if isinstance(value, time):
        since_midnight = value.hour * HOUR + value.minute * MINUTE + value.second * SECOND + value.microsecond
        return TimeOfDay(since_midnight, None if value.tzinfo is None else zone_name(value.tzinfo))
    text = as_text(value)
    # "6.30" and "630" could be a number of hours or of minutes, so a bare number will not do.
    if (match := _compiled(_TIME).fullmatch(text)) and (match["half"] or ":" in text or "h" in text):
        try:
            return _time_of(match)
        except ValueError:
            pass
    raise InvalidValue(f"{text[:80]!r} is not a time of day. Write one from '00:00' to '23:59:59'.")


def parse_local_time(value: object) -> int:
    """A time of day with no zone of its own, as microseconds since midnight."""
    parsed = parse_time(value)
    if parsed.zone:
        raise InvalidValue(f"The time {as_text(value)!r} has a zone. Leave it out and use timezone= instead.")
    return parsed.since_midnight


def _stamp_of(match: re.Match[str], order: DateOrder | None) -> Stamp:
    midnight = from_date(date(int(match["year"]), *_month_and_day(match, order))) * DAY
    if match["hour"] is None:
        return Stamp("day", midnight)
    if match["minute"] is None and match["half"] is None:
        raise ValueError("the minutes are missing")
    since_midnight, zone = _time_of(match)
    wall = Stamp("wall", midnight + since_midnight)
    return wall if zone is None else Stamp("exact", wall.instant(get_zone(zone)))


def _month_and_day(match: re.Match[str], order: DateOrder | None) -> tuple[int, int]:
    if "month" in match.re.groupindex:
        month = match["month"].lower()
        if not month.isdigit() and month not in _MONTH_NUMBERS:
            raise ValueError(f"{month!r} is not the English name of a month")
        return _MONTH_NUMBERS.get(month) or int(month), int(match["day"])
    either, other = int(match["either"]), int(match["other"])
    if order is None and either != other and max(either, other) <= 12:
        raise AmbiguousDate(
            f"{match.string!r} could be day-first or month-first. Write the year first, as in '2027-04-05'."
        )
    return (other, either) if order == "dmy" or (order is None and either > 12) else (either, other)


def _time_of(match: re.Match[str]) -> TimeOfDay:
    hour = int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("with am or pm the hour must be in 1..12")
        hour = hour % 12 + (12 if match["half"].lower() == "p" else 0)
    microsecond = int((match["fraction"] or "")[:6].ljust(6, "0"))
    clock = parse_time(time(hour, int(match["minute"] or 0), int(match["second"] or 0), microsecond))
    if match["sign"]:
        return clock._replace(zone=f"{match['sign']}{match['zone_hour']:0>2}:{match['zone_minute'] or '00'}")
    if zone := match["zone"]:
        return clock._replace(zone=zone_name(zone) if "/" in zone else "UTC")
    return clock
