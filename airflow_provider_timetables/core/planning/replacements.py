"""Event rows that skip or move an occurrence. It keeps its key, and so still gets one outcome."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from msgspec import field
from msgspec.structs import replace

from .. import reasons
from ..cached import cached_property
from ..calendars.stages import Placement
from ..frozen import Plain, Rows, digest
from ..rules.conf import SeriesId, row_title
from ..rules.listed import Replacement
from ..time.instants import DAY, EARLIEST, LATEST, Instant, Span
from ..time.moments import Sorted
from .occurrences import AllSeries, Occurrence, PartSeries, Replaced
from .part import Part

NAMED = "named"
"""The key of `Named` among a schedule's rows."""
# An edit can move a row of times or rules within its day, and an nth business day within its year.
ROW_REACH, PERIOD_REACH = 2 * DAY, 372 * DAY


class Named(Rows):
    """What the record adds to a schedule, so that a row follows its occurrences through later edits."""

    keys: dict[str, list[str]] = field(default_factory=dict)
    """By `Replacing.name`: the keys of the occurrences that it named when it was first seen."""
    rule_ids: dict[str, str] = field(default_factory=dict)
    """Likewise: the present id of the rule that it named, if a reload has renumbered that."""


class Replacing(Plain, dict=True):
    """A row, as one part of the schedule reads it."""

    row: Replacement
    events: Part
    build: Callable[[Sorted[Instant]], Part]
    named: Named | None = None

    @cached_property
    def rule_id(self) -> str | None:
        return self.named.rule_ids.get(self.name, self.row.rule_id) if self.named else self.row.rule_id

    @cached_property
    def written(self) -> Instant:
        return self.row.replaces.instant(self.events.zone, self.events.at)

    @cached_property
    def part(self) -> Part:
        """The new time, under the calendar, blackouts and grace of the events."""
        run_at = self.row.run_at
        return self.build(Sorted([run_at.instant(self.events.zone, self.events.at)] if run_at else []))

    @cached_property
    def moved(self) -> tuple[Instant, Placement] | None:
        """When the outcome now falls due, and what it is to be. None for a skip."""
        if (run_at := self.part.nominal.seek(EARLIEST)) is None:
            return None
        due, reason = self.part.place(run_at)
        reason = reason.after(reasons.MOVED_BY_ROW.of(row=self.title))
        return run_at if due is None else due, Placement(due, reason)

    @property
    def keeps_its_interval(self) -> bool:
        """False for a skip, and for a move to a time that is excluded. The next run then takes it in."""
        return self.moved is not None and (self.moved[1].due is not None or self.moved[1].in_doubt)

    @property
    def name(self) -> str:
        return digest([self.written, self.row.rule_id, self.row.row.conf])

    @property
    def title(self) -> str:
        return row_title("event row", self.row.row.id, self.row.row.label)

    def selects(self, occurrence: Occurrence) -> bool:
        rule_id, conf = self.rule_id, self.row.row.conf
        return (rule_id is None or rule_id == str(occurrence.row_id)) and conf in ("", occurrence.conf)

    def applied_to(self, occurrence: Occurrence) -> Occurrence:
        occurrence = occurrence._replace(replaced=Replaced(self.row, occurrence.at))
        if self.moved is None:
            return occurrence._replace(placement=Placement(None, reasons.SKIPPED_BY_ROW.of(row=self.title)))
        part = replace(self.part, halted=occurrence.part.halted or self.part.halted, makes_up_all=True)
        at, placement = self.moved
        series = replace(occurrence.series, part=replace(part, source=occurrence.part.source))
        return occurrence._replace(at=at, placement=placement, series=series)


