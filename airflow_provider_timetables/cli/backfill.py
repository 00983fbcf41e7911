"""`backfill`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from ..core.outcomes.keys import run_key
from ..core.time.english import counted, local_time
from ..core.time.instants import EARLIEST, HOUR, Day, to_date
from ..editing.backfill import Backfill, CancelBackfill, DayRange
from ..editing.pipeline import commit, preview
from ..reports.dag import DagReport
from .reporting import Columns, for_reading, load_report, needs_metadata, parse_when
from .terminal import Terminal, UsageError, local_and_utc, person_of

_ROWS_SHOWN = 100


@needs_metadata()
def backfill(args: Namespace, terminal: Terminal) -> None:
    if (args.first is None) != (args.last is None) or not (args.first or args.cancel):
        raise UsageError("Give both --from and --to, as in --from 2027-01-01 --to 2027-03-31.")
    dag = load_report(args)
    days = DayRange(_day(args.first, dag), _day(args.last, dag)) if args.first else None
    if days and days.first > days.last:
        first, last = map(to_date, days)
        raise UsageError(f"--from ({first}) is later than --to ({last}). Give an earlier --from.")
    if days and not args.cancel:
        _ask(dag, days, args, terminal)
    else:
        _cancel(dag, days, args, terminal)


def _day(text: str, dag: DagReport) -> Day:
    first, last = parse_when(text, dag.zone, dag.now)
    if last - first < HOUR:
        raise UsageError(
            f"{text!r} is a time, and a backfill takes whole days. Give a date, as in 2027-01-31."
        )
    return dag.day_of(first)


def _ask(dag: DagReport, days: DayRange, args: Namespace, terminal: Terminal) -> None:
    edit = Backfill(dag, days)
    shown = preview(edit)
    wanted = shown.effect.occurrences
    rows = [
        local_and_utc(one.at, one.part.zone)
        | {"key": one.series.key_value, "row_id": one.row_id, "label": one.label}
        for one in wanted
    ]
    _show(rows, terminal, f"{dag.dag_id} lacks no run that it could have on those days.")
    terminal.note(*_left_out(dag, days))
    if not wanted or args.dry_run:
        return
    if dag.halted:
        terminal.note(f"The runs will wait, since {dag.halted}.")
    runs = counted(len({(one.at, run_key(one)) for one in wanted}), "run")
    terminal.confirm(f"Backfill {runs} of {dag.dag_id}?")
    asked = commit(edit, person_of(args), shown).effect.asked
    terminal.say(
        f"Asked for {counted(asked, 'occurrence')}. The scheduler starts them in spare slots. "
        "`status` shows them, and --cancel takes back those that still wait."
    )


def _left_out(dag: DagReport, days: DayRange) -> Iterator[str]:
    (earliest, latest, _), cleaned = dag.stored.bounds, dag.record.progress.cleaned_until
    if earliest is not None and days.first < dag.day_of(earliest):
        yield (
            f"Nothing runs before the DAG's start_date, {local_time(earliest, dag.zone)}. "
            "Give it an earlier one to go further back."
        )
    if latest is not None and days.last > dag.day_of(latest):
        yield f"Nothing runs after the DAG's end_date, {local_time(latest, dag.zone)}."
    if cleaned > EARLIEST and days.first <= dag.day_of(cleaned):
        yield (
            f"The outcomes up to {local_time(cleaned, dag.zone)} have been cleaned, so nobody can tell what "
            "has run. Airflow's own backfill can go further back."
        )
    if days.last > dag.day_of(dag.now):
        yield "Runs that are not due yet are left to the schedule."
    if waiting := preview(CancelBackfill(dag, days)).effect:
        yield f"An earlier backfill still waits with {counted(len(waiting), 'occurrence')} of those days."


def _cancel(dag: DagReport, days: DayRange | None, args: Namespace, terminal: Terminal) -> None:
    edit = CancelBackfill(dag, days)
    shown = preview(edit)
    rows = [
        local_and_utc(one.at, dag.zone) | {"key": one.key_value, "row_id": one.row_id, "label": one.label}
        for one in shown.effect
    ]
    _show(rows, terminal, f"No such backfill of {dag.dag_id} is waiting.")
    if rows and not args.dry_run:
        terminal.confirm(f"Cancel the backfill of {counted(len(rows), 'occurrence')} of {dag.dag_id}?")
        cancelled = commit(edit, person_of(args), shown).effect
        terminal.say(f"Cancelled {counted(len(cancelled), 'occurrence')}. Runs that have been created go on.")


def _show(rows: list[Columns], terminal: Terminal, empty: str) -> None:
    listed = rows[:_ROWS_SHOWN] if terminal.for_people else rows
    terminal.rows(for_reading(listed, terminal.for_people), empty=empty)
    if len(listed) < len(rows):
        terminal.say(f"... and {len(rows) - len(listed):,} more. `--dry-run -o plain` lists them all.")
