"""A stored timetable with fresh rows put in."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from ..core.frozen import Rows
from ..core.rules.listed import EventRows
from ..core.time.instants import Instant, Span
from ..snapshots.snapshot import Snapshot

FreshRows = Mapping[str, tuple[Rows, Span]]
"""By source key: the rows, and the stretch of time that was asked for."""


class FreshSchedule:
    def __init__(self, stored: Snapshot, fresh: FreshRows) -> None:
        self.fresh = fresh
        self._stored = stored.schedule
        rows = {key: seen for key, (seen, _) in fresh.items()}
        events = {key for key in fresh if isinstance(rows[key], EventRows)}
        for key in events:
            rows[key] = replace(stored.rows.get(key, EventRows()), newer=(fresh[key][1], rows[key]))
        self.schedule = stored.with_rows(rows).schedule
        windows = [window for _, window in fresh.values()]
        self.window = Span(max(first for first, _ in windows), min(last for _, last in windows))
        """The stretch of time for which the schedule is known to be right."""

        self.changed = {key for key in fresh.keys() - events if rows[key] != stored.rows.get(key)}
        """The sources whose stored rows are out of date."""
        self.rules_changed = bool(self.changed)
        """Whether times, holidays or blackouts are among them."""
        for old, new in zip(self._stored.parts, self.schedule.parts, strict=True):
            if new.source in events:
                window = fresh[new.source][1]
                if list(old.nominal.between(*window)) != list(new.nominal.between(*window)):
                    self.changed.add(new.source)

    def withdraws_a_run(self, first: Instant, last: Instant) -> bool:
        """Whether the stored copy would start a run that the tables no longer ask for."""
        return any(due not in self.schedule.moments for due in self._stored.moments.between(first, last))
