"""Sources as a serialized timetable names them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .blackouts import BlackoutTable
from .callables import HolidayCallable
from .countries import CountryDays
from .events import EventTable
from .holidays import HolidayTable
from .markets import MarketSessions
from .source import Source, SourceOptions
from .times import DailyTimeTable
from .variables import VariableSwitch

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
