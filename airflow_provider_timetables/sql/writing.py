"""Changing a user's database, which only commands do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from ..errors import SourceError
from .database import Database
from .dialects import Dialect

TIMEOUT_SECONDS = 10


@contextmanager
def writing(conn_id: str, purpose: str) -> Iterator[tuple[Any, Dialect]]:
    """An engine, and its dialect, whose errors are fit to show. `purpose` completes "Cannot ..."."""
    try:
        database = Database(conn_id, TIMEOUT_SECONDS)
        engine = database.engine()
        try:
            yield engine, database.dialect
        except sa.exc.DBAPIError as error:
            raise SourceError(
                f"{database.cause(error)}. Check the database and the rights of the Connection's user."
            ) from None
        finally:
            engine.dispose()
    except SourceError as error:
        raise type(error)(f"Cannot {purpose} through Connection {conn_id!r}: {error}") from None
