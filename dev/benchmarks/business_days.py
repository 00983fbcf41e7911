"""Deserialize "the third business day of the month" and find the next run."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from datetime import date
from importlib.util import find_spec
from random import Random

from airflow_provider_timetables import BusinessCalendar, BusinessDayTimetable
from tests.support.planning import parsed, plan, stored

from .results import Result, gain, require_same
from .stopwatch import Question, deserialize_and_next

PEER = "airflow-timetables-calendar"
ZONE = "America/New_York"
MONTHS = 72


def measure(options: Namespace) -> Iterator[Result]:
    if not find_spec("airflow_timetables_calendar"):
        yield Result("Deserialize and next, third business day", "not measured", f"{PEER} needs Airflow 3.2")
        return
    yield _compare("US", BusinessCalendar("US"), "country:US", 20)
    yield _compare("NYSE", BusinessCalendar(market="XNYS"), "exchange:NYSE", 200)


def _compare(name: str, calendar: BusinessCalendar, their_calendar: str, target: int) -> Result:
    from airflow_timetables_calendar import CalendarTimetable, nth_business_day

    work = f"Deserialize and next, third business day, {name}"
    timetable = BusinessDayTimetable("06:00", calendar, nth=3, timezone=ZONE)
    peer = CalendarTimetable(their_calendar, hour=6, timezone=ZONE, rules=[nth_business_day(3)])
    # Each month is asked about once, so that neither side can remember an answer.
    start = f"{date.today().year - 4}-01-01"
    last_runs = [run.run_after for run in plan(parsed(timetable), MONTHS, start=start)]
    Random(0).shuffle(last_runs)
    ours, theirs = deserialize_and_next(
        *([Question(text, last_run) for last_run in last_runs] for text in (stored(timetable), stored(peer)))
    )
    require_same(work, ours.answers, theirs.answers)
    return gain(work, ours.seconds, PEER, theirs.seconds, target)
