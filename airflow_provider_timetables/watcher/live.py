"""A stored timetable with fresh rows put in."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..core.planning.payload import build_schedule
from ..core.planning.schedule import Schedule
from ..core.rules.listed import with_window
from ..core.time.instants import Instant
from ..sources.events import EventTable
from ..sources.source import Rows
from ..sources.table import Window

FreshRows = Mapping[str, tuple[Rows, Window]]
"""By source key: the rows, and the stretch of time that was asked for."""


class Live:
    def __init__(self, payload: Mapping[str, Any], stored: Schedule, fresh: FreshRows) -> None:
        self.fresh = fresh
        self._stored = stored
        rows = dict(payload["rows"])
        events = {key for key in fresh if payload["sources"][key]["kind"] == EventTable.kind}
        for key, (seen, window) in fresh.items():
            rows[key] = with_window(rows.get(key, {}), window, seen) if key in events else seen
        self.schedule = build_schedule({**payload, "rows": rows})
        windows = [window for _, window in fresh.values()]
        self.window: Window = max(first for first, _ in windows), min(last for _, last in windows)
        """The stretch of time for which the schedule is known to be right."""

        self.changed = {key for key in fresh.keys() - events if rows[key] != payload["rows"].get(key)}
        """The sources whose stored rows are out of date."""
        self.rules_changed = bool(self.changed)
        """Whether times, holidays or blackouts are among them."""
        for old, new in zip(stored.parts, self.schedule.parts, strict=True):
            if new.source in events:
                window = fresh[new.source][1]
                if list(old.nominal.between(*window)) != list(new.nominal.between(*window)):
                    self.changed.add(new.source)

    def withdraws_a_run(self, first: Instant, last: Instant) -> bool:
        """Whether the stored copy would start a run that the tables no longer ask for."""
        return any(due not in self.schedule.moments for due in self._stored.moments.between(first, last))
