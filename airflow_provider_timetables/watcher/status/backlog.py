"""The periods whose status is still to be written for one DAG id, handed out in steps."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from ...core.time.instants import DAY, EARLIEST, HOUR, LATEST, Instant, Span

STEP_ROWS = 1000
MOST_URGENT_ROWS = 3000
# The past counts as so much further away than the future.
PAST_WEIGHT = 4


class BacklogStep(NamedTuple):
    span: Span
    outside: bool = False
    """Whether it is for the rows whose time is not in `span`, or that have none."""

    @property
    def window(self) -> Span | None:
        """The times to which a query can be narrowed."""
        return None if self.outside else self.span

    def has(self, at: Instant | None) -> bool:
        return (at is not None and self.span.start <= at <= self.span.end) != self.outside

    def is_near(self, value: int) -> bool:
        """For a time whose zone is not known."""
        return self.outside or self.span.start - DAY <= value <= self.span.end + DAY

    def spans(self) -> list[Span]:
        return _without([Span(EARLIEST, LATEST)], self.span) if self.outside else [self.span]


# No time lies in this span, so every row is outside it.
ALL_ROWS = BacklogStep(Span(LATEST, EARLIEST), outside=True)


class Backlog:
    def __init__(self, bucketed: Span | None = None) -> None:
        """The rows in `bucketed` are written a period at a time. All the others are one step."""
        self._bucketed = bucketed
        self._urgent: list[Span] = []
        self._later: list[Span] = []
        self._has_others = False
        self.count([])

    @property
    def is_empty(self) -> bool:
        return not (self._urgent or self._later or self._has_others)

    def count(self, counts: Iterable[tuple[Span, int]]) -> None:
        """Takes how many rows lie in which periods."""
        ordered = sorted(counts)
        self._starts = [span.start for span, _ in ordered]
        self._ends = list(accumulate((span.end for span, _ in ordered), max))
        self._sums = [0, *accumulate(count for _, count in ordered)]

    def add(self, spans: Iterable[Span | None], *, urgent: bool = False) -> None:
        """None stands for the rows with no time. A few rows are urgent in any case."""
        (first, last), inside = self._bucketed or (EARLIEST, LATEST), []
        for span in spans:
            self._has_others |= span is None or span.start < first or span.end > last
            if span and span.start <= last and span.end >= first:
                inside.append(Span(max(span.start, first), min(span.end, last)))
        if urgent or sum(map(self._rows, inside)) <= MOST_URGENT_ROWS:
            self._urgent = _joined([*self._urgent, *inside])
        else:
            self._later = _joined([*self._later, *inside])

    def add_all(self, now: Instant) -> None:
        self._has_others = True
        if self._bucketed:
            self._later = [self._bucketed]
            self.add([Span(now - HOUR, now + DAY)])

    def urgent_step(self, now: Instant) -> BacklogStep | None:
        if self._has_others and not (self._bucketed and self._urgent):
            return BacklogStep(self._bucketed, outside=True) if self._bucketed else ALL_ROWS
        # The shortest is a new row, or the present.
        span = min(self._urgent, key=lambda one: one.end - one.start, default=None)
        return BacklogStep(self._cut(span, now)) if span else None

    def distance(self, now: Instant) -> int | None:
        """How far the next of the other steps is from now. None if there is none."""
        return min((_distance(span, now) for span in self._later), default=None)

    def next_step(self, now: Instant) -> BacklogStep:
        return BacklogStep(self._cut(min(self._later, key=lambda span: _distance(span, now)), now))

    def finish(self, step: BacklogStep) -> None:
        if step == ALL_ROWS:
            self._urgent.clear()
        if step.outside:
            self._has_others = False
        else:
            self._urgent, self._later = _without(self._urgent, step.span), _without(self._later, step.span)

    def _rows(self, span: Span) -> int:
        """At most."""
        first, after = bisect_left(self._ends, span.start), bisect_right(self._starts, span.end)
        return self._sums[max(first, after)] - self._sums[first]

    def _cut(self, span: Span, now: Instant) -> Span:
        """The part that is nearest to now, in whole periods."""
        if self._rows(span) <= STEP_ROWS:
            return span
        if span.end > now:
            start = max(span.start, now)
            first = bisect_left(self._ends, start)
            after = max(bisect_right(self._sums, self._sums[first] + STEP_ROWS) - 1, first + 1)
            return Span(start, min(span.end, self._ends[after - 1]) if after < len(self._ends) else span.end)
        after = bisect_right(self._starts, span.end)
        first = min(bisect_left(self._sums, self._sums[after] - STEP_ROWS), after - 1)
        return Span(max(span.start, self._starts[first]) if first > 0 else span.start, span.end)


def _distance(span: Span, now: Instant) -> int:
    return max(span.start - now, (now - span.end) * PAST_WEIGHT, 0)


def _joined(spans: Iterable[Span]) -> list[Span]:
    found: list[Span] = []
    for span in sorted(spans):
        if found and span.start <= found[-1].end + 1:
            found[-1] = Span(found[-1].start, max(found[-1].end, span.end))
        else:
            found.append(span)
    return found


def _without(spans: Iterable[Span], done: Span) -> list[Span]:
    parts = (
        part
        for start, end in spans
        for part in (Span(start, min(end, done.start - 1)), Span(max(start, done.end + 1), end))
    )
    return [part for part in parts if part.start <= part.end]
