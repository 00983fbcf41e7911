"""A schedule held against the record. The scheduler, tasks and every report get their answers here."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import NamedTuple

from ..frozen import digest
from ..planning.intervals import SincePrevious, Trailing
from ..planning.occurrences import Occurrence
from ..planning.part import Part
from ..planning.replacements import PERIOD_REACH, ROW_REACH, SKIPPED_BY, Replacing
from ..planning.schedule import Bounds, Run, Schedule
from ..rules.conf import NO_CONF, UNKNOWN_CONF, Conf, params_problem
from ..time.english import counted, local_time, short_duration
from ..time.instants import DAY, EARLIEST, HOUR, LATEST, MINUTE, SECOND, Instant, Span
from ..time.moments import BACKWARD, FORWARD, Sorted
from .edits import Edits
from .record import MOVED, RAN, Outcome, PastRun, Progress, Record, State, Status

PAUSED = "the DAG is paused"
INACTIVE = "the DAG's file is gone or has an import error"
NO_SCHEDULED_RUNS = "the DAG is closed to scheduled runs"
NOT_YET_SEEN = "it was already past when Airflow first saw this time"
WAITING = "due, and waiting for the scheduler"
NO_ROOM = "waiting for earlier runs to end, as max_active_runs demands"
NO_CONF_YET = (
    "its conf is not stored with the DAG, because the row is far from the present, and no watcher has read it"
)
_BATCH = 500


class Finding(NamedTuple):
    occurrence: Occurrence
    status: Status
    outcome: Outcome | None = None
    """The one on record, if it has had one."""
    final: bool = False
    """Whether the status is to be recorded as its outcome once it is due."""
    run: PastRun | None = None
    """An existing run that the status names."""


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


@dataclass
class History:
    """One look at a DAG, at one time."""

    schedule: Schedule
    bounds: Bounds
    record: Record
    progress: Progress
    edits: Edits
    now: Instant
    halted: str | None = None
    """Why Airflow creates no runs for this DAG, if so."""
    params: Mapping[str, str] = field(default_factory=dict)
    waited: int = 0
    """How long the scheduler has waited for the watcher, which makes no run late."""

    def __post_init__(self) -> None:
        self._written_span = self.record.written_span()
        self._outcomes: dict[str, Outcome] = {}
        self._loaded = Span(LATEST, EARLIEST)
        self._runs: dict[tuple[str | None, Instant], PastRun] = {}
        self._dues: dict[str | None, list[Instant]] = {}
        self._manual: dict[Instant, PastRun] = {}
        self._beside: dict[tuple[str, int], PastRun | None] = {}
        self._planned: dict[str, list[PastRun]] = {}
        self._taken: dict[int, set[Instant]] = {}

    def findings(self, occurrences: Iterable[Occurrence]) -> Iterator[Finding]:
        """Reads the record in batches, small ones first."""
        remaining, size = iter(occurrences), 2
        while batch := list(islice(remaining, size)):
            self._load(batch)
            yield from map(self._finding, batch)
            size = min(size * 4, _BATCH)

    def outcome_of(self, occurrence: Occurrence) -> Outcome | None:
        """Whether the occurrence has had its outcome, and which. Nothing else decides that."""
        found = [outcome for key in keys_of(occurrence) if (outcome := self._outcomes.get(key))]
        if not found and occurrence.conf == UNKNOWN_CONF:
            # Rows that are far from the present have only their moments to go by.
            return self._outcomes.get(str(occurrence.written))
        return next((outcome for outcome in found if outcome.state != "missed"), found[0] if found else None)

    def coming_runs(self) -> Iterator[NewRun]:
        """The runs to come, pause apart, in order. May be endless."""
        final = LATEST if self.bounds.latest is None else self.schedule.intervals.last_due(self.bounds.latest)
        return self.new_runs(self._owed(self._past_the_backlog(self.progress.decided_until + 1, final)))

    def _past_the_backlog(self, first: Instant, final: Instant) -> Iterator[Finding]:
        """Years of missed moments may await their outcomes. Meanwhile, only the last are looked at."""
        in_vain = 0
        for found in self.findings(self._with_a_run_ahead(first, final)):
            at = found.occurrence.at
            in_vain = in_vain + 1 if found.final and at < self.now else 0
            if in_vain > _BATCH:
                in_vain, resume = 0, min(map(self._first_not_missed, self.schedule.parts))
                if resume > at:
                    yield from self._past_the_backlog(resume, final)
                    return
            yield found

    def _first_not_missed(self, part: Part) -> Instant:
        if self.bounds.catchup:
            return EARLIEST
        if part.makes_up_all:
            return min(self.now - self.waited, self.progress.no_room_since or LATEST) - part.grace
        return part.planned.seek(self.now - self.waited, BACKWARD) or self.now

    def _owed(self, findings: Iterable[Finding]) -> Iterator[Occurrence]:
        """A rule whose row is invalid goes on for ever, so the search gives up."""
        in_vain = 0
        for occurrence, status, *_ in findings:
            if status.state in ("planned", "paused") and occurrence.placement.due is not None:
                in_vain = 0
                yield occurrence
            elif status.state == "invalid" and occurrence.version and (in_vain := in_vain + 1) > _BATCH:
                return

    def new_runs(self, occurrences: Iterable[Occurrence]) -> Iterator[NewRun]:
        """Occurrences that are due together share a run if their conf is equal. They must be in order."""
        for due, together in groupby(occurrences, key=lambda occurrence: occurrence.at):
            by_key: dict[str, list[Occurrence]] = {}
            for occurrence in together:
                by_key.setdefault(run_key(occurrence), []).append(occurrence)
            for key, members in sorted(by_key.items(), key=lambda item: _row_order(item[1][0])):
                if run := self._run_for(members[0]):
                    early = self._free_span(Span(due, due)).start if due < run.span.start else None
                    span = self._free_span(run.span) if early is None else run.span
                    self._planned.setdefault(key, []).append(
                        PastRun("", span.start, span, True, "queued", due)
                    )
                    yield NewRun(due, span, members[0].conf, sorted(members, key=_row_order), early)

    def status_of_row(self, row: Replacing) -> list[Status]:
        """What has come of a row that skips or moves: one status for each occurrence that it names."""
        replacements, statuses = self.schedule.replacements, []
        named = replacements.occurrences(row).values()
        for one, status, outcome, _, run in self.findings(map(replacements.apply, named)):
            assert one.replaced
            if replacements.of(one) is not row:
                status = Status("invalid", "A newer row skips or moves the same run. Delete one of them.")
            elif run or (outcome and not _was_replaced(one, outcome)):
                what = "run" if status.state in (*RAN, "covered") else f"been {status.state}"
                advice = "Delete this row, or clear its `replaces` to get one more run."
                status = Status("invalid", f"What this row replaces has already {what}. {advice}")
            statuses.append(status)
        when = local_time(row.written, row.events.zone)
        narrowed = " with that rule_id or conf" if row.row.rule_id or row.row.row.conf else ""
        advice = "Set `replaces` to a time as the schedule writes it, before any roll or shift."
        if not statuses and (recorded := self._outcomes_by(row)):
            return [outcome.status for outcome in recorded]
        return statuses or [Status("invalid", f"The schedule has no run{narrowed} for {when}. {advice}")]

    def _outcomes_by(self, row: Replacing) -> list[Outcome]:
        """For a row whose rule has since been edited or deleted."""
        found = self.record.outcomes(self.edits.named.get(row.name, ()))
        return [one for one in found if one.is_moved or one.reason.startswith(SKIPPED_BY)]

    def missed_runs(self, first: Instant, last: Instant) -> list[NewRun]:
        """The runs that would make up for what was missed in that stretch, oldest first."""
        findings = self.findings(self.schedule.falling_due(first, min(last, self.now)))
        missed = [
            one for one, status, *_ in findings if status.state == "missed" and one.placement.due is not None
        ]
        self._load_runs([one.at for one in missed])
        owed = (
            one
            for one in missed
            if one.conf != UNKNOWN_CONF and not self._by_existing_run(one) and not self._problem(one)
        )
        return list(self.new_runs(owed))

    def backfill_runs(self) -> Iterator[NewRun]:
        """Every run inside `bounds`. One that Airflow has keeps its dates, and comes with no occurrences."""
        first, last = (
            self.bounds.earliest or EARLIEST,
            self.schedule.intervals.last_due(self.bounds.latest or LATEST),
        )
        findings = self.findings(self._with_a_run_ahead(first, last))
        wanted = (
            one
            for one in findings
            if one.occurrence.placement.due is not None and one.status.state != "invalid"
        )
        for due, together in groupby(wanted, key=lambda found: found.occurrence.at):
            self._load_runs([due])
            existing, owed = {}, []
            for occurrence, status, outcome, _, run in together:
                stock = self.schedule.run_at(occurrence.moved_from or due, None, self.bounds, occurrence.conf)
                span = outcome.span if outcome else run.span if run else None
                if span is None and stock and occurrence.conf == NO_CONF and stock.span.start in self._manual:
                    span = stock.span
                early = outcome.logical_date if outcome and outcome.is_moved else None
                if stock and span and (early or span.start in self._taken_around(span.start)):
                    existing[early or span.start] = NewRun(
                        status.due or due, span, occurrence.conf, (), early
                    )
                elif stock and not occurrence.part.halted:
                    owed.append(occurrence)
            yield from existing.values()
            yield from self.new_runs(owed)

    def _with_a_run_ahead(self, first: Instant, final: Instant) -> Iterator[Occurrence]:
        """Jumps over stretches without a run, which may have no end."""
        first = max(first, self.bounds.earliest or first)
        # Rolled runs join each other within a day, so one series may run a little apart from the whole.
        apart = DAY if self.schedule.displaces else 0
        while (due := self.schedule.moments.seek(first - apart)) is not None and first <= final:
            first = max(first, due - apart)
            yield from self.schedule.falling_due(first, min(first + HOUR + 2 * apart, final))
            first += HOUR + 2 * apart + 1

    def _finding(self, occurrence: Occurrence) -> Finding:
        if outcome := self.outcome_of(occurrence):
            return Finding(occurrence, self._as_recorded(occurrence, outcome), outcome)
        if problem := self._problem(occurrence):
            return Finding(occurrence, Status("invalid", problem))
        if found := self._by_existing_run(occurrence):
            return found
        state, reason, final = self._without_a_run(occurrence)
        moved = occurrence.placement.reason if occurrence.placement.due is not None else ""
        due = None if state == "excluded" else occurrence.at
        return Finding(occurrence, Status(state, "; ".join(filter(None, (moved, reason))), due), final=final)

    def _problem(self, occurrence: Occurrence) -> str | None:
        return (occurrence.row and occurrence.row.problem) or params_problem(occurrence.conf, self.params)

    def _as_recorded(self, occurrence: Occurrence, outcome: Outcome) -> Status:
        if outcome.state not in RAN:
            return outcome.status
        row_id = occurrence.row and occurrence.row.id
        # Equal rows without an id are known by their number.
        is_extra = occurrence.row and not occurrence.version and outcome.key not in keys_of(occurrence)
        if is_extra or (None not in (row_id, outcome.row_id) and row_id != outcome.row_id):
            return outcome.status._replace(
                state="covered", reason="the run for its time and conf was made without it"
            )
        if outcome.written != occurrence.written:
            when = local_time(outcome.at, occurrence.part.zone)
            return outcome.status._replace(
                state="covered", reason=f"it had its run at {when}, before it was moved"
            )
        return outcome.status

    def _by_existing_run(self, occurrence: Occurrence) -> Finding | None:
        """Runs that are older than the record count for the moments that they ran for."""
        due, written, key = occurrence.placement.due, occurrence.written, conf_key(occurrence.conf)
        usual = occurrence.replaced.due if occurrence.replaced else due
        run = None if usual is None else self._runs.get((None, usual))
        if run is None and (None, written) in self._runs and written not in self.schedule.moments:
            run = self._runs[None, written]
        if run:
            return Finding(
                occurrence,
                Status(run.state, occurrence.placement.reason, run.due, run.run_id),
                None,
                True,
                run,
            )
        if due is None or occurrence.replaced:
            return None
        if not (wanted := self.schedule.run_at(due, None, self.bounds, occurrence.conf)):
            return None
        later = self._neighbour(key, due, FORWARD)
        if run := self._runs.get((key, due)):
            reason = "the run for its time and conf was made without it"
        elif later and later.span.start < wanted.span.end <= later.span.end:
            run, reason = later, "another run's interval holds it"
        elif (
            self._manual
            and not self._run_at(due, occurrence.conf)
            and (run := self._manual.get(wanted.span.start))
        ):
            reason = "a run that was started otherwise has its logical date"
        else:
            return None
        return Finding(occurrence, Status("covered", reason, due, run.run_id), None, True)

    def _without_a_run(self, occurrence: Occurrence) -> tuple[State, str, bool]:
        """The state, its reason, and whether it is to be recorded."""
        at, part, progress = occurrence.at, occurrence.part, self.progress
        due, reason, in_doubt = occurrence.placement
        if due is None and not in_doubt:
            loosening = self.edits.loosening(self.now)
            return "excluded", reason, loosening is None or at < loosening
        if outside := self._outside_the_dags_dates(occurrence):
            return "excluded", outside, False
        behind = progress.last_run_due is not None and at < progress.last_run_due
        since = self.edits.since.get(occurrence.version or "")
        if since is not None and at < since and (behind or not self.bounds.catchup):
            return (
                "excluded",
                f"{NOT_YET_SEEN}, at {local_time(since, part.zone)}",
                False,
            )
        if min(at, occurrence.moved_from or at) <= progress.cleaned_until:
            return "covered", "it is older than the record, which has been cleaned", False
        if not in_doubt and not self._run_for(occurrence):
            return "covered", "an earlier run has a later logical date than this one would get", True
        if (behind or not self.bounds.catchup) and self._is_late(occurrence):
            if part.halted:
                return "excluded", part.halted, True
            return "missed", self._why_late(occurrence), at >= progress.deployed_at - part.grace
        if self._is_overtaken(occurrence):
            if progress.no_room_since is not None:
                return (
                    "covered",
                    "it waited for max_active_runs, and with missed='latest' the newest runs for it",
                    True,
                )
            return "missed", "a later moment is due too, and with missed='latest' only that one runs", True
        if in_doubt or part.halted or self.halted:
            return (
                ("excluded" if part.halted else "paused"),
                part.halted or (reason if in_doubt else self.halted) or "",
                False,
            )
        if at > self.now:
            return "planned", "", False
        if occurrence.conf == UNKNOWN_CONF:
            return "planned", NO_CONF_YET, False
        return (
            "planned",
            WAITING if progress.no_room_since is None else NO_ROOM,
            False,
        )

    def _outside_the_dags_dates(self, occurrence: Occurrence) -> str | None:
        at, zone, (earliest, latest, _) = (
            occurrence.moved_from or occurrence.at,
            occurrence.part.zone,
            self.bounds,
        )
        if self.schedule.run_at(at, None, self.bounds, occurrence.conf):
            return None
        if latest is not None and at > latest:
            return f"after the DAG's end_date, {local_time(latest, zone)}"
        what = "before" if at < (earliest or at) else "its interval would begin before"
        return f"{what} the DAG's start_date, {local_time(earliest or at, zone)}"

    def late_from(self, occurrence: Occurrence) -> Instant:
        return self.edits.released_at(occurrence.at) + occurrence.part.grace + 1

    def _is_late(self, occurrence: Occurrence) -> bool:
        """Waiting for room is not lateness."""
        clock = min(self.now - self.waited, self.progress.no_room_since or LATEST)
        return self.late_from(occurrence) <= clock

    def _is_overtaken(self, occurrence: Occurrence) -> bool:
        part, latest = occurrence.part, self.bounds.latest
        if part.makes_up_all or self.bounds.catchup or occurrence.conf == UNKNOWN_CONF:
            return False
        until = self.now - self.waited
        until = until if latest is None else min(until, self.schedule.intervals.last_due(latest))
        return self.schedule.is_overtaken(occurrence, until)

    def _why_late(self, occurrence: Occurrence) -> str:
        at, zone, unread = occurrence.at, occurrence.part.zone, self.edits.unread
        grace = f"grace ({short_duration(occurrence.part.grace)})"
        if occurrence.placement.in_doubt:
            return f"{grace} ran out while {occurrence.placement.reason}"
        if self.progress.next_at is not None and self.progress.next_at <= at:
            if self.halted:
                return (
                    f"{grace} ran out while {self.halted.replace(' is ', ' was ').replace(' has ', ' had ')}"
                )
            if occurrence.conf == UNKNOWN_CONF and self.late_from(occurrence) > self.now - MINUTE:
                return f"{grace} ran out, and {NO_CONF_YET}"
            return f"{grace} ran out while no scheduler was running"
        if unread and unread.start <= self.late_from(occurrence) <= unread.end:
            ends = " to ".join(local_time(end - end % SECOND, zone) for end in unread)
            return (
                f"{grace} ran out while its table was not read, from {ends}, because it or Airflow was down"
            )
        return f"{grace} had already run out when Airflow first saw it"

    def _run_for(self, occurrence: Occurrence) -> Run | None:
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

    def _may_be_on_record(self, occurrence: Occurrence) -> bool:
        """Spares most of the queries for a year's calendar."""
        if self._written_span is None:
            return False
        reach = 0 if occurrence.version is None else PERIOD_REACH if occurrence.series.became else ROW_REACH
        return self._written_span.start - reach <= occurrence.written <= self._written_span.end + reach

    def _load(self, batch: Sequence[Occurrence]) -> None:
        outcomes = list(
            self.record.outcomes(
                {key for one in filter(self._may_be_on_record, batch) for key in keys_of(one)}
            )
        )
        if unknown := [
            one.written for one in batch if one.conf == UNKNOWN_CONF and self._may_be_on_record(one)
        ]:
            nearby = self.record.outcomes_between(min(unknown), max(unknown), 100 * _BATCH)
            self._outcomes = {str(outcome.written): outcome for outcome in nearby}
        else:
            self._outcomes = {}
        self._outcomes |= {one.alias: one for one in outcomes if one.alias} | {
            one.key: one for one in outcomes
        }
        open_ones = [one for one in batch if not self.outcome_of(one)]
        self._load_runs([at for one in open_ones for at in (one.at, one.written, one.moved_from or one.at)])

    def _load_runs(self, times: Sequence[Instant]) -> None:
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


