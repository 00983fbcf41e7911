"""Reading `timetable_event_status`, which also remembers the runs from before there was a record."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from sqlalchemy.sql.expression import ColumnElement

from .. import settings
from ..compat import metadata
from ..core.outcomes.outcome import State, Status
from ..core.reasons import Reason
from ..core.time.instants import Instant, Span, from_datetime
from ..sources.source import Source, stored_name
from ..sources.sql.database import Database
from ..sources.sql.relation import Relation, Where
from ..sources.sql.schema import event_status

NAME = event_status.name
MOMENTS = ("run_at", "due_at")

_source_keys: dict[str, str] = {}


class StatusRow(NamedTuple):
    status_key: str
    source_key: str
    deployment: str | None
    """None for a row that no deployment has a DAG for."""
    dag_id: str
    event_table: str
    event_id: int | None
    run_at: Instant | None
    state: State
    reason: str | None
    due_at: Instant | None
    run_id: str | None
    reason_code: str | None = None
    """Tables from before schema 3 have no such column."""

    @property
    def status(self) -> Status:
        return Status(self.state, Reason.stored(self.reason_code, self.reason), self.due_at, self.run_id)


def status_columns(*, has_codes: bool) -> Sequence[str]:
    return StatusRow._fields if has_codes else StatusRow._fields[:-1]


def deployment() -> str:
    """The name under which this Airflow writes."""
    return settings.deployment()[:250] or _generated_name()


@cache
def _generated_name() -> str:
    return f"airflow-{stored_name(metadata.origin())[:8]}"


def source_key(source: Source) -> str:
    """The same for all who read the same rows, whatever they call their Connection."""
    if source.identity not in _source_keys:
        what = {name: value for name, value in source.what.items() if name != "conn_id"}
        _source_keys[source.identity] = stored_name(what)
    return _source_keys[source.identity]


def is_readable(database: Database) -> bool:
    return database.may_read(NAME)


def memory_of(rows: Iterable[StatusRow], deployment: str) -> dict[Instant, Status]:
    """By the moment as written: the runs that this deployment has seen."""
    return {
        row.run_at: row.status
        for row in rows
        if row.run_id and row.run_at is not None and row.deployment == deployment
    }


class StatusTable(Relation):
    def __init__(self, database: Database) -> None:
        super().__init__(database, NAME, None, {})
        self.has_codes = self.find("reason_code") is not None

    def rows(
        self,
        dag_id: str | None,
        window: Span | None = None,
        states: Collection[State] = (),
        only: Where = (),
    ) -> list[StatusRow]:
        """The rows of one DAG, or of all."""
        conditions = self.of_dag(dag_id)
        conditions += [self.around(self.require("run_at"), *window)] if window else []
        conditions += [self.one_of(self.require("state"), states)] if states else []
        values = [self._value(name) for name in status_columns(has_codes=self.has_codes)]
        rows = [StatusRow(*row) for batch in self.batches(values, [*conditions, *only]) for row in batch]
        if self.require("run_at").kind == "other":
            rows = [row._replace(run_at=_instant(row.run_at), due_at=_instant(row.due_at)) for row in rows]
        return [row for row in rows if is_inside(row.run_at, window)]

    def of_dag(self, dag_id: str | None) -> list[ColumnElement[bool]]:
        """The conditions for one DAG's rows, or for all."""
        return [] if dag_id is None else [self.one_of(self.require("dag_id"), [dag_id])]

    def written_by(self, deployment: str, source_keys: Collection[str]) -> ColumnElement[bool]:
        """A condition that is never NULL, so that it can be negated."""
        name = self.require("deployment")
        return (
            name.sql.is_not(None)
            & self.one_of(name, [deployment])
            & self.one_of(self.require("source_key"), source_keys)
        )

    def _value(self, name: str) -> ColumnElement:
        column = self.require(name)
        count = self.dialect.microseconds(column.sql, column.kind) if name in MOMENTS else None
        return column.sql if count is None else count


def is_inside(at: Instant | None, window: Span | None) -> bool:
    return window is None or (at is not None and window[0] <= at <= window[1])


def _instant(text: object) -> Instant | None:
    try:
        return from_datetime(datetime.fromisoformat(text)) if isinstance(text, str) else None
    except ValueError:
        return None
