"""What tables of forbidden times share. A doubtful row there must never let a run through."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..core.stamps import is_unset
from ..errors import InvalidValue, SourceError
from .source import Fetched
from .table import Record, TableSource, is_enabled

if TYPE_CHECKING:
    from ..sql.database import Database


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
