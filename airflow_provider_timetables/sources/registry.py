"""Sources as a serialized timetable names them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .events import EventTable
from .source import Source, SourceOptions
from .times import DailyTimeTable

_KINDS: dict[str, type[Source]] = {source.kind: source for source in (EventTable, DailyTimeTable)}


def sources_of(payload: Mapping[str, Any]) -> dict[str, Source]:
    return {
        key: _KINDS[spec["kind"]](
            spec["what"], **{name: spec[name] for name in SourceOptions.__annotations__}
        )
        for key, spec in payload["sources"].items()
    }
