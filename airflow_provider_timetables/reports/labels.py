"""What only the tables know: labels, and the rows that ask for no run. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..core.planning.part import Part
from ..core.time.instants import Instant
from ..core.time.stamps import as_text, is_unset
from ..sources.table import Record
from .entries import Entry
from .states import Row


class Labels:
    def __init__(self) -> None:
        self._moments: dict[Instant, list[str]] = defaultdict(list)
        self.idle: list[Entry] = []
        """Rows that have a time and ask for no run."""

    def add_events(self, parts: Sequence[Part], records: Iterable[Record]) -> None:
        """`parts` are those that take their moments from these rows."""
        for record in records:
            row = Row.of(record)
            if row.stamp is None:
                continue
            for at in {row.stamp.instant(part.zone, part.at) for part in parts}:
                if row.verdict:
                    self.idle.append(Entry(at, row.verdict, tuple(_label(record))))
                else:
                    self._moments[at] += _label(record)

    def put_on(self, entry: Entry) -> Entry:
        return entry._replace(labels=tuple(sorted(set(self._moments.get(entry.at, ())))))


def _label(record: Record) -> list[str]:
    return [] if is_unset(record.get("label")) else [as_text(record["label"])]
