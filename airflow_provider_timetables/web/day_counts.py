"""A year of a schedule as counts by day and state, at a cost that does not grow with its density.

The database counts the runs, all of them. Moments without a run need a status each, so a day gets a limit.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from time import thread_time

from ..core.outcomes.timeline import Timeline
from ..core.planning.occurrences import Occurrence
from ..core.reasons import IN_DOUBT, NOT_YET_SEEN
from ..core.time.instants import Day, Span, days_from
from ..core.time.zones import day_span
from ..record.recorded_runs import count_misses, count_runs_between
from ..reports.dag import DagReport
from ..reports.entries import ReportEntry, entries, occurrences_in
from ..reports.rules import rule_rows

# Enough for a run every hour, every five minutes and every half minute, on a day of 25 hours.
YEAR_LIMIT = 25
MONTH_LIMIT = 300
DAY_LIMIT = 3000
# With more rules than these, a verdict for a whole year of each takes too long.
MANY_RULES = 200
MANY_RULES_LIMIT = 100
MOST_RUNS = 10_000
MOST_OCCURRENCES = 25_000
# For one request, of its thread's own time, so that a busy server or a slow database cuts no answer short.
CPU_SECONDS = 2.0

EARLIER = "before deployment"
ON_HOLD = "on hold"
BY_URGENCY = (
    *("failed", "missed", "invalid", ON_HOLD, "running", "queued", "skipped", "success", "planned", "paused"),
    *("covered", "moved", "excluded", "disabled", EARLIER),
)


@dataclass
class DayCounts:
    counts: Counter[str] = field(default_factory=Counter)
    complete: bool = False
    """If not, there may be more moments without a run than were counted."""
    limited: set[str] = field(default_factory=set)
    """The states that were counted moment by moment, and so only up to the day's limit."""
    only: ReportEntry | None = None
    """One of its moments, with the time at which it runs."""

    @property
    def states(self) -> list[str]:
        return [state for state in BY_URGENCY if self.counts[state]]

    @property
    def mark(self) -> str:
        """The one state that stands for the day."""
        return next(iter(self.states), "" if self.complete else "unchecked")

    def add(self, state: str) -> None:
        self.counts[state] += 1
        self.limited.add(state)

    def amount(self, state: str) -> str:
        return f"{self.counts[state]:,}{'+' if state in self.limited and not self.complete else ''}"


def has_many_rules(dag: DagReport) -> bool:
    return dag.rule is None and len(rule_rows(dag.snapshot)) > MANY_RULES


def shown_state(dag: DagReport, entry: ReportEntry) -> str:
    """What lies before the DAG's deployment is no miss, and what an unreadable row holds up is no pause."""
    state, reason, due, _ = entry.status
    if state == "paused" and reason.is_a(IN_DOUBT):
        return ON_HOLD
    is_earlier = (
        state == "missed" and (due or entry.at) + dag.schedule.grace < dag.record.progress.deployed_at
    )
    return EARLIER if is_earlier else state


def count_year(
    dag: DagReport, timeline: Timeline, year: Sequence[Day], month: Sequence[Day], chosen: Day
) -> dict[Day, DayCounts]:
    by_day = {day: DayCounts() for day in year}
    edges = [day_span(day, dag.zone).start for day in [*year, year[-1] + 1]]
    totals = Counter[Day]()
    for index, state, count in count_runs_between(dag.dag_id, edges):
        totals[year[index]] += count
        # The database counts all of a DAG's runs, and cannot count one rule's.
        if dag.rule is None:
            by_day[year[index]].counts[state] += count
    limits = dict.fromkeys(year, YEAR_LIMIT) | dict.fromkeys(month, MONTH_LIMIT) | {chosen: DAY_LIMIT}
    deadline = thread_time() + CPU_SECONDS
    if has_many_rules(dag):
        ranges, limits = list[Sequence[Day]]([[chosen]]), {chosen: MANY_RULES_LIMIT}
    else:
        ranges = _ranges(totals, year, month, chosen)
    # From the chosen day outwards, in case time runs out.
    for days in sorted(ranges, key=lambda days: chosen not in days):
        nearest_first = sorted(days, key=lambda day: (day not in month, abs(day - chosen)))
        # A timeline loads all runs between the moments that it is asked about, so each range has its own.
        own = {day: limits[day] for day in nearest_first}
        _add_moments(by_day, dag, replace(timeline), own, deadline)
    if dag.rule is not None and (others := sorted(set(year).difference(*ranges))):
        _add_recorded(by_day, dag, timeline, others)
    # A day that was not checked in full must not hide a miss that is on record.
    for index, count in count_misses(dag.dag_id, edges) if dag.rule is None else ():
        if not (counted := by_day[year[index]]).complete:
            counted.counts["missed"] = max(counted.counts["missed"], count)
    return by_day


