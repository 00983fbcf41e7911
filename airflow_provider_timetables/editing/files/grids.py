"""Cells under headings, from any format. What changes a row's meaning is understood, or it is refused."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import repeat, takewhile
from typing import NamedTuple

from ...core.time.english import counted, listing
from ...core.time.instants import to_date
from ...errors import InvalidValue
from ...sources.columns import find, plain
from ...sources.meaning import flag, is_enabled, is_in_force, is_worked
from ..editable import EditableTable
from ..inputs import Feedback, InputRow, Problems, read_stamp
from ..standard_tables import HolidaysTable
from .options import FileOptions
from .unread import are_flags, check_columns

LINES_BEFORE_HEADER = 50
_SAY_IF_OFF = ("working", "day_off", "holiday")
# No list of holidays has this many single days in so short a time, but a list of all weekdays has.
_DENSE_ROWS, _DENSE_DAYS = 60, 100


class Grid(NamedTuple):
    headings: list[str]
    rows: list[tuple[int, list[str]]]
    """Each with its line, and with a cell for every heading."""
    text_of: Callable[[str], str] = str.strip


class Header(NamedTuple):
    line: int
    """0 for a file that has none."""
    cells: list[str]
    separator: str = ""


def find_header(lines: Sequence[Header], table: EditableTable, options: FileOptions) -> Header:
    """Of the first lines, split in every way, the one with the most known headings, a date's among them."""
    when, chosen = table.when_column, options.columns
    known = {plain(name) for name in (*" ".join(table.headings.values()).split(), *chosen.values())}
    dates = set(map(plain, [chosen[when]] if when in chosen else table.headings[when].split()))
    if table.is_when(heading := chosen.get(when, "")):
        number = next((line.cells.index(heading) + 1 for line in lines if heading in line.cells), 1)
        raise InvalidValue(f"{heading!r} is a row, and no heading. {_by_number(when, number)}.")
    if found := [line for line in lines if dates.intersection(map(plain, line.cells))]:
        return max(found, key=lambda line: len(known.intersection(map(plain, line.cells))))
    filled = [line for line in lines if _filled(line.cells) and not line.cells[0].startswith("#")]
    if not filled:
        raise InvalidValue(f"The file has no rows. Put a header such as '{when},label' above them.")
    widest = max(filled, key=lambda line: len(_filled(line.cells)))
    if chosen.get(when, "").isdecimal():
        return widest._replace(line=0, cells=[str(at + 1) for at in range(len(widest.cells))])
    for line in takewhile(lambda line: line.line == filled[0].line and not chosen, filled):
        if len(cells := _filled(line.cells)) == 1 and table.is_when(cells[0]) and not table.has_ids:
            return line._replace(line=0, cells=[when if cell.strip() else "" for cell in line.cells])
    # What follows a brace may be a conf, which may hold a secret.
    shown = [cell[:40] for cell in takewhile(lambda cell: "{" not in cell, _filled(widest.cells))]
    dated = [at for at, cell in enumerate(widest.cells, 1) if table.is_when(cell)]
    if dated or not shown:
        remedy = _by_number(when, min(dated, default=1))
    else:
        below = (line for line in filled if line.line > widest.line and line.separator == widest.separator)
        pairs = (pair for line in below for pair in zip(widest.cells, line.cells, strict=False))
        heading = next(
            (heading for heading, cell in pairs if heading.strip() and table.is_when(cell)), shown[0]
        )
        example = shlex.quote(f"{when}={heading.strip()}")
        remedy = f"Say which one has the {table.when_noun}s, as in --column {example}"
    other = "" if when in chosen or table.has_ids else " or 'date'"
    raise InvalidValue(
        f"No column is named {chosen.get(when) or when!r}{other}. "
        f"The file has {listing([*map(repr, shown)], 30) if shown else 'no header'}. "
        f"{remedy}."
    )


def _by_number(when: str, number: int) -> str:
    return f"Put a header above the rows, or name columns by number, as in --column {when}={number}"


def _with_numbered_blanks(grid: Grid) -> Grid:
    """A column with values and no heading needs one by which to speak of it."""
    headings = [
        heading if heading.strip() or not any(cells[at].strip() for _, cells in grid.rows) else str(at + 1)
        for at, heading in enumerate(grid.headings)
    ]
    return grid._replace(headings=headings)


def _with_whole_dates(grid: Grid, table: EditableTable, options: FileOptions) -> Grid:
    """Joins columns of year, month and day, and those of hour and minute."""
    names, headings = [plain(heading) for heading in grid.headings], list(grid.headings)
    others = set(map(plain, table.headings[table.when_column].split())) - {"day"}
    if (
        table.when_column in options.columns
        or others & set(names)
        or not {"year", "month", "day"} <= set(names)
    ):
        return grid
    year, month, day = map(names.index, ("year", "month", "day"))
    if any(table.is_when(cells[day]) for _, cells in grid.rows[:LINES_BEFORE_HEADER]):
        return grid
    hour, minute = (names.index(name) if name in names else None for name in ("hour", "minute"))
    for _, cells in grid.rows:
        y, m, d = (cells[at].strip().removesuffix(".0") for at in (year, month, day))
        cells[day] = f"{y}-{m}-{d}" if m.isdecimal() else f"{d} {m} {y}"
        if hour is not None:
            cells[day] += f" {cells[hour].strip()}:{'' if minute is None else cells[minute].strip():0>2}"
    for at in (year, month, *([] if hour is None else [hour, minute])):
        if at is not None:
            headings[at] = ""
    return grid._replace(headings=headings)


