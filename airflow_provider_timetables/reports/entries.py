"""A stretch of a schedule, moment by moment, and the words for it. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from ..core.outcomes.keys import conf_key
from ..core.outcomes.of_rows import rule_scopes, source_of
from ..core.outcomes.outcome import RAN, Outcome, Status
from ..core.outcomes.timeline import Timeline
from ..core.planning.narrowed import OneRule, OneSeries
from ..core.planning.occurrences import Occurrence
from ..core.planning.part import BlackoutPeriod, Part
from ..core.planning.schedule import Schedule
from ..core.reasons import Reason
from ..core.rules.conf import UNKNOWN_CONF
from ..core.sequences import Item
from ..core.time.instants import EARLIEST, Day, Instant, Span
from .rules import RowStatus, RuleId, rule_id_of


class ReportEntry(NamedTuple):
    """An occurrence, or several of one moment that fared alike."""

    at: Instant
    """The moment as it was written. The status has the time at which it really runs."""
    status: Status
    labels: tuple[str, ...] = ()
    """Those of its rows."""
    in_airflow: bool = False
    """Whether it has a run of its own that Airflow still has."""
    conf_key: str = ""
    rule_ids: tuple[RuleId, ...] = ()
    """The ids of its rows of rules or times."""
    key: str | None = None
    """Its series' value of the timetable's `key`."""
    event_ids: tuple[RuleId, ...] = ()


class Explanation(NamedTuple):
    """All that bears on one moment, or on one local day."""

    first: Instant
    last: Instant
    entries: list[ReportEntry]
    more: bool
    """Whether there are more entries than were asked for."""
    days_off: list[Reason]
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


def entries(
    timeline: Timeline, occurrences: Iterable[Occurrence], span: Span, most: int
) -> list[ReportEntry]:
    """For these occurrences, and for up to `most` outcomes of that stretch that the schedule has lost."""
    schedule, scopes = timeline.schedule, rule_scopes(timeline.schedule)
    rule_id = schedule.rule_id if isinstance(schedule, OneRule) else None
    if isinstance(schedule, OneSeries):
        past = timeline.record.last_outcomes(schedule.keys_of_series(schedule.id), span, most)
    else:
        past = timeline.record.outcomes_between(*span, most, rule_id)
    recorded = {outcome.key: outcome for outcome in past if rule_id is None or source_of(outcome, scopes)}
    found, shown = [], set()
    for one, status, outcome, *_ in timeline.verdicts(occurrences):
        # Otherwise it is another row's outcome, or that of a time which has since been edited.
        own = outcome if outcome and (outcome.written, outcome.status) == (one.written, status) else None
        if own and one.conf == UNKNOWN_CONF and own.key in recorded:
            continue
        if own:
            shown.add(own.key)
        if any(span.start <= at <= span.end for at in (one.written, own.at if own else one.at)):
            found.append(entry_of(one, status, own))
    for key, lost in recorded.items():
        if key not in shown:
            in_airflow = lost.state in RAN and not lost.cleaned
            rules = listed(lost.row_id if source_of(lost, scopes) else None)
            about = in_airflow, lost.conf_key, rules, lost.key_value, () if rules else listed(lost.row_id)
            found.append(ReportEntry(lost.written, lost.status, listed(lost.label), *about))
    return _joined(found)


def entry_of(one: Occurrence, status: Status, own: Outcome | None = None) -> ReportEntry:
    label = one.row.label if one.row else own and own.label
    in_airflow = status.state in RAN and not (own and own.cleaned)
    rules, key = listed(rule_id_of(one)), one.series.key_value or (own.key_value if own else None)
    events = listed(None if rules else one.row_id)
    return ReportEntry(one.written, status, listed(label), in_airflow, conf_key(one.conf), rules, key, events)


def entry_of_row(one: RowStatus) -> ReportEntry:
    """For an event row that skips or moves nothing."""
    assert one.replaces is not None
    status = one.status._replace(reason=one.status.reason.about(one.name))
    return ReportEntry(one.replaces, status, listed(one.row.label), rule_ids=listed(one.rule_id))


def listed(value: Item | None) -> tuple[Item, ...]:
    return () if value is None or value == "" else (value,)


def _joined(found: list[ReportEntry]) -> list[ReportEntry]:
    # What one side of `a | b` excludes, the other may still run.
    running = {(entry.at, entry.conf_key) for entry in found if entry.status.due is not None}
    joined: dict[object, ReportEntry] = {}
    for entry in sorted(found, key=lambda one: one.at):
        if entry.status.due is not None or (entry.at, entry.conf_key) not in running:
            same = joined.setdefault((entry.at, entry.status, entry.conf_key), entry)
            joined[entry.at, entry.status, entry.conf_key] = same._replace(
                labels=tuple(sorted({*same.labels, *entry.labels})),
                rule_ids=tuple(dict.fromkeys(same.rule_ids + entry.rule_ids)),
                event_ids=tuple(dict.fromkeys(same.event_ids + entry.event_ids)),
            )
    return list(joined.values())


def days_off(parts: Sequence[Part], day: Day) -> list[Reason]:
    """Of a table of rules, only if it is a day off for every rule."""
    found: list[Reason] = []
    for group in _by_table(parts):
        if all(part.day_off(day) for part in group):
            found += filter(None, (part.day_off(day) for part in group))
    return list(dict.fromkeys(found))


def blackouts(parts: Sequence[Part], first: Instant, last: Instant) -> list[BlackoutPeriod]:
    """Of a table of rules, only those that every rule has: local hours differ from zone to zone."""
    found: set[BlackoutPeriod] = set()
    for head, *others in _by_table(parts):
        shared = set(head.blackouts_between(first, last))
        for part in others:
            shared = shared and shared.intersection(part.blackouts_between(first, last))
        found |= shared
    return sorted(found)


def _by_table(parts: Sequence[Part]) -> list[list[Part]]:
    groups: dict[object, list[Part]] = {}
    for number, part in enumerate(parts):
        groups.setdefault(part.source if part.recurs and part.source else number, []).append(part)
    # The first part of a table of rules has the timetable's options, and no rows.
    return [
        group[1:] if len(group) > 1 and group[0].nominal.seek(EARLIEST) is None else group
        for group in groups.values()
    ]
