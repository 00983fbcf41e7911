"""The watcher as a service."""

from ..command import Command

COMMANDS = (Command("watch", "Run the watcher as a service of its own", "watch:watch", logs=True),)
