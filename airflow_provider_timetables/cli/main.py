"""The `airflow-timetables` program."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from .. import __version__
from .declarations import COMMANDS
from .runner import run

PROGRAM = "airflow-timetables"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog=PROGRAM, description="See and manage schedules.")
    parser.add_argument("--version", action="version", version=__version__)
    choices = parser.add_subparsers(required=True, metavar="COMMAND", title="commands")
    for command in COMMANDS:
        choice = choices.add_parser(
            command.name, help=command.help, description=command.help, epilog=command.epilog(PROGRAM)
        )
        for option in command.options:
            choice.add_argument(*option.flags, **option.settings)
        choice.set_defaults(chosen_command=command)
    args = parser.parse_args(argv)
    return run(args.chosen_command, args)
