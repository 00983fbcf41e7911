"""`apply`, and `export --format yaml`."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.time.english import counted
from ..core.time.zones import parse_zone
from ..editing import named_rows, storage
from ..editing.editable import EditableTable
from ..editing.files import schedule_files
from ..editing.named_rows import Apply, NameRows, Owners, TablesByKind, WritesByKind
from ..editing.pipeline import commit, preview
from ..editing.rules import RulesOfAnyDag
from ..editing.standard_tables import BlackoutsTable, EventsTable, HolidaysTable, TimesTable
from ..editing.storage import RowWrite
from ..sources.sql.client import writing
from .command import ExitCode
from .editing import DONE, ROWS_SHOWN, old_values, rare_garbage_collection
from .terminal import Terminal, UsageError, escaped, person_of

_KINDS: dict[str, type[EditableTable]] = {
    "rules": RulesOfAnyDag,
    "times": TimesTable,
    "events": EventsTable,
    "blackouts": BlackoutsTable,
    "holidays": HolidaysTable,
}


def apply(args: Namespace, terminal: Terminal) -> ExitCode:
    if args.json_schema:
        terminal.stream.write(schedule_files.json_schema())
        return ExitCode.OK
    if not (args.files and args.conn_id):
        raise UsageError("Give the files and the database, as in `apply schedules.yaml --conn-id schedules`.")
    with rare_garbage_collection(), _tables(args, "apply the files") as tables:
        wanted = schedule_files.read_files(args.files, tables)
        edit = Apply(tables, wanted.owners, terminal, wanted.rows)
        asks = args.check or not args.yes
        plan = preview(edit) if asks else commit(edit, person_of(args))
        _show(plan.effect, tables, terminal)
        counts = Counter(one.action for writes in plan.effect.values() for one in writes)
        if counts and asks and not args.check:
            terminal.confirm(f"Make {counted(counts.total(), 'change')}?")
            commit(edit, person_of(args), plan)
    done = [
        f"{counted(count, 'row')} {'would be ' * args.check}{DONE[action]}"
        for action, count in sorted(counts.items())
    ]
    terminal.say(f"{', '.join(done)}." if done else "The tables match the files.")
    return ExitCode.PROBLEM if args.check and counts else ExitCode.OK


def export_named_rows(args: Namespace, terminal: Terminal) -> None:
    if args.rules or args.rule is not None:
        raise UsageError(
            "Applying only a DAG's rules would delete its other named rows. Leave out --rules and --rule."
        )
    owners: Owners = dict.fromkeys(_KINDS)
    if args.dag_id or args.calendar or args.holidays:
        of_dag = {kind: [args.dag_id] for kind in schedule_files.OF_A_DAG if args.dag_id}
        holidays = {"holidays": [args.calendar] if args.calendar else None}
        owners = {**of_dag, **(holidays if args.calendar or args.holidays else {})}
    with rare_garbage_collection(), _tables(args, "export the rows") as tables:
        if args.name_rows:
            named = commit(NameRows(tables, owners, terminal), person_of(args)).effect
            terminal.note(f"{counted(sum(map(len, named.values())), 'row')} got a name.")
        with storage.transaction(tables["rules"]) as connection:
            rows = {kind: list(named_rows.stored(connection, tables[kind], owners[kind])) for kind in owners}
            left_out = sum(
                1 for kind in owners for _ in named_rows.unnamed(connection, tables[kind], owners[kind])
            )
        text = schedule_files.as_yaml(tables, rows, args.dag_id, args.calendar)
    is_shown = terminal.stream.isatty()
    with terminal.whole_or_nothing():
        terminal.stream.write("\n".join(map(escaped, text.split("\n"))) if is_shown else text)
    if left_out:
        terminal.note(
            f"Left out for want of a name: {counted(left_out, 'row')}. --name-rows gives each a name."
        )


@contextmanager
def _tables(args: Namespace, purpose: str) -> Iterator[TablesByKind]:
    zone = parse_zone(args.timezone) if args.timezone else None
    with writing(args.conn_id, purpose) as (engine, dialect):
        yield {kind: table(args.conn_id, engine, dialect, zone=zone) for kind, table in _KINDS.items()}


def _show(writes: WritesByKind, tables: TablesByKind, terminal: Terminal) -> None:
    # What is deleted must not be among the rows that a long list leaves out.
    changes = [(tables[kind], one) for kind in writes for one in writes[kind]]
    changes.sort(key=lambda pair: ("remove", "update", "add").index(pair[1].action))
    shown = changes[:ROWS_SHOWN] if terminal.for_people else changes
    terminal.rows([_line(*pair) for pair in shown])
    if len(shown) < len(changes):
        terminal.say(f"{len(shown)} of {len(changes):,} changes are shown. -o plain lists them all.")


def _line(table: EditableTable, change: RowWrite) -> dict[str, object]:
    action, row, was = change
    values = row.details if action == "remove" else named_rows.as_in_file(table, row)
    given = was or {name for name, value in values.items() if value != table.defaults.get(name)} - {"name"}
    # A conf may hold a secret, and this output often ends up in a log.
    shown = {
        name: "hidden" if name == "conf" else values.get(name) for name in {**values, **was} if name in given
    }
    return {
        "action": action,
        "kind": table.noun,
        "of": row.owner,
        "name": values["name"],
        "values": shown,
        "was": old_values(change),
    }
