"""`fake_tables`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ContextDecorator, ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar
from unittest.mock import patch

from msgspec.structs import replace

from .. import settings
from ..calendars import business_days
from ..calendars.from_table import BlackoutTable, HolidayTable, days_of_row, parse_window
from ..core.rules.conf import KEY_FIELD, conf_problem
from ..core.time.instants import Span
from ..core.time.stamps import is_unset
from ..errors import InvalidValue, SourceError
from ..reports.rules import RuleSource
from ..sources import reader
from ..sources import variables as variable_sources
from ..sources.events import EventTable, replacement_of, row_status
from ..sources.meaning import is_enabled, is_in_force
from ..sources.source import Access, Fetched
from ..sources.sql import database as sql_database
from ..sources.sql import schema
from ..sources.sql.relation import quoted
from ..sources.table import RawRow, TableSource, detail_of
from ..sources.table_client import TableClient
from .database import FakeDatabase, Row, checked_rows

Test = TypeVar("Test", bound=Callable[..., object])

active: list[FakeSources] = []
"""The innermost comes last."""


class fake_tables(ContextDecorator):
    """Has every timetable read these rows, whatever its Connection. A context manager and a decorator.

    :param events: like the next four, dicts with a standard table's columns. A row without a `dag_id`
        counts for every DAG.
    :param tables: rows for tables of your own, each by its name or by the text of its `sql=`.
    :param variables: the values that `only_if_variable` finds.
    """

    def __init__(
        self,
        *,
        events: Iterable[Row] = (),
        times: Iterable[Row] = (),
        rules: Iterable[Row] = (),
        holidays: Iterable[Row] = (),
        blackouts: Iterable[Row] = (),
        tables: Mapping[str, Iterable[Row]] | None = None,
        variables: Mapping[str, object] | None = None,
    ) -> None:
        for name, value in (("tables", tables), ("variables", variables)):
            if not isinstance(value, Mapping | None) or not all(isinstance(key, str) for key in value or ()):
                raise InvalidValue(f"{name}= is not valid. Give a dict whose keys are names.")
        standard = zip(schema.EDITED, (events, times, rules, holidays, blackouts), strict=True)
        self._rows: dict[str, list[Row]] = {}
        for name, rows in [*((table.name, rows) for table, rows in standard), *(tables or {}).items()]:
            self._rows.setdefault(_plain(name), []).extend(checked_rows(name, rows))
        self._variables = dict(variables or {})
        self._exits: list[ExitStack] = []

    def __call__(self, test: Test) -> Test:
        kinds = inspect.isclass, inspect.iscoroutinefunction, inspect.isgeneratorfunction
        if any(is_kind(test) for is_kind in (*kinds, inspect.isasyncgenfunction)):
            raise InvalidValue(
                f"@fake_tables would end before {test.__name__} does its work. "
                "Decorate a plain function, or use `with fake_tables(...)` inside."
            )
        return super().__call__(test)

    def __enter__(self) -> None:
        with ExitStack() as stack:
            fake = FakeSources(FakeDatabase(stack.enter_context(own_cache()) / "tables.db"), self._rows)
            for owner, name, value in (
                (sql_database, "get_connection", lambda *_: fake.database.connection),
                (variable_sources, "get_variable", lambda key, _: self._variables.get(key)),
                (reader, "table_access", lambda source, _: fake.open(source)),
                # The days that a calendar keeps would be carried from test to test.
                (business_days, "kept_workdays", business_days.read_workdays),
            ):
                stack.enter_context(patch.object(owner, name, value))
            active.append(fake)
            stack.callback(active.remove, fake)
            self._exits.append(stack.pop_all())

    def __exit__(self, *_: object) -> None:
        self._exits.pop().close()


@contextmanager
def own_cache() -> Iterator[Path]:
    """An empty folder in place of the user's."""
    with (
        TemporaryDirectory(prefix="timetables-test-") as folder,
        patch.object(settings, "cache_dir", lambda: Path(folder)),
    ):
        yield Path(folder)


class FakeSources:
    def __init__(self, database: FakeDatabase, rows: Mapping[str, list[Row]]) -> None:
        self.database, self._rows = database, rows
        self._not_given: set[str] = set()
        for name, some in rows.items():
            database.fill(name, some)

    def open(self, source: TableSource) -> Access:
        def fetch(owner: str | None, near: Span | None) -> Fetched:
            if (faked := self._faked(source)) is None:
                return Fetched(source.condense(()))
            try:
                self.check(source, owner or "", {})
                found = TableClient(source.conn_id).access(faked).fetch(owner, near)
            except InvalidValue as error:
                raise SourceError(str(error)) from None
            except SourceError as error:
                if _name(source) in self._rows or not (source.sql or "no such table" in str(error)):
                    raise
                # An import test should pass without naming every table that some DAG reads.
                self._not_given.add(source.identity)
                return Fetched(source.condense(()))
            if owner is None or owner not in found.own:
                return found
            # The rows without a dag_id are this DAG's only for now.
            return found._replace(own={owner: found.own[owner]}, complete=False)

        return Access(fetch, "fake tables", free_to_poll=True)

    def check(self, source: TableSource, dag_id: str, params: Mapping[str, str]) -> None:
        """A scheduler leaves a bad row out and goes on. A test should fail on it."""
        if (faked := self._faked(source)) is not None:
            self.database.give_unowned_rows_to(source.owner(dag_id) or "?")
            with closing(TableClient(source.conn_id)) as client:
                records = client.records(faked, dag_id, extra=("id", "conf"))
            for record in records:
                try:
                    _check_row(source, record, params)
                except InvalidValue as error:
                    which = "A row" if record.get("id") is None else f"The row with id {record['id']}"
                    raise InvalidValue(f"{which} is invalid. {error}") from None

    def require(self, source: TableSource) -> None:
        """For a source that has been read."""
        if source.identity in self._not_given:
            key = "<the text of sql=>" if source.sql else repr(source.table)
            cause = (
                "It does not run on the fake tables, which are SQLite's" if source.sql else "It is not faked"
            )
            raise SourceError(
                f"Cannot read {source.label}. {cause}. Give its rows, or [] for none, as in "
                f"fake_tables(tables={{{key}: [...]}})."
            )

    def _faked(self, source: TableSource) -> TableSource | None:
        """None for a table without rows, whose columns are not known."""
        name = _name(source)
        if name not in self._rows or name in schema.metadata.tables:
            return source
        if not self._rows[name]:
            return None
        return (
            replace(source, sql=f"SELECT * FROM {quoted(name)}")
            if source.sql
            else replace(source, table=quoted(name))
        )


def _plain(name: str) -> str:
    """A query is the same however its lines are broken."""
    return " ".join(name.split())


def _name(source: TableSource) -> str:
    return _plain(source.sql or source.table)


def _check_row(source: TableSource, record: RawRow, params: Mapping[str, str]) -> None:
    if isinstance(source, HolidayTable):
        days_of_row(record)
    elif isinstance(source, BlackoutTable):
        ends = record["starts_at"], record["ends_at"]
        if is_in_force(record) and not any(map(is_unset, ends)):
            parse_window(*ends)
    elif is_enabled(record):
        if isinstance(source, RuleSource):
            source.rule_of(record)
        elif (status := row_status(record)[1]) and status.state == "invalid":
            raise InvalidValue(str(status.reason))
        row = detail_of(record)
        if isinstance(source, EventTable) and replacement_of(record):
            # It may name its run by a rule's id, or be for all series.
            params = {name: text for name, text in params.items() if name != KEY_FIELD}
        if problem := conf_problem(row, params):
            raise InvalidValue(problem)
