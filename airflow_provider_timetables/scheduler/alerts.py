"""Starts a DAG's `on_missed`. A problem is marked as reported in the transaction that creates that run."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator

from ..clock import Clock
from ..core import reasons
from ..core.outcomes.of_rows import invalid_among, status_of_row
from ..core.outcomes.overdue import late, unfinished
from ..core.outcomes.problems import REPORTED_FOR, Alerting, Problem, ProblemKind, Subject, invalid
from ..core.outcomes.timeline import Timeline
from ..core.reasons import Reason
from ..core.rules.conf import key_value
from ..core.time.instants import DAY, MINUTE, Instant, Span, to_datetime
from ..record.dag_record import halt_of, hindrance
from ..record.ports import LockedDag, Store
from ..timetables.snapshots.snapshot import Snapshot
from .turn import DagTurn

log = logging.getLogger(__name__)

MOST_LISTED = 100
# After so many alerts in an hour, each further one waits twice as long as the one before.
PROMPT_ALERTS = 3
LONGEST_WAIT = 16 * MINUTE


class DagAlerts:
    def __init__(self, turn: DagTurn, store: Store, clock: Clock) -> None:
        self.turn, self._store, self._clock, self._dag_id = turn, store, clock, turn.stored.dag_id
        self._runs_seen_until = clock.now() - REPORTED_FOR
        self._rows_seen: object = None
        self._noted: Collection[tuple[ProblemKind, Subject]] = ()
        self._hindrance: str | None = None

    def look(self) -> None:
        stored, now = self.turn.stored, self._clock.now()
        if (alerting := stored.snapshot.alerting) is None:
            return
        with self._store.lock(self._dag_id, for_runs=True) as dag:
            if dag is None or (state := dag.state()) is None or state.gone:
                return
            record = self.turn.kept.read(stored, dag, now)
            snapshot = self.turn.kept.in_force(record)
            timeline = record.timeline(snapshot, halt_of(state), now)
            overdue = dict(self._overdue(dag, timeline, alerting, is_off=state.paused or state.draining))
            found = [
                one.problem(kind, reason)
                for (kind, one), reason in overdue.items()
                if (kind, one) not in self._noted
            ]
            find = self.turn.upstreams.finder(stored, dag.other, now)
            upstreams = [
                one for spec in snapshot.options.after if isinstance(one := find(spec.dag_id), Reason)
            ]
            rows = stored.dag_hash, record.tracking.fresh, now // DAY, upstreams
            if rows != self._rows_seen:
                found += (
                    bad := [
                        *_problems_of_rows(snapshot, timeline),
                        *(invalid(None, one) for one in upstreams),
                    ]
                )
                dag.problems.forget([one.key for one in bad], now)
            dag.problems.note((one for one in found if (one.at or now) >= record.progress.deployed_at), now)
        # Another host's clock may be a little behind.
        self._runs_seen_until, self._rows_seen, self._noted = now - MINUTE, rows, overdue.keys()
        with self._store.lock(self._dag_id, for_runs=True) as dag:
            if dag and (unreported := dag.problems.unreported()):
                self._report(dag, unreported, alerting.on_missed, now)

    def _overdue(
        self, dag: LockedDag, timeline: Timeline, alerting: Alerting, *, is_off: bool
    ) -> Iterator[tuple[tuple[ProblemKind, Subject], Reason]]:
        """A DAG that is switched off is not late, but its work is still not done."""
        now, since = timeline.now, self._runs_seen_until
        if alerting.late_after and not is_off:
            due = Span(now - REPORTED_FOR + 1, now - alerting.late_after)
            found = late(timeline, alerting.late_after, dag.problems.started(due, since), due)
            yield from ((("late", one), reason) for one, reason in found)
        if deadline := alerting.finish_by:
            due = Span(now - REPORTED_FOR + 1, now - deadline.shortest)
            runs = dag.problems.unfinished(Span(max(since - deadline.longest, due.start), due.end), since)
            found = unfinished(timeline, deadline, runs, due, since)
            yield from ((("unfinished", one), reason) for one, reason in found)

    def _report(self, dag: LockedDag, found: list[Problem], alert_dag: str, now: Instant) -> None:
        recent = dag.problems.recent_alerts(now)
        extra = len(recent) - PROMPT_ALERTS
        if extra >= 0 and now < max(recent) + min(MINUTE << min(extra, 9), LONGEST_WAIT):
            return
        # A DAG that cannot run gets all its problems at once, when it can.
        if (cause := hindrance(dag.other(alert_dag).state())) and cause != self._hindrance:
            log.error(
                "DAG %s has problems to report, and its on_missed, %s, %s.", self._dag_id, alert_dag, cause
            )
        self._hindrance = cause
        if cause is None:
            dag.problems.report(alert_dag, _conf(self._dag_id, found), now)


def _problems_of_rows(snapshot: Snapshot, timeline: Timeline) -> Iterator[Problem]:
    for name, source in snapshot.sources.items():
        # Only their number is stored, so each one more is a problem.
        for number in range(min(snapshot.unreadable(name), MOST_LISTED)):
            problem = invalid(None, reasons.UNREADABLE_ROW.of(source=source.label), None, None)
            yield problem._replace(key=f"{name} {number}")
    key = snapshot.options.key
    for at, row, reason in invalid_among(snapshot.rows_with_conf(), timeline):
        yield invalid(at, reason, row.id, row.label, key and key_value(row.conf, key))
    for one in timeline.schedule.replacing:
        statuses = status_of_row(timeline, one) if one.written > timeline.now - DAY else []
        if statuses and all(status.state == "invalid" for status in statuses):
            yield invalid(one.written, statuses[0].reason, one.row.row.id, one.row.row.label)


def _conf(dag_id: str, found: list[Problem]) -> dict[str, object]:
    listed = [
        {
            "kind": kind,
            "at": at and to_datetime(at).isoformat(),
            "reason": reason,
            "reason_code": code,
            "row_id": row_id,
            "label": label,
            "key": key,
        }
        for _, kind, at, reason, row_id, label, code, key in found[:MOST_LISTED]
    ]
    return {"dag_id": dag_id, "problems": listed, "count": len(found)}
