"""Which run comes next: the one answer that the scheduler, the watcher and every report share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from ..time.instants import LATEST, Instant, Span
from ..time.moments import Moments
from .intervals import Intervals
from .later_edits import was_postponed, was_recounted
from .part import Part


class Bounds(NamedTuple):
    """What a DAG allows: logical dates from `earliest` to `latest`, both included."""

    earliest: Instant | None = None
    latest: Instant | None = None
    catchup: bool = True


class Run(NamedTuple):
    due: Instant
    span: Span


@dataclass(frozen=True)
class Schedule:
    parts: Sequence[Part]
    moments: Moments[Instant]
    """The moments of all parts."""
    intervals: Intervals

    @property
    def grace(self) -> int:
        return max(part.grace for part in self.parts)

    @property
    def displaces(self) -> bool:
        return any(part.displaces for part in self.parts)

    def next_run(self, last: Span | None, bounds: Bounds, now: Instant) -> Run | None:
        first = self.intervals.first_due(last, bounds.earliest)
        final = LATEST if bounds.latest is None else self.intervals.last_due(bounds.latest)
        clock = None if bounds.catchup else now
        dues = []
        for part in self.parts:
            due = part.next_due(first, final, clock)
            while due is not None and last is not None and self.has_run(part, due, last):
                due = part.next_due(due + 1, final, clock)
            if due is not None:
                dues.append(due)
        return self.run_at(min(dues), last, bounds) if dues else None

    def has_run(self, part: Part, due: Instant, last: Span) -> bool:
        """Whether `due` only repeats an earlier run, which a holiday or blackout has postponed since."""
        ran = last.end
        if was_postponed(part, ran, due):
            # The run may have been another part's, and then this part's is still owed.
            is_own = len(self.parts) == 1 or ran in part.nominal or ran == part.moved_from(due)
        else:
            is_own = was_recounted(part, ran, due)
        return is_own and ran not in self.moments

    def postponed_to(self, run: Span) -> Instant | None:
        """Where the run's moment lies now, if it has been postponed and gets no other run there."""
        repeats = (
            due
            for part in self.parts
            for due in takewhile(
                partial(self.has_run, part, last=run), part.moments.between(run.end + 1, LATEST)
            )
        )
        return max(repeats, default=None)

    def run_at(self, due: Instant, last: Span | None, bounds: Bounds) -> Run | None:
        """The run for one of the moments, or None where the DAG's dates or the run before rule it out."""
        if due < self.intervals.first_due(last, bounds.earliest):
            return None
        span = self.intervals.span(due, last, bounds.earliest)
        return None if bounds.latest is not None and span.start > bounds.latest else Run(due, span)

    def runs(self, last: Span | None, bounds: Bounds, now: Instant) -> Iterator[Run]:
        """Every run to come, in order."""
        while run := self.next_run(last, bounds, now):
            yield run
            last = run.span
