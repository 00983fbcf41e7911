from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import date, tzinfo
from typing import TYPE_CHECKING, Any

from ..core.calendars.specs import BlackoutSpec, WeeklyTimes
from ..core.calendars.windows import pack_windows
from ..core.time import english
from ..core.time.instants import DAY
from ..core.time.stamps import parse_local_time
from ..core.time.values import EVERY_DAY, parse_choice, parse_weekdays
from ..core.time.zones import zone_name
from ..errors import InvalidValue
from ..sources.source import Source, SourceOptions
from .tables import BlackoutTable, parse_window

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Blackout:
    """A time in which no run is scheduled. Its start is included and its end is not.

    :param times: as in "12:00-14:00" or "22:00-02:00". Left out, the whole day.
    :param days: the weekdays on which it starts. Left out, every day.
    :param then: "skip" drops the runs inside; "defer" gives one run at the end.
    :param timezone: for times that carry none. Left out, the timetable's.
    """

    def __init__(
        self,
        times: str | None = None,
        *,
        days: str | Iterable[str] | None = None,
        then: str = "skip",
        timezone: str | tzinfo | None = None,
    ) -> None:
        if times is None and days is None:
            raise InvalidValue("Blackout() names no time. Give times, as in '12:00-14:00', days=, or both.")
        start, length = (0, DAY) if times is None else _hours(times)
        weekdays = EVERY_DAY if days is None else parse_weekdays(days)
        hours = f"{english.time_of_day(start)}-{english.time_of_day((start + length) % DAY)}"
        name = f"{'all day' if length == DAY else hours} {english.weekdays(weekdays)}"
        self._set(name, then, timezone, weekly=WeeklyTimes(start, length, weekdays))

    @classmethod
    def between(
        cls, start: str | date, end: str | date, *, then: str = "skip", timezone: str | tzinfo | None = None
    ) -> Blackout:
        """One stretch of time. A date alone means its midnight, and "infinity" means no end."""
        window = parse_window(start, end)
        first, last = (english.stamp(stamp) if stamp.finite else None for stamp in window)
        name = " ".join(filter(None, [first and f"from {first}", last and f"until {last}"])) or "at all times"
        blackout = cls.__new__(cls)
        blackout._set(name, then, timezone, listed=pack_windows([window]))
        return blackout

    @classmethod
    def from_table(
        cls,
        conn_id: str,
        table: str = "timetable_blackouts",
        *,
        starts_at: str = "starts_at",
        ends_at: str = "ends_at",
        where: Mapping[str, Any] | None = None,
        sql: str | None = None,
        then: str = "skip",
        timezone: str | tzinfo | None = None,
        **options: Unpack[SourceOptions],
    ) -> Blackout:
        """One stretch of time for each row. `starts_at` and `ends_at` name the columns."""
        columns = {"starts_at": starts_at, "ends_at": ends_at}
        source = BlackoutTable.define(conn_id, table, columns=columns, where=where, sql=sql, options=options)
        blackout = cls.__new__(cls)
        blackout._set(f"listed in {source.name}", then, timezone, source=source.key)
        blackout.sources = (source,)
        return blackout

    def _set(self, name: str, then: str, timezone: object, **times: Any) -> None:
        zone = None if timezone is None else zone_name(timezone)
        self.name = f"{name} ({zone})" if zone else name
        self.then = parse_choice("then", then, ("skip", "defer"))
        self.spec = BlackoutSpec(self.name, self.then == "defer", zone, **times)
        self.sources: tuple[Source, ...] = ()

    def __repr__(self) -> str:
        return f"<Blackout: {self.name}, then {self.then}>"


def _hours(times: object) -> tuple[int, int]:
    """The start, and the length."""
    ends = re.split(r"\s*(?:-|\u2013|\bto\b)\s*", times.strip()) if isinstance(times, str) else []
    if len(ends) != 2:
        raise InvalidValue(
            f"times={times!r} is not a stretch of the day. Write it as '12:00-14:00', "
            "or use Blackout.between(start, end) for dates."
        )
    start = parse_local_time(ends[0])
    end = DAY if ends[1] in ("24:00", "24:00:00") else parse_local_time(ends[1])
    if start == end:
        raise InvalidValue(f"times={times!r} could be no time or all day. Write all day as '00:00-24:00'.")
    return start, end - start if end > start else end + DAY - start
