"""Rows as a file or a person wrote them: reading their values, and collecting what is wrong with them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Protocol

import msgspec

from ..core.rules.conf import parse_conf
from ..core.sequences import Item
from ..core.time.english import counted
from ..core.time.instants import DAY, SECOND, Day
from ..core.time.stamps import AmbiguousDate, DateOrder, Stamp, as_text, is_unset, parse_stamp
from ..core.time.values import parse_flag
from ..errors import InvalidValue, TimetablesError
from ..sources.table import MAX_ROWS
from ..timetables.upstream import DAG_ID

PROBLEMS_SHOWN = 100
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# What TEXT holds on MySQL. The same limit everywhere lets an export go into any database.
_LABEL_BYTES = 65_535
# Spreadsheets save dates the way they show them, which is often 4/5/27 or 05-Apr-27.
_SHORT_YEAR = re.compile(r"(\d\d?[-/. ](?:\d\d?|[a-z]{3})[-/. ])(\d\d)(?= |$)", re.I)
_ISO_MOMENT = re.compile(
    r"(?:19[1-9]|2\d\d)\d-\d\d-\d\d[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,6})?)?"
    r"(?:Z|[+-]\d\d(?::[0-5]\d)?)?",
    re.A,
)
# Seconds or milliseconds, from 2001 to 2128.
_EPOCH = re.compile(r"[1-4]\d{9}(?P<milli>\d{3})?(?:\.\d{1,6})?", re.A)
_COMPACT_HOUR = re.compile(r"20\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[01]\d|2[0-3])")
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?")


Value = str | int | None
"""What a column holds. A flag is an int too."""

InputRow = tuple[int | None, dict[str, str]]
"""Its line, and its fields by standard name. One that the input lacks is absent, and a blank one is ""."""


class Feedback(Protocol):
    """Where an edit reports on its way."""

    def note(self, text: str) -> None: ...
    def progress(self, items: Iterable[Item], what: str, total: int) -> Iterable[Item]: ...


class _Silent:
    def note(self, text: str) -> None:
        """An edit of a few rows has nothing to report on its way."""

    def progress(self, items: Iterable[Item], what: str, total: int) -> Iterable[Item]:
        return items


SILENT: Feedback = _Silent()


class Problems:
    """Collects them all, so that one attempt shows everything there is to correct."""

    def __init__(self, origin: str = "", unit: str = "line") -> None:
        self._place = f"{origin}, {unit}"
        self._found: dict[int, str] = {}

    def add(self, line: int | None, message: str) -> None:
        where = f"{self._place} {line}: " if line else ""
        self._found.setdefault(line or -len(self._found), where + message)

    @contextmanager
    def at(self, line: int | None) -> Iterator[None]:
        try:
            yield
        except InvalidValue as error:
            self.add(line, str(error))

    def raise_any(self) -> None:
        if self._found:
            lines = [self._found[line] for line in sorted(self._found, key=abs)[:PROBLEMS_SHOWN]]
            cut = f", of which the first {len(lines)} are shown" if len(lines) < len(self._found) else ""
            total = counted(len(self._found), "problem")
            raise InvalidValue("\n".join([*lines, f"Nothing was changed: {total}{cut}."]))


def check_count(count: int) -> None:
    """Not an `InvalidValue`, which would be noted against one line while the reading went on."""
    if count > MAX_ROWS:
        raise TimetablesError(
            f"The input comes to more than {MAX_ROWS:,} rows, so nothing was changed. "
            "Split it, or end its recurrences sooner with --until."
        )


def check_size(name: str, size: int, most: int) -> None:
    if size > most:
        raise InvalidValue(f"{name} is larger than {most // 1_000_000} MB. Split it into several files.")


def is_true(text: str) -> bool:
    return not is_unset(text) and parse_flag(text)


def iso_or_text(text: str) -> datetime | str:
    """A moment as programs write it, read several times quicker than `parse_stamp` reads text."""
    if not _ISO_MOMENT.fullmatch(text):
        return text
    try:
        # Python 3.10 takes an offset only in full.
        return datetime.fromisoformat(f"{text}:00" if text[-3] in "+-" else text.replace("Z", "+00:00"))
    except ValueError:
        return text


def read_stamp(value: str, order: DateOrder | None) -> Stamp:
    if isinstance(moment := iso_or_text(value), datetime):
        return parse_stamp(moment)
    text = as_text(value)
    ask_order = "Pass --date-order dmy or --date-order mdy, or write it as '2027-04-05'."
    if _SERIAL.fullmatch(text):
        raise InvalidValue(f"{text!r} is a number. Format the column as a date and save the file again.")
    if (epoch := read_epoch(text)) is not None:
        return Stamp("exact", epoch)
    if short := _SHORT_YEAR.match(text):
        if order is None:
            raise InvalidValue(f"{text!r} does not show which number is the year. {ask_order}")
        text = f"{short[1]}20{text[short.start(2) :]}"
    try:
        stamp = parse_stamp(text, order)
    except AmbiguousDate:
        raise InvalidValue(f"{text!r} could be day-first or month-first. {ask_order}") from None
    if not stamp.finite:
        raise InvalidValue(f"{text!r} is not between 1900-01-02 and 9998-12-31. Correct it.")
    return stamp


def read_epoch(text: str) -> int | None:
    if not (match := _EPOCH.fullmatch(text)):
        return None
    if _COMPACT_HOUR.fullmatch(text):
        raise InvalidValue(
            f"{text!r} could be a date and an hour, or seconds since 1970. "
            f"Write '{text[:4]}-{text[4:6]}-{text[6:8]} {text[8:]}:00' or {text}000."
        )
    return int(Decimal(text) * (SECOND // 1000 if match["milli"] else SECOND))


def read_day(value: str, order: DateOrder | None) -> Day:
    stamp = read_stamp(value, order)
    if stamp.kind == "exact" or stamp.value % DAY:
        raise InvalidValue(
            f"{as_text(value)!r} has a time of day, and a whole day is meant. Give only the date."
        )
    return stamp.day


def read_dag_id(text: str) -> str:
    if not text:
        raise InvalidValue("No DAG is named. Fill in a dag_id column, or pass --dag-id.")
    if not DAG_ID.fullmatch(text):
        raise InvalidValue(
            f"{text[:80]!r} is not a DAG's id. Use up to 250 letters, digits, '_', '-' and '.'."
        )
    return text


def read_text(name: str, text: str, most_bytes: int) -> str | None:
    if (not text.isprintable() and _UNSTORABLE.search(text)) or len(text.encode()) > most_bytes:
        raise InvalidValue(
            f"The {name} {text[:40]!r} cannot be stored. Use plain text of at most {most_bytes:,} bytes."
        )
    return text or None


def read_label(text: str) -> str | None:
    return read_text("label", text, _LABEL_BYTES)


def read_number(name: str, text: str) -> int | None:
    """Spreadsheets may write a whole number with decimals."""
    if is_unset(text):
        return None
    if not (whole := re.fullmatch(r"([-+]?\d{1,18})(?:[.,]0*)?", as_text(text))):
        raise InvalidValue(f"The {name} {text[:40]!r} is not a whole number. Correct it, or leave it empty.")
    return int(whole[1])


def _option(name: str, text: str) -> str | None:
    return read_text(name, as_text(text), 250 if name == "calendar" else 100)


@lru_cache(maxsize=256)
def _conf(text: str) -> str | None:
    """The same text for the same value, however a database has spaced, ordered or respelled it."""
    if conf := parse_conf(text):
        return msgspec.json.format(conf, indent=0)
    return None if as_text(text) in ("", "null") else "{}"


@lru_cache(maxsize=16)
def _enabled(text: str) -> bool:
    if is_unset(text):
        raise InvalidValue("'enabled' is empty, which could mean either. Write true or false.")
    return parse_flag(text)


READERS: Mapping[str, Callable[[str], Value]] = {
    "enabled": _enabled,
    "working": is_true,
    "label": read_label,
    "name": lambda text: read_text("name", as_text(text), 250),
    "conf": _conf,
    **{name: partial(read_number, name) for name in ("shift", "rule_id")},
    **{
        name: partial(_option, name)
        for name in ("timezone", "calendar", "roll", "every", "weeks", "days", "valid_from", "valid_until")
    },
}
