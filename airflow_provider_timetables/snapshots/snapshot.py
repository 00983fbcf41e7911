"""All that the scheduler, the watcher and every report know of a timetable."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from ..calendars.callables import HolidayCallable
from ..calendars.countries import CountryDays
from ..calendars.markets import MarketSessions
from ..calendars.tables import BlackoutTable, HolidayTable
from ..core.calendars.days import Days, LibraryDays, MarketDays
from ..core.calendars.windows import BlackoutRows
from ..core.frozen import Frozen, Rows, SourceRows
from ..core.planning.schedule import Schedule
from ..core.planning.spec import Interval, PartSpec, SwitchRows, build_schedule
from ..core.rules.daily import TimeRows
from ..core.rules.listed import EventRows
from ..sources.events import EventTable
from ..sources.source import Source
from ..sources.table import TableSource
from ..sources.times import DailyTimeTable
from ..sources.variables import VariableSwitch

SomeSource = TypeVar("SomeSource", bound=Source)

if TYPE_CHECKING:
    AnySource = Source
    AnyRows = Rows
else:
    # The codec needs each kind by name.
    AnySource = (
        EventTable | DailyTimeTable | HolidayTable | BlackoutTable
        | HolidayCallable | CountryDays | MarketSessions | VariableSwitch
    )  # fmt: skip
    AnyRows = EventRows | TimeRows | Days | LibraryDays | MarketDays | BlackoutRows | SwitchRows


class Snapshot(Frozen, dict=True):
    parts: tuple[PartSpec, ...]
    interval: Interval
    sources: dict[str, AnySource]
    rows: dict[str, AnyRows]
    """Like `sources`, by key."""
    summary: str
    description: str

    @cached_property
    def schedule(self) -> Schedule:
        return build_schedule(self.parts, self.interval, self.rows)

    def sources_of(self, kind: type[SomeSource]) -> dict[str, SomeSource]:
        return {key: source for key, source in self.sources.items() if isinstance(source, kind)}

    @cached_property
    def watched(self) -> dict[str, TableSource]:
        """The tables that a watcher follows, if one is running."""
        return {key: table for key, table in self.sources_of(TableSource).items() if table.watch is not False}

    def with_rows(self, fresh: SourceRows) -> Snapshot:
        return replace(self, rows={**self.rows, **fresh}) if fresh else self

    def unreadable(self, key: str) -> int:
        return self.rows[key].unreadable if key in self.rows else 0
