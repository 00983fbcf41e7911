"""What commands show and ask. Results go to standard output; notes, questions and progress do not."""

from __future__ import annotations

import getpass
import json
import os
import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import tzinfo
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import TextIO, cast

import msgspec
from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from ..core.sequences import Item
from ..core.time.instants import Instant, to_datetime
from ..core.time.zones import to_local
from ..errors import TimetablesError
from ..reports.shortening import shortened

OutputRows = Sequence[Mapping[str, object]]

# Control characters, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# In a pipe a row stays on one line, for grep.
_PIPE_WIDTH = 10_000
# Fitting cells to a terminal takes a millisecond a row, and a longer list is for a pager or grep anyway.
_MOST_ROWS_FOLDED = 200
# Less work than this is over before anyone wonders.
_PROGRESS_FROM_ITEMS = 20_000
# In bytes. A small export needs no folder that may be written.
_HELD_IN_MEMORY = 10_000_000


class UsageError(TimetablesError):
    """Arguments that do not go together."""


class Declined(TimetablesError):
    """A change that was not confirmed."""


def escaped(text: str) -> str:
    """Text that cannot move the cursor or change the terminal."""
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable(text: str) -> str:
    """For all that is shown to people."""
    return escaped(shortened(text))


def local_and_utc(instant: Instant, zone: tzinfo) -> dict[str, object]:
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

    def say(self, *sentences: str) -> None:
        """Lines that are part of the result. They stay out of output that a program will read."""
        for text in sentences:
            print(printable(text), file=self.stream if self.for_people else sys.stderr, flush=True)

    def note(self, *notes: str) -> None:
        self.stream.flush()
        for text in notes:
            print(printable(text), file=sys.stderr, flush=True)

    def rows(self, rows: OutputRows, *, empty: str | None = None) -> None:
        """Rows with the same keys, in the chosen format. `empty` is said in place of no rows."""
        if self.for_people:
            self._table(rows, printable)
        elif self.output == "plain":
            self.batches([rows])
        else:
            self.batches([json.loads(json.dumps(rows, default=_iso))])
        if empty and not rows:
            self.say(empty)

    def batches(self, batches: Iterable[OutputRows]) -> None:
        """One list of plain values that comes in parts. Nothing is shortened, and a table starts anew."""
        is_first = True
        for rows in filter(None, batches):
            if self.output == "json":
                self.stream.write(("[" if is_first else ",") + _as_json(rows)[1:-2])
            elif self.output == "yaml":
                self.stream.write(_as_yaml(rows))
            elif self.output == "plain":
                self.stream.write("\t".join(rows[0]) + "\n" if is_first else "")
                self.stream.writelines(
                    "\t".join(map(escaped, map(_cell, row.values()))) + "\n" for row in rows
                )
            else:
                self._table(rows, escaped)
            is_first = False
        if self.output in ("json", "yaml"):
            self.stream.write("[]\n" if is_first else "\n]\n" if self.output == "json" else "")

    @contextmanager
    def whole_or_nothing(self) -> Iterator[None]:
        """Holds the results back until all are there, since half a list looks like a whole one.

        It also keeps a slow reader, such as a pager, from holding a transaction open.
        """
        stream = self.stream
        try:
            with SpooledTemporaryFile(_HELD_IN_MEMORY, "w+", encoding="utf-8", newline="") as held:
                self.stream = self.console.file = cast(TextIO, held)
                yield
                held.seek(0)
                with _undone_on_failure(stream):
                    shutil.copyfileobj(held, stream)
                    stream.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise TimetablesError(
                f"Cannot write the output ({error.strerror}). "
                "Free some space, both where it goes and in the folder that TMPDIR names."
            ) from None
        finally:
            self.stream = self.console.file = stream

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
            rest, tenth = iter(items), total // 10 + 1
            for done in range(0, total, tenth):
                self.note(f"{what}: {done:,} of {total:,}")
                yield from islice(rest, tenth)
            yield from rest

    def _table(self, rows: OutputRows, show: Callable[[str], str]) -> None:
        if not rows:
            return
        lines = [[show(_cell(value)) for value in row.values()] for row in rows]
        if len(lines) > _MOST_ROWS_FOLDED:
            self.stream.writelines(_aligned(list(rows[0]), lines))
            return
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in rows[0]:
            table.add_column(name, overflow="fold")
        for line in lines:
            table.add_row(*line)
        self.console.print(table)


def _aligned(names: list[str], lines: list[list[str]]) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip(names, *lines, strict=True)]
    header, *body = ("   ".join(map(set_cell_size, line, widths)) + "\n" for line in (names, *lines))
    yield from (header, "─" * cell_len(header[:-1]) + "\n", *body)


@contextmanager
def _undone_on_failure(stream: TextIO) -> Iterator[None]:
    """Cuts a file back to what it had. What has gone into a pipe cannot be taken back."""
    try:
        size = os.fstat(stream.fileno()).st_size
    except OSError:
        size = 0
    try:
        yield
    except BaseException:
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            os.ftruncate(stream.fileno(), size)
            # What is still in the buffer would be written as the stream is closed.
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


def _as_json(rows: OutputRows) -> str:
    """In ASCII. The standard library is far slower, and is left with half Unicode characters."""
    try:
        text = msgspec.json.format(msgspec.json.encode(rows), indent=2).decode()
    except UnicodeError:
        return json.dumps(rows, indent=2)
    return text if text.isascii() else re.sub("[^\0-\x7f]+", lambda match: json.dumps(match[0])[1:-1], text)


def _as_yaml(rows: OutputRows) -> str:
    import yaml

    try:
        return yaml.dump(rows, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False)
    except UnicodeError:
        return yaml.safe_dump(rows, sort_keys=False)


def _console(stream: TextIO) -> Console:
    width = None if stream.isatty() else _PIPE_WIDTH
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def _iso(value: object) -> str:
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _cell(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return "true" if value else "false"
    return (
        json.dumps(value, ensure_ascii=False, default=_iso) if isinstance(value, dict | list) else str(value)
    )
