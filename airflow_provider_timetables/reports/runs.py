"""Lists of runs: those to come, those that were missed, and how two lists differ. Pure."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Literal, NamedTuple

from ..core.planning.history import History
from ..core.planning.schedule import Run, Schedule
from ..core.time.instants import Instant
from ..core.time.zones import local_day
from .entries import entries
from .states import Judge

# Enough for an hourly schedule's year.
MOST_COMPARED = 10_000


def coming_runs(history: History, now: Instant, watched: bool) -> Iterator[Run]:
    """In the order in which Airflow will make them. May be endless."""
    if watched:
        yield from history.passed_over(now)
    run = history.following(now)
    while run:
        if history.owed(run.due):
            yield run
        run = history.schedule.next_run(run.span, history.bounds, now)


def missed_runs(judge: Judge, first: Instant, last: Instant) -> list[Run]:
    """The runs that would make up for the moments that were missed, oldest first."""
    history = judge.history
    verdicts = [entry.verdict for entry in entries(judge, first, min(last, judge.now))]
    dues = {v.due for v in verdicts if v.state == "missed"} - {v.due for v in verdicts if v.run_id}
    # Airflow plans on from its latest run, so one made past a run that is still to come would skip that.
    following = history.following(judge.now)
    limit = min(following.due, judge.now) if following else judge.now
    return [run for due in sorted(filter(None, dues)) if due <= limit and (run := history.owed(due))]


class Change(NamedTuple):
    kind: Literal["added", "removed", "moved", "interval"]
    old: Run | None
    new: Run | None

    @property
    def run(self) -> Run:
        run = self.new or self.old
        assert run is not None
        return run

    @property
    def moved_from(self) -> Instant | None:
        return self.old.due if self.old and self.kind == "moved" else None


class Comparison(NamedTuple):
    changes: list[Change]
    unchanged: int
    until: Instant
    """How far the runs were compared."""


def compare(
    old: tuple[Schedule, Iterable[Run]], new: tuple[Schedule, Iterable[Run]], until: Instant
) -> Comparison:
    """A run that keeps the moment it was written for, or else its local day, has moved."""
    lists = [
        list(islice(takewhile(lambda run: run.due <= until, runs), MOST_COMPARED)) for _, runs in (old, new)
    ]
    until = min([until, *(runs[-1].due for runs in lists if len(runs) == MOST_COMPARED)])
    before, after = ({run.due: run for run in runs if run.due <= until} for runs in lists)

    shared = before.keys() & after.keys()
    changes = [Change("interval", before[due], after[due]) for due in shared if before[due] != after[due]]
    unchanged = len(shared) - len(changes)
    removed, added = ([run for due, run in runs.items() if due not in shared] for runs in (before, after))
    zone = new[0].parts[0].zone
    for keys in ((_origin(old[0]), _origin(new[0])), (lambda run: local_day(run.due, zone),) * 2):
        moves, removed, added = _pair(removed, added, *keys)
        changes += moves
    changes += [Change("removed", run, None) for run in removed] + [
        Change("added", None, run) for run in added
    ]
    return Comparison(sorted(changes, key=lambda change: change.run.due), unchanged, until)


def _origin(schedule: Schedule) -> Callable[[Run], Hashable]:
    return lambda run: next((at for part in schedule.parts for at in part.origins(run.due)), run.due)


def _pair(
    removed: Sequence[Run],
    added: Sequence[Run],
    old_key: Callable[[Run], Hashable],
    new_key: Callable[[Run], Hashable],
) -> tuple[list[Change], list[Run], list[Run]]:
    waiting: dict[Hashable, deque[Run]] = defaultdict(deque)
    for run in removed:
        waiting[old_key(run)].append(run)
    moves, unpaired = [], []
    for run in added:
        if partners := waiting[new_key(run)]:
            moves.append(Change("moved", partners.popleft(), run))
        else:
            unpaired.append(run)
    return moves, sorted(run for runs in waiting.values() for run in runs), unpaired
