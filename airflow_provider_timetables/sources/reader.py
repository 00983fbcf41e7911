"""When to ask a source, and what to do when it does not answer."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import NamedTuple

from msgspec import convert
from msgspec.structs import replace

from .. import metrics, settings
from ..compat import teams
from ..compat.dags import in_task
from ..core.cached import cached_property
from ..core.frozen import Plain, Rows
from ..core.time.instants import DAY, SECOND, Instant, Span
from ..errors import SourceError, SourceUnavailable, SourceUnreachable
from .cache import Cache
from .large_table import LargeTable, suits
from .source import Access, Fetched, Source, stored_name
from .sql.deadline import NoAnswer
from .table import TableSource

log = logging.getLogger(__name__)

# A failure that took this long is remembered for a while, so that other parses do not wait for it too.
SLOW_FAILURE_SECONDS = 1.0
LONGEST_MEMORY_SECONDS = 30
# Another DAG's reading may lack some conf that this DAG's has, so in an outage it must be this much newer.
MUCH_NEWER_SECONDS = 600


ANY_PLACE = ""


class Reading(NamedTuple):
    rows: Rows
    read_at: float
    """When the read began, in seconds since 1970."""
    place: str
    free_to_poll: bool
    fetched_at: float | None = None
    """In a large table: when the rows were fetched. Since then they have only been seen to stand."""

    @property
    def age(self) -> float:
        return time.time() - self.read_at


def table_access(source: TableSource, team: str | None) -> Access:
    # Imported late, so that a parse with a warm cache loads no SQL machinery.
    from .table_client import TableClient

    return TableClient(source.conn_id, team).access(source)


class Reader(Plain, dict=True):
    """One source, as one DAG sees it."""

    source: Source
    dag_id: str | None
    scope: str = ""
    near: tuple[int, int] | None = None
    """For how many days before and after today events are read with their id, label and conf."""

    @property
    def owner(self) -> str | None:
        """The DAG whose rows count."""
        return self.source.dag_id or self.dag_id

    def cached(self) -> Reading | None:
        """The last good rows, however old. Asks nothing but the disk."""
        readings = []
        for name in (self._shared_name, self._own_name):
            entry = self._cache.load(name)
            if entry and (rows := self._rows_in(*entry["fetched"])) is not None:
                about = entry["read_at"], entry["place"], entry["free_to_poll"]
                readings.append(Reading(rows, *about, fetched_at=entry.get("fetched_at")))
        return max(readings, key=lambda reading: reading.read_at, default=None)

    def read(self, *, afresh: bool = False) -> Reading:
        """Rows no older than cache_ttl, or the last good ones during an outage."""
        max_age, asked_at = 0 if afresh else self.source.cache_ttl, time.time()
        # A reading from the future means that the clock was set back.
        if (last := self.cached()) and 0 <= last.age < max_age:
            return last
        with self._cache.turn(self._shared_name, self.source.timeout + 1):
            if (last := self.cached()) and asked_at - max_age < last.read_at <= time.time():
                return last
            large = None if afresh else self._large_table()
            if last and large and (read_at := large.confirm(last.fetched_at)):
                if entry := self._cache.load(self._own_name):
                    self._cache.store(self._own_name, entry | {"read_at": read_at}, read_at)
                return last._replace(read_at=read_at)
            try:
                return self._refresh(last, large)
            except SourceError as error:
                metrics.count("read_failures", kind=self.source.kind)
                return self._fall_back(self.source.failure(error))

    def read_at(self) -> float | None:
        """When the cached rows were read, without loading them."""
        return max(filter(None, map(self._cache.dated, (self._shared_name, self._own_name))), default=None)

    def restore(self, rows: Rows, read_at: float) -> None:
        """Puts the last good rows in a cache that has none, so that they outlive their host."""
        if self.read_at() is None:
            fetched = {"fetched": Fetched(rows), "read_at": read_at, "place": ANY_PLACE}
            self._cache.store(self._own_name, {**fetched, "free_to_poll": bool(self.source.watch)}, read_at)
            self._note_near(ANY_PLACE)

    def _near_span(self, clock: float) -> Span | None:
        """Whole days, so that the passing of time changes the rows once a day."""
        today = Instant(int(clock) * SECOND // DAY * DAY)
        return self.near and Span(today - self.near[0] * DAY, today + (self.near[1] + 1) * DAY)

    def _large_table(self) -> LargeTable | None:
        if not (isinstance(self.source, TableSource) and self.owner and suits(self.source)) or in_task():
            return None
        return LargeTable(
            self.source, self.owner, self._near_span(time.time()), self._cache, self._shared_name
        )

    def _remember(
        self,
        fetched: Fetched,
        read_at: float,
        place: str,
        free_to_poll: bool,
        fetched_at: float | None = None,
    ) -> Reading:
        rows = fetched.rows_for(self.owner)
        assert rows is not None
        name = self._shared_name if fetched.complete else self._own_name
        about = {"read_at": read_at, "place": place, "free_to_poll": free_to_poll, "fetched_at": fetched_at}
        self._cache.store(name, {"fetched": fetched, **about}, read_at)
        return Reading(rows, read_at, place, free_to_poll)

    def _note_near(self, place: str) -> None:
        """The cache's names depend on `near`, so it keeps a list of those that have been used, by place."""
        if self.near is None:
            return
        before = self._cache.load(self._nears_name) or {}
        used = {key: nears for key, nears in before.items() if ANY_PLACE in (place, key) or key == place}
        if list(self.near) not in used.get(place, []):
            used[place] = [*used.get(place, []), list(self.near)]
        if used != before:
            self._cache.store(self._nears_name, used)

    def _last_good(self) -> Reading | None:
        """An edit of grace or max_stale changes `near`. In an outage, the earlier rows will do."""
        used = (self._cache.load(self._nears_name) or {}) if self.near else {}
        readers = (
            Reader(self.source, self.dag_id, self.scope, tuple(near))
            for nears in used.values()
            for near in nears
        )
        others = filter(None, (reader.cached() for reader in readers if reader.near != self.near))
        own, other = self.cached(), max(others, key=lambda reading: reading.read_at, default=None)
        if other is None or (own and other.read_at < own.read_at + MUCH_NEWER_SECONDS):
            return own
        # Under its own name, so that Airflow is told how old the rows are that it stores.
        fetched = Fetched(self.source.rows_type(), {self.owner or "": other.rows}, complete=False)
        return self._remember(fetched, other.read_at, other.place, other.free_to_poll)

    def _rows_in(self, shared: object, own: Mapping[str, object], complete: bool) -> Rows | None:
        """Decodes only this DAG's rows."""
        kind, owner = self.source.rows_type, self.owner or ""
        mine = {owner: convert(own[owner], kind)} if owner in own else {}
        return Fetched(convert(shared, kind), mine, complete).rows_for(owner)

    def _refresh(self, last: Reading | None, large: LargeTable | None) -> Reading:
        source, team = self.source, teams.team_of(self.dag_id)
        not_found = self._unless_down(self._shared_name)
        try:
            access = table_access(source, team) if isinstance(source, TableSource) else source.open(team)
        except NoAnswer as error:
            self._mark_down(not_found, error)
            raise
        if last and last.place not in (access.place, ANY_PLACE):
            self._cache.discard(self._shared_name)
            self._cache.discard(self._own_name)
        self._note_near(access.place)
        server, query = self._unless_down(access.place), self._unless_down([self._own_name, access.place])

        started = time.time()
        try:
            if large and (found := large.read(access.place, team)):
                return self._remember_all(*found, access)
            fetched = access.fetch(self.owner, self._near_span(started))
        except SourceUnavailable as error:
            if time.time() - started >= min(SLOW_FAILURE_SECONDS, source.timeout):
                self._mark_down(server if isinstance(error, SourceUnreachable) else query, error)
            raise
        metrics.count("reads", kind=source.kind)
        if large:
            large.note_own_read(access.place, is_large=access.free_to_poll and not fetched.complete)
        return self._remember(fetched, started, access.place, access.free_to_poll)

    def _remember_all(self, by_owner: Mapping[str, Fetched], read_at: float, access: Access) -> Reading:
        metrics.count("reads", kind=self.source.kind)
        about = read_at, access.place, access.free_to_poll, read_at
        source = replace(self.source, dag_id=None)
        readings = {
            owner: Reader(source, owner, self.scope, self.near)._remember(fetched, *about)
            for owner, fetched in by_owner.items()
        }
        return readings[self.owner or ""]

    def _unless_down(self, what: object) -> str:
        """Raises the failure that `what` had a moment ago. Gives the name under which to mark a new one."""
        name = f"{stored_name(what)}.down"
        failure, memory = self._cache.load(name), min(self.source.cache_ttl, LONGEST_MEMORY_SECONDS)
        # A source with a longer timeout may yet get an answer.
        if (
            failure
            and 0 <= time.time() - failure["at"] < memory
            and failure["timeout"] >= self.source.timeout
        ):
            raise SourceUnavailable(failure["cause"])
        return name

    def _mark_down(self, name: str, error: SourceUnavailable) -> None:
        self._cache.store(name, {"at": time.time(), "timeout": self.source.timeout, "cause": str(error)})

    def _fall_back(self, error: SourceError) -> Reading:
        if not isinstance(error, SourceUnavailable):
            raise error from None
        last = self._last_good()
        if last is None:
            raise SourceUnavailable(f"{error} There are no earlier rows to use meanwhile.") from None
        since = datetime.fromtimestamp(last.read_at, timezone.utc).strftime("%Y-%m-%d %H:%M:%S UTC")
        if last.age > self.source.max_stale:
            raise SourceUnavailable(
                f"{error} The last good rows, from {since}, are past max_stale ({self.source.max_stale:g} s)."
            ) from None
        log.warning("%s Scheduling goes on with the rows read at %s.", error, since)
        return last

    @cached_property
    def _cache(self) -> Cache:
        return Cache(settings.cache_dir())

    @cached_property
    def _shared_name(self) -> str:
        # A reader with no DAG must reach the source, which alone knows whether it needs one.
        return stored_name([self.scope, self.source.identity, self.owner is None, self.near])

    @property
    def _nears_name(self) -> str:
        return stored_name([self.scope, self.source.identity, "near"])

    @cached_property
    def _own_name(self) -> str:
        return f"{self._shared_name}-{stored_name(self.owner)}"
