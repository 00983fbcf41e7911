"""A table with one row for each time of day."""

from __future__ import annotations

from collections.abc import Iterable

from ..core.rules.daily import DailyTimes, TimeRows
from ..core.time.stamps import is_unset, parse_stamp, parse_time
from ..core.time.values import EVERY_DAY, parse_weekdays
from ..core.time.zones import zone_name
from ..errors import InvalidValue
from .columns import EVENTS
from .meaning import is_enabled
from .table import RawRow, TableSource, detail_of


class DailyTimeTable(TableSource, tag="times"):
    rows_type = TimeRows
    required = ("run_time",)
    optional = ("dag_id", "enabled", "disabled", "days", "valid_from", "valid_until", "timezone")
    headings = EVENTS
    details = ("id", "name", "label", "conf")

    @staticmethod
    def rule_of(record: RawRow) -> DailyTimes | None:
        """The row's time, or None while it has none. Raises `InvalidValue` if it cannot be read."""
        if is_unset(record["run_time"]):
            return None
        days, first, last = (record.get(name) for name in ("days", "valid_from", "valid_until"))
        time = parse_time(record["run_time"])
        return DailyTimes(
            (time.since_midnight,),
            EVERY_DAY if is_unset(days) else parse_weekdays(days),
            zone_name(record["timezone"].strip())
            if not time.zone and not is_unset(record.get("timezone"))
            else time.zone,
            None if is_unset(first) else parse_stamp(first),
            None if is_unset(last) else parse_stamp(last),
            detail_of(record),
        )

    def condense(self, records: Iterable[RawRow]) -> TimeRows:
        entries, unreadable = [], 0
        for record in records:
            try:
                if is_enabled(record) and (entry := self.rule_of(record)):
                    entries.append(entry)
            except InvalidValue:
                unreadable += 1
        return TimeRows(tuple(sorted(entries, key=repr)), unreadable=unreadable)
