from __future__ import annotations

from ..errors import InvalidValue
from .base import BaseTimetable
from .definition import Definition, unite


class UnionTimetable(BaseTimetable):
    """What `a | b` gives: the runs of both, a shared moment once."""

    def __init__(self, left: BaseTimetable, right: BaseTimetable) -> None:
        self.definition = unite(_definition_of(left), _definition_of(right))


def _definition_of(timetable: object) -> Definition:
    if not isinstance(timetable, BaseTimetable) or timetable.definition is None:
        raise InvalidValue(
            f"{timetable!r} cannot be joined with |. Join timetables of this package as the DAG file "
            "makes them: CronTimetable(...) takes a cron string, and asset_or_time(...) adds assets."
        )
    return timetable.definition
