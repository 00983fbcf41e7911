"""A year of a schedule as counts by day and state, at a cost that does not grow with its density.

The database counts the runs, all of them. Moments without a run need a verdict each, so a day gets a limit.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby, islice

from ..compat import metadata
from ..core.instants import DAY, Day, Instant
from ..core.intervals import Intervals, SincePrevious, Span, Trailing
from ..insight.dag import DagInsight
from ..insight.entries import day_span, entries
from ..insight.verdicts import RAN, Judge

# Enough for a run every hour, every five minutes and every half minute, on a day of 25 hours.
YEAR_LIMIT = 25
MONTH_LIMIT = 300
DAY_LIMIT = 3000
_LONGEST_ROLL = 60 * DAY

AUTOMATED = ("scheduled", "backfill")
BY_URGENCY = (
    *("failed", "missed", "invalid", "running", "queued", "success", "planned", "paused"),
    *("covered", "moved", "excluded", "disabled"),
)


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    complete: bool = True
    """If not, there may be more moments without a run than were counted."""
    first_due: Instant | None = None

    @property
    def states(self) -> list[str]:
        return [state for state in BY_URGENCY if self.counts[state]]

    def amount(self, state: str) -> str:
        return f"{self.counts[state]:,}{'' if self.complete or state in RAN else '+'}"


def tally_year(dag: DagInsight, year: range, month: range, chosen: Day) -> dict[Day, Tally]:
    tallies = {day: Tally() for day in year}
    for day, state, count in _count_runs(dag, year):
        tallies[day].counts[state] += count
    limits = {day: DAY_LIMIT if day == chosen else MONTH_LIMIT if day in month else YEAR_LIMIT for day in year}
    # A judge loads every run of its stretch, so days that are full of runs are left out of all stretches.
    for day, tally in tallies.items():
        tally.complete = tally.counts.total() <= limits[day]
    for judged, group in groupby(year, key=lambda day: tallies[day].complete):
        if judged:
            spans = {day: day_span(day, dag.zone) for day in group}
            judge = dag.judge(spans[min(spans)][0], spans[max(spans)][1])
            for day, span in spans.items():
                _add_verdicts(tallies[day], judge, *span, limits[day])
    return tallies


def runs_between(dag: DagInsight, first: Instant, last: Instant) -> list[tuple[Instant, str, str, str]]:
    """Time, id, type and state of the first runs that were due in that stretch."""
    intervals = dag.schedule.intervals
    margin = 0 if _ends_when_due(intervals) else _LONGEST_ROLL
    runs = [
        (intervals.due_of(Span(at, at)) if run_type in AUTOMATED else at, run_id, run_type, state)
        for at, run_id, run_type, state in metadata.runs_due(dag.dag_id, first - margin, last + margin, DAY_LIMIT)
    ]
    return [run for run in runs if first <= run[0] <= last]


def _ends_when_due(intervals: Intervals) -> bool:
    """A fiscal period's run may be rolled to another day than that on which the period ends."""
    return isinstance(intervals, Trailing | SincePrevious)


def _count_runs(dag: DagInsight, year: range) -> list[tuple[Day, str, int]]:
    edges = [day_span(day, dag.zone)[0] for day in range(year.start, year.stop + 1)]
    if _ends_when_due(dag.schedule.intervals):
        return [(year[index], state, count) for index, state, count in metadata.count_runs(dag.dag_id, edges)]
    return [(dag.day_of(at), state, 1) for at, _, _, state in runs_between(dag, edges[0], edges[-1] - 1)]


def _add_verdicts(tally: Tally, judge: Judge, first: Instant, last: Instant, limit: int) -> None:
    schedule = judge.history.schedule
    dues = list(islice(schedule.moments.between(first, last), limit + 1))
    tally.first_due = dues[0] if dues else None
    tally.complete = len(dues) <= limit
    tally.counts.update(state for due in dues[:limit] if (state := judge.of_due(due).state) not in RAN)
    if all(part.moments is part.nominal for part in schedule.parts):
        return
    written = list(islice(entries(judge, first, last), limit + 1))
    tally.complete &= len(written) <= limit
    counted = set(dues)
    for entry in written[:limit]:
        due = entry.verdict.due
        if due is None and entry.at not in counted:
            tally.counts["excluded"] += 1
        elif due is not None and not first <= due <= last:
            tally.counts["moved"] += 1
