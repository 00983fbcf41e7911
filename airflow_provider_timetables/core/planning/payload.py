"""The serialized timetable: what the DAG's author wrote, plus the rows that were read for it.

    {"format": 1, "description": ..., "summary": ...,
     "interval": microseconds, "since_previous" or "period",
     "parts": [{"rule": {"kind": ...}, "zone": ..., "grace": microseconds, "missed": ...,
                and where given "calendar", "roll", "blackouts" and "only_if"}],
     "sources": {key: how to read it}, "rows": {key: what it gave}}

A rule holds its rows itself or names a source by key, so newer rows can be put in without the DAG file.
Airflow's hash ignores the order of lists of strings, so no such list may depend on its order.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import tzinfo
from typing import Any

from ...errors import TimetablesError
from ..calendars.blackouts import BlackoutTimes, OutsideBlackouts
from ..calendars.periods import PeriodStarts, build_years
from ..calendars.rolls import LocalDays, OnWorkdays, Rolled
from ..calendars.sessions import market_moments
from ..calendars.stages import Stage
from ..calendars.windows import build_windows
from ..calendars.workdays import Workdays, build_workdays
from ..rules.business import OnDays, business_walls
from ..rules.cron import cron_moments
from ..rules.daily import daily_moments
from ..rules.listed import listed_moments
from ..time.moments import Moments, merge
from ..time.zones import get_zone, localize
from .fiscal_intervals import Periods
from .intervals import Intervals, SincePrevious, Trailing
from .part import Part
from .schedule import Schedule

FORMAT = 1

Json = Mapping[str, Any]


def rows_of(node: Json, rows: Json) -> Json:
    """A source's rows are absent only in a task's parse, which reads nothing."""
    return rows.get(node["source"], {}) if "source" in node else node


def _period_starts(rule: Json, zone: tzinfo, at: int = 0) -> Moments:
    return localize(OnDays(PeriodStarts(build_years(rule["years"]), rule["every"]), [at]), zone)


_RULES: dict[str, Callable[[Json, Json, tzinfo], Moments]] = {
    "listed": lambda rule, rows, zone: listed_moments(rows_of(rule, rows), zone, rule.get("at", 0)),
    "daily": lambda rule, rows, zone: daily_moments(rows_of(rule, rows), zone),
    "cron": lambda rule, rows, zone: cron_moments(rule, zone),
    "business": lambda rule, rows, zone: localize(
        business_walls(rule, build_workdays(rule["days"], rows)), zone
    ),
    "fiscal": lambda rule, rows, zone: _period_starts(rule, zone, rule["at"]),
    "market": lambda rule, rows, zone: market_moments(rule, rows),
}


def build_schedule(payload: Json) -> Schedule:
    if payload.get("format") != FORMAT:
        raise TimetablesError(
            f"This timetable is stored in format {payload.get('format')!r}, and this release reads {FORMAT}. "
            "Install the same release of airflow-provider-timetables on every Airflow component."
        )
    parts = [_build_part(part, payload["rows"]) for part in payload["parts"]]
    return Schedule(parts, merge([part.moments for part in parts]), _build_intervals(payload, parts))


def workdays_of(part: Json, rows: Json) -> Workdays | None:
    """The days on which a stored part can run: its rule's own, and those of its `calendar`."""
    rule = part["rule"]
    nodes = [node for node in (rule.get("days"), rule.get("sessions"), part.get("calendar")) if node]
    if not nodes:
        return None
    return build_workdays(nodes[0] if len(nodes) == 1 else {"kind": "all", "of": nodes}, rows)


def _build_part(part: Json, rows: Json) -> Part:
    rule, zone = part["rule"], get_zone(part["zone"])
    nominal = _RULES[rule["kind"]](rule, rows, zone)
    blackouts = [
        BlackoutTimes(
            build_windows(node, rows, zone), node["then"] == "defer", node["name"], "source" in node
        )
        for node in part.get("blackouts", ())
    ]
    stages, workdays = _build_stages(part, rows, nominal, blackouts, zone), workdays_of(part, rows)
    switch, halted = part.get("only_if"), None
    if switch and not rows_of(switch, rows).get("on"):
        halted = f"the Variable {switch['name']!r} is not true"
    lateness = part["grace"], part["missed"] == "all"
    return Part(
        nominal, zone, *lateness, rule.get("source"), rule.get("at", 0), stages, workdays, blackouts, halted
    )


def _build_stages(
    part: Json, rows: Json, nominal: Moments, blackouts: list[BlackoutTimes], zone: tzinfo
) -> list[Stage]:
    stages: list[Stage] = []
    endless = part["rule"]["kind"] != "listed"
    # A market's sessions do not count here, because an offset may put a run on any day.
    node = part.get("calendar") or part["rule"].get("days")
    days = LocalDays(build_workdays(node, rows), zone) if node and (blackouts or "calendar" in part) else None
    if days and "calendar" in part:
        roll = part["roll"]
        stages.append(OnWorkdays(nominal, days, endless) if roll == "skip" else Rolled(nominal, days, roll))
    if blackouts:
        leave_days_off = days.leave_days_off if days else None
        stages.append(
            OutsideBlackouts(stages[-1] if stages else nominal, blackouts, zone, leave_days_off, endless)
        )
    return stages


def _build_intervals(payload: Json, parts: list[Part]) -> Intervals:
    interval = payload["interval"]
    if isinstance(interval, int):
        return Trailing(interval)
    if interval == "period":
        return Periods(_period_starts(payload["parts"][0]["rule"], parts[0].zone), parts[0])
    # While all is halted, a manual run still gets the interval that it would have had.
    running = [part for part in parts if not part.halted] or parts
    return SincePrevious(merge([part.planned for part in running]))
