"""The list of commands, one group to a file."""

from . import editing, tables, watching

COMMANDS = (
    *tables.COMMANDS,
    *editing.COMMANDS,
    *watching.COMMANDS,
)  # fmt: skip
