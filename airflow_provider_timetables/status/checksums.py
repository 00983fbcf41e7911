"""Finding out inside the database whose rows have changed, so that only those need be fetched."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from ..sql.database import Database
from ..sql.relation import Column, Relation

Checksums = dict[str | None, int]
"""By dag_id. Rows that have no such column are under None."""

_EXACT_COLLATION = {"mysql": "utf8mb4_bin", "sqlite": "binary"}


class SummedRelation(Relation):
    def checksums(self, columns: Sequence[Column | None], only: str | None = None) -> Checksums:
        values = [sa.func.count(), self._sum([column for column in columns if column])]
        if (owner := self.find("dag_id")) is None:
            [[totals]] = self.batches(values, [])
            return {None: _checksum(*totals)}
        # Users' columns may compare without regard to letter case, and DAG ids do not.
        name = self.dialect.as_text(owner.sql)
        if collation := _EXACT_COLLATION.get(self.dialect.name):
            name = sa.collate(name, collation)
        query = self.select([name, *values], [] if only is None else [self.one_of(owner, [only])])
        batches = self.database.batches(query.group_by(sa.text("1")))
        return {row[0]: _checksum(*row[1:]) for batch in batches for row in batch if row[0]}

    def _sum(self, columns: Sequence[Column]) -> Any:
        bar: Any = sa.literal_column("'|'")
        if self.dialect.name == "postgresql":
            return sa.func.sum(sa.func.hashtext(sa.func.concat_ws(bar, *(column.sql for column in columns))))
        if self.dialect.name == "mysql":
            # As text, a TIMESTAMP is the same in both passes of an hour that the clocks repeat.
            values = (sa.func.unix_timestamp(sql) if kind == "exact" else sql for sql, kind in columns)
            return sa.func.sum(sa.func.crc32(sa.func.concat_ws(bar, *values)))
        # SQLite has no hash function, and no network between it and the one in Python.
        text = bar
        for column in columns:
            text = text.op("||")(sa.func.quote(column.sql))
        return sa.func.group_concat(text, sa.func.char(sa.literal_column("10")))


def _checksum(count: int, total: Any) -> int:
    # SQLite joins the rows in whichever order it meets them.
    return hash((count, sum(map(hash, total.split("\n"))) if isinstance(total, str) else total))


def edition(database: Database) -> int | None:
    """A number that stays the same until anything is written, where the database offers one."""
    if database.dialect.name != "sqlite":
        return None
    [[(number,)]] = database.batches(sa.text("PRAGMA data_version"))
    return number
