"""`init` and `schema`."""

from __future__ import annotations

from argparse import Namespace

from .terminal import Terminal

_DIALECT_ALIASES = {"postgres": "postgresql", "mariadb": "mysql"}


def init(args: Namespace, terminal: Terminal) -> None:
    from ..sql.schema import create_tables
    from ..sql.writing import writing

    with writing(args.conn_id, "create the tables") as (engine, _):
        created = create_tables(engine)
    terminal.say(f"Created {', '.join(created)}." if created else "The tables are already there.")


def schema(args: Namespace, terminal: Terminal) -> None:
    from ..sql.schema import ddl

    print(ddl(_DIALECT_ALIASES.get(args.dialect, args.dialect)), file=terminal.stream)
