"""`export`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from contextlib import closing
from itertools import chain, repeat

from ..editing.export import ColumnBatch, export_rows
from ..editing.files.spreadsheet import as_csv
from .apply import export_named_rows
from .editing import chosen_table, rare_garbage_collection
from .terminal import Terminal, UsageError, escaped


def export(args: Namespace, terminal: Terminal) -> None:
    if args.name_rows and not args.format:
        raise UsageError("--name-rows is for the file that `apply` takes. Add --format yaml.")
    (export_named_rows if args.format else _export_table)(args, terminal)


def _export_table(args: Namespace, terminal: Terminal) -> None:
    is_shown = terminal.stream.isatty()
    with (
        rare_garbage_collection(),
        terminal.whole_or_nothing(),
        chosen_table(args, args.calendar or args.dag_id, "export") as table,
        closing(export_rows(table, terminal, args.rule)) as found,
    ):
        first = next(found)
        if args.output == "csv":
            terminal.stream.write("\ufeff" * (args.bom and not is_shown))
            _write_csv(chain([first], found), terminal, is_shown)
        else:
            terminal.batches(
                list(map(dict, map(zip, repeat(batch), zip(*batch.values(), strict=True))))
                for batch in chain([first], found)
            )
    if not first[table.when_column]:
        terminal.note(f"There are no {table.noun}s{f' for {table.owner!r}' if table.owner else ''}.")


def _write_csv(batches: Iterable[ColumnBatch], terminal: Terminal, is_shown: bool) -> None:
    for number, batch in enumerate(batches):
        text = as_csv(batch, with_header=not number)
        terminal.stream.write("\n".join(map(escaped, text.split("\r\n"))) if is_shown else text)
