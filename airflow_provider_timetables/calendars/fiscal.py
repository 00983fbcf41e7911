from __future__ import annotations

import re
from calendar import monthrange
from datetime import date
from typing import NamedTuple

from ..core.calendars.periods import MONTHS_IN, MonthYears, WeekYears
from ..core.time.instants import to_date
from ..core.time.values import WEEKDAY_NAMES, parse_choice, parse_weekdays
from ..errors import InvalidValue
from .dates import DateLike, to_day

_MONTH_NAMES = "January February March April May June July August September October November December"
_PATTERNS = ("4-4-5", "4-5-4", "5-4-4")
_LEAP_YEAR = 2000


class Dates(NamedTuple):
    """The first and the last day of a period."""

    first: date
    last: date


class FiscalCalendar:
    """Fiscal years of twelve months that begin on the first of `start_month`.

    :param named_for: whether a year is named for the civil year of its "end" or of its "start".
    """

    def __init__(self, start_month: int = 1, *, named_for: str = "end") -> None:
        month = _month("start_month", start_month)
        self._set(MonthYears(month), f"year from {_month_name(month)}", month == 1, named_for)

    @classmethod
    def weeks(
        cls,
        pattern: str = "4-4-5",
        *,
        ends: str = "sat",
        nearest: str | None = None,
        last_of: int | None = None,
        named_for: str = "end",
    ) -> FiscalCalendar:
        """Years of 52 or 53 weeks. Week 53 joins the last period.

        :param pattern: the weeks in each quarter's three periods.
        :param ends: the weekday on which every week, period and year ends.
        :param nearest: the year ends on the one nearest this date, given as "MM-DD".
        :param last_of: the year ends on the last one of this month.
        """
        pattern = parse_choice("pattern", pattern, _PATTERNS)
        days = parse_weekdays(ends)
        if days.bit_count() != 1:
            raise InvalidValue(f"ends={ends!r} names several weekdays. Give one, such as 'sat'.")
        if (nearest is None) == (last_of is None):
            raise InvalidValue(
                f"nearest={nearest!r} and last_of={last_of!r} do not say when the year ends. "
                "Give one of them, as in nearest='01-31' or last_of=1."
            )
        month, day = (_month("last_of", last_of), None) if nearest is None else _month_and_day(nearest)
        weekday = days.bit_length() - 1
        years = WeekYears(tuple(map(int, pattern.split("-"))), weekday, month, day)
        name, month_name = WEEKDAY_NAMES[weekday], _month_name(month)
        end = f"{name} nearest {day} {month_name}" if day else f"last {name} of {month_name}"
        calendar = cls.__new__(cls)
        calendar._set(years, f"{pattern} year to the {end}", month == 12, named_for)
        return calendar

    def _set(self, years: MonthYears | WeekYears, name: str, within_civil_year: bool, named_for: str) -> None:
        self.years, self.name = years, name
        by_start = parse_choice("named_for", named_for, ("end", "start")) == "start"
        self._years_back = int(by_start and not within_civil_year)

    def year(self, day: DateLike) -> int:
        return self.years.locate(to_day(day))[0] - self._years_back

    def quarter(self, day: DateLike) -> int:
        """From 1 to 4."""
        return (self.period(day) + 2) // 3

    def period(self, day: DateLike) -> int:
        """The fiscal month, from 1 to 12."""
        return self.years.locate(to_day(day))[1] + 1

    def week(self, day: DateLike) -> int:
        """From 1 to 53, counted from the year's first day."""
        number = to_day(day)
        return (number - self.years.around(number, "year")[0]) // 7 + 1

    def dates(self, day: DateLike, of: str = "month") -> Dates:
        """The first and last day of the fiscal "month", "quarter" or "year" that holds `day`."""
        days = self.years.around(to_day(day), parse_choice("of", of, MONTHS_IN))
        return Dates(to_date(days[0]), to_date(days[-1]))

    def __repr__(self) -> str:
        return f"<FiscalCalendar: {self.name}>"


def require_fiscal(value: object) -> FiscalCalendar:
    if not isinstance(value, FiscalCalendar):
        raise InvalidValue(
            f"fiscal={value!r} is not a fiscal calendar. "
            "Give FiscalCalendar(start_month=4) or FiscalCalendar.weeks(...)."
        )
    return value


def _month_name(month: int) -> str:
    return _MONTH_NAMES.split()[month - 1]


def _month(name: str, value: object) -> int:
    if type(value) is not int or not 1 <= value <= 12:
        raise InvalidValue(f"{name}={value!r} is not a month. Give a number from 1 to 12.")
    return value


def _month_and_day(text: object) -> tuple[int, int]:
    if match := re.fullmatch(r"(0?[1-9]|1[0-2])-(\d\d?)", str(text).strip()):
        month, day = int(match[1]), int(match[2])
        if 1 <= day <= monthrange(_LEAP_YEAR, month)[1]:
            return month, day
    raise InvalidValue(f"nearest={text!r} is not a day of the year. Write the month first, as in '01-31'.")
