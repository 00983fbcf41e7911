"""The occurrences of an iCalendar series, found within bounds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

from dateutil.rrule import rrulestr
from icalendar import Calendar, Event, vRecur
from icalendar.cal import Component

from ...core.time.instants import EARLIEST, Wall, to_naive
from ...core.time.values import one_or_many
from ...errors import InvalidValue, TimetablesError
from ..inputs import check_count

_CYCLE_YEARS = 400
_HORIZON_YEARS = 100
# Some programs start a series that has always run in 1601, 1604 or 1900.
_FIRST_YEAR = 1600


class FileEvent(NamedTuple):
    line: int
    properties: Component
    calendar: Component


def occurrences(series: Sequence[FileEvent], until: date | None) -> Iterator[tuple[FileEvent, datetime]]:
    """`series` has the events of one UID. Gives each start with the event that describes it."""
    moved = [event for event in series if "RECURRENCE-ID" in event.properties]
    whole = sorted((event for event in series if "RECURRENCE-ID" not in event.properties), key=_revision)
    # Moving an event raises its SEQUENCE. So other starts with the same one are events that share a UID.
    latest = {
        first_start(one.properties): one for one in whole if _revision(one)[0] == _revision(whole[-1])[0]
    }
    for events in [[one, *moved] for one in latest.values() if not _is_cancelled(one)] if whole else [moved]:
        for event, start in _expand(events, until):
            if not _is_cancelled(event) and (until is None or start.date() <= until):
                yield event, start


def _revision(event: FileEvent) -> tuple[int, bytes]:
    stamps = lines_of(event.properties, "LAST-MODIFIED") or lines_of(event.properties, "DTSTAMP")
    sequence = event.properties.get("SEQUENCE")
    return sequence if isinstance(sequence, int) else 0, stamps[0].to_ical() if stamps else b""


def _is_cancelled(event: FileEvent) -> bool:
    return "CANCEL" in f"{event.properties.get('STATUS')} {event.calendar.get('METHOD')}".upper()


def _expand(events: Sequence[FileEvent], until: date | None) -> Iterator[tuple[FileEvent, datetime]]:
    first = as_datetime(first_start(events[0].properties))
    if len(events) == 1 and not any(name in events[0].properties for name in ("RRULE", "RDATE", "EXDATE")):
        yield events[0], first
        return
    try:
        import recurring_ical_events
    except ImportError:
        # Not an `InvalidValue`, which would be repeated for every series.
        raise TimetablesError(
            f"The event on line {events[0].line} recurs, which needs the `recurring-ics` extra, so nothing "
            "was changed. Run `pip install 'airflow-provider-timetables[recurring-ics]'`."
        ) from None
    # Of two revisions with one SEQUENCE the library takes the first.
    calendar, newest_first = Calendar(), sorted(events, key=_revision, reverse=True)
    for place, event in enumerate(newest_first):
        calendar.add_component(_for_library(event, place, first, until))
    for one in recurring_ical_events.of(calendar).occurrences_between(
        to_naive(Wall(EARLIEST)), datetime(9999, 1, 1)
    ):
        if one.recurrence_ids:
            event = newest_first[int(str(one.as_component(False)["X-PLACE"]))]
            yield event, as_datetime(first_start(event.properties))
        else:
            yield events[0], one.start.replace(tzinfo=first.tzinfo)


def _for_library(event: FileEvent, place: int, first: datetime, until: date | None) -> Event:
    """In the wall time of the series. With zones, the library also excludes the time one UTC offset away."""
    source, copy = event.properties, Event({"UID": "series", "X-PLACE": str(place)})
    copy.add("SEQUENCE", _revision(event)[0])
    for name in ("DTSTART", "RECURRENCE-ID", "RDATE", "EXDATE"):
        for value in values_of(source, name):
            is_whole_day = name == "EXDATE" and not isinstance(value, datetime)
            copy.add(name, value if is_whole_day else as_datetime(value, first).replace(tzinfo=None))
    for rule in lines_of(source, "RRULE"):
        if "RECURRENCE-ID" in source:
            copy.add("RRULE", rule)
        elif count := _count(rule, first, until):
            copy.add(
                "RRULE", vRecur({part: rule[part] for part in rule if part != "UNTIL"} | {"COUNT": [count]})
            )
    return copy


def _count(rule: vRecur, start: datetime, until: date | None) -> int:
    """How many times the rule itself gives. The library would search for ever, or fill the memory."""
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

    found = matches = 0
    for moment in _search(text, start):
        # The start is the first occurrence, whether or not it fits the rule.
        found += 1 if found or moment == start else 2
        if (count and found > count) or (end and moment > end) or (until and moment.date() > until):
            return matches
        matches += 1
        check_count(matches)
    last_year = min(limit.year for limit in (end, until, date.max) if limit)
    if max(found, 1) != count and last_year > start.year + _HORIZON_YEARS:
        raise InvalidValue(
            f"The rule {text!r} does not end within {_HORIZON_YEARS} years. Correct it, or pass --until."
        )
    return matches


def _search(text: str, start: datetime) -> Iterator[datetime]:
    # dateutil searches up to the year 9999 for a date that never comes. The calendar repeats, so
    # working in the last cycle that leaves room gives the same dates and a short search.
    shift = max(9999 - _HORIZON_YEARS - max(start.year, 2000), 0) // _CYCLE_YEARS * _CYCLE_YEARS
    endless = ";".join(part for part in text.split(";") if not part.startswith(("COUNT=", "UNTIL=")))
    first = start.replace(year=start.year + shift, tzinfo=None)
    try:
        for wall in rrulestr(endless, dtstart=first):
            yield wall.replace(year=wall.year - shift, tzinfo=start.tzinfo)
    except (ValueError, TypeError, IndexError) as error:
        raise InvalidValue(f"The rule {text!r} cannot be followed ({error}). Correct it.") from None


def lines_of(event: Component, name: str) -> list[Any]:
    found = event.get(name, [])
    return found if isinstance(found, list) else [found]


def values_of(event: Component, name: str) -> list[Any]:
    values = []
    for line in lines_of(event, name):
        for item in getattr(line, "dts", [line]):
            # A period counts by its start.
            value = next(iter(one_or_many(getattr(item, "dt", str(item)))))
            if not isinstance(value, timedelta if name == "DURATION" else date):
                raise InvalidValue(f"{name} is {str(value)!r}, which does not fit it. Correct it.")
            if isinstance(value, date) and not _FIRST_YEAR <= value.year <= 9998:
                raise InvalidValue(f"{name} is {value}, outside the years {_FIRST_YEAR} to 9998. Correct it.")
            if isinstance(value, datetime) and value.tzinfo is None and "TZID" in line.params:
                raise InvalidValue(
                    f"The time zone {line.params['TZID']!r} is not known, and the file does not define it. "
                    "Use an IANA name, such as Europe/Paris."
                )
            values.append(value)
    return values


def first_start(event: Component) -> date:
    starts = values_of(event, "DTSTART")
    if len(starts) != 1:
        raise InvalidValue(f"The event has {len(starts)} DTSTART lines. Give it one.")
    return starts[0]


def as_datetime(value: date, like: datetime | None = None) -> datetime:
    """What `value` lacks, a time of day or a zone, it takes from `like`."""
    if not isinstance(value, datetime):
        return datetime.combine(value, like.timetz() if like else time())
    if like is None:
        return value
    return (
        value.astimezone(like.tzinfo) if value.tzinfo and like.tzinfo else value.replace(tzinfo=like.tzinfo)
    )
