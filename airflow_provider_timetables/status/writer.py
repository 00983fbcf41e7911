"""The status writer of one Connection: what it looks at, how often, and what it does about failures."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Mapping, Set

from sqlalchemy.exc import SQLAlchemyError

from ..compat import metadata
from ..compat.metadata import DagState
from ..core.time.instants import MINUTE, Instant
from ..errors import SourceError, SourceUnavailable
from ..reports.dag import halt_of
from ..reports.status_table import NAME, source_key
from ..sources.events import EventTable
from ..timetables.boundary import now
from .checksums import Checksums
from .dag_status import DagStatus, StatusInputs
from .inputs import write_briefs
from .pace import Pace
from .readers import Dags, Directory
from .store import NotWritable, StatusStore

log = logging.getLogger(__name__)

ROUND_SECONDS = 2.0
# After a failure, and between looks for a status table that is not there.
RETRY_SECONDS = 10.0
REFUSED_SECONDS = 60.0
# Time for a DAG that is still loading, here or in another deployment, to claim its rows.
UNKNOWN_AFTER_SECONDS = 5.0
# Covers a transaction that commits late, and hosts whose clocks differ.
RUN_OVERLAP = 2 * MINUTE

Edition = tuple[int | None, int]
"""The database's own count of changes, if it has one, and the minute."""


class Table:
    def __init__(self, source: EventTable) -> None:
        self.source = source
        self.checksums: Checksums | None = None
        """None while it does not answer."""
        self.edition: Edition | None = None
        self.pace = Pace(0, share=15)


