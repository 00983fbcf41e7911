"""One stretch of time across all DAGs, ours and those with Airflow's own schedules."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import islice, takewhile
from typing import NamedTuple, cast

from ..compat import metadata, stock_dags
from ..compat.metadata import DagState
from ..compat.stock_dags import NextRun
from ..core import reasons
from ..core.outcomes.keys import keys_of
from ..core.outcomes.outcome import State, Status
from ..core.time.english import counted
from ..core.time.instants import Instant, Span
from ..record.dag_record import halt_of
from .batch import Batch, of_a_period
from .dag import DagReport, UnknownKey
from .entries import ReportEntry
from .live_rows import Admits

_LOOKED_UP = 50


class DagAgenda(NamedTuple):
    dag_id: str
    description: str = ""
    entries: Collection[ReportEntry] = ()
    more: bool = False
    """Whether there are more entries than were asked for."""
    notes: Collection[str] = ()
    report: DagReport | None = None
    """None for a DAG with one of Airflow's own schedules."""
    beyond: Collection[ReportEntry] = ()
    """If asked for: troubles among the entries that were left out, and older runs that still wait."""


def agendas(
    span: Span,
    most: int,
    key_value: str | None = None,
    dag_ids: Collection[str] | None = None,
    *,
    with_beyond: bool = False,
    admits: Admits | None = None,
) -> Iterator[DagAgenda]:
    """Up to `most` entries for each DAG. With a `key_value`, only the DAGs that have a `key`."""
    with of_a_period(span, dag_ids, admits) as (batch, failures):
        yield from (_left_out(dag_id, why) for dag_id, why in failures.items())
        reports = list(DagReport.each_in(batch, key_value))
        if key_value is not None and not reports:
            raise UnknownKey("No DAG has a key=, so no series has a name. Leave out --key.")
        written = {dag.dag_id: islice(dag.schedule.written_between(*span), _LOOKED_UP) for dag in reports}
        batch.records.look_up(
            {name: [key for one in some for key in keys_of(one)] for name, some in written.items()}
        )
        yield from (_of_ours(dag, span, most, with_beyond) for dag in reports)
    if key_value is None:
        others = set(metadata.listed_dags() if dag_ids is None else dag_ids) - failures.keys()
        yield from _of_stock_dags(others - {one.dag_id for one in batch.copies}, batch, span, most)


def time_in(span: Span, entry: ReportEntry) -> Instant:
    """A run that was moved away keeps the place of the time that it left."""
    due = entry.status.due
    return due if due is not None and span.start <= due <= span.end else entry.at


def _of_ours(dag: DagReport, span: Span, most: int, with_beyond: bool) -> DagAgenda:
    found, notes, beyond = dag.explain(*span, most), [], list[ReportEntry]()
    if with_beyond:
        beyond += dag.troubles_beyond(found) if found.more else ()
        beyond += dag.waiting_before(span.start, most) if span.start <= dag.now <= span.end else ()
    if count := sum(map(dag.snapshot.unreadable, dag.sources)):
        remedy = f"`airflow-timetables status {dag.dag_id}` lists the values to correct."
        notes.append(f"{counted(count, 'row')} of {dag.dag_id} cannot be read. {remedy}")
    notes += dag.failure_notes()
    return DagAgenda(dag.dag_id, dag.snapshot.description, found.entries, found.more, notes, dag, beyond)


def _of_stock_dags(dag_ids: Collection[str], batch: Batch, span: Span, most: int) -> Iterator[DagAgenda]:
    states, runs = metadata.dag_states(dag_ids), _stock_runs(dag_ids, span, most + 1)
    coming = {dag_id: one for dag_id, one in stock_dags.next_runs(dag_ids).items() if one.due <= span.end}
    for dag_id, load in stock_dags.loaders(coming):
        try:
            plan = list(_stock_plan(load(), coming[dag_id], states[dag_id], span, batch.now, most + 1))
        except Exception as error:
            yield _left_out(dag_id, metadata.load_failure(error))
            runs.pop(dag_id, None)
        else:
            made = {one.at for one in runs.get(dag_id, ())}
            runs.setdefault(dag_id, []).extend(one for one in plan if one.at not in made)
    for dag_id in runs.keys() & states.keys():
        yield DagAgenda(dag_id, states[dag_id].description, runs[dag_id][:most], len(runs[dag_id]) > most)


def _left_out(dag_id: str, why: str) -> DagAgenda:
    return DagAgenda(dag_id, notes=[f"{dag_id} is left out, because it cannot be loaded: {why}"])


def _stock_runs(dag_ids: Collection[str], span: Span, most: int) -> dict[str, list[ReportEntry]]:
    """Up to `most` for each DAG, failed ones first."""
    found: dict[str, list[ReportEntry]] = {}
    for dag_id, at, run_id, state in stock_dags.scheduled_runs(dag_ids, span, most):
        status = Status(cast(State, state), reasons.NONE, at, run_id)
        found.setdefault(dag_id, []).append(ReportEntry(at, status, in_airflow=True))
    return found


def _stock_plan(
    dag: stock_dags.StockDag, next_run: NextRun, state: DagState, span: Span, now: Instant, most: int
) -> Iterator[ReportEntry]:
    """What Airflow has not made a run for yet. Without catchup, it will pass over what is overdue."""
    halted = halt_of(state)
    first = span.start if dag.bounds.catchup else max(span.start, now if halted else min(now, next_run.due))
    times = (one.run_after for one in dag.runs_after(next_run, first))
    for at in islice(takewhile(lambda at: at <= span.end, times), most):
        reason = halted or (reasons.WAITING if at <= now else reasons.NONE)
        yield ReportEntry(at, Status("paused" if halted else "planned", reason, at))
