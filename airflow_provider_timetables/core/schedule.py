"""Which run comes next: the one answer that the scheduler, the watcher and every report share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .instants import LATEST, Instant
from .intervals import Intervals, Span
from .moments import Moments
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
    moments: Moments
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
        """Whether `due` only repeats a run that a later holiday or blackout has since postponed."""
        postponed = part.fate(last.end).due if part.displaces else None
        if postponed is None or postponed < due:
            return False
        origin = part.moved_from(due)
        if origin is None or origin > last.end:
            return False
        # The last run may have been another part's, and then this part's is still owed.
        is_own = origin == last.end or last.end in part.nominal
        return len(self.parts) == 1 or (is_own and last.end not in self.moments)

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
