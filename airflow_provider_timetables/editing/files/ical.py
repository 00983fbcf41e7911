"""iCalendar files, as calendar programs export them."""

from __future__ import annotations

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta, timezone
from functools import partial
from itertools import pairwise

from icalendar import Calendar
from icalendar.cal import Component

from ...core.time.english import counted, listing
from ...errors import InvalidValue
from ...sources.columns import plain
from ..editable import EditableTable
from ..inputs import Feedback, InputRow, Problems, check_count
from ..standard_tables import HolidaysTable
from .options import FileOptions, undecided
from .recurrence import FileEvent, as_datetime, first_start, lines_of, occurrences, values_of
from .unread import check_words

_TIMING = ("DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID")
_EMPTY_RULE = re.compile(r"^(?:RRULE|EXRULE|RDATE|EXDATE)(?:;[^:\r]*)?:\r\n(?![ \t])", re.I | re.M)
_APPLE_MARK = "X-APPLE-SPECIAL-DAY"
_APPLE_WORKING = {"ALTERNATE-WORKDAY": "true", "WORK-HOLIDAY": "false"}
# How Chinese calendars title a weekend day that is worked in exchange for a holiday.
_MAKE_UP_DAY = re.compile("[(\\uff08]班[)\\uff09]|[补補]行?上?班|^上班")
_TITLES_SHOWN = 30
# Ids, names, notes, links, people, and how a program shows the event.
_HARMLESS = re.compile(
    r"UID|DTSTAMP|CREATED|LAST-MODIFIED|SEQUENCE|SUMMARY|NAME|DESCRIPTION|COMMENT|URL|ATTACH|IMAGE|RELATED-TO"
    r"|ORGANIZER|ATTENDEE|CONTACT|CONFERENCE|CLASS|COLOR|PRIORITY|GEO|EXRULE"
    r"|X-(ALT-DESC|(MICROSOFT|MS|MOZ|LIC|GOOGLE|EVOLUTION|KDE|APPLE(?!-SPECIAL))-.*|.*-(U?ID|URL))"
)
_GOOGLE_HOLIDAY_UID = re.compile(r"\d{8}_\w+@google\.com")


def is_icalendar(text: str) -> bool:
    return text.lstrip()[:15].upper() == "BEGIN:VCALENDAR"


def read_icalendar(
    text: str,
    table: EditableTable,
    options: FileOptions,
    until: date | None,
    problems: Problems,
    feedback: Feedback,
) -> list[InputRow]:
    """A holiday is an event's stretch of whole days, and a run is the moment at which it starts."""
    events, days = _events(text), isinstance(table, HolidaysTable)
    kept = [event for event in events if options.keeps(partial(_property, event))]
    kept = _without_observances(kept, options) if days else kept
    _check_properties(kept, table, options, problems)
    wanted = {event.line for event in kept}
    if days and (titles := Counter(_property(event, "SUMMARY") for event in kept)):
        shown = [f"{title[:60]!r}{f' ({count})' * (count > 1)}" for title, count in titles.items() if title]
        feedback.note(f"Titles: {listing(shown, _TITLES_SHOWN) if shown else 'none'}.")
    if len(wanted) < len(events):
        feedback.note(
            f"Left out by --where or as observances: {counted(len(events) - len(wanted), 'event')}."
        )
    by_uid = defaultdict(list)
    for event in events:
        with problems.at(event.line):
            _check(event.properties)
            by_uid[str(event.properties.get("UID") or f"line {event.line}")].append(event)
    inputs: list[InputRow] = []
    for series in (series for series in by_uid.values() if any(event.line in wanted for event in series)):
        with problems.at(series[0].line):
            for event, start in occurrences(series, until):
                if event.line in wanted:
                    fields = _days(event, start) if days else _moment(event, start)
                    if "SUMMARY" in event.properties:
                        fields["label"] = str(event.properties["SUMMARY"]).strip()
                    inputs.append((event.line, fields))
                    check_count(len(inputs))
    return inputs


def _without_observances(events: Sequence[FileEvent], options: FileOptions) -> list[FileEvent]:
    sorts = [
        name for name in (_APPLE_MARK, "CATEGORIES", "DESCRIPTION") if plain(name) not in options.decided
    ]
    if _APPLE_MARK in sorts and any(_property(event, _APPLE_MARK) == "WORK-HOLIDAY" for event in events):
        events = [event for event in events if _APPLE_MARK in event.properties]
    return [event for event in events if not any(_is_observance(event, name) for name in sorts)]


def _check_properties(
    events: Sequence[FileEvent], table: EditableTable, options: FileOptions, problems: Problems
) -> None:
    """Where the events are of several sorts, the user has to say which count."""
    days = isinstance(table, HolidaysTable)
    events = [
        event for event in events if _working(event) is None and _property(event, "STATUS") != "CANCELLED"
    ]
    # A changed occurrence often has only what it changes.
    whole = [event for event in events if "RECURRENCE-ID" not in event.properties]
    names = {name for event in whole for name in event.properties if not _HARMLESS.fullmatch(name)}
    suspects = dict.fromkeys(sorted(names - {*_TIMING, *["TRANSP"] * (not days)}), whole)
    if days:
        # Most of Apple's feeds do not say which of their days are days off.
        suspects["SUMMARY"] = [event for event in whole if "X-APPLE-REGION" in event.calendar]
        suspects["DESCRIPTION"] = _sorted_by_description(whole)
    for name in ("SUMMARY", "DESCRIPTION"):
        texts = (_property(event, name) for event in events)
        if check_words(name, texts, table, options, problems):
            # What is left out for its words may be all that sets the events apart.
            return
    for name, among in suspects.items():
        values = [_property(event, name) for event in among]
        differs = len(set(values)) > 1 or (name == _APPLE_MARK and any(values))
        if differs and plain(name) not in options.decided:
            problems.add(None, undecided(name, values))


