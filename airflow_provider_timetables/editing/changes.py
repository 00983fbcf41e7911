"""What has to change for a table to hold the wanted rows. Doing it twice changes nothing more."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from typing import Literal, NamedTuple
from unicodedata import normalize

from .kinds import Kind, Row


class Change(NamedTuple):
    action: Literal["add", "update", "unchanged", "remove"]
    row: Row
    """As it is after the change."""
    columns: tuple[str, ...] = ()
    """Those that an update sets."""


def plan(wanted: Iterable[Row], present: Iterable[Row], kind: Kind) -> Iterator[Change]:
    stored = _by_time(present, kind)
    for key, rows in sorted(_by_time(wanted, kind).items()):
        distinct = list({tuple(row.details.items()): row for row in rows}.values())
        others = stored.get(key, [])
        for row in distinct:
            if same := next((one for one in others if row.details.items() <= one.details.items()), None):
                yield Change("unchanged", same)
            elif len(distinct) == len(others) == 1:
                yield Change(
                    "update",
                    others[0]._replace(details={**others[0].details, **row.details}),
                    tuple(row.details),
                )
            else:
                # Where several rows share a time, nothing says which of them this one would replace.
                yield Change("add", row)


def lookalikes(named: Set[str], stored: Set[str]) -> list[list[str]]:
    """Names that the scheduler tells apart and a person may not, where one of them is new."""
    groups = defaultdict(list)
    for name in sorted({*named, *stored}):
        groups[normalize("NFKC", name).casefold().strip(" .")].append(name)
    return [names for names in groups.values() if len(names) > 1 and not stored >= set(names)]


def _by_time(rows: Iterable[Row], kind: Kind) -> dict[tuple[str, int], list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[kind.identity(row.owner), row.when].append(row)
    return grouped
