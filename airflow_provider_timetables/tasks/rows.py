"""A run's own rows, read afresh. Neither the cache nor the serialized DAG holds `label` or `conf`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from ..compat.dags import inner_timetable
from ..core.planning.part import Part
from ..core.planning.schedule import Schedule
from ..core.time.instants import DAY, Instant, Span, from_datetime, to_datetime
from ..core.time.stamps import as_text, is_unset
from ..errors import InvalidValue, SourceError, TimetablesError
from ..sources.client import TableClient
from ..sources.reader import Reader
from ..sources.table import Record, TableSource
from ..timetables.base import BaseTimetable
from ..timetables.binding import Owner, take_snapshot

Row = dict[str, Any]

# How far from its run a moved row is looked for. Generous, because not finding it would skip the run.
LONGEST_MOVE = 366 * DAY


def span_of(dag_run: Any) -> Span | None:
    """None for a run that stands for no moment of the schedule: an asset run, or most manual ones."""
    start, end = dag_run.data_interval_start, dag_run.data_interval_end
    if start is None or dag_run.logical_date != start or run_type(dag_run).endswith("_triggered"):
        return None
    return Span(from_datetime(start), from_datetime(end))


def run_type(dag_run: Any) -> str:
    return getattr(dag_run.run_type, "value", dag_run.run_type)


def timetable_of(dag: Any) -> BaseTimetable:
    timetable = inner_timetable(dag)
    if not isinstance(timetable, BaseTimetable):
        raise TimetablesError(
            f"DAG {dag.dag_id!r} is scheduled by {type(timetable).__name__}, so its runs have no rows. "
            "Give it a timetable of airflow_provider_timetables, such as EventsFromTableTimetable."
        )
    return timetable


class FreshSchedule:
    """A DAG's schedule around one run, as its sources have it now. Every table must answer."""

    def __init__(self, dag: Any, span: Span) -> None:
        definition, owner = timetable_of(dag).definition, Owner.of(dag)
        assert definition is not None
        self._tables = {key: s for key, s in definition.sources.items() if isinstance(s, TableSource)}
        self._rows = {
            key: Reader(source, dag.dag_id, owner.scope).read().rows
            for key, source in definition.sources.items()
            if key not in self._tables
        }
        self._snapshot = take_snapshot(definition, owner, offline=True)
        slack = LONGEST_MOVE if self._snapshot.schedule.displaces else 0
        window = Span(span.end - slack, span.end + slack)
        self._records = {key: _read(table, dag.dag_id, window) for key, table in self._tables.items()}
        self._rows |= {key: table.condense(self._records[key]) for key, table in self._tables.items()}
        self.schedule = self._with({})
        self.due: Instant = self.schedule.intervals.due_of(span)
        self.postponed = self.schedule.postponed_to(span)
        """Where a holiday or blackout has since moved the run's moment, if that gets no other run."""

    def rows(self) -> list[Row]:
        """Each row that by itself would give this run."""
        found: dict[tuple[str, int], Record] = {}
        for at, part in enumerate(self.schedule.parts):
            if part.source in self._tables:
                for number, record in enumerate(self._records[part.source]):
                    alone = self._with({part.source: self._tables[part.source].condense([record])})
                    if self._gives_run(alone.parts[at], part):
                        found[part.source, number] = record
        records = sorted(found.values(), key=lambda r: (len(str(r.get("id"))), str(r.get("id")), str(r)))
        return [self._row(record) for record in records]

    def _gives_run(self, alone: Part, whole: Part) -> bool:
        """A run keeps its rows when a holiday or blackout is put over it, since that stops no tasks."""
        if self.due in whole.nominal and self.due not in whole.moments:
            return self.due in alone.nominal
        return (self.postponed or self.due) in alone.moments

    def _with(self, rows: Mapping[str, Any]) -> Schedule:
        return self._snapshot.with_rows({**self._rows, **rows}).schedule

    def _row(self, record: Record) -> Row:
        row_id, label, conf = (record.get(name) for name in ("id", "label", "conf"))
        run_at = to_datetime(self.due).isoformat()
        if isinstance(conf, str | bytes) and not is_unset(conf):
            try:
                conf = json.loads(conf)
            except ValueError as error:
                raise InvalidValue(
                    f"The conf of the row for {run_at} is not JSON ({error}). Correct it."
                ) from None
        return {
            "id": row_id if isinstance(row_id, int | None) else as_text(row_id),
            "run_at": run_at,
            "label": label if isinstance(label, str | None) else as_text(label),
            "conf": {} if is_unset(conf) else conf,
        }


def _read(table: TableSource, dag_id: str, window: Span) -> list[Record]:
    try:
        with closing(TableClient(table.conn_id)) as client:
            return client.records(table, dag_id, window, extra=("id", "label", "conf"))
    except SourceError as error:
        raise table.failure(error) from None
