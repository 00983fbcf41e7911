"""Sessions of our own on Airflow's metadata database."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from airflow import settings
from sqlalchemy.exc import StatementError
from sqlalchemy.orm import Session
from sqlalchemy.sql.expression import Executable

Fetch = Callable[..., list[Any]]
"""Takes a query and the values of any parameters, and gives its rows."""


def _new_session() -> Session:
    # A task of Airflow 3 has no engine. Using the session then raises SQLAlchemy's UnboundExecutionError.
    return Session(getattr(settings, "engine", None), autoflush=False, expire_on_commit=False)


@contextmanager
def autocommit() -> Iterator[Session]:
    """Each statement commits by itself, so no lock is ever held for longer than one of them."""
    with _new_session() as session:
        session.connection(execution_options={"isolation_level": "AUTOCOMMIT"})
        yield session


@contextmanager
def transaction() -> Iterator[Session]:
    """A session of its own, which leaves that of the calling Airflow component as it is."""
    with _new_session() as session, session.begin():
        yield session


def fetch_in(session: Session) -> Fetch:
    return lambda statement, values=None: list(session.execute(statement, values or {}))


def fetch(statement: Executable, values: Mapping[str, object] | None = None) -> list[Any]:
    with autocommit() as session:
        return fetch_in(session)(statement, values)


@contextmanager
def without_values() -> Iterator[None]:
    """Keeps confs and labels out of a failed statement's error, which Airflow logs and shows."""
    try:
        yield
    except StatementError as error:
        error.hide_parameters = True
        raise