def read_grid(
    grid: Grid, table: EditableTable, options: FileOptions, problems: Problems, feedback: Feedback
) -> Iterator[InputRow]:
    grid = _with_whole_dates(_with_numbered_blanks(grid), table, options)
    places = _places(grid, table, options)
    by_heading = places | {plain(heading): at for at, heading in enumerate(grid.headings)}
    rows = _kept(grid, {plain(name): at for name, at in by_heading.items()}, options)
    has_flags = places.keys() & {"disabled", *_SAY_IF_OFF} or (
        "enabled" in places and "enabled" not in table.defaults
    )
    taken, listed, is_holidays = [], defaultdict(list), isinstance(table, HolidaysTable)
    texts = zip(*(map(grid.text_of, [cells[at] for _, cells in rows]) for at in places.values()), strict=True)
    found = zip(rows, map(dict, map(zip, repeat(places), texts)), strict=True)
    for (line, cells), fields in feedback.progress(found, "Reading", len(rows)):
        try:
            if is_holidays and not any(map(fields.get, (*_SAY_IF_OFF, "until", "end", "reopens"))):
                listed[fields.get("calendar")].append(fields["day"])
            if has_flags and not _apply_flags(fields, table):
                continue
        except InvalidValue as error:
            problems.add(line, str(error))
            continue
        taken.append(cells)
        yield line, fields
    has_flag = not places.keys().isdisjoint(_SAY_IF_OFF)
    check_columns(grid.headings, taken, places, table, options, problems, feedback, has_flag=has_flag)
    for days in listed.values() if "holiday" not in places and "day_off" not in places else ():
        _check_not_every_day(days, table, problems)
    if left_out := len(grid.rows) - len(taken):
        feedback.note(f"Left out by --where or by their own flags: {counted(left_out, 'row')}.")


def _places(grid: Grid, table: EditableTable, options: FileOptions) -> dict[str, int]:
    ignored, names = set(map(plain, options.ignored)), [plain(heading) for heading in grid.headings]
    for column in options.columns.keys() - table.headings.keys():
        raise InvalidValue(
            f"--column names {column!r}, which {table.noun}s do not have. "
            f"Use one of {', '.join(table.headings)}."
        )
    _require((*options.columns.values(), *options.ignored), names, grid)
    chosen = dict(options.columns)
    # "Holiday" stands above names in some files and above flags in others.
    if "holiday" in table.headings and "holiday" in {*names} - ignored - set(map(plain, chosen.values())):
        at = names.index("holiday")
        if are_flags({cells[at] for _, cells in grid.rows}):
            chosen.setdefault("holiday", "holiday")
    headings = ["" if plain(heading) in ignored else heading.strip() for heading in grid.headings]
    try:
        places = find(headings, table.headings, chosen)
    except InvalidValue as error:
        raise InvalidValue(f"{error} Choose with --column, or pass --ignore-column for one.") from None
    if table.when_column not in places:
        raise InvalidValue(
            f"No column is left for the {table.when_noun}s. "
            f"Name one with --column {table.when_column}=HEADING."
        )
    return places


def _require(wanted: Iterable[str], names: Iterable[str], grid: Grid) -> None:
    for heading in wanted:
        if plain(heading) not in names:
            has = listing([repr(cell[:40]) for cell in _filled(grid.headings)], 30)
            raise InvalidValue(f"No column is named {heading!r}. Choose from {has}.")


def _kept(grid: Grid, places: Mapping[str, int], options: FileOptions) -> list[tuple[int, list[str]]]:
    _require([heading for heading, _, _ in options.where], places, grid)

    def keeps(cells: list[str]) -> bool:
        return options.keeps(lambda heading: grid.text_of(cells[places[heading]]))

    return [row for row in grid.rows if keeps(row[1])] if options.where else grid.rows


def _apply_flags(fields: dict[str, str], table: EditableTable) -> bool:
    """Turns other flags into those that the table has. False for a row that is not to be stored."""
    if not isinstance(table, HolidaysTable):
        # An empty `enabled` stays empty, to be refused.
        if flag(fields, "disabled") or ("disabled" in fields and "enabled" not in fields):
            fields["enabled"] = str(is_enabled(fields))
        return True
    if not is_in_force(fields) or (working := is_worked(fields)) is None:
        return False
    if fields.get("day_off"):
        fields["working"] = str(working)
    return True


def _check_not_every_day(texts: Sequence[str], table: EditableTable, problems: Problems) -> None:
    found = set()
    for text in texts:
        with suppress(InvalidValue):
            found.add(read_stamp(text, table.order).day)
    days = sorted(found)
    for first, last in zip(days, days[_DENSE_ROWS - 1 :], strict=False):
        if last - first < _DENSE_DAYS:
            problems.add(
                None,
                f"The file lists most days from {to_date(first)} to {to_date(last)}, and does not say "
                "which are off. Name its flag with --column holiday=HEADING, or choose rows with --where. "
                "If all are days off, add a column 'working' with false in each row.",
            )
            return


def _filled(cells: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]
