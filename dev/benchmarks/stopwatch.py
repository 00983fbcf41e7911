"""Times what the scheduler does with a stored timetable, in the same way for ours and for a peer."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from airflow.timetables.base import DataInterval, TimeRestriction

from airflow_provider_timetables.core.time import packed
from tests.support.planning import decode_timetable, utc

from .rows import FIRST

# With catchup on, no answer depends on the clock.
RESTRICTION = TimeRestriction(utc(FIRST), None, catchup=True)
# The sides take turns, so that a busy spell on the machine falls on all of them.
TURNS = 10


class Question(NamedTuple):
    stored: str
    """The timetable as the JSON text that Airflow stores."""
    last_run: datetime


class Timing(NamedTuple):
    seconds: float
    with_json: float
    """The same with the decoding of the JSON text."""
    answers: list[datetime | None]


class _Sample(NamedTuple):
    json_seconds: float
    seconds: float
    answer: datetime | None


def deserialize_and_next(*sides: Sequence[Question]) -> list[Timing]:
    """The medians of each side. Its first question is not timed, since it pays for imports."""
    samples = [_ask(side[:1]) for side in sides]
    for turn in range(TURNS):
        for side, taken in zip(sides, samples, strict=True):
            taken += _ask(side[len(taken) : len(side) * (turn + 1) // TURNS])
    return [
        Timing(
            median(sample.seconds for sample in taken[1:]),
            median(sample.json_seconds + sample.seconds for sample in taken[1:]),
            [sample.answer for sample in taken],
        )
        for taken in samples
    ]


def next_run(timetable: Any, last: DataInterval | None) -> Any:
    return timetable.next_dagrun_info(last_automated_data_interval=last, restriction=RESTRICTION)


def _ask(questions: Sequence[Question]) -> list[_Sample]:
    # All are decoded first. Megabytes of JSON empty the CPU's caches, which slows whatever comes next
    # by about 0.2 ms, however few rows that has.
    decoded = [_timed(json.loads, question.stored) for question in questions]
    samples = []
    for question, (json_seconds, data) in zip(questions, decoded, strict=True):
        # Ours gets no help from blocks that an earlier question unpacked. A peer keeps its caches.
        packed._unpack_block.cache_clear()
        seconds, (_, run) = _timed(_deserialize_and_next, data, DataInterval.exact(utc(question.last_run)))
        samples.append(_Sample(json_seconds, seconds, run and run.run_after))
    return samples


def _deserialize_and_next(data: Any, last: DataInterval) -> tuple[Any, Any]:
    """Gives the timetable too, so that freeing it falls outside the timing."""
    timetable = decode_timetable(data)
    return timetable, next_run(timetable, last)


def _timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    began = perf_counter()
    result = work(*arguments)
    return perf_counter() - began, result
