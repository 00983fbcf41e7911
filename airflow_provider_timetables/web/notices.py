"""What the page warns of, with the rows that are to blame."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from ..core.calendars.stages import RestrictionRows
from ..core.reasons import Reason
from ..core.rules.conf import row_title
from ..core.time.english import counted
from ..reports import findings, health
from ..reports.dag import DagReport
from ..sources.events import EventTable, row_status
from ..sources.source import Source
from ..sources.table import TableSource, detail_of, label_of
from .rule_list import RuleList


class Notice(NamedTuple):
    finding: Reason
    rows: Sequence[str] = ()


def notices(
    dag: DagReport,
    sources: list[health.SourceReport],
    unreadable: Mapping[str, list[str]],
    rules: RuleList,
    *,
    may_run_out: bool,
) -> Iterator[Notice]:
    for report in sources:
        for problem in report.problems:
            counts_rows = problem.is_a(findings.ROWS_UNREADABLE)
            yield Notice(problem, unreadable[report.source.key] if counts_rows else ())
    invalid = [
        f"{row_title('rule', one.id, one.label)}: {one.status.reason}" for one in rules.invalid if one.status
    ]
    invalid += [
        f"{row_title('event row', one.row.id, one.row.label)}: {one.status.reason}"
        for one in health.invalid_replacing(dag)
    ]
    if invalid:
        yield Notice(findings.ROWS_INVALID.of(rows=counted(len(invalid), "row")), invalid)
    ends = health.schedule_running_out(dag, health.RUNNING_OUT_DAYS) if may_run_out else []
    yield from map(Notice, health.calendars_running_out(dag, health.RUNNING_OUT_DAYS) or ends)
    if dag.watched and (silence := health.watcher_problem(dag)):
        yield Notice(silence)


def unreadable_rows(dag: DagReport, source: Source) -> list[str]:
    """Each by its id and label, with the cause. Rules have a list of their own."""
    if not dag.snapshot.unreadable(source.key):
        return []
    if isinstance(rows := dag.snapshot.rows[source.key], RestrictionRows):
        records = dag.tables.records_with_ids(source) if isinstance(source, TableSource) else None
        causes = [
            f"{row_title('row', record.get('id'), label_of(record))}: {doubt.cause}"
            for record in records or ()
            for doubt in cast(RestrictionRows, cast(TableSource, source).condense([record])).doubts
        ]
        return causes or [doubt.cause for doubt in rows.doubts]
    named = []
    for record in (dag.tables.records(source) if isinstance(source, EventTable) else None) or ():
        if (status := row_status(record)[1]) and status.state == "invalid":
            row = detail_of(record)
            named.append(f"{row_title('row', row.id, row.label)}: {status.reason}")
    return named
