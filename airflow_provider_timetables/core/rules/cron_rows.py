"""Cron rules that are the rows of a table."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from datetime import tzinfo
from typing import NamedTuple

from msgspec import field, json
from msgspec.structs import replace

from ..cached import cached_property
from ..calendars.specs import CalendarSpec
from ..frozen import Frozen, Rows, SourceRows, digest
from ..sequences import grouped
from ..time.instants import Instant, Span, day_of
from ..time.moments import Moments, Remembered
from ..time.stamps import Stamp
from ..time.walls import wall_of, walls_of
from .conf import Conf, RowDetail
from .cron import CronRule, moments_of_all
from .rule import Identity, Rule, Series, first_ids, row_identity


class RowOptions(NamedTuple):
    """What a row can have in place of its timetable's options. An empty text leaves the timetable's."""

    zone: str
    calendar: str
    roll: str
    shift: int


class RuleRow(Frozen, array_like=True, dict=True):
    rule: CronRule
    options: RowOptions
    row: RowDetail

    @cached_property
    def version(self) -> str:
        """Leaves the id out, so that a table which is loaded again has the same rules."""
        return digest([self.rule, self.options, self.row.conf])[:16]


class RuleRows(Rows, dict=True, tag="rules"):
    text: str = "[]"
    """The `RuleRow`s as JSON, which Airflow copies without looking into it."""
    calendars: dict[str, CalendarSpec] = field(default_factory=dict)
    """Those that rows name by a code, each with its days."""

    @classmethod
    def of(cls, rules: Iterable[RuleRow], calendars: dict[str, CalendarSpec], unreadable: int) -> RuleRows:
        text = b",".join(sorted(map(json.encode, rules))).decode()
        return cls(f"[{text}]", dict(sorted(calendars.items())), unreadable=unreadable)

    @cached_property
    def rules(self) -> list[RuleRow]:
        return json.decode(self.text, type=list[RuleRow])

    def only(self, rules: Iterable[RuleRow]) -> RuleRows:
        return self.of(rules, self.calendars, self.unreadable)


class TableRule(Rule, dict=True, tag="rules"):
    """As stored it only names its source. A schedule has one for each set of rows with the same options."""

    source: str
    calendars: dict[str, CalendarSpec] = field(default_factory=dict)
    """Those that rows can name."""
    rules: tuple[RuleRow, ...] = ()

    def by_options(self, rows: RuleRows) -> list[tuple[RowOptions, TableRule]]:
        """Those that count business days stand apart, since a holiday is an edit of each of them."""
        found = grouped(rows.rules, lambda one: (one.options, bool(one.rule.business_days_from)))
        return [(kind[0], replace(self, rules=tuple(found[kind]))) for kind in sorted(found)]

    @property
    def business_days_from(self) -> Stamp | None:
        return self._first_count

    @cached_property
    def _first_count(self) -> Stamp | None:
        starts = filter(None, (one.rule.business_days_from for one in self.rules))
        return min(starts, key=lambda start: start.value, default=None)

    @cached_property
    def _by_conf(self) -> dict[Conf, dict[CronRule, list[RuleRow]]]:
        found: dict[Conf, dict[CronRule, list[RuleRow]]] = {}
        for one in self.rules:
            found.setdefault(one.row.conf, {}).setdefault(one.rule, []).append(one)
        return found

    def moments(self, rows: SourceRows, zone: tzinfo) -> Moments[Instant]:
        return moments_of_all((one.rule for one in self.rules), rows, zone)

    def confs(self, rows: SourceRows, zone: tzinfo, written: Span) -> Collection[Conf]:
        return self._by_conf.keys()

    def by_conf(self, rows: SourceRows, zone: tzinfo) -> Mapping[Conf, object]:
        return self._by_conf

    def confs_of_row(self, row_id: str) -> Collection[Conf]:
        return {one.row.conf for one in self.rules if str(one.row.id) == row_id}

    def series(self, rows: SourceRows, zone: tzinfo, conf: Conf) -> Series | None:
        if (by_rule := self._by_conf.get(conf)) is None:
            return None
        own = {rule: rule.moments(rows, zone) for rule in by_rule}
        ids = first_ids(rows, self.source)
        kept = {rule: Remembered(moments) for rule, moments in own.items()}

        def identify(written: Instant) -> list[Identity]:
            found = []
            for rule, moments in kept.items():
                if written in moments:
                    wall = wall_of(written, walls_of(moments, zone), zone) if rule.is_once_a_day else None
                    day = None if wall is None else day_of(wall)
                    found += [row_identity(one.row, written, day, one.version, ids) for one in by_rule[rule]]
            return found

        return Series(own.popitem()[1] if len(own) == 1 else moments_of_all(own, rows, zone), identify)

    def versions(self, rows: SourceRows) -> Collection[str]:
        return [one.version for one in self.rules]

    def versions_of_rows(self, rows: SourceRows) -> Iterable[tuple[str, RowDetail | None]]:
        return ((one.version, one.row) for one in self.rules)
