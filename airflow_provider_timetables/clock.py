"""The present time."""

from __future__ import annotations

import time

from .core.time.instants import Instant


def now() -> Instant:
    return Instant(time.time_ns() // 1000)


class Clock:
    """The scheduler and the watcher ask no other, so that a simulation can give them its own."""

    def now(self) -> Instant:
        return now()

    def monotonic(self) -> float:
        return time.monotonic()
