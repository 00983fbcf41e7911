"""Cron expressions as people write them, and in English."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ...errors import InvalidValue
from ..time.instants import Day
from ..time.values import one_or_many
from .cron import CronDays, CronFields, CronRule

_PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = (
    f"Give minute, hour, day, month and weekday, as in '0 6 * * mon-fri', or one of {', '.join(_PRESETS)}."
)


def parse_cron(cron: object) -> tuple[CronRule, str]:
    """The rule of one expression or several, and its description."""
    expressions = sorted(set(map(_normalize, one_or_many(cron))))
    if not expressions:
        raise InvalidValue(f"cron={cron!r} is empty. {_FORM}")
    rule, phrase = CronRule(tuple(map(_expand, expressions))), "; also ".join(map(_describe, expressions))
    return rule, phrase[0].upper() + phrase[1:]


def _normalize(value: object) -> str:
    text = " ".join(value.lower().split()) if isinstance(value, str) else ""
    text = _PRESETS.get(text, text).replace("?", "*")
    if len(text.split()) != 5:
        raise InvalidValue(f"cron={value!r} does not have five fields. {_FORM}")
    if re.search(r"(?<![a-z])[rh](?![a-z])", text):
        raise InvalidValue(f"cron={value!r} has a random or hashed field. Give the number itself.")
    if "w" in text.split()[2]:
        raise InvalidValue(
            f"cron={value!r} has W, which knows no holidays. Leave it out, and give calendar= and roll=."
        )
    return text


def _expand(expression: str) -> CronFields:
    from croniter import croniter

    try:
        (minutes, hours, days, months, weekdays), nth = croniter.expand(expression)
    except (ValueError, KeyError) as error:
        raise InvalidValue(f"cron={expression!r} is not valid: {str(error).rstrip('.')}. {_FORM}") from None
    fields: dict[str, Any] = {
        "minutes": _numbers(minutes, range(60)),
        "hours": _numbers(hours, range(24)),
        "months": _numbers(months, range(1, 13)),
    }
    if "*" not in days:
        fields["days"] = _numbers(days)
    if nth:
        # Releases of croniter disagree on what these mixtures mean.
        if "days" in fields or not all("#" in one or "l" in one for one in expression.split()[4].split(",")):
            raise InvalidValue(
                f"cron={expression!r} mixes an nth weekday with other days. Give a list of expressions."
            )
        fields["nth"] = tuple(sorted(((int(day) - 1) % 7, n) for day in nth for n in _numbers(nth[day])))
    elif "*" not in weekdays:
        fields["weekdays"] = tuple(sorted({(day - 1) % 7 for day in _numbers(weekdays)}))
    if CronDays(CronFields(**fields)).seek(Day(0)) is None:
        raise InvalidValue(f"cron={expression!r} names a day that never comes. Use L for a month's last day.")
    return CronFields(**fields)


def _numbers(values: Iterable[Any], every: Iterable[int] = ()) -> tuple[int, ...]:
    return tuple(every if "*" in values else sorted(-1 if value == "l" else int(value) for value in values))


def _describe(expression: str) -> str:
    from cron_descriptor import ExpressionDescriptor, Options

    minute, hour, day, month, weekday = expression.split()
    if day != "*" and weekday != "*":
        # The describer would read the two as both, where cron means either.
        halves = (f"{minute} {hour} {day} {month} *", f"{minute} {hour} * {month} {weekday}")
        return "; also ".join(map(_describe, halves))
    options = Options()
    options.locale_code, options.use_24hour_time_format = "en_US", True
    weekday = re.sub(r"l(\d)", r"\1L", weekday)
    try:
        text = ExpressionDescriptor(
            f"{minute} {hour} {day} {month} {weekday}".upper(), options
        ).get_description()
    except Exception:
        # It knows fewer forms than croniter does.
        return f"cron '{expression}'"
    return text[0].lower() + text[1:]
