"""Cron rules in English. The words come from the values that run, not from how they were written."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

from ..time import english
from ..time.instants import DAY, HOUR, MINUTE
from ..time.stamps import MONTH_NAMES
from ..time.values import WEEKDAY_NAMES
from .cron import CronFields, CronRule

_MOST_TIMES_LISTED = 6


def describe_cron(rule: CronRule) -> str:
    text = "; also ".join(map(_expression, rule.expressions))
    if rule.weeks:
        text += f", in {rule.weeks} ISO weeks"
    if rule.valid_from and rule.valid_from.finite:
        every, start = rule.every, english.day_or_stamp(rule.valid_from)
        if every is None or (every.count == 1 and not rule.business_days_from):
            text += f", from {start}"
        elif text == f"every {every.unit}":
            text = f"every {english.counted(every.count, every.unit)}, from {start}"
        else:
            nth = f"{english.ordinal(every.count)} " * (every.count > 1)
            text += (
                f", {'on' if rule.business_days_from else 'in'} every {nth}{every.unit} counted from {start}"
            )
    if rule.valid_until and rule.valid_until.finite:
        text += f", until {english.day_or_stamp(rule.valid_until)}"
    return text[0].upper() + text[1:]


def _expression(fields: CronFields) -> str:
    times, days = _times(fields), _days(fields)
    if not days and times.startswith("at ") and not times.endswith("every hour"):
        days = "every day"
    months = _ranges(fields.months, lambda month: MONTH_NAMES[month - 1])
    return " ".join(filter(None, (times, days, f"in {months}" if len(fields.months) < 12 else "")))


def _times(fields: CronFields) -> str:
    times = fields.times
    steps = {later - earlier for earlier, later in pairwise(times)}
    if len(steps) == 1:
        [step] = steps
        every = "every " + {MINUTE: "minute", HOUR: "hour"}.get(step, english.duration(step))
        if times[0] == 0 and times[-1] + step == DAY:
            return every
        if len(times) > _MOST_TIMES_LISTED:
            return f"{every} from {english.time_of_day(times[0])} to {english.time_of_day(times[-1])}"
    if len(times) <= _MOST_TIMES_LISTED:
        return "at " + english.listing(list(map(english.time_of_day, times)))
    hours = "every hour" if len(fields.hours) == 24 else _numbered("hour", fields.hours)
    return f"at {_numbered('minute', fields.minutes)} of {hours}"


def _days(fields: CronFields) -> str:
    numbers = [day for day in fields.days if day > 0]
    if len(numbers) == 31 or len(fields.weekdays) == 7:
        return ""
    of_month = [f"the {english.ordinal(nth)} {WEEKDAY_NAMES[day]}" for day, nth in fields.nth]
    of_month += [_numbered("day", numbers)] if numbers else []
    of_month += ["the last day"] if -1 in fields.days else []
    of_month += [_near(fields.near)] if fields.near else []
    phrases = [f"on {english.listing(of_month, len(of_month))} of the month"] if of_month else []
    if fields.weekdays:
        phrases.append(english.weekdays(sum(1 << day for day in fields.weekdays)))
    return " and also ".join(phrases)


def _near(day: int) -> str:
    if day == -1:
        return "the last weekday"
    before = f"{english.counted(-1 - day, 'day')} before the last day"
    return f"the weekday nearest to {f'day {day}' if day > 0 else before}"


def _numbered(noun: str, values: Sequence[int]) -> str:
    return f"{noun}{'s' * (len(values) > 1)} {_ranges(values, str)}"


def _ranges(values: Sequence[int], name: Callable[[int], str]) -> str:
    """As in "1, 2 and 9 to 17"."""
    items: list[str] = []
    for _, group in groupby(enumerate(values), lambda pair: pair[1] - pair[0]):
        names = [name(value) for _, value in group]
        items += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return english.listing(items, len(items))
