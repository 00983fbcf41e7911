"""Metrics, sent through Airflow's own client under the prefix `timetables.`."""

from __future__ import annotations

from typing import Any


def _stats() -> Any:
    # Importing the client is slow, and a parse that finds its rows in the cache has nothing to send.
    from airflow.providers.common.compat.sdk import Stats

    return Stats


def count(name: str, amount: int = 1, **tags: str) -> None:
    _stats().incr(f"timetables.{name}", count=amount, tags=tags)


def gauge(name: str, value: float, **tags: str) -> None:
    _stats().gauge(f"timetables.{name}", value, tags=tags)


def dag_gauge(name: str, dag_id: str | None, value: float) -> None:
    """Plain StatsD has no tags, so the DAG's id is part of the name, as in Airflow's own metrics."""
    gauge(f"{name}.{dag_id}" if dag_id else name, value)
