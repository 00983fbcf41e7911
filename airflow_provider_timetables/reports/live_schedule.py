"""One DAG's schedule with the rows that its tables have now."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from datetime import tzinfo
from itertools import islice
from typing import cast

from msgspec.structs import replace

from ..compat.metadata import StoredDag
from ..core.cached import cached_property
from ..core.frozen import Rows, rows_of
from ..core.outcomes.edits import LOOSEN_AFTER
from ..core.outcomes.of_rows import runs_of_rows
from ..core.outcomes.timeline import Timeline
from ..core.planning.narrowed import OneSeries
from ..core.planning.schedule import Schedule
from ..core.reasons import Reason
from ..core.rules.conf import Conf, key_value, series_of_value
from ..core.rules.listed import EventRows
from ..core.time.instants import DAY, EARLIEST, LATEST, SECOND, Day, Instant, Span
from ..core.time.moments import merge
from ..core.time.zones import local_day
from ..record import watchers
from ..record.dag_record import DagRecord, halt_of
from ..record.outcomes import StoredOutcomes
from ..sources.events import EventTable, row_status
from ..sources.table import TableSource, detail_of
from ..timetables.snapshots.snapshot import Snapshot
from .batch import Batch
from .entries import (
    ReportEntry,
    listed,
)
from .rules import (
    RuleSource,
    one_rule,
    rule_sources,
    zone_of_rule,
)

# Rows this close to the present are always read in full.
NEAR = 2 * DAY
# Six heartbeats.
WATCHER_SILENCE = 60 * SECOND
# Where only the events near the present are read, so many are on each side of it.
EVENTS_EACH_WAY = 50


class LiveSchedule:
    """The rows that Airflow has stand in for a table that does not answer.

    With `rule`, the id of a row of rules or times, `schedule` and every answer have only that row's runs.
    With `key_value`, they have only that series'.
    """

    def __init__(
        self, batch: Batch, stored: StoredDag, rule: str | None = None, key_value: str | None = None
    ) -> None:
        self._batch = batch
        self.dag_id = stored.dag_id
        self.rule = rule
        self.key: str | None = stored.snapshot.options.key
        self.key_value = key_value
        self.series = series_of_value(self.key, key_value) if self.key and key_value is not None else None
        self.stored = stored
        self.state = batch.states[stored.dag_id]
        self.now = batch.now
        self.sources = stored.snapshot.sources
        self.tables = batch.tables_of(stored)

    @cached_property
    def watcher_heard_at(self) -> Instant | None:
        """Of the watchers, only those of this DAG's bundle count."""
        return watchers.heard_at(self.dag_id)

    @property
    def has_watcher(self) -> bool:
        return self.now - (self.watcher_heard_at or 0) <= WATCHER_SILENCE

    @cached_property
    def record(self) -> DagRecord[StoredOutcomes]:
        return self._batch.records.of(self.stored, self.now)

    def _rows_of(self, source: TableSource) -> Rows | None:
        known = rows_of(self.known.rows, source.key, EventRows) if self._batch.near_only else None
        if known is None or (window := self._nearest_events(source)) == (EARLIEST, LATEST):
            return self.tables.rows(source, Span(self.now - NEAR, self.now + NEAR))
        # The other events stay as the scheduler has them.
        window = self._batch.window or window
        if (records := self.tables.records(source, window)) is None:
            return None
        read = cast(EventRows, source.condense(records))
        return replace(known.with_newer(window, read), unreadable=max(known.unreadable, read.unreadable))

    def _nearest_events(self, source: TableSource) -> Span:
        written = merge([part.nominal for part in self.known.schedule.parts_of(source.key)])
        return Span(
            next(islice(written.backwards(EARLIEST, self.now), EVENTS_EACH_WAY, None), EARLIEST),
            next(islice(written.between(self.now, LATEST), EVENTS_EACH_WAY, None), LATEST),
        )

    @cached_property
    def read(self) -> Snapshot:
        """With the tables' present rows."""
        answers = {key: self._rows_of(source) for key, source in self.table_sources.items()}
        return self.known.with_rows({key: rows for key, rows in answers.items() if rows is not None})

    def if_rows_were(self, rows: Mapping[str, Rows]) -> LiveSchedule:
        """As it would be just after an edit that left these rows, by source."""
        edited = LiveSchedule(self._batch, self.stored, self.rule, self.key_value)
        edited.tables, edited.read = self.tables, self.read.with_rows(rows)
        return edited

    @cached_property
    def snapshot(self) -> Snapshot:
        """As the scheduler will have it once it knows those."""
        record, read = self.record, self.read
        rules, pending = record.tracking.rules, record.progress.events_from
        unseen = self._first_unseen_event() + 1
        record.follow(record.tracking.fresh, self.now, read)
        # That goes back by a whole grace, which may be years, in case a row was added there.
        if record.tracking.rules == rules and (first := record.progress.events_from) is not None:
            record.progress = replace(record.progress, events_from=min(max(first, unseen), pending or LATEST))
        return self.in_force(read)

    def _first_unseen_event(self) -> Instant:
        """Up to here the events are those that the scheduler has."""
        starts = [self.now - NEAR]
        for key in self.event_tables:
            read, known = (one.events(key) for one in (self.read, self.known))
            if (read.stamps, read.with_conf) != (known.stamps, known.with_conf):
                return EARLIEST
            starts += [span.start - 1 for span, _ in (*read.newer, *known.newer)]
        return min(starts)

    def in_force(self, read: Snapshot) -> Snapshot:
        """With removed holidays and blackouts for the past, but not their brief hold on the future."""
        return read.with_rows(self.record.tracking.edits.in_force(read.rows, self.now + LOOSEN_AFTER))

    @cached_property
    def known(self) -> Snapshot:
        """With the rows that the scheduler has."""
        return self.record.tracking.rows_read(self.stored.snapshot)

    @cached_property
    def schedule(self) -> Schedule:
        return self._narrowed(self.snapshot)

    def _narrowed(self, snapshot: Snapshot) -> Schedule:
        if self.rule is not None:
            return one_rule(snapshot, self.rule)
        return snapshot.schedule if self.series is None else OneSeries.of(snapshot.schedule, self.series)

    def key_of(self, conf: Conf) -> str | None:
        return key_value(conf, self.key) if self.key else None

    def is_asked_for(self, conf: Conf) -> bool:
        return self.key_value is None or self.key_of(conf) == self.key_value

    @property
    def table_sources(self) -> dict[str, TableSource]:
        return self.stored.snapshot.sources_of(TableSource)

    @property
    def event_tables(self) -> dict[str, EventTable]:
        return self.stored.snapshot.sources_of(EventTable)

    @property
    def rule_tables(self) -> dict[str, RuleSource]:
        return rule_sources(self.stored.snapshot)

    @property
    def watched(self) -> bool:
        return bool(self.stored.snapshot.watched)

    @cached_property
    def zone(self) -> tzinfo:
        own = None if self.rule is None else zone_of_rule(self.snapshot, self.rule)
        return own or self.schedule.parts[0].zone

    @property
    def halted(self) -> Reason | None:
        return halt_of(self.state)

    def day_of(self, instant: Instant) -> Day:
        return local_day(instant, self.zone)

    def timeline(self, snapshot: Snapshot | None = None) -> Timeline:
        whole = self.record.timeline(snapshot or self.snapshot, self.halted, self.now)
        if self.rule is None and self.series is None:
            return whole
        return dataclasses.replace(whole, schedule=self._narrowed(snapshot) if snapshot else self.schedule)

    def in_full(self, first: Instant, last: Instant) -> tuple[Timeline, list[ReportEntry]]:
        """With the events that bear on that stretch read in full. Also gives those that ask for no run."""
        if self.rule is not None or not self.event_tables:
            return self.timeline(), []
        snapshot, idle = self.snapshot, []
        window = snapshot.schedule.written_for(first, last)
        for key, source in self.event_tables.items():
            if (records := self.tables.records(source, window)) is not None:
                rows = snapshot.events(key).with_newer(window, source.condense(records))
                snapshot = snapshot.with_rows({key: rows})
                clocks = {(part.zone, part.at) for part in snapshot.schedule.parts_of(key)}
                for record in records:
                    stamp, status = row_status(record)
                    if stamp and status:
                        times = (stamp.instant(*clock) for clock in clocks)
                        idle += [(at, detail_of(record), status) for at in times if first <= at <= last]
        idle = [one for one in idle if self.is_asked_for(one[1].conf)]
        # Switching a row off after its run does not undo the run.
        timeline = self.timeline(snapshot)
        runs = runs_of_rows(timeline, [(at, row) for at, row, _ in idle])
        return timeline, [
            ReportEntry(at, status, listed(row.label), key=self.key_of(row.conf), event_ids=listed(row.id))
            for (at, row, status), run in zip(idle, runs, strict=True)
            if not run
        ]
