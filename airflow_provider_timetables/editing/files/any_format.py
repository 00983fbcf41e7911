"""A file to import, of any format."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from ...core.time.instants import to_date
from ...errors import InvalidValue
from ..editable import EditableTable, TableRow
from ..inputs import Feedback, InputRow, Problems, check_size, read_day
from ..rules import RulesTable
from .crontab import is_crontab, read_crontab
from .grids import read_grid
from .ical import is_icalendar, read_icalendar
from .json_files import is_json, read_json
from .options import FileOptions
from .spreadsheet import read_csv, read_xlsx

MOST_BYTES = 100_000_000
# An iCalendar file takes far more time and memory for each byte.
MOST_ICALENDAR_BYTES = 10_000_000
# The second is an old or an encrypted workbook, which is refused as a workbook and not as text.
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_file(table: EditableTable, path: str, options: FileOptions, feedback: Feedback) -> list[TableRow]:
    """`path` may be "-" for standard input. The content shows the format."""
    name, content = read_bytes(path)
    is_workbook = content.startswith(_WORKBOOK_STARTS)
    text = "" if is_workbook else _decode(content, name, options.encoding)
    problems = Problems(name, "item" if is_json(text) else "line")
    for option, given, fits, formats in (
        ("--until", options.until, is_icalendar(text), "iCalendar files"),
        ("--sheet", options.sheet, is_workbook, "Excel workbooks"),
        ("--column", options.columns, not is_icalendar(text), "files with columns"),
    ):
        if given and not fits:
            raise InvalidValue(f"{option} is for {formats}, and {name} is not one. Leave it out.")
    if is_icalendar(text):
        if isinstance(table, RulesTable):
            raise InvalidValue(f"{name} is an iCalendar file, which has no cron. Leave out --rules.")
        check_size(name, len(text), MOST_ICALENDAR_BYTES)
        until = to_date(read_day(options.until, table.order)) if options.until else None
        inputs = read_icalendar(text, table, options, until, problems, feedback)
        return _parse(table, feedback.progress(inputs, "Reading", len(inputs)), options, problems)
    if is_workbook:
        grid = read_xlsx(content, table, options, problems, feedback)
    elif isinstance(table, RulesTable) and not options.columns and is_crontab(text):
        grid = read_crontab(text, problems)
    else:
        grid = read_json(text, table, options) if is_json(text) else read_csv(text, table, options, problems)
    return _parse(table, read_grid(grid, table, options, problems, feedback), options, problems)


def _parse(
    table: EditableTable, inputs: Iterable[InputRow], options: FileOptions, problems: Problems
) -> list[TableRow]:
    worked = ((line, fields | {"working": "true"}) for line, fields in inputs)
    return table.parse(worked if options.working else inputs, problems)


def read_bytes(path: str) -> tuple[str, bytes]:
    """With the file's name for messages."""
    name = "standard input" if path == "-" else path
    try:
        with sys.stdin.buffer if path == "-" else open(path, "rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InvalidValue(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    check_size(name, len(content), MOST_BYTES)
    return name, content


def _decode(content: bytes, name: str, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise InvalidValue(f"{encoding!r} is not an encoding. Use one such as cp1252 or utf-16.") from None
    except UnicodeError as error:
        raise InvalidValue(
            f"Cannot read {name} as text ({error}). Save it as CSV in UTF-8, "
            "or pass --encoding, as in --encoding cp1252, cp932 for Japanese, or utf-16."
        ) from None
