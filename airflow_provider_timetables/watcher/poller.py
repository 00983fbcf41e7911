"""Fresh rows from one Connection. Each has a thread of its own, so one that hangs delays no other."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from .. import metrics
from ..core.time.instants import MINUTE
from ..errors import SourceError
from ..sources.reader import Reader
from ..sources.source import Fetched, Source
from ..sources.table import TableSource, Window
from ..sql.client import Client
from ..sql.database import Database
from ..timetables.boundary import now
from ..timetables.snapshot import REACTION_SECONDS

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
# A slow query is asked less often, so that it takes about a tenth of the time at most.
PAUSE_PER_QUERY_SECOND = 10
LONGEST_PAUSE_SECONDS = 60
LONGEST_RETRY_SECONDS = 10


class PollQuery(NamedTuple):
    """One query: a table, and how far around now its DAGs need to see."""

    identity: str
    behind: int
    ahead: int
    asked_for: bool
    """Whether `watch=True` was given, which a warehouse needs."""


class Subscription(NamedTuple):
    source: TableSource
    dag_ids: frozenset[str]


class PollResult(NamedTuple):
    fetched: Fetched
    window: Window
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


class Poller:
    def __init__(self, conn_id: str, team: str | None, on_news: Callable[[], None]) -> None:
        self.sightings: dict[PollQuery, PollResult | None] = {}
        """None for a table that is not to be watched."""
        self._line = Client(conn_id, team)
        self._on_news = on_news
        self._subscriptions: Mapping[PollQuery, Subscription] | None = {}
        self._paces: dict[PollQuery, _Pace] = {}
        self._errands: deque[tuple[Reader, Callable[[], None]]] = deque()
        self._wake = threading.Event()
        threading.Thread(target=self._run, name=f"timetables-feed-{conn_id}", daemon=True).start()

    def subscribe(self, subscriptions: Mapping[PollQuery, Subscription] | None) -> None:
        """None ends the feed."""
        self._subscriptions = subscriptions
        self._wake.set()

    def refresh_cache(self, reader: Reader, then: Callable[[], None]) -> None:
        """Puts a DAG's rows in this host's cache, so that its next parse has them without connecting."""
        if all(reader != waiting for waiting, _ in list(self._errands)):
            self._errands.append((reader, then))
            self._wake.set()

    def _run(self) -> None:
        while (subscriptions := self._subscriptions) is not None:
            self._paces = {topic: self._paces.get(topic) or _Pace() for topic in subscriptions}
            self.sightings = {topic: seen for topic, seen in self.sightings.items() if topic in subscriptions}
            for topic, pace in self._paces.items():
                if pace.next_at <= time.monotonic():
                    self._poll(topic, subscriptions[topic], pace)
            # One at a time, so that a long queue does not hold up the polls.
            if self._errands:
                self._run_errand(*self._errands.popleft())
            else:
                next_at = min((pace.next_at for pace in self._paces.values()), default=time.monotonic() + 60)
                self._wake.wait(next_at - time.monotonic())
                self._wake.clear()
        self._line.close()

    def _poll(self, topic: PollQuery, subscription: Subscription, pace: _Pace) -> None:
        source, started = subscription.source, time.monotonic()
        # Whole minutes, so that the answer stays the same from one poll to the next.
        minute = now() // MINUTE * MINUTE
        window = minute - topic.behind - MINUTE, minute + topic.ahead + MINUTE

        def look(database: Database) -> Fetched | None:
            if not (topic.asked_for or database.free_to_poll):
                return None
            return source.select_each(source.relation(database), subscription.dag_ids, window)

        try:
            fetched = self._line.call(source.timeout, look)
        except Exception as error:
            metrics.count("read_failures", kind=source.kind)
            if pace.failing_since is None:
                pace.failing_since = started
                self._report(source, error)
            # After a short outage the table is seen again at once; a long one is left in peace.
            retry = POLL_SECONDS + (time.monotonic() - pace.failing_since) / PAUSE_PER_QUERY_SECOND
            pace.next_at = started + min(retry, LONGEST_RETRY_SECONDS)
            return
        if pace.failing_since is not None:
            log.info("The watcher reads %s again.", source.label)
        before, finished = self.sightings.get(topic), time.monotonic()
        self.sightings[topic] = fetched and PollResult(fetched, window, finished)
        # One slow answer, as when connecting or on a busy host, is no reason to look away.
        usual, pace.query_seconds = min(pace.query_seconds, finished - started), finished - started
        pause = min(max(POLL_SECONDS, usual * PAUSE_PER_QUERY_SECOND), LONGEST_PAUSE_SECONDS)
        pace.next_at, pace.failing_since = started + pause, None
        if fetched and (before is None or before.fetched != fetched):
            self._on_news()

    def _run_errand(self, reader: Reader, then: Callable[[], None]) -> None:
        try:
            self._line.call(reader.source.timeout, partial(_read_into_cache, reader))
            then()
        except Exception as error:
            self._report(reader.source, error)

    @staticmethod
    def _report(source: Source, error: Exception) -> None:
        if isinstance(error, SourceError):
            log.warning("%s The watcher will try again.", source.failure(error))
        else:
            log.error("The watcher failed on %s, and will try again.", source.label, exc_info=error)


def _read_into_cache(reader: Reader, database: Database) -> None:
    source, started = reader.source, time.time()
    assert isinstance(source, TableSource)
    assert reader.owner is not None
    reader.remember(source.fetch_whole(source.relation(database), [reader.owner]), started, database)
    metrics.count("reads", kind=source.kind)
