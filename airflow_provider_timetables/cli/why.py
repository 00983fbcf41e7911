"""`why`."""

from __future__ import annotations

from argparse import Namespace

from ..core.time.english import local_time
from ..core.time.instants import to_date
from ..core.time.moments import BACKWARD
from ..reports.dag import DagReport
from ..reports.entries import Explanation
from .reporting import entry_row, for_reading, needs_metadata, parse_when
from .terminal import Terminal, local_and_utc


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
