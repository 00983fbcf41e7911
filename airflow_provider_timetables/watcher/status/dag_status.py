"""The status rows of one DAG id: what goes into its backlog, and when the steps are taken."""

from __future__ import annotations

from collections.abc import Mapping

from ...clock import now
from ...core.outcomes.edits import LOOSEN_AFTER
from ...core.outcomes.waits import Wait
from ...core.time.instants import DAY, EARLIEST, HOUR, LATEST, Instant, Span
from ...record.reading import read_record
from .backlog import Backlog, BacklogStep
from .buckets import ALL_TIMES, Buckets
from .dags import RecordedDag, RunTable, StatusInputs
from .event_status import EventStatus, is_claimed
from .rule_status import RuleStatus
from .store import Claim, StatusStore

# Up to so many rows, reading them all costs less than finding out which have changed.
MANY = 500
# Other DAGs wait meanwhile.
MOST_URGENT_STEPS = 8
# Rows that are rolled or deferred can share a run, so an edit bears on its neighbours.
NEIGHBOURS = 7 * DAY
# Rows that share an id share a status, so a shortage may be one that writing does not cure.
REPAIR_EVERY = HOUR


class DagStatus:
    def __init__(self, dag_id: str, store: StatusStore) -> None:
        self.dag_id = dag_id
        self.inputs: StatusInputs | None = None
        """What the rows were last written for."""
        self.checksum: int | None = None
        """That of the status rows as they were left."""
        self.review_at: Instant = LATEST
        """When time alone, or a run, may next change a status."""
        self._store = store
        self._backlog = Backlog()
        self._buckets: dict[tuple[str, str], Buckets] = {}
        """By table and owner. Empty if the rows are few, or cannot be read a period at a time."""
        self._basis: object = None
        """What bears on every status, as it was when they were all added to the backlog."""
        self._claims: list[Claim] = []
        self._repair_at = EARLIEST
        self._events = EventStatus(dag_id, store)
        self._rules: RuleStatus | None = None
        self._waits: Mapping[str, Wait] = {}

    def note_run(self, start: Instant, end: Instant) -> None:
        if self._events.note_run(start, end) or self._rules:
            self.review_at = EARLIEST

    def update(self, inputs: StatusInputs, checksum: int | None) -> None:
        """Takes the urgent steps. `checksum` is that of its status rows at the last scan of their table."""
        clock, before = now(), self.inputs
        self.inputs, writes = None, self._store.writes
        dag = _look_up(inputs, clock)
        if before is None or _tables_of(inputs) != _tables_of(before):
            self._add_edits(inputs)
        if self._buckets:
            intact = self._has_enough_rows(checksum != self.checksum or before is None, inputs, clock)
        else:
            intact = before is not None and self._checksum() == self.checksum

        if (basis := self._basis_of(inputs, dag)) != self._basis or not intact:
            self._basis, self._events = basis, EventStatus(self.dag_id, self._store)
            self._backlog.add_all(clock)
        self._note_waits(dag.record.waits.by_key if dag else {})
        if before is None or inputs.dag is not before.dag or self._events.review_at <= clock:
            self._backlog.add([self._events.start_review(clock)])
        for _ in range(MOST_URGENT_STEPS):
            if step := self._backlog.urgent_step(clock):
                self._take(step, inputs, dag, clock)
        self._update_rules(inputs, dag, clock, intact=intact)

        if self._buckets:
            # A checksum of so many rows would cost more than the steps.
            self.checksum = checksum
        elif not intact or self._store.writes != writes:
            self.checksum = self._checksum()
        self.inputs = inputs
        self.review_at = min(self._events.review_at, self._rules.review_at if self._rules else LATEST)
        if self._backlog.urgent_step(clock):
            self.review_at = EARLIEST

    def _note_waits(self, waits: Mapping[str, Wait]) -> None:
        """One begins, changes and ends without a run being touched."""
        changed = [one for key, one in waits.items() if self._waits.get(key) != one]
        changed += [one for key, one in self._waits.items() if key not in waits]
        self._waits = waits
        for one in changed:
            if one.is_event:
                self._events.note_run(one.at, one.at)
        if self._rules:
            self._rules.note_waits(changed)

    def distance(self, clock: Instant) -> int | None:
        """How far from now the rows are that `fill` would write next. None if it has nothing to do."""
        return self._backlog.distance(clock) if self.inputs else None

    def fill(self) -> None:
        """Takes one of the steps that can wait."""
        clock, inputs, self.inputs = now(), self.inputs, None
        assert inputs
        self._take(self._backlog.next_step(clock), inputs, _look_up(inputs, clock), clock)
        self.inputs, self.review_at = inputs, min(self.review_at, self._events.review_at)

    def _take(self, step: BacklogStep, inputs: StatusInputs, dag: RecordedDag | None, clock: Instant) -> None:
        self._events.write(step, inputs, dag, self._claims, clock)
        self._backlog.finish(step)

    def _update_rules(
        self, inputs: StatusInputs, dag: RecordedDag | None, clock: Instant, *, intact: bool
    ) -> None:
        if not (dag and inputs.rule_tables):
            self._rules = None
            return
        if not self._rules or self._rules.sources != inputs.rule_tables:
            self._rules = RuleStatus(self.dag_id, self._store, inputs.rule_tables)
        if not intact:
            self._rules.forget_stored()
        self._rules.update(inputs, *dag, clock)

    def _add_edits(self, inputs: StatusInputs) -> None:
        """Only buckets can tell where the rows have changed. Without them, any edit changes the basis."""
        owned: list[tuple[RunTable, str]] = [(one, one.owner(self.dag_id)) for one in inputs.read]
        owned += [(one, self.dag_id) for one in inputs.unread]
        sizes = [self._store.has_many(source, owner, MANY) for source, owner in owned]
        is_bucketed = (True, True) in sizes and (True, False) not in sizes
        if is_bucketed != bool(self._buckets):
            self._backlog = Backlog(self._store.storable() if is_bucketed else None)
            self._basis, self._claims = None, []
        tables = {(source.identity, owner): source for source, owner in owned if is_bucketed}
        self._buckets = {key: buckets for key, buckets in self._buckets.items() if key in tables}
        displaces = inputs.dag and inputs.dag.stored.snapshot.schedule.displaces
        for key, source in tables.items():
            before = self._buckets.get(key)
            self._buckets[key], (added, edited) = self._store.buckets(source, key[1], before)
            self._backlog.count(pair for buckets in self._buckets.values() for pair in buckets.counts())
            self._backlog.add(added, urgent=True)
            if before:
                self._backlog.add(span for span in edited if span != ALL_TIMES)
                self._backlog.add(span for span in edited if span == ALL_TIMES)
            if before and displaces:
                changed = filter(None, (*added, *edited))
                self._backlog.add(Span(first - NEIGHBOURS, last + NEIGHBOURS) for first, last in changed)

    def _basis_of(self, inputs: StatusInputs, dag: RecordedDag | None) -> object:
        if not self._buckets:
            return inputs
        claimed = [is_claimed(source, self._claims, inputs) for source in inputs.unread]
        rules = dag and (dag.record.tracking.rules, dag.snapshot.params, dag.snapshot.options)
        # A new stored copy that differs only in its events changes no status by itself.
        return inputs._replace(dag=None, rules=None, checksums=(), rule_checksums=()), rules, claimed

    def _has_enough_rows(self, has_changed: bool, inputs: StatusInputs, clock: Instant) -> bool:
        """False if status rows have been lost, as when their table was emptied. Notes their claims too."""
        may_repair = self._basis is not None and clock >= self._repair_at and self._backlog.is_empty
        if not (has_changed and (may_repair or inputs.unread)):
            return True
        summary = self._store.summary(self.dag_id)
        self._claims = list(summary)
        if not may_repair or sum(summary.values()) >= sum(one.rows for one in self._buckets.values()):
            return True
        self._repair_at = clock + REPAIR_EVERY
        return False

    def _checksum(self) -> int | None:
        return self._store.scan_status(self.dag_id).checksums.get(self.dag_id)


def _tables_of(inputs: StatusInputs) -> object:
    return inputs.read, inputs.unread, inputs.checksums


def _look_up(inputs: StatusInputs, clock: Instant) -> RecordedDag | None:
    if not (inputs.dag and (inputs.read or inputs.rule_tables)):
        return None
    record = read_record(inputs.dag.stored, clock)
    # Nothing has these rows written again when a removal begins to count.
    return RecordedDag(record, record.in_force(clock + LOOSEN_AFTER))
