"""A bound on the work of one request: a verdict is cheap, except on a dense schedule with rolls."""

from __future__ import annotations

from collections.abc import Iterable
from time import thread_time
from typing import TypeVar

# Of this thread's own time, so that a busy server or a slow database does not cut an answer short.
SECONDS = 2.0

Item = TypeVar("Item")


class Budget:
    def __init__(self) -> None:
        self._end = thread_time() + SECONDS

    @property
    def spent(self) -> bool:
        return thread_time() >= self._end

    def take(self, items: Iterable[Item], most: int) -> tuple[list[Item], bool]:
        """The first items, and whether those are all."""
        taken: list[Item] = []
        for item in items:
            if len(taken) == most or self.spent:
                return taken, False
            taken.append(item)
        return taken, True