class Replacements:
    """Each row is looked up when it is first needed, since old ones stay in the table."""

    def __init__(
        self,
        rows: Sequence[Replacing],
        series: Callable[[], Sequence[AllSeries]],
        named: Mapping[str, list[str]],
    ) -> None:
        self.rows, self._series, self._named = rows, series, named
        self._by_written = sorted(rows, key=lambda row: row.written)
        self._written = [row.written for row in self._by_written]
        self._order = {row: number for number, row in enumerate(rows)}
        self._found: dict[Replacing, dict[str, Occurrence]] = {}

    def __bool__(self) -> bool:
        return bool(self.rows)

    def apply(self, occurrence: Occurrence) -> Occurrence:
        row = self.of(occurrence)
        return row.applied_to(occurrence) if row else occurrence

    def of(self, occurrence: Occurrence) -> Replacing | None:
        """Of several rows for one occurrence, the newest counts."""
        near = self.near(Span(occurrence.written, occurrence.written), _reach(occurrence.series))
        rows = (row for row in near if occurrence.key in self.occurrences(row))
        return max(rows, key=self._order.__getitem__, default=None)

    def near(self, written: Span, reach: int) -> Sequence[Replacing]:
        first = bisect_left(self._written, written.start - reach)
        return self._by_written[first : bisect_right(self._written, written.end + reach)]

    def staying(self, occurrences: Iterable[Occurrence]) -> Iterator[Occurrence]:
        """Without those that are moved."""
        return (one for one in map(self.apply, occurrences) if one.moved_from is None)

    @cached_property
    def _moves(self) -> tuple[list[Instant], list[Replacing]]:
        """The rows that move a run, in the order of their new times."""
        found = sorted(((row.moved[0], row) for row in self.rows if row.moved), key=lambda pair: pair[0])
        return [at for at, _ in found], [row for _, row in found]

    def moved_into(self, span: Span) -> list[Occurrence]:
        times, rows = self._moves
        rows = rows[bisect_left(times, span.start) : bisect_right(times, span.end)]
        found = [
            row.applied_to(one)
            for row in rows
            for one in self.occurrences(row).values()
            if self.of(one) is row
        ]
        return sorted(found, key=lambda one: one.at)

    def next_move(self, series: SeriesId, first: Instant) -> Instant | None:
        """The first time from then on to which a run of that series may have been moved."""
        times, rows = self._moves
        for number in range(bisect_left(times, first), len(rows)):
            if any(one.series_id == series for one in self.occurrences(rows[number]).values()):
                return times[number]
        return None

    def occurrences(self, row: Replacing) -> dict[str, Occurrence]:
        """Those that the row names, by key, as they would be without it."""
        if row not in self._found:
            self._found[row] = self._search(row)
        return self._found[row]

    def named(self, since: Instant) -> dict[str, list[str]]:
        """What `Named` should hold from now on. Rows that name an earlier time are not looked up again."""
        found = {
            row.name: self._named.get(row.name)
            or (sorted(self.occurrences(row)) if row.written >= since else [])
            for row in self.rows
        }
        return {name: keys for name, keys in found.items() if keys}

    def _search(self, row: Replacing) -> dict[str, Occurrence]:
        written, keys = row.written, set(self._named.get(row.name, ()))
        exact = {
            series: _exactly_at(written, series, is_named=bool(keys))
            for group in self._series()
            if group.whole.source != row.events.source
            for series in group.narrowed(Span(written, written), row.rule_id, row.row.row.conf)
        }
        found = {one.key: one for some in exact.values() for one in some if row.selects(one)}
        for series in exact if keys - found.keys() else ():
            if not exact[series] and (reach := _reach(series)):
                # Only a row that names one time a day can be edited and stay the same occurrence.
                around = max(written - reach, EARLIEST), min(written + reach, LATEST)
                nearby = islice(series.written_between(*around), 3000 if series.became else 16)
                found |= {one.key: one for one in nearby if one.key in keys and row.selects(one)}
        return found


def _exactly_at(written: Instant, series: PartSeries, *, is_named: bool) -> list[Occurrence]:
    if is_named and series.became:
        # The day may have become another of the period's runs.
        return []
    found = list(series.written_between(written, written)) if written in series.written else []
    if series.became and not found and (now_at := series.became(written)) is not None:
        return list(series.written_between(now_at, now_at))
    return found


def _reach(series: PartSeries) -> int:
    return PERIOD_REACH if series.became else ROW_REACH if series.part.source else 0
