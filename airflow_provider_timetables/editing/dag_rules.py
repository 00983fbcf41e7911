"""Edits of one DAG's own rules. The effect of each is on the rule's next few runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import cast

from ..core.frozen import digest
from ..core.outcomes.timeline import Verdict
from ..core.rules.conf import FIRST_UNWRITTEN_ID, row_title
from ..core.rules.cron_rows import RuleRow, RuleRows
from ..core.time.english import listing
from ..core.time.instants import LATEST, Instant
from ..errors import InvalidValue
from ..reports.dag import NEXT_RUNS, DagReport
from ..reports.live_schedule import LiveSchedule
from ..sources.table import RawRow, TableSource
from . import storage
from .dag_edits import (
    DagEdit,
    OwnTable,
    RunEffect,
    own_records,
    own_with_ids,
    require_answers,
    rules_source,
    writes_to,
)
from .inputs import Problems, Value
from .pipeline import ChangedMeanwhile, Plan
from .rules import RulesTable
from .storage import RowWrite

# So many times that are all on days off or blocked are taken to mean no run.
_MOST_SEARCHED = 20_000


@dataclass(frozen=True)
class _RuleRowEdit(DagEdit):
    table_type = RulesTable

    rule_id: int | None
    """None for a new rule."""

    def load(self) -> DagReport:
        return DagReport.load(self.dag_id, str(FIRST_UNWRITTEN_ID if self.rule_id is None else self.rule_id))

    def source(self, dag: DagReport) -> TableSource:
        return rules_source(dag)

    def _stored(self, own: OwnTable) -> RawRow:
        ids = [self.rule_id or 0]
        return own_with_ids(own.dag, own_records(own, locked=ids), ids, own.table.noun)[0]


@dataclass(frozen=True)
class SaveRule(_RuleRowEdit):
    purpose = "save a rule"

    columns: Mapping[str, str]
    """A stored rule keeps those that are absent."""
    opened_as: str | None = None
    """The digest of the stored rule from which a form was filled in."""
    restored: Mapping[str, Value] = field(default_factory=dict)
    """The other columns of a deleted rule that it puts back."""

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        stored = {} if self.rule_id is None else self._stored(own)
        if self.opened_as not in (None, record_digest(stored)):
            raise ChangedMeanwhile("This rule has been changed since the form was opened. Open it again.")
        [row] = own.table.parse([(None, dict(self.columns))], Problems())
        row = row._replace(details={**row.details, **self.restored})
        values = {"cron": row.when, **row.details}
        record = {"id": FIRST_UNWRITTEN_ID, **stored, **values}
        effect = _starting(_with_rule(own, record))._replace(notes=list(_other_rules(own, record)))
        # A table of an older schema lacks some of the columns.
        changed = {name: value for name, value in values.items() if name in stored or value is not None}
        storage.require_columns(own.connection, own.table, list(changed))
        if self.rule_id is None:
            return Plan(effect, [RowWrite("add", row)], rests_on=row)
        return Plan(effect, writes_to(own, [self.rule_id], changed), rests_on=(stored, row))


@dataclass(frozen=True)
class SwitchRule(_RuleRowEdit):
    purpose = "switch a rule"

    enabled: bool

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        stored = self._stored(own)
        if self.enabled:
            rules_source(own.dag).rule_of(stored)
        effect = _starting(_with_rule(own, stored | {"enabled": True})) if self.enabled else _ending(own)
        return Plan(effect, writes_to(own, [stored["id"]], {"enabled": self.enabled}), rests_on=stored)


@dataclass(frozen=True)
class RemoveRule(_RuleRowEdit):
    purpose = "delete a rule"

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        stored = self._stored(own)
        return Plan(_ending(own), writes_to(own, [stored["id"]], {}), rests_on=stored)


def record_digest(record: RawRow) -> str:
    return digest(repr(sorted(record.items())))


def next_times(dag_id: str, columns: Mapping[str, str]) -> list[Instant]:
    """Those of a rule whose params are not filled in yet."""
    dag = DagReport.load(dag_id, str(FIRST_UNWRITTEN_ID))
    source, record = rules_source(dag), {**columns, "id": FIRST_UNWRITTEN_ID}
    source.rule_of(record)
    schedule = dag.if_rows_were({source.key: source.condense([record])}).schedule
    coming = islice(schedule.falling_due(dag.now + 1, LATEST), _MOST_SEARCHED)
    return list(islice((one.at for one in coming if one.placement.due is not None), NEXT_RUNS))


def _present_rules(own: OwnTable) -> RuleRows:
    rows = cast(RuleRows, own.dag.read.rows[own.source.key])
    require_answers(own.dag)
    return rows


def _with_rule(own: OwnTable, record: RawRow) -> LiveSchedule:
    present, new = _present_rules(own), cast(RuleRows, own.source.condense([record]))
    rules = [*(one for one in present.rules if one.row.id != record["id"]), *new.rules]
    rows = RuleRows.of(rules, present.calendars | new.calendars, present.unreadable)
    return own.dag.if_rows_were({own.source.key: rows})


def _coming(dag: LiveSchedule) -> tuple[list[Verdict], bool]:
    timeline = dag.timeline()
    runs = islice(timeline.coming_runs(), NEXT_RUNS + 1)
    found = list(timeline.verdicts([run.occurrences[0] for run in runs]))
    return found[:NEXT_RUNS], len(found) > NEXT_RUNS


def _starting(edited: LiveSchedule) -> RunEffect:
    found, more = _coming(edited)
    return RunEffect([(None, one) for one in found], more)


def _ending(own: OwnTable) -> RunEffect:
    _present_rules(own)
    found, more = _coming(own.dag)
    return RunEffect([(one, None) for one in found], more)


def _other_rules(own: OwnTable, record: RawRow) -> Iterator[str]:
    """Raises for a twin, which a form that is sent twice would make."""
    rule, dag = cast(RuleRow, rules_source(own.dag).rule_of(record)), own.dag
    others = [one for one in _present_rules(own).rules if one.row.id != record["id"]]

    def name(one: RuleRow) -> str:
        return row_title("rule", one.row.id, one.row.label)

    for one in others:
        if (one.rule, one.options, one.row.conf) == (rule.rule, rule.options, rule.row.conf):
            raise InvalidValue(f"The same times and params are in {name(one)} already. Change one of them.")
    if (value := dag.key_of(rule.row.conf)) is not None and (
        names := [name(one) for one in others if dag.key_of(one.row.conf) == value]
    ):
        yield f"The {dag.key} {value} also has {listing(names)}. All of them run."
