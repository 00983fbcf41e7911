"""Finding out inside the database whose rows have changed, so that only those need be fetched."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from ..sql.relation import Column, Relation

Checksums = dict[str | None, int]
"""By dag_id. Rows that have no such column are under None."""


class SummedRelation(Relation):
    def checksums(self, columns: Sequence[Column | None], only: str | None = None) -> Checksums:
        values = [sa.func.count(), self.dialect.checksum([column for column in columns if column])]
        if (owner := self.find("dag_id")) is None:
            [[totals]] = self.batches(values, [])
            return {None: _checksum(*totals)}
        # Users' columns may compare without regard to letter case, and DAG ids do not.
        name = self.dialect.as_exact_text(owner.sql)
        query = self.select([name, *values], [] if only is None else [self.one_of(owner, [only])])
        batches = self.database.batches(query.group_by(sa.text("1")))
        return {row[0]: _checksum(*row[1:]) for batch in batches for row in batch if row[0]}


def _checksum(count: int, total: Any) -> int:
    # SQLite joins the rows in whichever order it meets them.
    return hash((count, sum(map(hash, total.split("\n"))) if isinstance(total, str) else total))
