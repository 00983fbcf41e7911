"""What calendars and blackouts share: closed stretches of time, and what becomes of moments inside them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .. import reasons
from ..frozen import Frozen, Plain, Rows
from ..reasons import Reason
from ..time.instants import DAY, Instant, Point, Span
from ..time.moments import FORWARD, Moments
from ..time.stamps import Stamp

Exit = Callable[[Instant, int], Instant | None]
"""Gives an open instant back. From a closed one it leads out of that stretch, or to None if it has no end."""

# Rules that repeat can exclude each other for ever. A search gives up when it has passed both limits:
# nine years hold a leap day, and 500 steps outlast any rare date's cycle through the week.
_PATIENCE_STEPS = 500
_PATIENCE = 9 * 366 * DAY


def is_hopeless(steps: int, distance: int) -> bool:
    return steps > _PATIENCE_STEPS and abs(distance) > _PATIENCE


class Placement(NamedTuple):
    """What becomes of a nominal moment: when it runs, if at all, and why where that is not as written."""

    due: Instant | None
    reason: Reason = reasons.NONE

    @property
    def in_doubt(self) -> bool:
        """Whether it has no run only because an unreadable row might forbid one."""
        return self.reason.code == reasons.IN_DOUBT.code


class Stage(Moments[Instant]):
    """Another set's moments, some of them dropped or moved. Moving never changes their order."""

    displaces = False

    @abstractmethod
    def place(self, moment: Instant) -> Placement:
        """What becomes of one of the other set's moments."""

    @abstractmethod
    def origins(self, due: Instant) -> Iterator[Instant]:
        """The other set's moments that run at `due`, latest first."""

    def place_day(self, moment: Instant) -> Instant | None:
        """About where a moment of that day goes, whether or not the other set has it."""
        return self.place(moment).due

    def written_for(self, first: Instant, last: Instant) -> Span:
        """Bounds on the moments that it could place in that stretch, whatever the other set holds."""
        return Span(first, last)


class Filtered(Moments[Point], Plain):
    """The moments that lie in no closed stretch."""

    inner: Moments[Point]
    exit: Callable[[Point, int], Point | None]
    endless: bool
    """False for a list, which is searched to its end."""

    def seek(self, start: Point, direction: int = FORWARD) -> Point | None:
        moment, steps = self.inner.seek(start, direction), 0
        while moment is not None and (beyond := self.exit(moment, direction)) != moment:
            steps += 1
            if beyond is None or (self.endless and is_hopeless(steps, beyond - start)):
                return None
            moment = self.inner.seek(beyond, direction)
        return moment


class Doubt(Frozen, order=True):
    """A holiday or a blackout that cannot be read. It stops the runs that it could forbid."""

    start: Stamp
    end: Stamp
    cause: str


class RestrictionRows(Rows, kw_only=True):
    doubts: tuple[Doubt, ...] = ()
