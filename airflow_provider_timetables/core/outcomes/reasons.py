"""Why an occurrence has no run of its own, in words for the people who keep the schedule."""

from __future__ import annotations

from datetime import tzinfo

from ..time.english import local_time, short_duration
from ..time.instants import SECOND, Span

PAUSED = "the DAG is paused"
BROKEN = "the DAG's file has an import error"
GONE = "the DAG's file is gone"
DRAINING = "the DAG is being drained"
NO_SCHEDULED_RUNS = "the DAG is closed to scheduled runs"

WAITING = "due, and waiting for the scheduler"
NO_ROOM = "waiting, because the DAG already has as many active runs as max_active_runs allows"
NO_ASSETS_YET = "due, and waiting for its assets to be updated"
NO_CONF_YET = "its conf has not been read yet, which for a row this far from today needs the watcher"

NOT_YET_SEEN = "it was already past when Airflow first saw this time"
CLEANED = "it is so old that its outcome has been cleaned away"
RUN_MADE_WITHOUT_IT = "a run for the same time and conf was made without it, so clear that run to repeat it"
IN_A_LATER_RUN = "a later run covers its time"
IN_A_MANUAL_RUN = "someone has started a run for its time by hand"
IN_AN_EARLIER_RUN = "an earlier run already reaches past its time"
JOINED_THE_NEWEST = (
    "it was still waiting for max_active_runs when the next run fell due, and that one runs for both"
)

_MAKE_UP = "It can still be started with `airflow-timetables run-missed`"
OVERTAKEN = f"the next run was already due, and this schedule starts only the latest. {_MAKE_UP}"
NO_SCHEDULER = "no scheduler was running"
SEEN_TOO_LATE = "Airflow saw it only after that"


def too_late(grace: int, cause: str) -> str:
    return f"it had to start within {short_duration(grace)} of its time, but {cause}. {_MAKE_UP}"


def in_the_past_tense(halt: str) -> str:
    return halt.replace(" is ", " was ").replace(" has ", " had ")


def table_unread(span: Span, zone: tzinfo) -> str:
    ends = " to ".join(local_time(end - end % SECOND, zone) for end in span)
    return f"its table was not read from {ends}, because the database or Airflow was down"
