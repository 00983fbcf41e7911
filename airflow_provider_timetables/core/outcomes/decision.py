"""Gives the occurrences that have fallen due their outcomes. Only the scheduler acts on it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice

from msgspec.structs import replace

from ..planning.occurrences import Occurrence
from ..rules.conf import UNKNOWN_CONF
from ..time.instants import DAY, EARLIEST, LATEST, Instant, Span
from .edits import LOOSEN_AFTER
from .history import Finding, History
from .keys import outcome_for
from .reasons import DRAINING
from .record import Outcome, Progress
from .runs import NewRun, by_run

# These keep one DAG's backlog from holding up the others. The rest follows in its next turns.
MOST_RUNS = 50
MOST_OCCURRENCES = 3000
# Every DAG is looked at this often, so a search for the next occurrence need go no further.
LOOK_AHEAD = DAY
# How many rows the watcher is asked for at a time, where they are too old for its usual query.
WANTED_ROWS = 200


@dataclass
class Decision:
    progress: Progress
    runs: list[NewRun] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    """Those without a new run."""
    wake_at: Instant = LATEST
    """When to decide again, unless an edit comes first."""
    blocked: bool = False
    """Whether to decide again as soon as the DAG may have another run."""
    catches_up: bool = False
    """Whether it has a run that is past its grace, so that the next must wait for another scheduler loop."""
    wanted: Span | None = None
    """The stretch of time whose rows the waiting occurrences come from."""
    lacks_conf: Occurrence | None = None


def decide(history: History, room: int, has_assets: Callable[[Instant], bool] | None = None) -> Decision:
    """`room` is the number of runs that max_active_runs still allows.

    `has_assets` tells whether the runs of a moment may start, where they wait for assets.
    """
    now, before = history.now, history.progress
    history.progress = progress = _with_halt(history)
    decision = Decision(progress)
    waiting: list[Occurrence] = []
    # Once a removal counts, what it held back must be looked at again.
    loosening = history.edits.loosening(now)
    first = max(max(progress.decided_until, progress.cleaned_until) + 1, history.bounds.earliest or EARLIEST)
    findings = history.findings(history.schedule.falling_due(first, now))
    reached, seen, finished, full, lacks_assets = now, 0, True, False, False
    for at, group in groupby(findings, key=lambda found: found.occurrence.at):
        if seen >= MOST_OCCURRENCES and not waiting and loosening is None:
            reached, finished, decision.wake_at = at - 1, False, now
            break
        together = list(group)
        seen += len(together)
        ready, held = _sort_out(history, together, decision)
        waiting += held
        # Catching up keeps Airflow's own pace of one run in each loop.
        catches_up = history.bounds.catchup and at < now - history.schedule.grace
        most = min(room, 1 if catches_up else MOST_RUNS)
        lacks_assets = bool(ready and not history.halted and has_assets and not has_assets(at))
        allowed = 0 if history.halted or lacks_assets else max(most - len(decision.runs), 0)
        runs = [history.runs.plan(members, settled=now) for members in by_run(ready)[:allowed]]
        decision.runs += runs
        decision.catches_up |= catches_up and bool(runs)
        started = {one.key for run in runs for one in run.occurrences}
        if left := [one for one in ready if one.key not in started]:
            waiting += left
            no_room = not history.halted and len(decision.runs) >= room
            full = no_room or lacks_assets or history.halted == DRAINING
            # Airflow itself tells when the assets have come.
            decision.blocked = (no_room and not lacks_assets) or bool(history.halted)
            decision.wake_at = LATEST if full or decision.blocked else now
        switched_off = seen >= MOST_OCCURRENCES and all(part.halted for part in history.schedule.parts)
        if left or (held and (history.bounds.catchup or switched_off)):
            finished = False
            break

    dues = [run.due for run in decision.runs] + [one.at for one in decision.outcomes if one.span]
    pending = [*waiting[:1], *islice(_ahead(history), finished)]
    decision.progress = replace(
        progress,
        decided_until=before.decided_until
        if loosening is not None
        else min([reached, *(one.at - 1 for one in waiting)]),
        last_run_due=max(filter(None, [progress.last_run_due, *dues]), default=None),
        next_at=pending[0].at if pending else now + LOOK_AHEAD if finished else progress.next_at,
        next_recurring_at=_next_recurring(history, waiting, finished),
        no_room_since=progress.no_room_since or now if full else None if finished else progress.no_room_since,
        lacks_assets=lacks_assets,
    )
    wakes = [decision.wake_at, now + LOOK_AHEAD, *(one.at for one in pending if one.at > now)]
    wakes += [] if loosening is None else [loosening + LOOSEN_AFTER]
    if not history.bounds.catchup and not full:
        wakes += [max(history.late_from(one), now + 1) for one in waiting if history.late_from(one) > now]
    if history.halted and progress.no_room_since is not None:
        wakes.append((progress.halted_since or now) + history.schedule.grace + 1)
    decision.wake_at = min(wakes)
    if listed := [one for one in waiting if one.version is None and not one.replaced]:
        decision.lacks_conf = next((one for one in listed if one.conf == UNKNOWN_CONF), None)
        start = min(one.written for one in listed)
        later = islice(listed[0].series.part.nominal.between(start, now), WANTED_ROWS)
        decision.wanted = Span(start, max([*later, *(one.written for one in listed)]))
    return decision


def _sort_out(
    history: History, together: list[Finding], decision: Decision
) -> tuple[list[Occurrence], list[Occurrence]]:
    """Notes the outcomes that need no new run. Gives what may run, and what must wait."""
    ready, held = list[Occurrence](), list[Occurrence]()
    for occurrence, status, outcome, final, run in together:
        if outcome:
            continue
        if final:
            decided = outcome_for(occurrence, status, run.span if run else None)
            if status.state == "missed" and (usual := history.runs.as_written(occurrence)):
                history.runs.note_end(occurrence.conf, usual.span.end)
                decided = decided._replace(series_end=usual.span.end)
            decision.outcomes.append(decided)
        elif occurrence.part.halted:
            held += [occurrence] if status.reason.endswith(occurrence.part.halted) else []
        elif occurrence.placement.due is None:
            held += [occurrence] if status.state == "paused" else []
        elif status.state in ("planned", "paused"):
            (held if occurrence.conf == UNKNOWN_CONF else ready).append(occurrence)
    return ready, held


def _with_halt(history: History) -> Progress:
    """Runs that were waiting for room outlast a pause or an import error, but only by their grace."""
    progress = history.progress
    if history.halted in (None, DRAINING):
        return replace(progress, halted_since=None)
    since = progress.halted_since or history.now
    expired = history.now - since > history.schedule.grace
    return replace(progress, halted_since=since, no_room_since=None if expired else progress.no_room_since)


def _ahead(history: History) -> Iterator[Occurrence]:
    return history.schedule.falling_due(history.now + 1, history.now + LOOK_AHEAD)


def _next_recurring(history: History, waiting: list[Occurrence], finished: bool) -> Instant | None:
    if found := next((one.at for one in waiting if one.version), None):
        return found
    if not finished:
        return history.progress.next_recurring_at
    parts = [part for part in history.schedule.parts if part.recurs]
    return min(filter(None, (part.planned.seek(history.now + 1) for part in parts)), default=None)
