"""A run's own rows, as they were when it was created."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from msgspec import json

from ..compat.dags import inner_timetable
from ..compat.protocols import Dag, TaskDagRun
from ..compat.secrets import get_variable
from ..core.outcomes.edits import Edits
from ..core.outcomes.keys import has_conf
from ..core.outcomes.outcome import Outcome
from ..core.planning.occurrences import Occurrence
from ..core.planning.schedule import Schedule
from ..core.reasons import Reason
from ..core.rules.conf import RowDetail, id_order
from ..core.time.instants import LATEST, Instant, Span, from_datetime, to_datetime
from ..errors import InvalidValue, SourceError, TimetablesError
from ..record import RENUMBERED, RUN_VARIABLE
from ..sources.reader import Reader
from ..sources.table import TableSource
from ..sources.times import DailyTimeTable
from ..timetables.base import BaseTimetable
from ..timetables.binding import Owner, offline_snapshot
from ..timetables.definition import Definition
from ..timetables.rule_table import RuleTable

EventRow = dict[str, Any]


def current_event(context: Mapping[str, Any] | None = None) -> list[EventRow]:
    """In a task: the rows that gave this run, each a dict of `id`, `run_at`, `label` and `conf`.

    A manual run with a conf is one such row itself. A run that no row names, such as an asset run, has none.
    """
    if context is None:
        from ..compat.sdk import get_current_context

        context = get_current_context()
    dag, dag_run = context["dag"], context["dag_run"]
    if not is_scheduled(dag_run) and dag_run.conf:
        return own_row(dag_run)
    if outcomes := recorded_outcomes(dag, dag_run):
        return recorded_rows(outcomes, dag_run)
    span = span_of(dag_run)
    return rows_read_now(occurrences_of(dag, span), dag_run) if span else []


def is_scheduled(dag_run: TaskDagRun) -> bool:
    return _run_type(dag_run) in ("scheduled", "backfill")


def _run_type(dag_run: TaskDagRun) -> str:
    return getattr(dag_run.run_type, "value", dag_run.run_type)


def span_of(dag_run: TaskDagRun) -> Span | None:
    """None for a run that stands for no moment of the schedule: an asset run, or most manual ones."""
    start, end = dag_run.data_interval_start, dag_run.data_interval_end
    if start is None or _run_type(dag_run).endswith("_triggered"):
        return None
    if dag_run.logical_date != start and not is_scheduled(dag_run):
        return None
    return Span(from_datetime(start), from_datetime(end))


def own_row(dag_run: TaskDagRun) -> list[EventRow]:
    """Without it, tasks that are mapped over the rows would do nothing, and the run would succeed."""
    at = dag_run.logical_date or dag_run.run_after
    return [_row(RowDetail(), from_datetime(at), dag_run.conf)] if dag_run.conf else []


def recorded_outcomes(dag: Dag, dag_run: TaskDagRun) -> list[Outcome]:
    """None are given for a run that is older than the record, and so has not got its rows' conf."""
    if not is_scheduled(dag_run):
        return []
    answer = ask_record(dag, dag_run) or "[]"
    outcomes = json.decode(answer, type=list[Outcome], dec_hook=lambda _, text: Reason.stored(None, text))
    return outcomes if dag_run.conf or not any(map(has_conf, outcomes)) else []


def ask_record(dag: Dag, dag_run: TaskDagRun, *topic: str) -> str | None:
    """`patches.variables` answers, in JSON."""
    return get_variable(RUN_VARIABLE + json.encode([dag.dag_id, dag_run.run_id, *topic]).hex())


def require_answer(context: Mapping[str, Any], topic: str, what: str) -> str:
    if (answer := ask_record(context["dag"], context["dag_run"], topic)) is None:
        raise TimetablesError(
            f"Cannot tell {what}, because the record did not answer. Install the same "
            "release of airflow-provider-timetables on the API server, and see its log."
        )
    return answer


def renumbered(dag: Dag, dag_run: TaskDagRun) -> Edits:
    """Only rows of times and rules are followed through a reload, so other DAGs need not ask."""
    if not any(isinstance(one, DailyTimeTable | RuleTable) for one in definition_of(dag).sources.values()):
        return Edits()
    return json.decode(ask_record(dag, dag_run, RENUMBERED) or "{}", type=Edits)


def recorded_rows(outcomes: list[Outcome], dag_run: TaskDagRun) -> list[EventRow]:
    ordered = sorted(
        (one for one in outcomes if one.from_row),
        key=lambda one: (*id_order(one.row_id), one.key),
    )
    return [_row(RowDetail(one.row_id, one.label), one.at, dag_run.conf) for one in ordered]


def occurrences_of(dag: Dag, span: Span) -> list[Occurrence]:
    """For a run that is not on record: what the tables now have for its time."""
    schedule = read_schedule(dag, span)
    due = schedule.intervals.due_of(span)
    found = [one for one in schedule.falling_due(due, due) if one.placement.due is not None]
    return found or list(schedule.written_between(due, due))


def rows_read_now(occurrences: list[Occurrence], dag_run: TaskDagRun) -> list[EventRow]:
    rows = []
    for one in occurrences:
        if one.row and one.row.problem:
            raise InvalidValue(
                f"The row for {to_datetime(one.written).isoformat()} is invalid. {one.row.problem}"
            )
        conf = json.decode(one.conf or "{}")
        if one.row and (not dag_run.conf or conf.items() <= dag_run.conf.items()):
            rows.append(_row(one.row, one.at, conf))
    return sorted(rows, key=lambda row: id_order(row["id"]))


def read_schedule(dag: Dag, around: Span, edits: Edits | None = None) -> Schedule:
    """As the sources have it now, with the events that could be due in that stretch. Each must answer."""
    from ..sources.table_client import TableClient

    definition, owner = definition_of(dag), Owner.of(dag)
    rows = {
        key: Reader(one, dag.dag_id, owner.scope).read().rows
        for key, one in definition.sources.items()
        if not isinstance(one, TableSource)
    }
    snapshot = offline_snapshot(definition, owner, rows)
    # Events come last, since the calendars say which of them could be due then.
    for key, table in sorted(
        snapshot.sources_of(TableSource).items(), key=lambda item: bool(item[1].time_columns())
    ):
        try:
            with closing(TableClient(table.conn_id)) as client:
                records = client.records(
                    table, dag.dag_id, snapshot.schedule.written_for(*around), table.details
                )
        except SourceError as error:
            raise table.failure(error) from None
        snapshot = snapshot.with_rows({key: table.condense(records)})
    return snapshot.with_rows(edits.in_force(snapshot.rows, LATEST) if edits else {}).schedule


def definition_of(dag: Dag) -> Definition:
    timetable = inner_timetable(dag)
    if not isinstance(timetable, BaseTimetable) or timetable.definition is None:
        raise TimetablesError(
            f"DAG {dag.dag_id!r} is scheduled by {type(timetable).__name__}, so its runs have no rows. "
            "Give it a timetable of airflow_provider_timetables, such as EventsFromTableTimetable."
        )
    return timetable.definition


def _row(row: RowDetail, at: Instant, conf: Mapping[str, object] | None) -> EventRow:
    return {"id": row.id, "run_at": to_datetime(at).isoformat(), "label": row.label, "conf": dict(conf or {})}
