"""Which run of another DAG a run waits for. It goes by written times, which no roll or move changes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import timezone
from heapq import merge as merge_sorted
from itertools import groupby, islice, takewhile
from typing import NamedTuple, Protocol

from .. import reasons
from ..planning.occurrences import Occurrence
from ..planning.schedule import Schedule
from ..reasons import Reason
from ..rules.conf import SeriesId, series_of_value
from ..time.english import zoned_time
from ..time.instants import DAY, EARLIEST, HOUR, MINUTE, Instant, Span
from ..time.moments import merge
from .outcome import RAN, Outcome, OutcomeStore, Status
from .runs import row_order
from .timeline import Timeline
from .waits import Awaited

# More than a month of minutes.
MOST_MOMENTS = 50_000
# What the record and Airflow's runs tell is noticed within a second. These are for all else.
LOOK_AGAIN, LOOK_AGAIN_FOR_STOCK = HOUR, 10 * MINUTE
_LONGEST_GAP = 10 * 366 * DAY


class Need(NamedTuple):
    """What one run needs of its upstream."""

    written: Instant
    since: Instant | None
    """With `all=True`, when its series' previous occurrence was written."""
    key_value: str | None


class UpstreamRuns(Protocol):
    @property
    def has_series(self) -> bool:
        """Whether it has a `key`."""

    def awaited(self, need: Need) -> Awaited | None:
        """The latest of the needed runs that has not succeeded, since that is likely to end last."""


class Needed(NamedTuple):
    written: Instant
    key: str
    status: Status
    outcome: Outcome | None


def written_backwards(schedule: Schedule, series: SeriesId | None, last: Instant) -> Iterator[Occurrence]:
    """Those of a series, or of all, that no calendar, blackout or row excludes. The latest comes first."""
    own = None if series is None else schedule.series_of(series)
    moments = merge(
        [part.nominal for part in schedule.parts] if own is None else [one.written for one in own]
    )
    for at in islice(moments.backwards(EARLIEST, last), MOST_MOMENTS):
        if own is None:
            found = list(schedule.written_between(at, at))
        else:
            found = [schedule.replacements.apply(one) for part in own for one in part.written_between(at, at)]
        kept = (one for one in found if one.placement.due is not None or one.placement.in_doubt)
        yield from sorted(kept, key=row_order, reverse=True)


def need_of(schedule: Schedule, members: Sequence[Occurrence], *, all_since: bool) -> Need:
    """A run into which several occurrences are rolled or deferred goes by the last of them."""
    one, times = members[0], [member.written for member in members]
    before = written_backwards(schedule, one.series_id, min(times) - 1) if all_since else ()
    return Need(max(times), next((found.written for found in before), None), one.series.key_value)


class OwnUpstream(NamedTuple):
    """One with a timetable of ours."""

    dag_id: str
    timeline: Timeline
    version: int | None

    @property
    def has_series(self) -> bool:
        return self.timeline.schedule.options.key is not None

    def awaited(self, need: Need) -> Awaited | None:
        unknown, has_any = None, False
        for one in self.needed(need):
            state = self._state(one)
            if state == "unknown":
                unknown = unknown or one
            elif state != "success":
                return self._awaiting(one, state)
            has_any |= state != "unknown"
        if has_any:
            return None
        if unknown:
            return self._awaiting(unknown, unknown.status.state)
        when = zoned_time(need.written, self.timeline.schedule.parts[0].zone)
        reason = reasons.NO_UPSTREAM_OCCURRENCE.of(dag_id=self.dag_id, at=when)
        return Awaited(reason, self.timeline.now + LOOK_AGAIN, self.dag_id, version=self.version)

    def needed(self, need: Need) -> Iterator[Needed]:
        """The latest first. Those of which nothing is known do not stand in for an earlier one."""
        has_any = False
        for written, together in groupby(self._candidates(need), key=lambda one: one.written):
            if has_any and (need.since is None or written <= need.since):
                return
            seen: set[str] = set()
            for one in together:
                if one.key not in seen and (
                    _is_unknown(one) or one.status.state not in ("excluded", "skipped")
                ):
                    has_any |= not _is_unknown(one)
                    seen.add(one.key)
                    yield one

    def _candidates(self, need: Need) -> Iterator[Needed]:
        """The record has the past runs of rules that have been edited since."""
        timeline, schedule, key = self.timeline, self.timeline.schedule, self.timeline.schedule.options.key
        series = series_of_value(key, need.key_value) if key and need.key_value is not None else None
        first = timeline.bounds.earliest or EARLIEST
        asked = takewhile(lambda one: one.written >= first, written_backwards(schedule, series, need.written))
        planned = (
            Needed(one.written, outcome.key if outcome else one.key, status, outcome)
            for one, status, outcome, *_ in timeline.verdicts(asked)
        )
        keys = None if series is None else schedule.keys_of_series(series)
        past = timeline.record.last_outcomes(keys, Span(EARLIEST, need.written), 1)
        if need.since is not None:
            past += timeline.record.last_outcomes(keys, Span(need.since + 1, need.written), MOST_MOMENTS)
        recorded = sorted(past, key=lambda one: -one.written)
        return merge_sorted(
            _until_unknown(planned),
            (Needed(one.written, one.key, one.status, one) for one in recorded),
            key=lambda one: -one.written,
        )

    def _state(self, one: Needed) -> str:
        if _is_unknown(one):
            return "unknown"
        if one.status.state == "covered":
            return self.timeline.record.state_of_run(one.status.run_id or "") or "unknown"
        return one.status.state

    def _awaiting(self, one: Needed, state: str) -> Awaited:
        until, outcome, run_id = self.timeline.now + LOOK_AGAIN, one.outcome, one.status.run_id
        about = {"dag_id": self.dag_id, "at": zoned_time(one.written, self.timeline.schedule.parts[0].zone)}
        if run_id and state in RAN and not (outcome and outcome.cleaned):
            reason = reasons.UPSTREAM_RUN.of(**about, run_id=run_id, state=state)
            return Awaited(reason, until, self.dag_id, run_id, state=state)
        what = f"{state}: {one.status.reason.last}".rstrip(".") if one.status.reason else state
        reason = reasons.UPSTREAM_NO_RUN.of(**about, state=what)
        seen = outcome and outcome.state
        return Awaited(reason, until, self.dag_id, key=one.key, state=seen, version=self.version)


