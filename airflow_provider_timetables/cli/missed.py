"""`run-missed`."""

from __future__ import annotations

from argparse import Namespace

from ..core.outcomes.runs import NewRun
from ..core.time.english import counted, local_time
from ..core.time.instants import DAY, Instant
from ..errors import TimetablesError
from ..record.runs import make_up
from ..reports.dag import DagReport
from .reporting import check_order, for_reading, needs_metadata, new_run_row, parse_when
from .terminal import Terminal, person_of

DEFAULT_DAYS = 7


@needs_metadata()
def run_missed(args: Namespace, terminal: Terminal) -> None:
    dag = DagReport.load(args.dag_id)
    first = parse_when(args.since, dag.zone, dag.now)[0] if args.since else dag.now - DEFAULT_DAYS * DAY
    last = parse_when(args.until, dag.zone, dag.now)[1] if args.until else dag.now
    check_order(first, last, dag.zone)
    runs = _missed(dag, first, last)
    rows = for_reading([new_run_row(run, dag.zone) for run in runs], terminal.for_people)
    if not runs or args.dry_run:
        since = local_time(first, dag.zone)
        terminal.rows(
            rows, empty=f"{dag.dag_id} has missed no run since {since}. --since looks further back."
        )
        return

    if terminal.for_people:
        terminal.rows(rows)
    if dag.state.paused:
        terminal.note(f"{dag.dag_id} is paused, so the runs will wait until it is unpaused.")
    if len(runs) >= dag.state.max_active_runs:
        terminal.note(
            f"With max_active_runs={dag.state.max_active_runs}, new runs will wait for these to end."
        )
    terminal.confirm(f"Start {counted(len(runs), 'missed run')} of {dag.dag_id}?")

    # Rows and runs may have changed while the question was open.
    dag, confirmed, started = DagReport.load(args.dag_id), {(run.due, run.conf) for run in runs}, []
    runs = [run for run in _missed(dag, first, last) if (run.due, run.conf) in confirmed]
    for run in terminal.progress(runs, "Starting runs", len(runs)):
        if run_id := make_up(dag.stored, run, person_of(args)):
            started.append(new_run_row(run, dag.zone) | {"run_id": run_id})
    if not terminal.for_people:
        terminal.rows(started)
    terminal.say(f"Started {counted(len(started), 'run')}.")


def _missed(dag: DagReport, first: Instant, last: Instant) -> list[NewRun]:
    if not dag.state.active:
        raise TimetablesError(f"Cannot start runs of {dag.dag_id}: {dag.halted}. Repair the file first.")
    runs = dag.missed_runs(first, last)
    # The rows of the last parse may hold one that has since been withdrawn.
    for failure in dag.tables.failures.values():
        raise TimetablesError(f"{failure} No run was started.")
    return runs
