"""`init`, `schema` and `watch`."""

from __future__ import annotations

from argparse import Namespace

from ..sql.schema import SCHEMA_VERSION
from .terminal import Terminal, UsageError

_DIALECT_ALIASES = {"postgres": "postgresql", "mariadb": "mysql"}


def init(args: Namespace, terminal: Terminal) -> None:
    from ..sql.client import writing
    from ..sql.migrations import migrate

    with writing(args.conn_id, "create or upgrade the tables") as (engine, dialect):
        old_version, created = migrate(engine, dialect)
    if old_version:
        terminal.say(f"Upgraded the tables from schema {old_version} to {SCHEMA_VERSION}.")
    if created or not old_version:
        terminal.say(f"Created {', '.join(created)}." if created else "The tables are already there.")


def schema(args: Namespace, terminal: Terminal) -> None:
    from ..sql.migrations import script

    if args.from_version not in (None, *range(1, SCHEMA_VERSION + 1)):
        raise UsageError(
            f"--from-version {args.from_version} is unknown: this release has schemas 1 to {SCHEMA_VERSION}. "
            "`SELECT version FROM timetable_schema` gives yours."
        )
    print(script(_DIALECT_ALIASES.get(args.dialect, args.dialect), args.from_version), file=terminal.stream)


def watch(args: Namespace, terminal: Terminal) -> None:
    from ..watcher.service import main

    main()
