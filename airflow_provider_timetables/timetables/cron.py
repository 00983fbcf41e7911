from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..core.rules.cron import CronDays
from ..core.time.values import one_or_many
from ..errors import InvalidValue
from .base import BaseTimetable
from .definition import ZONE, Options, define

if TYPE_CHECKING:
    from typing_extensions import Unpack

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


class CronTimetable(BaseTimetable):
    """Runs on one cron expression or several, so that calendars and blackouts apply to cron."""

    def __init__(self, cron: str | Iterable[str], **options: Unpack[Options]) -> None:
        expressions = sorted(set(map(_normalize, one_or_many(cron))))
        if not expressions:
            raise InvalidValue(f"cron={cron!r} is empty. {_FORM}")
        rule = {"kind": "cron", "expressions": list(map(_expand, expressions))}
        phrase = "; also ".join(map(_describe, expressions))
        self.definition = define(rule, f"{phrase[0].upper()}{phrase[1:]} ({ZONE})", options, missed="latest")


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


def _expand(expression: str) -> dict[str, Any]:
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
        fields["nth"] = sorted([(int(day) - 1) % 7, n] for day in nth for n in _numbers(nth[day]))
    elif "*" not in weekdays:
        fields["weekdays"] = sorted({(day - 1) % 7 for day in _numbers(weekdays)})
    if CronDays(fields).seek(0) is None:
        raise InvalidValue(f"cron={expression!r} names a day that never comes. Use L for a month's last day.")
    return fields


def _numbers(values: Iterable[Any], every: Iterable[int] = ()) -> list[int]:
    return list(every) if "*" in values else sorted(-1 if value == "l" else int(value) for value in values)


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
