"""`status` and `why`: what became of each occurrence."""

from __future__ import annotations

from argparse import Namespace

from ..core.outcomes.outcome import State
from ..core.reasons import NOTHING_SCHEDULED
from ..core.time.english import listing, local_time
from ..core.time.instants import DAY, EARLIEST, LATEST, Instant, to_date
from ..core.time.moments import BACKWARD, FORWARD, Moments, merge
from ..reports.calendar_notes import moved_days
from ..reports.dag import DagReport
from ..reports.entries import Explanation, entry_of_row
from ..reports.health import count_invalid, unknown_dags
from ..reports.overview import all_dags, count_runs
from ..reports.row_statuses import idle_rules, invalid_rows, replacing_rows
from ..reports.shortening import short_reason
from .reporting import (
    about_rows,
    broken_rules,
    check_order,
    entry_row,
    for_reading,
    load_report,
    needs_metadata,
    parse_when,
    rule_row,
    status_row,
)
from .terminal import Terminal, UsageError, local_and_utc

OCCURRENCES_EACH_WAY = 20
SUMMED_DAYS = 7
_SUMMED_STATES: tuple[State, ...] = ("success", "failed", "skipped", "missed")


@needs_metadata()
def status(args: Namespace, terminal: Terminal) -> None:
    if args.dag_id is not None:
        _of_one(load_report(args), args, terminal)
    elif args.rule is not None:
        raise UsageError("--rule names a row of one DAG. Give a DAG_ID with it.")
    elif args.key is not None:
        raise UsageError("--key names a series of one DAG. Give a DAG_ID with it, or use `agenda --key`.")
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
    waiting = [] if args.since else dag.waiting_before(first, args.limit)
    # One that was moved into the stretch is listed there already.
    listed = {(entry.at, entry.conf_key) for entry in found.entries}
    waiting = [entry for entry in waiting if (entry.at, entry.conf_key) not in listed]
    rows = [entry_row(entry, dag.zone) for entry in (*waiting, *found.entries)]
    rows += [status_row(status, dag.zone) for status in invalid_rows(dag)[: args.limit]]
    idle = sorted(idle_rules(dag), key=lambda one: one.status.state != "invalid")
    rows += [rule_row(rule, dag.zone) for rule in idle[: args.limit]]
    if not (args.since or args.until):
        # These have no moment of the schedule to be listed beside.
        stray = (one for one in replacing_rows(dag, dag.now - DAY) if one.status.state == "invalid")
        entries = [entry for one in stray if (entry := entry_of_row(one)) not in found.entries]
        rows += [entry_row(entry, dag.zone) for entry in entries[: args.limit]]
    terminal.rows(for_reading(rows, terminal.for_people), empty=f"{dag.dag_id} has nothing scheduled.")
    if found.more or len(idle) > args.limit or len(waiting) == args.limit:
        terminal.note(
            f"Only the first {args.limit:,} rows are listed. Raise --limit, or give a later --since."
        )
    terminal.note(*found.notes)


def _reach(moments: Moments, start: Instant, direction: int) -> Instant:
    """Where there are few moments it goes all the way, which takes in the disabled rows beyond them."""
    for _ in range(OCCURRENCES_EACH_WAY):
        if (found := moments.seek(start + direction, direction)) is None:
            return LATEST if direction == FORWARD else EARLIEST
        start = found
    return start


def _of_all(terminal: Terminal) -> None:
    rows, notes, asked = [], dict[str, None](), set[tuple[str, str | None]]()
    behind: list[str] = []
    for dag in all_dags():
        states, more_missed = count_runs(dag, dag.now - SUMMED_DAYS * DAY)
        behind += [dag.dag_id] * more_missed
        run = next(dag.timeline().coming_runs(), None)
        coming = local_and_utc(run.due, dag.zone) if run else {"local": None, "utc": None}
        rows.append(
            {"dag_id": dag.dag_id, "paused": dag.state.paused}
            | {f"next_{name}": value for name, value in coming.items()}
            | {state: states[state] for state in _SUMMED_STATES}
            | ({"missed": f"{states['missed']}+"} if more_missed and terminal.for_people else {})
            | {"invalid": count_invalid(dag)}
        )
        notes |= dict.fromkeys([*map(str, unknown_dags(dag, asked)), *dag.tables.failures.values()])
    terminal.rows(rows, empty="No DAG uses a timetable of airflow-provider-timetables.")
    if rows:
        terminal.say(f"Runs are counted over the last {SUMMED_DAYS} days.")
    if behind:
        terminal.note(
            f"More runs were missed than are counted for {listing(behind)}. "
            "They are counted in full once a scheduler has recorded them: check that one is running."
        )
    terminal.note(*notes)


@needs_metadata()
def why(args: Namespace, terminal: Terminal) -> None:
    dag = load_report(args)
    found = dag.explain(*parse_when(" ".join(args.when), dag.zone, dag.now))
    context = _context(dag, found)
    if found.entries:
        rows = [entry_row(entry, dag.zone) for entry in found.entries]
        terminal.rows(for_reading(rows, terminal.for_people))
        for sentence in context:
            terminal.say(short_reason(sentence))
    elif terminal.for_people:
        for sentence in _absence(dag, found, context):
            terminal.say(sentence if sentence not in context else short_reason(sentence))
    else:
        why_not = {"reason": " ".join(_absence(dag, found, context)), "reason_code": NOTHING_SCHEDULED.code}
        terminal.rows([status_row(None, dag.zone) | local_and_utc(found.first, dag.zone) | why_not])
    if found.more:
        narrower = "a time of day" + (", or give --rule" if dag.rule_tables and dag.rule is None else "")
        terminal.note(f"Only the first {len(found.entries)} occurrences are listed. Ask for {narrower}.")
    terminal.note(*found.notes)


def _context(dag: DagReport, found: Explanation) -> list[str]:
    day = dag.day_of(found.first)
    sentences = [f"{to_date(day)} is a day off: {reason}." for reason in found.days_off]
    if dag.rule is None:
        sentences += [one.sentence for one in moved_days(dag, [day]) if day in (one.usual, one.actual)]
    sentences += [
        f"Blackout from {local_time(one.start, dag.zone)} to {local_time(one.end, dag.zone)}: {one.reason}."
        for one in found.blackouts
    ]
    return sentences + about_rows(dag, broken_rules(dag))


def _absence(dag: DagReport, found: Explanation, context: list[str]) -> list[str]:
    moments = dag.schedule.moments
    near = {"before": moments.seek(found.first - 1, BACKWARD), "after": moments.seek(found.last + 1)}
    whole = f"Nothing is scheduled then. The schedule is: {dag.stored.timetable.description}."
    if dag.key_value is not None:
        whole = f"Nothing is scheduled for the {dag.key} {dag.key_value!r} then."
    return [
        whole if dag.rule is None else f"Rule {dag.rule} has nothing scheduled then.",
        *context,
        *(
            f"The occurrence {side} is {local_time(at, dag.zone)}."
            for side, at in near.items()
            if at is not None
        ),
    ]
