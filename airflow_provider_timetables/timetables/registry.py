"""Sources as a serialized timetable names them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..calendars.callables import HolidayCallable
from ..calendars.countries import CountryDays
from ..calendars.markets import MarketSessions
from ..calendars.tables import BlackoutTable, HolidayTable
from ..sources.events import EventTable
from ..sources.source import Source, SourceOptions
from ..sources.times import DailyTimeTable
from ..sources.variables import VariableSwitch

_SOURCES: tuple[type[Source], ...] = (
    EventTable,
    DailyTimeTable,
    HolidayTable,
    BlackoutTable,
    HolidayCallable,
    CountryDays,
    MarketSessions,
    VariableSwitch,
)
_KINDS = {source.kind: source for source in _SOURCES}


def sources_of(payload: Mapping[str, Any]) -> dict[str, Source]:
    return {
        key: _KINDS[spec["kind"]](
            spec["what"], **{name: spec[name] for name in SourceOptions.__annotations__}
        )
        for key, spec in payload["sources"].items()
    }
