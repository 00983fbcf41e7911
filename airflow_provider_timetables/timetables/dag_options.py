"""The options that are for the whole DAG, whichever side of `a | b` gives them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import time
from typing import get_args

from msgspec.structs import asdict, replace

from .. import settings
from ..core.frozen import Frozen
from ..core.outcomes.problems import Alerting, Deadline
from ..core.planning.series_options import NO_OPTIONS, Overlap, SeriesOptions, Spread, UpstreamSpec
from ..core.time.instants import DAY, SECOND
from ..core.time.stamps import parse_local_time
from ..core.time.values import one_or_many, parse_choice, parse_duration
from ..errors import InvalidValue
from .upstream import DAG_ID, Upstream

# Problems are remembered for a week, and one must still be known when its deadline comes.
_LONGEST_DEADLINE_DAYS = 6
_LONGEST_SPREAD_DAYS = 7


class DagOptions(Frozen):
    """Each is None unless given. An empty `on_missed`, or a `late_after` of 0, turns the site's off."""

    on_missed: str | None = None
    late_after: int | None = None
    finish_by: Deadline | None = None
    key: str | None = None
    overlap: Overlap | None = None
    depends_on_past: bool | None = None
    after: tuple[UpstreamSpec, ...] | None = None
    spread: int | None = None

    @classmethod
    def of(cls, given: Mapping[str, object]) -> DagOptions:
        return replace(
            cls(), **{name: parse(given[name]) for name, parse in _PARSERS.items() if name in given}
        )

    def __or__(self, other: DagOptions) -> DagOptions:
        given = {name: value for name, value in asdict(other).items() if value is not None}
        for name, value in given.items():
            if getattr(self, name) not in (None, value):
                raise InvalidValue(
                    f"The two sides of | differ in {name}=, which is for the whole DAG. Give it once."
                )
        return replace(self, **given)

    def alerting(self, dag_id: str | None) -> Alerting | None:
        on_missed = settings.on_missed() if self.on_missed is None else self.on_missed
        late_after = settings.late_after() if self.late_after is None else self.late_after
        for name in ("late_after", "finish_by"):
            if getattr(self, name) and not on_missed:
                raise InvalidValue(
                    f"{name}= has nobody to tell. Give on_missed= too: the id of a DAG to start."
                )
        # A DAG that reports problems would otherwise start itself without end.
        return (
            Alerting(on_missed, late_after or None, self.finish_by)
            if on_missed and on_missed != dag_id
            else None
        )

    def for_series(self, dag_id: str | None) -> SeriesOptions:
        if any(one.dag_id == dag_id for one in self.after or ()):
            raise InvalidValue(
                f"after= names {dag_id!r}, which is this DAG itself. "
                "To wait for its own previous run, give depends_on_past=True."
            )
        overlap: Overlap = self.overlap or ("wait" if self.key else "allow")
        spread = Spread(self.spread, dag_id or "") if self.spread else None
        found = SeriesOptions(self.key, overlap, bool(self.depends_on_past), self.after or (), spread)
        # msgspec leaves a default out only if it is the very same object.
        return NO_OPTIONS if found == NO_OPTIONS else found


def _on_missed(value: object) -> str:
    if value is not False and not (isinstance(value, str) and DAG_ID.fullmatch(value)):
        raise InvalidValue(
            f"on_missed={value!r} is not a DAG's id. Give the id of a DAG that sends the message, or False."
        )
    return value or ""


def _late_after(value: object) -> int:
    if value is False:
        return 0
    if not (length := parse_duration("late_after", value)):
        raise InvalidValue("late_after=0 would call every run late. Give a duration, such as ten minutes.")
    return length


def _finish_by(value: object) -> Deadline:
    with suppress(InvalidValue):
        if isinstance(value, time) or (isinstance(value, str) and re.search(r"\D", value)):
            return Deadline(parse_local_time(value), is_time_of_day=True)
        if 0 < (length := parse_duration("finish_by", value)) <= _LONGEST_DEADLINE_DAYS * DAY:
            return Deadline(length)
    raise InvalidValue(
        f"finish_by={value!r} is not a deadline. Give a local time without a zone, such as '08:00', "
        f"or a timedelta of up to {_LONGEST_DEADLINE_DAYS} days."
    )


def _key(value: object) -> str:
    if not (isinstance(value, str) and value and value == value.strip()):
        raise InvalidValue(
            f"key={value!r} is not valid. Name one field of the rows' conf, as in key='customer'."
        )
    return value


def _depends_on_past(value: object) -> bool:
    if not isinstance(value, bool):
        raise InvalidValue(f"depends_on_past={value!r} is neither True nor False. Give one of those.")
    return value


def _after(value: object) -> tuple[UpstreamSpec, ...]:
    found: dict[str, bool] = {}
    for one in one_or_many(value):
        if not isinstance(one, Upstream):
            example = one if isinstance(one, str) else getattr(one, "dag_id", "ledger")
            raise InvalidValue(
                f"after= holds {one!r}, which is not an Upstream. Write Upstream({example!r})."
            )
        found[one.dag_id] = one.all or found.get(one.dag_id, False)
    return tuple(UpstreamSpec(*pair) for pair in sorted(found.items()))


def _spread(value: object) -> int:
    length = parse_duration("spread", value)
    if 0 < length < SECOND or length > _LONGEST_SPREAD_DAYS * DAY:
        raise InvalidValue(
            f"spread={value!r} is not valid. Give a duration from a second to {_LONGEST_SPREAD_DAYS} days."
        )
    return length


_PARSERS: Mapping[str, Callable[[object], object]] = {
    "on_missed": _on_missed,
    "late_after": _late_after,
    "finish_by": _finish_by,
    "key": _key,
    "overlap": lambda value: parse_choice("overlap", value, get_args(Overlap)),
    "depends_on_past": _depends_on_past,
    "after": _after,
    "spread": _spread,
}
