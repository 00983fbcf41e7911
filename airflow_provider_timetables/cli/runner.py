"""Runs one command: keeps standard output for its result, and turns mistakes into a message and a code."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import TextIO

from ..errors import TimetablesError
from .command import Command, Exit
from .terminal import Declined, Terminal, UsageError, printable


def run(command: Command, args: Namespace) -> int:
    module, function = command.handler.split(":")
    try:
        with _results_only() as stream, _quiet(not command.logs):
            terminal = Terminal(stream, getattr(args, "output", "table"), getattr(args, "yes", False))
            handler = getattr(import_module(f"{__package__}.{module}"), function)
            return int(handler(args, terminal) or Exit.OK)
    except TimetablesError as error:
        print(*map(printable, str(error).split("\n")), sep="\n", file=sys.stderr)
        return {UsageError: Exit.USAGE, Declined: Exit.DECLINED}.get(type(error), Exit.PROBLEM)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return Exit.INTERRUPTED
    except BrokenPipeError:
        return Exit.PIPE_CLOSED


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
