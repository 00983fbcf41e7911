"""The watcher's loop: polls the tables of our DAGs, and tells the scheduler what they hold."""

from __future__ import annotations

import logging
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import NoReturn

from sqlalchemy.exc import SQLAlchemyError

from .. import metrics
from ..clock import Clock
from ..compat import metadata, teams
from ..core.time.instants import SECOND
from ..record import watchers
from ..record.ports import DagSummary, Store, StoreUnavailable, rows_name
from ..record.store import SqlStore
from ..sources.table import TableSource
from .poller import NewPoller, Poller, PollQuery, PollResult, Subscription, Tables
from .status.writer import StatusWriters
from .watched import WatchedDag

log = logging.getLogger(__name__)

ROUND_SECONDS = 1.0
# Long enough for a scheduler's turn to end.
LOCK_SECONDS = 1.0
RETRY_SECONDS = 3
HEARTBEAT_SECONDS = 10
# Loading thousands of DAGs at the start must not hold up those that are already known.
LOADING_SECONDS = 0.5
# Nor must an edit that hundreds of DAGs share hold up the next edit.
WRITING_SECONDS = 0.2
# A DAG is confirmed from this long before it is due, so that the scheduler need not wait.
SOON = 3 * SECOND

PollerKey = tuple[str, str | None]
"""A Connection's id, and the team for which it is looked up."""


