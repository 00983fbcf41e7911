"""Registers the timetables with Airflow."""

from __future__ import annotations

from typing import Any, ClassVar

from airflow.plugins_manager import AirflowPlugin

from .hooks import jobs
from .tasks.template_macros import MACROS
from .timetables.business import BusinessDayTimetable
from .timetables.cron import CronTimetable
from .timetables.dates import MultiDateTimetable
from .timetables.events import EventsFromTableTimetable
from .timetables.fiscal import FiscalTimetable
from .timetables.market import MarketTimetable
from .timetables.times import MultiTimeTimetable
from .timetables.union import UnionTimetable


class TimetablesPlugin(AirflowPlugin):
    name = "timetables"
    timetables: ClassVar[list[Any]] = [
        BusinessDayTimetable,
        CronTimetable,
        EventsFromTableTimetable,
        FiscalTimetable,
        MarketTimetable,
        MultiDateTimetable,
        MultiTimeTimetable,
        UnionTimetable,
    ]
    macros: ClassVar[list[Any]] = MACROS

    @classmethod
    def on_load(cls, *args: Any, **kwargs: Any) -> None:
        jobs.install()
