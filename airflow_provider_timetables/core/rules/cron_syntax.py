"""Cron rules as people write them."""

from __future__ import annotations

import re
from datetime import timezone
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ...errors import InvalidValue
from ..time.instants import DAY, EARLIEST, Day
from ..time.stamps import MONTH_NAMES, Stamp, as_text, is_unset, parse_stamp
from ..time.values import if_valid, one_or_many, parse_choice
from .cron import CronDays, CronFields, CronRule
from .cron_dialects import WEEKDAYS_FROM_SUNDAY, refusal
from .every import LENGTHS, Every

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
_MOST_CHARACTERS = 1000
_CACHED = 2**15
_PARITIES: tuple[Literal["odd", "even"], ...] = ("odd", "even")
# Compiled on first use, since every parse imports this module.
_ITEM = r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d+))?"
_NTH = r"(?P<days>[\w-]+)#(?P<nth>[1-5])|l(?P<after>\w+)|(?P<before>\w+)l"
_NEAR = r"(?P<day>\d+)w|w(?P<after>\d+)|l(?:-(?P<back>\d\d?))?w"
# Without any of these, five fields mean the same everywhere.
_UNUSUAL = r"[?/#lhr=]"
_EVERY = rf"(?:(\d{{1,9}}) ?)?({'|'.join(LENGTHS)})s?"


class _Field(NamedTuple):
    name: str
    low: int
    size: int
    names: tuple[str, ...] = ()


_MINUTE, _HOUR, _DAY = _Field("minute", 0, 60), _Field("hour", 0, 24), _Field("day", 1, 31)
_MONTH = _Field("month", 1, 12, tuple(name[:3].lower() for name in MONTH_NAMES))
_WEEKDAY = _Field("weekday", 0, 7, WEEKDAYS_FROM_SUNDAY)


def parse_cron(
    cron: object,
    every: object = None,
    valid_from: object = None,
    valid_until: object = None,
    weeks: object = None,
) -> CronRule:
    """The rule of one expression or several. The other arguments may be None or blank."""
    texts = list(one_or_many(cron))
    if not texts:
        raise InvalidValue(f"cron={cron!r} is empty. {_FORM}")
    for text in texts:
        if not isinstance(text, str) or len(text) > _MOST_CHARACTERS:
            raise InvalidValue(
                f"cron={text!r:.80} is not text of at most {_MOST_CHARACTERS:,} characters. {_FORM}"
            )
    first, last = _bound("valid_from", valid_from), _bound("valid_until", valid_until)
    if first and last and _ends_before(last, first):
        raise InvalidValue(
            f"valid_until={as_text(valid_until)!r} is before valid_from={as_text(valid_from)!r}. "
            "Correct one of them."
        )
    expressions = tuple(sorted(set(map(_expression, texts))))
    parity = None if is_unset(weeks) else parse_choice("weeks", weeks, _PARITIES)
    if is_unset(every):
        rule = CronRule(expressions, None, first, last, parity)
        if parity and not _ever_matches(CronRule(expressions, weeks=parity)):
            raise InvalidValue(f"cron={cron!r} never matches in weeks={weeks!r}. Change one of them.")
        return rule
    rule = CronRule(expressions, _every(every), first, last, parity)
    if first is None or not first.finite:
        raise InvalidValue(
            f"every={every!r} has no date to count from. Give valid_from= too, such as the first run's day."
        )
    # Where an instant falls on the clock depends on the zone, which is not known yet.
    if (
        first.kind != "exact"
        and not rule.business_days_from
        and not _ever_matches(replace(rule, valid_until=None))
    ):
        raise InvalidValue(
            f"cron={cron!r} never matches in every={every!r} counted from {as_text(valid_from)!r}. "
            "Set valid_from= to the time of the first run."
        )
    return rule


def _bound(name: str, value: object) -> Stamp | None:
    try:
        return None if is_unset(value) else parse_stamp(value)
    except InvalidValue as error:
        raise InvalidValue(f"{name}={error}") from None


def _ends_before(last: Stamp, first: Stamp) -> bool:
    """In every zone."""
    leeway = DAY if (first.kind == "exact") != (last.kind == "exact") else 0
    return last.instant(timezone.utc, at=DAY - 1) + leeway < first.value


