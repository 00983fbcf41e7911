"""Dates as tasks and templates hand them over."""

from __future__ import annotations

from datetime import date, datetime

from ..core.calendars.periods import LAST_PERIOD_DAY
from ..core.time.instants import FIRST_DAY, Day, from_date
from ..core.time.stamps import as_text, parse_day
from ..errors import InvalidValue

DateLike = date | str


def to_day(value: object) -> Day:
    """A datetime stands for the date that it shows, in its own zone."""
    day = from_date(value) if isinstance(value, datetime) else parse_day(value)
    if not FIRST_DAY < day < LAST_PERIOD_DAY:
        raise InvalidValue(f"{as_text(value)!r} is out of range. Give a date from 1901 to 9995.")
    return day
