"""Telling that a moment has had its run, though a holiday or blackout has moved it since.

A run records only its time. So each rule needs that time to be forbidden now: a run at an allowed time may
be that of a deleted row or an earlier DAG file, and mistaking it would lose a run.
"""

from __future__ import annotations

from ..rules.business import NthWorkdays
from ..rules.rule import OnDays
from ..time.instants import DAY, Day, Instant, wall_on
from ..time.walls import wall_of, walls_of
from ..time.zones import local_day, to_instant, to_wall
from .part import Part


def was_postponed(part: Part, ran: Instant, due: Instant) -> bool:
    """Whether a roll or a deferral now takes the run at `ran` to `due`, with no newer moment joining it."""
    postponed = part.place(ran).due if part.displaces else None
    if postponed is None or postponed < due:
        return False
    origin = part.moved_from(due)
    return origin is not None and origin <= ran


def was_recounted(part: Part, ran: Instant, due: Instant) -> bool:
    """Whether `due` is on an nth day only because the day on which it ran, by `ran`, is a holiday now."""
    if part.workdays is None or not part.day_off(day := local_day(ran, part.zone)):
        return False
    # A run at another time of day was another schedule's.
    is_own = ran in places_on_holidays(part, _at_time_of(ran, due, part))
    places = places_on_holidays(part, due) if is_own else []
    return any(place <= ran and local_day(place, part.zone) == day for place in places)


def places_on_holidays(part: Part, due: Instant) -> list[Instant]:
    """Where a moment on an nth business day would be if one of the holidays next to it were a working day."""
    walls = walls_of(part.nominal, part.zone)
    if not (isinstance(walls, OnDays) and isinstance(walls.days, NthWorkdays) and due in part.nominal):
        return []
    day, time = divmod(wall_of(due, walls, part.zone), DAY)
    return [to_instant(wall_on(holiday, time), part.zone) for holiday in walls.days.holidays_passed(Day(day))]


def _at_time_of(time: Instant, day: Instant, part: Part) -> Instant:
    return to_instant(wall_on(local_day(day, part.zone), to_wall(time, part.zone) % DAY), part.zone)