class Watcher:
    def __init__(
        self,
        name: str,
        bundles: Collection[str],
        store: Store,
        clock: Clock,
        new_poller: NewPoller,
        status: StatusWriters,
    ) -> None:
        """With no bundles, it watches them all."""
        self._name, self._store, self._clock, self._new_poller = name, store, clock, new_poller
        self._bundles = bundles
        self.dags: dict[str, WatchedDag] = {}
        self._pollers: dict[PollerKey, Tables] = {}
        self._loaded: dict[str, object] = {}
        """When each DAG's copy was stored, its bundle and its team. Also where it could not be loaded."""
        self._unloaded: dict[str, float] = {}
        """When to try each of those again."""
        self._teams: dict[str | None, str] = {}
        self._status = status
        self._news = threading.Event()
        self._beat_at = 0.0
        self._failing: set[str] = set()

    def run(self, on_round: Callable[[], None]) -> NoReturn:
        log.info("The timetables' watcher has started, for %s.", ", ".join(self._bundles) or "all DAGs")
        with suppress(SQLAlchemyError):
            metadata.end_watcher_jobs()
        while True:
            on_round()
            wait = self.turn()
            if wait > ROUND_SECONDS:
                time.sleep(wait)
            else:
                self._news.wait(wait)
            self._news.clear()

    def turn(self) -> float:
        """One round, whatever goes wrong in it. Gives the seconds to wait before the next."""
        try:
            return ROUND_SECONDS if not self._store.is_ready() or self._round() else 0
        except (SQLAlchemyError, StoreUnavailable) as error:
            cause = error if isinstance(error, StoreUnavailable) else type(error).__name__
            log.warning("The watcher cannot use Airflow's database (%s).", cause)
        except Exception:
            log.exception("A round of the watcher failed. It will try again.")
        return RETRY_SECONDS

    def close(self) -> None:
        self.dags = {}
        self._subscribe()

    def _round(self) -> bool:
        """False if there are DAGs left to load, or with rows left to hand over."""
        summaries = self._store.summaries()
        changed, finished = self._load(summaries)
        self._status.note_rules({dag_id: summary.rules for dag_id, summary in summaries.items()})
        with_news = []
        for dag_id, dag in self.dags.items():
            changed |= dag.summary.active != summaries[dag_id].active
            dag.summary = summaries[dag_id]
            if self._isolated(dag_id, partial(dag.take_in, partial(self._result, dag.stored.team))):
                with_news.append(dag)
        finished &= self._publish(with_news)
        for dag_id, dag in self.dags.items():
            changed |= bool(self._isolated(dag_id, dag.plan_queries))
        if changed:
            self._subscribe()
        clock = self._clock.now()
        due = {
            rows_name(dag.stored, dag.summary.tracked_at): dag.asked_at
            for dag in self.dags.values()
            if dag.asked_at and (dag.summary.blocked or dag.summary.wake_at <= clock + SOON)
        }
        beats = self._clock.monotonic() >= self._beat_at
        if due or beats:
            self._store.confirm(self._name, self._bundles, due, clock)
        if beats:
            self._beat_at = self._clock.monotonic() + HEARTBEAT_SECONDS
            metrics.count("watcher_heartbeat")
        return finished and not any(dag.is_in_line for dag in with_news)

    def _publish(self, with_news: list[WatchedDag]) -> bool:
        """The most pressing first. False if some are left for the next round."""
        with_news.sort(
            key=lambda dag: (dag.stored.dag_id in self._failing, not dag.has_new_events, dag.summary.wake_at)
        )
        deadline = self._clock.monotonic() + WRITING_SECONDS
        for dag in with_news:
            self._isolated(dag.stored.dag_id, partial(dag.publish, self._store))
            if self._clock.monotonic() >= deadline:
                return dag is with_news[-1]
        return True

    def _result(self, team: str | None, source: TableSource, query: PollQuery) -> PollResult | None:
        poller = self._pollers.get((source.conn_id, team))
        return poller.results.get(query) if poller else None

    def _load(self, summaries: Mapping[str, DagSummary]) -> tuple[bool, bool]:
        """Takes in the stored copies that have changed. Gives whether any has, and whether that was all."""
        self._teams = teams.by_bundle()
        gone = (self._loaded.keys() | self._unloaded.keys()) - summaries.keys()
        for dag_id in gone:
            self._loaded.pop(dag_id, None)
            self._adopt(dag_id, None)
        stale = [
            dag_id for dag_id, summary in summaries.items() if self._loaded.get(dag_id) != self._copy(summary)
        ]
        self._failing.difference_update(gone, stale)
        stale += [dag_id for dag_id, dag in self.dags.items() if dag.is_outdated]
        stale += [dag_id for dag_id, at in self._unloaded.items() if at <= self._clock.monotonic()]
        deadline = self._clock.monotonic() + LOADING_SECONDS
        for dag_id in sorted(
            set(stale), key=lambda one: (not self._is_own(summaries[one]), summaries[one].wake_at)
        ):
            if self._clock.monotonic() > deadline:
                return True, False
            self._isolated(dag_id, partial(self._adopt, dag_id, summaries[dag_id]))
            self._loaded[dag_id] = self._copy(summaries[dag_id])
        return bool(gone or stale), True

    def _adopt(self, dag_id: str, summary: DagSummary | None) -> None:
        # It is out of the list until it has loaded: a copy that cannot be read must not leave the old one.
        earlier = self.dags.pop(dag_id, None)
        self._unloaded[dag_id] = self._clock.monotonic() + RETRY_SECONDS
        stored = summary and self._store.load(dag_id)
        del self._unloaded[dag_id]
        # Airflow remembers a DAG's team for a while after its bundle has passed to another.
        stored = summary and stored and stored._replace(team=self._teams.get(summary.bundle))
        is_own = summary is not None and self._is_own(summary)
        # The status of a row depends on whether any DAG reads it, in whichever bundle.
        self._status.adopt(dag_id, stored, is_own=is_own)
        if summary and is_own and stored and stored.snapshot.sources_of(TableSource):
            self.dags[dag_id] = dag = WatchedDag(stored, summary, self._clock, earlier)
            dag.plan_queries()

    def _copy(self, summary: DagSummary) -> object:
        return summary.stored_at, summary.bundle, self._teams.get(summary.bundle)

    def _is_own(self, summary: DagSummary) -> bool:
        return watchers.has_bundle(self._bundles, summary.bundle)

    def _subscribe(self) -> None:
        sources: dict[tuple[PollerKey, PollQuery], TableSource] = {}
        owners = defaultdict(set)
        for dag_id, dag in self.dags.items():
            for _, source, query in dag.queries if dag.summary.active else ():
                sources.setdefault(place := ((source.conn_id, dag.stored.team), query), source)
                owners[place].add(source.owner(dag_id))
        wanted: dict[PollerKey, dict[PollQuery, Subscription]] = defaultdict(dict)
        for (key, query), source in sources.items():
            wanted[key][query] = Subscription(source, frozenset(owners[key, query]))
        for key in self._pollers.keys() - wanted.keys():
            self._pollers.pop(key).subscribe(None)
        for key, subscriptions in wanted.items():
            if key not in self._pollers:
                self._pollers[key] = self._new_poller(*key, self._news.set)
            self._pollers[key].subscribe(subscriptions)

    def _isolated(self, dag_id: str, step: Callable[[], object]) -> object:
        """A fault with one DAG is logged once, and leaves that DAG to its parses."""
        try:
            return step()
        except StoreUnavailable:
            # It may be only this DAG that is locked. If not, the round's last statement fails too.
            return None
        except Exception as error:
            if dag_id not in self._failing:
                # A database's error quotes the statement's values, and a conf may be among them.
                shown = not isinstance(error, SQLAlchemyError)
                text = "The watcher cannot follow %s (%s). Its edits take effect when it is parsed."
                log.error(text, dag_id, type(error).__name__, exc_info=shown)
            self._failing.add(dag_id)
            return None


def on_this_host(bundles: Collection[str] = ()) -> Watcher:
    return Watcher(socket.gethostname(), bundles, SqlStore(LOCK_SECONDS), Clock(), Poller, StatusWriters())
