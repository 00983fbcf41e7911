"""Ask for one run after another, as a backfill does."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime
from statistics import median
from time import perf_counter

from tests.support.planning import decode_timetable

from .lists import PEER, stored_by_peer, stored_by_us
from .results import Result, gain, require_same
from .rows import irregular
from .stopwatch import next_run

RUNS = 10_000


def measure(options: Namespace) -> Iterator[Result]:
    work = f"Walk {RUNS:,} runs"
    lists = [irregular(RUNS, seed=("walk", number)) for number in range(5)]
    # Ours is over so soon that one hiccup would decide the ratio. The peer's one walk averages them out.
    ours = [_walk(stored_by_us(moments)) for moments in lists]
    their_seconds, their_runs = _walk(stored_by_peer(lists[0]))
    require_same(work, ours[0][1], their_runs)
    for (_, runs), moments in zip(ours, lists, strict=True):
        require_same(work, runs, moments)
    yield gain(work, median(seconds for seconds, _ in ours), PEER, their_seconds, 200)


def _walk(stored: str) -> tuple[float, list[datetime]]:
    data, runs, last = json.loads(stored), [], None
    began = perf_counter()
    timetable = decode_timetable(data)
    while run := next_run(timetable, last):
        runs.append(run.run_after)
        last = run.data_interval
    return perf_counter() - began, runs
