"""A file to import, of either format."""

from __future__ import annotations

import sys
from collections.abc import Callable
from datetime import date

from ..errors import InvalidValue
from .entries import Problems, Progress
from .ical import is_icalendar, read_icalendar
from .kinds import Holidays, Kind, Row
from .spreadsheet import Sheet

MOST_BYTES = 100_000_000
# An iCalendar file takes far more time and memory for each byte.
MOST_ICALENDAR_BYTES = 10_000_000


def read_file(
    path: str, encoding: str, kind: Kind, until: date | None, progress: Progress, note: Callable[[str], None]
) -> list[Row]:
    """`path` may be "-" for standard input. `until` ends recurrences."""
    name = "standard input" if path == "-" else path
    text, problems = _text(path, name, encoding), Problems(name)
    if is_icalendar(text):
        _check_size(name, len(text), MOST_ICALENDAR_BYTES)
        entries = read_icalendar(text, problems, days=isinstance(kind, Holidays), until=until)
        return kind.rows(progress(entries, "Reading", len(entries)), problems)
    if until:
        raise InvalidValue(f"--until is for iCalendar files, and {name} is not one. Leave it out.")
    sheet = Sheet(text, kind)
    if sheet.ignored:
        note(f"Columns that are not imported: {', '.join(sheet.ignored)}.")
    return kind.rows(progress(sheet.entries(problems), "Reading", sheet.length), problems)


def _text(path: str, name: str, encoding: str) -> str:
    try:
        with sys.stdin.buffer if path == "-" else open(path, "rb") as file:
            content = file.read(MOST_BYTES + 1)
        _check_size(name, len(content), MOST_BYTES)
        return content.decode(encoding)
    except OSError as error:
        raise InvalidValue(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    except LookupError:
        raise InvalidValue(f"{encoding!r} is not an encoding. Use one such as cp1252 or utf-16.") from None
    except UnicodeError as error:
        raise InvalidValue(
            f"Cannot read {name} as text ({error}). Save it as CSV in UTF-8, "
            "or pass --encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None


def _check_size(name: str, size: int, most: int) -> None:
    if size > most:
        raise InvalidValue(f"{name} is larger than {most // 1_000_000} MB. Split it into several files.")
