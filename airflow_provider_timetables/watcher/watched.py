"""One DAG in the watcher: which queries it needs, and handing their rows to the scheduler."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from ..clock import Clock
from ..compat.metadata import StoredDag
from ..core.frozen import Rows, rows_of
from ..core.planning.part import Part
from ..core.rules.conf import RowDetail
from ..core.rules.listed import EventRows
from ..core.time.instants import DAY, EARLIEST, MINUTE, Instant, Span
from ..record.dag_record import DagRecord, decode_tracking
from ..record.ports import DagSummary, Store
from ..record.tracking import Fresh
from ..sources.events import EventTable
from ..sources.table import TableSource
from ..timetables.snapshots.snapshot import Snapshot
from .poller import PollQuery, PollResult

# Far more than a parse interval, so that a row is watched long before it is due.
AHEAD = 10 * MINUTE
# Older rows that are still inside grace come with the next parse.
MOST_BEHIND = DAY
# A longer gap between two readings is named as the cause of the runs that are missed in it.
OUTAGE = MINUTE

News = dict[str, Rows | None]
"""By source key: the rows just read, or None if they are the stored DAG's. A table that fails is absent."""


class WatchedDag:
    def __init__(
        self, stored: StoredDag, summary: DagSummary, clock: Clock, earlier: WatchedDag | None = None
    ) -> None:
        self.stored, self.summary, self._clock = stored, summary, clock
        self.is_outdated = False
        """Whether Airflow has a newer copy, of which no parse has told."""
        self._has_restrictions = bool(stored.snapshot.restrictions())
        self._refusals = 0
        self._asked: dict[str, Instant] = {}
        self._has_older_rows = False
        self.queries: list[tuple[str, TableSource, PollQuery]] = []
        self.asked_at: Instant | None = None
        """When its tables were last asked, if the scheduler has what they gave."""
        self._answered_at: Instant | None = earlier._answered_at if earlier else None
        self._read_at: Instant | None = None
        self._is_whole = False
        """Whether every table has answered."""
        self._compared: object = None
        self._news: News = {}
        self._published: tuple[News, Instant | None] | None = None
        self._in_force: Snapshot = stored.snapshot
        self._planned_for: object = None
        self._withdrawn: dict[str, Span] = earlier._withdrawn if earlier else {}
        """By source key: where the stored DAG has events that have been deleted or edited since."""

    def plan_queries(self) -> bool:
        """Gives whether they have changed."""
        clock, snapshot = self._clock.now(), self._in_force
        if self._planned_for == (
            basis := (clock // MINUTE, self.summary.wanted, self._withdrawn, id(snapshot))
        ):
            return False
        self._planned_for, before = basis, self.queries
        self.queries = []
        for key, source in snapshot.sources_of(TableSource).items():
            is_watched, parts = key in snapshot.watched, snapshot.schedule.parts_of(key)
            reach = PollQuery(source.identity)
            if isinstance(source, EventTable):
                first, last = clock - min(max(part.grace for part in parts), MOST_BEHIND), clock + AHEAD
                spans = [part.written_for(first, last) for part in parts]
                # Whole days, so that DAGs with the same calendar share a query.
                earlier, later = first - min(one.start for one in spans), max(one.end for one in spans) - last
                reach = PollQuery(source.identity, clock - first + _days(earlier), AHEAD + _days(later))
                if older := self._older_rows(key, first if is_watched else clock):
                    self.queries.append(
                        (key, source, PollQuery(source.identity, fixed=older, once=not is_watched))
                    )
            if is_watched:
                self.queries.append((key, source, reach))
        return self.queries != before

    def _older_rows(self, key: str, first: Instant) -> Span | None:
        """Those that begin before the usual query does. A deleted row must not come back by growing old."""
        wanted, withdrawn = self.summary.wanted, self._withdrawn.get(key)
        spans = [wanted] if wanted and wanted.start < first else []
        # The queries are planned once a minute.
        spans += [withdrawn] if withdrawn and withdrawn.start < first + 2 * MINUTE else []
        return Span(min(one.start for one in spans), max(one.end for one in spans)) if spans else None

    def take_in(self, result_of: Callable[[TableSource, PollQuery], PollResult | None]) -> bool:
        """Compares the latest answers with the stored DAG's rows. True if `publish` has something to do."""
        results = [(key, source, result_of(source, query)) for key, source, query in self.queries]
        # Half a table's answers would bring its stored rows back in the other half.
        pending = {key for key, _, result in results if result is None}
        answers = [
            (key, source, result)
            for key, source, result in results
            if result and result.fetched and key not in pending
        ]
        # Tables that are read whole are not compared again only because the window has moved.
        basis = [
            (id(result.fetched), source.time_columns() and result.window) for _, source, result in answers
        ]
        self.asked_at = None
        if basis != self._compared:
            self._news = self._compare(answers)
            # The results are kept, so that no others can get their ids.
            self._compared, self._answers = basis, answers
        asked = [
            result.asked_at
            for _, source, result in results
            if result and (not result.fetched or result.fetched.answers_for(source.owner(self.stored.dag_id)))
        ]
        self._read_at = min(asked, default=None) if len(asked) == len(results) else None
        self._is_whole = len(answers) == len(results)
        before, self._asked = self._asked, {}
        for key, _, result in answers:
            self._asked[key] = min(result.asked_at, self._asked.get(key, result.asked_at))
        if self.summary.fresh_until is None and self._is_as_stored():
            self._published, self._has_older_rows = (self._news, self.summary.tracked_at), False
            self._in_force = self.stored.snapshot
        if self._published != (self._news, self.summary.tracked_at) or (
            self._has_older_rows and before != self._asked
        ):
            return True
        self._settle()
        return False

    def _is_as_stored(self) -> bool:
        """Then there is nothing to hand over, which spares thousands of new DAGs a transaction each."""
        # Holidays and blackouts that were removed still bear on which events are asked for.
        has_no_past = self.summary.tracked_at is None or not self._has_restrictions
        return has_no_past and all(rows is None for rows in self._news.values())

    @property
    def is_in_line(self) -> bool:
        """Whether it has just found the DAG locked, and will wait for the lock next time."""
        return self._refusals == 1

    @property
    def has_new_events(self) -> bool:
        """These may be due at once, and few DAGs share them."""
        before = self._published[0] if self._published else {}
        tables = self.stored.snapshot.sources_of(EventTable)
        return any(self._news.get(key) != before.get(key) for key in tables)

    def _compare(self, answers: list[tuple[str, TableSource, PollResult]]) -> News:
        read: dict[str, Rows] = {}
        for key, source, (_, fetched, window) in answers:
            if fetched and (rows := fetched.rows_for(source.owner(self.stored.dag_id))) is not None:
                earlier = rows_of(read, key, EventRows) or EventRows()
                read[key] = earlier.with_newer(window, rows) if isinstance(rows, EventRows) else rows
        return {key: rows if self._differs(key, rows) else None for key, rows in read.items()}

    def _settle(self) -> None:
        self.asked_at = self._read_at
        if self._is_whole:
            self._answered_at = self._read_at or self._answered_at

    def publish(self, store: Store) -> None:
        """Hands the news to the scheduler, unless someone else is working on the DAG."""
        # A scheduler with thousands of runs to create frees the lock only for moments.
        wait, self._refusals = self.is_in_line, self._refusals + 1
        with store.lock(self.stored.dag_id, for_runs=False, wait=wait) as dag:
            if dag is None:
                return
            if dag.stored_hash() != self.stored.dag_hash:
                self.is_outdated = True
                return
            now, summary = self._clock.now(), self.summary
            record = DagRecord.of(self.stored, dag.row, decode_tracking(dag.tracking()), dag.outcomes, now)
            has_older_rows = self._take_into(record, now)
            if record.changed:
                # The scheduler takes the earliest first, so an edit that many DAGs share holds up no due run.
                summary = summary._replace(
                    wake_at=EARLIEST if self.has_new_events else min(summary.wake_at, now)
                )
                dag.save(**(columns := record.to_save(now)), wake_at=summary.wake_at)
                summary = summary._replace(fresh_until=columns["fresh_until"])
        self.summary, self._refusals = summary._replace(tracked_at=record.tracked_at), 0
        self._published, self._has_older_rows = (self._news, record.tracked_at), has_older_rows
        self._in_force = record.in_force(now)
        self._settle()

    def _take_into(self, record: DagRecord, now: Instant) -> bool:
        """True if some of its rows are older than those that another watcher or a parse has brought."""
        old, asked_at = record.tracking.fresh, record.tracking.asked_at
        news = {
            key: rows
            for key, rows in self._news.items()
            if self._asked[key] >= max(asked_at.get(key, EARLIEST), record.read_at.get(key, EARLIEST))
        }
        fresh = {key: one for key, one in old.items() if key not in news} | {
            key: old[key] if key in old and old[key].rows == rows else Fresh(now, rows)
            for key, rows in news.items()
            if rows is not None
        }
        record.follow(fresh, now)
        if record.changed:
            since, edits = (
                self._answered_at or min(record.read_at.values(), default=now),
                record.tracking.edits,
            )
            record.tracking = replace(
                record.tracking,
                asked_at=asked_at | {key: self._asked[key] for key in news},
                confirmed_at=max(self._read_at or EARLIEST, record.tracking.confirmed_at),
                edits=replace(edits, unread=Span(since, now))
                if self._is_whole and now - since > OUTAGE
                else edits,
            )
        return len(news) < len(self._news)

    def _differs(self, key: str, rows: Rows) -> bool:
        stored = self.stored.snapshot.rows.get(key)
        if not (isinstance(rows, EventRows) and isinstance(stored, EventRows)):
            return rows != stored
        differs, withdrawn = rows.latest_replacements != stored.replacements, []
        for part in self.stored.snapshot.schedule.parts:
            for window, fresh in rows.newer if part.source == key else ():
                old, new = (_events_in(one, part, window) for one in (stored, fresh))
                differs |= old != new
                withdrawn += [at for at, was in old.items() if at not in new or (was and was != new[at])]
        others = {name: span for name, span in self._withdrawn.items() if name != key}
        self._withdrawn = others | ({key: Span(min(withdrawn), max(withdrawn))} if withdrawn else {})
        return differs


def _events_in(rows: EventRows, part: Part, window: Span) -> dict[Instant, list[RowDetail] | None]:
    details = rows.near(part.zone, part.at).rows
    return {at: details.get(at) for at in rows.moments(part.zone, part.at).between(*window)}


def _days(length: int) -> int:
    """A blackout with no beginning could have deferred any row. A year of them is read."""
    return min(-(-length // DAY), 366) * DAY
