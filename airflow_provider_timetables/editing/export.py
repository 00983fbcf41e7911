"""A table's rows in the form that `import` takes, a batch at a time, so that memory stays flat."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import TypeVar

from ..core.sequences import batched
from ..errors import InvalidValue
from . import storage
from .editable import REPLACING, EditableTable
from .inputs import Feedback, Item, Value

Result = TypeVar("Result")

ColumnBatch = dict[str, Sequence[Value]]
"""Some rows, as the values of each column."""


def export_rows(
    table: EditableTable, feedback: Feedback, row_id: int | None = None
) -> Generator[ColumnBatch]:
    """Rows that cannot be read are given too, as they are. A table without rows gives one empty batch."""
    with storage.transaction(table) as connection:
        owners = [table.owner] if table.owner else None
        replacing = storage.select_replacing(connection, table, owners)
        query = storage.plain_rows(connection, table, owners)
        if row_id is not None:
            query = query.where(table.definition.c.id == row_id)
        total = storage.count(connection, query)
        if row_id is not None and not total:
            raise InvalidValue(f"There is no rule {row_id}. `export --rules` lists the rows.")
        names = [*["id"] * table.has_ids, table.owner_column, table.when_column, *table.defaults]
        names += REPLACING if replacing else ()
        is_empty = True
        with storage.streamed(connection, query) as streamed:
            for rows, own in (feedback.progress(streamed, "Reading", total), ()), (replacing, REPLACING):
                selected = ["id", table.owner_column, table.when_column, *own, *table.defaults]
                for batch in batched(rows, storage.BATCH_ROWS):
                    found = dict(zip(selected, zip(*batch, strict=True), strict=True))
                    is_empty = False
                    yield {
                        name: _exported(table, name, found[name]) if name in found else [None] * len(batch)
                        for name in names
                    }
    if is_empty:
        yield dict.fromkeys(names, ())


def for_each(function: Callable[[Item], Result], values: Sequence[Item]) -> list[Result]:
    """Like `map`, with one call for each distinct value, since most columns have few."""
    results = {value: function(value) for value in set(values)}
    return list(map(results.__getitem__, values))


def _exported(table: EditableTable, column: str, values: Sequence[str | None]) -> Sequence[Value]:
    if column in (table.when_column, "replaces"):
        return [table.exported(text) if text else None for text in values]
    if column == table.owner_column:
        return [owner or None for owner in values]
    return values if column == "id" else for_each(partial(storage.stored_value, column), values)