def _ranges(
    totals: Counter[Day], year: Sequence[Day], month: Sequence[Day], chosen: Day
) -> list[Sequence[Day]]:
    """The days to look at. Every run of a stretch is loaded, so a year that is full of runs has gaps."""

    def has_few_runs(days: Sequence[Day]) -> bool:
        return sum(totals[day] for day in days) <= MOST_RUNS

    if has_few_runs(year):
        return [year]
    shown = month if has_few_runs(month) else [chosen]
    with_runs = [day for day in year if totals[day]]
    wanted = [day for day in year if day in shown or not with_runs[0] <= day <= with_runs[-1]]
    adjoining = [list(group) for _, group in groupby(wanted, key=lambda day: day - wanted.index(day))]
    return [days_from(days[0], days[-1] + 1) for days in adjoining]


def _add_recorded(
    by_day: dict[Day, DayCounts], dag: DagReport, timeline: Timeline, days: Sequence[Day]
) -> None:
    """One rule's outcomes, on days that have too many runs of other rules for verdicts."""
    span = Span(day_span(days[0], dag.zone).start, day_span(days[-1], dag.zone).end)
    found, wanted = entries(timeline, (), span, MOST_RUNS), set(days)
    reached = dag.day_of(found[-1].at if len(found) >= MOST_RUNS else dag.now)
    for entry in found:
        if (day := dag.day_of(due := entry.status.due or entry.at)) in wanted:
            by_day[day].only = entry._replace(at=due)
            by_day[day].add(entry.status.state)
    for day in days:
        by_day[day].complete = day < reached


def _add_moments(
    by_day: dict[Day, DayCounts], dag: DagReport, timeline: Timeline, limits: dict[Day, int], deadline: float
) -> None:
    """A moment counts on the day on which it runs. Where that is another day, its own has it as "moved"."""
    spans = {day: day_span(day, dag.zone) for day in limits}
    occurrences: list[Occurrence] = []
    for day, (first, last) in spans.items():
        if thread_time() >= deadline or len(occurrences) > MOST_OCCURRENCES:
            break
        found, by_day[day].complete = occurrences_in(timeline.schedule, first, last, limits[day])
        occurrences += found
    whole, seen = Span(spans[min(spans)].start, spans[max(spans)].end), set()
    in_order = sorted({one.key: one for one in occurrences}.values(), key=lambda one: one.at)
    for entry in dag.with_older_runs(entries(timeline, in_order, whole, MOST_RUNS)):
        if entry.status.reason.is_a(NOT_YET_SEEN):
            # It was not in the schedule on that day.
            continue
        due = entry.at if entry.status.due is None else entry.status.due
        day, own_day = dag.day_of(due), dag.day_of(entry.at)
        if day != own_day and own_day in limits:
            by_day[own_day].add("moved")
        if day in limits and (run := (due, entry.conf_key, entry.status.state)) not in seen:
            seen.add(run)
            by_day[day].only = entry._replace(at=due)
            if not entry.in_airflow or dag.rule is not None:
                by_day[day].add(shown_state(dag, entry))
