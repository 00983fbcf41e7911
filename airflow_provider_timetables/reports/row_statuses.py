"""What is to be said of a DAG's rows that ask for no run of their own."""

from __future__ import annotations

from functools import cache

from ..core.outcomes.of_rows import status_of_row
from ..core.outcomes.outcome import Status
from ..core.rules.conf import id_order
from ..core.time.instants import EARLIEST, LATEST, Instant
from ..core.time.stamps import as_text
from ..sources.events import row_status
from ..sources.table import detail_of
from .live_schedule import LiveSchedule
from .rules import (
    RowStatus,
    RuleId,
    rule_id_of,
    rule_status,
)


def invalid_rows(dag: LiveSchedule) -> list[Status]:
    """The event rows whose time cannot be read, each with its value and the cause."""
    tables = [source for key, source in dag.event_tables.items() if dag.snapshot.unreadable(key)]
    records = (record for source in tables if dag.rule is None for record in dag.tables.records(source) or ())
    found = (
        row_status(one) for one in records if dag.series is None or dag.is_asked_for(detail_of(one).conf)
    )
    return [status for stamp, status in found if status and status.state == "invalid" and not stamp]


def idle_rules(dag: LiveSchedule) -> list[RowStatus]:
    """The rules that are `invalid` or `disabled`, each with the reason."""
    found = []
    for source in dag.rule_tables.values():
        for record in dag.tables.records(source) or ():
            if dag.rule in (None, as_text(record.get("id", ""))) and (
                status := rule_status(source, record, dag.snapshot.params)
            ):
                row = detail_of(record)
                found += [RowStatus(row, status, row.id, key=dag.key_of(row.conf))] * dag.is_asked_for(
                    row.conf
                )
    return sorted(found, key=lambda one: id_order(one.row.id))


def replacing_rows(dag: LiveSchedule, first: Instant = EARLIEST, last: Instant = LATEST) -> list[RowStatus]:
    """What has come of the event rows that skip or move a run from that stretch, or into it."""
    found, schedule = list[RowStatus](), dag.snapshot.schedule
    if not schedule.replacing:
        return found
    timeline = dag.record.timeline(dag.snapshot, dag.halted, dag.now)
    rules_off = cache(lambda: {str(one.row.id) for one in idle_rules(dag) if one.status.state == "disabled"})
    for one in schedule.replacing:
        times = one.written, one.moved[0] if one.moved else one.written
        if not any(first <= at <= last for at in times):
            continue
        if not dag.is_asked_for(one.row.row.conf) and not any(
            named.series_id == dag.series for named in schedule.replacements.occurrences(one).values()
        ):
            continue
        if dag.rule in (None, one.rule_id) or any(
            str(rule_id_of(named)) == dag.rule for named in schedule.replacements.occurrences(one).values()
        ):
            statuses = dict.fromkeys(status_of_row(timeline, one, lambda rule_id: rule_id in rules_off()))
            found += [RowStatus(one.row.row, status, _as_id(one.rule_id), one.written) for status in statuses]
    return sorted(found, key=lambda one: (one.replaces, id_order(one.row.id)))


def _as_id(text: str | None) -> RuleId | None:
    return int(text) if text and text.isdecimal() and str(int(text)) == text else text
