"""How much a row adds to the serialized DAG."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterator
from datetime import timedelta

from tests.support.planning import decode_timetable, plan

from .lists import PEER, stored_by_peer, stored_by_us
from .results import Result, figure, gain, require_same
from .rows import irregular


def measure(options: Namespace) -> Iterator[Result]:
    # Longer gaps take more bits.
    for count, gap, apart in ((100_000, timedelta(hours=1), "an hour"), (10_000, timedelta(days=1), "a day")):
        work = f"Serialized size, {count:,} rows about {apart} apart"
        moments = irregular(count, seed="size", mean_gap=gap)
        ours, theirs = stored_by_us(moments), stored_by_peer(moments)
        runs = plan(decode_timetable(json.loads(ours)), count + 1)
        require_same(work, [run.run_after for run in runs], decode_timetable(json.loads(theirs)).event_dates)
        yield gain(work, len(ours) / count, PEER, len(theirs) / count, 7, word="smaller", show=_per_row)


def _per_row(size: float) -> str:
    return f"{figure(size)} bytes a row"
