"""Tables of holidays and of blackouts. A row there that cannot be read must never let a run through."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date

from msgspec.structs import replace

from ..core.calendars.days import DayFields, Days, pack_days
from ..core.calendars.stages import Doubt
from ..core.calendars.windows import ALWAYS, BlackoutRows, pack_windows
from ..core.time.english import counted
from ..core.time.instants import DAY, FIRST_DAY, LAST_DAY, Day, from_date, wall_on
from ..core.time.stamps import Stamp, as_text, is_unset, parse_day, parse_stamp
from ..errors import InvalidValue
from ..sources.columns import HOLIDAYS
from ..sources.meaning import (
    AmbiguousEnd,
    NotWholeDays,
    flag,
    holiday_days,
    is_enabled,
    is_in_force,
    is_worked,
)
from ..sources.table import RawRow, TableSource, label_of

# Labels travel with every DAG that reads the table, so only those of the latest blackouts do.
MOST_BLACKOUT_LABELS = 1000
KEPT_LABEL_CHARACTERS = 200


def _could_mean(value: object) -> tuple[Stamp, Stamp]:
    """From when to when a value could be meant: by either order of day and month, or else by its year."""
    stamps = []
    for order in ("dmy", "mdy"):
        with suppress(InvalidValue):
            stamps.append(parse_stamp(value, order))
    if stamps:
        first, last = min(stamps, key=lambda one: one.value), max(stamps, key=lambda one: one.value)
        return first, last._replace(value=last.value + DAY) if last.kind == "day" else last
    if len(years := re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", as_text(value))) == 1:
        first, last = (Stamp("day", wall_on(from_date(date(int(years[0]) + n, 1, 1)))) for n in (0, 1))
        return first, last
    return Stamp("exact", ALWAYS.start), Stamp("exact", ALWAYS.end)


def _cause(noun: str, source: TableSource, error: InvalidValue) -> str:
    return f"a {noun} in {source.name} cannot be read, and might exclude it. {error}"


def days_of_row(record: RawRow) -> list[tuple[Day, bool, RawRow]]:
    """The row's days, each with whether it is worked. Raises `InvalidValue`."""
    with suppress(InvalidValue):
        if (is_holiday := flag(record, "holiday_or_name")) is not None:
            record = {"holiday": is_holiday, **record}
    if is_unset(record["day"]) or not is_in_force(record) or (working := is_worked(record)) is None:
        return []
    first = parse_day(record["day"])
    if not FIRST_DAY < first < LAST_DAY or (working and not is_enabled(record)):
        return []
    try:
        days = holiday_days(first, record, parse_stamp)
    except AmbiguousEnd as error:
        raise InvalidValue(
            f"{error} Call the column until for the first, or reopens for the second."
        ) from None
    except NotWholeDays as error:
        raise InvalidValue(f"{error} Give only the date, or use a blackout.") from None
    return [(Day(day), working, record) for day in days if day < LAST_DAY]


def _could_be_off(record: RawRow) -> tuple[Stamp, Stamp]:
    first, last = _could_mean(record["day"])
    for name in ("until", "reopens", "end"):
        if not is_unset(record.get(name)):
            start, end = _could_mean(record[name])
            if end.finite and end.kind == "wall":
                end = Stamp("day", (end.value // DAY + 1) * DAY)
            # The two may have been swapped.
            first = start if start.finite and start.value < first.value else first
            last = max(last, end, key=lambda one: one.value)
    # An instant falls on one of two days, by the zone.
    if first.finite and first.kind != "day":
        first = first._replace(value=first.value - DAY)
    if last.finite and last.kind != "day":
        last = last._replace(value=last.value + 2 * DAY)
    return first, last


def condense_days(rows: Iterable[tuple[Day, bool, RawRow]]) -> DayFields:
    off: dict[Day, str] = {}
    working = []
    for day, worked, record in rows:
        if worked:
            working.append(day)
        else:
            off[day] = max((label_of(record) or "")[:KEPT_LABEL_CHARACTERS], off.get(day, ""))
    return pack_days(off, working)


class HolidayTable(TableSource, tag="holidays"):
    rows_type = Days
    required = ("day",)
    optional = (
        *TableSource.optional,
        *("calendar", "label", "working", "day_off", "holiday", "until", "reopens", "end"),
    )
    headings = HOLIDAYS
    unowned_rows_apply = True

    calendar: str | None = None
    """Rows with this calendar count, besides those that have none."""

    def filter_columns(self) -> Sequence[str]:
        return ["calendar"] if self.calendar else []

    def has(self, record: RawRow) -> bool:
        return is_unset(name := record.get("calendar")) or as_text(name).casefold() == self.calendar

    def condense(self, records: Iterable[RawRow]) -> Days:
        days, doubts = [], []
        for record in filter(self.has, records):
            try:
                days += days_of_row(record)
            except InvalidValue as error:
                doubts.append(Doubt(*_could_be_off(record), _cause("holiday", self, error)))
        return Days(**condense_days(days), doubts=tuple(sorted(set(doubts))), unreadable=len(doubts))

    def note(self, rows: Days) -> str | None:
        return _note(rows.unreadable, self) or (None if rows.off else f"no holidays in {self.name}")


def parse_window(start: object, end: object) -> tuple[Stamp, Stamp]:
    first, last = parse_stamp(start), parse_stamp(end)
    # Where only one end has a zone, their order is certain only if they are a day apart.
    doubt = DAY if (first.kind == "exact") != (last.kind == "exact") else 0
    if last.value + doubt <= first.value:
        raise InvalidValue(
            f"The blackout from {as_text(start)!r} to {as_text(end)!r} does not end after it starts. "
            "Give a later end: the end is excluded, and a date alone means the midnight that begins it."
        )
    return first, last


class BlackoutTable(TableSource, tag="blackouts"):
    rows_type = BlackoutRows
    required = ("starts_at", "ends_at")
    optional = (*TableSource.optional, "label")
    unowned_rows_apply = True

    def condense(self, records: Iterable[RawRow]) -> BlackoutRows:
        windows, labels, doubts = [], set(), []
        for record in records:
            start, end = record["starts_at"], record["ends_at"]
            try:
                if not (is_unset(start) or is_unset(end)) and is_in_force(record):
                    windows.append(parse_window(start, end))
                    if label := label_of(record):
                        labels.add((*windows[-1], label[:KEPT_LABEL_CHARACTERS]))
            except InvalidValue as error:
                doubts.append(Doubt(*_could_cover(start, end), _cause("blackout", self, error)))
        latest = sorted(labels, key=lambda row: (row[1].value, row))[-MOST_BLACKOUT_LABELS:]
        packed = pack_windows(windows)
        return replace(
            packed, labels=tuple(latest), doubts=tuple(sorted(set(doubts))), unreadable=len(doubts)
        )

    def note(self, rows: BlackoutRows) -> str | None:
        return _note(rows.unreadable, self)


def _could_cover(start: object, end: object) -> tuple[Stamp, Stamp]:
    starts, ends = _could_mean(start), _could_mean(end)
    if starts[0].finite != ends[1].finite:
        return starts[0], ends[1]
    # The two may have been swapped, or the end may be meant on the day after, as in 22:00 to 02:00.
    stamps = [*starts, *ends]
    if starts[0].value - DAY < ends[1].value <= starts[0].value:
        stamps.append(ends[1]._replace(value=ends[1].value + DAY))
    return min(stamps, key=lambda one: one.value), max(stamps, key=lambda one: one.value)


def _note(unreadable: int, source: TableSource) -> str | None:
    return f"{counted(unreadable, 'row')} of {source.name} cannot be read" if unreadable else None
