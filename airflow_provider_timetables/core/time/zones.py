"""Local time: the one place where a wall clock's reading becomes an instant."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import cast
from zoneinfo import ZoneInfo, available_timezones

from ...errors import InvalidValue
from ..frozen import Plain
from .instants import (
    DAY,
    EARLIEST,
    LATEST,
    SECOND,
    Day,
    Instant,
    Span,
    Wall,
    day_of,
    from_timedelta,
    to_datetime,
    to_naive,
    wall_on,
)
from .moments import FORWARD, Moments

_NO_OFFSET = timedelta()
_OFFSET = re.compile(r"([+-])([01]\d|2[0-3]):([0-5]\d)")


@lru_cache(maxsize=256)
def get_zone(name: str) -> tzinfo:
    """The zone of a name that `zone_name` gave."""
    if name == "UTC":
        return timezone.utc
    if match := _OFFSET.fullmatch(name):
        return timezone(int(match[1] + "1") * timedelta(hours=int(match[2]), minutes=int(match[3])))
    return ZoneInfo(name)


def zone_name(zone: object) -> str:
    """The name to store for a zone: "Europe/Paris", or "+02:00" for a fixed offset."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or zone
    if isinstance(name, tzinfo) and (offset := name.utcoffset(None)) is not None:
        return timezone(offset).tzname(None).removeprefix("UTC") or "UTC"
    if not isinstance(name, str):
        raise InvalidValue(f"timezone={zone!r} has no IANA name. Give one, such as 'Europe/Paris'.")
    try:
        get_zone(name)
    except (KeyError, ValueError, OSError):
        return _respell(name)
    return name


def parse_zone(value: object) -> tzinfo:
    return get_zone(zone_name(value))


def _respell(name: str) -> str:
    known = {zone.lower(): zone for zone in available_timezones()}
    wanted = name.strip().lower()
    if wanted in known:
        return known[wanted]
    from difflib import get_close_matches

    close = [key for key in known if key.endswith(f"/{wanted}")] or get_close_matches(wanted, known)
    choices = ", ".join(repr(known[key]) for key in close) or "'Europe/Paris', 'UTC'"
    raise InvalidValue(f"timezone={name!r} is not a known time zone. Use an IANA name, such as {choices}.")


def to_local(instant: Instant, zone: tzinfo) -> datetime:
    return to_datetime(instant).astimezone(zone)


# The parts of a table of rules ask about the same few instants in each zone.
@lru_cache(maxsize=512)
def offset_at(instant: Instant, zone: tzinfo) -> int:
    return from_timedelta(datetime.fromtimestamp(instant // SECOND, zone).utcoffset() or _NO_OFFSET)


def to_wall(instant: Instant, zone: tzinfo) -> Wall:
    return Wall(instant + offset_at(instant, zone))


def local_day(instant: Instant, zone: tzinfo) -> Day:
    return day_of(to_wall(instant, zone))


@lru_cache(maxsize=512)
def to_instant(wall: Wall, zone: tzinfo) -> Instant:
    """A time that does not exist moves forward by the gap; one that happens twice means the first."""
    # Both follow from fold=0, which takes the offset from before the clock change.
    return Instant(wall - from_timedelta(zone.utcoffset(to_naive(wall)) or _NO_OFFSET))


def day_span(day: Day, zone: tzinfo) -> Span:
    """The first and the last instant of a local day."""
    return Span(to_instant(wall_on(day), zone), to_instant(wall_on(day + 1), zone) - 1)


class Localized(Moments[Instant], Plain):
    """The instants at which a zone's clocks show the given wall times."""

    walls: Moments[Wall]
    zone: tzinfo

    def seek(self, start: Instant, direction: int = FORWARD) -> Instant | None:
        # Around a clock change wall order is not UTC order, so the search looks a little to both sides.
        start = min(max(start, EARLIEST - 2 * DAY), LATEST + 2 * DAY)
        best: Instant | None = None
        stop = None
        wall = self.walls.seek(self._outermost_wall(start, -direction), direction)
        while wall is not None and EARLIEST <= wall <= LATEST:
            moment = to_instant(wall, self.zone)
            if (moment - start) * direction >= 0 and (best is None or (best - moment) * direction > 0):
                best, stop = moment, self._outermost_wall(moment, direction)
            if stop is not None and (wall - stop) * direction >= 0:
                break
            wall = self.walls.seek(wall + direction, direction)
        return best

    def _outermost_wall(self, instant: Instant, direction: int) -> Wall:
        """How far in that direction a wall time can lie and still fall on this side of `instant`."""
        now, before = offset_at(instant, self.zone), offset_at(instant - DAY, self.zone)
        return Wall(instant + (now if (now > before) == (direction == FORWARD) else before))


def localize(walls: Moments[Wall], zone: tzinfo) -> Moments[Instant]:
    return cast("Moments[Instant]", walls) if zone is timezone.utc else Localized(walls, zone)
