"""Sets of moments, which may be endless, and the ways to combine them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .instants import EARLIEST, LATEST, Instant

FORWARD = 1
BACKWARD = -1


class Moments(ABC):
    @abstractmethod
    def seek(self, start: Instant, direction: int = FORWARD) -> Instant | None:
        """The nearest moment at or beyond `start`, in that direction."""

    def between(self, first: Instant, last: Instant) -> Iterator[Instant]:
        """The moments from `first` to `last`, both included."""
        moment = self.seek(first)
        while moment is not None and moment <= last:
            yield moment
            moment = self.seek(moment + 1)

    def __contains__(self, moment: Instant) -> bool:
        return self.seek(moment) == moment


@dataclass(frozen=True)
class Merged(Moments):
    """The moments of all members, a shared one once. With no member it is empty."""

    members: Sequence[Moments] = ()

    def seek(self, start: Instant, direction: int = FORWARD) -> Instant | None:
        found = [moment for member in self.members if (moment := member.seek(start, direction)) is not None]
        return (min if direction == FORWARD else max)(found, default=None)


def merge(members: Sequence[Moments]) -> Moments:
    return members[0] if len(members) == 1 else Merged(tuple(members))


@dataclass(frozen=True)
class Clipped(Moments):
    """The moments from `first` to `last`, both included."""

    inner: Moments
    first: Instant = EARLIEST
    last: Instant = LATEST

    def seek(self, start: Instant, direction: int = FORWARD) -> Instant | None:
        start = max(start, self.first) if direction == FORWARD else min(start, self.last)
        if not self.first <= start <= self.last:
            return None
        moment = self.inner.seek(start, direction)
        return moment if moment is not None and self.first <= moment <= self.last else None


@dataclass(frozen=True)
class Shifted(Moments):
    inner: Moments
    by: int

    def seek(self, start: Instant, direction: int = FORWARD) -> Instant | None:
        moment = self.inner.seek(start - self.by, direction)
        return None if moment is None else moment + self.by
