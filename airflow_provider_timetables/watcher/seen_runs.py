"""What the watcher remembers of a DAG's recent runs, so that no later edit makes one of them again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..core.planning.history import History, PastRun
from ..core.planning.schedule import Bounds, Schedule
from ..core.time.instants import MINUTE, SECOND, Instant

# The scheduler may still make a run from the old plan while the watcher corrects it.
HANDOVER = 5 * SECOND


class SeenRuns:
    """A run may be deleted from Airflow, and the blackout that deferred it from its table."""

    def __init__(self) -> None:
        self._runs: dict[Instant, PastRun] = {}
        self._moved: dict[Instant, PastRun] = {}
        self._replaced: list[tuple[Schedule, Instant]] = []

    def replaced(self, schedule: Schedule, now: Instant) -> None:
        """A run of this schedule may be seen only after the edit that has ended it."""
        self._replaced = [(old, until) for old, until in self._replaced if until > now - MINUTE]
        if schedule.displaces:
            self._replaced.append((schedule, now + HANDOVER))

    def note(self, runs: Iterable[PastRun], current: Sequence[Schedule], since: Instant) -> None:
        """What is older than `since` is forgotten."""
        known = self._runs
        self._runs = {date: run for date, run in known.items() if date >= since}
        self._moved = {origin: run for origin, run in self._moved.items() if run.span.end >= since}
        for run in runs:
            self._runs[run.logical_date] = run
            if run.automated and run.logical_date not in known:
                schedules = [*current, *(old for old, until in self._replaced if run.span.end <= until)]
                self._moved.update((origin, run) for s in schedules for origin in _origins(s, run, since))

    def history(self, schedule: Schedule, bounds: Bounds) -> History:
        return History(schedule, bounds, self._runs.values(), self._moved)


def _origins(schedule: Schedule, run: PastRun, since: Instant) -> Iterator[Instant]:
    """The moments that were moved to the run's time, back to the first that is older than `since`."""
    due = schedule.intervals.due_of(run.span)
    for part in schedule.parts:
        for origin in part.trace(due) if part.displaces and not part.halted else ():
            if origin != due:
                yield origin
            if origin < since:
                break
