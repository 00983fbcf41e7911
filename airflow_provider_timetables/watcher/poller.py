"""Fresh rows from one Connection. Its tables are asked in turn, and side by side while one is slow."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from .. import metrics
from ..core.time.instants import MINUTE, Instant, Span
from ..errors import SourceError
from ..sources.client import TableClient
from ..sources.reader import Reader
from ..sources.source import Fetched, Source
from ..sources.table import TableSource
from ..timetables.binding import REACTION_SECONDS
from ..timetables.boundary import now

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
# A slow query is asked less often, so that it takes about a tenth of the time at most.
PAUSE_PER_QUERY_SECOND = 10
LONGEST_PAUSE_SECONDS = 60
LONGEST_RETRY_SECONDS = 10
# Other tables wait this long for a query to end, and are then asked over another connection.
SLOW_SECONDS = 0.15
MOST_CONNECTIONS = 8
SPARE_CONNECTION_SECONDS = 60


class PollQuery(NamedTuple):
    """A table, and how far around now its DAGs need to see."""

    identity: str
    behind: int
    ahead: int


class Subscription(NamedTuple):
    source: TableSource
    owners: frozenset[str]


class PollResult(NamedTuple):
    fetched: Fetched
    window: Span
    seen_at: float

    @property
    def fresh(self) -> bool:
        """Once it is older, a parse may know better."""
        return time.monotonic() - self.seen_at < REACTION_SECONDS


@dataclass
class _Pace:
    next_at: float = 0.0
    failing_since: float | None = None
    query_seconds: float = 0.0


Job = Callable[[TableClient], None]


class Poller:
    def __init__(self, conn_id: str, team: str | None, on_news: Callable[[], None]) -> None:
        self.results: dict[PollQuery, PollResult] = {}
        self._new_client = partial(TableClient, conn_id, team)
        self._on_news = on_news
        self._subscriptions: Mapping[PollQuery, Subscription] | None = {}
        self._paces: dict[PollQuery, _Pace] = {}
        self._cache_jobs: dict[object, Job] = {}
        self._busy: dict[object, float] = {}
        """When the job began that holds each table."""
        self._idle: list[tuple[TableClient, float]] = []
        self._changed = threading.Condition()
        threading.Thread(target=self._run, name=f"timetables-poller-{conn_id}", daemon=True).start()

    def subscribe(self, subscriptions: Mapping[PollQuery, Subscription] | None) -> None:
        """None ends the poller."""
        with self._changed:
            self._subscriptions = subscriptions
            self._paces = {query: self._paces.get(query) or _Pace() for query in subscriptions or ()}
            self.results = {
                query: seen for query, seen in self.results.copy().items() if query in self._paces
            }
            self._changed.notify()

    def refresh_cache(self, reader: Reader, then: Callable[[], None]) -> None:
        """Puts a DAG's rows in this host's cache, so that its next parse has them without connecting."""
        with self._changed:
            self._cache_jobs[reader.source.key, reader.dag_id] = partial(_read_into_cache, reader, then)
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
        elif self._cache_jobs and Reader not in self._busy:
            self._start(Reader, self._cache_jobs.pop(next(iter(self._cache_jobs))))
        else:
            return wait
        return SLOW_SECONDS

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
        (source, owners), started = subscription, time.monotonic()
        # Whole minutes, so that the answer stays the same from one poll to the next.
        minute = Instant(now() // MINUTE * MINUTE)
        window = Span(minute - query.behind - MINUTE, minute + query.ahead + MINUTE)
        try:
            fetched = client.ask(source, lambda table: source.select(table, owners, window))
        except Exception as error:
            metrics.count("read_failures", kind=source.kind)
            if pace.failing_since is None:
                pace.failing_since = started
                _report(source, error)
            # After a short outage the table is seen again at once; a long one is left in peace.
            retry = POLL_SECONDS + (time.monotonic() - pace.failing_since) / PAUSE_PER_QUERY_SECOND
            pace.next_at = started + min(retry, LONGEST_RETRY_SECONDS)
            return
        if pace.failing_since is not None:
            log.info("The watcher reads %s again.", source.label)
        before, finished = self.results.get(query), time.monotonic()
        self.results[query] = PollResult(fetched, window, finished)
        # One slow answer, as when connecting or on a busy host, is no reason to look away.
        usual, pace.query_seconds = min(pace.query_seconds, finished - started), finished - started
        pause = min(max(POLL_SECONDS, usual * PAUSE_PER_QUERY_SECOND), LONGEST_PAUSE_SECONDS)
        pace.next_at, pace.failing_since = started + pause, None
        if before is None or before.fetched != fetched:
            self._on_news()


def _table(source: TableSource) -> str:
    return source.sql or source.table


def _report(source: Source, error: Exception) -> None:
    if isinstance(error, SourceError):
        log.warning("%s The watcher will try again.", source.failure(error))
    else:
        log.error("The watcher failed on %s, and will try again.", source.label, exc_info=error)


def _read_into_cache(reader: Reader, then: Callable[[], None], client: TableClient) -> None:
    source, started = reader.source, time.time()
    assert isinstance(source, TableSource)
    try:
        fetched = client.ask(source, lambda table: table.whole([reader.owner or ""]))
        reader.remember(fetched, started, client.access(source))
        metrics.count("reads", kind=source.kind)
        then()
    except Exception as error:
        _report(source, error)
