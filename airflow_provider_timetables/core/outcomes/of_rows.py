"""Which row a recorded outcome belongs to, and which rows have a conf that keeps them from one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from .. import reasons
from ..planning.narrowed import OneRule
from ..planning.occurrences import Occurrence, key_in
from ..planning.replacements import Replacing
from ..planning.schedule import Schedule
from ..reasons import Reason
from ..rules.conf import RowDetail, conf_problem
from ..rules.rule import row_name
from ..time.english import zoned_time
from ..time.instants import DAY, Day, Instant
from .keys import conf_key
from .outcome import RAN, Outcome, Status
from .timeline import Timeline

MOST_OUTCOMES = 1_000_000


def rule_scopes(schedule: Schedule) -> dict[str, str]:
    """The key of the source that each side of `a | b` takes its rules from."""
    groups = (schedule.whole if isinstance(schedule, OneRule) else schedule).series
    return {one.scope: one.whole.source for one in groups if one.whole.recurs and one.whole.source}


def source_of(outcome: Outcome, scopes: Mapping[str, str]) -> str | None:
    """None unless it is a rule's. Events have ids too, so only the key tells."""
    if outcome.row_id is None:
        return None
    # A rule that a reload has renumbered keeps its first id in its keys.
    for scope, source in scopes.items():
        if key_in(scope, f"{outcome.written} {outcome.conf_key}") == outcome.alias:
            return source
    day = Day(outcome.written // DAY)
    for local in (day, None, Day(day + 1), Day(day - 1)):
        name = row_name(outcome.row_id, outcome.written, local)
        for scope, source in scopes.items():
            if key_in(scope, name) == outcome.key:
                return source
    return None


def runs_of_rows(timeline: Timeline, rows: Sequence[tuple[Instant, RowDetail]]) -> list[Outcome | None]:
    """For events that ask for no run, and so have no occurrence: the run that each had before."""
    times = [at for at, _ in rows]
    past = timeline.record.outcomes_between(min(times), max(times), MOST_OUTCOMES) if rows else ()
    scopes = rule_scopes(timeline.schedule)
    ran = {
        (one.written, one.row_id, one.conf_key if one.row_id is None else None): one
        for one in past
        if one.state in RAN and one.from_row and not source_of(one, scopes)
    }
    return [ran.get((at, row.id, None)) or ran.get((at, None, conf_key(row.conf))) for at, row in rows]


class InvalidConf(NamedTuple):
    at: Instant | None
    """None for a row of times or rules."""
    row: RowDetail
    reason: Reason


def invalid_among(rows: Iterable[tuple[Instant | None, RowDetail]], timeline: Timeline) -> list[InvalidConf]:
    """An event that has had its run stays valid, whatever has become of its conf or of the DAG's params."""
    found = [
        InvalidConf(at, row, reasons.INVALID_CONF.of(problem=problem))
        for at, row in rows
        if (problem := conf_problem(row, timeline.params))
    ]
    past = [(at, row) for at, row, _ in found if at is not None and at <= timeline.now]
    ran = {event for event, run in zip(past, runs_of_rows(timeline, past), strict=True) if run}
    return [one for one in found if (one.at, one.row) not in ran]


def status_of_row(
    timeline: Timeline, row: Replacing, is_off: Callable[[str], bool] = lambda _: False
) -> list[Status]:
    """What has come of a row that skips or moves: one status for each occurrence that it names.

    `is_off` tells of a rule's id whether its row is switched off, for a caller who has read the table.
    """
    replacements, statuses = timeline.schedule.replacements, []
    named = list(replacements.occurrences(row).values())
    # A row for all tenants is not wrong because a newer one makes an exception.
    named = [one for one in named if replacements.of(one) is row] or named
    for one, status, outcome, _, run in timeline.verdicts(map(replacements.apply, named)):
        assert one.replaced
        if replacements.of(one) is not row:
            status = Status("invalid", reasons.NEWER_ROW)
        elif run or (outcome and not _was_replaced(one, outcome)):
            what = "run" if status.state in (*RAN, "covered") else f"been {status.state}"
            status = Status("invalid", reasons.REPLACES_TOO_LATE.of(what=what))
        statuses.append(status)
    when = zoned_time(row.written, row.events.zone)
    narrowed = " with that rule_id or conf" if row.row.rule_id or row.row.row.conf else ""
    if not statuses and (recorded := _outcomes_by(timeline, row)):
        return [outcome.status for outcome in recorded]
    if not statuses and row.rule_id and (_has_lost_its_rule(timeline, row) or is_off(row.rule_id)):
        return [Status("disabled", reasons.RULE_IS_OFF.of(rule_id=row.rule_id))]
    return statuses or [Status("invalid", reasons.REPLACES_NOTHING.of(narrowed=narrowed, at=when))]


def _has_lost_its_rule(timeline: Timeline, row: Replacing) -> bool:
    """As far as a scheduler has seen it while the rule was on."""
    series = timeline.schedule.series
    return row.name in timeline.edits.named and not any(one.confs_of_row(str(row.rule_id)) for one in series)


def _outcomes_by(timeline: Timeline, row: Replacing) -> list[Outcome]:
    """For a row whose rule has since been edited or deleted."""
    found = timeline.record.outcomes(timeline.edits.named.get(row.name, ()))
    return [one for one in found if one.is_moved or one.reason.is_a(reasons.SKIPPED_BY_ROW)]


def _was_replaced(occurrence: Occurrence, outcome: Outcome) -> bool:
    if occurrence.moved_from is None:
        return outcome.state == "excluded"
    return outcome.is_moved and outcome.at == occurrence.at
