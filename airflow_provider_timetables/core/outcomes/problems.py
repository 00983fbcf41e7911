"""What someone on call is told about."""

from __future__ import annotations

from datetime import tzinfo
from typing import Literal, NamedTuple

from .. import reasons
from ..frozen import Frozen, digest
from ..reasons import Reason
from ..time.instants import DAY, Instant, wall_on
from ..time.zones import local_day, to_instant

# Nothing older is called late or invalid, so what has been reported need not be remembered for longer.
REPORTED_FOR = 7 * DAY

ProblemKind = Literal["missed", "late", "unfinished", "invalid"]


class Deadline(Frozen):
    """By when a run must have succeeded."""

    length: int
    is_time_of_day: bool = False
    """Then `length` counts from a local midnight, and not from the due time."""

    @property
    def longest(self) -> int:
        """A day with a clock change is longer than others."""
        return 2 * DAY if self.is_time_of_day else self.length

    @property
    def shortest(self) -> int:
        return 0 if self.is_time_of_day else self.length

    def after(self, due: Instant, zone: tzinfo) -> Instant:
        if not self.is_time_of_day:
            return due + self.length
        today = local_day(due, zone)
        times = (to_instant(wall_on(today + days, self.length), zone) for days in range(3))
        return next(at for at in times if at > due)


class Alerting(Frozen):
    on_missed: str
    """The id of the DAG to start."""
    late_after: int | None = None
    finish_by: Deadline | None = None


class Problem(NamedTuple):
    key: str
    """The same for as long as it is the same problem."""
    kind: ProblemKind
    at: Instant | None
    reason: str
    row_id: int | str | None = None
    label: str | None = None
    reason_code: str = reasons.UNKNOWN
    key_value: str | None = None


class Subject(NamedTuple):
    """The run that a problem is about, whether or not it exists."""

    at: Instant
    conf_key: str
    series: str
    row_id: int | str | None
    label: str | None
    key_value: str | None

    def problem(self, kind: ProblemKind, reason: Reason) -> Problem:
        """One for each run and kind."""
        key = digest([kind, self.at, self.conf_key])
        return Problem(key, kind, self.at, str(reason), self.row_id, self.label, reason.code, self.key_value)


def invalid(
    at: Instant | None,
    reason: Reason,
    row_id: int | str | None = None,
    label: str | None = None,
    key_value: str | None = None,
) -> Problem:
    key = digest(["invalid", row_id, at, str(reason)])
    return Problem(key, "invalid", at, str(reason), row_id, label, reason.code, key_value)
