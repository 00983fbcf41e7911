"""Columns that only say again what a row's date says, such as its weekday."""

from __future__ import annotations

import re
from calendar import monthrange
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from itertools import chain

from ...core.time.instants import DAY, from_date
from ...core.time.stamps import MONTH_NAMES
from ...core.time.values import WEEKDAY_NAMES
from ...errors import InvalidValue
from ...sources.columns import words_of
from ..inputs import read_stamp
from . import vocabulary


def _written(*forms: str) -> list[Callable[[date], int]]:
    return [partial(lambda form, day: int(day.strftime(form)), form) for form in forms]


# By a word that their heading may have.
_NUMBERS: Mapping[str, Sequence[Callable[[date], int]]] = {
    **dict.fromkeys(("year", "jahr", "année", "año"), _written("%Y", "%y", "%G", "%j")),
    **dict.fromkeys(("week", "kw"), _written("%V", "%U", "%W")),
    "quarter": [lambda day: (day.month + 2) // 3],
    "month": [*_written("%Y%m"), lambda day: monthrange(day.year, day.month)[1]],
    "day": [*_written("%d", "%u", "%w"), date.weekday, lambda day: day.isoweekday() % 7 + 1],
}
# With fewer rows, numbers under another heading may fit by chance.
_ENOUGH_ROWS = 8

_Pairs = set[tuple[str, date]]


def follows_from(heading: str, values: Sequence[str], days: Sequence[date | None], *, has_flag: bool) -> bool:
    """A table of all dates, whose flag says which are off, may have any columns about the calendar."""
    if not (pairs := {(value, day) for value, day in zip(values, days, strict=False) if day}):
        # Each row then has a problem of its own.
        return bool(days)
    words = words_of(heading).split()
    if has_flag and vocabulary.DATE_WORDS.issuperset(words):
        return True
    if "weekend" in words or vocabulary.WEEKDAY_HEADINGS.intersection(words):
        return _depends_on(pairs, date.weekday)
    if vocabulary.MONTH_HEADINGS.intersection(words) and _depends_on(pairs, lambda day: day.month):
        return True
    return _are_names(pairs) or _are_the_dates(pairs) or _are_numbers(pairs, words)


def _depends_on(pairs: _Pairs, part: Callable[[date], int]) -> bool:
    found = {(part(day), value) for value, day in pairs}
    return len(found) == len(dict(found))


def _are_names(pairs: _Pairs) -> bool:
    def names(day: date) -> tuple[str, str]:
        return WEEKDAY_NAMES[day.weekday()].lower(), MONTH_NAMES[day.month - 1].lower()

    return any(
        all(len(value) > 1 and names(day)[at].startswith(value.lower().rstrip(".")) for value, day in pairs)
        for at in (0, 1)
    )


def _are_the_dates(pairs: _Pairs) -> bool:
    for order in ("dmy", "mdy"):
        with suppress(InvalidValue):
            stamps = ((read_stamp(value, order), day) for value, day in pairs)
            if all(stamp.value == from_date(day) * DAY for stamp, day in stamps):
                return True
    return False


def _are_numbers(pairs: _Pairs, words: Sequence[str]) -> bool:
    numbers = [(re.fullmatch(r"(?:q|k?w)?(\d{1,6})", value, re.I | re.A), day) for value, day in pairs]
    named = [number for word in words for number in _NUMBERS.get(word, ())]
    tried = named if len(pairs) < _ENOUGH_ROWS else chain.from_iterable(_NUMBERS.values())
    return any(all(match and int(match[1]) == number(day) for match, day in numbers) for number in tried)
