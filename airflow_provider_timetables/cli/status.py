"""`status`."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from typing import Any

from ..core.time.instants import DAY, EARLIEST, LATEST, Instant
from ..core.time.moments import BACKWARD, FORWARD, Moments, merge
from ..reports.dag import DagReport
from ..reports.health import unknown_dags
from ..reports.states import State
from .reporting import check_order, entry_row, for_reading, needs_metadata, parse_when, verdict_row
from .terminal import Terminal, UsageError, local_and_utc

MOMENTS_EACH_WAY = 20
SUMMED_DAYS = 7
_SUMMED_STATES: tuple[State, ...] = ("success", "failed", "missed")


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
    rows += [verdict_row(verdict, dag.zone) for verdict in dag.unreadable_rows()[: args.limit]]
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
        states = Counter(entry.verdict.state for entry in dag.entries(dag.now - SUMMED_DAYS * DAY, dag.now))
        run = next(dag.next_runs(), None)
        coming = local_and_utc(run.due, dag.zone) if run else {"local": None, "utc": None}
        rows.append(
            {"dag_id": dag.dag_id, "paused": dag.state.paused}
            | {f"next_{name}": value for name, value in coming.items()}
            | {state: states[state] for state in _SUMMED_STATES}
            | {"invalid": sum(map(dag.snapshot.unreadable, dag.sources))}
        )
        notes |= dict.fromkeys([*unknown_dags(dag, asked), *dag.tables.failures.values()])
    terminal.rows(rows, empty="No DAG uses a timetable of airflow-provider-timetables.")
    if rows:
        terminal.say(f"Runs are counted over the last {SUMMED_DAYS} days.")
    for note in notes:
        terminal.note(note)
