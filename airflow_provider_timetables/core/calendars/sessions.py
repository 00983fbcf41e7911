"""When a market opens and closes.

Besides its days, a market's rows have "zone", "hours" (pairs of opening and closing wall time, from the
session's midnight) and "changes", the packed days from which each pair holds.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..time.instants import DAY, Day, Wall
from ..time.moments import BACKWARD, FORWARD, Merged, Moments, Shifted
from ..time.packed import Packed, pack
from ..time.zones import get_zone, localize
from .workdays import Published, Workdays


def pack_hours(sessions: Mapping[Day, tuple[int, int]]) -> dict[str, Any]:
    hours = sorted(set(sessions.values()))
    changes, current = [], None
    for day, pair in sorted(sessions.items()):
        if pair != current:
            changes.append(day * len(hours) + hours.index(pair))
            current = pair
    return {"hours": [list(pair) for pair in hours], "changes": pack(changes)}


@dataclass(frozen=True)
class SessionTimes(Moments):
    """The wall time of each session's opening (`side` 0) or closing (1)."""

    sessions: Workdays
    rows: Mapping[str, Any]
    side: int

    def seek(self, start: Wall, direction: int = FORWARD) -> Wall | None:
        # A session may open on its eve, or close after midnight.
        day = self.sessions.seek(start // DAY - direction, direction)
        while day is not None:
            if ((wall := self._bell(day)) - start) * direction >= 0:
                return wall
            day = self.sessions.seek(day + direction, direction)
        return None

    def _bell(self, day: Day) -> Wall:
        hours = self.rows["hours"]
        change = Packed(self.rows["changes"]).seek((day + 1) * len(hours) - 1, BACKWARD)
        assert change is not None
        return day * DAY + hours[change % len(hours)][self.side]


def market_moments(rule: Mapping[str, Any], rows: Mapping[str, Any]) -> Moments:
    market = rows.get(rule["sessions"]["source"])
    if market is None:
        return Merged()
    bells = SessionTimes(Published(rule["sessions"], market), market, int(rule["bell"] == "close"))
    return Shifted(localize(bells, get_zone(market["zone"])), rule["offset"])
