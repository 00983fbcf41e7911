"""The list of commands, one group to a file."""

from . import tables

COMMANDS = (
    *tables.COMMANDS,
)  # fmt: skip
