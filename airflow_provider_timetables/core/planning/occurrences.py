"""The things that a schedule asks for, each known by how it was written and not by when it runs."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ..cached import cached_property
from ..calendars.stages import Placement
from ..frozen import Plain, digest
from ..rules.conf import Conf, RowDetail, SeriesId, key_value, series_id, series_key
from ..rules.listed import Replacement
from ..rules.rule import Identity
from ..time.instants import Instant, Span
from ..time.moments import Moments, Remembered, merge
from .part import Part

# A run that a long blackout has gathered is recorded for this many occurrences, the latest ones.
MOST_MERGED = 5000


class Replaced(NamedTuple):
    by: Replacement
    due: Instant
    """When its outcome would have fallen due otherwise."""


class Occurrence(NamedTuple):
    at: Instant
    """When its outcome falls due: the time of its run, or that at which it is ruled out."""
    written: Instant
    placement: Placement
    key: str
    alias: str | None
    row: RowDetail | None
    version: str | None
    series: PartSeries
    replaced: Replaced | None = None

    @property
    def moved_from(self) -> Instant | None:
        """When it would have run, if a row has moved it. It keeps the interval of that time."""
        return self.replaced.due if self.replaced and self.replaced.by.run_at else None

    @property
    def conf(self) -> Conf:
        return self.series.conf

    @property
    def series_id(self) -> SeriesId:
        return self.series.id

    @property
    def part(self) -> Part:
        return self.series.part

    @property
    def row_id(self) -> int | str | None:
        return self.row.id if self.row else None

    @property
    def label(self) -> str | None:
        return self.row.label if self.row else None


class PartSeries(Plain, dict=True):
    """The moments of a part that share a conf, under the part's calendar and blackouts."""

    part: Part
    conf: Conf
    identify: Callable[[Instant], Sequence[Identity]]
    scope: str
    """Keeps the occurrences of the two sides of `a | b` apart."""
    version: str
    """What the part adds to the version of its rule."""
    became: Callable[[Instant], Instant | None] | None = None
    key_field: str | None = None

    @cached_property
    def id(self) -> SeriesId:
        return series_id(self.conf, self.key_field) if self.key_field else self.conf

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """That of its series, and any under which its runs were recorded before there was a `key`."""
        return tuple(map(series_key, dict.fromkeys((self.id, self.conf))))

    @property
    def key_value(self) -> str | None:
        return key_value(self.conf, self.key_field) if self.key_field else None

    @cached_property
    def written(self) -> Moments[Instant]:
        return Remembered(self.part.nominal)

    @cached_property
    def decided(self) -> Moments[Instant]:
        """At least the times at which its outcomes fall due."""
        return Remembered(merge([self.part.nominal, *self.part.stages]))

    def falling_due(self, first: Instant, last: Instant) -> Iterator[Occurrence]:
        """In the order of `at`."""
        found = [
            self._running(first, last),
            *(self._dropped(n, first, last) for n in range(len(self.part.stages))),
        ]
        return heapq.merge(*found, key=lambda one: one.at) if self.part.stages else found[0]

    def written_between(self, first: Instant, last: Instant) -> Iterator[Occurrence]:
        for written in self.part.nominal.between(first, last):
            placement = self.part.place(written)
            yield from self._at(written if placement.due is None else placement.due, written, placement)

    def _running(self, first: Instant, last: Instant) -> Iterator[Occurrence]:
        part, moves = self.part, self.part.displaces
        for due in part.planned.between(first, last):
            for written in reversed(list(islice(part.trace(due), MOST_MERGED))) if moves else (due,):
                yield from self._at(
                    due, written, part.place(written)._replace(due=due) if moves else Placement(due)
                )

    def _dropped(self, number: int, first: Instant, last: Instant) -> Iterator[Occurrence]:
        """Each counts at the time to which the stages before had moved it."""
        part, stage = self.part, self.part.stages[number]
        inner = part.stages[number - 1] if number else part.nominal
        for moment in inner.between(first, last):
            if stage.place(moment).due is None:
                for written in islice(part.trace(moment, part.stages[:number]), MOST_MERGED):
                    yield from self._at(moment, written, part.place(written))

    def _at(self, at: Instant, written: Instant, placement: Placement) -> Iterator[Occurrence]:
        for name, alias, row, version in self.identify(written):
            keys = self.key(name), alias and self.key(alias)
            yield Occurrence(at, written, placement, *keys, row, version and version + self.version, self)

    def key(self, name: str) -> str:
        return key_in(self.scope, name)


class RuleVersion(NamedTuple):
    """A recurring time as it is written now."""

    version: str
    scope: str
    source: str
    """Empty if it is written in the DAG."""
    row_id: str | None
    conf: Conf
    name: str | None = None


class AllSeries:
    """The series of one part. Each is built when it is first needed, since a table may have thousands."""

    def __init__(
        self,
        whole: Part,
        scope: str,
        confs: Callable[[Span], Collection[Conf]],
        by_conf: Callable[[], Mapping[Conf, object]],
        build: Callable[[Conf], Sequence[PartSeries]],
        versions: Callable[[], Collection[RuleVersion]],
        confs_of_row: Callable[[str], Collection[Conf] | None],
    ) -> None:
        self.confs_of_row, self.by_conf = confs_of_row, by_conf
        self.whole, self.scope, self.versions, self._confs, self._build = whole, scope, versions, confs, build
        self._built: dict[Conf, Sequence[PartSeries]] = {}

    def of(self, conf: Conf) -> Sequence[PartSeries]:
        if conf not in self._built:
            self._built[conf] = self._build(conf)
        return self._built[conf]

    def written_in(self, span: Span) -> list[PartSeries]:
        return [one for one in self.near(span) if _reaches(one.written, span)]

    def due_in(self, span: Span) -> list[PartSeries]:
        return [one for one in self.near(self.whole.written_for(*span)) if _reaches(one.decided, span)]

    def near(self, written: Span) -> list[PartSeries]:
        return [series for conf in sorted(self._confs(written)) for series in self.of(conf)]

    def narrowed(self, written: Span, row_id: str | None, conf: Conf) -> list[PartSeries]:
        """As `near`, without those that cannot have that row or that conf, where one is given."""
        confs = None if row_id is None else self.confs_of_row(row_id)
        confs = self._confs(written) if confs is None else confs
        if conf:
            confs = [conf] if conf in confs else []
        return [series for one in sorted(confs) for series in self.of(one)]


def key_in(scope: str, name: str) -> str:
    return digest(f"{scope} {name}")


def _reaches(moments: Moments[Instant], span: Span) -> bool:
    found = moments.seek(span.start)
    return found is not None and found <= span.end
