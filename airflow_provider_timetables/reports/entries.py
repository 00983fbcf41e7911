"""A stretch of a schedule, moment by moment, and the words for it. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from ..core.outcomes.history import History, conf_key
from ..core.outcomes.record import RAN, Status
from ..core.planning.occurrences import Occurrence
from ..core.planning.part import BlackoutPeriod, Part
from ..core.planning.schedule import Schedule
from ..core.rules.conf import UNKNOWN_CONF
from ..core.time.instants import Day, Instant, Span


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
        if outcome and outcome.written == one.written:
            if one.conf == UNKNOWN_CONF and outcome.key in recorded:
                continue
            listed.add(outcome.key)
        label = (one.row and one.row.label) or (outcome and outcome.label)
        own = status.state in RAN and not (outcome and outcome.cleaned)
        found.append(Entry(one.written, status, (label,) if label else (), own, conf_key(one.conf)))
    for key in recorded.keys() - listed:
        one_gone = recorded[key]
        labels, own = tuple(filter(None, [one_gone.label])), one_gone.state in RAN and not one_gone.cleaned
        found.append(Entry(one_gone.written, one_gone.status, labels, own, one_gone.conf_key))
    return _joined(
        [
            one
            for one in found
            if span.start <= one.at <= span.end or span.start <= (one.status.due or one.at) <= span.end
        ]
    )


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
