"""The list of commands, one group to a file."""

from . import tables, watching

COMMANDS = (
    *tables.COMMANDS,
    *watching.COMMANDS,
)  # fmt: skip
