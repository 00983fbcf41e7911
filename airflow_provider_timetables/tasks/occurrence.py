"""What a run is for, and how far its series had come before it."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import json

from ..record import OCCURRENCE
from . import current


class PreviousSuccess(NamedTuple):
    run_id: str
    data_interval_start: datetime
    data_interval_end: datetime


class CurrentOccurrence(NamedTuple):
    """Its times are in UTC."""

    written_at: datetime
    """As the schedule writes it, before any roll, shift or move. Of several that share the run, the last."""
    due_at: datetime
    key: str | None
    label: str | None
    previous_success: PreviousSuccess | None


faked: list[CurrentOccurrence] = []
"""By `testing.fake_occurrence`."""


def current_occurrence(context: Mapping[str, Any] | None = None) -> CurrentOccurrence:
    """In a task: this run's `written_at`, `due_at`, `key`, `label` and `previous_success`.

    `previous_success` is the last scheduled or backfilled run of its series before it that has succeeded,
    with `run_id`, `data_interval_start` and `data_interval_end`, or None.
    """
    if faked:
        return faked[-1]
    if context is None:
        from ..compat.sdk import get_current_context

        context = get_current_context()
    current.definition_of(context["dag"])
    answer = current.require_answer(context, OCCURRENCE, "what this run is for")
    return json.decode(answer, type=CurrentOccurrence)
