"""A table with one row for each run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from ..core.rules.listed import pack_stamps
from ..core.time.instants import EARLIEST, LATEST
from ..core.time.packed import pack
from ..core.time.stamps import Stamp, is_unset, parse_stamp
from ..errors import InvalidValue
from .source import Fetched, Rows
from .table import Record, TableSource, Window, is_enabled

if TYPE_CHECKING:
    from ..sql.relation import Relation


def stamp_of(record: Record) -> Stamp | None:
    """The row's run time, or None while it has none. Raises `InvalidValue` if it cannot be read."""
    if is_unset(record["run_at"]):
        return None
    stamp = parse_stamp(record["run_at"])
    return stamp if stamp.finite else None


class EventTable(TableSource):
    kind = "events"
    required = ("run_at",)

    def condense(self, records: Iterable[Record]) -> Rows:
        stamps, unreadable = [], 0
        for record in records:
            try:
                if is_enabled(record) and (stamp := stamp_of(record)):
                    stamps.append(stamp)
            except InvalidValue:
                unreadable += 1
        return pack_stamps(stamps) | ({"unreadable": unreadable} if unreadable else {})

    def select(
        self, relation: Relation, dag_ids: Collection[str] | None, window: Window | None = None
    ) -> Fetched:
        """Typed columns need no judging row by row, so the server filters and converts them."""
        run_at, enabled = self.column(relation, "run_at"), relation.find("enabled")
        dialect = relation.dialect
        instant = dialect.microseconds(run_at.sql, run_at.kind)
        if instant is None or (enabled and enabled.kind != "flag"):
            return super().select(relation, dag_ids, window)

        conditions = [*self._conditions(relation, dag_ids, window), dialect.is_set(run_at.sql)]
        conditions += [dialect.is_true(enabled.sql)] if enabled else []
        owner = self._owner_column(relation)
        values = [instant, dialect.as_text(owner.sql)] if owner else [instant]
        grouped: dict[str | None, list[int]] = defaultdict(list)
        unreadable: Counter[str | None] = Counter()
        for batch in self._batches(relation, values, conditions):
            for row in batch:
                if row[0] is None:
                    # MySQL can hold a date that does not exist.
                    unreadable[row[1] if owner else None] += 1
                elif EARLIEST <= row[0] <= LATEST:
                    grouped[row[1] if owner else None].append(row[0])

        def rows(dag_id: str | None) -> Rows:
            packed: Rows = {run_at.kind: pack(grouped[dag_id])} if grouped.get(dag_id) else {}
            return packed | ({"unreadable": unreadable[dag_id]} if unreadable[dag_id] else {})

        if not owner:
            return Fetched({}, rows(None))
        wanted = [dag_id for dag_id in [*grouped, *unreadable] if dag_id] if dag_ids is None else dag_ids
        return Fetched({dag_id: rows(dag_id) for dag_id in wanted}, {} if dag_ids is None else None)

    def _conditions(
        self, relation: Relation, dag_ids: Collection[str] | None, window: Window | None
    ) -> list[Any]:
        conditions = super()._conditions(relation, dag_ids, window)
        return (
            [*conditions, relation.around(self.column(relation, "run_at"), *window)] if window else conditions
        )
