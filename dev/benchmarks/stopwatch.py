"""Times what the scheduler does with a stored timetable, in the same way for ours and for a peer."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import datetime
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from airflow.timetables.base import DataInterval, TimeRestriction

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


def deserialize_and_next(*sides: Sequence[Question]) -> list[Timing]:
    """The medians of each side. Its first question is not timed, since it pays for imports."""
    samples = [[_ask(side[0])] for side in sides]
    for turn in range(TURNS):
        for side, taken in zip(sides, samples, strict=True):
            taken.extend(map(_ask, side[len(taken) : len(side) * (turn + 1) // TURNS]))
    return [
        Timing(
            median(sample.seconds for sample in taken[1:]),
            median(sample.with_json for sample in taken[1:]),
            [sample.answers[0] for sample in taken],
        )
        for taken in samples
    ]


def next_run(timetable: Any, last: DataInterval | None) -> Any:
    return timetable.next_dagrun_info(last_automated_data_interval=last, restriction=RESTRICTION)


def _ask(question: Question) -> Timing:
    last = DataInterval.exact(utc(question.last_run))
    began = perf_counter()
    data = json.loads(question.stored)
    decoded = perf_counter()
    # Named, so that freeing it falls outside the timing.
    timetable = decode_timetable(data)
    run = next_run(timetable, last)
    ended = perf_counter()
    return Timing(ended - decoded, ended - began, [run and run.run_after])
