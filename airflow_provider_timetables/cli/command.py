"""Commands as plain data. Every `airflow` call loads them, so declaring one imports nothing heavy."""

from __future__ import annotations

import re
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from enum import IntEnum
from textwrap import fill
from typing import Any, NamedTuple

_HELP_WIDTH = 78


class ExitCode(IntEnum):
    OK = 0
    PROBLEM = 1
    """The command could not do its work, or it found a problem."""
    USAGE = 2
    DECLINED = 3
    """Nothing was changed, for want of confirmation."""
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class Option:
    """Takes what `argparse`'s `add_argument` takes."""

    def __init__(self, *flags: str, **settings: Any) -> None:
        self.flags = flags
        self.settings = settings


class Command(NamedTuple):
    name: str
    help: str
    handler: str
    """A "module:function" of `cli`. It takes the arguments and a `Terminal`, and may give an `ExitCode`."""
    options: Sequence[Option] = ()
    example: str | None = None
    """Arguments to show at the end of its help."""
    description: str = ""
    """One of `declarations.descriptions`."""
    logs: bool = False
    """Whether log lines below WARNING are wanted, as they are from a service."""

    def epilog(self, program: str) -> str | None:
        return self.example and f"Example: {program} {self.name} {self.example}"

    @property
    def long_help(self) -> str:
        """Wrapped here, since argparse would join the paragraphs and Airflow would wrap nothing."""
        paragraphs = f"{self.help}.\n\n{self.description.strip()}".strip().split("\n\n")
        return "\n\n".join(
            "\n".join(
                fill(
                    item, _HELP_WIDTH, subsequent_indent="  " * item.startswith("- "), break_on_hyphens=False
                )
                for item in re.split(r"\n(?=- )", paragraph)
            )
            for paragraph in paragraphs
        )

    def declare(self, parser: ArgumentParser, program: str) -> None:
        parser.description, parser.epilog = self.long_help, self.epilog(program)
        parser.formatter_class = RawDescriptionHelpFormatter
        for option in self.options:
            parser.add_argument(*option.flags, **option.settings)


OUTPUT = Option(
    "-o",
    "--output",
    choices=("table", "json", "yaml", "plain"),
    default="table",
    help="The format of the output; plain is separated by tabs (default: table)",
)
YES = Option("-y", "--yes", action="store_true", help="Do not ask for confirmation")
AS = Option(
    "--as",
    dest="person",
    metavar="NAME",
    help="The name under which the history lists this edit (default: your login name)",
)
KEY = Option("--key", type=str.strip, help="Only the series with this value of the timetable's key=")
DRY_RUN = Option("--dry-run", action="store_true", help="Show what would change, and change nothing")
