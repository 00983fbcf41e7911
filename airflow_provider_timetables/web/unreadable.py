"""The rows that cannot be read, each by its id and label, with the cause. Rules have a list of their own."""

from __future__ import annotations

from ..core.calendars.doubts import RestrictionRows
from ..reports.dag import DagReport
from ..sources.events import EventTable, row_status
from ..sources.source import Source
from ..sources.table import detail_of


def unreadable_rows(dag: DagReport, source: Source) -> list[str]:
    if not dag.snapshot.unreadable(source.key):
        return []
    if isinstance(rows := dag.snapshot.rows[source.key], RestrictionRows):
        return [doubt.cause for doubt in rows.doubts]
    named = []
    for record in (dag.tables.records(source) if isinstance(source, EventTable) else None) or ():
        if (status := row_status(record)[1]) and status.state == "invalid":
            row = detail_of(record)
            named.append(f"{title('row', row.id, row.label)}: {status.reason}")
    return named


def title(noun: str, row_id: object, label: str | None) -> str:
    return (f"a {noun}" if row_id is None else f"{noun} {row_id}") + (f" ({label})" if label else "")
