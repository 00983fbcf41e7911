from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .rows import FreshSchedule, Row, span_of


def current_event(context: Mapping[str, Any] | None = None) -> list[Row]:
    """In a task: the rows that gave this run, each a dict of `id`, `run_at`, `label` and `conf`.

    They are read from the table now. A run that no row names, such as an asset run, has none.
    """
    if context is None:
        from airflow.providers.common.compat.sdk import get_current_context

        context = get_current_context()
    span = span_of(context["dag_run"])
    return FreshSchedule(context["dag"], span).rows() if span else []
