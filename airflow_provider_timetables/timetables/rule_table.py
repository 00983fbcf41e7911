"""A table with one row for each recurring rule."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec import field
from msgspec.structs import replace

from ..calendars.codes import calendar_of_code
from ..calendars.library import LibrarySource
from ..core.calendars.days import LibraryDays
from ..core.calendars.rolls import ROLLS
from ..core.calendars.specs import CalendarSpec, PublishedSpec, WeekSpec
from ..core.rules.cron_rows import RowOptions, RuleRow, RuleRows
from ..core.rules.cron_syntax import parse_cron
from ..core.time.stamps import as_text, is_unset
from ..core.time.values import parse_choice, parse_shift
from ..core.time.zones import zone_name
from ..errors import InvalidValue
from ..sources.meaning import is_enabled
from ..sources.table import RawRow, TableSource, detail_of

OWN_OPTIONS = ("roll", "shift", "every", "weeks", "valid_from", "valid_until")
"""Those of which a row's value takes the place of the timetable's, besides its zone and calendar."""


class NoSuchCalendar(InvalidValue):
    """A rule needs a calendar that its timetable does not have."""


_WEEK = "Monday to Friday"


class RuleTable(TableSource, tag="rules"):
    rows_type = RuleRows
    required = ("cron",)
    optional = (*TableSource.optional, "timezone", "calendar", *OWN_OPTIONS)
    details = ("id", "name", "label", "conf")
    most_rows = 25_000
    most_shared_rows = 2_000

    defaults: dict[str, Any] = field(default_factory=dict)
    """The timetable's values for `OWN_OPTIONS`."""
    has_calendar: bool = False
    calendar_names: tuple[str, ...] = ()

    def rule_of(self, record: RawRow) -> RuleRow | None:
        """None while the row has no cron. Raises `InvalidValue` if it cannot be read."""
        given = {name: value for name, value in record.items() if not is_unset(value)}
        if "cron" not in given:
            return None
        values = self.defaults | given
        rule = parse_cron(values["cron"], *map(values.get, ("every", "valid_from", "valid_until", "weeks")))
        roll, shift = parse_choice("roll", values.get("roll", "skip"), ROLLS), _shift(values.get("shift", 0))
        calendar = self._calendar_name(given["calendar"]) if "calendar" in given else ""
        if not (calendar or self.has_calendar):
            if shift and "roll" in values:
                calendar = _WEEK
            elif roll != "skip" and "roll" in given:
                raise NoSuchCalendar(
                    f"roll={roll!r} has no days off to roll from. Give the row a calendar, such as 'US'."
                )
            else:
                roll = "skip"
        zone = zone_name(as_text(given["timezone"])) if "timezone" in given else ""
        return RuleRow(rule, RowOptions(zone, calendar, roll, shift), detail_of(record))

    def condense(self, records: Iterable[RawRow]) -> RuleRows:
        rules, unreadable = [], 0
        for record in records:
            try:
                if is_enabled(record) and (rule := self.rule_of(record)):
                    rules.append(rule)
            except InvalidValue:
                unreadable += 1
        codes = {rule.options.calendar for rule in rules} - {"", *self.calendar_names}
        calendars = {code: found for code in codes if not isinstance(found := _calendar(code), str)}
        return RuleRows.of(rules, calendars, unreadable)

    def _calendar_name(self, value: object) -> str:
        text = as_text(value)
        if text.casefold() in self.calendar_names:
            return text.casefold()
        if isinstance(refusal := _calendar(text.upper()), str):
            names = f" The timetable's calendars= has {', '.join(map(repr, self.calendar_names))}."
            raise NoSuchCalendar(refusal + (names if self.calendar_names else ""))
        return text.upper()


@lru_cache(maxsize=1024)
def _calendar(code: str) -> CalendarSpec | str:
    """With its days inside, so that no scheduler asks a library. Or else why there is none."""
    if code == _WEEK:
        return WeekSpec()
    try:
        calendar = calendar_of_code(code)
    except InvalidValue as error:
        return str(error)
    [source] = calendar.sources
    assert isinstance(source, LibrarySource)
    assert isinstance(calendar.spec, PublishedSpec)
    # An exchange's opening hours are of no use here.
    found = source.rows()
    days = LibraryDays(**{name: getattr(found, name) for name in LibraryDays.__struct_fields__})
    return replace(calendar.spec, source="", days=days)


def _shift(value: object) -> int:
    """Columns of text and of decimals hold whole numbers too."""
    whole = re.fullmatch(r"([-+]?\d{1,9})(\.0*)?", as_text(value))
    return parse_shift(int(whole[1]) if whole else value)
