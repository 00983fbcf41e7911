"""What a user says about how to read a file, and the refusal that asks for it."""

from __future__ import annotations

import glob
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from ...core.time.english import listing
from ...sources.columns import plain

_AS = {
    "calendar": "to give each value its own calendar",
    "holiday": "if it says which rows are days off",
    "enabled": "if it says which rows run",
    "day": "to read these dates instead",
    "run_at": "to read these times instead",
    "until": "if it is the last day off",
    "time": "if it is the time of day",
    "timezone": "if it is the zone",
    "conf": "if it is the conf",
    "label": "if it only names the rows",
}


@dataclass(frozen=True)
class FileOptions:
    encoding: str = "utf-8-sig"
    until: str | None = None
    """Ends recurrences."""
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's heading for a standard column."""
    where: Sequence[tuple[str, str, str]] = ()
    """Each a heading, "=" or "!=", and a value in which * stands for any text."""
    ignored: Collection[str] = ()
    working: bool = False
    """Whether the days are worked, and not days off."""

    @cached_property
    def decided(self) -> set[str]:
        """The plain headings about which the user has said something."""
        return {plain(heading) for heading in (*self.ignored, *(heading for heading, _, _ in self.where))}

    @cached_property
    def chosen(self) -> set[str]:
        """Those of them for which the user has said what to take, and not only what to leave out."""
        named = (heading for heading, operator, _ in self.where if operator == "=")
        return {plain(heading) for heading in (*self.ignored, *named)}

    @cached_property
    def _conditions(self) -> dict[tuple[str, bool], list[str]]:
        patterns: dict[tuple[str, bool], list[str]] = {}
        for heading, operator, value in self.where:
            pattern = "*".join(map(glob.escape, value.strip().casefold().split("*")))
            patterns.setdefault((plain(heading), operator == "="), []).append(pattern)
        return patterns

    def keeps(self, value_of: Callable[[str], str]) -> bool:
        """Several values for one heading are alternatives. `value_of` takes a plain heading."""
        return all(
            any(fnmatchcase(value_of(heading).strip().casefold(), one) for one in patterns) == wanted
            for (heading, wanted), patterns in self._conditions.items()
        )


def undecided(heading: str, values: Iterable[str], standard: Sequence[str] = ()) -> str:
    """Asks how to read something that may change what rows mean. It may be one of the `standard` columns."""
    counts = Counter(map(_shortened, values))
    shown = sorted(counts, key=lambda one: (not one, -counts[one], one))
    choices = [f"--where {shlex.quote(f'{heading}={shown[0]}')} to take only such rows"]
    choices += [f"--column {shlex.quote(f'{name}={heading}')} {_AS[name]}" for name in standard]
    return (
        f"{heading!r} may change what a row means, and it is not understood. "
        f"It contains {listing([*map(repr, shown)], 8)}. "
        f"Pass {', '.join(choices)}, or --ignore-column {shlex.quote(heading)} if it does not matter."
    )


def _shortened(value: str) -> str:
    # What follows a brace may be a conf under another heading, and a conf may hold a secret.
    start = value.partition("{")[0][:60]
    return start if start == value else f"{start}*"
