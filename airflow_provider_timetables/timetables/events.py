from __future__ import annotations

from collections.abc import Mapping
from datetime import time
from typing import TYPE_CHECKING, Any

from ..core.rules.listed import ListedRule
from ..core.time.stamps import parse_local_time
from ..sources.events import EventTable
from .base import BaseTimetable
from .definition import ZONE, TableOptions, define, take_source_options

if TYPE_CHECKING:
    from typing_extensions import Unpack


class EventsFromTableTimetable(BaseTimetable):
    """One run for each distinct moment in a table, view or query.

    :param conn_id: the Airflow Connection of the database.
    :param table: a table or view, as "name" or "schema.name".
    :param column: the column that holds the moments.
    :param where: columns and the values that they must have.
    :param sql: a query to read in place of `table`.
    :param at: the time of day for values that are only a date.
    """

    def __init__(
        self,
        conn_id: str,
        table: str = "timetable_events",
        *,
        column: str = "run_at",
        where: Mapping[str, Any] | None = None,
        sql: str | None = None,
        at: str | time = "00:00",
        **options: Unpack[TableOptions],
    ) -> None:
        reading, own = take_source_options(options)
        source = EventTable.define(
            conn_id, table, columns={"run_at": column}, where=where, sql=sql, options=reading
        )
        rule = ListedRule(source=source.key, at=parse_local_time(at))
        self.definition = define(rule, f"Rows of {source.name} in {conn_id} ({ZONE})", own, sources=(source,))
