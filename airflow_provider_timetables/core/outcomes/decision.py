"""Gives the occurrences that have fallen due their outcomes. Only the scheduler acts on it.

The queue offers what is due, oldest first. `Timeline` says which step each occurrence takes:

    "none"    It has its outcome, or can never have one.
    "record"  It gets an outcome without a run.
    "hold"    It can have no outcome yet. Its series goes on, unless the DAG catches up in order.
    "run"     It takes a slot. Without one, the turn ends, so a slot goes to whoever has waited longest.
    "join"    Likewise, but the slot goes to its series' newest run, and only then is it covered.
    "wait"    It waits for one of its `Conditions`, or behind another that does. The queue passes it by.

A "run" or a "join" is first held against its conditions, and gets a `Wait` if one is not met. A "backfill" is
left to the end of the turn.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import merge
from itertools import chain, groupby, islice

from msgspec.structs import replace

from .. import reasons
from ..planning.occurrences import Occurrence
from ..planning.schedule import Schedule
from ..rules.conf import UNKNOWN_CONF
from ..time.instants import DAY, LATEST, MINUTE, Instant, Span
from .conditions import Conditions, FindUpstream
from .edits import LOOSEN_AFTER
from .keys import outcome_for
from .lateness import with_halt
from .outcome import RAN, Outcome, PastRun, Progress, Status
from .queue import SeriesQueue
from .runs import NewRun, by_run
from .timeline import Timeline, Verdict
from .waiting import Waiting
from .waits import Awaited

# These keep a transaction short. The rest follows in the DAG's next turns.
MOST_RUNS = 50
MOST_OCCURRENCES = 2000
_LARGEST_BATCH = 250
# A run covers no more than so many. Later ones wait for the series' next slot.
MOST_JOINED = 1000
# Every DAG is looked at this often.
LOOK_AHEAD = DAY
# How many rows the watcher is asked for at a time, where they are too old for its usual query.
WANTED_ROWS = 200


@dataclass
class Limits:
    room: int
    """The number of runs that max_active_runs still allows."""
    most_runs: int = MOST_RUNS
    has_time: Callable[[], bool] = lambda: True
    has_assets: Callable[[Instant], bool] = lambda _: True
    """Whether the runs of a moment may start, where they wait for assets."""
    reserved: int = 0
    """The slots that a backfill leaves free."""
    find_upstream: FindUpstream = lambda dag_id: reasons.UNKNOWN_UPSTREAM.of(dag_id=dag_id)
    released: Collection[str] = ()
    """The keys of the waits for which what they await has changed."""


@dataclass
class Decision:
    progress: Progress
    runs: list[NewRun] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    """Those without a new run."""
    covered: list[tuple[int, Outcome]] = field(default_factory=list)
    """Each with the number of the new run that does its work."""
    wake_at: Instant = LATEST
    """When to decide again, unless an edit comes first."""
    blocked: bool = False
    """Whether to decide again as soon as the DAG may have another run."""
    reserved: int = 0
    """So many free slots do not count as that, since only a backfill wants one."""
    waiting: Occurrence | None = None
    """The one that is to have the next slot."""
    catches_up: bool = False
    """Whether it has a run that is past its grace, so that the next must wait for another scheduler loop."""
    wanted: Span | None = None
    """The stretch of time whose rows the waiting occurrences come from."""
    lacks_conf: Occurrence | None = None


def decide(timeline: Timeline, queue: SeriesQueue, limits: Limits) -> Decision:
    return _Decider(timeline, queue, limits).decide()


class _Decider:
    def __init__(self, timeline: Timeline, queue: SeriesQueue, limits: Limits) -> None:
        self.timeline, self.queue, self.limits, self.now = timeline, queue, limits, timeline.now
        self.decision = Decision(timeline.progress)
        self.decided: set[str] = set()
        """The keys of this turn's outcomes, which the record does not have yet."""
        self.seen = 0
        self.is_full = self.lacks_assets = False
        self.held_up_by: Occurrence | None = None
        self.conditions, self.waiting = Conditions(timeline, limits.find_upstream), Waiting(timeline, queue)

    def decide(self) -> Decision:
        self.timeline.runs.in_order = True
        events_from = self._check_events(self.waiting.release(self.limits.released))
        # Catching up must not pass an event, which would then count as late.
        finished = not (events_from and self.timeline.bounds.catchup) and self._go_through_the_queue()
        if finished and not events_from and self.timeline.waits:
            self.waiting.drop_released()
            self._backfill()
        self._note_progress(events_from, finished)
        self._note_wake(unfinished=bool(events_from) or not (finished or self._has_stopped))
        self._note_wanted_rows()
        return self.decision

    @property
    def _has_stopped(self) -> bool:
        return self.held_up_by is not None or self.decision.waiting is not None

    def _may_go_on(self) -> bool:
        """However short time is, each turn gets somewhere."""
        return not self.seen or (self.seen < MOST_OCCURRENCES and self.limits.has_time())

    def _check_events(self, since: Instant | None) -> Instant | None:
        """Reopens the series of the events that lack an outcome. Gives where to go on, if it is not done."""
        progress = self.timeline.progress
        if (since := min(filter(None, (since, progress.events_from)), default=None)) is None:
            return None
        first = max(since, progress.cleaned_until + 1)
        events = self.timeline.schedule.falling_due(first, progress.decided_until, only_listed=True)
        for number, (one, _, _, step, _) in enumerate(self.timeline.verdicts(events)):
            if number >= _LARGEST_BATCH and one.at > first:
                return one.at
            if step not in ("none", "wait", "backfill"):
                self.queue.reopen(one.series_id, one.at)
        return None

    def _go_through_the_queue(self) -> bool:
        """True if nothing is left that is due."""
        size = 2 * max(min(self.limits.room, self.limits.most_runs), 1)
        while (due := self.queue.count_due(self.now)) and self._may_go_on():
            # While a whole batch leaves room for every series, their order deprives nobody.
            is_scarce = due + size > self.limits.room - len(self.decision.runs)
            in_order = self.timeline.bounds.catchup or is_scarce
            batch = list(self.queue.take(self.now, size, in_order=in_order))
            found = iter(list(self.timeline.verdicts(list(chain.from_iterable(batch)))))
            for number, together in enumerate(batch):
                if not self._settle(list(islice(found, len(together)))):
                    for left in batch[number:]:
                        self.queue.put_back(left)
                    return False
            self.seen += max(sum(map(len, batch)), size // 4, 1)
            size = min(2 * size, _LARGEST_BATCH)
        return not due

    def _settle(self, together: Sequence[Verdict]) -> bool:
        """One series at one moment. False if the turn ends before it."""
        if not self._record_and_hold(together):
            return False
        while waiting := self._open(together, "run", "join"):
            ready = self._open(together, "run")
            if self._is_held_back(first := by_run(ready or waiting)[0]):
                continue
            members, joined = (first, []) if ready else self._newest(first[0])
            if not self._has_slot(waiting[0], members):
                return False
            self._run(members, joined)
        return True

    def _is_held_back(self, members: Sequence[Occurrence]) -> bool:
        """By a condition, or for good because its grace has run out since its wait ended."""
        timeline, one, catchup = self.timeline, members[0], self.timeline.bounds.catchup
        if not (timeline.schedule.options.has_conditions or timeline.waits):
            return False
        excuse = timeline.lateness.excused_by(one)
        if timeline.halted and not excuse:
            return False
        if timeline.awaited_by(one):
            # This turn has just made an earlier one wait.
            self.decided.update(member.key for member in members)
            return True
        if awaited := self.conditions.awaited(members):
            is_old = catchup and one.at < self.now - one.part.grace
            has_waited = excuse and not (excuse.kind == "run" and not timeline.schedule.options.after)
            if self.conditions.may_be_skipped(one, awaited) and not (is_old or has_waited):
                self._record(members, Status("excluded", reasons.OVERLAPPED.of(**awaited.reason.values)))
                return True
            in_order = (
                catchup or timeline.schedule.options.depends_on_past or awaited.reason.is_a(reasons.OVERLAP)
            )
            self.waiting.begin(members, "series" if in_order else "run", awaited)
            self.decided.update(member.key for member in members)
            return True
        if excuse and not catchup and timeline.lateness.left(one) < 0:
            reason = timeline.lateness.why_missed(one).after(one.placement.reason)
            self._record(members, Status("missed", reason, one.at))
            return True
        return False

    def _record(self, members: Sequence[Occurrence], status: Status, run: PastRun | None = None) -> None:
        self.decided.update(one.key for one in members)
        self.decision.outcomes += [self.timeline.recording(one, status, run) for one in members]
        self.waiting.end(members)

    def _backfill(self) -> None:
        """Oldest first, in the slots that are left."""
        timeline, limits, runs = self.timeline, self.limits, self.decision.runs
        in_order, passed = timeline.schedule.options.depends_on_past, set[str]()
        for wait in sorted((one for one in timeline.waits if one.kind == "backfill"), key=lambda one: one.at):
            if wait.series in passed or wait.key not in timeline.waits.by_key:
                continue
            if (awaited := wait.awaited) is None:
                has_room = len(runs) < min(limits.room - limits.reserved, limits.most_runs)
                if timeline.halted or not (has_room and self._may_go_on()):
                    self.decision.blocked, self.decision.reserved = True, limits.reserved
                    return
                # The watcher wakes the DAG once it has read the conf.
                found = self.waiting.occurrences_of(wait)
                if any(one.conf == UNKNOWN_CONF for one in found):
                    return
                self.seen += 1
                awaited = self._start_backfill(wait.key, found)
            if awaited and (in_order or awaited.dag_id is None):
                passed.add(wait.series)

    def _start_backfill(self, key: str, found: Sequence[Occurrence]) -> Awaited | None:
        verdicts = list(self.timeline.verdicts(found))
        # The queue has passed them, so one that has been excluded or covered since gets its outcome here.
        self._record_and_hold([one for one in verdicts if one.step == "record"])
        if not (members := self._open(verdicts, "backfill")):
            self.timeline.waits.drop(key)
            return None
        if awaited := self.conditions.awaited(members, spreads=False):
            self.waiting.begin(members, "backfill", awaited)
            return awaited
        marked = (
            one.placement._replace(reason=reasons.BACKFILLED.after(one.placement.reason)) for one in members
        )
        self._run([one._replace(placement=mark) for one, mark in zip(members, marked, strict=True)], [])
        return None

    def _open(self, verdicts: Sequence[Verdict], *steps: str) -> list[Occurrence]:
        return [
            one.occurrence for one in verdicts if one.step in steps and one.occurrence.key not in self.decided
        ]

    def _record_and_hold(self, together: Sequence[Verdict]) -> bool:
        for one, status, _, step, run in together:
            if step == "record" and one.key not in self.decided:
                self._record([one], status, run)
            elif step == "wait" and self.timeline.bounds.catchup:
                self.queue.pass_over(one.series_id, self.now)
            elif step == "hold" and self.timeline.bounds.catchup:
                self.held_up_by = one
            elif step == "hold":
                self.queue.hold(one, self._looks_again_at(one))
        return self.held_up_by is None

    def _newest(self, oldest: Occurrence) -> tuple[list[Occurrence], list[Occurrence]]:
        """The occurrences of the run that takes the slot of `oldest`, and those that it covers."""
        schedule = self.timeline.schedule
        moments = schedule.series_due(
            oldest.conf, oldest.at, self.now - schedule.options.delay(oldest.series_id)
        )
        alike = (one for one in chain.from_iterable(islice(moments, MOST_JOINED)) if one.conf == oldest.conf)
        verdicts = self.timeline.verdicts(alike)
        joined: list[Occurrence] = []
        for _, group in groupby(verdicts, key=lambda found: found.occurrence.at):
            together = list(group)
            self.seen += len(together)
            if ready := self._open(together, "run"):
                # An event or a moved run in between covers nothing.
                members = by_run(ready + self._open(together, "join"))[0]
                sides = {one.series.scope for one in members if one.moved_from is None}
                return members, [one for one in joined if one.series.scope in sides]
            joined += self._open(together, "join")
        last = joined[-1].at
        return [one for one in joined if one.at == last], [one for one in joined if one.at < last]

    def _has_slot(self, oldest: Occurrence, members: Sequence[Occurrence]) -> bool:
        timeline, decision, limits, due = self.timeline, self.decision, self.limits, members[0].at
        # Catching up keeps Airflow's own pace of one run in each loop.
        catches_up = timeline.bounds.catchup and due < self.now - timeline.schedule.grace
        self.is_full = timeline.halted == reasons.DRAINING or (
            not timeline.halted and len(decision.runs) >= limits.room
        )
        if not timeline.halted and not limits.has_assets(due):
            self.lacks_assets = True
        if timeline.halted or self.is_full or self.lacks_assets:
            decision.waiting = oldest
            return False
        if len(decision.runs) >= (1 if catches_up else limits.most_runs):
            return False
        decision.catches_up |= catches_up
        return True

    def _run(self, members: Sequence[Occurrence], joined: Sequence[Occurrence]) -> None:
        runs, number = self.timeline.runs, len(self.decision.runs)
        for one in joined:
            runs.join(one)
            reason = reasons.JOINED_THE_NEWEST.after(one.placement.reason)
            self.decision.covered.append((number, outcome_for(one, Status("covered", reason, one.at))))
        self.decision.runs.append(runs.plan(members))
        self.decided.update(one.key for one in (*members, *joined))
        self.conditions.note_run(members[0])
        self.waiting.end((*members, *joined))

    def _looks_again_at(self, one: Occurrence) -> Instant:
        """When its grace may have run out, or a removal begins to count."""
        left = max(self.timeline.lateness.left(one), 0) + 1
        # Grace stands still while the DAG waits for room.
        left = left if self.timeline.progress.no_room_since is None else max(left, MINUTE)
        if self.timeline.bounds.catchup or (one.placement.due is None and not one.placement.in_doubt):
            left = LOOK_AHEAD
        return min(self.now + left, self.timeline.edits.loosens_at(self.now) or LATEST)

    def _note_progress(self, events_from: Instant | None, finished: bool) -> None:
        decision, before = self.decision, self.timeline.progress
        dues = [run.due for run in decision.runs] + [one.at for one in decision.outcomes if one.state in RAN]
        waiting_since, emptied_at = before.no_room_since, None
        if self.is_full or self.lacks_assets:
            waiting_since = waiting_since or self.now
        elif finished and waiting_since:
            owed = (one for one in self.timeline.edits.gone if one.owed and one.owed.at <= self.now)
            may_come_back = not decision.runs or any(self.now < one.at + LOOSEN_AFTER for one in owed)
            waiting_since, emptied_at = (
                (waiting_since, before.emptied_at or self.now) if may_come_back else (None, None)
            )
        decision.progress = replace(
            self.queue.noted_in(before, self.now),
            events_from=events_from,
            last_run_due=max(filter(None, [before.last_run_due, *dues]), default=None),
            next_recurring_at=None,
            no_room_since=waiting_since,
            emptied_at=emptied_at,
            stops=with_halt(before, self.timeline.halted, self.now),
            lacks_assets=self.lacks_assets,
        )

    def _note_wake(self, *, unfinished: bool) -> None:
        decision, halted, now = self.decision, self.timeline.halted, self.now
        wakes = [now if unfinished else now + LOOK_AHEAD, self.timeline.edits.loosens_at(now) or LATEST]
        wakes += [self.waiting.wake_at()]
        if decision.waiting:
            # Airflow itself tells when the assets have come.
            decision.blocked = not self.lacks_assets
            if halted and not self.is_full and not self.timeline.bounds.catchup:
                wakes.append(now + self.timeline.lateness.left(decision.waiting) + 1)
                # Its series' next run may overtake it.
                wakes.append(self.timeline.schedule.next_of_series(decision.waiting.conf, now + 1) or LATEST)
        elif not self.held_up_by:
            head = self.queue.first()
            wakes += [head.at if head else LATEST, *(held.until for held in self.queue.held.values())]
        decision.wake_at = max(min(wakes), now)

    def _note_wanted_rows(self) -> None:
        """The oldest events without an outcome, which may be deleted or edited until they run."""
        decision, schedule = self.decision, self.timeline.schedule
        waiting = [*(held.occurrence for held in self.queue.held.values()), self.held_up_by, decision.waiting]
        listed = [one for one in waiting if one and one.version is None and not one.replaced]
        decision.lacks_conf = next((one for one in listed if one.conf == UNKNOWN_CONF), None)
        # Where an old event may still run, no turn may come to ask for it, since the scheduler may be down.
        last = LATEST if self.timeline.bounds.catchup or schedule.grace > DAY else self.now
        firsts = {decision.progress.next_at or LATEST, min((one.at for one in listed), default=LATEST)}
        times = [at for first in firsts for at in islice(_events_due(schedule, first, last), WANTED_ROWS)]
        events = sorted((one.kind == "backfill", one.written) for one in self.timeline.waits if one.is_event)
        asked = sum(not is_backfill for is_backfill, _ in events) + WANTED_ROWS
        if times := times + [one.written for one in listed] + [at for _, at in events[:asked]]:
            decision.wanted = Span(min(times), max(times))


def _events_due(schedule: Schedule, first: Instant, last: Instant) -> Iterator[Instant]:
    """The written times of at least the event rows that fall due in that stretch, in order."""
    if first > min(last, LATEST - 1):
        return iter(())
    tables = [part for part in schedule.parts if part.source and not part.recurs]
    return merge(*(part.nominal.between(part.written_for(first, first).start, last) for part in tables))
