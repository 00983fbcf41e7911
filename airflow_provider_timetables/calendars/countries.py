"""The days of a country, of its banks and of the euro, from the `holidays` library."""

from __future__ import annotations

from ..core.calendars.days import LibraryDays
from .bank_days import TARGET, bank_days, target_days
from .country_days import country_days
from .library import LibrarySource, published_rows


class CountryDays(LibrarySource, tag="country"):
    country: str
    subdiv: str | None = None
    banks: bool = False
    categories: tuple[str, ...] | None = None
    observed: bool = True

    @property
    def label(self) -> str:
        return f"the calendar of country {self.country!r}"

    def compute(self) -> LibraryDays:
        if self.banks:
            days = bank_days(self.country, self.subdiv)
        else:
            days = country_days(self.country, self.subdiv, self.categories, self.observed)
        return LibraryDays(**published_rows(*days))


class TargetDays(LibrarySource, tag="target"):
    @property
    def label(self) -> str:
        return f"the calendar of {TARGET}"

    def compute(self) -> LibraryDays:
        return LibraryDays(**published_rows(*target_days()))
