"""Cron as other schedulers spell it. It is refused, with the expression that means the same here."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

WEEKDAYS_FROM_SUNDAY = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_FIELDS = ("minute", "hour", "day", "month", "weekday")
_FIRST, _SIZES = (0, 0, 1, 1, 0), (60, 24, 31, 12, 7)
# Not a step, and not the ordinal after #.
_WEEKDAY_NUMBER = r"(?<![#/\d])\d+"
_DAYS_OF_NTH = {"1-7": 1, "8-14": 2, "15-21": 3, "22-28": 4, "29-31": 5}

IsValid = Callable[[str], bool]


def refusal(written: str, is_valid: IsValid) -> str | None:
    """What follows "cron=..." in the error. None if the text is of no other dialect."""
    if zone := re.fullmatch(r"(?:cron_)?tz=(\S+)\s+(.+)", written, re.I | re.S):
        return f"names a zone. Write {zone[2]!r} with timezone={zone[1].strip(chr(34))!r}."
    text = written.lower()
    fields = text.removeprefix("cron(").removesuffix(")" * text.startswith("cron(")).split()
    if len(fields) in (6, 7):
        return _more_fields(fields, is_valid)
    return next(_of_five_fields(fields), None) if len(fields) == 5 else None


def _of_five_fields(fields: list[str]) -> Iterator[str]:
    _, _, day, _, weekday = fields
    if "?" in fields and re.search(_WEEKDAY_NUMBER, weekday):
        yield f"has ? and numbered weekdays, which schedulers count differently. {_either_count(fields)}"
    if re.search(r"(?<![a-z])[rh](?![a-z])", " ".join(fields)):
        fixed = [_unhashed(field, first) for field, first in zip(fields, _FIRST, strict=True)]
        yield f"has a random or hashed field. Write {_joined(fixed)!r}, and give spread= for a fixed delay."
    if match := re.fullmatch(r"l-(\d+)", day):
        yield f"counts back from L. Write {_with(fields, 2, 'L')!r} with offset=timedelta(days=-{match[1]})."
    if nth := _as_nth_weekday(fields):
        yield f"asks for an nth weekday in a way that only some crons follow. Write {nth!r}."
    for at, (field, size) in enumerate(zip(fields, _SIZES, strict=True)):
        for step in map(int, re.findall(r"/(\d+)", field)):
            if step > size:
                yield _long_step(fields, at, step)
    kinds = [(item, bool(re.search(r"#[1-5]$|^l\w|\wl$", item))) for item in weekday.split(",")]
    nths, others = (",".join(item for item, is_nth in kinds if is_nth == wanted) for wanted in (True, False))
    if nths and (others or day not in ("*", "?")):
        apart = [_with([*fields[:2], "*", *fields[3:]], 4, nths), _with(fields, 4, others or "*")]
        yield f"mixes an nth weekday with other days. For the days of either, give the list {apart!r}."


def _either_count(fields: list[str]) -> str:
    quartz, unix = (_with(fields, 4, _named(fields[4], sunday)) for sunday in (1, 0))
    if re.search(r"(?<![#/\d])0", fields[4]):
        return f"Write {unix!r}."
    return f"Write {quartz!r} if it is from Quartz or AWS, where Sunday is 1, and {unix!r} if Sunday is 0."


def _named(weekdays: str, sunday: int) -> str:
    def name(number: re.Match[str]) -> str:
        return WEEKDAYS_FROM_SUNDAY[(int(number[0]) - sunday) % 7] if int(number[0]) <= 7 else number[0]

    if sunday and weekdays == "l":
        return "sat"
    # From Sunday to Sunday is the whole week in numbers, and one day in names.
    return re.sub(_WEEKDAY_NUMBER, name, weekdays.replace("0-7", "0-6"))


def _more_fields(fields: list[str], is_valid: IsValid) -> str | None:
    """Quartz and Spring put the second first, AWS ends with the year, and Airflow's own cron with both."""
    marked = fields.index("?") if "?" in fields else None
    readings = {}
    if marked in (None, 3, 5):
        year = fields[6] if len(fields) == 7 else "*"
        for origin, sunday in {"Quartz": 1, "Spring": 0}.items():
            if (marked is not None if sunday else len(fields) == 6) or (sunday and len(fields) == 7):
                readings[origin] = _reading(fields[1:6], sunday, fields[0], year, is_valid)
    if marked in (2, 4) and len(fields) == 6:
        readings["AWS"] = _reading(fields[:5], 1, "0", fields[5], is_valid)
    if marked is None:
        year = fields[6] if len(fields) == 7 else "*"
        readings["Airflow"] = _reading(fields[:5], 0, fields[5], year, is_valid)
    origins: dict[str, list[str]] = {}
    for origin, advice in readings.items():
        if advice:
            origins.setdefault(advice, []).append(origin)
    if not origins:
        return None
    choices = [f"If it is from {' or '.join(names)}: {advice}" for advice, names in origins.items()]
    return f"has {len(fields)} fields, not five. {' '.join(choices if len(origins) > 1 else origins)}"


