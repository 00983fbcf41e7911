"""The serialized timetable: what the DAG's author wrote, plus the rows that were read for it.

    {"format": 1, "description": ..., "summary": ...,
     "interval": microseconds or "since_previous",
     "parts": [{"rule": {"kind": ...}, "zone": ..., "grace": microseconds, "missed": ...}],
     "sources": {key: how to read it}, "rows": {key: what it gave}}

A rule holds its rows itself or names a source by key, so newer rows can be put in without the DAG file.
Airflow's hash ignores the order of lists of strings, so no such list may depend on its order.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import tzinfo
from typing import Any

from ..errors import TimetablesError
from .daily import daily_moments
from .intervals import Intervals, SincePrevious, Trailing
from .listed import listed_moments
from .moments import Moments, merge
from .part import Part
from .schedule import Schedule
from .zones import get_zone

FORMAT = 1

Json = Mapping[str, Any]


def rows_of(node: Json, rows: Json) -> Json:
    """A source's rows are absent only in a task's parse, which reads nothing."""
    return rows.get(node["source"], {}) if "source" in node else node


_RULES: dict[str, Callable[[Json, Json, tzinfo], Moments]] = {
    "listed": lambda rule, rows, zone: listed_moments(rows_of(rule, rows), zone, rule.get("at", 0)),
    "daily": lambda rule, rows, zone: daily_moments(rows_of(rule, rows), zone),
}


def build_schedule(payload: Json) -> Schedule:
    if payload.get("format") != FORMAT:
        raise TimetablesError(
            f"This timetable is stored in format {payload.get('format')!r}, and this release reads {FORMAT}. "
            "Install the same release of airflow-provider-timetables on every Airflow component."
        )
    parts = [_build_part(part, payload["rows"]) for part in payload["parts"]]
    moments = merge([part.moments for part in parts])
    return Schedule(parts, moments, _build_intervals(payload["interval"], moments))


def _build_part(part: Json, rows: Json) -> Part:
    rule, zone = part["rule"], get_zone(part["zone"])
    nominal = _RULES[rule["kind"]](rule, rows, zone)
    return Part(nominal, zone, part["grace"], part["missed"] == "all", rule.get("source"), rule.get("at", 0))


def _build_intervals(interval: int | str, moments: Moments) -> Intervals:
    return Trailing(interval) if isinstance(interval, int) else SincePrevious(moments)
