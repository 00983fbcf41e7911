"""Writes one step of a DAG id's backlog, and tells when time or a run makes a review of some rows due."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from ...core.frozen import Rows
from ...core.outcomes.outcome import RAN
from ...core.planning.schedule import Schedule
from ...core.rules.listed import EventRows
from ...core.time.instants import DAY, EARLIEST, LATEST, MINUTE, SECOND, Instant, Span
from ...reports.rules import with_only
from ...reports.status_table import StatusRow, deployment, is_inside, source_key
from ...sources.table import QUERY_NAME
from .backlog import ALL_ROWS, BacklogStep
from .dags import RecordedDag, RunTable, StatusInputs, bare_name
from .read_events import ReadEvents, events_of
from .rows import OVERDUE_REVIEW, StatusRows
from .store import Claim, StatusStore


class EventStatus:
    """A change that bears on every row calls for a new one."""

    def __init__(self, dag_id: str, store: StatusStore) -> None:
        self.review_at: Instant = LATEST
        self._dag_id, self._store = dag_id, store
        self._schedule: Schedule | None = None
        """That of the events alone."""
        self._events = ReadEvents()
        self._unsettled = Span(LATEST, EARLIEST)
        self._has_read_all = False
        """Whether one step had all the rows. The steps after it only review what time or runs change."""

    def note_run(self, start: Instant, end: Instant) -> bool:
        """True if that makes a review due."""
        if self._schedule:
            # The runs of one moment have their dates some microseconds after it.
            self._unsettle(start - SECOND, end)
            self.review_at = EARLIEST
        return self._schedule is not None

    def start_review(self, clock: Instant) -> Span:
        """Gives the written times of the rows to look at again."""
        due = Span(self._unsettled.start, max(self._unsettled.end, clock))
        self._unsettled, self.review_at = Span(clock, clock), LATEST
        if not self._schedule:
            return self._unsettled
        replaced = [
            at for at, dues in self._events.replaced.items() if any(is_inside(one, due) for one in dues)
        ]
        ends = [*self._schedule.written_for(*due), *replaced]
        return Span(min(ends), max(ends))

    def write(
        self,
        step: BacklogStep,
        inputs: StatusInputs,
        dag: RecordedDag | None,
        claims: Collection[Claim],
        clock: Instant,
    ) -> None:
        """`claims` are those of all the DAG id's status rows, for a step that sees only some."""
        maker = StatusRows(self._dag_id, self._store.storable(), has_codes=inputs.has_codes)
        found = self._store.status(self._dag_id, step, without=list(map(source_key, inputs.rule_tables)))
        self._has_read_all &= step != ALL_ROWS
        if self._has_read_all:
            read = set(map(source_key, inputs.read))
            found = [row for row in found if row.source_key in read]
        stored = {row.status_key: row for row in found}
        rows = list(self._read(step, inputs, dag, stored, maker, clock)) if dag and inputs.read else []
        if not self._has_read_all:
            rows += self._unread(step, inputs, stored, maker, claims)
        wanted = {row.status_key: row for row in rows}
        changed = [row for key, row in wanted.items() if stored.get(key) != row]
        self._store.write(changed, set(_deletable(inputs, stored)) - wanted.keys())
        self._has_read_all |= step == ALL_ROWS
        if dag:
            self._plan_review(wanted.values(), changed, dag.record.progress.first_open - 1, clock)

    def _read(
        self,
        step: BacklogStep,
        inputs: StatusInputs,
        dag: RecordedDag,
        stored: Mapping[str, StatusRow],
        maker: StatusRows,
        clock: Instant,
    ) -> Iterator[StatusRow]:
        """For the rows that the DAG reads: one for each run that a row gives, or one that says why none."""
        record, snapshot = dag
        records = {
            one.key: (one, self._store.records(one, one.owner(self._dag_id), step)) for one in inputs.read
        }
        read = {key: source.condense(found) for key, (source, found) in records.items()}
        times: Mapping[str, Rows]
        fresh: Mapping[str, Rows]
        if step == ALL_ROWS:
            times, fresh = {key: replace(rows, details="") for key, rows in read.items()}, read
        else:
            known = {key: rows for key in read if isinstance(rows := snapshot.rows.get(key), EventRows)}
            times = {}
            fresh = {
                key: replace(rows, newer=(*rows.newer, *((span, read[key]) for span in step.spans())))
                for key, rows in known.items()
            }
        if not self._has_read_all:
            whole = with_only(snapshot, lambda _: False).with_rows(times).schedule
            self._schedule = Schedule([part for part in whole.parts if part.source in read], None, list)
        by_source = [events_of(source, found) for source, found in records.values()]
        every_event = [event for events in by_source for event in events]
        snapshot = self._events.with_rules_for(every_event, snapshot, step, is_review=self._has_read_all)
        timeline = record.timeline(snapshot.with_rows(fresh), inputs.halted, clock)
        for events in by_source:
            yield from self._events.rows(maker, timeline, events, stored, step)

    def _unread(
        self,
        step: BacklogStep,
        inputs: StatusInputs,
        stored: Mapping[str, StatusRow],
        maker: StatusRows,
        claims: Collection[Claim],
    ) -> Iterator[StatusRow]:
        """For the rows that no DAG here reads, unless another deployment has claimed them."""
        me = deployment()
        seen = {Claim(row.deployment, row.event_table, row.state) for row in stored.values()}
        for source in inputs.unread:
            claimed = is_claimed(source, seen if step == ALL_ROWS else claims, inputs)
            if claimed and not any(claim.deployment == me for claim in seen):
                continue
            for event in events_of(source, self._store.records(source, self._dag_id, step)):
                if not step.has(event.instant()):
                    continue
                row = stored.get(maker.key(source, event.identity))
                if row and row.state in RAN and row.run_at is not None:
                    yield row
                elif not claimed:
                    yield maker.unknown(source, event.identity, event.row.id, event.instant())

    def _plan_review(
        self, rows: Iterable[StatusRow], changed: list[StatusRow], decided_until: Instant, clock: Instant
    ) -> None:
        if not (schedule := self._schedule):
            return
        waiting = [row for row in rows if row.state in ("planned", "paused")]
        # A miss may be seen here before the scheduler records it, and the scheduler may know a better cause.
        undecided = min(decided_until, clock - schedule.grace) - DAY
        missed = [at for row in changed if row.state == "missed" and (at := row.run_at) and at > undecided]
        # Of a DAG that is read in steps, grace may hold too many rows for each review.
        first = clock - MINUTE - (schedule.grace if self._has_read_all else 0)
        times = [at for row in waiting for at in (row.run_at, row.due_at) if at is not None]
        self._unsettle(min([first, *times, *missed]), clock)
        changes = [
            due + delay
            for dues in self._events.replaced.values()
            for due in dues
            for delay in (0, schedule.grace + 1)
        ]
        if missed or any(row.state == "planned" and (row.due_at or LATEST) <= clock for row in waiting):
            # The scheduler can decide such a row, or find it no room, without touching a run.
            changes.append(clock + OVERDUE_REVIEW)
        for part in schedule.parts:
            # When the next moment comes due, and when the next one leaves grace.
            for delay in (0, part.grace + 1):
                if (due := part.moments.seek(clock - delay + 1)) is not None:
                    changes.append(due + delay)
        self.review_at = min([self.review_at, *(at for at in changes if at > clock)])

    def _unsettle(self, first: Instant, last: Instant) -> None:
        self._unsettled = Span(min(self._unsettled.start, first), max(self._unsettled.end, last))


def is_claimed(source: RunTable, claims: Iterable[Claim], inputs: StatusInputs) -> bool:
    """Whether another deployment reads that table's rows."""
    me, names = deployment(), {source.name, bare_name(source), QUERY_NAME}
    own = (claim for claim in claims if claim.deployment and claim.event_table in names)
    return any(claim.deployment != me or (not inputs.known and claim.state not in RAN) for claim in own)


def _deletable(inputs: StatusInputs, stored: Mapping[str, StatusRow]) -> Iterator[str]:
    """The rows that are this writer's to delete."""
    me = deployment()
    # Another Connection's writer has these, or their table does not answer.
    elsewhere = set(map(source_key, inputs.dag.tables if inputs.dag else ())) - set(
        map(source_key, inputs.read)
    )
    for key, row in stored.items():
        answering = row.source_key in inputs.answering
        # A copy of this Airflow's database has the same name, and its DAGs are not ours to clear.
        mine = row.deployment == me and inputs.known and row.source_key not in elsewhere
        if (row.deployment is None and answering) or (mine and (answering or inputs.dag)):
            yield key
