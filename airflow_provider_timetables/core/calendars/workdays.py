"""Which days are working days. A day that a calendar does not know is never one.

Days are stored as {"off": packed days with names, "names": [...], "working": packed days}. A library's
also have "weekend", "rest" (the weekend days of years that had another weekend), and three bounds: it knows
every holiday from "first" to "last", and some of them on to "limit".
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

from ..time.instants import DAY, EARLIEST, LATEST, Day, from_date, to_date, weekday
from ..time.moments import BACKWARD, FORWARD, Moments
from ..time.packed import Packed, pack
from ..time.values import WEEKDAY_NAMES, Weekdays

FIRST_DAY, LAST_DAY = EARLIEST // DAY, LATEST // DAY
SATURDAY_AND_SUNDAY: Weekdays = 0b1100000
# A calendar with no working day for this long is taken to have none, so that every search ends.
LONGEST_CLOSURE_DAYS = 3660

Json = Mapping[str, Any]


def pack_days(off: Mapping[Day, str], working: Iterable[Day] = ()) -> dict[str, Any]:
    """`off` gives each holiday's name, which may be empty."""
    names = sorted(set(off.values()))
    numbers = {name: number for number, name in enumerate(names)}
    coded = (day * len(names) + numbers[name] for day, name in off.items())
    return {"off": pack(coded), "names": names, "working": pack(working)}


def _holiday(rows: Json, day: Day) -> str | None:
    names = rows["names"]
    code = Packed(rows["off"]).seek(day * len(names)) if names else None
    return None if code is None or code // len(names) != day else names[code % len(names)]


def _listed(blocks: Sequence[str], day: Day) -> bool:
    return bool(blocks) and day in Packed(blocks)


def _weekend(day: Day) -> str:
    return f"the weekend ({WEEKDAY_NAMES[weekday(day)]})"


class Workdays(Moments):
    """A set of days, where other `Moments` are sets of instants."""

    first: Day = FIRST_DAY
    last: Day = LAST_DAY
    weekend: Weekdays

    @abstractmethod
    def closed(self, day: Day) -> str | None:
        """Why a day that the calendar knows is a day off."""

    def is_weekend(self, day: Day) -> bool:
        return bool(self.weekend >> weekday(day) & 1)

    def knows(self, day: Day) -> bool:
        return self.first <= day <= self.last

    def day_off(self, day: Day) -> str | None:
        if self.first > self.last:
            return "outside the calendar, which knows no days"
        if day > self.last:
            return f"past the calendar's end on {to_date(self.last)}"
        if day < self.first:
            return f"before the calendar's start on {to_date(self.first)}"
        return self.closed(day)

    def seek(self, start: Day, direction: int = FORWARD) -> Day | None:
        start = max(start, self.first) if direction == FORWARD else min(start, self.last)
        for day in range(start, start + LONGEST_CLOSURE_DAYS * direction, direction):
            if not self.first <= day <= self.last:
                break
            if self.closed(day) is None:
                return day
        return None

    @property
    def week_start(self) -> int:
        """The weekday after the weekend, or Monday."""
        after = (day for day in range(7) if self.weekend >> (day - 1) % 7 & 1 and not self.weekend >> day & 1)
        return next(after, 0)


class Week(Workdays):
    def __init__(self, weekend: Weekdays) -> None:
        self.weekend = weekend

    def closed(self, day: Day) -> str | None:
        return _weekend(day) if self.is_weekend(day) else None


class Unread(Week):
    """Stands for a calendar whose rows are absent, as in a task's parse."""

    first, last = LAST_DAY, FIRST_DAY


class Published(Workdays):
    """A country's or a market's days. The node may replace their "weekend", and their end with "until"."""

    def __init__(self, node: Json, rows: Json) -> None:
        self.rows, self.name, weekend = rows, node["name"], node.get("weekend")
        self.first, self.last = rows["first"], min(node.get("until", rows["last"]), rows["limit"])
        self.weekend = rows["weekend"] if weekend is None else weekend
        self.working: Sequence[str] = rows["working"] if weekend is None else ()
        self.rest: Sequence[str] = rows["rest"] if weekend is None else ()

    def closed(self, day: Day) -> str | None:
        if _listed(self.working, day):
            return None
        if (holiday := _holiday(self.rows, day)) is not None:
            return f"{holiday or 'a holiday'} ({self.name})"
        return _weekend(day) if self.is_weekend(day) or _listed(self.rest, day) else None


class Amended(Workdays):
    """A calendar with a company's own days on top. `until="listed"` ends it with their last year."""

    def __init__(self, base: Workdays, own: Sequence[tuple[str, Json]], until: Day | str) -> None:
        self.base, self.own = base, own
        self.first, self.weekend = base.first, base.weekend
        self.last = min(base.last, until if isinstance(until, int) else self._end_of_last_year())
        for _, rows in own:
            self.first = max(self.first, rows.get("first", FIRST_DAY))
            self.last = min(self.last, rows.get("last", LAST_DAY))

    def _end_of_last_year(self) -> Day:
        days = [
            code // len(rows["names"])
            for _, rows in self.own
            if (code := Packed(rows["off"]).seek(LATEST, BACKWARD)) is not None
        ]
        days += [rows["last"] for _, rows in self.own if "last" in rows]
        return from_date(date(to_date(max(days)).year, 12, 31)) if days else LAST_DAY

    def closed(self, day: Day) -> str | None:
        if any(_listed(rows["working"], day) for _, rows in self.own):
            return None
        for name, rows in self.own:
            if (holiday := _holiday(rows, day)) is not None:
                return f"{holiday or 'a holiday'} ({name})"
        return self.base.closed(day)


class Joint(Workdays):
    """Working days in all of the members, or in any of them."""

    def __init__(self, members: Sequence[Workdays], in_all: bool) -> None:
        self.members, self.in_all = members, in_all
        self.first = max(member.first for member in members)
        self.last = min(member.last for member in members)
        self.weekend = members[0].weekend

    def closed(self, day: Day) -> str | None:
        reasons = [reason for member in self.members if (reason := member.closed(day))]
        is_off = bool(reasons) if self.in_all else len(reasons) == len(self.members)
        return " and ".join(dict.fromkeys(reasons)) if is_off else None


def build_workdays(node: Json, rows: Json) -> Workdays:
    kind = node["kind"]
    if kind == "week":
        return Week(node["weekend"])
    if kind in ("all", "any"):
        return Joint([build_workdays(member, rows) for member in node["of"]], kind == "all")
    if any("source" in layer and layer["source"] not in rows for layer in node.get("own", [node])):
        return Unread(SATURDAY_AND_SUNDAY)
    if kind == "published":
        return Published(node, rows[node["source"]])
    own = [(layer["name"], rows[layer["source"]] if "source" in layer else layer) for layer in node["own"]]
    return Amended(build_workdays(node["base"], rows), own, node["until"])
