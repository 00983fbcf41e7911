"""Calendars that are named by one piece of text, as in a template or a table's row."""

from __future__ import annotations

import re

from ..core.time.stamps import as_text
from ..errors import InvalidValue
from .bank_days import TARGET
from .business import BusinessCalendar
from .country_days import country_codes
from .library import LibrarySource, guess


def calendar_of_code(code: str) -> BusinessCalendar:
    """The calendar of a country ("US"), a region ("GB-ENG"), an exchange ("XNYS") or "TARGET"."""
    text = as_text(code).upper() if isinstance(code, str) else ""
    # The usual shapes are told apart without importing the library. Some countries' names have four letters.
    if re.fullmatch(r"[A-Z]{2}(-.*)?", text) or (text != TARGET and text in country_codes()):
        calendar = BusinessCalendar(text)
    elif text == TARGET or re.fullmatch(r"[A-Z0-9]{4}", text):
        calendar = BusinessCalendar(market=text)
    else:
        raise InvalidValue(
            f"{code!r} is not a calendar's code.{guess(text, country_codes() | {TARGET: TARGET})} Give a "
            f"country's, a region's or an exchange's, as in 'US', 'GB-ENG' or 'XNYS', or {TARGET!r}."
        )
    # In a task the constructor checks nothing.
    for source in calendar.sources:
        assert isinstance(source, LibrarySource)
        source.rows()
    return calendar
