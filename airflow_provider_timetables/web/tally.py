"""A year of a schedule as counts by day and state, at a cost that does not grow with its density.

The database counts the runs, all of them. Moments without a run need a verdict each, so a day gets a limit.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from ..compat import run_counts
from ..core.planning.intervals import Intervals, SincePrevious, Span, Trailing
from ..core.time.instants import Day, Instant, days_from
from ..core.time.zones import day_span
from ..reports.dag import DISPLACEMENT, DagReport
from ..reports.entries import entries
from .budget import Budget

# Enough for a run every hour, every five minutes and every half minute, on a day of 25 hours.
YEAR_LIMIT = 25
MONTH_LIMIT = 300
DAY_LIMIT = 3000
MOST_RUNS = 10_000

AUTOMATED = ("scheduled", "backfill")
BY_URGENCY = (
    *("failed", "missed", "invalid", "running", "queued", "success", "planned", "paused"),
    *("covered", "moved", "excluded", "disabled"),
)


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    complete: bool = False
    """If not, there may be more moments without a run than were counted."""
    judged: set[str] = field(default_factory=set)
    """The states whose counts come from verdicts."""
    some_due: Instant | None = None
    """The time of one of its moments."""

    @property
    def states(self) -> list[str]:
        return [state for state in BY_URGENCY if self.counts[state]]

    @property
    def mark(self) -> str:
        """The one state that stands for the day."""
        return next(iter(self.states), "" if self.complete else "unchecked")

    def add(self, state: str) -> None:
        self.counts[state] += 1
        self.judged.add(state)

    def amount(self, state: str) -> str:
        return f"{self.counts[state]:,}{'+' if state in self.judged and not self.complete else ''}"


def tally_year(dag: DagReport, year: Sequence[Day], month: Sequence[Day], chosen: Day) -> dict[Day, Tally]:
    tallies = {day: Tally() for day in year}
    for day, state, count in _count_runs(dag, year):
        tallies[day].counts[state] += count
    limits = dict.fromkeys(year, YEAR_LIMIT) | dict.fromkeys(month, MONTH_LIMIT) | {chosen: DAY_LIMIT}
    budget = Budget()
    # From the chosen day outwards, in case the budget runs out.
    for days in sorted(_stretches(tallies, year, month, chosen), key=lambda days: chosen not in days):
        nearest_first = sorted(days, key=lambda day: (day not in month, abs(day - chosen)))
        _add_verdicts(tallies, dag, {day: limits[day] for day in nearest_first}, budget)
    return tallies


def _stretches(
    tallies: dict[Day, Tally], year: Sequence[Day], month: Sequence[Day], chosen: Day
) -> list[Sequence[Day]]:
    """The days to judge. A judge loads every run of its stretch, so a year that is full of runs has gaps."""

    def is_light(days: Sequence[Day]) -> bool:
        return sum(tallies[day].counts.total() for day in days) <= MOST_RUNS

    if is_light(year):
        return [year]
    shown = month if is_light(month) else [chosen]
    with_runs = [day for day in year if tallies[day].counts]
    wanted = [day for day in year if day in shown or not with_runs[0] <= day <= with_runs[-1]]
    adjoining = [list(group) for _, group in groupby(wanted, key=lambda day: day - wanted.index(day))]
    return [days_from(days[0], days[-1] + 1) for days in adjoining]


def runs_between(dag: DagReport, first: Instant, last: Instant) -> list[tuple[Instant, str, str, str]]:
    """Time, id, type and state of the first runs that were due in that stretch."""
    intervals = dag.schedule.intervals
    margin = 0 if _ends_when_due(intervals) else DISPLACEMENT
    runs = [
        (intervals.due_of(Span(at, at)) if run_type in AUTOMATED else at, run_id, run_type, state)
        for at, run_id, run_type, state in run_counts.runs_due(
            dag.dag_id, first - margin, last + margin, DAY_LIMIT
        )
    ]
    return [run for run in runs if first <= run[0] <= last]


def _ends_when_due(intervals: Intervals) -> bool:
    """A fiscal period's run may be rolled to another day than that on which the period ends."""
    return isinstance(intervals, Trailing | SincePrevious)


def _count_runs(dag: DagReport, year: Sequence[Day]) -> list[tuple[Day, str, int]]:
    edges = [day_span(day, dag.zone)[0] for day in [*year, year[-1] + 1]]
    if _ends_when_due(dag.schedule.intervals):
        return [
            (year[index], state, count) for index, state, count in run_counts.count_runs(dag.dag_id, edges)
        ]
    return [(dag.day_of(at), state, 1) for at, _, _, state in runs_between(dag, edges[0], edges[-1] - 1)]


def _add_verdicts(tallies: dict[Day, Tally], dag: DagReport, limits: dict[Day, int], budget: Budget) -> None:
    """A moment counts on the day on which it runs. Where that is another day, its own has it as "moved"."""
    spans = {day: day_span(day, dag.zone) for day in limits}
    judge = dag.judge(spans[min(spans)][0], spans[max(spans)][1])
    seen: set[Instant] = set()

    def count(day: Day, due: Instant, state: str) -> None:
        if day in limits and due not in seen:
            seen.add(due)
            tallies[day].some_due = due
            if not judge.history.run_of(due):
                tallies[day].add(state)

    for day, (first, last) in spans.items():
        if budget.spent:
            return
        written, tallies[day].complete = budget.take(entries(judge, first, last), limits[day])
        for at, verdict, _ in written:
            if verdict.due is None:
                count(day, at, verdict.state)
            elif first <= verdict.due <= last:
                count(day, verdict.due, verdict.state)
            else:
                tallies[day].add("moved")
                count(dag.day_of(verdict.due), verdict.due, verdict.state)
    if any(part.displaces for part in dag.schedule.parts):
        # Moments also arrive from outside the stretch, and from beyond a crowded day's limit.
        for day in [day for day in spans if tallies[day].complete]:
            unseen = (due for due in dag.schedule.moments.between(*spans[day]) if due not in seen)
            arrived, tallies[day].complete = budget.take(
                ((due, judge.of_due(due)) for due in unseen), limits[day]
            )
            for due, verdict in arrived:
                count(day, due, verdict.state)
