"""What only the tables know: labels, and the rows that ask for no run. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import tzinfo

from ..core.planning.part import Part
from ..core.time.instants import Day, Instant
from ..core.time.stamps import as_text, is_unset, parse_day, parse_stamp
from ..errors import InvalidValue
from ..sources.table import Record, is_enabled
from .entries import Closure, Entry, with_labels
from .states import Row


class Labels:
    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._moments: dict[Instant, list[str]] = defaultdict(list)
        self._days: dict[Day, list[str]] = defaultdict(list)
        self._blackouts: list[Closure] = []
        self.idle: list[Entry] = []
        """Rows that have a time and ask for no run."""
        self.timeless: list[Row] = []
        """Rows whose time is not set, or cannot be read."""

    def add_events(self, parts: Sequence[Part], records: Iterable[Record]) -> None:
        """`parts` are those that take their moments from these rows."""
        for record in records:
            row = Row.of(record)
            if row.stamp is None:
                self.timeless.append(row)
                continue
            for at in {row.stamp.instant(part.zone, part.at) for part in parts}:
                if row.verdict:
                    self.idle.append(Entry(at, row.verdict, tuple(_label(record))))
                else:
                    self._moments[at] += _label(record)

    def add_closures(self, records: Iterable[Record]) -> None:
        """Takes the rows of a holiday or a blackout table."""
        for record in records:
            # The source reports a row that cannot be read; here it only goes without its label.
            with suppress(InvalidValue):
                if not (label := _label(record)) or not is_enabled(record):
                    continue
                if "day" in record:
                    self._days[parse_day(record["day"])] += label
                else:
                    start, end = (
                        parse_stamp(record[end]).instant(self._zone) for end in ("starts_at", "ends_at")
                    )
                    self._blackouts.append(Closure(start, end, *label))

    def of_day(self, day: Day) -> list[str]:
        return sorted(self._days.get(day, ()))

    def of_blackouts(self, first: Instant, last: Instant) -> list[str]:
        return [found.reason for found in self._blackouts if found.start <= last and first < found.end]

    def put_on(self, entry: Entry, day: Day) -> Entry:
        """`day` is the entry's local day."""
        verdict = entry.verdict
        if verdict.due != entry.at and verdict.reason:
            causes = [*self.of_day(day), *self.of_blackouts(entry.at, entry.at)]
            verdict = verdict._replace(reason=with_labels(verdict.reason, causes))
        return Entry(entry.at, verdict, tuple(sorted(set(self._moments.get(entry.at, ())))))


def _label(record: Record) -> list[str]:
    return [] if is_unset(record.get("label")) else [as_text(record["label"])]
