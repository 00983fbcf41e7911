from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ..calendars.business import BusinessCalendar, require_calendar
from ..core.calendars.rolls import ROLLS
from ..core.rules.cron_english import describe_cron
from ..core.rules.cron_rows import TableRule
from ..core.rules.cron_syntax import parse_cron
from ..core.time.stamps import as_text
from ..core.time.values import parse_choice
from ..errors import InvalidValue
from ..rules.table import RuleTable
from .base import BaseTimetable
from .definition import ZONE, Options, TableOptions, define, take_source_options

if TYPE_CHECKING:
    from typing_extensions import Unpack


class CronTimetable(BaseTimetable):
    """Runs on one cron expression or several, so that calendars and blackouts apply to cron.

    :param every: as in "2 weeks": only the matches in every second week, counted from `valid_from`.
    :param valid_from: no match before this counts.
    :param valid_until: no match after this counts. A date alone includes that day.
    """

    def __init__(
        self,
        cron: str | Iterable[str],
        *,
        every: str | None = None,
        valid_from: str | date | None = None,
        valid_until: str | date | None = None,
        **options: Unpack[Options],
    ) -> None:
        rule = parse_cron(cron, every, valid_from, valid_until)
        self.definition = define(rule, f"{describe_cron(rule)} ({ZONE})", options, missed="latest")

    @classmethod
    def from_table(
        cls,
        conn_id: str,
        table: str = "timetable_rules",
        *,
        column: str = "cron",
        where: Mapping[str, Any] | None = None,
        sql: str | None = None,
        calendars: Mapping[str, BusinessCalendar] | None = None,
        every: str | None = None,
        valid_from: str | date | None = None,
        valid_until: str | date | None = None,
        **options: Unpack[TableOptions],
    ) -> CronTimetable:
        """Takes a rule from each row. The timetable's own options are the rows' defaults.

        :param calendars: those that a row can name in its `calendar`, besides codes such as "GB-ENG".
        """
        reading, own = take_source_options(options)
        named = _named_calendars(calendars)
        # A row may bring the date that `every` counts from.
        parse_cron("* * * * *", every, valid_from or (every and "1970-01-01"), valid_until)
        bounds = {"every": every, "valid_from": valid_from, "valid_until": valid_until}
        defaults = {name: as_text(value) for name, value in bounds.items() if value is not None}
        defaults |= {name: own[name] for name in ("roll", "shift") if own.get(name) is not None}
        if own.get("calendar") is None:
            # It is for the rows that bring a calendar.
            parse_choice("roll", own.pop("roll", None) or "skip", ROLLS)
        source = replace(
            RuleTable.define(conn_id, table, columns={"cron": column}, where=where, sql=sql, options=reading),
            defaults=defaults,
            has_calendar=own.get("calendar") is not None,
            calendar_names=tuple(named),
        )
        rule = TableRule(source.key, {name: calendar.spec for name, calendar in named.items()})
        sources = source, *(one for calendar in named.values() for one in calendar.sources)
        phrase = f"Rules from {source.name} in {conn_id} ({ZONE})"
        return cls.from_definition(define(rule, phrase, own, sources=sources, missed="latest"))


def _named_calendars(calendars: object) -> dict[str, BusinessCalendar]:
    """By their names in lower case, since rows are read without regard to it."""
    if calendars is None:
        return {}
    if not isinstance(calendars, Mapping) or not all(
        isinstance(name, str) and name.strip() for name in calendars
    ):
        raise InvalidValue(
            f"calendars={calendars!r} is not valid. Map names to calendars, as in "
            "{'payroll': BusinessCalendar('US', banks=True)}."
        )
    named = {as_text(name).casefold(): require_calendar(calendars[name]) for name in sorted(calendars)}
    if len(named) < len(calendars):
        raise InvalidValue(f"calendars= has names that differ only in case: {sorted(calendars)}. Rename one.")
    return named
