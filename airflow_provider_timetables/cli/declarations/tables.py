"""Commands that set a database up."""

from ..command import Command, Option

COMMANDS = (
    Command(
        "init",
        "Create the standard tables",
        "tables:init",
        [Option("--conn-id", required=True, help="The Airflow Connection of the database")],
        example="--conn-id schedules",
    ),
    Command(
        "schema",
        "Print the DDL of the standard tables",
        "tables:schema",
        [
            Option(
                "--dialect", required=True, choices=("postgresql", "postgres", "mysql", "mariadb", "sqlite")
            )
        ],
        example="--dialect postgresql",
    ),
)
