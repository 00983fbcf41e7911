"""What differs between databases."""

from __future__ import annotations

import math
import sqlite3
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect

ColumnKind = Literal["exact", "wall", "day", "flag", "other"]


class Dialect:
    """Any database that has a hook. It gets only the plainest SQL."""

    name = "other"
    first_class = False
    """Whether it has LIMIT and typed columns that we know, and costs nothing to keep awake."""
    _kinds: ClassVar[Mapping[Any, ColumnKind]] = {}

    def connect(self, hook: Any, timeout: float, *, write: bool) -> Any:
        return hook.get_conn()

    def compiler(self, hook: Any) -> Any:
        """The SQLAlchemy dialect that quotes names and marks parameters."""
        name = self.name if self.first_class else hook.dialect_name
        paramstyle: Any = "named" if name == "oracle" else "qmark" if hook.placeholder == "?" else "format"
        try:
            return sa.dialects.registry.load(name)(paramstyle=paramstyle)
        except sa.exc.NoSuchModuleError:
            return DefaultDialect(paramstyle=paramstyle)

    def engine_url(self, raw: Any) -> str:
        """The SQLAlchemy URL that names the driver of an open connection."""
        return f"{self.name}+{type(raw).__module__.partition('.')[0].lower()}://"

    def begin_reading(self, timeout: float) -> list[str]:
        return []

    def column_kind(self, type_code: Any) -> ColumnKind:
        return self._kinds.get(type_code, "other") if self.first_class else "other"

    def loadable(self, column: Any, kind: ColumnKind) -> Any:
        """An expression whose every value the driver can load."""
        return column

    def microseconds(self, column: Any, kind: ColumnKind) -> Any | None:
        """An expression that gives a timestamp as microseconds since 1970, where the server can."""
        return None

    def as_text(self, column: Any) -> Any:
        return column

    def is_fault_of_query(self, error: Exception) -> bool:
        """Whether the database is well and the table, a column, a right or the SQL is wrong."""
        names = {kind.__name__ for kind in type(error).__mro__}
        return bool(names & {"ProgrammingError", "DataError", "NotSupportedError"})


class Postgres(Dialect):
    name = "postgresql"
    first_class = True
    _kinds: ClassVar[Mapping[Any, ColumnKind]] = {1184: "exact", 1114: "wall", 1082: "day", 16: "flag"}

    def connect(self, hook: Any, timeout: float, *, write: bool) -> Any:
        # The hook's own connection carries the TLS settings, which its SQLAlchemy URL drops.
        raw = hook.get_conn()
        if hasattr(raw, "prepare_threshold"):
            from psycopg.rows import tuple_row

            # A pooler in transaction mode may hand each query to another server session.
            raw.prepare_threshold = None
            raw.row_factory = tuple_row
        else:
            raw.cursor_factory = None
        return raw

    def begin_reading(self, timeout: float) -> list[str]:
        # Both end with the transaction, so they do not leak through a pooler.
        return [f"SET TRANSACTION READ ONLY; SET LOCAL statement_timeout = {math.ceil(timeout * 1000)}"]

    def loadable(self, column: Any, kind: ColumnKind) -> Any:
        if kind not in ("exact", "wall", "day"):
            return column
        # Python has no datetime for infinity or for years past 9999. Dates this far out mean the same to us.
        low, high = sa.text("'1000-01-01'"), sa.text("'9999-06-01'")
        return sa.case((column < low, low), (column > high, high), else_=column)

    def microseconds(self, column: Any, kind: ColumnKind) -> Any | None:
        if kind not in ("exact", "wall"):
            return None
        seconds = sa.extract("epoch", self.loadable(column, kind))
        return sa.cast(seconds * sa.literal_column("1000000"), sa.BigInteger)

    def as_text(self, column: Any) -> Any:
        return sa.cast(column, sa.Text)

    def is_fault_of_query(self, error: Exception) -> bool:
        return super().is_fault_of_query(error) or type(error).__name__ == "ReadOnlySqlTransaction"


class MySQL(Dialect):
    name = "mysql"
    first_class = True
    _kinds: ClassVar[Mapping[Any, ColumnKind]] = {7: "exact", 12: "wall", 10: "day"}
    # Unknown database or column, missing right, invalid view, and a write in a read-only transaction.
    _QUERY_FAULTS = frozenset({1044, 1049, 1054, 1142, 1143, 1356, 1792})

    def begin_reading(self, timeout: float) -> list[str]:
        return ["START TRANSACTION READ ONLY"]

    def microseconds(self, column: Any, kind: ColumnKind) -> Any | None:
        # The driver would give a TIMESTAMP without a zone, in the session's.
        if kind != "exact":
            return None
        return sa.cast(sa.func.unix_timestamp(column) * sa.literal_column("1000000"), sa.BigInteger)

    def is_fault_of_query(self, error: Exception) -> bool:
        return super().is_fault_of_query(error) or next(iter(error.args), None) in self._QUERY_FAULTS


class SQLite(Dialect):
    name = "sqlite"
    first_class = True

    def connect(self, hook: Any, timeout: float, *, write: bool) -> Any:
        uri = hook.get_uri().replace("sqlite:///", "file:")
        if not write:
            # Otherwise a mistyped path would be created as an empty database.
            uri += f"{'&' if '?' in uri else '?'}mode=ro"
        return sqlite3.connect(uri, uri=True, timeout=timeout, check_same_thread=False)

    def engine_url(self, raw: Any) -> str:
        return "sqlite://"

    def is_fault_of_query(self, error: Exception) -> bool:
        return not any(word in str(error) for word in ("locked", "busy", "disk", "unable to open"))


_BY_CONN_TYPE = {"postgres": Postgres(), "postgresql": Postgres(), "mysql": MySQL(), "sqlite": SQLite()}


def dialect_of(conn_type: str) -> Dialect:
    return _BY_CONN_TYPE.get(conn_type, Dialect())
