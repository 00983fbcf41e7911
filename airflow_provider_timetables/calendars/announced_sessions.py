"""An exchange's next sessions, where the `holidays` library has a year before `exchange_calendars` does."""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile

from .bank_days import financial_calendar
from .holidays_objects import LAST_YEAR, days_of, fill
from .library import PublishedDays, days_of_years, year_end


def _china_has_decreed(year: int) -> bool:
    import holidays

    # Each year's decree makes some weekend days working days.
    return any(day.year == year for day in holidays.country_holidays("CN", years=year).weekend_workdays)


def _indonesia_has_decreed(year: int) -> bool:
    import holidays

    # Each year's decree names the days of joint leave.
    return bool(holidays.country_holidays("ID", years=year, categories="government"))


def _singapore_has_gazetted(year: int) -> bool:
    calendar = fill(financial_calendar("XSES"), range(year, year + 1))
    return not any("estimated" in name for name in calendar.values())


# The library projects every year to 2100, so each exchange needs a sign that a year's days are official.
# XBOM, XDFM and XKAR are left out: the two libraries differ on their past, and their next days are estimates.
IS_ANNOUNCED: dict[str, Callable[[int], bool]] = {
    "XIDX": _indonesia_has_decreed,
    "XSES": _singapore_has_gazetted,
    "XSHG": _china_has_decreed,
}


def announced_sessions(market: str, first_year: int) -> PublishedDays | None:
    """The years from `first_year` on whose holidays have been announced, if there are any."""
    if market not in IS_ANNOUNCED:
        return None
    import holidays

    if market not in holidays.list_supported_financial():
        return None
    years = list(takewhile(IS_ANNOUNCED[market], range(first_year, LAST_YEAR + 1)))
    if not years:
        return None
    projected = days_of(financial_calendar(market), first_year)
    return projected._replace(days=days_of_years(first_year, years[-1]), last=year_end(years[-1]))