def _is_unknown(one: Needed) -> bool:
    """It is from before its rule or its DAG was known, or from before what the record still has."""
    is_old_event = (
        one.status.state == "missed"
        and one.outcome is None
        and one.status.reason.is_a(reasons.MISSED_SEEN_LATE)
    )
    return is_old_event or one.status.reason.is_a(reasons.NOT_YET_SEEN, reasons.CLEANED)


def _until_unknown(planned: Iterator[Needed]) -> Iterator[Needed]:
    """A rule's past before it was known has no end, and nothing in it that the record lacks."""
    unknown = 0
    for one in planned:
        yield one
        unknown = unknown + 1 if _is_unknown(one) else 0
        if unknown > 100:
            return


class StockRun(NamedTuple):
    run_after: Instant
    logical_date: Instant


class StockUpstream(NamedTuple):
    """One that Airflow schedules."""

    dag_id: str
    runs_from: Callable[[Instant], Iterator[StockRun]]
    """What its timetable asks for, from that logical date on."""
    record: OutcomeStore
    now: Instant
    halted: Reason | None
    has_series: bool = False

    def awaited(self, need: Need) -> Awaited | None:
        until = self.now + LOOK_AGAIN_FOR_STOCK
        if not (needed := self.needed(need)):
            reason = reasons.NO_UPSTREAM_OCCURRENCE.of(dag_id=self.dag_id, at=_utc(need.written))
            return Awaited(reason, until, self.dag_id)
        dates = Span(needed[0].logical_date, needed[-1].logical_date)
        runs = {run.logical_date: run for run in self.record.runs_off_record(dates)}
        oldest = min((date for date, run in runs.items() if run.automated), default=EARLIEST)
        for one in reversed(needed):
            about = {"dag_id": self.dag_id, "at": _utc(one.run_after)}
            if (run := runs.get(one.logical_date)) and run.state != "success":
                reason = reasons.UPSTREAM_RUN.of(**about, run_id=run.run_id, state=run.state)
                return Awaited(reason, until, self.dag_id, run.run_id, state=run.state)
            # Those before its oldest run have been cleaned away, or are from before it was switched on.
            if run is None and (one is needed[-1] or one.logical_date > oldest):
                reason = reasons.UPSTREAM_NO_RUN.of(
                    **about, state=f"not created yet: {self.halted}" if self.halted else "not created yet"
                )
                return Awaited(reason, until, self.dag_id, logical_date=one.logical_date)
        return None

    def needed(self, need: Need) -> list[StockRun]:
        """In order."""
        bound = need.written if need.since is None else need.since
        found: list[StockRun] = []
        for earliest in self._starts(bound):
            asked = takewhile(lambda one: one.run_after <= need.written, self.runs_from(earliest))
            found = list(islice(asked, MOST_MOMENTS))
            if found and found[0].run_after <= bound and len(found) < MOST_MOMENTS:
                break
        return [one for one in found if one.run_after > bound] or found[-1:]

    def _starts(self, bound: Instant) -> Iterator[Instant]:
        """Timetables only go forward. One with a fixed delta keeps the rhythm of its own last run."""
        at = bound
        for _ in range(3):
            before = [run for run in self.record.runs_off_record(Span(at, at)) if run.logical_date <= at]
            if (
                run := max((r for r in before if r.automated), key=lambda r: r.logical_date, default=None)
            ) is None:
                break
            if run.span.end <= bound:
                yield from [run.logical_date] if bound - run.span.end < 31 * DAY else []
                break
            at = run.logical_date - 1
        reach = HOUR
        while reach < 4 * _LONGEST_GAP:
            yield Instant(max(bound - reach, EARLIEST))
            reach *= 4


def _utc(at: Instant) -> str:
    return zoned_time(at, timezone.utc)
