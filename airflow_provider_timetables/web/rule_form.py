"""A rule as a form and as a sentence, for people who do not know cron."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

from ..core.calendars.rolls import ROLLS
from ..core.rules.cron_english import describe_cron
from ..core.rules.cron_syntax import parse_cron
from ..core.time import english
from ..core.time.instants import HOUR, MINUTE
from ..core.time.stamps import as_text, is_unset, parse_local_time
from ..core.time.values import if_valid
from ..editing.inputs import read_number
from ..editing.rules import OPTIONS
from ..errors import InvalidValue
from ..reports.rules import RuleSource
from ..sources.table import RawRow
from ..sources.times import DailyTimeTable
from ..timetables.rule_table import RuleTable

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTH_DAYS = {
    **{str(day): f"{day}{' (not in shorter months)' * (day > 28)}" for day in range(1, 32)},
    "L": "The last",
}
# Every month has so many, whatever its holidays.
BUSINESS_DAYS = {str(nth): english.ordinal(nth) for nth in (*range(1, 16), *range(-5, 0))}
ROLL_CHOICES = {
    "": "As the DAG's timetable says",
    "skip": "Do not run",
    "following": "Run on the following business day",
    "preceding": "Run on the preceding business day",
    "modified_following": "The following, or at a month's end the preceding",
    "nearest": "Run on the nearest business day",
}
NEW_RULE = {"repeat": "daily", "time": "09:00", "day": "1", "nth": "1"}

Form = Mapping[str, str]


def columns_of(form: Form, source: RuleTable) -> dict[str, str]:
    columns = {name: form.get(name, "").strip() for name in ("cron", *OPTIONS)}
    if (repeat := form.get("repeat", "cron")) == "cron":
        if not columns["cron"]:
            raise InvalidValue("The cron expression is empty. Write one, such as 0 9 * * mon-fri.")
        return columns
    day, weekdays = "*", "*"
    if repeat == "weekly" and not (weekdays := ",".join(filter(form.get, WEEKDAYS))):
        raise InvalidValue("No day of the week is ticked. Tick at least one.")
    if repeat == "monthly":
        day = _chosen(form, "day", MONTH_DAYS)
    if repeat == "business_day":
        nth = int(_chosen(form, "nth", BUSINESS_DAYS))
        day, roll, shift = ("1", "following", nth - 1) if nth > 0 else ("L", "preceding", nth + 1)
        if not (shift or columns["calendar"] or source.has_calendar):
            # With no calendar there is nothing to roll from, and cron knows weekdays by itself.
            day, roll = f"{day}W", ""
        columns |= {"roll": roll, "shift": str(shift) if shift or source.defaults.get("shift") else ""}
    if not form.get("time"):
        raise InvalidValue("The time of day is empty. Fill it in.")
    time = parse_local_time(form["time"])
    cron = f"{time % HOUR // MINUTE} {time // HOUR} {day} * {weekdays}"
    # A rule whose times stay keeps its spelling.
    return (
        columns
        if if_valid(parse_cron, cron) == if_valid(parse_cron, columns["cron"])
        else columns | {"cron": cron}
    )


def form_of(record: RawRow, source: RuleTable) -> dict[str, str]:
    """In the simplest terms that give this very rule back."""
    stored = {
        name: "" if is_unset(record.get(name)) else as_text(record[name]) for name in ("cron", *OPTIONS)
    }
    for choice in _choices(stored):
        with suppress(InvalidValue):
            if _in_effect(columns_of(stored | choice, source)) == _in_effect(stored):
                implied = {"roll": "", "shift": ""} if choice["repeat"] == "business_day" else {}
                return NEW_RULE | stored | choice | implied
    return NEW_RULE | stored | {"repeat": "cron"}


def _choices(stored: Form) -> Iterator[dict[str, str]]:
    if (rule := if_valid(parse_cron, stored["cron"])) is None:
        return
    fields = rule.expressions[0]
    time = {"time": english.time_of_day(fields.times[0])}
    yield time | {"repeat": "daily"}
    yield time | {"repeat": "weekly"} | {WEEKDAYS[day]: "on" for day in fields.weekdays}
    with suppress(InvalidValue):
        shift = read_number("shift", stored["shift"]) or 0
        yield from (time | {"repeat": "business_day", "nth": str(nth)} for nth in (shift + 1, shift - 1))
    for day in list(fields.days)[:1]:
        yield time | {"repeat": "monthly", "day": str(day) if day > 0 else "L"}


def _in_effect(columns: Form) -> tuple[str, str, int]:
    return columns["cron"], columns["roll"], read_number("shift", columns["shift"]) or 0


def _chosen(form: Form, name: str, choices: Mapping[str, str]) -> str:
    if form.get(name) not in choices:
        raise InvalidValue(
            f"{form.get(name, '')!r} is not among the days to choose from. Choose one of those."
        )
    return form[name]


def in_words(record: RawRow, source: RuleSource) -> str:
    """Empty for a row that cannot be read."""
    with suppress(InvalidValue):
        return _rule_in_words(record, source) if isinstance(source, RuleTable) else _time_in_words(record)
    return ""


def _rule_in_words(record: RawRow, source: RuleTable) -> str:
    if (found := source.rule_of(record)) is None:
        return ""
    (zone, calendar, roll, shift), form = found.options, form_of(record, source)
    text = describe_cron(found.rule)
    if form["repeat"] == "business_day":
        times = describe_cron(parse_cron(form["cron"]))
        day = f"At {form['time']} on the {BUSINESS_DAYS[form['nth']]} business day of the month"
        parts = [day + text.removeprefix(times)]
    else:
        parts = [text, ROLLS[roll] if calendar or source.has_calendar else ""]
        way = "later" if shift > 0 else "earlier"
        parts += [f"then {english.counted(abs(shift), 'business day')} {way}"] * bool(shift)
    return ", ".join(filter(None, [*parts, calendar and f"by the calendar {calendar}", zone]))


def _time_in_words(record: RawRow) -> str:
    if (found := DailyTimeTable.rule_of(record)) is None:
        return ""
    parts = [f"At {english.time_of_day(found.times[0])} {english.weekdays(found.days)}"]
    for word, end in ("from", found.valid_from), ("until", found.valid_until):
        if end and end.finite:
            parts.append(f"{word} {english.day_or_stamp(end)}")
    return ", ".join(filter(None, [*parts, found.zone]))
