"""A DAG's tables, asked afresh. It leaves the parsers' cache alone, which may belong to another user."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ..errors import SourceError, SourceUnavailable
from ..sources.source import Rows
from ..sources.table import Record, TableSource, Window
from ..sql.database import Database
from ..sql.deadline import look_up, within
from ..sql.relation import Relation

Result = TypeVar("Result")
Outages = dict[str | None, dict[str, SourceError]]
"""By team and Connection: the servers that did not answer."""


class Tables:
    """Every call has a deadline, and gives None where the table does not answer."""

    def __init__(self, dag_id: str, team: str | None, outages: Outages | None = None) -> None:
        self._dag_id = dag_id
        self._team = team
        self._down = {} if outages is None else outages.setdefault(team, {})
        self.failures: dict[str, str] = {}
        """By source key: why it could not be read."""

    def owner(self, source: TableSource) -> str:
        return source.dag_id or self._dag_id

    def rows(self, source: TableSource) -> Rows | None:
        """What a parse would read now."""
        owner = self.owner(source)
        return self.ask(source, lambda relation: source.fetch_whole(relation, [owner]).rows_for(owner))

    def records(self, source: TableSource, window: Window | None = None) -> list[Record] | None:
        """The rows as they are, with their labels. With a window, rows outside it may be left out."""
        owners = [self.owner(source)]
        return self.ask(source, lambda relation: list(source.records(relation, owners, window, ["label"])))

    def ask(self, source: TableSource, question: Callable[[Relation], Result]) -> Result | None:
        return self.ask_database(source, lambda database: question(source.relation(database)))

    def ask_database(self, source: TableSource, question: Callable[[Database], Result]) -> Result | None:
        # A server that is down is waited for once, not once for each question.
        error = self._down.get(source.conn_id)
        if error is None:
            try:
                database = look_up(lambda: source.open(self._team))
                return within(source.timeout, lambda: self._use(source, database, question))
            except SourceUnavailable as caught:
                error = self._down[source.conn_id] = caught
            except SourceError as caught:
                error = caught
        self.failures[source.key] = str(source.failure(error))
        return None

    def _use(
        self, source: TableSource, database: Database, question: Callable[[Database], Result]
    ) -> Result | None:
        try:
            return question(database)
        finally:
            database.close()
