"""Commands as plain data. Every `airflow` call loads them, so declaring one imports nothing heavy."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple


class Exit(IntEnum):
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
    """A "module:function" of `cli`. It takes the arguments and a `Terminal`, and may give an `Exit`."""
    options: Sequence[Option] = ()
    example: str | None = None
    """Arguments to show at the end of its help."""
    logs: bool = False
    """Whether log lines below WARNING are wanted, as they are from a service."""

    def epilog(self, program: str) -> str | None:
        return self.example and f"Example: {program} {self.name} {self.example}"


OUTPUT = Option(
    "-o",
    "--output",
    choices=("table", "json", "yaml", "plain"),
    default="table",
    help="Output format (default: table)",
)
YES = Option("-y", "--yes", action="store_true", help="Do not ask for confirmation")
AS = Option(
    "--as", dest="person", metavar="NAME", help="Who edits, for the history (default: your login name)"
)
DRY_RUN = Option("--dry-run", action="store_true", help="Show what would change, and change nothing")
