"""`add`, `remove`, `import` and `export`."""

from __future__ import annotations

import io
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timezone
from functools import partial

from ..core.time.english import counted
from ..core.time.instants import EARLIEST, LATEST, to_date
from ..core.time.stamps import parse_local_time
from ..core.time.zones import get_zone, zone_name
from ..editing.changes import Change, lookalikes, plan
from ..editing.clocks import Clocks, read_day
from ..editing.entries import Entry, Problems
from ..editing.files import read_file
from ..editing.kinds import Events, Holidays, Kind, Row
from ..editing.spreadsheet import write_csv
from ..editing.store import Store, open_store
from ..errors import TimetablesError
from ..sql.writing import writing
from .changes import show_changes, show_summary
from .terminal import Terminal, UsageError, printable

Opener = Callable[..., AbstractContextManager[Store]]

_ONLY_EVENTS = ("dag_id", "conf", "disabled", "timezone", "at")
_ONLY_HOLIDAYS = ("calendar", "working")


def add(args: Namespace, terminal: Terminal) -> None:
    owner, times = _owner_and_times(args)
    if not times:
        raise UsageError(f"{owner!r} is taken as the DAG's id. Give a moment after it, or pass --holidays.")
    if args.until and not (args.holidays and len(times) == 1):
        raise UsageError("--until ends one holiday. Give it with --holidays and one first day.")
    given = {"label": args.label, "conf": args.conf, "until": args.until}
    fields = {name: value for name, value in given.items() if value is not None}
    fields |= {"enabled": str(not args.disabled), "working": str(args.working)}
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    entries = [Entry(None, {"when": now if time.lower() == "now" else time, **fields}) for time in times]
    with _table(args, owner, "add") as (kind, store):
        _merge(kind.rows(entries, Problems()), kind, store, args, terminal)


def import_file(args: Namespace, terminal: Terminal) -> None:
    until = to_date(read_day(args.until, args.date_order)) if args.until else None
    with _table(args, args.calendar or args.dag_id, "import") as (kind, store):
        rows = read_file(args.file, args.encoding, kind, until, terminal.progress, terminal.note)
        _merge(rows, kind, store, args, terminal)


def remove(args: Namespace, terminal: Terminal) -> None:
    owner, times = _owner_and_times(args)
    if bool(times) == bool(args.first or args.until) or not (owner or args.holidays):
        what = "dates" if args.holidays else "a DAG's id and then moments"
        raise UsageError(f"Say what to remove: give {what}, or a range with --from and --until, not both.")
    with _table(args, owner, "remove") as (kind, store):
        with store(lock=False) as table:
            present = list(table.rows([owner]))
        changes = [Change("remove", row) for row in _chosen(present, times, kind, args)]
        show_changes(changes, kind, terminal)
        if changes and not args.dry_run:
            terminal.confirm(f"Remove {counted(len(changes), kind.noun)}?")
            # No lock is held while a person thinks, so a row may have been moved since it was shown.
            with store(lock=True) as table:
                now = {row.id: row for row in table.rows([owner])}
                if any(now.get(row.id) != row for _, row, _ in changes):
                    raise TimetablesError(
                        "These rows have changed meanwhile, so none was removed. Try again."
                    )
                table.apply(changes, terminal.progress)
        show_summary(changes, kind, terminal, dry_run=args.dry_run)


def export(args: Namespace, terminal: Terminal) -> None:
    with _table(args, args.calendar or args.dag_id, "export") as (kind, store), store(lock=False) as table:
        rows = list(terminal.progress(table.export(), "Reading", table.count()))
    if args.output != "csv":
        terminal.rows(rows)
    else:
        text = io.StringIO(newline="")
        write_csv(text, [kind.owner_column, kind.when_column, *kind.defaults], rows)
        if terminal.stream.isatty():
            terminal.stream.write("\n".join(map(printable, text.getvalue().split("\r\n"))))
        else:
            terminal.stream.write(("\ufeff" if args.bom else "") + text.getvalue())
    if not rows:
        terminal.note(f"There are no {kind.noun}s{f' for {kind.owner!r}' if kind.owner else ''}.")


def _owner_and_times(args: Namespace) -> tuple[str | None, list[str]]:
    if args.holidays or not args.values:
        return args.calendar or None, args.values
    return args.values[0], args.values[1:]


@contextmanager
def _table(args: Namespace, owner: str | None, verb: str) -> Iterator[tuple[Kind, Opener]]:
    given = vars(args)
    for name in _ONLY_EVENTS if args.holidays else _ONLY_HOLIDAYS:
        if given.get(name):
            remedy = "events. Leave it out, or --holidays" if args.holidays else "holidays. Add --holidays"
            raise UsageError(f"{'A DAG' if name == 'dag_id' else f'--{name}'} is only for {remedy}.")
    zone = get_zone(zone_name(args.timezone)) if args.timezone else None
    clocks = Clocks(zone, parse_local_time(args.at) if given.get("at") else None, args.conn_id)
    kind_class: type[Holidays | Events] = Holidays if args.holidays else Events
    with writing(args.conn_id, f"{verb} {kind_class.noun}s") as (engine, dialect):
        kind = kind_class(owner, given.get("date_order"), clocks, dialect)
        yield kind, partial(open_store, engine, kind, args.conn_id)


def _merge(rows: Sequence[Row], kind: Kind, store: Opener, args: Namespace, terminal: Terminal) -> None:
    with store(lock=not args.dry_run) as table:
        owners = {row.owner for row in rows}
        for names in lookalikes(set(map(kind.identity, owners)), set(map(kind.identity, table.owners()))):
            terminal.note(f"Check the spelling: {' and '.join(map(repr, names))} count as different names.")
        changes = list(plan(rows, table.rows(owners), kind))
        if not args.dry_run:
            table.apply(changes, terminal.progress)
    show_changes(changes, kind, terminal)
    show_summary(changes, kind, terminal, dry_run=args.dry_run)


def _chosen(present: Sequence[Row], times: Sequence[str], kind: Kind, args: Namespace) -> list[Row]:
    if not times:
        first = kind.bound(args.first, last=False) if args.first else EARLIEST
        last = kind.bound(args.until, last=True) if args.until else LATEST
        if first > last:
            raise UsageError(f"--from {args.first!r} is after --until {args.until!r}. Swap them.")
        return [row for row in present if first <= row.when <= last]
    problems, stored = Problems(), {row.when for row in present}
    named = kind.rows([Entry(None, {"when": time}) for time in times], problems)
    whose = f"of {kind.owner!r}" if kind.owner else "without a calendar"
    for time, row in zip(times, named, strict=True):
        if row.when not in stored:
            problems.add(None, f"There is no {kind.noun} {whose} at {time!r}. `export` lists the rows.")
    problems.raise_any()
    wanted = {row.when for row in named}
    return [row for row in present if row.when in wanted]
