"""A test's rows in a SQLite file, which the usual code then reads."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

from sqlalchemy import Table

from ..core.time.english import listing
from ..errors import InvalidValue
from ..sources.sql import schema
from ..sources.sql.migrations import script
from ..sources.sql.relation import quoted

Row = Mapping[str, object]


class FakeDatabase:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._unowned: list[tuple[str, int | None]] = []
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(f"BEGIN; {script('sqlite')} COMMIT;")

    @property
    def connection(self) -> SimpleNamespace:
        """As much of an Airflow Connection as a read uses, so that no SQLite provider is needed."""
        hook = SimpleNamespace(placeholder="?", get_uri=self._path.as_uri)
        unset = dict.fromkeys(("port", "schema", "password"))
        return SimpleNamespace(
            conn_type="sqlite", host=str(self._path), extra_dejson={}, get_hook=lambda: hook, **unset
        )

    def fill(self, name: str, rows: list[Row]) -> None:
        """A table that is no standard one gets the columns that its rows have."""
        standard = schema.metadata.tables.get(name)
        with closing(sqlite3.connect(self._path)) as connection, connection:
            if standard is None and (columns := dict.fromkeys(key for row in rows for key in row)):
                try:
                    connection.execute(f"CREATE TABLE {quoted(name)} ({', '.join(map(quoted, columns))})")
                except sqlite3.Error as error:
                    raise InvalidValue(f"Cannot fake {name!r} ({error}). Check its spelling.") from None
            for number, row in enumerate(rows, 1):
                try:
                    self._insert(connection, name, standard, row)
                except (InvalidValue, sqlite3.Error, OverflowError, UnicodeError) as error:
                    cause = error if isinstance(error, InvalidValue) else f"{error}. Correct the row."
                    raise InvalidValue(f"Row {number} of {name} is refused: {cause}") from None

    def give_unowned_rows_to(self, dag_id: str) -> None:
        with closing(sqlite3.connect(self._path)) as connection, connection:
            for name, row_id in self._unowned:
                connection.execute(f"UPDATE {name} SET dag_id = ? WHERE id = ?", (dag_id, row_id))

    def _insert(self, connection: sqlite3.Connection, name: str, standard: Table | None, row: Row) -> None:
        values = {column: _stored(column, value) for column, value in row.items()}
        unowned = False
        if standard is not None:
            if unknown := [column for column in row if column not in standard.c]:
                columns = listing(standard.c.keys(), 20)
                raise InvalidValue(f"there is no column {unknown[0]!r}. The table has {columns}.")
            unowned = "dag_id" in standard.c and not standard.c.dag_id.nullable and row.get("dag_id") is None
            values |= {"dag_id": "?"} if unowned else {}
        columns, marks = ", ".join(map(quoted, values)), ", ".join("?" * len(values))
        cursor = connection.execute(
            f"INSERT INTO {quoted(name)} ({columns}) VALUES ({marks})", list(values.values())
        )
        self._unowned += [(name, cursor.lastrowid)] if unowned else []


def checked_rows(name: str, rows: object) -> list[Row]:
    found: list[Row] = (
        list(rows) if isinstance(rows, Iterable) and not isinstance(rows, str | Mapping) else [{}]
    )
    if not all(
        isinstance(row, Mapping) and row and all(isinstance(key, str) for key in row) for row in found
    ):
        raise InvalidValue(
            f"The rows for {name} are not valid. Give a list of dicts that map columns to values, "
            "as in [{'run_at': '2027-04-05 08:07'}]."
        )
    return found


def _stored(column: str, value: object) -> object:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    try:
        return json.dumps(value)
    except (TypeError, ValueError):
        raise InvalidValue(
            f"its {column} cannot be stored. Give text, a number, a date, a time, or what JSON can hold."
        ) from None
