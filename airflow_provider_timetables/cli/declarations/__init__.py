"""The list of commands, one group to a file."""

from . import editing, reports, tables, watching

COMMANDS = (
    *tables.COMMANDS,
    *editing.COMMANDS,
    *reports.COMMANDS,
    *watching.COMMANDS,
)  # fmt: skip
