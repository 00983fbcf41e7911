"""What a user says about how to read a file, and the refusal that asks for it."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..core.time.english import listing
from ..sources.columns import plain


@dataclass(frozen=True)
class FileOptions:
    encoding: str = "utf-8-sig"
    until: str | None = None
    """Ends recurrences."""
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's heading for a standard column."""
    where: Sequence[tuple[str, str, str]] = ()
    """Each a heading, "=" or "!=", and a value."""
    ignored: Collection[str] = ()

    @cached_property
    def decided(self) -> set[str]:
        """The plain headings about which the user has said something."""
        return {plain(heading) for heading in (*self.ignored, *(heading for heading, _, _ in self.where))}

    @cached_property
    def _conditions(self) -> dict[tuple[str, bool], set[str]]:
        values: dict[tuple[str, bool], set[str]] = {}
        for heading, operator, value in self.where:
            values.setdefault((plain(heading), operator == "="), set()).add(value.strip().casefold())
        return values

    def keeps(self, value_of: Callable[[str], str]) -> bool:
        """Several values for one heading are alternatives. `value_of` takes a plain heading."""
        return all(
            (value_of(heading).strip().casefold() in values) == wanted
            for (heading, wanted), values in self._conditions.items()
        )


def undecided(heading: str, values: Collection[str], *, is_column: bool = True) -> str:
    """Asks how to read something that may change what rows mean."""
    # Braces may be a conf under another heading, and a conf may hold a secret.
    shown = sorted(
        {"{...}" if "{" in value else value[:60] for value in values}, key=lambda one: (not one, one)
    )
    as_column = "--column to name the standard column that it is, " * is_column
    return (
        f"{heading!r} may change what a row means, and it is not understood. "
        f"It holds {listing([*map(repr, shown)])}. "
        f"Pass --where {shlex.quote(f'{heading}={shown[0]}')} to take only such rows, {as_column}"
        f"or --ignore-column {shlex.quote(heading)} if it does not matter."
    )
