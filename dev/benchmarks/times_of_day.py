"""Deserialize four local times a day and find the next run."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from random import Random
from zoneinfo import ZoneInfo

from airflow.timetables import trigger

from airflow_provider_timetables import MultiTimeTimetable
from tests.support.planning import stored

from .results import Result, gain, require_same
from .rows import FIRST
from .stopwatch import Question, deserialize_and_next

ZONE = "Europe/Paris"


def measure(options: Namespace) -> Iterator[Result]:
    work = "Deserialize and next, four times a day"
    if not hasattr(trigger, "MultipleCronTriggerTimetable"):
        yield Result(work, "not measured", "this Airflow has no `MultipleCronTriggerTimetable`")
        return
    random, our_questions, their_questions = Random(0), [], []
    for _ in range(500):
        # From 04:00, because the two differ on purpose about a time that a clock change skips or repeats.
        times = [time(*divmod(minute, 60)) for minute in random.sample(range(4 * 60, 24 * 60), 4)]
        day = FIRST + timedelta(days=random.randrange(1, 3650))
        last_run = datetime.combine(day, times[0], ZoneInfo(ZONE))
        crons = [f"{at.minute} {at.hour} * * *" for at in times]
        our_questions.append(Question(stored(MultiTimeTimetable(times, timezone=ZONE)), last_run))
        peer = trigger.MultipleCronTriggerTimetable(*crons, timezone=ZONE)
        their_questions.append(Question(stored(peer), last_run))
    ours, theirs = deserialize_and_next(our_questions, their_questions)
    require_same(work, ours.answers, theirs.answers)
    yield gain(work, ours.seconds, "`MultipleCronTriggerTimetable`", theirs.seconds, 10)
