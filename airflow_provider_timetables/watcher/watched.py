"""One DAG in the watcher: which queries it needs, and handing their rows to the scheduler."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from ..compat import metadata
from ..compat.metadata import StoredDag
from ..core.frozen import Rows
from ..core.rules.listed import EventRows
from ..core.time.instants import DAY, EARLIEST, MINUTE, Instant, Span
from ..record.dags import DagRecord, Entry
from ..record.tracking import Fresh
from ..snapshots.snapshot import Snapshot
from ..sources.events import EventTable
from ..sources.table import TableSource
from ..timetables.boundary import now
from .poller import PollQuery, PollResult

# Far more than a parse interval, so that a row is watched long before it is due.
AHEAD = 10 * MINUTE
# Older rows that are still inside grace come with the next parse.
MOST_BEHIND = DAY
# A longer gap between two readings is named as the cause of the runs that are missed in it.
OUTAGE = MINUTE


class WatchedDag:
    def __init__(self, stored: StoredDag, entry: Entry, earlier: WatchedDag | None = None) -> None:
        self.stored, self.entry = stored, entry
        self.queries: list[tuple[str, TableSource, PollQuery]] = []
        self.asked_at: Instant | None = None
        """When its tables were last asked, if the scheduler has what they gave."""
        self._answered_at: Instant | None = earlier._answered_at if earlier else None
        self._published: object = None
        self._in_force: Snapshot = stored.snapshot
        self._planned_for: object = None
        self._news: object = None

    def plan_queries(self) -> bool:
        """Gives whether they have changed."""
        clock, snapshot = now(), self._in_force
        if self._planned_for == (basis := (clock // MINUTE, self.entry.wanted, id(snapshot))):
            return False
        self._planned_for, before = basis, self.queries
        self.queries = []
        for key, source in snapshot.sources_of(TableSource).items():
            is_watched, parts = (
                key in snapshot.watched,
                [part for part in snapshot.schedule.parts if part.source == key],
            )
            reach = PollQuery(source.identity)
            if isinstance(source, EventTable):
                first, last = clock - min(max(part.grace for part in parts), MOST_BEHIND), clock + AHEAD
                spans = [part.written_for(first, last) for part in parts]
                # Whole days, so that DAGs with the same calendar share a query.
                earlier, later = first - min(one.start for one in spans), max(one.end for one in spans) - last
                reach = PollQuery(source.identity, clock - first + _days(earlier), AHEAD + _days(later))
                if (wanted := self.entry.wanted) and not (is_watched and wanted.start >= first):
                    self.queries.append(
                        (key, source, PollQuery(source.identity, fixed=wanted, once=not is_watched))
                    )
            if is_watched:
                self.queries.append((key, source, reach))
        return self.queries != before

    def publish(self, result_of: Callable[[TableSource, PollQuery], PollResult | None]) -> None:
        """Hands over the rows that differ from the stored DAG's. A table that fails keeps its last."""
        results = [(key, source, result_of(source, query)) for key, source, query in self.queries]
        answers = [(key, source, result) for key, source, result in results if result and result.fetched]
        basis = [(id(result.fetched), result.window) for *_, result in answers], self.entry.tracked_at
        if basis != self._published:
            self.asked_at = None
            if not self._write(answers, whole=len(answers) == len(results)):
                return
            # The results are kept, so that no others can get their ids.
            self._published, self._answers = (basis[0], self.entry.tracked_at), answers
        owner = self.stored.dag_id
        asked = [
            result.asked_at
            if result and (not result.fetched or result.fetched.rows_for(source.owner(owner)))
            else None
            for _, source, result in results
        ]
        self.asked_at = None if None in asked else min(filter(None, asked), default=None)
        if answers and len(answers) == len(results):
            self._answered_at = self.asked_at

    def _write(self, answers: list[tuple[str, TableSource, PollResult]], *, whole: bool) -> bool:
        """False if someone else is working on the DAG."""
        read: dict[str, Rows] = {}
        for key, source, (_, fetched, window) in answers:
            if fetched and (rows := fetched.rows_for(source.owner(self.stored.dag_id))) is not None:
                earlier = read.get(key)
                windows = earlier.newer if isinstance(earlier, EventRows) else ()
                read[key] = (
                    EventRows(newer=(*windows, (window, rows))) if isinstance(rows, EventRows) else rows
                )
        news = {key: rows if self._differs(key, rows) else None for key, rows in read.items()}
        if self._published and (news, self.entry.tracked_at) == self._news:
            return True
        clock = now()
        with metadata.transaction() as session:
            if not (record := DagRecord.lock(session, self.stored, clock)):
                return False
            stored_hash = metadata.stored_hashes([self.stored.dag_id], metadata.fetch_in(session))
            if stored_hash.get(self.stored.dag_id) != self.stored.dag_hash:
                return False
            old = record.tracking.fresh
            fresh = {key: one for key, one in old.items() if key not in news} | {
                key: old[key] if key in old and old[key].rows == rows else Fresh(clock, rows)
                for key, rows in news.items()
                if rows is not None
            }
            record.follow(fresh, clock)
            since = self._answered_at or min(record.read_at.values(), default=clock)
            if record.changed and whole and clock - since > OUTAGE:
                record.tracking = replace(
                    record.tracking, edits=replace(record.tracking.edits, unread=Span(since, clock))
                )
            if record.changed:
                record.save(session, clock, wake_at=EARLIEST)
                self.entry = self.entry._replace(tracked_at=clock, wake_at=EARLIEST)
        self._news, self._in_force = (
            (news, self.entry.tracked_at),
            record.tracking.in_force(self.stored.snapshot, clock),
        )
        return True

    def _differs(self, key: str, rows: Rows) -> bool:
        stored = self.stored.snapshot.rows.get(key)
        if not (isinstance(rows, EventRows) and isinstance(stored, EventRows)):
            return rows != stored
        if rows.latest_replacements != stored.replacements:
            return True
        for part in self.stored.snapshot.schedule.parts:
            for window, fresh in rows.newer if part.source == key else ():
                old, new = (
                    [
                        (at, one.near(part.zone, part.at).rows.get(at))
                        for at in one.moments(part.zone, part.at).between(*window)
                    ]
                    for one in (stored, fresh)
                )
                if old != new:
                    return True
        return False


def _days(length: int) -> int:
    """A blackout with no beginning could have deferred any row. A year of them is read."""
    return min(-(-length // DAY), 366) * DAY
