"""A file to import, of either format."""

from __future__ import annotations

import sys

from ..core.time.instants import to_date
from ..errors import InvalidValue
from .ical import is_icalendar, read_icalendar
from .inputs import Feedback, Problems, read_day
from .spreadsheet import read_csv
from .tables import EditableTable, HolidaysTable, TableRow

MOST_BYTES = 100_000_000
# An iCalendar file takes far more time and memory for each byte.
MOST_ICALENDAR_BYTES = 10_000_000


def read_file(
    table: EditableTable, path: str, feedback: Feedback, encoding: str, until: str | None
) -> list[TableRow]:
    """Rows for `merge`. `path` may be "-" for standard input. `until` ends recurrences."""
    name = "standard input" if path == "-" else path
    last = to_date(read_day(until, table.order)) if until else None
    text, problems = _text(path, name, encoding), Problems(name)
    if is_icalendar(text):
        _check_size(name, len(text), MOST_ICALENDAR_BYTES)
        inputs = read_icalendar(text, problems, days=isinstance(table, HolidaysTable), until=last)
        return table.parse(feedback.progress(inputs, "Reading", len(inputs)), problems)
    if until:
        raise InvalidValue(f"--until is for iCalendar files, and {name} is not one. Leave it out.")
    return table.parse(read_csv(text, table, problems, feedback), problems)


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
