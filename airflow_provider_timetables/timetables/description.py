"""What Airflow's UI says about a timetable. The same rows always give the same words."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.frozen import SourceRows
from ..core.planning.spec import PartSpec
from ..core.time.english import cut
from ..core.time.instants import LAST_DAY, to_date
from .definition import ZONE, Definition

# Airflow's column holds 1,000, asset-or-time adds some words, and more would fail the whole parse.
DESCRIPTION_CHARACTERS = 960
SUMMARY_CHARACTERS = 80


def _calendar_end(part: PartSpec, rows: SourceRows) -> str | None:
    workdays = part.workdays(rows)
    if workdays is None or not workdays.first <= workdays.last < LAST_DAY:
        return None
    return f"calendar ends {to_date(workdays.last)}"


def summarize(definition: Definition) -> str:
    """Depends on neither DAG nor rows, because Airflow 2 checks that it never changes."""
    text = definition.description or "; ".join(part.phrase for part in definition.parts if part.phrase)
    return cut(text.replace(f" ({ZONE})", "").replace(f" {ZONE}", ""), SUMMARY_CHARACTERS)


def describe(definition: Definition, zones: Sequence[str], rows: SourceRows) -> str:
    phrases = (part.phrase.replace(ZONE, zone) for part, zone in zip(definition.parts, zones, strict=True))
    text = definition.description or "; also ".join(filter(None, phrases))
    notes = [source.note(rows[key]) for key, source in definition.sources.items() if key in rows]
    notes += [f"after {one.dag_id}" for one in definition.for_the_dag.after or ()]
    notes += [_calendar_end(part.spec, rows) for part in definition.parts]
    tail = "".join(f"; {note}" for note in dict.fromkeys(notes) if note)
    # The zones and the notes matter most, so a long text gives way to them.
    text = cut(text, DESCRIPTION_CHARACTERS * 2 // 3)
    if unsaid := [zone for zone in dict.fromkeys(zones) if zone not in text]:
        text += f" ({', '.join(unsaid)})"
    return cut(text + tail, DESCRIPTION_CHARACTERS)
