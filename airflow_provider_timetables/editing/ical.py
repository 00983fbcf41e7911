"""iCalendar files, as calendar programs export them."""

from __future__ import annotations

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone
from itertools import pairwise
from typing import Any

from dateutil.rrule import rrulestr
from icalendar import Calendar

from ..core.time.values import one_or_many
from ..errors import InvalidValue
from .inputs import InputRow, Problems, check_count

_CYCLE_YEARS = 400
_HORIZON_YEARS = 100
_TIMING = ("DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID")


def is_icalendar(text: str) -> bool:
    return text.lstrip()[:15].upper() == "BEGIN:VCALENDAR"


def read_icalendar(text: str, problems: Problems, *, days: bool, until: date | None) -> list[InputRow]:
    """With `days`, each row is a stretch of whole days, and otherwise the moment at which it starts."""
    events = _events(text)
    replaced: dict[str, list[date]] = defaultdict(list)
    for line, event, _ in events:
        with problems.at(line):
            _check(event)
            replaced[str(event.get("UID"))] += _values(event, "RECURRENCE-ID")
    inputs = []
    for line, event, zone in events:
        if str(event.get("STATUS", "")).upper() == "CANCELLED":
            continue
        with problems.at(line):
            _check(event)
            shared = {"zone": zone} | ({"label": str(event["SUMMARY"]).strip()} if "SUMMARY" in event else {})
            moved = [] if "RECURRENCE-ID" in event else replaced[str(event.get("UID"))]
            for start in _starts(event, moved, until):
                inputs.append(
                    InputRow(line, shared | (_days(event, start) if days else _moment(event, start)))
                )
                check_count(len(inputs))
    return inputs


def _events(text: str) -> list[tuple[int, Any, str]]:
    """Each event, with the line on which it begins and its calendar's zone for times that have none."""
    lines = re.split(r"\r\n?|\n", text)
    # Space at the end of a line means something only where the next line continues it.
    lines = [a if b.startswith((" ", "\t")) and b.strip() else a.rstrip() for a, b in pairwise([*lines, ""])]
    begins = [number for number, line in enumerate(lines, 1) if line.upper() == "BEGIN:VEVENT"]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            calendars = Calendar.from_ical("\r\n".join(lines).lstrip().encode(), multiple=True)
    except Exception as error:
        raise InvalidValue(f"This is not valid iCalendar ({str(error)[:200]}). Export it again.") from None
    found = [(event, str(one.get("X-WR-TIMEZONE", ""))) for one in calendars for event in one.walk("VEVENT")]
    if len(found) != len(begins) or not calendars:
        raise InvalidValue("The calendar is cut short: a BEGIN has no END. Export it again.")
    return [(line, *pair) for line, pair in zip(begins, found, strict=True)]


def _check(event: Any) -> None:
    for name, cause in event.errors:
        if name is None or name.upper() in _TIMING:
            raise InvalidValue(
                f"{name or 'A line'} of this event cannot be read ({cause[:200]}). Correct it."
            )
    if "EXRULE" in event or any("RANGE" in one.params for one in _properties(event, "RECURRENCE-ID")):
        raise InvalidValue("EXRULE and RANGE are not supported. Split the series in the calendar program.")


def _properties(event: Any, name: str) -> list[Any]:
    found = event.get(name, [])
    return found if isinstance(found, list) else [found]


def _values(event: Any, name: str) -> list[Any]:
    values = []
    for line in _properties(event, name):
        for item in getattr(line, "dts", [line]):
            # A period counts by its start.
            value = next(iter(one_or_many(getattr(item, "dt", str(item)))))
            if not isinstance(value, timedelta if name == "DURATION" else date):
                raise InvalidValue(f"{name} is {str(value)!r}, which does not fit it. Correct it.")
            if isinstance(value, date) and not 1900 <= value.year <= 9998:
                raise InvalidValue(f"{name} is {value}, outside the years 1900 to 9998. Correct it.")
            if isinstance(value, datetime) and value.tzinfo is None and "TZID" in line.params:
                raise InvalidValue(
                    f"The time zone {line.params['TZID']!r} is not known, and the file does not define it. "
                    "Use an IANA name, such as Europe/Paris."
                )
            values.append(value)
    return values


def _first(event: Any) -> Any:
    starts = _values(event, "DTSTART")
    if len(starts) != 1:
        raise InvalidValue(f"The event has {len(starts)} DTSTART lines. Give it one.")
    return starts[0]


def _as_datetime(value: date, like: datetime | None = None) -> datetime:
    """What `value` lacks, a time of day or a zone, it takes from `like`."""
    if not isinstance(value, datetime):
        return datetime.combine(value, like.timetz() if like else time())
    if like is None:
        return value
    return (
        value.astimezone(like.tzinfo) if value.tzinfo and like.tzinfo else value.replace(tzinfo=like.tzinfo)
    )


def _starts(event: Any, moved: list[date], until: date | None) -> Iterator[datetime]:
    first = _as_datetime(_first(event))
    starts = {first, *(_as_datetime(value, first) for value in _values(event, "RDATE"))}
    for rule in _properties(event, "RRULE"):
        starts.update(_occurrences(rule, first, until))
    left_out = [*_values(event, "EXDATE"), *moved]
    starts -= {_as_datetime(value, first) for value in left_out}
    whole_days = {value for value in left_out if not isinstance(value, datetime)}
    for start in sorted(starts):
        if start.date() not in whole_days and (until is None or start.date() <= until):
            yield start


def _moment(event: Any, start: datetime) -> dict[str, str]:
    if not isinstance(_first(event), datetime):
        # A day belongs to no zone, so the DAG's applies and not the calendar's.
        return {"when": start.date().isoformat(), "zone": ""}
    return {"when": (start.astimezone(timezone.utc) if start.tzinfo else start).isoformat()}


def _days(event: Any, start: datetime) -> dict[str, str]:
    first = _as_datetime(_first(event))
    lengths = [_as_datetime(end, first) - first for end in _values(event, "DTEND")] or _values(
        event, "DURATION"
    )
    length = next(iter(lengths), timedelta())
    # The end is the first moment after the holiday, though some programs write 23:59.
    whole = (length + timedelta(minutes=1)).days
    is_all_day = not isinstance(_first(event), datetime)
    if start.time() != time() or length > timedelta(whole) or whole < (0 if is_all_day else 1):
        raise InvalidValue(
            f"The event at {start:%Y-%m-%d %H:%M} does not last for whole days, as a holiday does. "
            "Make it an all-day event, or delete it."
        )
    last = min(start.toordinal() + max(whole, 1) - 1, date.max.toordinal())
    return {"when": start.date().isoformat(), "until": date.fromordinal(last).isoformat()}


def _occurrences(rule: Any, start: datetime, until: date | None) -> Iterator[datetime]:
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
