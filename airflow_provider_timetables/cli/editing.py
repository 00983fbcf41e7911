"""`add`, `remove` and `import`, and showing what they did or would do."""

from __future__ import annotations

import gc
import json
import re
import tempfile
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from ..core.rules.conf import differing_keys
from ..core.time.english import counted, listing
from ..core.time.instants import MINUTE, SECOND
from ..core.time.stamps import parse_local_time
from ..core.time.zones import parse_zone
from ..editing import table_edits
from ..editing.editable import EditableTable, TableRow
from ..editing.export import ColumnBatch
from ..editing.files.any_format import read_file
from ..editing.files.options import FileOptions
from ..editing.files.spreadsheet import as_csv
from ..editing.pipeline import commit, preview
from ..editing.planning import conf_text
from ..editing.rules import OPTIONS, RulesTable
from ..editing.standard_tables import EventsTable, HolidaysTable
from ..editing.storage import RowWrite
from ..errors import TimetablesError
from ..sources.sql.client import writing
from ..timetables.rule_table import OWN_OPTIONS
from .terminal import Terminal, UsageError, person_of

_ONLY_FOR = {
    **dict.fromkeys(("dag_id", "conf", "replace_conf", "disabled", "timezone"), ("event", "rule")),
    **dict.fromkeys(("first", "until"), ("event", "holiday")),
    **dict.fromkeys((*OWN_OPTIONS, "name"), ("rule",)),
    "at": ("event",),
    "calendar": ("holiday", "rule"),
    "working": ("holiday",),
}
ROWS_SHOWN = 100
DONE = {"add": "added", "update": "updated", "remove": "removed"}


def add(args: Namespace, terminal: Terminal) -> None:
    owner, times = _owner_and_times(args)
    if not times:
        wanted = (
            "a cron expression after it" if _is_for_rules(args) else "a time after it, or pass --holidays"
        )
        raise UsageError(f"{owner!r} is taken as the DAG's id. Give {wanted}.")
    if args.rule is not None and len(times) > 1:
        raise UsageError("--rule changes one rule. Give it one cron expression, in quotation marks.")
    if args.until and not (args.holidays and len(times) == 1):
        raise UsageError("--until ends one holiday. Give it with --holidays and one first day.")
    given = {"label": args.label, "conf": args.conf, "until": args.until}
    if _is_for_rules(args):
        given |= {"id": args.rule, "name": args.name, **{name: getattr(args, name) for name in OPTIONS}}
    fields = {name: str(value) for name, value in given.items() if value is not None}
    fields |= {"enabled": str(not args.disabled), "working": str(args.working)}
    with chosen_table(args, owner, "add") as table:
        _merge(table, table.typed(times, fields), args, terminal, args.rule)


def import_file(args: Namespace, terminal: Terminal) -> None:
    columns = {
        name.strip().lower(): heading for name, _, heading in _pairs(args.column, "--column", "day=Datum")
    }
    where = _pairs(args.where, "--where", "type=public")
    if args.rule is not None:
        where.append(("id", "=", str(args.rule)))
    options = FileOptions(
        args.encoding, args.until, args.sheet, columns, where, args.ignore_column or (), args.working
    )
    with rare_garbage_collection(), chosen_table(args, args.calendar or args.dag_id, "import") as table:
        _merge(table, read_file(table, args.file, options, terminal), args, terminal)


def remove(args: Namespace, terminal: Terminal) -> None:
    owner, times = _owner_and_times(args)
    if _is_for_rules(args):
        if not owner or bool(times) == (args.rule is not None):
            raise UsageError("Say what to remove: give a DAG's id, and then cron expressions or --rule ID.")
    elif bool(times) == bool(args.first or args.until) or not (owner or args.holidays):
        what = "dates" if args.holidays else "a DAG's id and then times"
        raise UsageError(f"Say what to remove: give {what}, or a range with --from and --until, not both.")
    with chosen_table(args, owner, "remove") as table:
        if isinstance(table, RulesTable):
            find = partial(table_edits.rules_with, table, times, args.rule)
        elif times:
            find = partial(table_edits.rows_at, table, times)
        else:
            find = partial(table_edits.rows_between, table, args.first, args.until)
        edit = table_edits.Remove(table, terminal, find, args.conf)
        try:
            shown = preview(edit)
        except table_edits.ReversedRange as error:
            raise UsageError(str(error)) from None
        _show_changes(shown.effect, table, terminal)
        if shown.effect and not args.dry_run:
            terminal.confirm(f"Remove {counted(len(shown.effect), table.noun)}?")
            commit(edit, person_of(args), shown)
    _show_summary(shown.effect, table, terminal, dry_run=args.dry_run)


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
    """Rows make no cycles, so at its usual pace the collector only slows a large import or export."""
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _pairs(texts: Sequence[str] | None, option: str, example: str) -> list[tuple[str, str, str]]:
    pairs = []
    for text in texts or ():
        if not (match := re.fullmatch(r"(.+?)(!?=)(.*)", text, re.S)):
            raise UsageError(f"{option} {text!r} needs a name, '=' and a value, as in {option} {example}.")
        pairs.append((match[1], match[2], match[3]))
    return pairs


def _owner_and_times(args: Namespace) -> tuple[str | None, list[str]]:
    if args.holidays or not args.values:
        return args.calendar or None, args.values
    return args.values[0], args.values[1:]


def _is_for_rules(args: Namespace) -> bool:
    return args.rules or args.rule is not None


