"""Finds the runs that have not started within `late_after`, or succeeded by `finish_by`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import tzinfo
from functools import cache
from itertools import chain, islice, takewhile
from typing import NamedTuple

from .. import reasons
from ..planning.occurrences import Occurrence
from ..reasons import Reason
from ..rules.conf import UNUSABLE_CONF
from ..time.english import short_duration, zoned_time
from ..time.instants import Instant, Span
from .keys import run_key
from .outcome import Outcome, State
from .problems import Deadline, Subject
from .timeline import Timeline

MOST_AT_ONCE = 1000

Overdue = tuple[Subject, Reason]


class RunTimes(NamedTuple):
    """An outcome, with its own run or the one that covers it."""

    outcome: Outcome
    state: State | None
    """None if there is no such run."""
    started_at: Instant | None
    ended_at: Instant | None
    is_first_try: bool
    """Whether the scheduler has created it, and nobody has cleared it."""


def subject_of(one: Outcome) -> Subject:
    return Subject(one.at, one.conf_key, one.series, one.row_id, one.label, one.key_value)


def late(timeline: Timeline, late_after: int, runs: Iterable[RunTimes], due: Span) -> Iterator[Overdue]:
    """Among those that were due in that stretch. A spread is no lateness."""
    limit, options = short_duration(late_after), timeline.schedule.options
    found = [(one, reason, timeline.now) for one, reason in _without_a_run(timeline, due)]
    for one in runs:
        if one.is_first_try and one.outcome.span and not one.outcome.reason.is_a(reasons.BACKFILLED):
            started = one.started_at
            reason = (
                reasons.RUN_STARTED_LATE.of(at=_local(timeline, started)) if started else reasons.RUN_QUEUED
            )
            found.append((subject_of(one.outcome), reason, started or timeline.now))
    for subject, reason, at in found:
        series = timeline.schedule.by_series_key.get(subject.series) if options.spread else None
        if at > subject.at + late_after + (0 if series is None else options.delay(series)):
            yield subject, reason.not_started_within(limit)


def unfinished(
    timeline: Timeline, deadline: Deadline, runs: Iterable[RunTimes], due: Span, since: Instant
) -> Iterator[Overdue]:
    """Among those that were due in that stretch, by each series' own clock. `since` is the last look."""
    schedule, now = timeline.schedule, timeline.now

    @cache
    def limit_at(at: Instant, zone: tzinfo) -> tuple[Instant, str]:
        return (limit := deadline.after(at, zone)), zoned_time(limit, zone)

    def limit_of(subject: Subject) -> tuple[Instant, str]:
        parts = schedule.by_series.get(schedule.by_series_key.get(subject.series, UNUSABLE_CONF), ())
        return limit_at(subject.at, parts[0][0].whole.zone if parts else schedule.parts[0].zone)

    found = [(one, reason, now) for one, reason in _without_a_run(timeline, due)]
    for one, state, _, ended, is_first_try in runs:
        subject = subject_of(one)
        if one.state == "missed":
            found.append((subject, one.reason, now))
        # One that is cleared after its deadline may have met it.
        elif (
            state is None
            or one.reason.is_a(reasons.BACKFILLED)
            or not (is_first_try or limit_of(subject)[0] > since)
        ):
            continue
        elif state != "success":
            found.append((subject, reasons.RUN_UNFINISHED.of(run_id=one.run_id, state=state), now))
        elif ended and is_first_try:
            found.append(
                (subject, reasons.RUN_ENDED_LATE.of(run_id=one.run_id, at=_local(timeline, ended)), ended)
            )
    for subject, reason, at in found:
        limit, text = limit_of(subject)
        if at > limit:
            yield subject, reason.not_finished_by(text)


def _without_a_run(timeline: Timeline, due: Span) -> Iterator[Overdue]:
    next_at = timeline.progress.next_at
    undecided = timeline.undecided() if next_at is not None and next_at <= due.end else iter(())
    verdicts = takewhile(lambda one: one.occurrence.at <= due.end, undecided)
    owed = (one for one in verdicts if one.status.state in ("planned", "paused") and one.step != "backfill")
    for one, status, *_ in chain(
        islice(owed, MOST_AT_ONCE), islice(timeline.behind_waits(due), MOST_AT_ONCE)
    ):
        if one.placement.due is not None and one.at >= due.start:
            yield _subject(one), status.reason
    for wait in timeline.waits:
        if wait.awaited and wait.kind != "backfill" and due.start <= wait.at <= due.end:
            subject = Subject(wait.at, wait.conf_key, wait.series, wait.row_id, wait.label, wait.key_value)
            yield subject, timeline.halted or wait.awaited.reason


def _subject(one: Occurrence) -> Subject:
    return Subject(one.at, run_key(one), one.series.keys[0], one.row_id, one.label, one.series.key_value)


def _local(timeline: Timeline, at: Instant) -> str:
    return zoned_time(at, timeline.schedule.parts[0].zone)
