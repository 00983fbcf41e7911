"""CSV and Excel files, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, time
from typing import Any, TextIO
from zipfile import ZipFile

from ..core.time.english import listing
from ..errors import InvalidValue, TimetablesError
from .grids import LINES_BEFORE_HEADER, Grid, Header, find_header
from .inputs import Problems, check_count, check_size
from .options import FileOptions
from .tables import EditableTable

# The last one is in no file, and so leaves a line such as "April 5, 2027" whole.
_SEPARATORS = ",;\t|\x1f"
MOST_UNPACKED_BYTES = 100_000_000

NumberedCells = tuple[int, list[str]]


def read_csv(text: str, table: EditableTable, options: FileOptions, problems: Problems) -> Grid:
    lines, first_lines = io.StringIO(text, newline="").readlines(), []
    for number, line in enumerate(lines[:LINES_BEFORE_HEADER], 1):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                first_lines.append(Header(number, next(_reader([line], separator), []), separator))
    header = find_header(first_lines, table, options)
    return Grid(header.cells, _body(_csv_rows(lines, header, problems), header, problems), _unguard)


def read_xlsx(content: bytes, table: EditableTable, options: FileOptions, problems: Problems) -> Grid:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            rows = _xlsx_rows(content, options.sheet)
    except TimetablesError:
        raise
    except Exception as error:
        raise InvalidValue(
            f"This is no Excel workbook that can be read ({type(error).__name__}). Save it as .xlsx or CSV."
        ) from None
    header = find_header([Header(*row) for row in rows[:LINES_BEFORE_HEADER]], table, options)
    return Grid(header.cells, _body((row for row in rows if row[0] > header.line), header, problems))


def write_csv(stream: TextIO, table: EditableTable, rows: Iterable[Mapping[str, Any]]) -> None:
    names = [table.owner_column, table.when_column, *table.defaults]
    writer = csv.writer(stream)
    writer.writerow(names)
    writer.writerows([_cell(row[name]) for name in names] for row in rows)


def _cell(value: Any) -> str:
    """Text cannot act as a formula, and an import undoes that exactly."""
    text = str(value).lower() if isinstance(value, bool) else value or ""
    return f"'{text}" if _needs_guard(text) else text


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()


def _needs_guard(text: str) -> bool:
    # Space can hide a formula, and an import drops it from the ends of a cell that has no guard.
    body = text.lstrip("'")
    return body != body.strip() or body.startswith(("=", "+", "-", "@"))


def _reader(lines: Iterable[str], separator: str) -> Any:
    # Strict, or an unclosed quotation mark would swallow the rows after it.
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _csv_rows(lines: list[str], header: Header, problems: Problems) -> Iterator[NumberedCells]:
    reader, line = _reader(lines[header.line :], header.separator), header.line + 1
    try:
        for cells in reader:
            yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        problems.add(line, f"The row is not valid CSV ({error}). Check its quotation marks.")


def _body(rows: Iterable[NumberedCells], header: Header, problems: Problems) -> list[NumberedCells]:
    """Without empty rows, comments and repeats of the header."""
    width, body = len(header.cells), []
    for line, cells in rows:
        if (
            not "".join(cells).strip()
            or cells == header.cells
            or (cells[0].startswith("#") and not any(cells[1:]))
        ):
            continue
        if len(cells) > width and header.separator and "".join(cells[width:]).strip():
            problems.add(
                line,
                f"The row has {len(cells)} cells and the header has {width}. "
                f"Put quotation marks around text that holds {header.separator!r}.",
            )
        else:
            body.append((line, cells + [""] * (width - len(cells))))
            check_count(len(body))
    return body


def _xlsx_rows(content: bytes, name: str | None) -> list[NumberedCells]:
    from openpyxl import load_workbook

    unpacked = sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist())
    check_size("The workbook, once unpacked,", unpacked, MOST_UNPACKED_BYTES)
    sheets = load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
    for sheet in sheets:
        # Some programs state a size that is too small.
        sheet.reset_dimensions()
    filled = [sheet for sheet in sheets if any(map(any, sheet.values))] or sheets[:1]
    chosen = [one for one in filled if (one.title == name if name else one.sheet_state == "visible")]
    if len(chosen) != 1:
        raise InvalidValue(
            f"The workbook has {listing([repr(one.title) for one in filled], 30)}. Choose one with --sheet."
        )
    rows = (
        (line, [_xlsx_text(cell) for cell in cells]) for line, cells in enumerate(chosen[0].iter_rows(), 1)
    )
    return [row for row in rows if any(row[1])]


def _xlsx_text(cell: Any) -> str:
    value = cell.value
    # Excel has no plain dates. Only the format tells one from a moment at midnight.
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        value = value.date()
    return "" if value is None else str(value)
