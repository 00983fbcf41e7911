"""One DAG's turn in the scheduler: its runs, their outcomes and its progress, in one transaction."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Sequence
from math import ceil
from typing import Literal

from msgspec.structs import replace

from .. import metrics
from ..clock import Clock
from ..compat.metadata import StoredDag
from ..core.outcomes.decision import LOOK_AHEAD, MOST_RUNS, Decision, Limits, decide
from ..core.outcomes.lateness import with_halt
from ..core.outcomes.outcome import Outcome
from ..core.outcomes.overdue import subject_of
from ..core.outcomes.queue import SeriesQueue
from ..core.outcomes.timeline import Timeline
from ..core.planning.schedule import Run
from ..core.reasons import DRAINING, GONE, NO_CONF_YET, NO_SCHEDULED_RUNS
from ..core.rules.cron_rows import RuleRows
from ..core.time.english import counted
from ..core.time.instants import EARLIEST, SECOND, Instant, to_datetime
from ..record.dag_record import DagRecord, KeptRecord, halt_of
from ..record.ports import LockedDag, Store
from ..record.runs import outcomes_of
from ..record.upstreams import Upstreams
from ..timetables.snapshots.snapshot import Snapshot

log = logging.getLogger(__name__)

MISSED_EVENT = "timetables.missed"
# A turn creates as many runs as take about this long.
RUNS_SECONDS = 0.5
# After a longer turn, as in a frozen process, its rows may no longer be what the tables hold.
LONGEST_TURN = 5 * SECOND
# With more series, the next run that Airflow shows is worked out with no regard to the record.
FEW_SERIES = 10
# The share of a DAG's slots that a backfill leaves free for the runs that fall due meanwhile.
RESERVED_SHARE = 0.25
_DATES_KEPT = 1000

Result = Literal["taken", "locked", "outdated", "unconfirmed"]
Waited = Callable[[DagRecord, Instant], int | None]
"""How long the DAG has waited for the watcher, or None if it must go on waiting."""


class _TookTooLong(Exception):
    pass


class DagTurn:
    """It outlasts the DAG's stored copies, so that an edit costs only the series that it touches."""

    def __init__(self, stored: StoredDag, store: Store, clock: Clock, upstreams: Upstreams) -> None:
        self.stored, self._store, self._clock = stored, store, clock
        self._queue, self.kept, self.upstreams = SeriesQueue(), KeptRecord(), upstreams
        self.changed_waits: Collection[str] = ()
        """The keys of those that its next turn is to judge again."""
        self._last_dates: dict[Instant, Instant] = {}
        self._most_runs = MOST_RUNS
        self._took_too_long = False
        self._lacked_conf: Instant | None = None
        self.decision: Decision | None = None
        """That of the last turn."""

    def take(self, waited: Waited, has_time: Callable[[], bool], *, wait: bool = False) -> Result:
        try:
            with self._store.lock(self.stored.dag_id, for_runs=True, wait=wait) as dag:
                if dag is None:
                    return "locked"
                # Only under the lock is it certain that no parse has stored a newer copy.
                if dag.stored_hash() != self.stored.dag_hash:
                    return "outdated"
                record = self.kept.read(self.stored, dag, self._clock.now())
                snapshot, now = self.kept.in_force(record), self._clock.now()
                if (delay := waited(record, now)) is None:
                    if record.changed:
                        dag.save(**record.to_save(now))
                    return "unconfirmed"
                decision = self._decide(dag, record, snapshot, now, delay, has_time)
                # Once is enough, or a DAG that is always so slow would never run.
                if decision.runs and self._clock.now() > now + LONGEST_TURN and not self._took_too_long:
                    raise _TookTooLong
        except BaseException as error:
            self._queue.roll_back()
            self._took_too_long = isinstance(error, _TookTooLong)
            if self._took_too_long:
                return "locked"
            raise
        self._queue.stored(decision.progress, record.waits)
        self.kept.committed(record)
        self.decision, self.changed_waits, self._took_too_long = decision, (), False
        self._report(decision)
        return "taken"

    def _decide(
        self,
        dag: LockedDag,
        record: DagRecord,
        snapshot: Snapshot,
        now: Instant,
        waited: int,
        has_time: Callable[[], bool],
    ) -> Decision:
        state = dag.state()
        assert state is not None
        halted = halt_of(state)
        if halted == GONE:
            # Nobody is told of the runs of a DAG that was taken away. If it comes back, they were missed.
            record.progress = replace(record.progress, stops=with_halt(record.progress, halted, now))
            decision, alerts = Decision(record.progress, wake_at=now + LOOK_AHEAD, blocked=True), False
        else:
            self._follow(record, snapshot)
            room, alerts = state.max_active_runs - dag.active_runs(), bool(snapshot.alerting)
            timeline = record.timeline(snapshot, halted, now, waited, self._last_dates)
            limits = Limits(
                room,
                self._most_runs,
                has_time,
                reserved=min(ceil(state.max_active_runs * RESERVED_SHARE), state.max_active_runs - 1),
                find_upstream=self.upstreams.finder(self.stored, dag.other, now),
                released=self.changed_waits,
            )
            decision = self._take_due(dag, timeline, limits, alerts=alerts)
            record.progress = decision.progress
            plan = self._next_run(record.timeline(snapshot, halted, now), decision)
            dag.show_plan(plan, full=len(decision.runs) >= room)
        first, last = decision.wanted or (None, None)
        dag.save(
            **record.to_save(now),
            alerts=alerts,
            wake_at=decision.wake_at,
            # The query for due DAGs does not see that a DAG is closed to scheduled runs.
            blocked=decision.blocked and (state.takes_runs or state.draining),
            halted=halted not in (None, NO_SCHEDULED_RUNS, DRAINING),
            reserved=decision.reserved,
            wanted_first=first,
            wanted_last=last,
        )
        return decision

    def _follow(self, record: DagRecord, snapshot: Snapshot) -> None:
        calendars = [rows.calendars for rows in snapshot.rows.values() if isinstance(rows, RuleRows)]
        basis = record.tracking.for_all_series, snapshot.params, calendars
        floor = max(record.progress.cleaned_until + 1, self.stored.bounds.earliest or EARLIEST)
        self._queue.follow(snapshot.schedule, basis, record.progress, record.waits, floor)
        if len(self._last_dates) > _DATES_KEPT:
            self._last_dates.clear()

    def _take_due(self, dag: LockedDag, timeline: Timeline, limits: Limits, *, alerts: bool) -> Decision:
        if assets := dag.assets(self.stored):
            limits.has_assets = assets.is_open
        decision = decide(timeline, self._queue, limits)
        run_ids = self._create_runs(dag, decision, timeline.now)
        if timeline.waits.changed:
            dag.save_waits(timeline.waits)
        if assets:
            assets.use_events({run_id: run.due for run_id, run in zip(run_ids, decision.runs, strict=True)})
        if missed := _missed(decision):
            dag.audit(MISSED_EVENT, _about(missed))
        if missed and alerts:
            own = (one for one in missed if one.at >= timeline.progress.deployed_at)
            dag.problems.note((subject_of(one).problem("missed", one.reason) for one in own), timeline.now)
        return decision

    def _create_runs(self, dag: LockedDag, decision: Decision, now: Instant) -> list[str]:
        began = self._clock.monotonic()
        run_ids = [dag.create_run(self.stored, run) for run in decision.runs]
        if run_ids:
            each = (self._clock.monotonic() - began) / len(run_ids)
            self._most_runs = max(int(RUNS_SECONDS / max(each, RUNS_SECONDS / MOST_RUNS)), 1)
        created = (one for pair in zip(decision.runs, run_ids, strict=True) for one in outcomes_of(*pair))
        covered = (one._replace(run_id=run_ids[number]) for number, one in decision.covered)
        dag.save_outcomes([*decision.outcomes, *covered, *created], now)
        return run_ids

    def _next_run(self, timeline: Timeline, decision: Decision) -> Run | None:
        """For Airflow's UI. Its cost must not grow with the runs that wait."""
        schedule, head = timeline.schedule, self._queue.first()
        if decision.waiting:
            return timeline.runs.as_written(decision.waiting) and Run(
                decision.waiting.at, timeline.runs.span_of(decision.waiting)
            )
        is_settled = decision.wake_at > timeline.now
        # Most often it is the very next occurrence.
        if is_settled and (following := next(timeline.coming_runs(self._queue.ahead()), None)):
            return following.dates
        due = schedule.moments.seek(head.at) if head else None
        if is_settled and len(self._queue) <= FEW_SERIES:
            # Or else the next that is not excluded, which spares going through a weekend's minutes.
            likely = () if due is None or self._queue.held else schedule.falling_due(due, due)
            following = next(timeline.coming_runs(likely), None) or next(timeline.coming_runs(), None)
            return following and following.dates
        conf = head.series if head and head.at == due else None
        return None if due is None else schedule.run_at(due, None, timeline.bounds, conf)

    def _report(self, decision: Decision) -> None:
        dag_id = self.stored.dag_id
        if missed := _missed(decision):
            log.warning("%s: %s", dag_id, _about(missed))
            metrics.count("missed_runs", len(missed), dag_id=dag_id)
        lacking = decision.lacks_conf and decision.lacks_conf.at
        if lacking and lacking != self._lacked_conf:
            log.warning(
                "The run of %s at %s waits: %s.", dag_id, to_datetime(lacking).isoformat(), NO_CONF_YET
            )
        self._lacked_conf = lacking


def _missed(decision: Decision) -> list[Outcome]:
    """One for each run."""
    return list({(one.at, one.conf_key): one for one in decision.outcomes if one.state == "missed"}.values())


def _about(missed: Sequence[Outcome]) -> str:
    first, last = (to_datetime(one.at).isoformat() for one in (missed[0], missed[-1]))
    when = (
        f"the run at {first}" if len(missed) == 1 else f"{counted(len(missed), 'run')} from {first} to {last}"
    )
    # What comes before the last part of a reason may hold a row's label.
    cause = missed[0].reason.last
    return f"Missed {when}: {cause}."
