"""What tables of forbidden times share. A doubtful row there must never let a run through."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from ..core.calendars.windows import pack_windows
from ..core.calendars.workdays import FIRST_DAY, LAST_DAY, pack_days
from ..core.time.instants import DAY, Day
from ..core.time.stamps import Stamp, as_text, is_unset, parse_day, parse_stamp
from ..core.time.values import parse_flag
from ..errors import InvalidValue, SourceError
from ..sources.source import Fetched, Rows
from ..sources.table import Record, TableSource, Window, is_enabled

if TYPE_CHECKING:
    from ..sql.database import Database
    from ..sql.relation import Relation


class UnreadableRow(SourceError):
    pass


def unreadable(noun: str, error: InvalidValue) -> UnreadableRow:
    return UnreadableRow(
        f"a {noun} is unreadable, and going on without it could start a forbidden run. {error}"
    )


def is_in_force(record: Record) -> bool:
    return is_unset(record.get("enabled")) or is_enabled(record)


class RestrictionTable(TableSource):
    unowned_rows_apply = True

    def fetch(self, access: Database, dag_id: str | None) -> Fetched:
        try:
            return super().fetch(access, dag_id)
        except UnreadableRow:
            if dag_id is None:
                raise
            # The row may be another DAG's.
            return self.fetch_whole(self.relation(access), [dag_id])

    def select_each(self, relation: Relation, dag_ids: Collection[str], window: Window) -> Fetched:
        with suppress(UnreadableRow):
            return self.select(relation, dag_ids, window)
        by_dag: dict[str, Rows] = {}
        for dag_id in dag_ids:
            with suppress(UnreadableRow):
                by_dag |= self.select(relation, [dag_id], window).by_dag
        return Fetched(by_dag, None)


if TYPE_CHECKING:
    from ..sql.database import Database
    from ..sql.relation import Relation


def day_of(record: Record) -> tuple[Day, bool] | None:
    """The row's day and whether it is worked, or None while it does not count. Raises `InvalidValue`."""
    if is_unset(record["day"]) or not is_in_force(record):
        return None
    working = not is_unset(record.get("working")) and parse_flag(record["working"])
    day = parse_day(record["day"])
    return (day, working) if FIRST_DAY < day < LAST_DAY and (not working or is_enabled(record)) else None


class HolidayTable(RestrictionTable):
    kind = "holidays"
    required = ("day",)
    optional = ("dag_id", "enabled", "calendar", "working")

    def relation(self, database: Database) -> Relation:
        relation = super().relation(database)
        if self.what.get("calendar"):
            relation.require("calendar")
        return relation

    def applies(self, record: Record) -> bool:
        """Rows with no calendar count for every name."""
        calendar = record.get("calendar")
        return is_unset(calendar) or as_text(calendar).casefold() == self.what.get("calendar")

    def condense(self, records: Iterable[Record]) -> Rows:
        try:
            days = [day for record in records if self.applies(record) and (day := day_of(record))]
        except InvalidValue as error:
            raise unreadable("holiday", error) from None
        return pack_days({day: "" for day, works in days if not works}, (day for day, works in days if works))

    def note(self, rows: Rows) -> str | None:
        return None if rows["off"] else f"no holidays in {self.name}"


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


def window_of(record: Record) -> tuple[Stamp, Stamp] | None:
    """The row's start and end, or None while it does not count. Raises `InvalidValue`."""
    if is_unset(record["starts_at"]) or is_unset(record["ends_at"]) or not is_in_force(record):
        return None
    return parse_window(record["starts_at"], record["ends_at"])


class BlackoutTable(RestrictionTable):
    kind = "blackouts"
    required = ("starts_at", "ends_at")

    def condense(self, records: Iterable[Record]) -> Rows:
        try:
            return pack_windows(window for record in records if (window := window_of(record)))
        except InvalidValue as error:
            raise unreadable("blackout", error) from None
