"""The one way to read a table: within a deadline and a limit of rows, and as quickly as its columns allow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import closing

import sqlalchemy as sa
from msgspec import json
from sqlalchemy.sql.expression import ColumnElement

from ..core.frozen import Rows
from ..core.rules.conf import EMPTY_CONFS
from ..core.time.instants import EARLIEST, LATEST, Span
from ..errors import SourceError
from .events import MOST_PLAIN_DETAILS, EventCollector, EventTable
from .open_table import OpenTable
from .source import Access, Fetched, RawRow
from .sql.client import Client, Result
from .sql.relation import Where
from .table import TableSource, check_size, too_many_rows


class TableClient(Client):
    def ask(self, source: TableSource, question: Callable[[OpenTable], Result]) -> Result:
        return self.call(source.timeout, lambda database: question(OpenTable(source, database)))

    def rows(self, source: TableSource, dag_id: str, near: Span | None = None) -> Rows:
        """What a parse of that DAG would read now."""
        owner = source.owner(dag_id)
        rows = self.ask(source, lambda table: read_whole(table, [owner], near)).rows_for(owner)
        assert rows is not None
        return rows

    def records(
        self, source: TableSource, dag_id: str, window: Span | None = None, extra: Sequence[str] = ()
    ) -> list[RawRow]:
        return self.ask(source, lambda table: list(table.records([source.owner(dag_id)], window, extra)))

    def access(self, source: TableSource) -> Access:
        """For one read, after which the connection is closed."""

        def fetch(owner: str | None, near: Span | None) -> Fetched:
            with closing(self):
                return self.ask(source, lambda table: _for_parse(table, owner, near))

        database = self.database()
        return Access(fetch, database.place, database.free_to_poll)


def read_whole(table: OpenTable, owners: Collection[str] | None, near: Span | None) -> Fetched:
    """Refuses too many rows before it loads them. Only the events `near` come with id, label and conf."""
    most = table.source.most_rows
    if table.dialect.first_class and table.count(table.conditions(owners), most + 1) > most:
        raise too_many_rows(most)
    return _read(table, owners, near)


def _for_parse(table: OpenTable, owner: str | None, near: Span | None) -> Fetched:
    """The rows of that DAG, and of all others where they are few."""
    if not table.owner_column:
        return read_whole(table, None, near)
    if owner is None:
        raise SourceError(
            "its rows have a dag_id, and it is not known which DAG is asking. "
            "Pass dag_id=, or make the timetable a DAG's schedule."
        )
    most = table.source.most_shared_rows
    if table.dialect.first_class and table.count([], most + 1) <= most:
        return _read(table, None, near)
    return read_whole(table, [owner], near)


def _read(table: OpenTable, owners: Collection[str] | None, near: Span | None) -> Fetched:
    if not isinstance(table.source, EventTable):
        return table.read(owners)
    by_owner: dict[str | None, EventCollector] = defaultdict(lambda: EventCollector(near))
    run_at, enabled, dialect = table.column("run_at"), table.optional.get("enabled"), table.dialect
    instant = dialect.microseconds(run_at.sql, run_at.kind)
    one_by_one = []
    judged = {"disabled"} if run_at.kind == "exact" else {"disabled", "timezone"}
    if instant is not None and (not enabled or enabled.kind == "flag") and judged.isdisjoint(table.optional):
        # Typed columns need no judging row by row, so the server filters and converts them.
        usable = [dialect.is_set(run_at.sql), *([dialect.is_true(enabled.sql)] if enabled else [])]
        in_full = _in_full(table, owners, near)
        one_by_one = [table.or_always_read(*usable, in_full)]
        others = [*table.conditions(owners), *usable, ~table.or_always_read(in_full)]
        _read_times(table, instant, others, by_owner)
    for record in table.records(owners, None, table.source.details, one_by_one):
        by_owner[record.get("dag_id")].add(record)
    return table.fetched({name: events.rows(thin=True) for name, events in by_owner.items()}, owners)


def _in_full(table: OpenTable, owners: Collection[str] | None, near: Span | None) -> ColumnElement[bool]:
    """The condition for the events whose id, label and conf are wanted."""
    if near is None:
        return sa.false()
    is_near, most = table.around(table.column("run_at"), *near), 3 * MOST_PLAIN_DETAILS
    of_one_dag = owners is not None or not table.owner_column
    if of_one_dag and table.count([*table.conditions(owners), is_near], most + 1) > most:
        given = [column.sql.is_not(None) for name in ("label", "conf") if (column := table.find(name))]
        return is_near & sa.or_(sa.false(), *given)
    return is_near


def _read_times(
    table: OpenTable, instant: ColumnElement, conditions: Where, by_owner: dict[str | None, EventCollector]
) -> None:
    exact = table.column("run_at").kind == "exact"
    # One query, so that a row whose conf is being edited is seen once. The mark keeps its rows narrow.
    for marked, values in _numbers_by(table, _marked_owner(table), instant, conditions).items():
        if marked is not None:
            events, kept = by_owner[marked[1:] if table.owner_column else None], values
            if not all(values) or min(values) < EARLIEST or max(values) > LATEST:
                kept = [value for value in values if value is not None and EARLIEST <= value <= LATEST]
                # MySQL can hold a date that does not exist.
                events.unreadable += sum(value is None or value < EARLIEST for value in values)
            events.times[marked[0] == "+", "exact" if exact else "wall", None] += kept


def _marked_owner(table: OpenTable) -> ColumnElement:
    """The dag_id behind a "+" for a row that has a conf, and behind a "-" for one that has none."""
    mark: ColumnElement = sa.literal_column("'-'", sa.Text)
    if conf := table.find("conf"):
        empty: list[ColumnElement] = [sa.literal_column(f"'{one}'") for one in EMPTY_CONFS]
        has_conf = table.dialect.as_text(conf.sql).not_in(empty)
        mark = sa.case((has_conf, sa.literal_column("'+'", sa.Text)), else_=mark)
    return mark.concat(table.dialect.as_text(owner.sql)) if (owner := table.owner_column) else mark


def _numbers_by(
    table: OpenTable, name: ColumnElement, number: ColumnElement, conditions: Where
) -> dict[str | None, list[int]]:
    """Each row's number, under its name. One text for each name is far quicker to fetch than rows."""
    found: dict[str | None, list[int]] = defaultdict(list)
    if (joined := table.dialect.joined(number)) is None:
        for batch in table.limited([name, number], conditions):
            for key, value in batch:
                found[key].append(value)
        return found
    found |= {key: json.decode(f"[{text}]") for key, text in table.grouped([name, joined], conditions, by=1)}
    check_size(sum(map(len, found.values())))
    return found
