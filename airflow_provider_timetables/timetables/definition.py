"""A timetable as its author wrote it: checked, but not yet tied to a DAG or to any rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from typing import Any, TypedDict

from .. import settings
from ..core.values import parse_choice, parse_duration
from ..core.zones import zone_name
from ..errors import InvalidValue
from ..sources.source import Source, SourceOptions

ZONE = "{zone}"
"""Stands in a phrase for the zone's name, which may be known only once the DAG is."""


class Options(TypedDict, total=False):
    """The options of every timetable."""

    timezone: str | tzinfo | None
    grace: timedelta | float | None
    missed: str | None
    interval: str | timedelta | float | None
    description: str | None


class TableOptions(Options, SourceOptions, total=False):
    """The options of a timetable that reads a table."""


@dataclass(frozen=True)
class PartDefinition:
    stored: Mapping[str, Any]
    """The part as it is serialized, less its zone."""
    zone: str | None
    phrase: str
    sources: tuple[Source, ...]


@dataclass(frozen=True)
class Definition:
    parts: tuple[PartDefinition, ...]
    interval: Any
    description: str | None

    @property
    def sources(self) -> dict[str, Source]:
        return {source.key: source for part in self.parts for source in part.sources}


def take_source_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Splits a table-backed timetable's options into the source's and the timetable's."""
    _refuse_unknown(options, TableOptions.__annotations__)
    own = {name: value for name, value in options.items() if name not in SourceOptions.__annotations__}
    return {name: value for name, value in options.items() if name not in own}, own


def define(
    rule: Mapping[str, Any],
    phrase: str,
    options: Mapping[str, Any],
    *,
    sources: tuple[Source, ...] = (),
    missed: str = "all",
    interval: Any = 0,
) -> Definition:
    """`missed` and `interval` are this kind of timetable's defaults."""
    _refuse_unknown(options, Options.__annotations__)
    given = {name: value for name, value in options.items() if value is not None}
    if not isinstance(description := given.get("description", ""), str):
        raise InvalidValue(f"description={description!r} is not text. Give text, or leave it out.")
    stored = {
        "rule": rule,
        "grace": settings.duration("grace", given.get("grace")),
        "missed": parse_choice("missed", given.get("missed", missed), ("all", "latest")),
    }
    zone = zone_name(given["timezone"]) if "timezone" in given else None
    part = PartDefinition(stored, zone, phrase, sources)
    return Definition(
        (part,), _interval(given["interval"]) if "interval" in given else interval, description or None
    )


def _interval(value: object) -> int | str:
    if not isinstance(value, str):
        return parse_duration("interval", value)
    return 0 if parse_choice("interval", value, ("exact", "since_previous")) == "exact" else "since_previous"


def _refuse_unknown(options: Mapping[str, Any], valid: Mapping[str, Any]) -> None:
    if unknown := sorted(options.keys() - valid.keys()):
        raise InvalidValue(
            f"{unknown[0]}= is not an option of this timetable. Choose from {', '.join(valid)}."
        )
