"""Asking the scheduler for the runs of past days, and taking that back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import islice
from typing import NamedTuple

from ..core.outcomes.backfill import without_a_run
from ..core.outcomes.timeline import Timeline
from ..core.outcomes.waits import Wait
from ..core.planning.occurrences import Occurrence
from ..core.time.instants import DAY, EARLIEST, LATEST, Day, Span
from ..core.time.zones import day_span, local_day
from ..errors import InvalidValue, TimetablesError
from ..record import backfill
from ..reports.dag import DagReport
from .dag_edits import OpenReport, ReportEdit, require_answers
from .pipeline import Plan

MOST_RUNS = 20_000


class DayRange(NamedTuple):
    """Both are included. A day is that of each run's own zone."""

    first: Day
    last: Day

    def around(self, dag: DagReport) -> Span:
        """Zones are up to 26 hours apart."""
        first, last = day_span(self.first, dag.zone)[0], day_span(self.last, dag.zone)[1]
        return Span(max(first - 2 * DAY, EARLIEST), min(last + 2 * DAY, LATEST))


class BackfillRuns(NamedTuple):
    timeline: Timeline
    occurrences: list[Occurrence]
    asked: int = 0
    """Once written: how many of them nobody had started meanwhile."""


@dataclass(frozen=True)
class Backfill(ReportEdit[BackfillRuns]):
    """Of the report's series, if it has one. The waits are written together with the audit entry."""

    days: DayRange

    def plan(self, opened: OpenReport) -> Plan[BackfillRuns]:
        dag, days = opened.dag, self.days
        if not dag.state.active:
            raise TimetablesError(f"Cannot backfill {dag.dag_id}: {dag.halted}. Repair the file first.")
        first, last = days.around(dag)
        first = max(first, dag.stored.bounds.earliest or first, dag.record.progress.cleaned_until)
        due = Span(first, max(first, min(last, dag.now)))
        timeline = dag.in_full(*due)[0]
        require_answers(dag, "No run was asked for.")
        older = dag.older_runs(due) if first < dag.record.progress.deployed_at else {}
        found = (
            one
            for one, *_ in without_a_run(timeline, due, dag.series)
            if days.first <= local_day(one.at, one.part.zone) <= days.last and one.written not in older
        )
        if len(wanted := list(islice(found, MOST_RUNS + 1))) > MOST_RUNS:
            raise InvalidValue(
                f"Those days lack more than {MOST_RUNS:,} runs, which is the most for one backfill. "
                "Ask for fewer days" + (", or give --key." if dag.key and not dag.series else ".")
            )
        return Plan(BackfillRuns(timeline, wanted))

    def replan(self, opened: OpenReport, shown: Plan[BackfillRuns]) -> Plan[BackfillRuns]:
        plan, confirmed = self.plan(opened), {(one.at, one.conf) for one in shown.effect.occurrences}
        kept = [one for one in plan.effect.occurrences if (one.at, one.conf) in confirmed]
        return replace(plan, effect=plan.effect._replace(occurrences=kept))

    def write(self, opened: OpenReport, plan: Plan[BackfillRuns]) -> BackfillRuns:
        assert opened.writer is not None
        timeline, wanted, _ = plan.effect
        return BackfillRuns(
            timeline, wanted, backfill.ask(opened.dag.dag_id, timeline, wanted, opened.writer)
        )


@dataclass(frozen=True)
class CancelBackfill(ReportEdit[list[Wait]]):
    """Runs that have been created stay."""

    days: DayRange | None

    def plan(self, opened: OpenReport) -> Plan[list[Wait]]:
        dag, days = opened.dag, self.days

        def is_meant(one: Wait) -> bool:
            if one.kind != "backfill" or dag.key_value not in (None, one.key_value):
                return False
            return days is None or days.first <= local_day(one.at, _zone_of(dag, one)) <= days.last

        return Plan(sorted(filter(is_meant, dag.record.waits), key=lambda one: (one.at, one.key)))

    def replan(self, opened: OpenReport, shown: Plan[list[Wait]]) -> Plan[list[Wait]]:
        return shown

    def write(self, opened: OpenReport, plan: Plan[list[Wait]]) -> list[Wait]:
        assert opened.writer is not None
        return backfill.cancel(opened.dag.dag_id, plan.effect, opened.dag.now, opened.writer)


def _zone_of(dag: DagReport, wait: Wait) -> tzinfo:
    series = dag.schedule.by_series_key.get(wait.series)
    parts = () if series is None else dag.schedule.series_of(series)
    return next((one.part.zone for one in parts if wait.written in one.written), dag.zone)
