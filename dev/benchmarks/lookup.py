"""Deserialize a long list of rows and find the next run."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime
from random import Random

from .lists import PEER, stored_by_peer, stored_by_us
from .results import Result, cost, gain, require_same
from .rows import irregular
from .stopwatch import Question, deserialize_and_next


def measure(options: Namespace) -> Iterator[Result]:
    yield from _beside_peer()
    yield from _beside_a_short_list()


def _beside_peer() -> Iterator[Result]:
    work = "Deserialize and next, 100,000 rows"
    moments = irregular(100_000)
    places = _far_apart(len(moments), 60)
    ours, theirs = deserialize_and_next(
        *(
            [Question(stored, moments[place]) for place in places]
            for stored in (stored_by_us(moments), stored_by_peer(moments))
        )
    )
    require_same(work, ours.answers, theirs.answers)
    yield gain(work, ours.seconds, PEER, theirs.seconds, 1000)
    yield gain(f"{work}, with JSON decoding", ours.with_json, PEER, theirs.with_json)


def _beside_a_short_list() -> Iterator[Result]:
    work, peer, count = "Deserialize and next, 1,000,000 rows", "ours at 1,000 rows", 100
    long_questions, long_answers = _questions(irregular(1_000_000, seed="long"), count)
    # A short list has so few blocks that each question needs a list of its own.
    short_lists = [_questions(irregular(1000, seed=("short", number)), 1) for number in range(count)]
    long, short = deserialize_and_next(long_questions, [question for [question], _ in short_lists])
    require_same(work, long.answers, long_answers)
    require_same(peer, short.answers, [answer for _, [answer] in short_lists])
    yield cost(work, long.seconds, peer, short.seconds, 3)
    yield cost(f"{work}, with JSON decoding", long.with_json, peer, short.with_json)


def _questions(moments: list[datetime], count: int) -> tuple[list[Question], list[datetime]]:
    stored, places = stored_by_us(moments), _far_apart(len(moments), count)
    return [Question(stored, moments[place]) for place in places], [moments[place + 1] for place in places]


def _far_apart(rows: int, count: int) -> list[int]:
    """Places all over a list, in no order. No two share a block, so none finds its block unpacked."""
    random, stride = Random(rows), rows // count
    places = [number * stride + random.randrange(stride // 2) for number in range(count)]
    random.shuffle(places)
    return places
