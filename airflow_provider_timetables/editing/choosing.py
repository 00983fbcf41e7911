"""Finding the one run that a person means by a time, a day or "the next"."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from itertools import chain, islice, takewhile
from typing import NamedTuple

from ..core.outcomes.keys import run_key
from ..core.outcomes.timeline import Timeline, Verdict
from ..core.planning.narrowed import OneSeries
from ..core.planning.occurrences import Occurrence
from ..core.planning.schedule import Schedule
from ..core.rules.conf import Conf, RowDetail, key_value, series_of_value
from ..core.time.english import local_time
from ..core.time.instants import Instant, Span
from ..core.time.zones import to_local
from ..errors import InvalidValue
from ..reports.dag import DagReport
from ..reports.rules import with_only, zone_of_rule
from ..timetables.snapshots.snapshot import Snapshot

# More than a DAG can have at one moment, so a search that gives up has not missed a tenant.
_MOST_SEARCHED = 30_000
_CHOICES_SHOWN = 20


class Choice(NamedTuple):
    when: Span | None = None
    """None for the next run."""
    rule_id: int | None = None
    conf: Conf | None = None
    written: bool = False
    """Whether `when` is only the time as the schedule writes it, and not also that of the run."""
    key: tuple[str, str] | None = None
    """The field and its value."""

    def fits(self, one: Occurrence) -> bool:
        return self.fits_row(one.row or RowDetail(conf=one.conf))

    def fits_row(self, row: RowDetail) -> bool:
        if self.key and key_value(row.conf, self.key[0]) != self.key[1]:
            return False
        return (self.rule_id is None or str(row.id) == str(self.rule_id)) and self.conf in (None, row.conf)


class SeveralRuns(InvalidValue):
    """A choice that could mean more than one run."""

    def __init__(self, runs: Sequence[Verdict], zone: tzinfo) -> None:
        self.runs = runs
        lines = [f"  {_arguments(run, zone)}" for run in runs[:_CHOICES_SHOWN]]
        more = ["  ... and more."] * (len(runs) > len(lines))
        advice = "Where only their conf differs, pass --conf."
        super().__init__("\n".join(["That could mean several runs. Name one:", *lines, *more, advice]))


def zone_of(dag: DagReport, rule_id: int | None, key: tuple[str, str] | None = None) -> tzinfo:
    """That in which times are read and shown: the rule's own, or else the timetable's."""
    if key and rule_id is None:
        return OneSeries.of(dag.snapshot.schedule, series_of_value(*key)).parts[0].zone
    return (rule_id is not None and zone_of_rule(dag.snapshot, str(rule_id))) or dag.zone


def choose(dag: DagReport, choice: Choice, *, replaced: bool = False) -> list[Verdict]:
    """The occurrences that are meant, which share a run. With `replaced`, only skipped or moved ones."""
    timeline, zone = dag.timeline(_narrowed(dag.snapshot, choice)), zone_of(dag, choice.rule_id, choice.key)
    if choice.when is None:
        occurrences = _next_replaced(timeline, choice) if replaced else _next(timeline, choice)
    else:
        occurrences = _within(timeline.schedule, choice.when, choice, replaced)
    by_key = {one.key: one for one in occurrences}
    found = list(timeline.verdicts(sorted(by_key.values(), key=lambda one: one.at)))
    # What a calendar rules out is meant only where nothing else is.
    found = [one for one in found if one.status.due is not None or one.occurrence.replaced] or found
    if not found:
        what = "skipped or moved run" if replaced else "run"
        narrowed = f" of rule {choice.rule_id}" * (choice.rule_id is not None)
        narrowed += " with that conf" * (choice.conf is not None)
        narrowed += f" for {choice.key[1]!r}" if choice.key else ""
        ends = dict.fromkeys(local_time(end, zone)[:16] for end in choice.when or ())
        when = f"at {' to '.join(ends)} ({zone})" if ends else "to come"
        raise InvalidValue(f"{dag.dag_id} has no {what}{narrowed} {when}. `status` lists those that it has.")
    runs = {(one.occurrence.at, run_key(one.occurrence)): one for one in found}
    rows = {one.occurrence.replaced and one.occurrence.replaced.by for one in found}
    if len(runs) > 1 and not (replaced and len(rows) == 1):
        raise SeveralRuns(list(runs.values()), zone)
    return found


def is_open(verdict: Verdict, now: Instant) -> bool:
    """Whether its outcome is still to come."""
    if verdict.outcome or verdict.run:
        return False
    state = verdict.status.state
    return state in ("planned", "paused") or (state == "excluded" and verdict.occurrence.at > now)


def _next(timeline: Timeline, choice: Choice) -> Iterator[Occurrence]:
    runs = islice(timeline.coming_runs(), _MOST_SEARCHED)
    return _earliest(filter(choice.fits, (one for run in runs for one in run.occurrences)))


def _next_replaced(timeline: Timeline, choice: Choice) -> Iterator[Occurrence]:
    found = timeline.verdicts(filter(choice.fits, (one for _, one in _replaced(timeline.schedule))))
    still_open = (one.occurrence for one in found if is_open(one, timeline.now))
    return _earliest(iter(sorted(still_open, key=lambda one: one.at)))


def _earliest(occurrences: Iterator[Occurrence]) -> Iterator[Occurrence]:
    if first := next(occurrences, None):
        yield first
        yield from takewhile(lambda one: one.at == first.at, occurrences)


def _within(schedule: Schedule, span: Span, choice: Choice, replaced: bool) -> Iterator[Occurrence]:
    def counts(usual: Instant, one: Occurrence) -> bool:
        times = (one.written,) if choice.written else (one.written, one.at, usual)
        return any(span.start <= at <= span.end for at in times)

    searches = [] if replaced else [schedule.written_between(*span)]
    if not (replaced or choice.written):
        searches.append(schedule.falling_due(*span))
    found = chain(
        (one for usual, one in _replaced(schedule) if counts(usual, one)),
        *(islice(search, _MOST_SEARCHED) for search in searches),
    )
    return filter(choice.fits, found)


def _replaced(schedule: Schedule) -> Iterator[tuple[Instant, Occurrence]]:
    """Each skipped or moved occurrence, after the time at which it would run otherwise."""
    for row in schedule.replacing:
        for one in schedule.replacements.occurrences(row).values():
            yield one.at, schedule.replacements.apply(one)


def _narrowed(snapshot: Snapshot, choice: Choice) -> Snapshot:
    """So that a search for one tenant's monthly run does not walk through all the others' daily ones."""
    is_any = (choice.rule_id, choice.conf, choice.key) == (None, None, None)
    return snapshot if is_any else with_only(snapshot, choice.fits_row)


def _arguments(run: Verdict, zone: tzinfo) -> str:
    one, status = run.occurrence, run.status
    rule = f" --rule {one.row_id}" if isinstance(one.row_id, int) else ""
    label = "".join(f"{name}, " for name in (one.series.key_value, one.label) if name)
    due = "" if status.due is None else f" at {local_time(status.due, zone)}"
    return f"'{to_local(one.written, zone).isoformat(' ')}' --written{rule}  # {label}{status.state}{due}"
