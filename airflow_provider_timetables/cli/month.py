"""A month of a schedule, drawn as a calendar. Marks carry the meaning, and colour only repeats it."""

from __future__ import annotations

from calendar import Calendar
from datetime import date

from rich.table import Table
from rich.text import Text

from ..core.planning.schedule import Bounds, Schedule
from ..core.time.instants import from_date
from ..core.time.values import WEEKDAY_NAMES
from ..core.time.zones import day_span
from ..reports.entries import blackouts, days_off

LEGEND = "* runs   - day off   ~ blackout"


def draw_month(schedule: Schedule, bounds: Bounds, month: date) -> Table:
    table = Table(title=f"{month:%B %Y}", caption=LEGEND, box=None, pad_edge=False)
    for name in WEEKDAY_NAMES:
        table.add_column(name[:2], min_width=4)
    for week in Calendar().monthdatescalendar(month.year, month.month):
        table.add_row(*(_cell(schedule, bounds, day) if day.month == month.month else "" for day in week))
    return table


def _cell(schedule: Schedule, bounds: Bounds, day: date) -> Text:
    first, last = day_span(from_date(day), schedule.parts[0].zone)
    runs = any(schedule.run_at(due, None, bounds) for due in schedule.moments.between(first, last))
    marks = "*" if runs else "-" if days_off(schedule.parts, from_date(day)) else ""
    marks += "~" if blackouts(schedule.parts, first, last) else ""
    return Text(f"{day.day:2}{marks}", style="bold green" if runs else "dim" if marks else "")