class StatusWriter:
    def __init__(self, conn_id: str, team: str | None, directory: Directory) -> None:
        self._conn_id, self._team, self._directory = conn_id, team, directory
        self._store = StatusStore(conn_id, team)
        self._tables: dict[str, Table] = {}
        self._sheets: dict[str, tuple[DagStatus, Pace, float]] = {}
        """With when each was first seen."""
        self._status: Checksums = {}
        self._status_edition: Edition | None = None
        self._status_pace, self._runs_pace = Pace(10, share=100), Pace(0, share=50)
        self._runs: set[tuple[str, Instant, Instant, str]] = set()
        self._runs_since = now()
        self._briefed: tuple[object, dict[str, StatusInputs]] = None, {}
        self._ready = False
        self._at_rest: object = None
        self._said: dict[str, str] = {}

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"timetables-status-{self._conn_id}", daemon=True).start()

    def close(self) -> None:
        self._ready = False
        self._store.close()
        # The number is only comparable within one connection.
        self._status_edition = None
        for table in self._tables.values():
            table.edition = None

    def _run(self) -> None:
        while True:
            time.sleep(self.turn())

    def turn(self) -> float:
        """One round, whatever goes wrong in it. Gives the seconds to wait before the next."""
        try:
            return self._round()
        except NotWritable as error:
            self._say("", logging.INFO, f"{NAME} is left as it is: {error}")
            self.close()
            return REFUSED_SECONDS
        except SourceError as error:
            # The plan's half of the watcher warns of an outage.
            self._say("", logging.INFO, f"{NAME} cannot be kept current for now: {error}")
        except SQLAlchemyError as error:
            self._say("", logging.INFO, f"{NAME} waits for Airflow's database ({type(error).__name__}).")
        except Exception as error:
            self._say("", logging.ERROR, f"The writer of {NAME} failed, and will try again.", error)
        self.close()
        return RETRY_SECONDS

    def _round(self) -> float:
        dags = self._directory.dags.copy()
        own = self._own_tables(dags)
        states = self._states(own.keys())
        # With no DAG left that can run, the rows get their last word and the database is left in peace.
        resting = None if any(state.active for state in states.values()) else (own, set(states))
        if resting and resting == self._at_rest:
            return ROUND_SECONDS
        sources = {source_key(source): source for name in states for source in own[name]}
        self._tables |= {key: Table(source) for key, source in sources.items() if key not in self._tables}
        self._store.timeout = max(
            (source.timeout for source in sources.values()), default=self._store.timeout
        )

        self._ready = self._ready or self._store.is_ready()
        if self._ready:
            self._look(states)
            if (pause := self._update(self._briefs(dags, own, states))) is not None:
                return pause
        self._tables = {key: table for key, table in self._tables.items() if key in sources}
        pause, self._at_rest = ROUND_SECONDS if self._ready else RETRY_SECONDS, resting
        if resting:
            self.close()
        return pause

    def _states(self, dag_ids: Set[str]) -> dict[str, DagState]:
        read_at, shared = self._directory.states
        fresh = shared if time.monotonic() - read_at < ROUND_SECONDS else {}
        states = {dag_id: fresh[dag_id] for dag_id in dag_ids if dag_id in fresh}
        return states | metadata.dag_states(rest) if (rest := dag_ids - states.keys()) else states

    def _own_tables(self, dags: Dags) -> dict[str, list[EventTable]]:
        readers = (reader for reader in dags.values() if reader and reader.team == self._team)
        own = {
            reader.dag_id: [source for source in reader.watched_tables if source.conn_id == self._conn_id]
            for reader in readers
        }
        return {dag_id: sources for dag_id, sources in own.items() if sources}

    def _look(self, states: Mapping[str, DagState]) -> None:
        # A view may change with time alone, so even an unchanged database is looked at each minute.
        edition = self._store.edition(), now() // MINUTE
        for key, table in self._tables.items():
            if table.pace.due and (edition[0] is None or edition != table.edition):
                self._scan(key, table)
                table.edition = edition
        if self._status_pace.due and (edition[0] is None or edition != self._status_edition):
            with self._status_pace.timed():
                self._status, self._status_edition = self._store.status_checksums(), edition
        if self._runs_pace.due:
            clock = now()
            with self._runs_pace.timed():
                runs = metadata.touched_runs(states, self._runs_since - RUN_OVERLAP)
            for dag_id, start, end, _ in runs - self._runs:
                if dag_id in self._sheets:
                    self._sheets[dag_id][0].note_run(start, end)
            self._runs, self._runs_since = runs, clock

    def _scan(self, key: str, table: Table) -> None:
        try:
            with table.pace.timed():
                table.checksums = self._store.event_checksums(table.source)
        except SourceUnavailable:
            raise
        except SourceError as error:
            self._say(key, logging.INFO, f"{table.source.failure(error)} Its status is left as it is.")
            table.checksums = None
            table.pace.hold(RETRY_SECONDS)

    def _briefs(
        self, dags: Dags, own: Mapping[str, list[EventTable]], states: Mapping[str, DagState]
    ) -> dict[str, StatusInputs]:
        tables = {
            key: (table.source, table.checksums)
            for key, table in self._tables.items()
            if table.checksums is not None
        }
        halts = {dag_id: halt_of(state) for dag_id, state in states.items()}
        # Comparing is far cheaper than writing hundreds of briefs, and in most rounds nothing has changed.
        if (facts := (tables, dags, halts, set(self._status))) != self._briefed[0]:
            # A DAG that has been deleted from Airflow reads nothing.
            deleted = own.keys() - states.keys()
            living = [reader for name, reader in dags.items() if reader and name not in deleted]
            reading = {name: own[name] for name in states}
            self._briefed = facts, write_briefs(tables, living, reading, halts, dags, self._status)
        return self._briefed[1]

    def _update(self, briefs: Mapping[str, StatusInputs]) -> float | None:
        """Gives the seconds to wait if there is work left."""
        started, clock, waiting = time.monotonic(), now(), False
        self._sheets = {
            name: self._sheets.get(name) or (DagStatus(name, self._store), Pace(0, share=3), started)
            for name in briefs
        }
        # A first filling of many DAGs must not hold up the changes to those that are filled.
        for name in sorted(briefs, key=lambda name: self._sheets[name][0].brief is None):
            (sheet, pace, seen_at), brief = self._sheets[name], briefs[name]
            if brief == sheet.brief and self._status.get(name) == sheet.checksum and clock < sheet.review_at:
                continue
            if time.monotonic() - started > ROUND_SECONDS:
                return 0
            if not pace.due or (not brief.read and started - seen_at < UNKNOWN_AFTER_SECONDS):
                waiting = True
            elif name not in self._directory.dags and metadata.dag_states([name]):
                # The watcher's loop does not load a DAG that has an import error or no file.
                self._directory.enter(name, metadata.load_dag(name))
                waiting = True
            else:
                self._update_sheet(sheet, brief, pace)
        return ROUND_SECONDS if waiting else None

    def _update_sheet(self, sheet: DagStatus, brief: StatusInputs, pace: Pace) -> None:
        try:
            with pace.timed():
                sheet.update(brief)
        except (NotWritable, SourceUnavailable, SQLAlchemyError):
            raise
        except Exception as error:
            # A fault with one DAG must not stop the others.
            told = isinstance(error, SourceError)
            text = f"The status of {sheet.dag_id!r} cannot be written. {error if told else ''}"
            self._say(f"dag {sheet.dag_id}", logging.WARNING, text, None if told else error)
            pace.hold(REFUSED_SECONDS)
            self._ready = False
        else:
            self._status.pop(sheet.dag_id, None)
            if sheet.checksum is not None:
                self._status[sheet.dag_id] = sheet.checksum

    def _say(self, topic: str, level: int, text: str, error: Exception | None = None) -> None:
        """Says each thing once."""
        if self._said.get(topic) != text:
            self._said[topic] = text
            log.log(level, "Connection %r: %s", self._conn_id, text, exc_info=error)
