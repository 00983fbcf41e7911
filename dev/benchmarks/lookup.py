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

QUESTIONS = 100


def measure(options: Namespace) -> Iterator[Result]:
    yield from _beside_peer()
    yield from _beside_a_short_list()


def _beside_peer() -> Iterator[Result]:
    work, moments = "Deserialize and next, 100,000 rows", irregular(100_000)
    our_questions, _ = _questions(moments, stored_by_us(moments))
    their_questions, _ = _questions(moments, stored_by_peer(moments))
    ours, theirs = deserialize_and_next(our_questions, their_questions)
    require_same(work, ours.answers, theirs.answers)
    yield gain(work, ours.seconds, PEER, theirs.seconds, 1000)
    yield gain("The same with JSON decoding", ours.with_json, PEER, theirs.with_json)


def _beside_a_short_list() -> Iterator[Result]:
    work, peer = "Deserialize and next, 1,000,000 rows", "ours at 1,000 rows"
    (long_questions, long_answers), (short_questions, short_answers) = (
        _questions(moments, stored_by_us(moments)) for moments in (irregular(1_000_000), irregular(1000))
    )
    long, short = deserialize_and_next(long_questions, short_questions)
    require_same(work, long.answers, long_answers)
    require_same(peer, short.answers, short_answers)
    yield cost(work, long.seconds, peer, short.seconds, 3)
    yield cost("The same with JSON decoding", long.with_json, peer, short.with_json)


def _questions(moments: list[datetime], stored: str) -> tuple[list[Question], list[datetime]]:
    """About places all over the list, in no order, with the right answers."""
    places = Random(0).sample(range(len(moments) - 1), QUESTIONS)
    return [Question(stored, moments[place]) for place in places], [moments[place + 1] for place in places]
