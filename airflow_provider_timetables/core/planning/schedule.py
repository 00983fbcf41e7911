"""What a timetable asks for, with no regard to what has run."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import ClassVar, NamedTuple

from ..cached import cached_property
from ..calendars.stages import Filtered
from ..frozen import Plain
from ..rules.conf import NO_CONF, Conf, SeriesId, series_key
from ..time.instants import LATEST, MINUTE, Instant, Span
from ..time.moments import Moments, Remembered, merge
from .intervals import Intervals, SincePrevious
from .occurrences import AllSeries, Occurrence, PartSeries, RuleVersion
from .part import Part
from .replacements import PERIOD_REACH, ROW_REACH, Named, Replacements, Replacing
from .series_options import NO_OPTIONS, SeriesOptions


class Bounds(NamedTuple):
    """What a DAG allows: logical dates from `earliest` to `latest`, both included."""

    earliest: Instant | None = None
    latest: Instant | None = None
    catchup: bool = True


class Run(NamedTuple):
    due: Instant
    span: Span


class Schedule(Plain, dict=True):
    parts: Sequence[Part]
    fixed_intervals: Intervals | None
    """None where each interval begins at the moment before."""
    split: Callable[[], Sequence[AllSeries]]
    """Gives each part's series. Airflow's own questions are mostly answered without them."""
    replacing: Sequence[Replacing] = ()
    named: Named | None = None
    options: SeriesOptions = NO_OPTIONS
    has_whole_series: ClassVar[bool] = True

    @cached_property
    def series(self) -> Sequence[AllSeries]:
        return self.split()

    @cached_property
    def by_series(self) -> dict[SeriesId, list[tuple[AllSeries, Conf, object]]]:
        """The parts and the confs of each. See `Rule.by_conf`."""
        found: dict[SeriesId, list[tuple[AllSeries, Conf, object]]] = {}
        for one in self.series:
            for conf, rows in one.by_conf().items():
                found.setdefault(self.options.series_id(conf), []).append((one, conf, rows))
        return found

    @cached_property
    def by_series_key(self) -> dict[str, SeriesId]:
        return {key: series for series in self.by_series for key in self.keys_of_series(series)}

    def keys_of_series(self, conf: Conf) -> list[str]:
        """Its own, and those that its confs had before there was a `key`."""
        series = self.options.series_id(conf)
        confs = (one for _, one, _ in self.by_series.get(series, ()))
        return list(map(series_key, dict.fromkeys((series, *confs))))

    @cached_property
    def replacements(self) -> Replacements:
        return Replacements(self.replacing, lambda: self.series, self.named.keys if self.named else {})

    @cached_property
    def moments(self) -> Moments[Instant]:
        """The times at which there are runs."""
        found = merge([part.moments for part in self._parts_and_moves])
        return _keeping(found, self._has_a_run) if self.replacing else found

    @cached_property
    def intervals(self) -> Intervals:
        return self.fixed_intervals or self._since_previous(self.parts, None)

    @cached_property
    def _parts_and_moves(self) -> Sequence[Part]:
        return [*self.parts, *(row.part for row in self.replacing if row.row.run_at)]

    @property
    def grace(self) -> int:
        return max(part.grace for part in self.parts)

    @property
    def displaces(self) -> bool:
        return len(self._parts_and_moves) > len(self.parts) or any(part.displaces for part in self.parts)

    def parts_of(self, source: str) -> list[Part]:
        return [part for part in self.parts if part.source == source]

    def next_run(self, last: Span | None, bounds: Bounds, now: Instant) -> Run | None:
        """For Airflow's calendar and forecasts. Runs are created by `decide`, which knows the record."""
        first = self.intervals.first_due(last, bounds.earliest)
        final = LATEST if bounds.latest is None else self.intervals.last_due(bounds.latest)
        clock = None if bounds.catchup else now
        while True:
            due = None
            for part in self._parts_and_moves if self.replacing else self.parts:
                if (found := part.next_due(first, final, clock)) is not None and (due is None or found < due):
                    due = found
            if due is None:
                return None
            if not self.replacing or self._has_a_run(due):
                return self.run_at(due, last, bounds)
            first = due + 1

    def run_at(self, due: Instant, last: Span | None, bounds: Bounds, conf: Conf | None = None) -> Run | None:
        """The run for one of the moments, or None where the DAG's dates or the run before rule it out."""
        intervals = self.intervals if conf is None else self.intervals_of(conf)
        if due < intervals.first_due(last, bounds.earliest):
            return None
        span = intervals.span(due, last, bounds.earliest)
        return None if bounds.latest is not None and span.start > bounds.latest else Run(due, span)

    def intervals_of(self, conf: Conf) -> Intervals:
        if self.fixed_intervals:
            return self.fixed_intervals
        known = vars(self).setdefault("_intervals_of", {})
        if conf not in known:
            known[conf] = self._since_previous([one.part for one in self.series_of(conf)], conf)
        return known[conf]

    def last_due(self, latest: Instant | None, conf: Conf | None = None) -> Instant:
        """No later moment has a logical date up to `latest`: of that series, or else of any."""
        if latest is None:
            return LATEST
        if conf is not None or self.fixed_intervals:
            return self.intervals_of(conf or NO_CONF).last_due(latest)
        closing = [
            due for one in self.by_series if (due := self.intervals_of(one).last_due(latest)) != LATEST
        ]
        return max(closing, default=latest)

    def moved_away(self, conf: Conf, usual: Span, earliest: Instant) -> list[Instant]:
        """The times in that stretch from which runs of the series have been moved, to `earliest` or later."""
        rows = self.replacements.near(self.written_for(*usual), PERIOD_REACH) if self.replacing else ()
        series = self.options.series_id(conf)
        named = (
            one
            for row in rows
            if row.keeps_its_interval and row.moved and row.moved[0] >= earliest
            for one in self.replacements.occurrences(row).values()
            if one.series_id == series and one.placement.due is not None and self.replacements.of(one) is row
        )
        return [one.at for one in named if usual.start <= one.at <= usual.end]

    def series_of(self, conf: Conf) -> list[PartSeries]:
        """Here and below, any conf of a series stands for all of it."""
        found = self.by_series.get(self.options.series_id(conf), ())
        return [series for one, own, _ in found for series in one.of(own)]

    def series_due(self, conf: Conf, first: Instant, last: Instant) -> Iterator[list[Occurrence]]:
        """What falls due for one series in that stretch, moment by moment. A moment may have nothing."""
        series, own = self.series_of(conf), self.options.series_id(conf)
        while (at := self.next_of_series(conf, first)) is not None and at <= last:
            found = [one for part in series for one in part.falling_due(at, at)]
            if self.replacing:
                moved = (one for one in self.replacements.moved_into(Span(at, at)) if one.series_id == own)
                found = [*self.replacements.staying(found), *moved]
            yield found
            first = at + 1

    def next_of_series(self, conf: Conf, first: Instant) -> Instant | None:
        """Nothing falls due for the series from then until this time."""
        found = [one.decided.seek(first) for one in self.series_of(conf)]
        found += [self.replacements.next_move(self.options.series_id(conf), first)] if self.replacing else []
        return min((at for at in found if at is not None), default=None)

    def is_overtaken(self, occurrence: Occurrence, until: Instant) -> bool:
        """Whether its side of the schedule has a later run with its conf by then."""
        own = occurrence.series.scope, occurrence.conf
        peers = (one for one in self.series_of(occurrence.conf) if (one.scope, one.conf) == own)
        return any(
            not self.replacing or not all(map(self.replacements.of, series.falling_due(due, due)))
            for series in peers
            for due in series.part.planned.backwards(occurrence.at + 1, until)
        )

    def falling_due(
        self, first: Instant, last: Instant, *, only_listed: bool = False
    ) -> Iterator[Occurrence]:
        """The occurrences whose outcomes fall due in that stretch, in order."""
        for span in self._stretches(first, last):
            found: list[Iterable[Occurrence]] = list(self._unreplaced(span, only_listed))
            if self.replacing:
                found = [*map(self.replacements.staying, found), self.replacements.moved_into(span)]
            yield from heapq.merge(*found, key=lambda occurrence: occurrence.at)

    def written_between(self, first: Instant, last: Instant) -> Iterator[Occurrence]:
        for span in self._stretches(first, last):
            found = [series.written_between(*span) for one in self.series for series in one.written_in(span)]
            merged = heapq.merge(*found, key=lambda occurrence: occurrence.written)
            yield from map(self.replacements.apply, merged) if self.replacing else merged

    def _unreplaced(self, span: Span, only_listed: bool = False) -> Iterator[Iterator[Occurrence]]:
        groups = (one for one in self.series if not (only_listed and one.whole.recurs))
        return (series.falling_due(*span) for one in groups for series in one.due_in(span))

    def _has_a_run(self, due: Instant) -> bool:
        if not self._is_near_a_replacement(due) and any(due in part.moments for part in self.parts):
            return True
        return any(
            one.placement.due is not None and not one.part.halted for one in self.falling_due(due, due)
        )

    def _is_near_a_replacement(self, due: Instant) -> bool:
        reach = PERIOD_REACH if any(part.workdays and not part.source for part in self.parts) else ROW_REACH
        return bool(self.replacements.near(self.written_for(due, due), reach))

    def _since_previous(self, parts: Sequence[Part], conf: Conf | None) -> SincePrevious:
        """A moved run keeps its interval, and that of a skipped one goes to the next."""
        # While all is halted, a manual run still gets the interval that it would have had.
        moments = merge([part.planned for part in [part for part in parts if not part.halted] or parts])

        def ends_an_interval(due: Instant) -> bool:
            if not self._is_near_a_replacement(due):
                return True
            own = None if conf is None else (one.falling_due(due, due) for one in self.series_of(conf))
            found = chain.from_iterable(own or self._unreplaced(Span(due, due)))
            rows = [self.replacements.of(one) for one in found if one.placement.due is not None]
            return not rows or any(row is None or row.keeps_its_interval for row in rows)

        return SincePrevious(Remembered(_keeping(moments, ends_an_interval)) if self.replacing else moments)

    def written_for(self, first: Instant, last: Instant) -> Span:
        spans = [part.written_for(first, last) for part in self.parts]
        return Span(min(span.start for span in spans), max(span.end for span in spans))

    def versions(self) -> list[RuleVersion]:
        return [version for one in self.series for version in one.versions()]

    @staticmethod
    def _stretches(first: Instant, last: Instant) -> Iterator[Span]:
        """Ever longer ones, so that taking a few occurrences builds few series and searches little."""
        length = MINUTE
        while first <= last:
            yield Span(first, min(first + length, last))
            first, length = first + length + 1, length * 4


def _keeping(moments: Moments[Instant], wanted: Callable[[Instant], bool]) -> Moments[Instant]:
    return Filtered(moments, lambda at, direction: at if wanted(at) else at + direction, endless=False)
