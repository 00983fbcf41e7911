"""Times and days in plain English, for descriptions and explanations."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import tzinfo

from .instants import HOUR, MINUTE, SECOND, Instant, Wall, to_date, to_naive
from .stamps import Stamp
from .values import EVERY_DAY, WEEKDAY_NAMES, Weekdays
from .zones import to_wall


def wall_time(wall: Wall) -> str:
    """As in "2027-04-05 08:07", with seconds only where there are some."""
    value = to_naive(wall)
    return value.isoformat(" ", "auto" if value.second or value.microsecond else "minutes")


def stamp(value: Stamp) -> str:
    return wall_time(Wall(value.value)) + (" UTC" if value.kind == "exact" else "")


def day_or_stamp(value: Stamp) -> str:
    return str(to_date(value.day)) if value.kind == "day" else stamp(value)


def local_time(instant: Instant, zone: tzinfo) -> str:
    return wall_time(to_wall(instant, zone))


def zoned_time(instant: Instant, zone: tzinfo) -> str:
    """For a reason, which is read far from any heading that names the zone."""
    return f"{local_time(Instant(instant - instant % SECOND), zone)} {zone}"


def time_of_day(since_midnight: int) -> str:
    return wall_time(Wall(since_midnight)).partition(" ")[2]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ordinal(nth: int) -> str:
    """As in "3rd", and for a negative number "last" or "2nd to last"."""
    if nth < 0:
        return "last" if nth == -1 else f"{ordinal(-nth)} to last"
    suffix = "th" if nth % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(nth % 10, "th")
    return f"{nth}{suffix}"


def duration(length: int) -> str:
    """As in "1 hour 30 minutes"."""
    hours, minutes, seconds = length // HOUR, length % HOUR // MINUTE, length % MINUTE / SECOND
    amounts = {"hour": hours, "minute": minutes, "second": seconds}
    return " ".join(f"{amount:g} {unit}{'s' * (amount != 1)}" for unit, amount in amounts.items() if amount)


def listing(items: Sequence[str], most: int = 8) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def weekdays(days: Weekdays) -> str:
    if days == EVERY_DAY:
        return "every day"
    numbers = [number for number in range(7) if days >> number & 1]
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"{WEEKDAY_NAMES[numbers[0]]} to {WEEKDAY_NAMES[numbers[-1]]}"
    return "on " + listing([f"{WEEKDAY_NAMES[number]}s" for number in numbers])


def short_duration(length: int) -> str:
    """As in "90 s", "5 min" or "2.5 h"."""
    units = (("h", HOUR), ("min", MINUTE))
    unit, size = next((pair for pair in units if length >= 2 * pair[1] or length == pair[1]), ("s", SECOND))
    return f"{round(length / size, 1):g} {unit}"
