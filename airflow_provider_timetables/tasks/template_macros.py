"""What templates get as `macros.timetables.<name>`.

`calendar` is the template's `dag`, a calendar, or a code such as "US", "GB-ENG" or "XNYS".
"""

from __future__ import annotations

from datetime import date, datetime
from typing import Any

from jinja2 import pass_context

from ..calendars.business import BusinessCalendar, require_calendar
from ..calendars.codes import calendar_of_code
from ..calendars.fiscal import FiscalCalendar, require_fiscal
from ..compat.dags import inner_timetable
from ..core.rules.business import MarketRule
from ..core.time.zones import get_zone
from ..errors import InvalidValue


def is_business_day(day: Any, calendar: Any) -> bool:
    return _business(calendar).is_business_day(_local(day, calendar))


def next_business_day(day: Any, calendar: Any) -> date:
    return add_business_days(day, 1, calendar)


def previous_business_day(day: Any, calendar: Any) -> date:
    return add_business_days(day, -1, calendar)


def add_business_days(day: Any, count: int, calendar: Any) -> date:
    return _business(calendar).add_business_days(_local(day, calendar), count)


def fiscal_year(day: Any, fiscal: Any) -> int:
    """`fiscal` is the template's `dag`, a fiscal calendar, or the month in which the year starts."""
    return _fiscal(fiscal).year(_local(day, fiscal))


def fiscal_quarter(day: Any, fiscal: Any) -> int:
    return _fiscal(fiscal).quarter(_local(day, fiscal))


def fiscal_period(day: Any, fiscal: Any) -> int:
    return _fiscal(fiscal).period(_local(day, fiscal))


@pass_context
def current_event(context: Any) -> list[dict[str, Any]]:
    from .current import current_event

    return current_event(context)


MACROS = [
    current_event,
    is_business_day,
    next_business_day,
    previous_business_day,
    add_business_days,
    fiscal_year,
    fiscal_quarter,
    fiscal_period,
]


def _business(value: Any) -> BusinessCalendar:
    if isinstance(value, str):
        return calendar_of_code(value)
    return require_calendar(_of_dag(value, "calendar") if _is_dag(value) else value)


def _fiscal(value: Any) -> FiscalCalendar:
    if isinstance(value, int):
        return FiscalCalendar(value)
    return require_fiscal(_of_dag(value, "fiscal") if _is_dag(value) else value)


def _is_dag(value: Any) -> bool:
    return hasattr(value, "timetable")


def _parts(dag: Any) -> Any:
    definition = getattr(inner_timetable(dag), "definition", None)
    return definition.parts if definition else ()


def _of_dag(dag: Any, kind: str) -> Any:
    calendars = [calendar for part in _parts(dag) if (calendar := getattr(part, kind))]
    if not calendars or any(_spec(calendar) != _spec(calendars[0]) for calendar in calendars):
        noun = "business calendar" if kind == "calendar" else "fiscal calendar"
        raise InvalidValue(
            f"The schedule of DAG {dag.dag_id!r} has {'more than one' if calendars else 'no'} {noun} here. "
            "Put the one that you mean in the DAG's user_defined_macros, and ask that."
        )
    return calendars[0]


def _spec(calendar: BusinessCalendar | FiscalCalendar) -> object:
    return calendar.years if isinstance(calendar, FiscalCalendar) else calendar.spec


def _local(day: Any, owner: Any) -> Any:
    """Airflow's datetimes are in UTC, while a DAG's days are those of its schedule's zone."""
    if not (_is_dag(owner) and isinstance(day, datetime) and day.tzinfo):
        return day
    part = next(part for part in _parts(owner) if part.calendar or part.fiscal)
    markets = (source.zone() for source in part.sources if isinstance(part.spec.rule, MarketRule))
    zone = part.spec.zone or next(markets, None)
    return day.astimezone(get_zone(zone) if zone else owner.timezone)
