"""`status` and `why`: what became of each moment."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from ..core.outcomes.record import State
from ..core.time.english import local_time
from ..core.time.instants import DAY, EARLIEST, LATEST, Instant, to_date
from ..core.time.moments import BACKWARD, FORWARD, Moments, merge
from ..reports.dag import DagReport
from ..reports.entries import Explanation
from ..reports.health import invalid_confs, unknown_dags
from .reporting import check_order, entry_row, for_reading, needs_metadata, parse_when, status_row
from .terminal import Terminal, UsageError, local_and_utc

MOMENTS_EACH_WAY = 20
SUMMED_DAYS = 7
_SUMMED_STATES: tuple[State, ...] = ("success", "failed", "skipped", "missed")


@needs_metadata()
def status(args: Namespace, terminal: Terminal) -> None:
    if args.dag_id is not None:
        _of_one(DagReport.load(args.dag_id), args, terminal)
    elif args.since or args.until:
        raise UsageError("--since and --until are in a DAG's time zone. Give a DAG_ID with them.")
    else:
        _of_all(terminal)


def _of_one(dag: DagReport, args: Namespace, terminal: Terminal) -> None:
    written = merge([part.nominal for part in dag.schedule.parts])
    since = parse_when(args.since, dag.zone, dag.now)[0] if args.since else None
    until = parse_when(args.until, dag.zone, dag.now)[1] if args.until else None
    first = _reach(written, min(dag.now, until or LATEST), BACKWARD) if since is None else since
    last = _reach(written, max(dag.now, first), FORWARD) if until is None else until
    check_order(first, last, dag.zone)

    found = dag.explain(first, last, args.limit)
    rows = [entry_row(entry, dag.zone) for entry in found.entries]
    rows += [status_row(status, dag.zone) for status in dag.invalid_rows()[: args.limit]]
    terminal.rows(for_reading(rows, terminal.for_people), empty=f"{dag.dag_id} has nothing scheduled.")
    if found.more:
        terminal.note(
            f"Only the first {args.limit:,} rows are listed. Raise --limit, or give a later --since."
        )
    for note in found.notes:
        terminal.note(note)


def _reach(moments: Moments, start: Instant, direction: int) -> Instant:
    """Where there are few moments it goes all the way, which takes in the disabled rows beyond them."""
    for _ in range(MOMENTS_EACH_WAY):
        if (found := moments.seek(start + direction, direction)) is None:
            return LATEST if direction == FORWARD else EARLIEST
        start = found
    return start


def _of_all(terminal: Terminal) -> None:
    rows, notes, asked = [], dict[str, None](), set[Any]()
    for dag in DagReport.all():
        states = dag.count_states(dag.now - SUMMED_DAYS * DAY, dag.now)
        run = next(dag.history().coming_runs(), None)
        coming = local_and_utc(run.due, dag.zone) if run else {"local": None, "utc": None}
        rows.append(
            {"dag_id": dag.dag_id, "paused": dag.state.paused}
            | {f"next_{name}": value for name, value in coming.items()}
            | {state: states[state] for state in _SUMMED_STATES}
            | {"invalid": sum(map(dag.snapshot.unreadable, dag.sources)) + len(invalid_confs(dag))}
        )
        notes |= dict.fromkeys([*unknown_dags(dag, asked), *dag.tables.failures.values()])
    terminal.rows(rows, empty="No DAG uses a timetable of airflow-provider-timetables.")
    if rows:
        terminal.say(f"Runs are counted over the last {SUMMED_DAYS} days.")
    for note in notes:
        terminal.note(note)


@needs_metadata()
def why(args: Namespace, terminal: Terminal) -> None:
    dag = DagReport.load(args.dag_id)
    found = dag.explain(*parse_when(" ".join(args.when), dag.zone, dag.now))
    context = _context(dag, found)
    if found.entries:
        rows = [entry_row(entry, dag.zone) for entry in found.entries]
        terminal.rows(for_reading(rows, terminal.for_people))
        for sentence in context:
            terminal.say(sentence)
    elif terminal.for_people:
        for sentence in _absence(dag, found, context):
            terminal.say(sentence)
    else:
        reason = " ".join(_absence(dag, found, context))
        nothing = {"state": None, "reason": reason, "due_at": None, "run_id": None, "label": None}
        terminal.rows([local_and_utc(found.first, dag.zone) | nothing])
    if found.more:
        terminal.note(f"Only the first {len(found.entries)} moments are listed. Ask for a time of day.")
    for note in found.notes:
        terminal.note(note)


def _context(dag: DagReport, found: Explanation) -> list[str]:
    sentences = [f"{to_date(dag.day_of(found.first))} is a day off: {reason}." for reason in found.days_off]
    return sentences + [
        f"Blackout from {local_time(one.start, dag.zone)} to {local_time(one.end, dag.zone)}: {one.reason}."
        for one in found.blackouts
    ]


def _absence(dag: DagReport, found: Explanation, context: list[str]) -> list[str]:
    moments = dag.schedule.moments
    near = {"before": moments.seek(found.first - 1, BACKWARD), "after": moments.seek(found.last + 1)}
    return [
        f"Nothing is scheduled then. The schedule is: {dag.stored.timetable.description}.",
        *context,
        *(f"The moment {side} is {local_time(at, dag.zone)}." for side, at in near.items() if at is not None),
    ]
