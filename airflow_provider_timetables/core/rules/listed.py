"""Moments that are named one by one, in a list or in a table's rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import Any

from ..time.moments import Clipped, Moments, Shifted, merge
from ..time.packed import Packed, pack
from ..time.stamps import Stamp
from ..time.zones import localize


def pack_stamps(stamps: Iterable[Stamp]) -> dict[str, Any]:
    """The stored form: one packed set for each kind of stamp, so that it does not depend on a zone."""
    values: dict[str, list[int]] = {}
    for stamp in stamps:
        if stamp.finite:
            values.setdefault(stamp.kind, []).append(stamp.value)
    return {kind: pack(values[kind]) for kind in sorted(values)}


def with_window(rows: Mapping[str, Any], window: tuple[int, int], fresh: Mapping[str, Any]) -> dict[str, Any]:
    """Stored rows in which one stretch of time is replaced by a newer reading of it."""
    return {**rows, "window": [*window, fresh]}


def listed_moments(rows: Mapping[str, Any], zone: tzinfo, at: int = 0) -> Moments:
    members: list[Moments] = []
    if "exact" in rows:
        members.append(Packed(rows["exact"]))
    if "wall" in rows:
        members.append(localize(Packed(rows["wall"]), zone))
    if "day" in rows:
        members.append(localize(Shifted(Packed(rows["day"]), at), zone))
    stored = merge(members)
    if "window" not in rows:
        return stored
    first, last, fresh = rows["window"]
    inside = Clipped(listed_moments(fresh, zone, at), first, last)
    return merge([Clipped(stored, last=first - 1), inside, Clipped(stored, first=last + 1)])
