"""What tables of forbidden times share. A doubtful row there must never let a run through."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from ..core.stamps import is_unset
from ..errors import InvalidValue, SourceError
from .source import Fetched, Rows
from .table import Record, TableSource, Window, is_enabled

if TYPE_CHECKING:
    from ..sql.database import Database
    from ..sql.relation import Relation


class UnreadableRow(SourceError):
    pass


def unreadable(noun: str, error: InvalidValue) -> UnreadableRow:
    return UnreadableRow(
        f"a {noun} is unreadable, and going on without it could start a forbidden run. {error}"
    )


def is_in_force(record: Record) -> bool:
    return is_unset(record.get("enabled")) or is_enabled(record)


class BanTable(TableSource):
    unowned_rows_apply = True

    def fetch(self, access: Database, dag_id: str | None) -> Fetched:
        try:
            return super().fetch(access, dag_id)
        except UnreadableRow:
            if dag_id is None:
                raise
            # The row may be another DAG's.
            return self.fetch_whole(self.relation(access), [dag_id])

    def select_each(self, relation: Relation, dag_ids: Collection[str], window: Window) -> Fetched:
        with suppress(UnreadableRow):
            return self.select(relation, dag_ids, window)
        by_dag: dict[str, Rows] = {}
        for dag_id in dag_ids:
            with suppress(UnreadableRow):
                by_dag |= self.select(relation, [dag_id], window).by_dag
        return Fetched(by_dag, None)
