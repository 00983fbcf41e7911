"""Keeps confs and labels out of the errors of the metadata database, which Airflow logs and shows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import StatementError


@contextmanager
def without_values() -> Iterator[None]:
    """Airflow's engine quotes the values of a statement that fails."""
    try:
        yield
    except StatementError as error:
        error.hide_parameters = True
        raise
