"""Rows of rules and of times, one at a time. To a report, both kinds are rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from datetime import tzinfo
from typing import NamedTuple

from msgspec.structs import replace

from ..core import reasons
from ..core.frozen import Rows, rows_of
from ..core.outcomes.outcome import Status
from ..core.planning.narrowed import OneRule
from ..core.planning.occurrences import Occurrence
from ..core.planning.replacements import NAMED, Named
from ..core.rules.conf import RowDetail, conf_problem
from ..core.rules.cron_rows import RuleRows
from ..core.rules.daily import TimeRows
from ..core.time.instants import Instant
from ..core.time.zones import get_zone
from ..errors import InvalidValue
from ..sources.events import NOT_ENABLED
from ..sources.meaning import is_enabled
from ..sources.table import RawRow, detail_of
from ..sources.times import DailyTimeTable
from ..timetables.rule_table import RuleTable
from ..timetables.snapshots.snapshot import Snapshot

RuleSource = RuleTable | DailyTimeTable
RuleId = int | str


class RowStatus(NamedTuple):
    """What is to be said of a row as a whole."""

    row: RowDetail
    status: Status
    rule_id: RuleId | None = None
    replaces: Instant | None = None
    """For an event row that skips or moves: the time that it names."""
    key: str | None = None

    @property
    def name(self) -> str:
        if self.replaces is None:
            return "A rule with no id" if self.row.id is None else f"Rule {self.row.id}"
        return "An event row" if self.row.id is None else f"Event row {self.row.id}"


def rule_sources(snapshot: Snapshot) -> dict[str, RuleSource]:
    return {key: one for key, one in snapshot.sources.items() if isinstance(one, RuleSource)}


def rule_rows(snapshot: Snapshot) -> list[tuple[RowDetail, str | None]]:
    """The rules that count, each with its own zone if it has one."""
    found: list[tuple[RowDetail, str | None]] = []
    for rows in snapshot.rows.values():
        if isinstance(rows, RuleRows):
            found += [(one.row, one.options.zone) for one in rows.rules]
        elif isinstance(rows, TimeRows):
            found += [(one.row, one.zone) for one in rows.groups if one.row]
    return found


def renumbered_ids(snapshot: Snapshot) -> Iterable[str]:
    """The present ids of the rules that rows skip or move under an id from before a reload."""
    named = rows_of(snapshot.rows, NAMED, Named)
    return named.rule_ids.values() if named else ()


def zone_of_rule(snapshot: Snapshot, rule_id: str) -> tzinfo | None:
    return next(
        (get_zone(zone) for row, zone in rule_rows(snapshot) if zone and str(row.id) == rule_id), None
    )


def with_only(snapshot: Snapshot, wanted: Callable[[RowDetail], bool]) -> Snapshot:
    """Without the other rules."""
    kept: dict[str, Rows] = {}
    for key, rows in snapshot.rows.items():
        if isinstance(rows, RuleRows):
            kept[key] = rows.only(one for one in rows.rules if wanted(one.row))
        elif isinstance(rows, TimeRows):
            kept[key] = replace(rows, groups=tuple(one for one in rows.groups if one.row and wanted(one.row)))
    return snapshot.with_rows(kept)


def one_rule(snapshot: Snapshot, rule_id: str) -> OneRule:
    own = with_only(snapshot, lambda row: str(row.id) == rule_id)
    return OneRule.of(own.schedule, snapshot.schedule, rule_id)


def rule_id_of(occurrence: Occurrence) -> RuleId | None:
    return occurrence.row_id if occurrence.version else None


def rule_status(source: RuleSource, record: RawRow, params: Mapping[str, str]) -> Status | None:
    """None for a row that asks for runs."""
    try:
        if not is_enabled(record):
            return NOT_ENABLED
        if source.rule_of(record) is None:
            return Status(
                "disabled",
                reasons.ROW_UNFINISHED.of(column="cron" if isinstance(source, RuleTable) else "time"),
            )
    except InvalidValue as error:
        return Status("invalid", reasons.INVALID_ROW.of(problem=str(error)))
    row = detail_of(record)
    problem = conf_problem(row, params)
    return Status("invalid", reasons.INVALID_CONF.of(problem=problem)) if problem else None