def _reading(five: list[str], sunday: int, second: str, year: str, is_valid: IsValid) -> str | None:
    expression, years = _with(five, 4, _named(five[4], sunday)), re.fullmatch(r"(\d{4})(?:-(\d{4}))?", year)
    if not is_valid(expression) or not re.fullmatch(r"[\d*,/-]+", second):
        return None
    options = []
    if years:
        options += [f"valid_from='{years[1]}-01-01'", f"valid_until='{years[2] or years[1]}-12-31'"]
    if second.isdigit() and int(second):
        options.append(f"offset={int(second)}")
    advice = f"Write {expression!r}{' with ' * bool(options)}{', '.join(options)}"
    if not second.isdigit():
        advice += ", which runs once in each of those minutes"
    if not years and year != "*":
        advice += ", and join a timetable for each year with |, using valid_from= and valid_until="
    return f"{advice}."


def _unhashed(field: str, first: int) -> str:
    """The lowest of the values from which Jenkins would choose."""
    field = re.sub(r"\b[rh](?:\((\d+-\d+)\))?/", lambda match: f"{match[1] or '*'}/", field)
    return re.sub(r"\b[rh]\b(?:\((\d+)-\d+\))?", lambda match: match[1] or str(first), field)


def _as_nth_weekday(fields: list[str]) -> str | None:
    """Where one of the two fields starts with *, Vixie cron wants both to match, and not either."""
    day, weekday = fields[2], fields[4]
    if not (day.startswith("*/") or weekday.startswith("*/")) or weekday in ("*", "?"):
        return None
    items = [item for item in day.split(",") if not re.fullmatch(r"\*/(3[2-9]|[4-9]\d|\d{3,})", item)]
    # Such a step gives the first day alone.
    if not items or not _DAYS_OF_NTH.keys() >= set(items) or (day.startswith("*") and "1-7" not in items):
        return None
    names = _named(re.sub(r"^\*/([7-9]|\d\d+)\b", "0", weekday), 0).split(",")
    if not all(re.fullmatch(r"[a-z-]+", name) for name in names):
        return None
    nths = ",".join(f"{name}#{_DAYS_OF_NTH[item]}" for item in items for name in names)
    return _joined([*fields[:2], "*", fields[3], nths])


def _long_step(fields: list[str], at: int, step: int) -> str:
    name = _FIELDS[at]
    literal = re.sub(
        r"(?:\*|(\w+)(?:-\w+)?)/(\d+)",
        lambda match: (match[1] or str(_FIRST[at])) if int(match[2]) > _SIZES[at] else match[0],
        fields[at],
    )
    return (
        f"has a step of {step}, but its {name} field starts again after {_SIZES[at]}, so cron reads it as "
        f"{_with(fields, at, literal)!r}. For a steady rhythm, write {_with(fields, at, '*')!r} with "
        f"every='{step} {'day' if name == 'weekday' else name}s' and valid_from=."
    )


def _with(fields: list[str], at: int, field: str) -> str:
    return _joined([*fields[:at], field, *fields[at + 1 :]])


def _joined(fields: list[str]) -> str:
    return " ".join(fields).replace("?", "*")
