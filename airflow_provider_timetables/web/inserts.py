"""An INSERT that a source would read back as meant. It is shown, never run."""

from __future__ import annotations

import re
from datetime import tzinfo

import sqlalchemy as sa

from ..core.time.instants import HOUR, Instant, to_naive, wall_on
from ..core.time.zones import day_span, local_day, to_local
from ..sources.open_table import OpenTable
from ..sources.sql.relation import Column, Relation, quoted
from ..sources.table import TableSource

_EXAMPLE_TIME = 9 * HOUR


def insert_for(relation: OpenTable, dag_id: str, at: Instant, zone: tzinfo) -> str:
    """A row for that time; in a table of holidays or blackouts, for all of its day."""
    source, values = relation.source, dict[str, str]()

    def put(column: Column | None, value: object) -> None:
        if column:
            values[column.sql.name] = relation.dialect.literal(value)

    put(relation.find("dag_id"), dag_id)
    day = local_day(at, zone)
    times = {"run_at": at, "starts_at": day_span(day, zone).start, "ends_at": day_span(day + 1, zone).start}
    for name in source.required:
        column = relation.column(name)
        if name in times:
            local = to_local(times[name], zone)
            values[column.sql.name] = relation.dialect.moment_literal(local, column.kind)
        elif name == "cron":
            put(column, "0 9 * * *")
        else:
            example = to_naive(wall_on(day, _EXAMPLE_TIME))
            put(column, str(example.date() if name == "day" else example.time()))
    if calendar := getattr(source, "calendar", None):
        put(relation.find("calendar"), calendar)
    # Left out, it could be NULL, which is not enabled. Flags, numbers and text all take '1'.
    for flag in filter(None, map(relation.optional.get, ("enabled", "holiday", "day_off"))):
        put(flag, True if flag.kind == "flag" else "1")
    for name, wanted in source.where.items():
        put(relation.require(name), wanted[0] if isinstance(wanted, list) else wanted)
    table, columns = _names(source, relation, list(values))
    return f"INSERT INTO {table} ({', '.join(columns)})\nVALUES ({', '.join(values.values())});"


def _names(source: TableSource, relation: Relation, columns: list[str]) -> tuple[str, list[str]]:
    if not relation.dialect.first_class:
        # Its rules for case are unknown, and the names that users type there are mostly bare.
        return source.name, [name if re.fullmatch(r"\w+", name) else quoted(name) for name in columns]
    # With named parameters, a percent sign in a name stays single.
    preparer = sa.dialects.registry.load(relation.dialect.name)(paramstyle="named").identifier_preparer
    return preparer.format_table(relation.clause), [preparer.quote(str(name)) for name in columns]
