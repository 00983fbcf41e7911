"""What Airflow's UI says about a timetable. The same rows always give the same words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..core.calendars.workdays import LAST_DAY
from ..core.planning.payload import workdays_of
from ..core.time.instants import to_date
from .definition import ZONE, Definition

# Airflow's column holds 1,000, asset-or-time adds some words, and more would fail the whole parse.
DESCRIPTION_CHARACTERS = 960
SUMMARY_CHARACTERS = 80


def _shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def _calendar_end(part: Mapping[str, Any], rows: Mapping[str, Any]) -> str | None:
    workdays = workdays_of(part, rows)
    if workdays is None or not workdays.first <= workdays.last < LAST_DAY:
        return None
    return f"calendar ends {to_date(workdays.last)}"


def summarize(definition: Definition) -> str:
    """Depends on neither DAG nor rows, because Airflow 2 checks that it never changes."""
    text = definition.description or "; ".join(part.phrase for part in definition.parts if part.phrase)
    return _shorten(text.replace(f" ({ZONE})", "").replace(f" {ZONE}", ""), SUMMARY_CHARACTERS)


def describe(definition: Definition, dag_zone: str, rows: Mapping[str, Any]) -> str:
    zones = [part.zone or dag_zone for part in definition.parts]
    phrases = (part.phrase.replace(ZONE, zone) for part, zone in zip(definition.parts, zones, strict=True))
    text = definition.description or "; also ".join(filter(None, phrases))
    notes = [source.note(rows[key]) for key, source in definition.sources.items() if key in rows]
    notes += [_calendar_end(part.stored, rows) for part in definition.parts]
    tail = "".join(f"; {note}" for note in dict.fromkeys(notes) if note)
    # The zones and the notes matter most, so a long text gives way to them.
    text = _shorten(text, DESCRIPTION_CHARACTERS * 2 // 3)
    if unsaid := [zone for zone in dict.fromkeys(zones) if zone not in text]:
        text += f" ({', '.join(unsaid)})"
    return _shorten(text + tail, DESCRIPTION_CHARACTERS)
