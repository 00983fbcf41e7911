"""What a row's flags and last day say, whether it comes from a table or from a file."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..core.time.instants import DAY, MINUTE, Day, to_date
from ..core.time.stamps import Stamp, as_text, is_unset, parse_time
from ..core.time.values import parse_flag
from ..errors import InvalidValue

LONGEST_HOLIDAY_DAYS = 366

Fields = Mapping[str, Any]
"""By standard name. A column that is not there is absent."""
ReadStamp = Callable[[object], Stamp]


class NotWholeDays(InvalidValue):
    """A holiday that starts or ends within a day."""


class AmbiguousEnd(InvalidValue):
    """An end that could be the last day off or the first day back."""


def flag(fields: Fields, name: str) -> bool | None:
    """None where it is not set."""
    value = fields.get(name)
    return value if type(value) is bool else None if is_unset(value) else parse_flag(value)


def is_enabled(fields: Fields) -> bool:
    """For a row that asks for a run, where a flag that is not set yet must start nothing."""
    return not flag(fields, "disabled") and ("enabled" not in fields or bool(flag(fields, "enabled")))


def is_in_force(fields: Fields) -> bool:
    """For a row that forbids runs, where a flag that is not set yet must let none through."""
    return not flag(fields, "disabled") and flag(fields, "enabled") is not False


def is_worked(fields: Fields) -> bool | None:
    """None for a row that says nothing of its day, as most do in a table of all dates."""
    working, day_off = flag(fields, "working"), flag(fields, "day_off")
    if day_off is not None:
        if working == day_off:
            raise InvalidValue("The row is marked both as a day off and as a working day. Correct one.")
        return not day_off
    if working is not None:
        return working
    is_holiday = flag(fields, "holiday") if "holiday" in fields else "day_off" not in fields
    return False if is_holiday else None


def holiday_days(first: Day, fields: Fields, read: ReadStamp) -> range:
    """The days that a holiday's row covers."""
    last = _last_day(first, fields, read)
    if not first <= last < first + LONGEST_HOLIDAY_DAYS:
        raise InvalidValue(
            f"A holiday from {to_date(first)} to {to_date(last)} is not 1 to {LONGEST_HOLIDAY_DAYS} "
            "days long. Correct its last day."
        )
    return range(first, last + 1)


def _last_day(first: Day, fields: Fields, read: ReadStamp) -> Day:
    reopens, until, end, time = (
        None if is_unset(fields.get(name)) else fields[name]
        for name in ("reopens", "until", "end", "end_time")
    )
    if reopens is not None:
        return Day(whole_day(reopens, None, read, is_end=False)[0] - 1)
    if until is not None:
        return whole_day(until, time, read, is_end=True)[0]
    if end is None and time is None:
        return first
    day, clock = whole_day(fields["day"] if end is None else end, time, read, is_end=True)
    if day <= first or clock or (clock is None and "all_day" not in fields):
        return day
    if time:
        return Day(day - 1)
    # Calendar programs end a day off with the next day's midnight, and databases write any date so.
    raise AmbiguousEnd(f"The end {as_text(end)!r} could be the last day off or the first day back.")


def whole_day(value: object, time: str | None, read: ReadStamp, *, is_end: bool) -> tuple[Day, int | None]:
    """The day, and its time where one is written: midnight, or for an end also 23:59."""
    stamp, text = read(value), as_text(value)
    if stamp.kind == "exact":
        raise InvalidValue(f"{text!r} has a time of day, and a holiday is a whole day. Give only the date.")
    clock = parse_time(time).since_midnight if time else stamp.value % DAY if stamp.kind == "wall" else None
    if clock and not (is_end and clock >= DAY - MINUTE):
        raise NotWholeDays(f"{f'{text} {time}' if time else text!r} has a time of day.")
    return stamp.day, clock
