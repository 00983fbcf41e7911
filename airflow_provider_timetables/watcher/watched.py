"""One table-backed DAG, and the steps that bring Airflow into line with its tables."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping
from functools import partial

from .. import metrics
from ..compat import metadata
from ..compat.dags import cache_scope
from ..compat.metadata import DagState, Plan, StoredDag
from ..core.planning.history import History, PastRun
from ..core.planning.schedule import Schedule
from ..core.time.instants import MINUTE, Instant, Span, to_datetime
from ..reports.dag import DISPLACEMENT
from ..sources.reader import Reader
from ..timetables.boundary import now
from .live import FreshRows, FreshSchedule
from .poller import Poller, PollQuery
from .seen_runs import SeenRuns
from .verdict import Status, judge

log = logging.getLogger(__name__)

# Far more than a parse interval, so that a row is watched long before it is due.
AHEAD = 10 * MINUTE
# Time alone can change a verdict, as when a run leaves grace.
REVIEW_SECONDS = 5
# Each request also refreshes the DAG's bundle, so one that does not help is repeated ever more slowly.
FIRST_REPARSE_SECONDS, LONGEST_REPARSE_SECONDS = 3, 60


class WatchedDag:
    def __init__(self, stored: StoredDag) -> None:
        self.dag_id = stored.dag_id
        self._runs: list[PastRun] = []
        self._runs_loaded_under: Plan | None = None
        self._seen_runs = SeenRuns()
        self._reported_until: Instant | None = None
        self._reparse_at = self._reparse_pause = 0.0
        self._live: FreshSchedule | None = None
        self.adopt(stored)

    def adopt(self, stored: StoredDag) -> None:
        self.stored = stored
        self.sources = stored.snapshot.watched
        schedule: Schedule = stored.timetable.schedule
        slack = DISPLACEMENT if schedule.displaces else 0
        self.topics = {
            key: PollQuery(source.identity, schedule.grace + slack, AHEAD + slack)
            for key, source in self.sources.items()
        }
        self._follow(None)

    def _follow(self, live: FreshSchedule | None) -> None:
        if self._live:
            self._seen_runs.replaced(self._live.schedule, now())
        self._live = live
        self._reviewed: tuple[DagState, float] | None = None

    def owner(self, key: str) -> str:
        return self.sources[key].owner(self.dag_id)

    def reconcile(self, state: DagState, feeds: Mapping[str, Poller]) -> None:
        """`feeds` are by source key."""
        if not state.active or not (fresh := self._fresh_rows(feeds)):
            return
        live = self._live
        if live is None or live.fresh != fresh:
            live = FreshSchedule(self.stored.snapshot, fresh)
            self._follow(live)
            self._reparse_at = min(self._reparse_at, time.monotonic() + 1)
        # A parse writes the description at once, and the stored copy perhaps only later.
        redeployed = not state.description.endswith(self.stored.timetable.description)
        is_reviewed = self._reviewed and self._reviewed[0] == state and time.monotonic() < self._reviewed[1]
        if not redeployed and not is_reviewed:
            self._reviewed = state, time.monotonic() + REVIEW_SECONDS
            self._correct_plan(live, state)
            self._report_missed(live, state)
        self._update_stored_copy(live, state, feeds, redeployed)

    def _fresh_rows(self, feeds: Mapping[str, Poller]) -> FreshRows | None:
        """None unless every watched table has just answered."""
        fresh = {}
        for key, topic in self.topics.items():
            result = feeds[key].results.get(topic)
            if not (result and result.fresh) or (rows := result.fetched.rows_for(self.owner(key))) is None:
                return None
            fresh[key] = rows, result.window
        return fresh

    def _correct_plan(self, live: FreshSchedule, state: DagState) -> None:
        # Runs that were loaded under this same plan show that all is well, but are too old to act on.
        if self._runs_loaded_under == state.plan and self._correction(live, state.plan) is None:
            return
        self._load_runs(live)
        self._runs_loaded_under = state.plan
        if (verdict := self._correction(live, state.plan)) is None:
            return
        plan = metadata.plan_for(verdict.run, room=metadata.has_room(self.dag_id, state.max_active_runs))
        if plan == state.plan:
            return
        self._reviewed = self._runs_loaded_under = None
        if metadata.replace_plan(self.dag_id, state.plan, plan):
            level = logging.DEBUG if plan.logical_date == state.plan.logical_date else logging.INFO
            due = to_datetime(verdict.run.due).isoformat() if verdict.run else "nothing"
            log.log(level, "The watcher plans %s next for %s.", due, self.dag_id)

    def _correction(self, live: FreshSchedule, plan: Plan) -> Status | None:
        """None if the plan is right, or is left to Airflow."""
        history = History(live.schedule, self.stored.bounds, self._runs)
        planned = None if plan.start is None or plan.end is None else Span(plan.start, plan.end)
        verdict = judge(history, self._remembered(live), planned, live.window, now())
        return None if verdict is None or metadata.plan_for(verdict.run, room=True) == plan else verdict

    def _remembered(self, live: FreshSchedule) -> History:
        return self._seen_runs.history(live.schedule, self.stored.bounds)

    def _load_runs(self, live: FreshSchedule) -> None:
        since = live.schedule.intervals.manual(now() - live.schedule.grace - MINUTE).start
        self._runs = metadata.runs_of(self.dag_id, since)
        self._seen_runs.note(self._runs, [self.stored.timetable.schedule, live.schedule], since)

    def _report_missed(self, live: FreshSchedule, state: DagState) -> None:
        """Logs and counts each moment that leaves grace without a run."""
        until = now() - live.schedule.grace
        since, self._reported_until = self._reported_until, until
        if since is None or state.paused:
            return
        if dues := list(live.schedule.moments.between(max(since + 1, until - MINUTE), until)):
            self._load_runs(live)
            history = self._remembered(live)
            catching_up = history.following(now()) if self.stored.bounds.catchup else None
            for due in dues:
                if history.owed(due) and not (catching_up and catching_up.due <= due):
                    log.warning("%s missed its run at %s.", self.dag_id, to_datetime(due).isoformat())
                    metrics.count("missed_runs", dag_id=self.dag_id)

    def _update_stored_copy(
        self, live: FreshSchedule, state: DagState, feeds: Mapping[str, Poller], redeployed: bool
    ) -> None:
        """The scheduler plans from the stored copy, so that must follow too, in case the watcher stops."""
        if not live.changed and not redeployed:
            self._reparse_at = self._reparse_pause = 0.0
            return
        if time.monotonic() < self._reparse_at:
            return
        self._reparse_pause = min(self._reparse_pause * 2 or FIRST_REPARSE_SECONDS, LONGEST_REPARSE_SECONDS)
        self._reparse_at = time.monotonic() + self._reparse_pause
        # Events that were only added can wait for Airflow's own pace, which keeps DAG versions few.
        urgent = (
            redeployed
            or live.rules_changed
            or live.withdraws_a_run(now() - live.schedule.grace, now() + AHEAD)
        )
        parse = partial(metadata.request_parse, self.dag_id, store_at_once=urgent)
        for key in live.changed:
            reader = Reader(self.sources[key], self.dag_id, cache_scope(state.fileloc))
            feeds[key].refresh_cache(reader, then=parse)
        if not live.changed:
            parse()
