"""What Airflow's plan should be. Pure, like the core."""

from __future__ import annotations

from typing import NamedTuple

from ..core.planning.history import History
from ..core.planning.schedule import Run
from ..core.time.instants import Instant, Span


class Status(NamedTuple):
    run: Run | None
    """The run to plan. None means that there is nothing to run."""


def judge(
    history: History, remembered: History, planned: Span | None, window: tuple[Instant, Instant], now: Instant
) -> Status | None:
    """None leaves the plan to Airflow: outside `window`, a parse may have newer rows than the watcher.

    `remembered` also holds runs that were seen and have since been deleted, so that they are not made again.
    """
    if late := next(remembered.passed_over(now), None):
        return Status(late)
    wanted = history.following(now)
    dues = [wanted.due] if wanted else []
    if planned:
        dues.append(history.schedule.intervals.due_of(planned))
    first, last = window
    if not dues or min(dues) > last or (min(dues) < first and history.bounds.catchup):
        return None
    return Status(wanted)