@contextmanager
def chosen_table(
    args: Namespace, owner: str | None, verb: str
) -> Iterator[EventsTable | HolidaysTable | RulesTable]:
    given = vars(args)
    if args.holidays and _is_for_rules(args):
        raise UsageError("--holidays and --rules are different tables. Leave one of them out.")
    table = HolidaysTable if args.holidays else RulesTable if _is_for_rules(args) else EventsTable
    for name, nouns in _ONLY_FOR.items():
        option = {"dag_id": "A DAG", "first": "--from"}.get(name, f"--{name.replace('_', '-')}")
        if given.get(name) and table.noun not in nouns:
            flags = " or ".join(f"--{noun}s" for noun in nouns)
            remedy = f"Leave it out, or --{table.noun}s" if "event" in nouns else f"Add {flags}"
            raise UsageError(f"{option} is only for {' and '.join(f'{noun}s' for noun in nouns)}. {remedy}.")
        if given.get(name) and table is RulesTable and name in OPTIONS and verb != "add":
            raise UsageError(
                f"Each rule has its own {name}, which {verb} takes as it is. Leave out {option}."
            )
    zone = parse_zone(args.timezone) if args.timezone else None
    at = parse_local_time(args.at) if given.get("at") else None
    with writing(args.conn_id, f"{verb} {table.noun}s") as (engine, dialect):
        yield table(args.conn_id, engine, dialect, owner, given.get("date_order"), zone, at)


def _merge(
    table: EditableTable,
    rows: Sequence[TableRow],
    args: Namespace,
    terminal: Terminal,
    rule_id: int | None = None,
) -> None:
    save = partial(_save_old_rows, table, terminal) if args.replace_conf else None
    edit = table_edits.Merge(table, terminal, rows, save, rule_id)
    changes = (preview(edit) if args.dry_run else commit(edit, person_of(args))).effect
    _show_changes(changes, table, terminal)
    _show_summary(changes, table, terminal, dry_run=args.dry_run)


def _save_old_rows(table: EditableTable, terminal: Terminal, rows: Sequence[TableRow]) -> None:
    """In a file that only this user can read, since a conf may hold a secret and output ends up in logs."""
    saved: ColumnBatch = {
        **({"id": [row.id for row in rows]} if table.has_ids else {}),
        table.owner_column: [row.owner for row in rows],
        table.when_column: [table.exported(table.written(row.when)) for row in rows],
        **{name: [row.details[name] for row in rows] for name in table.defaults},
    }
    try:
        handle, path = tempfile.mkstemp(prefix="timetables-replaced-", suffix=".csv")
        with open(handle, "w", encoding="utf-8", newline="") as file:
            file.write(as_csv(saved))
    except OSError as error:
        raise TimetablesError(
            f"Cannot save the old conf ({error.strerror}), so nothing was changed. "
            "Set TMPDIR to a writable folder."
        ) from None
    terminal.note(f"The old rows are saved in {path}. Importing it with --replace-conf brings them back.")


def _show_changes(changes: Sequence[RowWrite], table: EditableTable, terminal: Terminal) -> None:
    cut = terminal.for_people and len(changes) > ROWS_SHOWN
    shown = [change for change in changes if change.action in DONE][:ROWS_SHOWN] if cut else changes
    any_update = any(change.was for change in shown)
    rows = [_columns(one, table) | ({"was": old_values(one)} if any_update else {}) for one in shown]
    if any(one.row.is_replacing for one in shown):
        blank = dict.fromkeys(next(row for row in rows if "replaces" in row))
        rows = [blank | row for row in rows]
    if terminal.for_people and isinstance(table, RulesTable):
        unused = {name for name in ("id", "name", *OPTIONS) if all(row[name] is None for row in rows)}
        rows = [{name: value for name, value in row.items() if name not in unused} for row in rows]
    terminal.rows(rows)
    if cut and shown:
        terminal.say(f"{len(shown)} of {len(changes):,} rows are shown. -o plain lists them all.")


def _show_summary(
    changes: Sequence[RowWrite], table: EditableTable, terminal: Terminal, *, dry_run: bool
) -> None:
    counts = Counter(change.action for change in changes)
    phrases = [
        f"{counted(count, table.noun)} {'would be ' if dry_run and action in DONE else ''}"
        + DONE.get(action, action)
        for action, count in sorted(counts.items())
    ]
    terminal.say(
        f"{', '.join(phrases) or f'No {table.noun}s were found'}.{' Nothing was changed.' * dry_run}"
    )
    recently = time.time() * SECOND - MINUTE
    if isinstance(table, EventsTable) and (
        past := sum(action == "add" and row.when < recently for action, row, _ in changes)
    ):
        terminal.note(f"In the past: {counted(past, 'new event')}. `status` shows which of them still run.")


def _columns(change: RowWrite, table: EditableTable) -> dict[str, object]:
    action, row, _ = change
    # A conf may hold a secret, and this output often ends up in a log.
    details = {name: row.details.get(name, table.defaults[name]) for name in table.defaults if name != "conf"}
    return {"action": action, table.owner_column: row.owner, **table.shown(row), **details}


def old_values(change: RowWrite) -> dict[str, object] | None:
    """Of a conf, only the names of the keys that differ."""
    was: dict[str, object] = dict(change.was)
    if "conf" in was:
        was["conf"] = "hidden"
        # What the table held may be no JSON object.
        with suppress(ValueError, TypeError, AttributeError):
            old, new = (json.loads(conf_text(values)) for values in (change.was, change.row.details))
            keys = differing_keys(old, new)
            was["conf"] = f"hidden; differs in {listing(keys)}" if keys else "hidden"
    return was or None
