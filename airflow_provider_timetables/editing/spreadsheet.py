"""CSV as spreadsheets and people save it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TextIO

from ..errors import InvalidValue
from .inputs import Feedback, InputRow, Problems
from .tables import EditableTable

_SEPARATORS = ",;\t|"
_LINES_BEFORE_HEADER = 50
# Files use these words for other things too, so each gives way to a more exact heading.
_VAGUE = frozenset({"day", "name", "holiday", "summary", "title", "subject", "description"})


class _Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]
    names: list[str]
    known: int


def read_csv(text: str, table: EditableTable, problems: Problems, feedback: Feedback) -> Iterator[InputRow]:
    lines = io.StringIO(text, newline="").readlines()
    headings = {field: [_plain(name) for name in names.split()] for field, names in table.headings.items()}
    header = _find_header(lines, headings, table)
    places = {field: at for field, names in headings.items() if (at := _place(header, names)) is not None}
    if ignored := [
        cell.strip() for at, cell in enumerate(header.cells) if at not in places.values() and cell.strip()
    ]:
        feedback.note(f"Columns that are not imported: {', '.join(ignored)}.")
    width = max(at for at, name in enumerate(header.names) if name) + 1
    reader = _reader(
        feedback.progress(lines[header.line :], "Reading", len(lines) - header.line), header.separator
    )
    while True:
        line = header.line + reader.line_num + 1
        try:
            cells = next(reader, None)
        except csv.Error as error:
            problems.add(line, f"The row is not valid CSV ({error}). Check its quotation marks.")
            return
        if cells is None:
            return
        is_comment = len(cells) == 1 and cells[0].startswith("#")
        if is_comment or cells == header.cells or not "".join(cells).strip():
            continue
        if "".join(cells[max(width, len(header.cells)) :]).strip():
            problems.add(
                line,
                f"The row has {len(cells)} cells and the header has {width}. "
                f"Put quotation marks around text that holds {header.separator!r}.",
            )
            continue
        cells += [""] * (width - len(cells))
        yield InputRow(line, {field: _unguard(cells[at]) for field, at in places.items()})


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


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _find_header(lines: Sequence[str], headings: Mapping[str, list[str]], table: EditableTable) -> _Header:
    """The line and the separator that give the most known headings, a date's among them."""
    known = {name for names in headings.values() for name in names}
    found = []
    for number, line in enumerate(islice(lines, _LINES_BEFORE_HEADER), 1):
        for separator in _SEPARATORS:
            try:
                cells: list[str] = next(_reader([line], separator), [])
            except csv.Error:
                continue
            names = [_plain(cell) for cell in cells]
            if any(name in headings["when"] for name in names):
                found.append(_Header(number, separator, cells, names, len(known.intersection(names))))
    if not found:
        start = next((line.strip() for line in lines if line.strip()), "")
        raise InvalidValue(
            f"No line names a column {table.when_column!r} or 'date'; the file begins {start[:60]!r}. "
            f"Put a header above the rows, such as '{table.owner_column},{table.when_column},label'."
        )
    return max(found, key=lambda header: header.known)


def _place(header: _Header, names: Sequence[str]) -> int | None:
    places = sorted((names.index(name), at) for at, name in enumerate(header.names) if name in names)
    exact = [at for _, at in places if header.names[at] not in _VAGUE]
    if len(exact) > 1:
        raise InvalidValue(
            f"In line {header.line}, the columns {header.cells[exact[0]]!r} and {header.cells[exact[1]]!r} "
            "would hold the same thing. Rename or delete one."
        )
    return next(iter(exact or [at for _, at in places]), None)
