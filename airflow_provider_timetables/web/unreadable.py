"""The rows that cannot be read, each by its id and label, with the cause."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from ..core.calendars.doubts import RestrictionRows
from ..errors import InvalidValue
from ..reports.dag import DagReport
from ..rules.table import RuleTable
from ..sources.events import EventTable, row_status
from ..sources.meaning import is_enabled
from ..sources.source import Source
from ..sources.table import Record, TableSource, detail_of
from ..sources.times import daily_time_of

MOST_NAMED = 10


def unreadable_rows(dag: DagReport, source: Source) -> list[str]:
    if not isinstance(source, TableSource) or not dag.snapshot.unreadable(source.key):
        return []
    if isinstance(rows := dag.snapshot.rows[source.key], RestrictionRows):
        return [doubt.cause for doubt in rows.doubts[:MOST_NAMED]]
    return list(islice(_named(source, dag.tables.records(source) or []), MOST_NAMED))


def title(noun: str, row_id: object, label: str | None) -> str:
    return (f"a {noun}" if row_id is None else f"{noun} {row_id}") + (f" ({label})" if label else "")


def problem_of(source: TableSource, record: Record) -> str | None:
    if isinstance(source, EventTable):
        status = row_status(record)[1]
        return status.reason if status and status.state == "invalid" else None
    try:
        if is_enabled(record):
            source.rule_of(record) if isinstance(source, RuleTable) else daily_time_of(record)
    except InvalidValue as error:
        return str(error)
    return None


def _named(source: TableSource, records: list[Record]) -> Iterator[str]:
    for record in records:
        if problem := problem_of(source, record):
            row = detail_of(record)
            yield f"{title('rule' if isinstance(source, RuleTable) else 'row', row.id, row.label)}: {problem}"
