"""A table with one row for each of a company's holidays and extra working days."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..core.instants import Day
from ..core.stamps import as_text, is_unset, parse_day
from ..core.values import parse_flag
from ..core.workdays import FIRST_DAY, LAST_DAY, pack_days
from ..errors import InvalidValue
from .bans import BanTable, is_in_force, unreadable
from .source import Rows
from .table import Record, is_enabled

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


class HolidayTable(BanTable):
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
