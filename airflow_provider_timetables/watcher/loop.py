"""The watcher's loop: find the table-backed DAGs, and reconcile each."""

from __future__ import annotations

import logging
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NoReturn

from sqlalchemy.exc import SQLAlchemyError

from .. import metrics
from ..compat import metadata
from ..status.writer import StatusWriters
from ..timetables.boundary import now
from .poller import Poller, PollQuery, Subscription
from .watched import WatchedDag

log = logging.getLogger(__name__)

ROUND_SECONDS = 1.0
DISCOVERY_SECONDS = 3
HEARTBEAT_SECONDS = 10
# Loading thousands of DAGs at the start must not hold up those that are already known.
LOADING_SECONDS = 1

PollerKey = tuple[str, str | None]
"""A Connection's id, and the team for which it is looked up."""


class Watcher:
    def __init__(self) -> None:
        self.dags: dict[str, WatchedDag] = {}
        self._feeds: dict[PollerKey, Poller] = {}
        self._parsed_at: dict[str, datetime | None] = {}
        self._hashes: dict[str, str] = {}
        self._status = StatusWriters()
        self._news = threading.Event()
        self._discover_at = self._beat_at = 0.0
        self._failing: set[str] = set()

    def run(self, on_round: Callable[[], None]) -> NoReturn:
        log.info("The timetables' watcher has started.")
        while True:
            on_round()
            try:
                self.round()
            except SQLAlchemyError as error:
                log.warning("The watcher cannot use Airflow's database (%s).", type(error).__name__)
                time.sleep(DISCOVERY_SECONDS)
            self._news.wait(ROUND_SECONDS if self.dags else self._discover_at - time.monotonic())
            self._news.clear()

    def round(self) -> None:
        if time.monotonic() >= self._discover_at:
            self._discover()
        if self.dags:
            states = metadata.dag_states(self.dags)
            self._status.share(states)
            unloaded = self._load({dag_id: state.parsed_at for dag_id, state in states.items()})
            for dag_id in (states.keys() & self.dags.keys()) - unloaded:
                dag = self.dags[dag_id]
                feeds = {key: self._feeds[s.conn_id, dag.stored.team] for key, s in dag.sources.items()}
                self._isolated(dag_id, dag.reconcile, states[dag_id], feeds)
        if time.monotonic() >= self._beat_at:
            self._beat_at = time.monotonic() + HEARTBEAT_SECONDS
            metadata.beat(socket.gethostname(), now())
            metrics.count("watcher_heartbeat")

    def _discover(self) -> None:
        parsed_at = metadata.parse_times()
        if gone := self._parsed_at.keys() - parsed_at.keys():
            for dag_id in gone:
                for known in (self._parsed_at, self._hashes, self.dags):
                    known.pop(dag_id, None)
            self._subscribe()
        self._discover_at = time.monotonic() + (0 if self._load(parsed_at) else DISCOVERY_SECONDS)

    def _load(self, parsed_at: Mapping[str, datetime | None]) -> set[str]:
        """Takes in the stored copies that a parse has changed. Gives the DAGs that it had no time for."""
        reparsed = {dag_id for dag_id, at in parsed_at.items() if self._parsed_at.get(dag_id, "") != at}
        hashes = metadata.stored_hashes(reparsed) if reparsed else {}
        deadline, unloaded, changed = time.monotonic() + LOADING_SECONDS, set(), False
        try:
            for dag_id in reparsed:
                if dag_id in hashes and hashes[dag_id] != self._hashes.get(dag_id):
                    if time.monotonic() > deadline:
                        unloaded.add(dag_id)
                        continue
                    changed = True
                    self._isolated(dag_id, self._adopt, dag_id)
                    self._hashes[dag_id] = hashes[dag_id]
                self._parsed_at[dag_id] = parsed_at[dag_id]
        finally:
            if changed:
                self._subscribe()
        return unloaded

    def _adopt(self, dag_id: str) -> None:
        # It is out of the list until it has loaded: a copy that cannot be read must not leave the old one.
        dag = self.dags.pop(dag_id, None)
        stored = metadata.load_dag(dag_id)
        self._status.adopt(dag_id, stored)
        if stored:
            if dag:
                dag.adopt(stored)
            else:
                dag = WatchedDag(stored)
            if dag.sources:
                self.dags[dag_id] = dag

    def _subscribe(self) -> None:
        wanted: dict[PollerKey, dict[PollQuery, Subscription]] = defaultdict(dict)
        for dag in self.dags.values():
            for key, source in dag.sources.items():
                topics, topic = wanted[source.conn_id, dag.stored.team], dag.topics[key]
                others = topics[topic].owners if topic in topics else frozenset()
                topics[topic] = Subscription(source, others | {dag.owner(key)})
        for feed_key in self._feeds.keys() - wanted.keys():
            self._feeds.pop(feed_key).subscribe(None)
        for feed_key, topics in wanted.items():
            if feed_key not in self._feeds:
                self._feeds[feed_key] = Poller(*feed_key, self._news.set)
            self._feeds[feed_key].subscribe(topics)

    def _isolated(self, dag_id: str, step: Callable[..., None], *arguments: object) -> None:
        """A fault with one DAG is logged once, and leaves that DAG to parse-time scheduling."""
        try:
            step(*arguments)
        except SQLAlchemyError:
            raise
        except Exception:
            if dag_id not in self._failing:
                log.exception(
                    "The watcher cannot follow %s. Its edits take effect when it is parsed.", dag_id
                )
            self._failing.add(dag_id)
        else:
            self._failing.discard(dag_id)
