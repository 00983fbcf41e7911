from __future__ import annotations

from collections.abc import Mapping
from datetime import timedelta
from itertools import islice
from typing import Any, NamedTuple

from ..clock import now
from ..compat.sdk import AirflowFailException, AirflowSkipException, BaseOperator
from ..core.calendars.stages import Placement
from ..core.outcomes.outcome import Outcome
from ..core.planning.occurrences import Occurrence
from ..core.planning.replacements import PERIOD_REACH
from ..core.planning.schedule import Schedule
from ..core.time.instants import DAY, Instant, Span, to_datetime
from ..core.time.zones import local_day
from ..errors import SourceError
from ..record import SKIPPED_XCOM
from . import current
from .current import EventRow

# An edit can move a row of times within its day, and an nth business day within its year.
_SEARCHED = (0, DAY, PERIOD_REACH)


class _Cause(NamedTuple):
    without_labels: str
    """For the task's log."""
    in_full: str


class ConfirmEventOperator(BaseOperator):
    """As a DAG's first task: skips the run unless the tables still ask for it, and returns its rows.

    It fails, and so retries, while the database cannot answer. Manual and asset runs always pass.
    """

    ui_color = "#e3f2e1"

    def __init__(
        self, *, retries: int = 5, retry_delay: timedelta | float = timedelta(seconds=30), **kwargs: object
    ) -> None:
        super().__init__(retries=retries, retry_delay=retry_delay, **kwargs)

    def execute(self, context: Mapping[str, Any]) -> list[EventRow]:
        dag, dag_run = context["dag"], context["dag_run"]
        if outcomes := current.recorded_outcomes(dag, dag_run):
            due = outcomes[0].at
            times = [due, *(one.written for one in outcomes)]
            schedule = current.read_schedule(
                dag, Span(min(times), max(times)), current.renumbered(dag, dag_run)
            )
            found = {one: same for one in outcomes if (same := _as_written_now(schedule, one))}
            occurrences = list(found.values())
        elif (span := current.span_of(dag_run)) is None or not current.is_scheduled(dag_run):
            return current.own_row(dag_run)
        else:
            occurrences = current.occurrences_of(dag, span)
            due = min((one.at for one in occurrences if one.at <= now()), default=span.end)
        if reason := _why_not(occurrences, due):
            # The run will end as a success. This lets its status say that its work was not done.
            context["ti"].xcom_push(SKIPPED_XCOM, reason.in_full)
            when = to_datetime(due).isoformat()
            raise AirflowSkipException(f"The run for {when} is skipped: {reason.without_labels}.")
        if outcomes:
            return current.recorded_rows([one for one in found if _is_allowed(found[one])], dag_run)
        return current.rows_read_now(list(filter(_is_allowed, occurrences)), dag_run)


def _as_written_now(schedule: Schedule, outcome: Outcome) -> Occurrence | None:
    either = {outcome.key, outcome.alias} - {None}
    # Its time and conf come first, since a reload may have given its id to another row.
    for reach, keys in [(0, either - {outcome.key}), *((reach, either) for reach in _SEARCHED)]:
        span = Span(outcome.written - reach, outcome.written + reach)
        for one in schedule.series:
            if reach <= DAY or (one.whole.workdays and one.whole.recurs and not one.whole.source):
                for series in one.written_in(span):
                    for occurrence in islice(series.written_between(*span), 3000):
                        if keys & {occurrence.key, occurrence.alias}:
                            return _as_replaced(schedule, occurrence, outcome)
    return None


def _as_replaced(schedule: Schedule, occurrence: Occurrence, outcome: Outcome) -> Occurrence:
    """Deleting the row that has moved a run does not take the run back."""
    replaced = schedule.replacements.apply(occurrence)
    if replaced.replaced or not outcome.is_moved:
        return replaced
    return occurrence._replace(at=outcome.at, placement=Placement(outcome.at))


def _is_allowed(occurrence: Occurrence) -> bool:
    return occurrence.placement.due is not None and not occurrence.part.halted


def _why_not(occurrences: list[Occurrence], due: Instant) -> _Cause | None:
    """Raises where skipping would lose a run that is still asked for."""
    if not occurrences:
        gone = "nothing asks for it any more: its row is gone, moved or disabled"
        return _Cause(gone, gone)
    if any(one.placement.in_doubt for one in occurrences):
        raise SourceError(
            "The run cannot be confirmed: a holiday or blackout that could forbid it cannot be read. "
            "`airflow-timetables check` names the row."
        )
    if not (allowed := list(filter(_is_allowed, occurrences))):
        return _ruled_out(occurrences[0])
    first = min(allowed, key=lambda one: one.at)
    part = first.part
    is_barred = part.blackouts_between(due, due) or part.day_off(local_day(due, part.zone))
    if first.at > now() and (is_barred or first.moved_from is not None):
        cause = "A holiday or blackout" if is_barred else "An event row"
        raise AirflowFailException(
            f"{cause} has postponed the run for {to_datetime(due).isoformat()}, and it gets no "
            f"second one. Clear this run at {to_datetime(first.at).isoformat()} or later."
        )
    return None


def _ruled_out(one: Occurrence) -> _Cause:
    if one.part.halted:
        return _Cause(str(one.part.halted), str(one.part.halted))
    is_skipped = one.replaced and one.moved_from is None
    cause = "an event row that skips it" if is_skipped else "a day off or a blackout"
    return _Cause(f"it is now ruled out by {cause}", f"it is now ruled out: {one.placement.reason}")
