from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from ..calendars.business import BusinessCalendar
from ..calendars.dates import DateLike
from ..core.calendars.specs import AmendedSpec, PublishedSpec
from ..core.rules.business import MarketRule
from ..core.time import english
from ..core.time.values import parse_choice, parse_duration
from ..errors import InvalidValue
from .base import BaseTimetable
from .definition import ZONE, Options, define

if TYPE_CHECKING:
    from typing_extensions import Unpack


class MarketTimetable(BaseTimetable):
    """Runs relative to each session's "open" or "close", half days included.

    :param market: an exchange's code, such as "XNYS". Its zone is the default `timezone`.
    :param offset: how long after; negative for before.
    :param until: the last day that the market's calendar is good for.
    """

    def __init__(
        self,
        market: str,
        at: str = "close",
        offset: timedelta | float = timedelta(0),
        *,
        until: DateLike | None = None,
        **options: Unpack[Options],
    ) -> None:
        at, shift = parse_choice("at", at, ("open", "close")), _offset(offset)
        calendar = BusinessCalendar(market="" if market is None else market, until=until)
        sessions = calendar.spec.base if isinstance(calendar.spec, AmendedSpec) else calendar.spec
        assert isinstance(sessions, PublishedSpec)
        rule = MarketRule(sessions, at == "close", shift)
        when = f"{english.duration(abs(shift))} {'after' if shift > 0 else 'before'}" if shift else "At"
        phrase = f"{when} each {at} of {calendar.name} ({ZONE})"
        self.definition = define(rule, phrase, options, sources=calendar.sources, calendar=calendar)


def _offset(value: timedelta | float) -> int:
    try:
        length = parse_duration("offset", abs(value) if not isinstance(value, bool) else None)
    except (TypeError, InvalidValue):
        raise InvalidValue(
            f"offset={value!r} is not a duration. Give a timedelta or seconds, negative for before."
        ) from None
    return length if abs(value) == value else -length
