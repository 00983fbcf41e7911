"""What the watcher's process costs over a stretch of time."""

from __future__ import annotations

import time
from statistics import median
from typing import NamedTuple

from tests.support.local_airflow import LocalAirflow
from tests.support.waiting import wait_until
from tests.support.watchers import watchers

SAMPLES = 75
# The watcher loads the DAGs of the last parses in this time, which is work and not idling.
SETTLE_SECONDS = 10


class Load(NamedTuple):
    share_of_a_core: float
    memory_at_first: float
    memory_at_last: float


def watcher_load(airflow: LocalAirflow, seconds: float) -> Load:
    """Fails if the watcher ends meanwhile, since a new one would hide a leak."""
    watcher = wait_until(lambda: watchers(airflow), "the watcher")[0]
    time.sleep(SETTLE_SECONDS)
    began, used, memory = time.monotonic(), sum(watcher.cpu_times()[:2]), []
    for _ in range(SAMPLES):
        time.sleep(seconds / SAMPLES)
        memory.append(watcher.memory_info().rss)
    share = (sum(watcher.cpu_times()[:2]) - used) / (time.monotonic() - began)
    return Load(share, median(memory[:5]), median(memory[-5:]))
