"""What became, or will become, of a moment or a row. Pure, like the core."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, cast

from ..core.planning.history import History, PastRun
from ..core.planning.part import Part
from ..core.time.english import local_time
from ..core.time.instants import HOUR, MINUTE, SECOND, Instant
from ..core.time.moments import BACKWARD
from ..core.time.stamps import Stamp
from ..errors import InvalidValue
from ..sources.events import stamp_of
from ..sources.table import Record, is_enabled

State = Literal[
    "planned",
    "queued",
    "running",
    "success",
    "failed",
    "missed",
    "excluded",
    "covered",
    "paused",
    "disabled",
    "invalid",
    "unknown_dag",
]
RAN: tuple[State, ...] = ("queued", "running", "success", "failed")
"""The states of a moment that has a run of its own."""

PAUSED = "the DAG is paused"
INACTIVE = "the DAG's file is gone or has an import error"
RUN_GONE = "the run was deleted from Airflow before it was seen to end"


class Status(NamedTuple):
    state: State
    reason: str = ""
    due: Instant | None = None
    """When it really runs, ran or should have run."""
    run_id: str | None = None


class Row(NamedTuple):
    """An event row, as far as it can be judged without its DAG."""

    stamp: Stamp | None
    verdict: Status | None
    """None for a row that asks for a run."""

    @classmethod
    def of(cls, record: Record) -> Row:
        stamp = None
        try:
            stamp = stamp_of(record)
            if not is_enabled(record):
                return cls(stamp, Status("disabled", "the row is not enabled"))
        except InvalidValue as error:
            return cls(stamp, Status("invalid", str(error)))
        return cls(stamp, None if stamp else Status("disabled", "the row has no run time yet"))


@dataclass(frozen=True)
class Judge:
    """`history` must hold the runs of the stretch of time that it is asked about."""

    history: History
    now: Instant
    halted: str | None = None
    """Why Airflow creates no runs for this DAG, if so."""
    watched: bool = False
    """Whether a watcher makes up the runs that Airflow has passed over."""
    memory: Mapping[Instant, Status] = field(default_factory=dict)
    """By the moment as written: earlier verdicts that named a run, which Airflow may have cleaned away."""

    def of_nominal(self, part: Part, nominal: Instant) -> Status:
        """For a moment as it was written, before days off and blackouts have had their say."""
        verdict, before = self._by_history(part, nominal), self.memory.get(nominal)
        if before is None or verdict.state in RAN or (before.state not in RAN and verdict.state != "missed"):
            return verdict
        return before._replace(reason=RUN_GONE) if before.state in ("queued", "running") else before

    def _by_history(self, part: Part, nominal: Instant) -> Status:
        due, reason, _ = part.place(nominal)
        if due == nominal:
            return self._of_due(due, [part])
        # A holiday that is added afterwards does not undo a run.
        if run := self.history.run_of(nominal):
            return _ran(run, nominal)
        if due is None:
            return Status("excluded", reason)
        verdict = self._of_due(due, [part])
        return verdict._replace(reason="; ".join(filter(None, (reason, verdict.reason))))

    def of_due(self, due: Instant) -> Status:
        """For one of the moments that really run."""
        return self._of_due(due, self.history.schedule.parts)

    def _of_due(self, due: Instant, parts: Sequence[Part]) -> Status:
        history = self.history
        if run := history.run_of(due):
            return _ran(run, due)
        if not history.owed(due):
            return self._not_owed(due, parts[0])
        if lateness := self._lateness(due):
            reason = f"{lateness}; {self.halted}" if self.halted else lateness
            return Status("missed", reason, due)
        if self.halted:
            return Status("paused", self.halted, due)
        return Status("planned", "due, and waiting for the scheduler" if due <= self.now else "", due)

    def _not_owed(self, due: Instant, part: Part) -> Status:
        schedule, bounds = self.history.schedule, self.history.bounds
        if run := self.history.covering(due):
            if not run.automated:
                reason = "a run that was started otherwise has its logical date"
            elif run.span.start < due <= run.span.end:
                reason = "another run's interval holds it"
            else:
                reason = "another run stands for it"
            return Status("covered", reason, due, run.run_id)
        if bounds.earliest is not None and due < schedule.intervals.first_due(None, bounds.earliest):
            what = "before" if due < bounds.earliest else "its interval would begin before"
            return Status(
                "excluded", f"{what} the DAG's start_date, {local_time(bounds.earliest, part.zone)}"
            )
        if bounds.latest is not None and due > bounds.latest:
            return Status("excluded", f"after the DAG's end_date, {local_time(bounds.latest, part.zone)}")
        return Status("covered", "an earlier run has a later logical date than this one would get", due)

    def _lateness(self, due: Instant) -> str | None:
        """Why a run that is owed will not be made, if so."""
        history = self.history
        last, catchup = history.last, history.bounds.catchup
        behind = last is not None and due < history.schedule.intervals.due_of(last.span)
        if not behind and (catchup or due > self.now):
            return None
        parts = history.schedule.parts
        if len(parts) > 1:
            parts = [part for part in parts if due in part.moments] or parts
        in_grace = [part for part in parts if due >= self.now - part.grace]
        if not in_grace:
            grace = duration(max(part.grace for part in parts))
            return f"Airflow has no run for it, and it is later than grace ({grace}) allows"
        if behind and not self.watched:
            return "a later run exists, and Airflow does not look back"
        if catchup or any(part.makes_up_all for part in in_grace):
            return None
        if not behind and any(part.moments.seek(self.now, BACKWARD) == due for part in in_grace):
            return None
        return "a later moment is due too, and with missed='latest' only that one runs"


def _ran(run: PastRun, due: Instant) -> Status:
    return Status(cast(State, run.state), "", due, run.run_id)


def duration(amount: int) -> str:
    """As in "90 s", "5 min" or "2.5 h"."""
    unit, size = next(
        (pair for pair in (("h", HOUR), ("min", MINUTE)) if amount >= 2 * pair[1] or amount == pair[1]),
        ("s", SECOND),
    )
    return f"{round(amount / size, 1):g} {unit}"
