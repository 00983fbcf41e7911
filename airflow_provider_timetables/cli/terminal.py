"""What commands show and ask. Results go to standard output; notes, questions and progress do not."""

from __future__ import annotations

import getpass
import json
import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo
from typing import Any, TextIO, TypeVar

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from ..core.time.instants import Instant, to_datetime
from ..core.time.zones import to_local
from ..errors import TimetablesError

Item = TypeVar("Item")

# Control characters, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# In a pipe a row stays on one line, for grep.
_PIPE_WIDTH = 10_000
# Less work than this is over before anyone wonders.
_PROGRESS_FROM_ITEMS = 20_000


class UsageError(TimetablesError):
    """Arguments that do not go together."""


class Declined(TimetablesError):
    """A change that was not confirmed."""


def printable(text: str) -> str:
    """Text that cannot move the cursor or change the terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def local_and_utc(instant: Instant, zone: tzinfo) -> dict[str, Any]:
    """The two columns in which every command shows a moment."""
    return {"local": to_local(instant, zone), "utc": to_datetime(instant)}


def person_of(args: Namespace) -> str:
    """Who is editing, for the history."""
    if (named := getattr(args, "person", None)) is not None:
        return named
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        return f"uid {os.getuid()}"


class Terminal:
    def __init__(self, stream: TextIO, output: str = "table", yes: bool = False) -> None:
        self.stream = stream
        self.output = output
        self._yes = yes
        self.console = _console(stream)
        """For results that are drawn, such as a calendar. It reads no markup: style with `rich.text.Text`."""

    @property
    def for_people(self) -> bool:
        return self.output == "table"

    def say(self, text: str) -> None:
        """A sentence that is part of the result. It stays out of output that a program will read."""
        print(printable(text), file=self.stream if self.for_people else sys.stderr, flush=True)

    def note(self, text: str) -> None:
        self.stream.flush()
        print(printable(text), file=sys.stderr, flush=True)

    def rows(self, rows: Sequence[Mapping[str, Any]], *, empty: str | None = None) -> None:
        """Rows with the same keys, in the chosen format. `empty` is said in place of no rows."""
        if self.output in ("json", "yaml"):
            self.document(rows)
        elif rows:
            self._table(list(rows[0]), [[_cell(value) for value in row.values()] for row in rows])
        if empty and not rows:
            self.say(empty)

    def document(self, value: Any) -> None:
        """Any nesting of dicts and lists, as YAML if that was chosen and otherwise as JSON."""
        text = json.dumps(value, indent=2, default=_iso) + "\n"
        if self.output == "yaml":
            import yaml

            text = yaml.safe_dump(json.loads(text), sort_keys=False)
        self.stream.write(text)

    def confirm(self, question: str) -> None:
        """Returns only on a yes."""
        if self._yes:
            return
        if not (sys.stdin and sys.stdin.isatty()):
            raise Declined(f"{question} There is no terminal to ask on, so nothing was changed. Pass --yes.")
        self.stream.flush()
        print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Declined("Nothing was changed.")

    def progress(self, items: Iterable[Item], what: str, total: int) -> Iterator[Item]:
        """The same items. For long work, a bar in a terminal and a line for each tenth in a log."""
        if total < _PROGRESS_FROM_ITEMS:
            yield from items
        elif sys.stderr.isatty():
            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            with Progress(*columns, console=_console(sys.stderr), transient=True) as bar:
                yield from bar.track(items, total, description=what)
        else:
            for done, item in enumerate(items):
                if done % (total // 10 + 1) == 0:
                    self.note(f"{what}: {done:,} of {total:,}")
                yield item

    def _table(self, names: list[str], cells: list[list[str]]) -> None:
        if self.output == "plain":
            self.stream.writelines("\t".join(line) + "\n" for line in (names, *cells))
            return
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in names:
            table.add_column(name, overflow="fold")
        for line in cells:
            table.add_row(*line)
        self.console.print(table)


def _console(stream: TextIO) -> Console:
    width = None if stream.isatty() else _PIPE_WIDTH
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def _iso(value: Any) -> str:
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _cell(value: Any) -> str:
    if isinstance(value, bool | dict | list):
        value = json.dumps(value, ensure_ascii=False, default=_iso)
    return "" if value is None else printable(str(value))
