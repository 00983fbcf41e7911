"""The options that drop or move any timetable's runs: calendar, roll, blackouts and only_if_variable."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..calendars.blackout import Blackout
from ..calendars.business import require_calendar
from ..core.calendars.rolls import ROLLS
from ..core.time import english
from ..core.time.values import one_or_many, parse_choice
from ..errors import InvalidValue
from ..sources.source import Source
from ..sources.variables import VariableSwitch

_ROLL_PHRASES = {
    "skip": "on business days only",
    "following": "or the following business day",
    "preceding": "or the preceding business day",
    "modified_following": "or the following business day within the month, else the preceding",
}


class Restrictions(NamedTuple):
    stored: dict[str, Any]
    phrase: str
    sources: list[Source]


def parse_restrictions(given: Mapping[str, Any]) -> Restrictions:
    stored: dict[str, Any] = {}
    phrases: list[str] = []
    sources: list[Source] = []
    roll = parse_choice("roll", given.get("roll", "skip"), ROLLS)
    if "calendar" in given:
        calendar = require_calendar(given["calendar"])
        stored |= {"calendar": calendar.node, "roll": roll}
        phrases.append(f"{_ROLL_PHRASES[roll]} ({calendar.name})")
        sources += calendar.sources
    elif roll != "skip":
        raise InvalidValue(
            f"roll={roll!r} has no days off to roll from. Give calendar= too: "
            "BusinessCalendar() is Monday to Friday."
        )
    if blackouts := _blackouts(given.get("blackouts", ())):
        stored["blackouts"] = [blackout.node for blackout in blackouts]
        for then, lead in (("skip", "except in"), ("defer", "deferred past")):
            if names := [blackout.name for blackout in blackouts if blackout.then == then]:
                phrases.append(f"{lead} blackouts {english.listing(names, most=4)}")
        sources += [source for blackout in blackouts for source in blackout.sources]
    if "only_if_variable" in given:
        switch = VariableSwitch.define(given["only_if_variable"])
        stored["only_if"] = {"source": switch.key, "name": switch.what["key"]}
        phrases.append(f"while {switch.label} is true")
        sources.append(switch)
    return Restrictions(stored, "".join(f", {phrase}" for phrase in phrases), sources)


def _blackouts(value: object) -> list[Blackout]:
    blackouts = list(one_or_many(value))
    for blackout in blackouts:
        if not isinstance(blackout, Blackout):
            raise InvalidValue(
                f"blackouts= holds {blackout!r}, which is not a Blackout. "
                "Give a list such as [Blackout('12:00-14:00')]."
            )
    # A set of them has no order of its own, and the same blackouts must give the same bytes.
    return sorted(blackouts, key=repr)