def conf_key(conf: Conf) -> str:
    return digest(conf)


def run_key(occurrence: Occurrence) -> str:
    """Occurrences that are due together share a run if they have the same one."""
    key = conf_key(occurrence.conf)
    return key if occurrence.moved_from is None else f"{MOVED}{key[:12]}{digest(occurrence.moved_from)[:11]}"


def has_conf(outcome: Outcome) -> bool:
    return not outcome.conf_key.removeprefix(MOVED).startswith(conf_key(NO_CONF)[:12])


def _was_replaced(occurrence: Occurrence, outcome: Outcome) -> bool:
    if occurrence.moved_from is None:
        return outcome.state == "excluded"
    return outcome.is_moved and outcome.at == occurrence.at


def outcome_for(occurrence: Occurrence, status: Status, span: Span | None = None) -> Outcome:
    row, at = occurrence.row, status.due if status.due is not None else occurrence.at
    about_the_row = (True, row.id, row.label) if row else (occurrence.part.source is not None, None, None)
    return Outcome(
        occurrence.key, occurrence.alias, occurrence.written, at, status.state, status.reason,
        run_key(occurrence), *about_the_row, status.run_id, span,
    )  # fmt: skip


def keys_of(occurrence: Occurrence) -> list[str]:
    keys = [occurrence.key, *filter(None, [occurrence.alias])]
    if occurrence.version is None and occurrence.conf not in (NO_CONF, UNKNOWN_CONF):
        # It may have been missed while its conf was not known.
        keys.append(occurrence.series.key(f"{occurrence.written} {digest(UNKNOWN_CONF)}"))
    return keys


def _row_order(occurrence: Occurrence) -> tuple[int, str, Instant]:
    return *(occurrence.row.order if occurrence.row else (0, "")), occurrence.written
