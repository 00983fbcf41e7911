"""The list of commands."""

from ..command import Command, Option
from . import editing, reports

_DIALECTS = ("postgresql", "postgres", "mysql", "mariadb", "sqlite")

COMMANDS = (
    Command(
        "init",
        "Create or upgrade the standard tables",
        "administration:init",
        [Option("--conn-id", required=True, help="The Airflow Connection of the database")],
        example="--conn-id schedules",
    ),
    Command(
        "schema",
        "Print the DDL of the standard tables",
        "administration:schema",
        [
            Option("--dialect", required=True, choices=_DIALECTS),
            Option("--from-version", type=int, metavar="N", help="Print the upgrade from schema N instead"),
        ],
        example="--dialect postgresql",
    ),
    *editing.COMMANDS,
    *reports.COMMANDS,
    Command("watch", "Run the watcher as a service of its own", "administration:watch", logs=True),
)
