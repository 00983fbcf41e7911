"""No lock is held while a person thinks, so a confirmed edit checks that its rows are as they were."""

from __future__ import annotations

from ..core.frozen import digest
from ..errors import TimetablesError


class ChangedMeanwhile(TimetablesError):
    """The rows are not those whose edit was shown."""


def fingerprint(rows: object, expected: str | None) -> str:
    """`expected` is what the dry run gave."""
    found = digest(repr(rows))
    if expected not in (None, found):
        raise ChangedMeanwhile("This has been changed meanwhile, so nothing was written. Look at it again.")
    return found
