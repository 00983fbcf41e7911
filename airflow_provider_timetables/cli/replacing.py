"""`skip` and `move`."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from datetime import tzinfo

from ..core.planning.occurrences import Occurrence
from ..core.rules.conf import parse_conf
from ..core.time.english import local_time
from ..core.time.instants import DAY, HOUR, MINUTE, SECOND, Instant, Span, wall_on
from ..core.time.stamps import parse_time
from ..core.time.zones import get_zone, local_day, to_instant, to_wall
from ..editing.choosing import Choice, zone_of
from ..editing.dag_edits import DagEdit, events_source
from ..editing.pipeline import commit, preview
from ..editing.replacing import MoveRun, RestoreRun, SkipRun
from ..errors import InvalidValue
from ..reports.dag import DagReport
from .reporting import local, needs_metadata, parse_when
from .terminal import Terminal, UsageError, person_of

_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_AMOUNT = r"(\d{1,5}) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?) ?"


@needs_metadata()
def skip(args: Namespace, terminal: Terminal) -> None:
    dag, zone, choice = _choice(args)
    edit = (
        RestoreRun(dag.dag_id, zone, choice) if args.undo else SkipRun(dag.dag_id, zone, choice, args.reason)
    )
    _carry_out(edit, dag, args, terminal)


@needs_metadata()
def move(args: Namespace, terminal: Terminal) -> None:
    if (args.to is not None) + (args.by is not None) + args.undo != 1:
        raise UsageError("Give one of --to, --by and --undo, as in --to '2027-04-05 15:00' or --by 2h.")
    dag, zone, choice = _choice(args)
    if args.undo:
        _carry_out(RestoreRun(dag.dag_id, zone, choice), dag, args, terminal)
    else:
        to = _by(args.by, zone) if args.to is None else _to(args.to, zone, dag.now)
        _carry_out(MoveRun(dag.dag_id, zone, choice, to, args.reason), dag, args, terminal)


def _choice(args: Namespace) -> tuple[DagReport, tzinfo, Choice]:
    if args.undo and args.reason is not None:
        raise UsageError("--undo deletes the row, so nothing would keep the --reason. Leave it out.")
    dag, text = DagReport.load(args.dag_id, key_value=args.key), " ".join(args.when)
    dag.check_key()
    key = (dag.key, args.key) if dag.key and args.key is not None else None
    zone = zone_of(dag, args.rule)
    when = None if text.strip().lower() == "next" else Span(*parse_when(text, zone, dag.now))
    conf = None if args.conf is None else parse_conf(args.conf)
    return dag, zone, Choice(when, args.rule, conf, args.written, key)


def _to(text: str, zone: tzinfo, now: Instant) -> Callable[[Occurrence], Instant]:
    """A time alone keeps the run's day, and a day alone its time."""
    if text.strip().lower() == "now":
        return lambda _: now - now % SECOND
    with suppress(InvalidValue):
        time = parse_time(text)
        own = get_zone(time.zone) if time.zone else zone
        return lambda one: to_instant(wall_on(local_day(one.at, own), time.since_midnight), own)
    first, last = parse_when(text, zone, now)
    if last - first < MINUTE:
        return lambda _: first
    return lambda one: to_instant(wall_on(local_day(first, zone), to_wall(one.at, zone) % DAY), zone)


def _by(text: str, zone: tzinfo) -> Callable[[Occurrence], Instant]:
    """Whole days keep the local time, as an offset's do."""
    words = text.strip().lower()
    if not re.fullmatch(rf"[-+]?(?:{_AMOUNT})+", words):
        raise UsageError(f"--by {text!r} is not a duration. Write it as in 90m, 2h30m, '1 day' or --by=-2h.")
    length = sum(int(number) * _UNITS[unit[0]] for number, unit in re.findall(_AMOUNT, words))
    length *= -1 if words.startswith("-") else 1

    def moved(one: Occurrence) -> Instant:
        own = zone if one.replaced else one.part.zone
        return one.at + length if length % DAY else to_instant(to_wall(one.at, own) + length, own)

    return moved


def _carry_out(edit: DagEdit, dag: DagReport, args: Namespace, terminal: Terminal) -> None:
    plan, zone = preview(edit) if args.dry_run else commit(edit, person_of(args)), edit.zone
    verdicts = [(before, after) for before, after in plan.effect.verdicts if before and after]
    terminal.rows(
        [
            {
                "written": local(before.occurrence.written, zone),
                "rule_id": before.occurrence.row_id,
                "label": before.occurrence.label,
                "was_due_at": local(before.status.due, zone),
                "due_at": local(after.status.due, zone),
                "state": after.status.state,
            }
            | ({"key": before.occurrence.series.key_value} if dag.key or not terminal.for_people else {})
            for before, after in verdicts
        ]
    )
    due = verdicts[0][1].status.due
    result = "does not run" if due is None else f"runs at {local_time(due, zone)}"
    if all(change.action == "unchanged" for change in plan.writes):
        terminal.say(f"It {result} already. Nothing was changed.")
    elif args.dry_run:
        terminal.say(f"After this edit it {result}. Nothing was changed.")
    else:
        terminal.say(f"Now it {result}.{'' if args.undo else ' --undo takes that back.'}")
    for one in plan.effect.staying[:1]:
        at, written = (local_time(time, zone) for time in (one.at, one.written))
        terminal.note(f"A run still starts at {at}, because another time ({written}) shares it.")
    if twin := plan.effect.twin:
        at = local_time(twin.at, zone)
        terminal.note(f"There is a run with the same conf at {at} already, and {twin.result}.")
    terminal.note(*plan.effect.on_other_dags(dag, zone))
    if events_source(dag).watch is False or not dag.has_watcher:
        terminal.note(
            "No watcher follows the table, so an edit counts from the next parse of the DAG's file."
        )
