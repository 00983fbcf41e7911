"""Where a new run fits among those that Airflow has: its interval and its logical date."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from .. import reasons
from ..planning.intervals import SincePrevious, Trailing
from ..planning.occurrences import Occurrence
from ..planning.schedule import Bounds, Run, Schedule
from ..reasons import Reason
from ..rules.conf import NO_CONF, Conf, SeriesId, id_order
from ..sequences import grouped
from ..time.english import counted, cut, local_time
from ..time.instants import EARLIEST, Instant, Span
from ..time.moments import BACKWARD, FORWARD
from .keys import conf_key, run_key
from .neighbours import LogicalDates, Neighbours
from .outcome import OutcomeStore, PastRun, Progress
from .waits import Waits


class NewRun(NamedTuple):
    due: Instant
    span: Span
    """Its data interval, which never depends on who else is due."""
    conf: Conf
    occurrences: Sequence[Occurrence]
    logical_date: Instant
    """The interval's start, or the first microsecond after it that no other run has.

    Airflow starts no run before its logical date, so one that was moved ahead of its interval has `due`.
    """

    @property
    def dates(self) -> Run:
        return Run(self.due, self.span)

    @property
    def params(self) -> dict[str, object]:
        """Its conf, as Airflow takes it."""
        return json.loads(self.conf or "{}")

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(one.label for one in self.occurrences if one.label))

    @property
    def note(self) -> str | None:
        """For Airflow's UI: the rows' labels, and what a moved run was for."""
        lines = ["; ".join(self.labels)]
        if moved := [one for one in self.occurrences if one.written != self.due and one.placement.reason]:
            last = max(moved, key=lambda one: one.written)
            earlier = len({one.written for one in moved}) - 1
            more = f" and {counted(earlier, 'earlier time')}" if earlier else ""
            lines.append(f"For {local_time(last.written, last.part.zone)}{more}: {last.placement.reason}.")
        # Airflow's column holds 1,000 characters.
        return "\n\n".join(cut(line, 499) for line in lines if line) or None


class Runs:
    """A DAG's runs around the occurrences that were loaded, and the new ones that were planned since."""

    def __init__(
        self,
        schedule: Schedule,
        bounds: Bounds,
        record: OutcomeStore,
        progress: Progress,
        last_dates: dict[Instant, Instant],
        waits: Waits,
    ) -> None:
        self.schedule, self.bounds, self._progress, self._waits = schedule, bounds, progress, waits
        self.neighbours = Neighbours(record, schedule.intervals)
        self.dates = LogicalDates(record, last_dates)
        self._ends: dict[SeriesId, list[Instant]] = {}
        """Those of the intervals that are not on record yet."""
        self._joined: dict[Conf, Occurrence] = {}
        self._run_at = lru_cache(maxsize=512)(lambda due, conf: schedule.run_at(due, None, bounds, conf))
        self.in_order = False
        """Whether each series' occurrences are all gone through in order, with `note_end` for each miss."""

    def load(self, occurrences: Sequence[Occurrence]) -> None:
        times = [at for one in occurrences for at in (one.at, one.written, one.moved_from or one.at)]
        moved = {run_key(one) for one in occurrences if one.replaced}
        self.neighbours.load(times, {*map(conf_key, {one.conf for one in occurrences}), *moved})

    def older_than_the_record(self, occurrence: Occurrence) -> PastRun | None:
        """Such a run counts for the moment that it ran for."""
        usual = occurrence.replaced.due if occurrence.replaced else occurrence.placement.due
        older, written = self.neighbours.older, occurrence.written
        run = None if usual is None else older.get(usual)
        if run is None and written in older and written not in self.schedule.moments:
            return older[written]
        return run

    def in_the_way(self, occurrence: Occurrence) -> tuple[PastRun, Reason] | None:
        """A run that leaves no place for one of the occurrence's own, and why."""
        due = occurrence.placement.due
        if due is None or not (wanted := self.as_written(occurrence)):
            return None
        if run := self.neighbours.on_record.get((run_key(occurrence), due)):
            return run, reasons.RUN_MADE_WITHOUT_IT
        if occurrence.replaced:
            return None
        end = wanted.span.end
        for later in () if self._is_backfilled_window(occurrence) else self.later_runs(occurrence, end):
            if later.span.start < end <= later.span.end:
                return later, reasons.IN_A_LATER_RUN
        # A manual run cannot stand in for one that has a conf.
        manual = self.neighbours.manual.get(wanted.span.start) if occurrence.conf == NO_CONF else None
        if manual and (
            isinstance(self.schedule.intervals, Trailing)
            or (manual.span.start <= self.span_of(occurrence).start and end <= manual.span.end)
        ):
            return manual, reasons.IN_A_MANUAL_RUN
        return None

    def _is_backfilled_window(self, occurrence: Occurrence) -> bool:
        """Someone has asked for its own interval, which a later one of that length only overlaps."""
        wait = self._waits.own(occurrence)
        return wait is not None and wait.kind == "backfill" and isinstance(self.schedule.intervals, Trailing)

    def is_in_an_earlier_run(self, occurrence: Occurrence) -> bool:
        """As after a change of schedule, where a run that is older than the record has a longer interval."""
        older = self.neighbours.older_beside(occurrence.at, BACKWARD)
        if older is None or occurrence.moved_from or isinstance(self.schedule.intervals, Trailing):
            return False
        return not self.schedule.run_at(occurrence.at, older.span, self.bounds, occurrence.conf)

    def later_runs(self, occurrence: Occurrence, end: Instant) -> list[PastRun]:
        """The next of its series, where intervals have a length."""
        if self.schedule.intervals == Trailing(0):
            return []
        own = self._beside(occurrence, end - 1, FORWARD)
        # With a `key`, a series may have several confs, and none does another's work.
        if own and occurrence.series.key_field and own.conf_key != conf_key(occurrence.conf):
            own = None
        older = self.neighbours.older_beside(occurrence.at, FORWARD)
        return [run for run in (own, older) if run and run.run_id]

    def as_written(self, occurrence: Occurrence) -> Run | None:
        """With no regard to other runs. None outside the DAG's dates."""
        if occurrence.moved_from and occurrence.at < (self.bounds.earliest or EARLIEST):
            return None
        run = self._run_at(occurrence.moved_from or occurrence.at, occurrence.conf)
        if run is None and occurrence.moved_from:
            # A holiday may have rolled the time that it no longer runs at out of those dates.
            return self._run_at(occurrence.written, occurrence.conf)
        return run

    def new(self, occurrences: Iterable[Occurrence]) -> Iterator[NewRun]:
        """Occurrences that are due together share a run if their conf is equal. They must be in order."""
        for _, together in groupby(occurrences, key=lambda occurrence: occurrence.at):
            yield from map(self.plan, by_run(together))

    def join(self, occurrence: Occurrence) -> None:
        """The next run that is planned for its series covers it."""
        self._joined.setdefault(occurrence.conf, occurrence)

    def plan(self, members: Sequence[Occurrence]) -> NewRun:
        one, joined = members[0], self._joined.get(members[0].conf)
        covers = joined is not None and joined.at < one.at and one.moved_from is None
        span = self.span_of(one, self._joined.pop(one.conf) if covers else None)
        self.note_end(one.conf, span.end)
        return NewRun(one.at, span, one.conf, members, self.dates.take(min(span.start, one.at)))

    def note_end(self, conf: Conf, end: Instant) -> None:
        """The series' next interval begins there."""
        # Forecasts have no end, and only a moved run is out of order.
        series = self.schedule.options.series_id(conf)
        self._ends[series] = [*self._ends.get(series, ())[-50:], end]

    def span_of(self, occurrence: Occurrence, joined: Occurrence | None = None) -> Span:
        """`joined` is the first of the earlier occurrences that its run covers."""
        own, first = self.as_written(occurrence), self.as_written(joined or occurrence)
        assert own is not None
        assert first is not None
        if isinstance(self.schedule.intervals, Trailing):
            return own.span
        conf, usual, end = occurrence.conf, first.span.start, own.span.end
        before, wait = self._beside(occurrence, end, BACKWARD), self._waits.own(occurrence)
        # A run that still waits keeps its own interval.
        waiting = (
            one.interval_end for one in self._waits.of_series(occurrence.series.keys) if one.kind != "series"
        )
        ends = [at for at in (*self._ends.get(occurrence.series_id, ()), *waiting) if at < end]
        ends += [before.span.end] if before else []
        older = self.neighbours.older_beside(own.due, BACKWARD)
        last, floor = max(ends, default=None), min(older.span.end, end) if older else EARLIEST
        if not isinstance(self.schedule.intervals, SincePrevious):
            # A fiscal period stays whole, but none is given twice.
            ran = before.span.end if before and before.run_id else EARLIEST
            return Span(max(usual, floor, ran), end)
        settled = occurrence.at if self.in_order else self._progress.decided_until
        # The moment before opens the interval if it is yet to get one of its own.
        is_first = last is None or last < self._record_begins() or (wait and wait.kind == "backfill")
        starts = [usual] if is_first or settled < usual < first.due else []
        start = max([*starts, floor, EARLIEST if last is None else last])
        moved = self.schedule.moved_away(conf, Span(start, end - 1), self.bounds.earliest or EARLIEST)
        return Span(max([start, *moved]), end)

    def _beside(self, occurrence: Occurrence, end: Instant, direction: int) -> PastRun | None:
        found = (self.neighbours.beside(key, end, direction) for key in occurrence.series.keys)
        return next(filter(None, found), None)

    def _record_begins(self) -> Instant:
        """Before this, a series may have occurrences without an outcome between two that have one."""
        earliest = self.bounds.earliest or EARLIEST
        if self.bounds.catchup:
            return earliest
        return max(earliest, self._progress.deployed_at - self.schedule.grace)


def by_run(together: Iterable[Occurrence]) -> list[list[Occurrence]]:
    """Occurrences of one moment by the run that they share, in the order of their rows."""
    return list(grouped(sorted(together, key=row_order), run_key).values())


def row_order(occurrence: Occurrence) -> tuple[int, str, Instant]:
    return *(id_order(occurrence.row.id) if occurrence.row else (0, "")), occurrence.written
