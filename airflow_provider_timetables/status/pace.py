"""Spacing a job out by its own cost."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

LONGEST_PAUSE_SECONDS = 60.0


class Pace:
    """Lets a job take at most one part in `share` of the time."""

    def __init__(self, least_seconds: float, share: int) -> None:
        self._least, self._share = least_seconds, share
        self._next_at = self._cost = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_at

    def hold(self, seconds: float) -> None:
        self._next_at = time.monotonic() + seconds

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            # One slow turn, as on a busy host, is no reason to look away.
            cost = time.monotonic() - started
            usual, self._cost = min(cost, self._cost), cost
            self._next_at = started + min(max(self._least, usual * self._share), LONGEST_PAUSE_SECONDS)
