"""Tables, asked afresh. It leaves the parsers' cache alone, which may belong to another user."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing, nullcontext

from ..compat.metadata import StoredDag
from ..core.frozen import Rows
from ..core.time.instants import Span
from ..errors import SourceError, SourceUnavailable, SourceUnreachable
from ..sources.open_table import OpenTable, by_owner
from ..sources.source import Fetched
from ..sources.sql.client import Result
from ..sources.sql.database import Database
from ..sources.table import RawRow, TableSource
from ..sources.table_client import TableClient, read_whole

Admits = Callable[[TableSource, TableClient], bool]
"""Whether a table may be asked. It may set the client's limits first."""

_TableOfTeam = tuple[str, str | None]
_ByOwner = dict[str | None, list[RawRow]]


class Connections:
    """What the reports of one command share: their clients, and what did not answer.

    Unless it keeps them open, each question has a connection of its own, and there is nothing to close.
    """

    def __init__(self, *, keep_open: bool = False, admits: Admits | None = None) -> None:
        self.admits = admits
        self.down: dict[tuple[str | None, str], SourceError] = {}
        """By team, a Connection or one table."""
        self._keep_open = keep_open
        self._clients: dict[tuple[str | None, str], TableClient] = {}

    def client(self, conn_id: str, team: str | None) -> AbstractContextManager[TableClient]:
        client = TableClient(conn_id, team)
        if self._keep_open:
            return nullcontext(self._clients.setdefault((team, conn_id), client))
        return closing(client)

    def close(self) -> None:
        for client in self._clients.values():
            client.close()


class SharedReads:
    """One reading of each table for all the DAGs that use it. None stands for one that was refused."""

    def __init__(self, copies: Iterable[StoredDag], window: Span) -> None:
        self.window = window
        self.rows: dict[_TableOfTeam, Fetched | None] = {}
        self.records: dict[_TableOfTeam, _ByOwner | None] = {}
        self.owners: dict[_TableOfTeam, set[str]] = defaultdict(set)
        for stored in copies:
            for source in stored.snapshot.sources_of(TableSource).values():
                self.owners[source.identity, stored.team].add(source.owner(stored.dag_id))

    def covers(self, source: TableSource, window: Span | None) -> bool:
        if not source.time_columns():
            return True
        return window is not None and self.window.start <= window.start <= window.end <= self.window.end


class LiveRows:
    """One DAG's. Every call has a deadline, and gives None where the table does not answer.

    `rows` and `records` ask each question once, so that all parts of a report agree.
    """

    def __init__(self, stored: StoredDag, connections: Connections, shared: SharedReads | None) -> None:
        self._dag_id, self._team = stored.dag_id, stored.team
        self._connections, self._shared = connections, shared
        self._rows: dict[str, Rows | None] = {}
        self._records: dict[tuple[str, Span | None], list[RawRow] | None] = {}
        self.answered: set[str] = set()
        """The keys of the sources that have answered this DAG."""
        self.failures: dict[str, str] = {}
        """By source key: why it could not be read."""

    def rows(self, source: TableSource, near: Span) -> Rows | None:
        if source.key not in self._rows:
            self._rows[source.key] = self._read_rows(source, near)
        return self._rows[source.key]

    def records(self, source: TableSource, window: Span | None = None) -> list[RawRow] | None:
        """The rows with their ids, labels and conf. Those outside a window may be left out."""
        if (source.key, window) not in self._records:
            self._records[source.key, window] = self._read_records(source, window)
        return self._records[source.key, window]

    def records_with_ids(self, source: TableSource, window: Span | None = None) -> list[RawRow] | None:
        """Asked anew each time, and also for tables whose rows make no runs."""
        columns = ("id", *source.details)
        return self.ask(source, lambda client: client.records(source, self._dag_id, window, columns))

    def ask_database(self, source: TableSource, question: Callable[[Database], Result]) -> Result | None:
        return self.ask(source, lambda client: client.call(source.timeout, question))

    def ask(self, source: TableSource, question: Callable[[TableClient], Result]) -> Result | None:
        # What is down is waited for once, not once for each question.
        down, admits = self._connections.down, self._connections.admits
        server, table = (self._team, source.conn_id), (self._team, source.label)
        error = down.get(server) or down.get(table)
        if error is None:
            try:
                with self._connections.client(source.conn_id, self._team) as client:
                    if admits and not admits(source, client):
                        return None
                    answer = question(client)
                    self.answered.add(source.key)
                    return answer
            except SourceUnavailable as caught:
                error = down[server if isinstance(caught, SourceUnreachable) else table] = caught
            except SourceError as caught:
                error = caught
        self.failures[source.key] = str(source.failure(error))
        return None

    def _read_rows(self, source: TableSource, near: Span) -> Rows | None:
        if shared := self._shared:
            owners = shared.owners[source.identity, self._team]
            if found := self._for_all(source, shared.rows, lambda table: read_whole(table, owners, near)):
                return found.rows_for(source.owner(self._dag_id))
        return self.ask(source, lambda client: client.rows(source, self._dag_id, near))

    def _read_records(self, source: TableSource, window: Span | None) -> list[RawRow] | None:
        if (shared := self._shared) and shared.covers(source, window):
            owners, wide = shared.owners[source.identity, self._team], shared.window
            found = self._for_all(
                source, shared.records, lambda table: by_owner(table.records(owners, wide, source.details))
            )
            if found is not None:
                return found.get(source.owner(self._dag_id), []) + found.get(None, [])
        return self.ask(source, lambda client: client.records(source, self._dag_id, window, source.details))

    def _for_all(
        self,
        source: TableSource,
        answers: dict[_TableOfTeam, Result | None],
        question: Callable[[OpenTable], Result],
    ) -> Result | None:
        """None where each DAG must ask for itself, as when their rows together are past a limit."""

        def ask(client: TableClient) -> Result | None:
            try:
                return client.ask(source, question)
            except SourceUnavailable:
                raise
            except SourceError:
                return None

        if (table := (source.identity, self._team)) not in answers:
            answers[table] = self.ask(source, ask)
        return answers[table]