def _every(value: object) -> Every:
    match = re.fullmatch(_EVERY, as_text(value).lower(), re.A)
    if not match or not 0 < (count := int(match[1] or 1)) * LENGTHS[match[2]] <= 100 * LENGTHS["year"]:
        raise InvalidValue(
            f"every={value!r:.80} is not valid. Give a whole number of minutes, hours, days, business days, "
            "weeks, months or years, as in '2 weeks', up to 100 years."
        )
    return Every(count, match[2])


@lru_cache(maxsize=_CACHED)
def _ever_matches(rule: CronRule) -> bool:
    return rule.moments({}, timezone.utc).seek(EARLIEST) is not None


@lru_cache(maxsize=_CACHED)
def _expression(written: str) -> CronFields:
    text = written.strip().lower()
    fields = _PRESETS.get(text, text).replace("?", "*").split()
    try:
        if (len(fields) != 5 or re.search(_UNUSUAL, text)) and (cause := refusal(written.strip(), is_cron)):
            raise InvalidValue(cause)
        if len(fields) != 5:
            raise InvalidValue(f"does not have five fields. {_FORM}")
        minute, hour, day, month, weekday = fields
        minutes, hours = _values(minute, _MINUTE), _values(hour, _HOUR)
        return replace(_dates(day, month, weekday), minutes=minutes, hours=hours)
    except InvalidValue as error:
        raise InvalidValue(f"cron={written!r} {error}") from None


def is_cron(text: str) -> bool:
    return if_valid(_expression, text) is not None


@lru_cache(maxsize=4096)
def _dates(day: str, month: str, weekday: str) -> CronFields:
    """Without the times of day."""
    nths = [match for item in weekday.split(",") if (match := re.fullmatch(_NTH, item, re.A))]
    found = CronFields((), (), _values(month, _MONTH))
    if near := re.fullmatch(_NEAR, day):
        if weekday != "*":
            raise InvalidValue("has both W and a weekday. Write * as the weekday.")
        number = near["day"] or near["after"]
        found = replace(found, near=_number(number, _DAY) if number else -1 - int(near["back"] or 0))
    elif "*" not in day.split(","):
        found = replace(found, days=_values(day, _DAY))
    if nths:
        pairs = {
            (number, int(match["nth"] or -1))
            for match in nths
            for number in _weekdays(match["days"] or match["after"] or match["before"])
        }
        found = replace(found, nth=tuple(sorted(pairs)))
    elif "*" not in weekday.split(","):
        found = replace(found, weekdays=_weekdays(weekday))
    if CronDays(found).seek(Day(0)) is None:
        raise InvalidValue("names a day that never comes. Use L for a month's last day.")
    return found


def _weekdays(text: str) -> tuple[int, ...]:
    return tuple(sorted((number - 1) % 7 for number in _values(text, _WEEKDAY)))


@lru_cache(maxsize=4096)
def _values(text: str, field: _Field) -> tuple[int, ...]:
    return tuple(sorted({value for item in text.split(",") for value in _item(item, field)}))


def _item(item: str, field: _Field) -> list[int]:
    if field is _DAY and item == "l":
        return [-1]
    if not (match := re.fullmatch(_ITEM, item, re.A)) or not (step := int(match["step"] or 1)):
        raise InvalidValue(f"is not valid: {item!r} is no {field.name}, range or step. {_FORM}")
    first, last = field.low, field.low + field.size - 1
    if match["first"]:
        first = (_number(match["first"], field) - field.low) % field.size + field.low
        if not match["last"]:
            last = last if match["step"] else first
        elif (field, match["last"]) != (_DAY, "l"):
            last = first if match["last"] == match["first"] else _number(match["last"], field)
    # A range such as fri-mon passes the end of its field.
    values = range(first, last + (field.size if last < first else 0) + 1, step)
    return [(value - field.low) % field.size + field.low for value in values]


def _number(text: str, field: _Field) -> int:
    if text in field.names:
        return field.low + field.names.index(text)
    # Sunday is both 0 and 7.
    high = 7 if field is _WEEKDAY else field.low + field.size - 1
    if not (text.isdigit() and field.low <= int(text) <= high):
        names = f", or {field.names[0]} to {field.names[-1]}" if field.names else ""
        raise InvalidValue(f"is not valid: {text!r} is no {field.name}. Give {field.low} to {high}{names}.")
    return int(text)
