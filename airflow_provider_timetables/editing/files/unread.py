"""A column that is not read may change what rows mean. It passes only if it is known to be harmless."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import cache, partial

from ...core.time.english import listing
from ...core.time.instants import to_date
from ...core.time.stamps import parse_time
from ...core.time.values import parse_flag
from ...core.time.zones import zone_name
from ...errors import InvalidValue
from ...sources.columns import effect, plain, words_of
from ..editable import EditableTable
from ..inputs import Feedback, Problems, read_stamp
from ..standard_tables import HolidaysTable
from . import vocabulary
from .date_columns import follows_from
from .options import FileOptions, undecided

_LINK_OR_UUID = re.compile(r"https?://\S+|[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}", re.I)
# A longer text tells a story, in which any word may turn up.
_LONGEST_NOTE = 80


def check_columns(
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    places: Mapping[str, int],
    table: EditableTable,
    options: FileOptions,
    problems: Problems,
    feedback: Feedback,
    *,
    has_flag: bool,
) -> None:
    """`has_flag` is for a file that says of each day whether it is off."""
    harmless, dates = [], cache(partial(_days, rows, places, table))
    dates_headings = set(map(plain, table.headings[table.when_column].split()))
    for at, heading in enumerate(map(str.strip, headings)):
        is_read = at in places.values()
        if not heading or (is_read and at != places.get("label")):
            continue
        values = [cells[at].strip() for cells in rows]
        is_note = is_read or vocabulary.is_note(heading)
        # An export has a flag of its own, and its labels may say anything.
        if is_note and not has_flag and "enabled" not in places:
            check_words(heading, values, table, options, problems)
        # The user has put another column in the place of this one.
        is_replaced = plain(heading) in dates_headings and table.when_column in options.columns
        if is_read or is_replaced or plain(heading) in options.decided:
            continue
        distinct, looks_like = set(values), _looks_like(values, table)
        if (
            is_note
            or not any(distinct)
            or _are_ids(heading, values)
            or (len(distinct) == 1 and not _matters_anyway(heading, looks_like, len(values), table))
            or (
                effect(heading, table.headings) != "alters"
                and follows_from(heading, values, dates(), has_flag=has_flag)
            )
        ):
            harmless.append(heading)
        else:
            fitting = looks_like or ["calendar"] * isinstance(table, HolidaysTable) + ["label"]
            standard = [name for name in fitting if name not in places or name == table.when_column]
            problems.add(
                None, undecided(heading, values, [name for name in standard if name in table.headings])
            )
    if harmless:
        feedback.note(f"Columns that are not imported: {', '.join(harmless)}.")


def check_words(
    heading: str, texts: Iterable[str], table: EditableTable, options: FileOptions, problems: Problems
) -> bool:
    """Whether names or notes say that a row is not what the others are."""
    if plain(heading) in options.chosen or options.working or table.has_ids:
        return False
    days = isinstance(table, HolidaysTable)
    pattern = vocabulary.NO_DAY_OFF if days else vocabulary.CANCELLED
    found = {
        text: match[0]
        for text in set(texts)
        if len(text) <= _LONGEST_NOTE and (match := pattern.search(text))
    }
    if not found:
        return False

    def where(operator: str, values: Iterable[str]) -> str:
        return " ".join(f"--where {shlex.quote(f'{heading}{operator}{value}')}" for value in values)

    words = sorted({f"*{word.casefold()}*" for word in found.values()})
    worked = f", {where('=', words)} --working to take only them, as business days," * days
    problems.add(
        None,
        f"{heading!r} has {listing([repr(text) for text in sorted(found)])}, which may be "
        f"{'no whole day off' if days else 'cancelled'}. Pass {where('!=', words)} to leave such rows out"
        f"{worked} or {where('=', '*')} to take all rows as they are.",
    )
    return True


def are_flags(values: Collection[str]) -> bool:
    return _all_are(parse_flag, values)


def _all_are(read: Callable[[str], object], values: Collection[str]) -> bool:
    try:
        return bool([read(value) for value in set(values) if value.strip()])
    except InvalidValue:
        return False


def _looks_like(values: Sequence[str], table: EditableTable) -> list[str]:
    """The standard columns that have such values."""
    sample, days = set(filter(None, values[:1000])), isinstance(table, HolidaysTable)
    if are_flags(sample):
        return ["holiday" if days else "enabled"]
    if sample and all(map(table.is_when, sample)):
        return [] if table.has_ids else [table.when_column, *["until"] * days]
    if days or not sample:
        return []
    if all(value.startswith("{") for value in sample):
        return ["conf"]
    if all("/" in value or value == "UTC" for value in sample) and _all_are(zone_name, sample):
        return ["timezone"]
    return ["time"] * _all_are(parse_time, sample)


def _matters_anyway(heading: str, looks_like: Sequence[str], rows: int, table: EditableTable) -> bool:
    """Even if it is the same in every row. One row says nothing about a second date."""
    is_second_date = rows == 1 and table.when_column in looks_like
    bears_on_runs = not {"conf", "timezone", "time"}.isdisjoint(looks_like)
    return is_second_date or bears_on_runs or effect(heading, table.headings) == "alters"


def _are_ids(heading: str, values: Sequence[str]) -> bool:
    if all(_LINK_OR_UUID.fullmatch(value) for value in values if value):
        return True
    # Rows that are numbered, as by pandas, have no heading or a short one.
    is_counter = len(values) > 1 and all(map(str.isdecimal, values)) and len(set(values)) == len(values)
    return is_counter and bool(
        re.fullmatch(r"\d*|unnamed \d+|no|nr|n°|num|number|index|row|line", words_of(heading))
    )


def _days(
    rows: Sequence[Sequence[str]], places: Mapping[str, int], table: EditableTable
) -> list[date | None]:
    def day_of(text: str) -> date | None:
        with suppress(InvalidValue):
            return to_date(read_stamp(text.strip(), table.order).day)
        return None

    return [] if table.has_ids else [day_of(cells[places[table.when_column]]) for cells in rows]
