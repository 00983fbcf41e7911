"""A DAG's series in the order of their next occurrences, so that a turn looks only at those that are due.

It lives in a scheduler's memory, and says only where to look. The record says what has happened, so a queue
that is behind, as beside another scheduler, costs time and nothing else.
"""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heappop, heappush
from typing import NamedTuple

from msgspec.structs import replace

from ..planning.occurrences import Occurrence
from ..planning.schedule import Schedule
from ..rules.conf import SeriesId, series_key
from ..time.instants import EARLIEST, LATEST, Instant
from .outcome import Progress
from .runs import row_order
from .waits import Wait, Waits

_NOT_SOUGHT = -1, ""


class Place(NamedTuple):
    """Nothing falls due for the series before this."""

    at: Instant
    order: tuple[int, str]
    """Among the series of that moment. Those come first whose next moment has not been sought yet."""
    series: SeriesId


class Held(NamedTuple):
    """A series' first occurrence that can have no outcome yet. Its later ones go ahead."""

    occurrence: Occurrence
    until: Instant


class SeriesQueue:
    schedule: Schedule

    def __init__(self) -> None:
        self.held: dict[SeriesId, Held] = {}
        self.edited: set[SeriesId] = set()
        """Those that have changed since the last turn that was stored."""
        self._basis: object = None
        self._decided_until = LATEST
        self._places: dict[SeriesId, Place] = {}
        self._later: list[Place] = []
        self._due: tuple[list[Place], list[Place]] = [], []
        """The series without events, and those with. A heap may hold places that have been given up."""
        self._due_series: set[SeriesId] = set()
        self._reopened: set[SeriesId] = set()
        self._undo: dict[SeriesId, tuple[Place | None, Held | None]] = {}
        self._passed: list[Wait] = []
        """What still waited after the last turn. The queue has gone on past those."""

    def __len__(self) -> int:
        return len(self._places)

    def follow(
        self, schedule: Schedule, basis: object, progress: Progress, waits: Waits, floor: Instant
    ) -> None:
        """Begins a turn. `basis` changes with all that bears on every series, and `floor` bounds them all."""
        self._floor, first = floor, progress.decided_until + 1
        if basis != self._basis or progress.decided_until < self._decided_until:
            self.held, self._places, self._later, self._due = {}, {}, [], ([], [])
            self._due_series, self._reopened, edited = set(), set(), set(schedule.by_series)
        else:
            edited = set() if schedule is self.schedule else _edited(self.schedule, schedule)
        self.schedule, self._basis, self._decided_until = schedule, basis, progress.decided_until
        self.edited |= edited
        for series in edited:
            self.held.pop(series, None)
            self._set(series, Place(first, _NOT_SOUGHT, series) if series in schedule.by_series else None)
        for key, at in progress.reopened.items():
            found = schedule.by_series_key.get(key)
            if found is not None and not (found in self.held and self.held[found].occurrence.at <= at):
                self.reopen(found, at)
        # Another scheduler may have released one, and its progress names only what lies behind `first`.
        for wait in self._passed:
            is_released = wait.key not in waits.by_key or not waits.by_key[wait.key].awaited
            if is_released and (found := schedule.by_series_key.get(wait.series)) is not None:
                self.reopen(found, max(wait.at, first))
        self._undo = {}

    def roll_back(self) -> None:
        """To where `follow` left it, since nothing of the turn was stored."""
        for series, (place, held) in list(self._undo.items()):
            self._set(series, place and Place(*place))
            self.held.pop(series, None)
            self.held |= {series: held} if held else {}
        self._undo = {}

    def reopen(self, series: SeriesId, first: Instant, order: tuple[int, str] = _NOT_SOUGHT) -> None:
        """Has the series looked at again from then on."""
        self._reopened.add(series)
        if series not in self._places or first < self._places[series].at:
            self._set(series, Place(first, order, series))

    def put_back(self, together: list[Occurrence]) -> None:
        self.reopen(together[0].series_id, together[0].at, _order(together))

    def pass_over(self, series: SeriesId, until: Instant) -> None:
        """Its occurrences up to then wait behind one that has a `Wait`, whose release reopens them."""
        if series in self._places and self._places[series].at <= until:
            self._seek(series, until + 1)

    def hold(self, occurrence: Occurrence, until: Instant) -> None:
        self._note(series := occurrence.series_id)
        first, earlier = self.held.get(series, (occurrence, until))
        self.held[series] = Held(first, min(until, earlier))

    def count_due(self, now: Instant) -> int:
        for series in [series for series, held in self.held.items() if held.until <= now]:
            self._note(series)
            self.reopen(series, self.held.pop(series).occurrence.at)
        return self._take_in(now)

    def take(self, now: Instant, most: int, *, in_order: bool) -> Iterator[list[Occurrence]]:
        """What is due, a series' moment at a time, in up to `most` steps.

        Unless it is to be `in_order`, events alternate with rules, and so do not wait for thousands of them.
        """
        for step in range(most):
            if not self._take_in(now):
                return
            heads = [head for heap in self._due if (head := self._head(heap))]
            at, order, series = place = min(heads) if in_order else heads[step % len(heads)]
            # Another scheduler may have got further.
            first = max(at, self._floor, EARLIEST if series in self._reopened else self._decided_until + 1)
            if order == _NOT_SOUGHT or first > at:
                self._seek(series, first)
                continue
            together = next(self.schedule.series_due(series, place.at, place.at), [])
            self._seek(series, at + 1)
            if together:
                yield together

    def first(self) -> Place | None:
        return min(filter(None, map(self._head, (self._later, *self._due))), default=None)

    def ahead(self) -> list[Occurrence]:
        """Those of the first series' next moment."""
        head = self.first()
        return next(self.schedule.series_due(head.series, head.at, head.at), []) if head else []

    def noted_in(self, progress: Progress, now: Instant) -> Progress:
        """With how far the series have got."""
        head = self.first()
        decided = max(progress.decided_until, min(now, head.at - 1) if head else now)
        places = (place for series in self._reopened if (place := self._places.get(series)))
        behind = {place.series: place.at for place in places if place.at <= decided}
        for series, (occurrence, _) in self.held.items():
            behind[series] = min(occurrence.at, behind.get(series, LATEST))
        next_at = min([head.at if head else LATEST, *behind.values()])
        progress = replace(progress, decided_until=decided, reopened={}, next_at=next_at)
        return progress.reopening({series_key(series): at for series, at in behind.items()})

    def stored(self, progress: Progress, waits: Waits) -> None:
        """Ends a turn."""
        self._decided_until, self._undo, self.edited = progress.decided_until, {}, set()
        self._passed = [one for one in waits if one.awaited and one.kind != "backfill"]
        places = self._places
        self._reopened = {
            series
            for series in self._reopened
            if series in places and places[series].at <= progress.decided_until
        }

    def _seek(self, series: SeriesId, first: Instant) -> None:
        at = self.schedule.next_of_series(series, first)
        together = [] if at is None else next(self.schedule.series_due(series, at, at))
        self._set(series, None if at is None else Place(at, _order(together), series))

    def _set(self, series: SeriesId, place: Place | None) -> None:
        self._note(series)
        self._due_series.discard(series)
        if place is None:
            self._places.pop(series, None)
        else:
            self._places[series] = place
            heappush(self._later, place)

    def _note(self, series: SeriesId) -> None:
        self._undo.setdefault(series, (self._places.get(series), self.held.get(series)))

    def _take_in(self, now: Instant) -> int:
        while (place := self._head(self._later)) and place.at <= now:
            parts = self.schedule.by_series.get(place.series, ())
            heappush(self._due[any(not one.whole.recurs for one, *_ in parts)], heappop(self._later))
            self._due_series.add(place.series)
        return len(self._due_series)

    def _head(self, heap: list[Place]) -> Place | None:
        while heap and self._places.get(heap[0].series) is not heap[0]:
            heappop(heap)
        return heap[0] if heap else None


def _order(together: list[Occurrence]) -> tuple[int, str]:
    return min((row_order(one)[:2] for one in together), default=(0, ""))


def _edited(before: Schedule, after: Schedule) -> set[SeriesId]:
    old, new = (
        {series: [(one.scope, *rest) for one, *rest in parts] for series, parts in schedule.by_series.items()}
        for schedule in (before, after)
    )
    return {series for series in old.keys() | new.keys() if old.get(series) != new.get(series)}