def _sorted_by_description(events: Sequence[FileEvent]) -> list[FileEvent]:
    """Google says there where a holiday is kept. Other feeds name its sort, which several holidays share."""
    if google := [event for event in events if _GOOGLE_HOLIDAY_UID.fullmatch(_property(event, "UID"))]:
        return google
    described = [event for event in events if _property(event, "DESCRIPTION")]
    pairs = {(_property(event, "DESCRIPTION"), _property(event, "SUMMARY")) for event in described}
    return described if 2 * len(dict(pairs)) <= len(pairs) else []


def _is_observance(event: FileEvent, name: str) -> bool:
    if name == "DESCRIPTION" and _GOOGLE_HOLIDAY_UID.fullmatch(_property(event, "UID")):
        # In every language, an observance has a second line on how to hide it in Google Calendar.
        return "Google" in str(event.properties.get(name, "")) or _property(event, name) == "Observance"
    return _property(event, name).casefold() in ("observance", "observances")


def _working(event: FileEvent) -> str | None:
    by_title = "true" if _MAKE_UP_DAY.search(_property(event, "SUMMARY")) else None
    return _APPLE_WORKING.get(_property(event, _APPLE_MARK), by_title)


def _property(event: FileEvent, name: str) -> str:
    """Its first line. `name` may be a plain heading, and "all_day" is there as in a spreadsheet."""
    properties = event.properties
    if name == "allday":
        is_timed = isinstance(getattr(properties.get("DTSTART"), "dt", None), datetime)
        return str(not is_timed or str(properties.get("X-MICROSOFT-CDO-ALLDAYEVENT")).upper() == "TRUE")
    key = name if name.isupper() else next((key for key in properties if plain(key) == name), name)
    texts = [str(text) for line in lines_of(properties, key) for text in getattr(line, "cats", [line])]
    if not texts and plain(name) == "status":
        return "CONFIRMED"
    return ",".join(texts).strip().partition("\n")[0].strip()


def _events(text: str) -> list[FileEvent]:
    lines = re.split(r"\r\n?|\n", text)
    # Space at the end of a line means something only where the next line continues it.
    lines = [a if b.startswith((" ", "\t")) and b.strip() else a.rstrip() for a, b in pairwise([*lines, ""])]
    begins = [number for number, line in enumerate(lines, 1) if line.upper() == "BEGIN:VEVENT"]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            calendars = Calendar.from_ical(
                _EMPTY_RULE.sub("", "\r\n".join(lines)).lstrip().encode(), multiple=True
            )
    except Exception as error:
        raise InvalidValue(f"This is not valid iCalendar ({str(error)[:200]}). Export it again.") from None
    found = [(event, one) for one in calendars for event in one.walk("VEVENT")]
    if len(found) != len(begins) or not calendars:
        raise InvalidValue("The calendar is cut short: a BEGIN has no END. Export it again.")
    return [FileEvent(line, *pair) for line, pair in zip(begins, found, strict=True)]


def _check(event: Component) -> None:
    for name, cause in event.errors:
        if name is None or name.upper() in _TIMING:
            raise InvalidValue(
                f"{name or 'A line'} of this event cannot be read ({cause[:200]}). Correct it."
            )
    if "EXRULE" in event or any("RANGE" in one.params for one in lines_of(event, "RECURRENCE-ID")):
        raise InvalidValue("EXRULE and RANGE are not supported. Split the series in the calendar program.")
    first_start(event)
    for name in ("RDATE", "EXDATE", "RECURRENCE-ID"):
        values_of(event, name)


def _moment(event: FileEvent, start: datetime) -> dict[str, str]:
    if not isinstance(first_start(event.properties), datetime):
        # A day belongs to no zone, so the DAG's applies and not the calendar's.
        return {"run_at": start.date().isoformat()}
    moment = start.astimezone(timezone.utc) if start.tzinfo else start
    return {"run_at": moment.isoformat(), "timezone": str(event.calendar.get("X-WR-TIMEZONE", ""))}


def _days(event: FileEvent, start: datetime) -> dict[str, str]:
    if any(isinstance(one.dt, tuple) for line in lines_of(event.properties, "RDATE") for one in line.dts):
        raise InvalidValue("An RDATE with a length of its own is not supported. Make it an event by itself.")
    written = first_start(event.properties)
    first = as_datetime(written)
    lengths = [as_datetime(end, first) - first for end in values_of(event.properties, "DTEND")]
    length = next(iter(lengths or values_of(event.properties, "DURATION")), timedelta())
    # The end is the first moment after the holiday, though some programs write 23:59.
    whole = (length + timedelta(minutes=1)).days
    is_all_day = not isinstance(written, datetime)
    if start.time() != time() or length > timedelta(whole) or whole < (0 if is_all_day else 1):
        raise InvalidValue(
            f"The event at {start:%Y-%m-%d %H:%M} does not last for whole days, as a holiday does. "
            "Make it an all-day event, or pass --where all_day=true to leave such events out."
        )
    last = min(start.toordinal() + max(whole, 1) - 1, date.max.toordinal())
    days = {"day": start.date().isoformat(), "until": date.fromordinal(last).isoformat()}
    return days | ({"working": working} if (working := _working(event)) else {})
