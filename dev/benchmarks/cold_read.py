"""Read as many rows as one timetable may have, and be refused more."""

from __future__ import annotations

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from random import Random
from statistics import median
from typing import NamedTuple

from airflow_provider_timetables.sources.table import MAX_ROWS

from .new_process import run_probe
from .probes.read import EMPTY_TABLE
from .results import Result, WrongAnswer, cost, megabytes, require_same
from .rows import irregular
from .schedules import AIRFLOW_USER, Schedules, schedule_database

PEER = "the driver's `fetchall`"
PAIRS = 5
MOST_MEMORY = 200e6


class Read(NamedTuple):
    seconds: float
    memory: float
    """Peak memory, beyond that of reading an empty table."""
    answers: list[str]


def measure(options: Namespace) -> Iterator[Result]:
    moments = irregular(MAX_ROWS)
    with schedule_database() as schedules:
        schedules.database.execute(
            f"CREATE TABLE {EMPTY_TABLE} (LIKE timetable_events); "
            f"GRANT SELECT ON {EMPTY_TABLE} TO {AIRFLOW_USER}"
        )
        empty = [_read(schedules, side, EMPTY_TABLE).memory for side in ("ours", "bare")]
        for order in ("time", "random"):
            work = f"Cold read, {MAX_ROWS:,} rows inserted in {order} order"
            schedules.database.execute("TRUNCATE timetable_events")
            schedules.load(("large", moment) for moment in moments)
            ours, bare = _compare(schedules, empty, PAIRS)
            require_same(work, ours.answers, bare.answers)
            yield cost(work, ours.seconds, PEER, bare.seconds, 2)
            yield _memory(ours, bare)
            Random(0).shuffle(moments)

        work = f"Refusal of {2 * MAX_ROWS:,} rows"
        schedules.load(("large", moment) for moment in irregular(MAX_ROWS, first=max(moments)))
        ours, bare = _compare(schedules, empty, 1)
        if not all(f"more than {MAX_ROWS:,} rows" in answer for answer in ours.answers):
            raise WrongAnswer(f"{work}: the answer is {ours.answers}.")
        yield cost(work, ours.seconds, PEER, bare.seconds)
        yield _memory(ours, bare)


def _memory(ours: Read, bare: Read) -> Result:
    return Result(
        "Its peak memory, beyond an empty table's",
        megabytes(ours.memory),
        f"{PEER}: {megabytes(bare.memory)}",
        target=f"under {megabytes(MOST_MEMORY)}",
        met=ours.memory < MOST_MEMORY,
    )


def _compare(schedules: Schedules, empty: list[float], pairs: int) -> list[Read]:
    turns = [[_read(schedules, side, "timetable_events") for side in ("ours", "bare")] for _ in range(pairs)]
    return [
        Read(
            median(read.seconds for read in reads),
            max(0, max(read.memory for read in reads) - floor),
            [answer for read in reads for answer in read.answers],
        )
        for reads, floor in zip(zip(*turns, strict=True), empty, strict=True)
    ]


def _read(schedules: Schedules, side: str, table: str) -> Read:
    with tempfile.TemporaryDirectory() as cache:
        environment = schedules.environment | {"AIRFLOW__TIMETABLES__CACHE_DIR": cache}
        found = run_probe("read", side, table, "large", environment=environment)
    return Read(found["seconds"], found["peak"], [found["answer"]])
