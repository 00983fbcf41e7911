from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

import sqlalchemy as sa

from ..errors import TimetablesError
from ..sql import schema


def _init(args: argparse.Namespace) -> None:
    from ..sql.database import Database

    database = Database(args.conn_id, timeout=10)
    engine = database.engine()
    try:
        created = schema.create_tables(engine)
    except sa.exc.DBAPIError as error:
        raise TimetablesError(f"Cannot create the tables: {database.cause(error)}.") from None
    finally:
        engine.dispose()
    print(f"Created {', '.join(created)}." if created else "The tables are already there.")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="airflow-timetables")
    commands = parser.add_subparsers(required=True)
    init = commands.add_parser("init", help="Create the standard tables")
    init.add_argument("--conn-id", required=True)
    init.set_defaults(run=_init)
    ddl = commands.add_parser("schema", help="Print the DDL of the standard tables")
    ddl.add_argument("--dialect", required=True, choices=schema.DIALECTS)
    ddl.set_defaults(run=lambda args: print(schema.ddl(args.dialect)))
    args = parser.parse_args(argv)
    try:
        args.run(args)
    except TimetablesError as error:
        print(error, file=sys.stderr)
        return 1
    return 0
