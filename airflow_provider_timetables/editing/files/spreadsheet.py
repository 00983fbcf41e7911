"""CSV and Excel files, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from datetime import datetime, time
from itertools import repeat
from operator import itemgetter
from typing import Any
from zipfile import ZipFile

from ...core.time.english import listing
from ...errors import InvalidValue, TimetablesError
from ...sources.columns import plain
from ..editable import EditableTable
from ..export import ColumnBatch, for_each
from ..inputs import Feedback, Problems, Value, check_count, check_size
from .grids import LINES_BEFORE_HEADER, Grid, Header, find_header
from .options import FileOptions

# The last one is in no file, and so leaves a line such as "April 5, 2027" whole.
_SEPARATORS = ",;\t|\x1f"
MOST_UNPACKED_BYTES = 100_000_000
_FIRST, _LAST = itemgetter(slice(1)), itemgetter(slice(-1, None))

NumberedCells = tuple[int, list[str]]


def read_csv(text: str, table: EditableTable, options: FileOptions, problems: Problems) -> Grid:
    lines, first_lines = io.StringIO(text, newline="").readlines(), []
    for number, line in enumerate(lines[:LINES_BEFORE_HEADER], 1):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                first_lines.append(Header(number, next(_reader([line], separator), []), separator))
    header = find_header(first_lines, table, options)
    return Grid(header.cells, _body(_csv_rows(lines, header, table, problems), header, problems), _unguard)


def read_xlsx(
    content: bytes, table: EditableTable, options: FileOptions, problems: Problems, feedback: Feedback
) -> Grid:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sheets = _xlsx_sheets(content, options.sheet)
    except TimetablesError:
        raise
    except Exception as error:
        raise InvalidValue(
            f"This is no Excel workbook that can be read ({type(error).__name__}). Save it as .xlsx or CSV."
        ) from None
    headers = {}
    for title, rows in sheets.items():
        with suppress(InvalidValue) if len(sheets) > 1 else nullcontext():
            headers[title] = find_header([Header(*row) for row in rows[:LINES_BEFORE_HEADER]], table, options)
    if len(headers) != 1:
        raise InvalidValue(f"The workbook has {listing([*map(repr, sheets)], 30)}. Choose one with --sheet.")
    title, header = headers.popitem()
    if others := [repr(other) for other in sheets if other != title]:
        feedback.note(
            f"Sheets that are not imported, since no column of {table.when_noun}s was found: "
            f"{listing(others)}."
        )
    return Grid(header.cells, _body((row for row in sheets[title] if row[0] > header.line), header, problems))


def as_csv(batch: ColumnBatch, *, with_header: bool = True) -> str:
    writer = csv.writer(text := io.StringIO(newline=""))
    if with_header:
        writer.writerow(batch)
    writer.writerows(zip(*map(_cells, batch.values()), strict=True))
    return text.getvalue()


def _cells(values: Sequence[Any]) -> Sequence[str]:
    # Times and ids begin and end with a digit or a letter, and one look at the whole column tells.
    is_text = all(map(isinstance, values, repeat(str)))
    if is_text and "".join([*map(_FIRST, values), *map(_LAST, values)]).isalnum():
        return values
    return for_each(_cell, values)


def _cell(value: Value) -> str:
    """Text cannot act as a formula, and an import undoes that exactly."""
    if isinstance(value, int):
        return str(value).lower()
    text = value or ""
    return f"'{text}" if _needs_guard(text) else text


def _unguard(cell: str) -> str:
    return cell[1:] if "'" in cell and cell[0] == "'" and _needs_guard(cell) else cell.strip()


def _needs_guard(text: str) -> bool:
    # Space can hide a formula, and an import drops it from the ends of a cell that has no guard.
    body = text.lstrip("'")
    return body != body.strip() or body.startswith(("=", "+", "-", "@"))


def _reader(lines: Iterable[str], separator: str) -> Any:
    # Strict, or an unclosed quotation mark would swallow the rows after it.
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _never_hashed(table: EditableTable) -> set[str]:
    return {
        plain(name) for column, names in table.headings.items() if column != "label" for name in names.split()
    }


def _csv_rows(
    lines: list[str], header: Header, table: EditableTable, problems: Problems
) -> Iterator[NumberedCells]:
    def without_comments() -> Iterator[str]:
        """Before they are split, since one may hold a stray quotation mark. A cell may go on with a #."""
        for number, text in enumerate(lines[header.line :], header.line + 1):
            is_comment = number == line and text.lstrip(" ")[:1] == "#" and not is_row(number, text)
            yield "" if is_comment else text

    def is_row(number: int, text: str) -> bool:
        """A label or a note in the first column may begin with #."""
        cells = text.split(header.separator)
        if plain(header.cells[0]) in _never_hashed(table) or not any(map(table.is_when, cells[1:])):
            return False
        if text.lstrip(" ")[1:2].isspace():
            problems.add(
                number,
                "The line could be a comment or a row. Delete it, or put its first cell in quotation marks.",
            )
        return True

    reader, line = _reader(without_comments(), header.separator), header.line + 1
    try:
        for cells in reader:
            yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        problems.add(line, f"The row is not valid CSV ({error}). Check its quotation marks.")


def _body(rows: Iterable[NumberedCells], header: Header, problems: Problems) -> list[NumberedCells]:
    """Without empty rows, comments and repeats of the header."""
    width, body = len(header.cells), []
    for row in rows:
        line, cells = row
        if (
            not "".join(cells).strip()
            or cells == header.cells
            or (cells[0][:1] == "#" and not any(cells[1:]))
        ):
            continue
        if len(cells) == width:
            body.append(row)
        elif header.separator and "".join(cells[width:]).strip():
            problems.add(
                line,
                f"The row has {len(cells)} cells and the header has {width}. "
                f"Put quotation marks around text that contains {header.separator!r}.",
            )
        else:
            body.append((line, (cells + [""] * width)[:width]))
        check_count(len(body))
    return body


def _xlsx_sheets(content: bytes, name: str | None) -> dict[str, list[NumberedCells]]:
    """The one that is named, or all that are visible and not empty."""
    from openpyxl import load_workbook

    unpacked = sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist())
    check_size("The workbook, once unpacked,", unpacked, MOST_UNPACKED_BYTES)
    book, sheets = load_workbook(io.BytesIO(content), read_only=True, data_only=True), {}
    if name and name not in book.sheetnames:
        raise InvalidValue(
            f"No sheet is named {name!r}. Choose from {listing([*map(repr, book.sheetnames)], 30)}."
        )
    for sheet in [book[name]] if name else [one for one in book.worksheets if one.sheet_state == "visible"]:
        # Some programs state a size that is too small.
        sheet.reset_dimensions()
        rows = ((line, [*map(_xlsx_text, cells)]) for line, cells in enumerate(sheet.iter_rows(), 1))
        sheets[sheet.title] = [row for row in rows if any(row[1])]
    return {title: rows for title, rows in sheets.items() if rows} or {"": []}


def _xlsx_text(cell: Any) -> str:
    value = cell.value
    # Excel has no plain dates. Only the format tells one from a moment at midnight.
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        value = value.date()
    return "" if value is None else str(value)
