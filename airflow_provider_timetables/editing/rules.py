"""The table of rules. A rule is known by its name, by its id, or else by its cron and its conf."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import ClassVar

from msgspec.structs import replace

from ..core.rules.cron_syntax import is_cron
from ..core.time.instants import Instant, Wall, to_datetime, to_naive
from ..core.time.stamps import as_text, parse_stamp
from ..errors import InvalidValue
from ..sources import columns
from ..sources.sql import schema
from ..timetables.rule_table import OWN_OPTIONS, NoSuchCalendar, RuleTable
from .editable import EditableTable, TableRow
from .inputs import Value, read_number, read_stamp, read_text
from .known_dags import rule_sources_of

OPTIONS = ("timezone", "calendar", *OWN_OPTIONS)
_CRON_BYTES = 65_535


@dataclass(frozen=True)
class RulesTable(EditableTable):
    noun = "rule"
    definition = schema.rules
    when_column = "cron"
    when_noun = "cron expression"
    when_example = "0 9 * * *"
    has_ids = True
    defaults: ClassVar = {
        "name": None,
        **dict.fromkeys(OPTIONS),
        "enabled": True,
        "label": None,
        "conf": None,
    }
    headings: ClassVar = {
        "id": "id rule_id",
        "cron": "cron cron_expression crontab schedule",
        **{name: name for name in OPTIONS},
        "valid_from": "valid_from start_date",
        "valid_until": "valid_until valid_to end_date",
        **{name: columns.EVENTS[name] for name in ("dag_id", "timezone", "conf")},
        "name": "name rule_name",
        "label": columns.EVENTS["label"].replace(" name", " command"),
        **columns.SWITCHES,
    }

    _sources: dict[str, list[RuleTable]] = field(default_factory=dict)

    def _rows(self, owner: str, fields: Mapping[str, str], details: dict[str, Value]) -> list[TableRow]:
        details |= {
            name: self._day(str(details[name])) for name in ("valid_from", "valid_until") if details.get(name)
        }
        if details.get("name") and "label" not in details:
            details["label"] = details["name"]
        cron = read_text("cron", as_text(self._when(fields)), _CRON_BYTES)
        row = TableRow(owner, cron, details, read_number("id", fields.get("id", "")))
        self.check(row)
        return [row]

    def is_when(self, text: str) -> bool:
        return is_cron(text) or bool(re.fullmatch(r"([\d*][\w*,/-]* ){2}(\S+ ){2,4}\S+", text.strip()))

    def check(self, row: TableRow) -> None:
        """By the scheduler's own reading, with the options and calendars of the DAG if Airflow knows it."""
        dag_id = row.owner or ""
        if dag_id not in self._sources:
            self._sources[dag_id] = rule_sources_of(dag_id, self.conn_id)
        record, refusals = {"cron": row.when, **row.details}, []
        for source in self._sources[dag_id] or [self._stand_in(row)]:
            try:
                source.rule_of(record)
                return
            except InvalidValue as error:
                refusals.append(error)
        if not self._sources[dag_id] and isinstance(refusals[0], NoSuchCalendar):
            raise InvalidValue(
                f"{refusals[0]} To use the calendars of its timetable, deploy {dag_id!r} first."
            )
        raise refusals[0]

    def _stand_in(self, row: TableRow) -> RuleTable:
        """For a DAG that Airflow here does not know."""
        return self._plain_source

    @cached_property
    def _plain_source(self) -> RuleTable:
        return RuleTable.define(self.conn_id, schema.rules.name, columns={}, where=None, sql=None, options={})

    def _day(self, text: str) -> str:
        """The scheduler knows no --date-order, so what needs one is stored in ISO form."""
        with suppress(InvalidValue):
            parse_stamp(text)
            return text
        stamp = read_stamp(text, self.order)
        wall = to_naive(Wall(stamp.value))
        moment = to_datetime(Instant(stamp.value)) if stamp.kind == "exact" else wall
        return str(wall.date() if stamp.kind == "day" else moment)

    def stored_time(self, owner: str, text: str) -> str:
        return text

    def written(self, when: str) -> str:
        return when

    def shown(self, row: TableRow) -> dict[str, object]:
        return {"id": row.id, "cron": row.when}


class RulesOfAnyDag(RulesTable):
    """Where Airflow is out of reach, as in CI, a rule may name any calendar of a timetable's own."""

    def _stand_in(self, row: TableRow) -> RuleTable:
        calendar = row.details.get("calendar")
        is_own = calendar and not re.fullmatch(r"[A-Z]{2}(-.*)?|[A-Z]{4}", str(calendar))
        return self._lenient_source(str(calendar).casefold() if is_own else "")

    @cached_property
    def _lenient_source(self) -> Callable[[str], RuleTable]:
        plain = self._plain_source
        return cache(lambda name: replace(plain, has_calendar=True, calendar_names=(name,) * bool(name)))
