"""The dates that an iCalendar recurrence rule gives."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, datetime, time
from typing import Any

from dateutil.rrule import rrulestr

from ..errors import InvalidValue
from .entries import check_count

_CYCLE_YEARS = 400
_HORIZON_YEARS = 100


def occurrences(rule: Any, start: datetime, until: date | None) -> Iterator[datetime]:
    """In the zone of `start`, so that the time of day holds across clock changes."""
    count, end = (next(iter(rule.get(part, ())), None) for part in ("COUNT", "UNTIL"))
    if not isinstance(end, date | None):
        raise InvalidValue(f"The rule's UNTIL is {end}, which is not a date. Correct it.")
    text = rule.to_ical().decode()
    if count is None and end is None and until is None:
        raise InvalidValue(f"The rule {text!r} never ends. Pass --until with the last date to import.")
    frequency = next(iter(rule.get("FREQ", ())), "")
    if frequency == "SECONDLY" or (frequency in ("MINUTELY", "HOURLY") and "BYSETPOS" in rule):
        raise InvalidValue(f"The rule {text!r} is too fine to import. Use CronTimetable for it.")
    if any(number < 1 for part in ("INTERVAL", "COUNT") for number in rule.get(part, ())):
        raise InvalidValue(f"The rule {text!r} has an INTERVAL or COUNT below 1. Correct it.")
    if end is not None:
        end = end if isinstance(end, datetime) else datetime.combine(end, time.max)
        end = end.replace(tzinfo=start.tzinfo) if end.tzinfo is None or start.tzinfo is None else end

    # The start is the first occurrence, whether or not it fits the rule.
    yield start
    found = 1
    for moment in _expand(text, start):
        if found == count or (end and moment > end) or (until and moment.date() > until):
            return
        found += 1
        check_count(found)
        yield moment
    last_year = min(limit.year for limit in (end, until, date.max) if limit)
    if found != count and last_year > start.year + _HORIZON_YEARS:
        raise InvalidValue(
            f"The rule {text!r} does not end within {_HORIZON_YEARS} years. Correct it, or pass --until."
        )


def _expand(text: str, start: datetime) -> Iterator[datetime]:
    # dateutil searches up to the year 9999 for a date that never comes. The calendar repeats, so
    # working in the last cycle that leaves room gives the same dates and a short search.
    shift = max(9999 - _HORIZON_YEARS - start.year, 0) // _CYCLE_YEARS * _CYCLE_YEARS
    endless = ";".join(part for part in text.split(";") if not part.startswith(("COUNT=", "UNTIL=")))
    first = start.replace(year=start.year + shift, tzinfo=None)
    try:
        for wall in rrulestr(endless, dtstart=first):
            if wall > first:
                yield wall.replace(year=wall.year - shift, tzinfo=start.tzinfo)
    except (ValueError, TypeError, IndexError) as error:
        raise InvalidValue(f"The rule {text!r} cannot be followed ({error}). Correct it.") from None
