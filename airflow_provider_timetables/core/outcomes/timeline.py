"""A schedule held against the record. The scheduler, tasks and every report get their answers here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from typing import Literal, NamedTuple

from .. import reasons
from ..planning.occurrences import Occurrence
from ..planning.part import Part
from ..planning.schedule import Bounds, Schedule
from ..reasons import Reason
from ..rules.conf import NO_CONF, UNKNOWN_CONF, params_problem
from ..time.english import zoned_time
from ..time.instants import DAY, EARLIEST, HOUR, LATEST, Instant, Span
from ..time.moments import BACKWARD
from .edits import Edits
from .keys import outcome_for
from .lateness import Lateness
from .matching import Matching
from .outcome import Outcome, OutcomeStore, PastRun, Progress, State, Status
from .runs import NewRun, Runs
from .waits import Awaited, Wait, Waits

_BATCH = 500
_ALWAYS = Span(EARLIEST, LATEST)


Step = Literal["none", "record", "hold", "run", "join", "wait", "backfill"]
"""What the scheduler does with an occurrence once it is due. See `decision`."""


class Verdict(NamedTuple):
    occurrence: Occurrence
    status: Status
    outcome: Outcome | None = None
    """The one on record, if it has had one."""
    step: Step = "none"
    run: PastRun | None = None
    """An existing run that the status names."""


@dataclass
class Timeline:
    """One look at a DAG, at one time."""

    schedule: Schedule
    bounds: Bounds
    record: OutcomeStore
    progress: Progress
    edits: Edits
    now: Instant
    halted: Reason | None = None
    """Why Airflow creates no runs for this DAG, if so."""
    params: Mapping[str, str] = field(default_factory=dict)
    waited: int = 0
    """How long the scheduler has waited for the watcher, which makes no run late."""
    last_dates: dict[Instant, Instant] = field(default_factory=dict)
    """See `LogicalDates`."""
    waits: Waits = field(default_factory=Waits)

    def __post_init__(self) -> None:
        self._matching = Matching(self.schedule, self.record, self.progress, self.edits)
        self.runs = Runs(self.schedule, self.bounds, self.record, self.progress, self.last_dates, self.waits)
        facts = self.record, self.progress, self.edits, self.waits, self.schedule.options
        self.lateness = Lateness(*facts, self.halted, self.now, self.waited)

    def verdicts(self, occurrences: Iterable[Occurrence]) -> Iterator[Verdict]:
        """Reads the record in batches. Those of an iterator start small, as it may be left early."""
        remaining, size = iter(occurrences), 2 if isinstance(occurrences, Iterator) else _BATCH
        while batch := list(islice(remaining, size)):
            loaded = self._matching.load(batch)
            outcomes = list(map(self._matching.outcome_of, loaded))
            self.runs.load([one for one, outcome in zip(loaded, outcomes, strict=True) if not outcome])
            yield from list(map(self._verdict, loaded, outcomes))
            size = min(size * 4, _BATCH)

    def recording(self, occurrence: Occurrence, status: Status, run: PastRun | None) -> Outcome:
        """The outcome of a verdict whose step is "record". Runs that are planned later take note of it."""
        outcome = outcome_for(occurrence, status, run.span if run else None)
        # Nothing else will do the work of a missed run, nor need do that of a manual one again.
        ends_an_interval = status.state == "missed" or status.reason.is_a(reasons.IN_A_MANUAL_RUN)
        if not (ends_an_interval and (usual := self.runs.as_written(occurrence))):
            return outcome
        self.runs.note_end(occurrence.conf, usual.span.end)
        return outcome._replace(series_end=usual.span.end)

    def coming_runs(self, among: Iterable[Occurrence] | None = None) -> Iterator[NewRun]:
        """The runs to come, pause apart, in order. May be endless."""
        self.runs.in_order = self.schedule.has_whole_series
        return self.runs.new(self._owed(self.undecided() if among is None else self.verdicts(among)))

    def undecided(self) -> Iterator[Verdict]:
        """At least the occurrences that are yet to have a run or be covered by one, in order."""
        return self._past_the_backlog(self.progress.first_open, self.schedule.last_due(self.bounds.latest))

    def waiting(self) -> Iterator[Verdict]:
        """The occurrences that have a `Wait` or are behind one, which `undecided` may lack."""
        return chain(self._waiting_in((one, one.at, one.at) for one in self.waits), self.behind_waits())

    def behind_waits(self, due: Span = _ALWAYS) -> Iterator[Verdict]:
        schedule, known = self.schedule, self.schedule.by_series_key
        ahead = (
            one
            for one in self.waits
            if one.kind == "series" and one.awaited and one.series in known
            if (schedule.next_of_series(known[one.series], one.at + 1) or LATEST) <= self.now
        )
        found = self._waiting_in((one, max(one.at, due.start), min(self.now, due.end)) for one in ahead)
        return (one for one in found if not self.waits.own(one.occurrence))

    def _waiting_in(self, stretches: Iterable[tuple[Wait, Instant, Instant]]) -> Iterator[Verdict]:
        known = self.schedule.by_series_key
        spans = dict.fromkeys(
            (known[one.series], first, last) for one, first, last in stretches if one.series in known
        )
        moments = chain.from_iterable(self.schedule.series_due(*span) for span in spans)
        return (
            one for one in self.verdicts(chain.from_iterable(moments)) if one.step in ("wait", "backfill")
        )

    def _past_the_backlog(self, first: Instant, final: Instant) -> Iterator[Verdict]:
        """Years of missed moments may await their outcomes. Meanwhile, only the last are looked at."""
        in_vain = 0
        for found in self.verdicts(self._with_a_run_ahead(first, final)):
            at = found.occurrence.at
            is_owed = found.status.state in ("planned", "paused")
            in_vain = 0 if is_owed or at >= self.now else in_vain + 1
            if in_vain > _BATCH:
                in_vain, resume = 0, min(map(self._first_not_missed, self.schedule.parts))
                if resume > at:
                    self.runs.in_order = False
                    yield from self._past_the_backlog(resume, final)
                    return
            yield found

    def _first_not_missed(self, part: Part) -> Instant:
        if self.bounds.catchup:
            return EARLIEST
        if part.makes_up_all or self.progress.no_room_since:
            return min(self.now - self.waited, self.progress.no_room_since or LATEST) - part.grace
        return part.planned.seek(self.now - self.waited, BACKWARD) or self.now

    def _owed(self, verdicts: Iterable[Verdict]) -> Iterator[Occurrence]:
        """A rule whose row is invalid goes on for ever, so the search gives up."""
        in_vain = 0
        for occurrence, status, _, step, _ in verdicts:
            if step == "join":
                self.runs.join(occurrence)
            elif status.state == "missed":
                self.recording(occurrence, status, None)
            elif status.state in ("planned", "paused") and occurrence.placement.due is not None:
                in_vain = 0
                yield occurrence
            elif status.state == "invalid" and occurrence.version and (in_vain := in_vain + 1) > _BATCH:
                return

    def missed_runs(self, first: Instant, last: Instant) -> list[NewRun]:
        """The runs that would make up for what was missed in that stretch, oldest first."""
        verdicts = self.verdicts(self.schedule.falling_due(first, min(last, self.now)))
        missed = [
            one for one, status, *_ in verdicts if status.state == "missed" and one.placement.due is not None
        ]
        self.runs.load(missed)
        owed = (
            one
            for one in missed
            if one.conf != UNKNOWN_CONF
            and self.runs.as_written(one)
            and not (self._by_existing_run(one) or self._problem(one))
        )
        return list(self.runs.new(owed))

    def backfill_runs(self) -> Iterator[NewRun]:
        """Every run inside `bounds`. One that Airflow has keeps its dates, and comes with no occurrences."""
        first, last = self.bounds.earliest or EARLIEST, self.schedule.last_due(self.bounds.latest)
        verdicts = self.verdicts(self._with_a_run_ahead(first, last))
        wanted = (
            one
            for one in verdicts
            if one.occurrence.placement.due is not None and one.status.state != "invalid"
        )
        for due, group in groupby(wanted, key=lambda found: found.occurrence.at):
            together, existing, owed = list(group), {}, []
            self.runs.load([found.occurrence for found in together])
            for occurrence, status, outcome, _, run in together:
                if not (usual := self.runs.as_written(occurrence)):
                    continue
                if occurrence.conf == NO_CONF:
                    run = run or self.runs.neighbours.manual.get(usual.span.start)
                if outcome and outcome.span and (date := outcome.logical_date) is not None:
                    existing[date] = NewRun(status.due or due, outcome.span, occurrence.conf, (), date)
                elif run:
                    date = run.logical_date
                    existing[date] = NewRun(status.due or due, run.span, occurrence.conf, (), date)
                elif not occurrence.part.halted:
                    owed.append(occurrence)
            for made in existing.values():
                self.runs.note_end(made.conf, made.span.end)
            yield from existing.values()
            yield from self.runs.new(owed)

    def _with_a_run_ahead(self, first: Instant, final: Instant) -> Iterator[Occurrence]:
        """Jumps over stretches without a run, which may have no end."""
        first = max(first, self.bounds.earliest or first)
        # Rolled runs join each other within a day, so one series may run a little apart from the whole.
        apart = DAY if self.schedule.displaces else 0
        while (due := self.schedule.moments.seek(first - apart)) is not None and first <= final:
            first = max(first, due - apart)
            yield from self.schedule.falling_due(first, min(first + HOUR + 2 * apart, final))
            first += HOUR + 2 * apart + 1

    def _verdict(self, occurrence: Occurrence, outcome: Outcome | None) -> Verdict:
        if outcome:
            status = self._matching.status(occurrence, outcome)
            is_new = status.state == "covered" and self._matching.is_renumbered(occurrence, outcome)
            return Verdict(occurrence, status, outcome, "record" if is_new else "none")
        if problem := self._problem(occurrence):
            return Verdict(occurrence, Status("invalid", reasons.INVALID_CONF.of(problem=problem)))
        if found := self._by_existing_run(occurrence):
            return found
        state, reason, step = self._without_a_run(occurrence)
        moved = occurrence.placement.reason if occurrence.placement.due is not None else reasons.NONE
        due = None if state == "excluded" else occurrence.at
        return Verdict(occurrence, Status(state, reason.after(moved), due), step=step)

    def _problem(self, occurrence: Occurrence) -> str | None:
        if occurrence.row is None and occurrence.part.source is None:
            return None
        return (occurrence.row and occurrence.row.problem) or params_problem(occurrence.conf, self.params)

    def _by_existing_run(self, occurrence: Occurrence) -> Verdict | None:
        if run := self.runs.older_than_the_record(occurrence):
            status = Status(run.state, occurrence.placement.reason, run.due, run.run_id)
            # It counts for every conf of its moment, so it is recorded only once they are known.
            return Verdict(
                occurrence, status, None, "none" if occurrence.conf == UNKNOWN_CONF else "record", run
            )
        if found := self.runs.in_the_way(occurrence):
            status = Status("covered", found[1], occurrence.at, found[0].run_id)
            return Verdict(occurrence, status, None, "record")
        return None

    def _without_a_run(self, occurrence: Occurrence) -> tuple[State, Reason, Step]:
        """The first line that fits decides."""
        at, part, progress = occurrence.at, occurrence.part, self.progress
        (due, reason), in_doubt = occurrence.placement, occurrence.placement.in_doubt
        if due is None and not in_doubt:
            return "excluded", reason, "record" if self.edits.excludes_for_good(at, self.now) else "hold"
        if outside := self._outside_the_dags_dates(occurrence):
            return "excluded", outside, "none"
        wait = self.waits.own(occurrence)
        if not wait and (since := self.edits.first_seen_after(occurrence)) is not None:
            return "excluded", reasons.NOT_YET_SEEN.of(at=zoned_time(since, part.zone)), "none"
        if min(at, occurrence.moved_from or at) <= progress.cleaned_until:
            return "covered", reasons.CLEANED, "none"
        if not in_doubt and self.runs.is_in_an_earlier_run(occurrence):
            return "covered", reasons.IN_AN_EARLIER_RUN, "record"
        if wait and wait.kind == "backfill":
            reason = self.halted or (wait.awaited.reason if wait.awaited else reasons.BACKFILL_WAITING)
            return "paused" if self.halted else "planned", reason, "backfill"
        # Whether its grace has run out since its wait ended, only the scheduler can tell.
        excuse = (self.bounds.catchup and self.waits.ahead_of(occurrence)) or self.lateness.excused_by(
            occurrence
        )
        behind = progress.last_run_due is not None and at < progress.last_run_due
        if not excuse and (behind or not self.bounds.catchup) and self.lateness.left(occurrence) < 0:
            if part.halted:
                return "excluded", part.halted, "record"
            reason = self.lateness.why_missed(occurrence)
            # A DAG's old events are no misses of its own.
            is_old = (
                max(at, occurrence.written, occurrence.moved_from or at) < progress.deployed_at - part.grace
            )
            return "missed", reason, "none" if is_old and not occurrence.version else "record"
        overtaken = self._is_overtaken(occurrence)
        if part.halted:
            return "excluded", part.halted, "record" if overtaken else "hold"
        if overtaken and progress.no_room_since is None and not excuse:
            return "missed", reasons.OVERTAKEN, "record"
        if in_doubt:
            return "paused", reason, "hold"
        state, reason = self._waiting(occurrence)
        if occurrence.conf == UNKNOWN_CONF:
            return state, reason, "hold"
        if at <= self.now and (cause := self.awaited_by(occurrence)):
            return state, self.halted or cause, "wait"
        # A run that was moved ahead has taken the time in between, so no later interval can reach back.
        joins = overtaken and not self.schedule.options.after and not self.runs.later_runs(occurrence, at + 1)
        return state, reason, "join" if joins else "run"

    def awaited_by(self, occurrence: Occurrence) -> Reason | None:
        """What it was last found to wait for, unless that has changed since."""
        if not self.waits:
            return None
        if (own := self.waits.own(occurrence)) and own.awaited and own.at == occurrence.at:
            return own.awaited.reason
        if (ahead := self.waits.ahead_of(occurrence)) and ahead.awaited and ahead != own:
            when = zoned_time(ahead.written, occurrence.part.zone)
            return reasons.BEHIND_ITS_SERIES.of(at=when, cause=ahead.awaited.reason)
        return None

    def spread(self, occurrence: Occurrence) -> Awaited | None:
        """While its series' own delay holds it back."""
        at = occurrence.at + self.schedule.options.delay(occurrence.series_id)
        if at <= max(self.now, occurrence.at):
            return None
        return Awaited(reasons.SPREAD.of(at=zoned_time(at, occurrence.part.zone)), at)

    def _waiting(self, occurrence: Occurrence) -> tuple[State, Reason]:
        if self.halted:
            return "paused", self.halted
        if spread := self.spread(occurrence):
            return "planned", spread.reason
        if occurrence.at > self.now:
            return "planned", reasons.NONE
        if occurrence.conf == UNKNOWN_CONF:
            return "planned", reasons.NO_CONF_YET
        if self.progress.lacks_assets:
            return "planned", reasons.NO_ASSETS_YET
        return "planned", reasons.WAITING if self.progress.no_room_since is None else reasons.NO_ROOM

    def _outside_the_dags_dates(self, occurrence: Occurrence) -> Reason | None:
        at, zone = occurrence.moved_from or occurrence.at, occurrence.part.zone
        earliest, latest, _ = self.bounds
        if self.runs.as_written(occurrence):
            return None
        if latest is not None and at > latest:
            return reasons.AFTER_END.of(at=zoned_time(latest, zone))
        is_before = earliest is not None and min(at, occurrence.at) < earliest
        reason = reasons.BEFORE_START if is_before else reasons.BEGINS_BEFORE_START
        return reason.of(at=zoned_time(earliest or at, zone))

    def _is_overtaken(self, occurrence: Occurrence) -> bool:
        part, latest = occurrence.part, self.bounds.latest
        if part.makes_up_all or self.bounds.catchup or occurrence.conf == UNKNOWN_CONF:
            return False
        clock = Instant(self.now - self.waited - self.schedule.options.delay(occurrence.series_id))
        until = min(clock, self.schedule.last_due(latest, occurrence.conf))
        return self.schedule.is_overtaken(occurrence, until)
