"""Fresh rows from one Connection. Its tables are asked in turn, and side by side while one is slow."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

from .. import metrics
from ..clock import now
from ..core.time.instants import MINUTE, Instant, Span
from ..errors import SourceError
from ..sources.open_table import OpenTable
from ..sources.source import Fetched, Source
from ..sources.table import TableSource
from ..sources.table_client import TableClient

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
# A slow query is asked less often, so that it takes about a tenth of the time at most.
PAUSE_PER_QUERY_SECOND = 10
LONGEST_PAUSE_SECONDS = 60
LONGEST_RETRY_SECONDS = 10
# Other tables wait this long for a query to end, and are then asked over another connection.
SLOW_SECONDS = 0.15
COSTLY_SECONDS = 0.02
MOST_CONNECTIONS = 8
SPARE_CONNECTION_SECONDS = 60


class PollQuery(NamedTuple):
    """A table, and how far around now its DAGs need to see."""

    identity: str
    behind: int = 0
    ahead: int = 0
    fixed: Span | None = None
    """A stretch of time that the scheduler has asked for, in place of one around now."""
    once: bool = False

    def window(self, now: Instant) -> Span:
        # Whole minutes, so that the answer stays the same from one poll to the next.
        minute = Instant(now // MINUTE * MINUTE)
        return self.fixed or Span(minute - self.behind - MINUTE, minute + self.ahead + MINUTE)


class Subscription(NamedTuple):
    source: TableSource
    owners: frozenset[str]


class PollResult(NamedTuple):
    asked_at: Instant
    fetched: Fetched | None
    """None if it failed. The same object for as long as the rows stay the same."""
    window: Span


class Tables(Protocol):
    """What the watcher needs of one Connection."""

    @property
    def results(self) -> Mapping[PollQuery, PollResult]: ...

    def subscribe(self, subscriptions: Mapping[PollQuery, Subscription] | None) -> None: ...


NewPoller = Callable[[str, str | None, Callable[[], None]], Tables]
"""Takes a Connection's id, a team, and what to call when rows have changed."""


@dataclass
class _Pace:
    next_at: float = 0.0
    failing_since: float | None = None
    query_seconds: float = 0.0
    is_costly: bool = False
    checksum: object = None
    read_again_at: float = 0.0


Job = Callable[[TableClient], None]


