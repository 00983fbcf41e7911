"""Rows on their way in: as a file or the command line wrote them, with what is wrong with them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol, TypeVar

from ..core.time.english import counted
from ..errors import InvalidValue, TimetablesError
from ..sources.table import MAX_ROWS

Item = TypeVar("Item")

PROBLEMS_SHOWN = 100


class Entry(NamedTuple):
    line: int | None
    fields: dict[str, Any]
    """By standard name. A field that the input does not have is absent, and one left blank is ""."""


class Progress(Protocol):
    def __call__(self, items: Iterable[Item], what: str, total: int) -> Iterable[Item]: ...


class Problems:
    """Collects them all, so that one attempt shows everything there is to correct."""

    def __init__(self, origin: str = "") -> None:
        self._origin = origin
        self._found: dict[int, str] = {}

    def add(self, line: int | None, message: str) -> None:
        where = f"{self._origin}, line {line}: " if line else ""
        self._found.setdefault(line or -len(self._found), where + message)

    @contextmanager
    def at(self, line: int | None) -> Iterator[None]:
        try:
            yield
        except InvalidValue as error:
            self.add(line, str(error))

    def raise_any(self) -> None:
        if self._found:
            lines = [self._found[line] for line in sorted(self._found, key=abs)[:PROBLEMS_SHOWN]]
            cut = f", of which the first {len(lines)} are shown" if len(lines) < len(self._found) else ""
            total = counted(len(self._found), "problem")
            raise InvalidValue("\n".join([*lines, f"Nothing was changed: {total}{cut}."]))


def check_count(count: int) -> None:
    """Not an `InvalidValue`, which would be noted against one line while the reading went on."""
    if count > MAX_ROWS:
        raise TimetablesError(
            f"The input comes to more than {MAX_ROWS:,} rows, so nothing was changed. "
            "Split it, or end its recurrences sooner with --until."
        )
