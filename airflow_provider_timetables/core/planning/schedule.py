"""What a timetable asks for, with no regard to what has run."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..rules.conf import Conf
from ..time.instants import LATEST, MINUTE, Instant, Span
from ..time.moments import Moments, merge
from .intervals import Intervals, SincePrevious
from .occurrences import AllSeries, Occurrence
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
    split: Callable[[], Sequence[AllSeries]]
    """Gives each part's series. Airflow's own questions are answered without them."""

    @cached_property
    def series(self) -> Sequence[AllSeries]:
        return self.split()

    @property
    def grace(self) -> int:
        return max(part.grace for part in self.parts)

    @property
    def displaces(self) -> bool:
        return any(part.displaces for part in self.parts)

    def next_run(self, last: Span | None, bounds: Bounds, now: Instant) -> Run | None:
        """For Airflow's calendar and forecasts. Runs are created by `decide`, which knows the record."""
        first = self.intervals.first_due(last, bounds.earliest)
        final = LATEST if bounds.latest is None else self.intervals.last_due(bounds.latest)
        clock = None if bounds.catchup else now
        dues = [due for part in self.parts if (due := part.next_due(first, final, clock)) is not None]
        return self.run_at(min(dues), last, bounds) if dues else None

    def run_at(self, due: Instant, last: Span | None, bounds: Bounds, conf: Conf | None = None) -> Run | None:
        """The run for one of the moments, or None where the DAG's dates or the run before rule it out."""
        intervals = self.intervals if conf is None else self.intervals_of(conf)
        if due < intervals.first_due(last, bounds.earliest):
            return None
        span = intervals.span(due, last, bounds.earliest)
        return None if bounds.latest is not None and span.start > bounds.latest else Run(due, span)

    def intervals_of(self, conf: Conf) -> Intervals:
        if not isinstance(self.intervals, SincePrevious):
            return self.intervals
        parts = [series.part for one in self.series for series in one.of(conf)]
        return SincePrevious(merge([part.planned for part in [p for p in parts if not p.halted] or parts]))

    def falling_due(self, first: Instant, last: Instant) -> Iterator[Occurrence]:
        """The occurrences whose outcomes fall due in that stretch, in order."""
        for span in self._stretches(first, last):
            found = [series.falling_due(*span) for one in self.series for series in one.due_in(span)]
            yield from heapq.merge(*found, key=lambda occurrence: occurrence.at)

    def written_between(self, first: Instant, last: Instant) -> Iterator[Occurrence]:
        for span in self._stretches(first, last):
            found = [series.written_between(*span) for one in self.series for series in one.written_in(span)]
            yield from heapq.merge(*found, key=lambda occurrence: occurrence.written)

    def written_for(self, first: Instant, last: Instant) -> Span:
        spans = [part.written_for(first, last) for part in self.parts]
        return Span(min(span.start for span in spans), max(span.end for span in spans))

    def versions(self) -> set[str]:
        """Those of all its recurring times."""
        return {version for one in self.series for version in one.versions()}

    @staticmethod
    def _stretches(first: Instant, last: Instant) -> Iterator[Span]:
        """Ever longer ones, so that taking a few occurrences builds few series and searches little."""
        length = MINUTE
        while first <= last:
            yield Span(first, min(first + length, last))
            first, length = first + length + 1, length * 4
