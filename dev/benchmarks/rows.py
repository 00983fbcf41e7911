"""Irregular moments, the same in every run."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone
from itertools import accumulate
from random import Random

FIRST = datetime(2020, 1, 1, tzinfo=timezone.utc)


def irregular(
    count: int, *, seed: object = 0, first: datetime = FIRST, mean_gap: timedelta = timedelta(hours=1)
) -> list[datetime]:
    """Whole seconds, in order. The gaps are exponential, as between independent events."""
    random, mean = Random(repr(seed)), mean_gap.total_seconds()
    gaps = (1 + int(random.expovariate(1 / mean)) for _ in range(count))
    return [first + timedelta(0, seconds) for seconds in accumulate(gaps)]
