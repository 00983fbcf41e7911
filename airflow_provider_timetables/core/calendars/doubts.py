"""Rows of holidays and blackouts that cannot be read. Each stops the runs that it could forbid."""

from __future__ import annotations

from ..frozen import Frozen, Rows
from ..time.stamps import Stamp


class Doubt(Frozen, order=True):
    start: Stamp
    end: Stamp
    cause: str


class RestrictionRows(Rows, kw_only=True):
    doubts: tuple[Doubt, ...] = ()
