"""Registers the timetables with Airflow."""

from __future__ import annotations

from typing import Any, ClassVar

from airflow.plugins_manager import AirflowPlugin

from .tasks.macros import current_event
from .timetables.dates import MultiDateTimetable
from .timetables.events import EventsFromTableTimetable
from .timetables.times import MultiTimeTimetable
from .watcher import supervisor


class TimetablesPlugin(AirflowPlugin):
    name = "timetables"
    timetables: ClassVar[list[Any]] = [EventsFromTableTimetable, MultiDateTimetable, MultiTimeTimetable]
    macros: ClassVar[list[Any]] = [current_event]

    @classmethod
    def on_load(cls, *args: Any, **kwargs: Any) -> None:
        supervisor.install()
