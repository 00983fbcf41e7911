"""The same times of day, on some or all days of the week."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, NamedTuple

from ..time.instants import DAY, EARLIEST, LATEST, Wall, weekday
from ..time.moments import FORWARD, Clipped, Moments, merge
from ..time.stamps import Stamp, TimeOfDay
from ..time.values import Weekdays
from ..time.zones import get_zone, localize


@dataclass(frozen=True)
class Daily(Moments):
    """Wall times. `times` are sorted microseconds since midnight."""

    times: Sequence[int]
    days: Weekdays

    def seek(self, start: Wall, direction: int = FORWARD) -> Wall | None:
        first_day = start // DAY
        for day in range(first_day, first_day + 8 * direction, direction):
            if self.days >> weekday(day) & 1:
                time = start - day * DAY
                at = (
                    bisect_left(self.times, time)
                    if direction == FORWARD
                    else bisect_right(self.times, time) - 1
                )
                if 0 <= at < len(self.times):
                    return day * DAY + self.times[at]
        return None


class DailyTime(NamedTuple):
    time: TimeOfDay
    days: Weekdays
    valid_from: Stamp | None = None
    valid_until: Stamp | None = None


def pack_times(entries: Iterable[DailyTime]) -> dict[str, Any]:
    """The stored form: the times, grouped by what else they have in common."""
    groups: dict[tuple[Any, ...], set[int]] = {}
    for time, days, first, last in entries:
        groups.setdefault((days, time.zone, first, last), set()).add(time.since_midnight)
    packed = []
    for key in sorted(groups, key=repr):
        days, zone, first, last = key
        optional = {"zone": zone, "from": first and list(first), "until": last and list(last)}
        packed.append({"times": sorted(groups[key]), "days": days} | {k: v for k, v in optional.items() if v})
    return {"groups": packed}


def daily_moments(rows: Mapping[str, Any], zone: tzinfo) -> Moments:
    return merge([_group_moments(group, zone) for group in rows.get("groups", ())])


def _group_moments(group: Mapping[str, Any], zone: tzinfo) -> Moments:
    zone = get_zone(group["zone"]) if "zone" in group else zone
    first = Stamp(*group["from"]).instant(zone) if "from" in group else EARLIEST
    # A date as the end includes the whole of that day.
    last = Stamp(*group["until"]).instant(zone, at=DAY - 1) if "until" in group else LATEST
    times = localize(Daily(group["times"], group["days"]), zone)
    return Clipped(times, max(first, EARLIEST), min(last, LATEST))
