"""All that the scheduler, the watcher and every report know of a timetable."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import tzinfo
from typing import TYPE_CHECKING, TypeVar, cast

from msgspec import field
from msgspec.structs import replace

from ...calendars.callables import HolidayCallable
from ...calendars.countries import CountryDays, TargetDays
from ...calendars.exchange_holidays import ExchangeDays
from ...calendars.from_table import BlackoutTable, HolidayTable
from ...calendars.markets import MarketSessions
from ...core.cached import cached_property
from ...core.calendars.days import Days, LibraryDays, MarketDays
from ...core.calendars.windows import BlackoutRows
from ...core.frozen import Frozen, Rows, SourceRows
from ...core.outcomes.problems import Alerting
from ...core.planning.schedule import Schedule
from ...core.planning.series_options import NO_OPTIONS, SeriesOptions
from ...core.planning.spec import Interval, PartSpec, SwitchRows, build_schedule
from ...core.rules.conf import RowDetail
from ...core.rules.cron_rows import RuleRows
from ...core.rules.daily import TimeRows
from ...core.rules.listed import EventRows, ListedRule
from ...core.time.instants import Instant
from ...core.time.zones import get_zone
from ...sources.events import EventTable
from ...sources.source import Source
from ...sources.table import TableSource
from ...sources.times import DailyTimeTable
from ...sources.variables import VariableSwitch
from ..rule_table import RuleTable

SomeSource = TypeVar("SomeSource", bound=Source)

if TYPE_CHECKING:
    AnySource = Source
    AnyRows = Rows
else:
    # The codec needs each kind by name.
    AnySource = (
        EventTable | DailyTimeTable | RuleTable | HolidayTable | BlackoutTable
        | HolidayCallable | CountryDays | TargetDays | MarketSessions | ExchangeDays
        | VariableSwitch
    )  # fmt: skip
    AnyRows = EventRows | TimeRows | RuleRows | Days | LibraryDays | MarketDays | BlackoutRows | SwitchRows


class Snapshot(Frozen, dict=True):
    parts: tuple[PartSpec, ...]
    interval: Interval
    sources: dict[str, AnySource]
    rows: dict[str, AnyRows]
    """Like `sources`, by key."""
    summary: str
    description: str
    params: dict[str, str] = field(default_factory=dict)
    """The JSON schemas of the DAG's params, where rows can give them values."""
    near: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By the key of an event table: the days before and after today whose rows were read in full."""
    alerting: Alerting | None = None
    options: SeriesOptions = NO_OPTIONS

    @cached_property
    def schedule(self) -> Schedule:
        return build_schedule(self.parts, self.interval, self.rows, self.options)

    def sources_of(self, kind: type[SomeSource]) -> dict[str, SomeSource]:
        return {key: source for key, source in self.sources.items() if isinstance(source, kind)}

    @cached_property
    def watched(self) -> dict[str, TableSource]:
        """The tables that a watcher follows, if one is running."""
        return {key: table for key, table in self.sources_of(TableSource).items() if table.watch is not False}

    def with_rows(self, fresh: SourceRows) -> Snapshot:
        return replace(self, rows={**self.rows, **fresh}) if fresh else self

    def events(self, key: str) -> EventRows:
        """Those of a source that is a table of events."""
        return cast(EventRows, self.rows[key])

    def restrictions(self) -> dict[str, tzinfo]:
        """The keys of the sources of holidays and blackouts, each with the zone that it is read in."""
        zones: dict[str, str] = {}
        for part in self.parts:
            zones |= {key: part.zone for calendar in part.calendars() for key in calendar.own_sources()}
            zones |= {one.source: one.zone or part.zone for one in part.blackouts if one.source}
        return {key: get_zone(name) for key, name in zones.items()}

    def rows_with_conf(self) -> Iterator[tuple[Instant | None, RowDetail]]:
        """Those of times and rules, and of the events near the present, which come with their moments.

        Under a `key` those without a conf come too, since they need one.
        """
        key = self.options.key
        for part in self.parts:
            rows, details = self.rows.get(getattr(part.rule, "source", None) or ""), list[RowDetail | None]()
            if isinstance(rows, EventRows) and isinstance(part.rule, ListedRule):
                near = rows.near(get_zone(part.zone), part.rule.at).rows
                yield from ((at, row) for at, found in near.items() for row in found if row.conf or key)
            elif isinstance(rows, TimeRows):
                details += [one.row for one in rows.groups]
            elif isinstance(rows, RuleRows):
                details += [one.row for one in rows.rules]
            yield from ((None, row) for row in details if row and (row.conf or key))

    def unreadable(self, key: str) -> int:
        return self.rows[key].unreadable if key in self.rows else 0
