"""A stretch of a schedule, moment by moment, and the words for it. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from ..core.outcomes.history import History
from ..core.outcomes.keys import conf_key
from ..core.outcomes.record import RAN, Outcome, Record, Status
from ..core.planning.occurrences import Occurrence
from ..core.planning.part import BlackoutPeriod, Part
from ..core.planning.schedule import Schedule
from ..core.rules.conf import UNKNOWN_CONF, RowDetail
from ..core.time.instants import Day, Instant, Span

_MOST_OUTCOMES = 1_000_000


class Entry(NamedTuple):
    """An occurrence, or several of one moment that fared alike."""

    at: Instant
    """The moment as it was written. The status has the time at which it really runs."""
    status: Status
    labels: tuple[str, ...] = ()
    """Those of its rows."""
    in_airflow: bool = False
    """Whether it has a run of its own that Airflow still has."""
    conf_key: str = ""


class Explanation(NamedTuple):
    """All that bears on one moment, or on one local day."""

    first: Instant
    last: Instant
    entries: list[Entry]
    more: bool
    """Whether there are more entries than were asked for."""
    days_off: list[str]
    blackouts: list[BlackoutPeriod]
    notes: list[str]
    """Sentences on the whole, such as a pause or a table that did not answer."""


def occurrences_in(
    schedule: Schedule, first: Instant, last: Instant, most: int
) -> tuple[list[Occurrence], bool]:
    """Those written for that stretch and those moved into it, and whether these are all."""
    found = list(islice(schedule.written_between(first, last), most + 1))
    if len(found) <= most and schedule.displaces:
        moved = (one for one in schedule.falling_due(first, last) if not first <= one.written <= last)
        found += islice(moved, most + 1 - len(found))
    return found[:most], len(found) <= most


def entries(history: History, occurrences: Iterable[Occurrence], span: Span, most: int) -> list[Entry]:
    """For these occurrences, and for up to `most` outcomes of that stretch that the schedule has lost."""
    recorded = {outcome.key: outcome for outcome in history.record.outcomes_between(*span, most)}
    found, listed = [], set()
    for one, status, outcome, *_ in history.findings(occurrences):
        # Otherwise it is another row's outcome, or that of a time which has since been edited.
        own = outcome if outcome and (outcome.written, outcome.status) == (one.written, status) else None
        if own and one.conf == UNKNOWN_CONF and own.key in recorded:
            continue
        if own:
            listed.add(own.key)
        if any(span.start <= at <= span.end for at in (one.written, own.at if own else one.at)):
            label = one.row.label if one.row else own and own.label
            in_airflow = status.state in RAN and not (own and own.cleaned)
            found.append(Entry(one.written, status, _labels(label), in_airflow, conf_key(one.conf)))
    for key, lost in recorded.items():
        if key not in listed:
            in_airflow = lost.state in RAN and not lost.cleaned
            found.append(Entry(lost.written, lost.status, _labels(lost.label), in_airflow, lost.conf_key))
    return _joined(found)


def _labels(label: str | None) -> tuple[str, ...]:
    return (label,) if label else ()


def runs_of_rows(record: Record, rows: Sequence[tuple[Instant, RowDetail]]) -> list[Outcome | None]:
    """For rows that ask for no run, and so have no occurrence: the run that each had before."""
    times = [at for at, _ in rows]
    past = record.outcomes_between(min(times), max(times), _MOST_OUTCOMES) if rows else ()
    ran = {
        (one.written, one.row_id, one.conf_key if one.row_id is None else None): one
        for one in past
        if one.state in RAN and one.from_row
    }
    return [ran.get((at, row.id, None)) or ran.get((at, None, conf_key(row.conf))) for at, row in rows]


def _joined(found: list[Entry]) -> list[Entry]:
    # What one side of `a | b` excludes, the other may still run.
    running = {(entry.at, entry.conf_key) for entry in found if entry.status.due is not None}
    joined: dict[object, Entry] = {}
    for entry in sorted(found, key=lambda one: one.at):
        if entry.status.due is not None or (entry.at, entry.conf_key) not in running:
            same = joined.setdefault((entry.at, entry.status, entry.conf_key), entry)
            joined[entry.at, entry.status, entry.conf_key] = same._replace(
                labels=tuple(sorted({*same.labels, *entry.labels}))
            )
    return list(joined.values())


def days_off(parts: Sequence[Part], day: Day) -> list[str]:
    return list(dict.fromkeys(filter(None, (part.day_off(day) for part in parts))))


def blackouts(parts: Sequence[Part], first: Instant, last: Instant) -> list[BlackoutPeriod]:
    return sorted({found for part in parts for found in part.blackouts_between(first, last)})
