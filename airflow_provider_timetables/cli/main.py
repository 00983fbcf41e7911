"""The `airflow-timetables` program, and running one command."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import TextIO

from ..compat.task_access import command_environment, is_metadata_blocked
from ..errors import TimetablesError
from ..provider_info import __version__
from .command import Command, ExitCode
from .declarations import COMMANDS
from .terminal import Declined, Terminal, UsageError, printable

PROGRAM = "airflow-timetables"


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog=PROGRAM, description="See and manage schedules.")
    parser.add_argument("--version", action="version", version=__version__)
    choices = parser.add_subparsers(required=True, metavar="COMMAND", title="commands")
    for command in COMMANDS:
        command.declare(choice := choices.add_parser(command.name, help=command.help), PROGRAM)
        choice.set_defaults(chosen_command=command)
    args = parser.parse_args(argv)
    return int(run(args.chosen_command, args))


def run(command: Command, args: Namespace) -> int:
    """Keeps standard output for the result, and turns mistakes into a message and an exit code."""
    module, function = command.handler.split(":")
    try:
        with _results_only() as stream, _quiet(not command.logs), command_environment(), _in_task(command):
            terminal = Terminal(stream, getattr(args, "output", "table"), getattr(args, "yes", False))
            handler = getattr(import_module(f"{__package__}.{module}"), function)
            return int(handler(args, terminal) or ExitCode.OK)
    except TimetablesError as error:
        print(*map(printable, str(error).split("\n")), sep="\n", file=sys.stderr)
        return {UsageError: ExitCode.USAGE, Declined: ExitCode.DECLINED}.get(type(error), ExitCode.PROBLEM)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return ExitCode.INTERRUPTED
    except BrokenPipeError:
        return ExitCode.PIPE_CLOSED


@contextmanager
def _in_task(command: Command) -> Iterator[None]:
    """Explains why a command that needs Airflow's metadata database fails in a task of Airflow 3."""
    try:
        yield
    except Exception as error:
        from sqlalchemy.exc import UnboundExecutionError

        # The command may have put its own words on it, which are meant for a database that is down.
        causes = (error, error.__context__)
        if not (is_metadata_blocked() and any(isinstance(one, UnboundExecutionError) for one in causes)):
            raise
        raise TimetablesError(
            f"`{command.name}` needs Airflow's metadata database here, and Airflow 3 keeps tasks away from "
            "it. Run it outside a task, on a host that has Airflow's configuration. In a task, use the "
            "commands that take --conn-id, such as add, import, remove and export, or plain SQL."
        ) from None


@contextmanager
def _results_only() -> Iterator[TextIO]:
    """Airflow logs to standard output and DAG files print to it. Both go to standard error instead."""
    results: TextIO = sys.stdout
    is_the_real_one = results is sys.__stdout__
    with redirect_stdout(sys.stderr):
        if not is_the_real_one:
            yield results
            return
        # Log handlers that exist already hold the stream itself, and some write while the process exits.
        results.flush()
        with open(os.dup(results.fileno()), "w", encoding="utf-8", errors="backslashreplace") as copy:
            os.dup2(sys.stderr.fileno(), results.fileno())
            yield copy


@contextmanager
def _quiet(wanted: bool) -> Iterator[None]:
    before = logging.root.manager.disable
    if wanted:
        logging.disable(logging.INFO)
    if wanted and not sys.warnoptions:
        # Airflow turns deprecation warnings on as it is imported, unless it sees a choice like -W's.
        sys.warnoptions.append("ignore::DeprecationWarning")
        for category in (DeprecationWarning, FutureWarning):
            warnings.simplefilter("ignore", category)
    try:
        yield
    finally:
        logging.disable(before)
