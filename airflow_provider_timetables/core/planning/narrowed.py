"""A schedule narrowed to one row of rules or times, or to one value of its `key`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ..cached import cached_property
from ..rules.conf import Conf, SeriesId
from ..time.instants import Instant
from .intervals import Intervals
from .occurrences import AllSeries, Occurrence, RuleVersion
from .part import Part
from .schedule import Schedule


class OneRule(Schedule, kw_only=True):
    """Only one rule's occurrences. Rules with equal conf bear on each other, so `whole` is asked for that."""

    whole: Schedule
    rule_id: str | None
    has_whole_series: ClassVar[bool] = False

    @classmethod
    def of(cls, own: Schedule, whole: Schedule, rule_id: str | None) -> OneRule:
        """Of rules, `own` has only this one's row."""
        groups = [one for one in own.series if one.whole.recurs and one.whole.source]
        # A rule that is disabled, invalid or deleted still has its past.
        groups = [one for one in groups if one.versions()] or groups[:1]
        replacing = [one for one in own.replacing if one.rule_id in (None, rule_id)]
        parts = [one.whole for one in groups]
        rest = replacing, own.named, own.options
        return cls(parts, own.fixed_intervals, lambda: groups, *rest, whole=whole, rule_id=rule_id)

    def intervals_of(self, conf: Conf) -> Intervals:
        return self.whole.intervals_of(conf)

    def is_overtaken(self, occurrence: Occurrence, until: Instant) -> bool:
        return self.whole.is_overtaken(occurrence, until)


class OneSeries(Schedule, kw_only=True):
    id: SeriesId

    @classmethod
    def of(cls, whole: Schedule, series: SeriesId) -> OneSeries:
        own: dict[AllSeries, dict[Conf, object]] = {}
        for group, conf, rows in whole.by_series.get(series, ()):
            own.setdefault(group, {})[conf] = rows
        groups = [_only(group, confs) for group, confs in own.items()]
        # One that has no rows left still needs a zone and a grace.
        parts = [one.part for one in whole.series_of(series)] or whole.parts[:1]
        rest = whole.replacing, whole.named, whole.options
        return cls(parts, whole.fixed_intervals, lambda: groups, *rest, id=series)

    @cached_property
    def _parts_and_moves(self) -> Sequence[Part]:
        own = self.parts if self.series else ()
        return [*own, *(row.part for row in self.replacing if row.row.run_at)]


def _only(group: AllSeries, confs: dict[Conf, object]) -> AllSeries:
    def versions() -> list[RuleVersion]:
        return [one for one in group.versions() if one.conf in confs]

    return AllSeries(
        group.whole, group.scope, lambda _: confs, lambda: confs, group.of, versions, lambda _: None
    )
