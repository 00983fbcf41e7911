"""A stretch of a schedule, moment by moment, and the words for it. Pure."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ..core.planning.part import BlackoutPeriod, Part
from ..core.time.instants import Day, Instant
from .states import Judge, Status


class Entry(NamedTuple):
    at: Instant
    """The moment as it was written. The verdict has the time at which it really runs."""
    verdict: Status
    labels: tuple[str, ...] = ()
    """Those of the rows that name this moment."""


class Explanation(NamedTuple):
    """All that bears on one moment, or on one local day."""

    first: Instant
    last: Instant
    entries: list[Entry]
    more: bool
    """Whether there are more entries than were asked for."""
    days_off: list[str]
    blackouts: list[BlackoutPeriod]
    notes: list[str]
    """Sentences on the whole, such as a pause or a table that did not answer."""


def entries(judge: Judge, first: Instant, last: Instant) -> Iterator[Entry]:
    """Each moment that is written for that stretch, in order, whether or not it runs."""
    parts = judge.history.schedule.parts
    merged = heapq.merge(*(_written(judge, part, first, last) for part in parts), key=lambda entry: entry.at)
    if len(parts) == 1:
        yield from merged
        return
    for _, same_moment in groupby(merged, key=lambda entry: entry.at):
        # What one side of `a | b` excludes, the other may still run.
        by_due = {entry.verdict.due: entry for entry in same_moment}
        yield from [entry for due, entry in by_due.items() if due is not None] or by_due.values()


def arrivals(judge: Judge, first: Instant, last: Instant) -> Iterator[Entry]:
    """The moments written for another time that a roll or a deferral brings into that stretch."""
    for part in judge.history.schedule.parts:
        for due in part.moments.between(first, last) if part.displaces else ():
            for origin in part.origins(due):
                if not first <= origin <= last:
                    yield Entry(origin, judge.of_nominal(part, origin))


def days_off(parts: Sequence[Part], day: Day) -> list[str]:
    return list(dict.fromkeys(filter(None, (part.day_off(day) for part in parts))))


def blackouts(parts: Sequence[Part], first: Instant, last: Instant) -> list[BlackoutPeriod]:
    return sorted({found for part in parts for found in part.blackouts_between(first, last)})


def _written(judge: Judge, part: Part, first: Instant, last: Instant) -> Iterator[Entry]:
    return (Entry(at, judge.of_nominal(part, at)) for at in part.nominal.between(first, last))
