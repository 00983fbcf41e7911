from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from ..calendars.bank_days import TARGET
from ..calendars.business import BusinessCalendar
from ..calendars.dates import DateLike
from ..core.calendars.specs import AmendedSpec, PublishedSpec
from ..core.rules.business import MarketRule
from ..core.time import english
from ..core.time.values import parse_choice, parse_offset
from ..errors import InvalidValue
from .base import BaseTimetable
from .definition import ZONE, MarketOptions, define

if TYPE_CHECKING:
    from typing_extensions import Unpack


class MarketTimetable(BaseTimetable):
    """Runs relative to each session's "open" or "close", half days included.

    :param market: an exchange's code, such as "XNYS". Its zone is the default `timezone`.
    :param offset: how long after, in elapsed time; negative for before. It applies before any roll or shift.
    :param until: the last day that the market's calendar is good for.
    """

    def __init__(
        self,
        market: str,
        at: str = "close",
        offset: timedelta | float = timedelta(0),
        *,
        until: DateLike | None = None,
        **options: Unpack[MarketOptions],
    ) -> None:
        at, length = parse_choice("at", at, ("open", "close")), parse_offset(offset)
        calendar = BusinessCalendar(market="" if market is None else market, until=until)
        if calendar.name == TARGET:
            raise InvalidValue(
                f"market={market!r} has settlement days, but no opening or closing time here. "
                f"Give a time, as in BusinessDayTimetable('18:00', BusinessCalendar(market={TARGET!r}))."
            )
        sessions = calendar.spec.base if isinstance(calendar.spec, AmendedSpec) else calendar.spec
        assert isinstance(sessions, PublishedSpec)
        rule = MarketRule(sessions, at == "close", length)
        when = f"{english.duration(abs(length))} {'after' if length > 0 else 'before'}" if length else "At"
        phrase = f"{when} each {at} of {calendar.name} ({ZONE})"
        self.definition = define(rule, phrase, options, sources=calendar.sources, calendar=calendar)