class Poller:
    def __init__(self, conn_id: str, team: str | None, on_news: Callable[[], None]) -> None:
        self.results: dict[PollQuery, PollResult] = {}
        self._new_client = partial(TableClient, conn_id, team)
        self._on_news = on_news
        self._subscriptions: Mapping[PollQuery, Subscription] | None = {}
        self._paces: dict[PollQuery, _Pace] = {}
        self._busy: dict[object, float] = {}
        """When the job began that holds each table."""
        self._idle: list[tuple[TableClient, float]] = []
        self._changed = threading.Condition()
        threading.Thread(target=self._run, name=f"timetables-poller-{conn_id}", daemon=True).start()

    def subscribe(self, subscriptions: Mapping[PollQuery, Subscription] | None) -> None:
        """None ends the poller."""
        with self._changed:
            earlier, self._subscriptions = self._subscriptions or {}, subscriptions
            # A query for other DAGs than before is asked at once.
            kept = {query for query, one in (subscriptions or {}).items() if earlier.get(query) == one}
            self._paces = {
                query: self._paces[query] if query in kept else _Pace() for query in subscriptions or ()
            }
            self.results = {
                query: seen for query, seen in self.results.copy().items() if query in self._paces
            }
            self._changed.notify()

    def _run(self) -> None:
        with self._changed:
            while (subscriptions := self._subscriptions) is not None or self._busy:
                self._changed.wait(self._start_a_job(subscriptions or {}))
                while len(self._idle) > 1 and time.monotonic() - self._idle[0][1] > SPARE_CONNECTION_SECONDS:
                    self._idle.pop(0)[0].close()
            for client, _ in self._idle:
                client.close()

    def _start_a_job(self, subscriptions: Mapping[PollQuery, Subscription]) -> float:
        """Gives the seconds to wait before looking again."""
        clock = time.monotonic()
        if (wait := max(self._busy.values(), default=0) + SLOW_SECONDS - clock) > 0:
            return wait
        if len(self._busy) >= MOST_CONNECTIONS:
            return POLL_SECONDS
        # One query at a time for each table, so that a lock on it takes up only one connection.
        free = [query for query, (source, _) in subscriptions.items() if _table(source) not in self._busy]
        query = min(free, key=lambda one: self._paces[one].next_at, default=None)
        wait = POLL_SECONDS if query is None else self._paces[query].next_at - clock
        if query and wait <= 0:
            job = partial(self._poll, query, subscriptions[query], self._paces[query])
            self._start(_table(subscriptions[query].source), job)
            return SLOW_SECONDS
        return wait

    def _start(self, name: object, job: Job) -> None:
        client = self._idle.pop()[0] if self._idle else self._new_client()
        self._busy[name] = time.monotonic()

        def work() -> None:
            try:
                job(client)
            finally:
                with self._changed:
                    del self._busy[name]
                    self._idle.append((client, time.monotonic()))
                    self._changed.notify()

        threading.Thread(target=work, name="timetables-poll", daemon=True).start()

    def _poll(self, query: PollQuery, subscription: Subscription, pace: _Pace, client: TableClient) -> None:
        source, started, asked_at = subscription.source, time.monotonic(), now()
        window, before = query.window(asked_at), self.results.get(query)
        known = before.fetched if before and (before.window == window or not source.time_columns()) else None
        try:
            fetched = client.ask(source, partial(_read, subscription, window, pace, known))
        except Exception as error:
            metrics.count("read_failures", kind=source.kind)
            if pace.failing_since is None:
                pace.failing_since = started
                _report(source, error)
            # After a short outage the table is seen again at once; a long one is left in peace.
            retry = POLL_SECONDS + (time.monotonic() - pace.failing_since) / PAUSE_PER_QUERY_SECOND
            pace.next_at = started + max(min(retry, LONGEST_RETRY_SECONDS), client.least_pause)
            self.results[query] = PollResult(now(), None, window)
            self._on_news()
            return
        if pace.failing_since is not None:
            log.info("The watcher reads %s again.", source.label)
        self.results[query] = PollResult(asked_at, known if known == fetched else fetched, window)
        # One slow answer, as when connecting or on a busy host, is no reason to look away.
        seconds = time.monotonic() - started
        usual, pace.query_seconds = min(pace.query_seconds, seconds), seconds
        pause = min(
            max(POLL_SECONDS, client.least_pause, usual * PAUSE_PER_QUERY_SECOND), LONGEST_PAUSE_SECONDS
        )
        pace.next_at, pace.failing_since = started + (LONGEST_PAUSE_SECONDS if query.once else pause), None
        if known != fetched:
            self._on_news()


def _read(
    subscription: Subscription, window: Span, pace: _Pace, known: Fetched | None, table: OpenTable
) -> Fetched:
    """Where reading the rows takes long, the database first says whether any has changed."""
    owners = subscription.owners
    checksum = (
        (owners, table.window_checksums(owners, window))
        if pace.is_costly and table.dialect.first_class
        else None
    )
    if known and checksum and checksum == pace.checksum and time.monotonic() < pace.read_again_at:
        return known
    started = time.thread_time()
    fetched = table.read(owners, window)
    pace.is_costly, pace.checksum = time.thread_time() - started > COSTLY_SECONDS, checksum
    pace.read_again_at = time.monotonic() + LONGEST_PAUSE_SECONDS
    return fetched


def _table(source: TableSource) -> str:
    return source.sql or source.table


def _report(source: Source, error: Exception) -> None:
    if isinstance(error, SourceError):
        log.warning("%s The watcher will try again.", source.failure(error))
    else:
        log.error("The watcher failed on %s, and will try again.", source.label, exc_info=error)
