"""A schedule held against the runs that exist: what is still owed, and what comes next."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ..time.instants import Instant, Span
from .later_edits import places_on_holidays
from .part import Part
from .schedule import Bounds, Run, Schedule


class PastRun(NamedTuple):
    run_id: str
    logical_date: Instant
    span: Span
    automated: bool
    """Scheduled or backfilled. Airflow plans on from these alone."""
    state: str


class History:
    """`runs` must hold every run of the time in question, and the last automated one before it.

    `moved` has runs that are known to have been rolled or deferred, by each of their moments as written.
    """

    def __init__(
        self,
        schedule: Schedule,
        bounds: Bounds,
        runs: Iterable[PastRun],
        moved: Mapping[Instant, PastRun] | None = None,
    ) -> None:
        self._moved = moved
        self.schedule = schedule
        self.bounds = bounds
        self._by_date = {run.logical_date: run for run in runs}
        automated = [run for run in self._by_date.values() if run.automated]
        self.last = max(automated, key=lambda run: run.logical_date, default=None)
        self._by_due = {schedule.intervals.due_of(run.span): run for run in automated}
        self._dues = sorted(self._by_due)
        # For each run, the one whose interval reaches furthest back among it and those after it.
        self._widest_from = [self._by_due[due] for due in self._dues]
        for at in reversed(range(len(self._dues) - 1)):
            self._widest_from[at] = min(self._widest_from[at : at + 2], key=lambda run: run.span.start)

    def run_of(self, due: Instant) -> PastRun | None:
        """The run that was made for this moment."""
        return self._by_due.get(due)

    def covering(self, due: Instant) -> PastRun | None:
        """Another run that stands for this moment: its interval holds it, or it took its logical date."""
        if run := self._holding(due) or self._ran_elsewhere(due):
            return run
        wanted = self._run_in_place(due)
        return self._by_date.get(wanted.span.start) if wanted and not self.owed(due) else None

    def owed(self, due: Instant) -> Run | None:
        """The run to make for this moment, lateness apart. None if it has one or cannot have one."""
        if self.run_of(due) or self._holding(due) or self._ran_elsewhere(due):
            return None
        run = self._run_in_place(due)
        while run and (taken := self._by_date.get(run.span.start)):
            run = self.schedule.run_at(due, _claim(taken), self.bounds)
        return run

    def passed_over(self, now: Instant) -> Iterator[Run]:
        """Runs behind the last one that are still inside grace. Airflow never looks back for these."""
        if not self._dues:
            return
        parts = [part for part in self.schedule.parts if part.makes_up_all or self.bounds.catchup]
        end = min(now, self._dues[-1])
        dues = sorted({due for part in parts for due in part.moments.between(now - part.grace, end)})
        yield from filter(None, map(self.owed, dues))

    def following(self, now: Instant) -> Run | None:
        """The run after the last one."""
        run = self.schedule.next_run(self.last.span if self.last else None, self.bounds, now)
        while run and (taken := self._by_date.get(run.span.start)):
            run = self.schedule.next_run(_claim(taken), self.bounds, now)
        return run

    def _holding(self, due: Instant) -> PastRun | None:
        later = bisect_left(self._dues, due)
        run = self._widest_from[later] if later < len(self._dues) else None
        return run if run and run.span.start < due <= run.span.end else None

    def _ran_elsewhere(self, due: Instant) -> PastRun | None:
        """The run that this moment had before a holiday or blackout was edited."""
        if not any(part.displaces or part.workdays for part in self.schedule.parts):
            return None
        runs = [self._run_of_part(part, due) for part in self.schedule.parts if due in part.moments]
        return runs[0] if runs and all(runs) else None

    def _run_of_part(self, part: Part, due: Instant) -> PastRun | None:
        if self._moved and (run := self._moved.get(next(part.trace(due), due))):
            return run
        places = places_on_holidays(part, due)
        for place in places:
            if place > due and place not in self.schedule.moments and (run := self.run_of(place)):
                return run
        first = min([part.moved_from(due) or due, *places])
        earlier = self._dues[bisect_left(self._dues, first) : bisect_left(self._dues, due)]
        runs = map(self._by_due.__getitem__, earlier)
        return next((run for run in runs if self.schedule.has_run(part, due, run.span)), None)

    def _run_in_place(self, due: Instant) -> Run | None:
        earlier = bisect_left(self._dues, due)
        before = self._by_due[self._dues[earlier - 1]].span if earlier else None
        return self.schedule.run_at(due, before, self.bounds)


def _claim(run: PastRun) -> Span:
    """What a run takes from the schedule. A manual run's interval may lie before its logical date."""
    return run.span if run.span.start == run.logical_date else Span(run.logical_date, run.logical_date)
