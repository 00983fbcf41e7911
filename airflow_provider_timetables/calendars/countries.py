"""A country's public holidays and weekends, from the `holidays` library."""

from __future__ import annotations

import warnings
from collections import defaultdict
from typing import Any

from ..core.calendars.days import LibraryDays
from ..core.time.instants import days_from, from_date, to_date
from ..errors import InvalidValue
from .library import LibrarySource, not_known, published_rows, year_end

FIRST_YEAR, LAST_YEAR = 1970, 2100

# The library has no word for a table of dates that runs out: the holiday just stops appearing.
# One that stops early was abolished instead, unless that is where a lunar table ends.
_YEARS_IN_A_ROW = 5
_FIRST_TABLE_END = 2027
_BEYOND_ANY_LAW = 2045


class CountryDays(LibrarySource, tag="country"):
    distribution = requirement = "holidays"

    country: str
    subdiv: str | None = None

    @property
    def label(self) -> str:
        return f"the calendar of country {self.country!r}"

    def compute(self) -> LibraryDays:
        with warnings.catch_warnings():
            # Its warnings about years that it does not cover are answered by the calendar's end.
            warnings.simplefilter("ignore")
            country = self._load()
            years = range(max(FIRST_YEAR, country.start_year), min(LAST_YEAR, country.end_year) + 1)
            days = days_from(year_end(years[0] - 1) + 1, year_end(years[-1]) + 1)
            for year in years:
                country.get(f"{year}-01-01")
            names = {from_date(day): name for day, name in country.items()}
            last = year_end(_last_complete_year(country, years[-1]))
            return LibraryDays(
                **published_rows(days, last, names, lambda day: country.is_working_day(to_date(day)))
            )

    def _load(self) -> Any:
        import holidays
        from holidays.registry import COUNTRIES

        code, subdiv = self.country, self.subdiv
        known = {alias: entry[1] for entry in COUNTRIES.values() for alias in map(str.upper, entry)}
        if code not in known:
            raise not_known("country", code, set(known.values()), known)
        entity = type(holidays.country_holidays(known[code]))
        if subdiv is not None:
            if not entity.subdivisions:
                raise InvalidValue(f"subdiv={subdiv!r} is not valid: {code} has none. Leave it out.")
            regions = {name.upper(): region for name, region in entity.subdivisions_aliases.items()}
            regions |= {region.upper(): region for region in entity.subdivisions}
            if subdiv.upper() not in regions:
                raise not_known("subdiv", subdiv, entity.subdivisions, regions)
            subdiv = regions[subdiv.upper()]
        # With no language named, the names would follow this machine's locale.
        english = "en_US" in entity.supported_languages
        return entity(subdiv=subdiv, language="en_US" if english else entity.default_language)


def _last_complete_year(country: Any, final: int) -> int:
    years_of: dict[str, set[int]] = defaultdict(set)
    for day in country:
        for name in country.get_list(day):
            years_of[name.partition(" (")[0]].add(day.year)
    table_ends = {
        max(table)
        for name, calendar in vars(country).items()
        if name.endswith("_calendar")
        for attribute in dir(calendar)
        if attribute.endswith("_DATES") and isinstance(table := getattr(calendar, attribute), dict) and table
    }
    ends = [final]
    for years in years_of.values():
        end = max(years)
        is_table = end >= _BEYOND_ANY_LAW or (end >= _FIRST_TABLE_END and end in table_ends)
        # A lunar holiday can miss the very last year by falling just outside it.
        if is_table and end < final - 1 and years >= set(range(end - _YEARS_IN_A_ROW + 1, end)):
            ends.append(end)
    return min(ends)
