"""Weekdays, flags, durations and choices as people write them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from datetime import timedelta
from typing import Any, TypeVar

from ...errors import InvalidValue
from .instants import DAY, SECOND, from_timedelta
from .stamps import as_text

Weekdays = int
"""A set of weekdays as bits, Monday the lowest."""

EVERY_DAY: Weekdays = 0b1111111
WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_WEEKDAY_NUMBERS = {name[:n].lower(): at for at, name in enumerate(WEEKDAY_NAMES) for n in range(2, 10)}
_WEEKDAY_GROUPS = {"*": EVERY_DAY, "daily": EVERY_DAY, "weekdays": 0b0011111, "weekends": 0b1100000}
# With what people, and spreadsheets, write in other languages.
_YES = "true t yes y on 1 1.0 enabled \x01 ja wahr oui vrai sí sì si sim verdadero да истина 是"
_NO = "false f no n off 0 0.0 disabled \x00 nein nee nej falsch non faux não nao falso нет ложь 否"
_TRUE, _FALSE = frozenset(_YES.split()), frozenset(_NO.split())
_LONGEST_DURATION_DAYS = 36_525
_LONGEST_SHIFT_DAYS = 366

Choice = TypeVar("Choice", bound=str)
Written = TypeVar("Written")
Parsed = TypeVar("Parsed")


def one_or_many(value: Any) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def if_valid(parse: Callable[[Written], Parsed], value: Written) -> Parsed | None:
    try:
        return parse(value)
    except InvalidValue:
        return None


def parse_weekdays(value: object) -> Weekdays:
    """Names, as in "mon-fri", "wed,fri" or a list. Numbers are refused: 0 and 1 both start some weeks."""
    text = ",".join(map(as_text, one_or_many(value)))
    days = 0
    for item in re.findall(r"[^\s,;/|&\[\]{}\"']+", re.sub(r" ?(?:-|\u2013|\bto\b) ?", "-", text.lower())):
        first, _, last = item.partition("-")
        if item in _WEEKDAY_GROUPS:
            days |= _WEEKDAY_GROUPS[item]
        elif first in _WEEKDAY_NUMBERS and (last in _WEEKDAY_NUMBERS or first == item):
            start, end = _WEEKDAY_NUMBERS[first], _WEEKDAY_NUMBERS[last or first]
            days |= sum(1 << (start + step) % 7 for step in range((end - start) % 7 + 1))
        else:
            days = 0
            break
    if not days:
        raise InvalidValue(
            f"{text[:80]!r} does not name weekdays. Use mon, tue, wed, thu, fri, sat and sun, "
            "as in 'mon-fri' or 'wed,fri'."
        )
    return days


def parse_flag(value: object) -> bool:
    text = as_text(value).lower()
    if text not in _TRUE and text not in _FALSE:
        raise InvalidValue(f"{text[:80]!r} is neither true nor false. Use true/false, yes/no, on/off or 1/0.")
    return text in _TRUE


def parse_duration(name: str, value: object) -> int:
    """A timedelta or a number of seconds, as microseconds."""
    amount = from_timedelta(value) if isinstance(value, timedelta) else -1.0
    if isinstance(value, int | float) and not isinstance(value, bool):
        amount = value * SECOND
    if not 0 <= amount <= _LONGEST_DURATION_DAYS * DAY:
        raise InvalidValue(
            f"{name}={value!r} is not a duration. Give a timedelta or a number of seconds, "
            "from 0 to 100 years."
        )
    return round(amount)


def parse_offset(value: object) -> int:
    """A duration that may be negative."""
    size = abs(value) if isinstance(value, timedelta | int | float) and not isinstance(value, bool) else None
    try:
        length = parse_duration("offset", size)
    except InvalidValue:
        raise InvalidValue(
            f"offset={value!r} is not a duration. Give a timedelta or seconds, negative for before, "
            "up to 100 years."
        ) from None
    return length if size == value else -length


def parse_shift(value: object) -> int:
    if type(value) is not int or abs(value) > _LONGEST_SHIFT_DAYS:
        raise InvalidValue(
            f"shift={value!r} is not a number of business days. Give a whole number from "
            f"-{_LONGEST_SHIFT_DAYS} to {_LONGEST_SHIFT_DAYS}, or use offset= for a duration."
        )
    return value


def parse_choice(name: str, value: object, choices: Collection[Choice]) -> Choice:
    for choice in choices:
        if isinstance(value, str) and value.strip().lower() == choice:
            return choice
    raise InvalidValue(f"{name}={value!r} is not valid. Choose from {', '.join(map(repr, choices))}.")
