"""Shows that the simulation can fail: it must find each fault that is planted in the shipped code."""

from __future__ import annotations
import __future__

import inspect
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import NamedTuple

from .running import promise_broken_by


class Fault(NamedTuple):
    what: str
    function: str
    right: str
    wrong: str
    seed: int = 0
    """One that found it, which is tried first."""


FAULTS = (
    Fault(
        "An id says which rule is which",
        "core.rules.rule:row_identity",
        "ids.get(str(row.id), row.id)",
        "row.id",
        seed=236,
    ),
    Fault(
        "An edit to a time that is past drops the day's run",
        "core.outcomes.rule_edits:_same_occurrence",
        "one.key == owed.key",
        "False",
        seed=9,
    ),
    Fault(
        "A new rule takes over what another still owed",
        "core.outcomes.rule_edits:RuleEdit.starts",
        "owed.get((one.scope, series), self._at)",
        "min(owed.values(), default=self._at)",
        seed=159,
    ),
    Fault(
        "Time spent down is no lateness while runs wait",
        "core.outcomes.lateness:Lateness._stopped_since",
        "in self._stopped",
        "in ()",
        seed=361,
    ),
    Fault(
        "Waiting for room is lateness",
        "core.outcomes.lateness:Lateness.left",
        "if waiting_since is None or",
        "if True or",
        seed=50,
    ),
    Fault(
        "Deleting today's holiday revives its runs",
        "core.calendars.removed_days:StillExcluded._around",
        "in self._closed",
        "in ()",
        seed=16,
    ),
    Fault(
        "A removed blackout stops applying at once",
        "core.outcomes.edits:Edits._holds",
        "removal.at + LOOSEN_AFTER",
        "removal.at",
        seed=187,
    ),
    Fault(
        "Time spent locked out counts as waiting for the watcher",
        "scheduler.readings:Readings.waited",
        "Confirmation(heard_at, read_at), unhindered, now",
        "Confirmation(heard_at, read_at), now - REACTION, now",
        seed=467,
    ),
    Fault(
        "A turn commits however long it was frozen",
        "scheduler.turn:DagTurn.take",
        "if decision.runs and",
        "if False and",
        seed=127,
    ),
    Fault(
        "An older reading replaces a newer one",
        "watcher.watched:WatchedDag._take_into",
        "if self._asked[key] >=",
        "if True or self._asked[key] >=",
        seed=739,
    ),
    Fault(
        "An interval starts at the time before, covered or not",
        "core.outcomes.runs:Runs.span_of",
        "[usual] if is_first or",
        "[own.span.start] if True or",
        seed=15,
    ),
    Fault(
        "The interval is nudged with the logical date",
        "core.outcomes.runs:Runs.plan",
        "NewRun(one.at, span,",
        "NewRun(one.at, Span(span.start + self.dates.is_taken(span.start), span.end),",
        seed=2,
    ),
    Fault(
        "A series goes to the back of the queue for each run that it has covered",
        "core.outcomes.timeline:Timeline._without_a_run",
        "if overtaken and progress.no_room_since is None",
        'if overtaken and progress.no_room_since: return "covered", reason, "record"\n    if overtaken',
        seed=50,
    ),
    Fault(
        "A turn that failed keeps its place in the queue",
        "scheduler.turn:DagTurn.take",
        "self._queue.roll_back()",
        "pass",
        seed=6,
    ),
    Fault(
        "A scheduler stays ahead of a wait that another has released",
        "core.outcomes.queue:SeriesQueue.follow",
        "if is_released and",
        "if False and",
        seed=13218,
    ),
    Fault(
        "A run that a holiday moves into the past is not looked for",
        "core.outcomes.calendar_edits:_first_moved",
        "if start <= at",
        "if False",
        seed=62,
    ),
    Fault(
        "An event that takes another's id takes its outcome",
        "core.outcomes.matching:Matching._has_anothers_key",
        "return bool(keys and",
        "return bool(False and",
        seed=1935,
    ),
    Fault(
        "An old event that waits behind a rule runs without a fresh reading",
        "core.outcomes.decision:_Decider._note_wanted_rows",
        "decision.progress.next_at or LATEST",
        "LATEST",
        seed=13919,
    ),
    Fault(
        "A deleted event comes back when the watcher no longer reads its time",
        "watcher.watched:WatchedDag._older_rows",
        "if withdrawn and",
        "if False and",
        seed=10027,
    ),
    Fault(
        "A run does not wait for its upstream to succeed",
        "core.outcomes.upstreams:OwnUpstream.awaited",
        'elif state != "success":',
        'elif state not in ("success", "queued"):',
        seed=68,
    ),
    Fault(
        "A tenant's runs overlap",
        "core.outcomes.conditions:Conditions._overlap",
        'if self._options.overlap == "allow":',
        "if True:",
        seed=33,
    ),
    Fault(
        "A failed run does not hold up the next",
        "core.outcomes.conditions:Conditions._previous_run",
        '("success", "skipped")',
        '("success", "failed")',
        seed=8,
    ),
    Fault(
        "Waiting for another run is lateness",
        "core.outcomes.lateness:Lateness.excused_by",
        "if not self.waits:",
        "if True:",
        seed=8,
    ),
    Fault(
        "A wait is released only by its time",
        "core.outcomes.waiting:Waiting.release",
        "wait.key in changed or ",
        "",
        seed=4,
    ),
    Fault(
        "An asset's run starts inside a freeze",
        "scheduler.asset_holds:AssetHolds._outside_blackouts",
        "None if blackout else read",
        "read",
        seed=6,
    ),
)


def find_all(seeds: range) -> bool:
    missed = 0
    for fault in FAULTS:
        found = next(filter(None, (_finding(fault, seed) for seed in (fault.seed, *seeds))), None)
        missed += found is None
        print(
            f"{fault.what}: " + ("seed {} finds it ({})".format(*found) if found else "NOT FOUND"), flush=True
        )
    print(f"{len(FAULTS) - missed} passed, {missed} failed")
    return not missed


def _finding(fault: Fault, seed: int) -> tuple[int, str] | None:
    with planted(fault):
        _, promise = promise_broken_by(seed)
    # A seed that fails anyway has found nothing.
    return (seed, promise) if promise and not promise_broken_by(seed)[1] else None


@contextmanager
def planted(fault: Fault) -> Iterator[None]:
    function = resolve_name(f"airflow_provider_timetables.{fault.function}")
    source = textwrap.dedent(inspect.getsource(function))
    if source.count(fault.right) != 1:
        raise SystemExit(f"{fault.function} no longer has {fault.right!r} once. Plant that fault anew.")
    flags, defined = __future__.annotations.compiler_flag, {}
    exec(
        compile(source.replace(fault.right, fault.wrong), "planted", "exec", flags),
        function.__globals__,
        defined,
    )
    [changed], original = defined.values(), function.__code__
    function.__code__ = getattr(changed, "__func__", changed).__code__
    try:
        yield
    finally:
        function.__code__ = original
