"""One status writer for each Connection: what it looks at, how often, and what it does about failures."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from heapq import heapify, heappop, heappush

from sqlalchemy.exc import SQLAlchemyError

from ...clock import now
from ...compat import metadata
from ...compat.metadata import DagState, StoredDag
from ...core.time.instants import EARLIEST, MINUTE, Instant
from ...errors import SourceError, SourceUnavailable
from ...record.dag_record import halt_of
from ...record.reading import waits_versions
from ...reports.status_table import NAME, source_key
from ...sources.sql.relation import Checksums
from .dag_status import DagStatus
from .dags import LoadedDags, RunTable, StatusInputs, TableDag, status_inputs
from .rows import RUN_OVERLAP
from .scans import Scan, ScannedTable, SlowScans, Throttle, Version
from .store import NotWritable, StatusStore

log = logging.getLogger(__name__)

ROUND_SECONDS = 2.0
# After a failure, and between looks for a status table that is not there.
RETRY_SECONDS = 10.0
REFUSED_SECONDS = 60.0
# Time for a DAG that is still loading, here or in another deployment, to claim its rows.
UNKNOWN_AFTER_SECONDS = 5.0
# Of each round, the time for the rows that are far from the present.
FILLING_SECONDS = 0.7


class StatusWriter:
    def __init__(self, conn_id: str, team: str | None, loaded: LoadedDags) -> None:
        self._conn_id, self._team, self._loaded = conn_id, team, loaded
        self._store = StatusStore(conn_id, team)
        self._tables: dict[str, ScannedTable] = {}
        self._statuses: dict[str, tuple[DagStatus, Throttle, float]] = {}
        """With when each was first seen."""
        self._checksums: Checksums = {}
        """Those of the status table."""
        self._status_scan = Scan(StatusStore.scan_status, Throttle(10, share=100))
        self._slow_scans = SlowScans(conn_id, team)
        self._runs_throttle, self._filling_throttle = Throttle(0, share=50), Throttle(0, share=2)
        self._edited: set[str | None] = set()
        """The DAG ids whose newest rows have changed, which go first."""
        self._runs: set[tuple[str, Instant, Instant, str]] = set()
        self._runs_since = now()
        self._waits: dict[str, Instant] = {}
        self._cached_inputs: tuple[object, dict[str, StatusInputs]] = None, {}
        self._ready = False
        self._idle_at: object = None
        self._logged: dict[str, str] = {}

    def close(self) -> None:
        self._ready = False
        self._store.close()
        self._slow_scans.close()
        self._status_scan.reset()
        for table in self._tables.values():
            table.scan.reset()

    def run_forever(self) -> None:
        while True:
            # While DAGs arrive in their hundreds, parsing and scheduling them needs the host's time first.
            time.sleep(1 if self._loaded.is_filling_up() else self.run_once())

    def run_once(self) -> float:
        """One round, whatever goes wrong in it. Gives the seconds to wait before the next."""
        try:
            return self._round()
        except NotWritable as error:
            self._log_once("", logging.INFO, f"{NAME} is left as it is: {error}")
            self.close()
            return REFUSED_SECONDS
        except SourceError as error:
            # The watcher's poller warns of an outage.
            self._log_once("", logging.INFO, f"{NAME} cannot be kept current for now: {error}")
        except SQLAlchemyError as error:
            self._log_once("", logging.INFO, f"{NAME} waits for Airflow's database ({type(error).__name__}).")
        except Exception as error:
            self._log_once("", logging.ERROR, f"The writer of {NAME} failed, and will try again.", error)
        self.close()
        return RETRY_SECONDS

    def _round(self) -> float:
        dags = self._loaded.dags.copy()
        own = self._own_tables(dags)
        states = metadata.dag_states(own)
        # With no DAG left that can run, the rows are updated once more, and then the database is left alone.
        idle = None if any(state.active for state in states.values()) else (own, set(states))
        if idle and idle == self._idle_at:
            return ROUND_SECONDS
        sources = {source_key(source): source for name in states for source in own[name]}
        self._tables |= {
            key: ScannedTable(source) for key, source in sources.items() if key not in self._tables
        }
        self._store.timeout = max(
            (source.timeout for source in sources.values()), default=self._store.timeout
        )

        self._ready = self._ready or self._store.is_ready()
        if self._ready:
            self._find_changes(states)
            with self._store.columns_kept():
                if (pause := self._update(self._inputs_of_all(dags, own, states))) is not None:
                    return pause
        self._tables = {key: table for key, table in self._tables.items() if key in sources}
        pause, self._idle_at = ROUND_SECONDS if self._ready else RETRY_SECONDS, idle
        if idle:
            self.close()
        return pause

    def _own_tables(self, dags: Mapping[str, TableDag | None]) -> dict[str, list[RunTable]]:
        own = {
            dag.dag_id: [source for source in dag.watched_tables if source.conn_id == self._conn_id]
            for dag in dags.values()
            if dag and dag.team == self._team
        }
        return {dag_id: sources for dag_id, sources in own.items() if sources}

    def _find_changes(self, states: Mapping[str, DagState]) -> None:
        # A view may change with time alone, so even an unchanged database is looked at each minute.
        version = self._store.data_version(), now() // MINUTE
        for key, table in self._tables.items():
            self._scan(key, table, version)
        if scanned := self._status_scan.take(self._store, self._slow_scans, version):
            self._checksums, self._store.has_codes = scanned
        if self._runs_throttle.due:
            clock = now()
            with self._runs_throttle.timed():
                runs = metadata.touched_runs(states, self._runs_since - RUN_OVERLAP)
            for dag_id, start, end, _ in runs - self._runs:
                if dag_id in self._statuses:
                    self._statuses[dag_id][0].note_run(start, end)
            self._runs, self._runs_since = runs, clock
            waits = waits_versions()
            for dag_id, _ in waits.items() ^ self._waits.items():
                if dag_id in self._statuses:
                    self._statuses[dag_id][0].review_at = EARLIEST
            self._waits = waits

    def _scan(self, key: str, table: ScannedTable, version: Version) -> None:
        try:
            self._edited |= table.look(self._store, self._slow_scans, version)
        except SourceUnavailable:
            raise
        except SourceError as error:
            self._log_once(key, logging.INFO, f"{table.source.failure(error)} Its status is left as it is.")
            table.fail(RETRY_SECONDS)

    def _inputs_of_all(
        self,
        dags: Mapping[str, TableDag | None],
        own: Mapping[str, list[RunTable]],
        states: Mapping[str, DagState],
    ) -> dict[str, StatusInputs]:
        tables = {
            key: (table.source, table.checksums)
            for key, table in self._tables.items()
            if table.checksums is not None
        }
        halted = {dag_id: halt_of(state) for dag_id, state in states.items()}
        rules, listed = self._loaded.rules, self._checksums.keys() - states.keys()
        has_codes = self._store.has_codes
        # Comparing is far cheaper than working out hundreds of inputs, and in most rounds nothing changes.
        if (facts := (tables, dags, halted, rules, listed, has_codes)) != self._cached_inputs[0]:
            # A DAG that has been deleted from Airflow reads nothing.
            deleted = own.keys() - states.keys()
            existing = [dag for name, dag in dags.items() if dag and name not in deleted]
            reading = {name: own[name] for name in states}
            self._cached_inputs = (
                facts,
                status_inputs(tables, existing, reading, halted, rules, dags, listed, has_codes=has_codes),
            )
        return self._cached_inputs[1]

    def _update(self, by_dag: Mapping[str, StatusInputs]) -> float | None:
        """Gives the seconds to wait if there is work left."""
        started, clock, waiting = time.monotonic(), now(), False
        self._statuses = {
            name: self._statuses.get(name) or (DagStatus(name, self._store), Throttle(0, share=3), started)
            for name in by_dag
        }
        # A first filling of many DAGs must not hold up the changes to those that are filled.
        self._edited &= by_dag.keys()
        for name in sorted(
            by_dag, key=lambda name: (name not in self._edited, self._statuses[name][0].inputs is None)
        ):
            (status, throttle, seen_at), inputs = self._statuses[name], by_dag[name]
            if (
                inputs == status.inputs
                and self._checksums.get(name) == status.checksum
                and clock < status.review_at
            ):
                continue
            if time.monotonic() - started > ROUND_SECONDS:
                return 0
            if not throttle.due or (
                not (inputs.read or inputs.rule_tables) and started - seen_at < UNKNOWN_AFTER_SECONDS
            ):
                waiting = True
            elif name not in self._loaded.dags and metadata.dag_states([name]):
                # The watcher's loop does not load a DAG that has another kind of timetable.
                self._loaded.add_unless_known(name, metadata.load_dag(name))
                waiting = True
            else:
                self._edited.discard(name)
                with throttle.timed():
                    failed = not self._write(
                        status, partial(status.update, inputs, self._checksums.get(name))
                    )
                if failed:
                    throttle.delay(REFUSED_SECONDS)
                waiting |= status.review_at <= clock
        if self._fill(clock):
            return ROUND_SECONDS - FILLING_SECONDS
        return ROUND_SECONDS if waiting else None

    def _fill(self, clock: Instant) -> bool:
        """Takes some of the steps that can wait, the nearest to now first. True if more are left."""
        statuses = [status for status, *_ in self._statuses.values()]
        queue = [(far, status.dag_id) for status in statuses if (far := status.distance(clock)) is not None]
        if queue and self._filling_throttle.due:
            heapify(queue)
            deadline = time.monotonic() + FILLING_SECONDS
            with self._filling_throttle.timed():
                while queue:
                    status, throttle, _ = self._statuses[heappop(queue)[1]]
                    if not self._write(status, status.fill):
                        throttle.delay(REFUSED_SECONDS)
                    elif (far := status.distance(clock)) is not None:
                        heappush(queue, (far, status.dag_id))
                    if time.monotonic() >= deadline:
                        break
        return bool(queue)

    def _write(self, status: DagStatus, step: Callable[[], None]) -> bool:
        try:
            step()
        except (NotWritable, SourceUnavailable, SQLAlchemyError):
            raise
        except Exception as error:
            # A fault with one DAG must not stop the others.
            told = isinstance(error, SourceError)
            text = f"The status of {status.dag_id!r} cannot be written. {error if told else ''}"
            self._log_once(f"dag {status.dag_id}", logging.WARNING, text, None if told else error)
            self._ready = False
            return False
        self._checksums.pop(status.dag_id, None)
        if status.checksum is not None:
            self._checksums[status.dag_id] = status.checksum
        return True

    def _log_once(self, subject: str, level: int, text: str, error: Exception | None = None) -> None:
        """Says each thing once."""
        if self._logged.get(subject) != text:
            self._logged[subject] = text
            log.log(level, "Connection %r: %s", self._conn_id, text, exc_info=error)


class StatusWriters:
    """What the watcher's loop calls. It only takes notes, so the loop never waits for a writer."""

    def __init__(self) -> None:
        self._loaded = LoadedDags()
        self._writers: dict[tuple[str, str | None], StatusWriter] = {}

    def note_rules(self, rules: Mapping[str, str | None]) -> None:
        self._loaded.rules = rules

    def adopt(self, dag_id: str, stored: StoredDag | None, *, is_own: bool) -> None:
        """Takes each stored copy that is loaded. None stands for a DAG with another kind of timetable."""
        self._loaded.add(dag_id, stored, is_own=is_own)
        if (dag := self._loaded.dags[dag_id]) is None:
            return
        for source in dag.watched_tables:
            if (key := (source.conn_id, dag.team)) not in self._writers:
                writer = self._writers[key] = StatusWriter(*key, self._loaded)
                threading.Thread(
                    target=writer.run_forever, name=f"timetables-status-{key[0]}", daemon=True
                ).start()
