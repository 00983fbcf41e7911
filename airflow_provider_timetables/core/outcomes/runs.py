"""Where a new run fits among those that Airflow has: its interval and its logical date."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ..planning.intervals import SincePrevious, Trailing
from ..planning.occurrences import Occurrence
from ..planning.schedule import Bounds, Run, Schedule
from ..rules.conf import NO_CONF, Conf, id_order
from ..time.english import counted, local_time
from ..time.instants import EARLIEST, LATEST, SECOND, Instant, Span
from ..time.moments import BACKWARD, FORWARD, Sorted
from . import reasons
from .keys import conf_key, run_key
from .record import PastRun, Record


class NewRun(NamedTuple):
    due: Instant
    span: Span
    conf: Conf
    occurrences: Sequence[Occurrence]
    early_date: Instant | None = None
    """For a run that was moved ahead of its interval. Airflow would not start it before its logical date."""

    @property
    def logical_date(self) -> Instant:
        return self.span.start if self.early_date is None else self.early_date

    @property
    def dates(self) -> Run:
        return Run(self.due, self.span)

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(one.row.label for one in self.occurrences if one.row and one.row.label))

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
        return "\n\n".join(line if len(line) < 500 else f"{line[:496]}..." for line in lines if line) or None


class Runs:
    """A DAG's runs around the times that were asked about, and the new ones that were planned since."""

    def __init__(self, schedule: Schedule, bounds: Bounds, record: Record) -> None:
        self.schedule, self.bounds, self.record = schedule, bounds, record
        self._loaded = Span(LATEST, EARLIEST)
        self._runs: dict[tuple[str | None, Instant], PastRun] = {}
        self._dues: dict[str | None, list[Instant]] = {}
        self._manual: dict[Instant, PastRun] = {}
        self._beside: dict[tuple[str, int], PastRun | None] = {}
        self._planned: dict[str, list[PastRun]] = {}
        self._taken: dict[int, set[Instant]] = {}

    def older_than_the_record(self, occurrence: Occurrence) -> PastRun | None:
        """Such a run counts for the moment that it ran for."""
        usual = occurrence.replaced.due if occurrence.replaced else occurrence.placement.due
        run, written = None if usual is None else self._runs.get((None, usual)), occurrence.written
        if run is None and (None, written) in self._runs and written not in self.schedule.moments:
            return self._runs[None, written]
        return run

    def in_the_way(self, occurrence: Occurrence) -> tuple[PastRun, str] | None:
        """A run that leaves no place for one of the occurrence's own, and why."""
        due, key = occurrence.placement.due, conf_key(occurrence.conf)
        if due is None or occurrence.replaced:
            return None
        if not (wanted := self.schedule.run_at(due, None, self.bounds, occurrence.conf)):
            return None
        if run := self._runs.get((key, due)):
            return run, reasons.RUN_MADE_WITHOUT_IT
        later = self._neighbour(key, due, FORWARD)
        if later and later.span.start < wanted.span.end <= later.span.end:
            return later, reasons.IN_A_LATER_RUN
        if (run := self._manual.get(wanted.span.start)) and not self._run_at(due, occurrence.conf):
            return run, reasons.IN_A_MANUAL_RUN
        return None

    def is_manual(self, logical_date: Instant) -> bool:
        return logical_date in self._manual

    def is_taken(self, logical_date: Instant) -> bool:
        return logical_date in self._taken_around(logical_date)

    def new(self, occurrences: Iterable[Occurrence]) -> Iterator[NewRun]:
        """Occurrences that are due together share a run if their conf is equal. They must be in order."""
        for due, together in groupby(occurrences, key=lambda occurrence: occurrence.at):
            by_key: dict[str, list[Occurrence]] = {}
            for occurrence in together:
                by_key.setdefault(run_key(occurrence), []).append(occurrence)
            for key, members in sorted(by_key.items(), key=lambda item: min(map(_row_order, item[1]))):
                if run := self.run_for(members[0]):
                    early = self._free_span(Span(due, due)).start if due < run.span.start else None
                    span = self._free_span(run.span) if early is None else run.span
                    self._planned.setdefault(key, []).append(
                        PastRun("", span.start, span, True, "queued", due)
                    )
                    yield NewRun(due, span, members[0].conf, sorted(members, key=_row_order), early)

    def run_for(self, occurrence: Occurrence) -> Run | None:
        if occurrence.moved_from is None:
            return self._run_at(occurrence.at, occurrence.conf)
        return self.schedule.run_at(occurrence.moved_from, None, self.bounds, occurrence.conf)

    def _run_at(self, due: Instant, conf: Conf) -> Run | None:
        """Where its interval begins depends on the run before, unless intervals have a fixed length."""
        last = None
        if not isinstance(self.schedule.intervals, Trailing):
            key = conf_key(conf)
            before = [self._neighbour(key, due, BACKWARD), *self._planned.get(key, ())[-1:]]
            last = max(
                (run.span for run in before if run and (run.due or due) < due),
                default=None,
                key=lambda s: s.end,
            )
        run = self.schedule.run_at(due, last, self.bounds, conf)
        # A manual run cannot stand in for one that has a conf.
        while run and conf == NO_CONF and (taken := self._manual.get(run.span.start)):
            # Its interval may lie before its logical date.
            own = taken.span.start == taken.logical_date
            run = self.schedule.run_at(
                due, taken.span if own else Span(*[taken.logical_date] * 2), self.bounds, conf
            )
        return run

    def _free_span(self, span: Span) -> Span:
        """Logical dates are unique, so runs that would share one lie a microsecond apart."""
        start = span.start
        while start in self._taken_around(start):
            start += 1
        self._taken_around(start).add(start)
        tiles = isinstance(self.schedule.intervals, SincePrevious)
        return Span(start, max(span.end, start) if tiles else span.end + (start - span.start))

    def _taken_around(self, instant: Instant) -> set[Instant]:
        if (second := instant // SECOND) not in self._taken:
            first = Instant(second * SECOND)
            self._taken[second] = set(self.record.logical_dates(first, first + SECOND - 1))
        return self._taken[second]

    def _neighbour(self, key: str, due: Instant, direction: int) -> PastRun | None:
        """The nearest run with that conf. Runs that are not on record had every conf."""
        if self.schedule.intervals == Trailing(0):
            return None
        found = [
            self._runs[owner, at]
            for owner in (key, None)
            if (at := Sorted(self._dues.get(owner, ())).seek(due + direction, direction)) is not None
        ]
        if not any(run.conf_key for run in found):
            if (key, direction) not in self._beside:
                self._beside[key, direction] = self.record.run_beside(
                    key, self._loaded[direction == FORWARD], direction
                )
            found += filter(None, [self._beside[key, direction]])
        return min(found, key=lambda run: (run.due or 0) * direction, default=None)

    def load(self, times: Sequence[Instant]) -> None:
        """Widens the stretch of time whose runs are known to take these in."""
        if not times:
            return
        old, intervals = self._loaded, self.schedule.intervals
        self._loaded = new = Span(min(old.start, *times), max(old.end, *times))
        for first, last in (
            [new] if old.start > old.end else [(new.start, old.start - 1), (old.end + 1, new.end)]
        ):
            if first > last:
                continue
            self._beside.clear()
            dated = Span(max(intervals.manual(max(first, EARLIEST)).start, EARLIEST), last)
            for run in self.record.runs(dated, Span(first, last)):
                due = intervals.due_of(run.span) if run.due is None else run.due
                if not run.automated:
                    self._manual[run.logical_date] = run
                elif (run.conf_key, due) not in self._runs:
                    self._runs[run.conf_key, due] = run._replace(due=due)
                    insort(self._dues.setdefault(run.conf_key, []), due)


def _row_order(occurrence: Occurrence) -> tuple[int, str, Instant]:
    return *(id_order(occurrence.row.id) if occurrence.row else (0, "")), occurrence.written
