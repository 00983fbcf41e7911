"""The cells of the year and the month."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date

from ..compat import metadata
from ..core.rules.listed import ListedRule
from ..core.time.instants import EARLIEST, Day, days_from, to_date, weekday
from ..core.time.values import WEEKDAY_NAMES
from ..core.time.zones import day_span
from ..reports.dag import DagReport
from ..reports.entries import Entry, blackouts, days_off
from ..reports.labels import Labels
from ..reports.states import Status
from .dates import clock, long_date, month_days
from .day_counts import DayCounts, count_year


@dataclass
class Cell:
    date: date
    runs: DayCounts
    off: list[str]
    """Why it is no working day."""
    blackouts: list[str]
    before_history: bool
    """Whether a recurring schedule had not yet made a run. Its missed moments are then no cause for alarm."""
    time: str = ""
    """That of its only run."""
    label: str = ""

    @property
    def holiday(self) -> str:
        weekend = f"the weekend ({WEEKDAY_NAMES[self.date.weekday()]})"
        return "; ".join(reason for reason in self.off if reason != weekend)

    @property
    def summary(self) -> str:
        facts = [f"{self.runs.amount(state)} {state}" for state in self.runs.states]
        facts = (facts or ["no runs"]) if self.runs.complete else [*facts, "not checked in full"]
        facts += [f"day off: {reason}" for reason in self.off]
        facts += [f"blackout: {name}" for name in self.blackouts]
        return f"{long_date(self.date)}: {', '.join(facts)}"


@dataclass
class Grids:
    months: list[list[Cell]]
    weeks: list[list[Cell | None]]
    """Those of the chosen day's month, from Monday."""

    @property
    def cells(self) -> list[Cell]:
        return [cell for month in self.months for cell in month]


def grids_around(dag: DagReport, chosen: Day) -> Grids:
    months = [month_days(to_date(chosen).year, number) for number in range(1, 13)]
    month = months[to_date(chosen).month - 1]
    by_day = count_year(dag, days_from(months[0][0], months[-1][-1] + 1), month, chosen)
    parts, history_from = dag.schedule.parts, _start_of_history(dag)
    cells = {}
    for day, runs in by_day.items():
        periods = blackouts(parts, *day_span(day, dag.zone))
        names = dict.fromkeys(name for period in periods for name in period.labels or [period.name])
        cells[day] = Cell(to_date(day), runs, days_off(parts, day), list(names), day < history_from)
    # Labels come with the rows, and a crowded month has too many to read for the few that would fit.
    if all(by_day[day].complete for day in month):
        labels = dag.labels(day_span(month[0], dag.zone)[0], day_span(month[-1], dag.zone)[1])
        for day in month:
            _add_details(cells[day], labels, dag)
        for entry in labels.idle:
            if (day := dag.day_of(entry.at)) in month:
                by_day[day].counts[entry.verdict.state] += 1
    padded = [*[None] * weekday(month[0]), *(cells[day] for day in month), *[None] * (6 - weekday(month[-1]))]
    weeks = [padded[at : at + 7] for at in range(0, len(padded), 7)]
    return Grids([[cells[day] for day in days] for days in months], weeks)


def _start_of_history(dag: DagReport) -> Day:
    if any(isinstance(part.rule, ListedRule) for part in dag.snapshot.parts):
        return dag.day_of(EARLIEST)
    runs = metadata.runs_of(dag.dag_id, EARLIEST, EARLIEST)
    return dag.day_of(runs[0].span.end if runs else dag.now)


def _add_details(cell: Cell, labels: Labels, dag: DagReport) -> None:
    due = cell.runs.some_due
    if due is not None and cell.runs.counts.total() == 1:
        cell.time = clock(due, dag.zone)[:5]
        cell.label = "; ".join(labels.put_on(Entry(due, Status("planned", due=due))).labels)
