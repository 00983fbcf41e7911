"""The tables of events, blackouts, times and holidays, as edits see them. `rules` has that of rules."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone, tzinfo
from typing import Any, ClassVar

from msgspec import to_builtins

from ..core.time.instants import DAY, MINUTE, Instant, from_datetime, to_date, to_datetime
from ..core.time.stamps import Stamp, as_text, parse_day, parse_local_time, parse_stamp, parse_time
from ..core.time.values import if_valid
from ..core.time.zones import get_zone, parse_zone, to_local
from ..errors import InvalidValue
from ..sources import columns
from ..sources.meaning import AmbiguousEnd, NotWholeDays, holiday_days, whole_day
from ..sources.sql import schema
from ..sources.times import DailyTimeTable
from .editable import REPLACING, EditableTable, TableRow
from .inputs import (
    READERS,
    Value,
    is_true,
    iso_or_text,
    read_dag_id,
    read_day,
    read_epoch,
    read_stamp,
    read_text,
)
from .known_dags import DagClock, clock_of

_NOT_WHOLE_DAYS = (
    "The row does not last for whole days, as a holiday does. Give only the date, delete the row, "
    "or pass --where all_day=true if the file marks its all-day rows."
)
_is_postgres_utc = re.compile(r"2.{9} .{8}\+00").fullmatch
_BEAR_ON_TIME = frozenset({"timezone", "all_day", "time"})
_VALIDITY = ("valid_from", "valid_until")


class EventsTable(EditableTable):
    noun = "event"
    definition = schema.events
    when_column = "run_at"
    defaults: ClassVar = {"enabled": True, "label": None, "conf": None}
    headings: ClassVar = {**columns.EVENTS, **{name: name for name in REPLACING}}

    def _rows(self, owner: str, fields: Mapping[str, str], details: dict[str, Value]) -> list[TableRow]:
        if not fields.get("replaces"):
            if fields.get("rule_id"):
                raise InvalidValue(
                    "The row has a rule_id and replaces nothing. Fill in `replaces`, or clear it."
                )
            return [TableRow(owner, self._time(owner, fields), details)]
        replaces = self._time(owner, {"run_at": fields["replaces"], "timezone": fields.get("timezone", "")})
        run_at = self._time(owner, fields) if fields["run_at"] else None
        details = {"conf": None, **details, "rule_id": READERS["rule_id"](fields.get("rule_id", ""))}
        return [self.replacing_row(owner, replaces, run_at, details)]

    def replacing_row(
        self, owner: str, replaces: int, run_at: int | None, details: dict[str, Value]
    ) -> TableRow:
        times = {
            "run_at": None if run_at is None else self.written(run_at),
            "replaces": self.written(replaces),
        }
        return TableRow(owner, replaces if run_at is None else max(replaces, run_at), details | times)

    def _time(self, owner: str, fields: Mapping[str, str]) -> int:
        moment = iso_or_text(fields["run_at"])
        if isinstance(moment, datetime) and moment.tzinfo and _BEAR_ON_TIME.isdisjoint(fields):
            instant = from_datetime(moment)
        else:
            instant = self._time_by_fields(owner, fields, moment)
        first, last = self.dialect.storable
        if not first <= instant <= last:
            raise InvalidValue(
                f"{fields['run_at']!r} does not fit this database's table, which takes times from "
                f"{to_datetime(first).date()} to {to_datetime(last).date()}. Correct it."
            )
        return instant

    def _time_by_fields(self, owner: str, fields: Mapping[str, str], moment: datetime | str) -> Instant:
        stamp = (
            parse_stamp(moment)
            if isinstance(moment, datetime)
            else read_stamp(self._when(fields), self.order)
        )
        zone = parse_zone(fields["timezone"]) if fields.get("timezone") else None
        if fields.get("all_day") and is_true(fields["all_day"]):
            # Calendar programs write midnight there, which nobody chose.
            stamp = Stamp("day", read_day(fields["run_at"], self.order) * DAY)
        elif fields.get("time"):
            time = parse_time(fields["time"])
            stamp = Stamp("wall", read_day(fields["run_at"], self.order) * DAY + time.since_midnight)
            zone = get_zone(time.zone) if time.zone else zone
        return self._instant(repr(fields["run_at"]), stamp, owner, zone)

    def bound(self, text: str, *, last: bool) -> int:
        """One end of a range. A date counts as a whole."""
        stamp = read_stamp(text, self.order)
        if stamp.kind == "day":
            stamp = Stamp("wall", stamp.value + (DAY - 1 if last else 0))
        return self._instant(repr(text), stamp, self.owner or "")

    def stored_time(self, owner: str, text: str) -> int | None:
        if (stamp := self._stored_stamp(text)) is None:
            return None
        # Text in SQLite may have no zone. The DAG's own then counts, whatever zone the input is in.
        if stamp.kind != "exact" and (clock := self._clock(owner)):
            return stamp.instant(clock.zone, clock.at)
        return self._instant(f"The table's row {text!r}", stamp, owner)

    def written(self, when: Any) -> str:
        return self.dialect.written(when)

    def shown(self, row: TableRow) -> dict[str, object]:
        zone = self.zone or (clock.zone if (clock := self._clock(row.owner or "")) else timezone.utc)
        if not row.is_replacing:
            return {"local": to_local(row.when, zone), "utc": to_datetime(row.when)}
        run_at, replaces = (
            self._stored_stamp(str(row.details[name] or "")) for name in ("run_at", "replaces")
        )
        return {
            "local": run_at and to_local(run_at.instant(zone), zone),
            "utc": run_at and to_datetime(run_at.instant(zone)),
            "replaces": replaces and to_local(replaces.instant(zone), zone),
            "rule_id": row.details["rule_id"],
        }

    def exported(self, text: str) -> str:
        if self.zone is None and self.dialect.takes_offsets and _is_postgres_utc(text):
            return f"{text[:10]}T{text[11:]}:00"
        moment = iso_or_text(f"{text}Z" if self.dialect.omits_utc_offset else text)
        if not (isinstance(moment, datetime) and moment.tzinfo):
            stamp = self._stored_stamp(text)
            if stamp is None or stamp.kind != "exact":
                return as_text(text)
            moment = to_datetime(Instant(stamp.value))
        local = moment.astimezone(self.zone or timezone.utc)
        # Some zones once had offsets with seconds, which ISO 8601 cannot write.
        local = local if local.second == moment.second else moment.astimezone(timezone.utc)
        # The same text as `isoformat` gives, in a quarter of the time.
        return to_builtins(local).replace("Z", "+00:00")

    def _stored_stamp(self, text: str) -> Stamp | None:
        if (stamp := if_valid(parse_stamp, iso_or_text(text))) is None:
            return None
        stamp = stamp._replace(kind="exact") if self.dialect.omits_utc_offset else stamp
        return stamp if stamp.finite else None

    def _instant(self, what: str, stamp: Stamp, dag_id: str, own_zone: tzinfo | None = None) -> Instant:
        """A zone is never guessed."""
        zone, at = own_zone or self.zone, self.at if stamp.kind == "day" else 0
        if stamp.kind == "exact":
            return stamp.instant(timezone.utc)
        if (zone is None or at is None) and (clock := self._clock(dag_id)):
            zone, at = zone or clock.zone, clock.at if at is None else at
        if zone is None:
            unknown = f", and Airflow here knows no DAG {dag_id!r} that reads this table"
            raise InvalidValue(
                f"{what} has no time zone{unknown * bool(dag_id)}. "
                "Pass --timezone, as in --timezone Europe/Paris."
            )
        if at is None:
            raise InvalidValue(f"{what} has no time of day. Add one, or pass --at, as in --at 06:00.")
        return stamp.instant(zone, at)

    def _clock(self, dag_id: str) -> DagClock | None:
        if dag_id not in self._clocks:
            self._clocks[dag_id] = clock_of(dag_id, self.conn_id) if dag_id else None
        return self._clocks[dag_id]


class BlackoutsTable(EventsTable):
    noun = "blackout"
    definition = schema.blackouts
    when_column = "starts_at"
    defaults: ClassVar = {"enabled": True, "label": None}

    def read_owner(self, text: str) -> str:
        """Empty for one that holds for all DAGs."""
        return text and read_dag_id(text)

    def _rows(self, owner: str, fields: Mapping[str, str], details: dict[str, Value]) -> list[TableRow]:
        zone = {"timezone": fields.get("timezone", "")}
        start, end = (
            self._time(owner, zone | dict.fromkeys(("run_at", "starts_at"), fields[name]))
            for name in ("starts_at", "ends_at")
        )
        if end <= start:
            raise InvalidValue("The blackout does not end after it starts. Give a later end.")
        return [TableRow(owner or None, start, details | {"ends_at": self.written(end)})]


class TimesTable(EditableTable):
    noun = "time"
    definition = schema.times
    when_column = "run_time"
    when_noun = "time of day"
    defaults: ClassVar = {
        **dict.fromkeys(("days", "valid_from", "valid_until", "timezone")),
        **EventsTable.defaults,
    }

    def _rows(self, owner: str, fields: Mapping[str, str], details: dict[str, Value]) -> list[TableRow]:
        days = {name: read_day(fields[name], self.order) for name in _VALIDITY if fields.get(name)}
        if len(days) == 2 and days["valid_until"] < days["valid_from"]:
            raise InvalidValue("valid_until is before valid_from. Correct one of them.")
        details |= {name: to_date(day).isoformat() for name, day in days.items()}
        DailyTimeTable.rule_of({"run_time": self._when(fields), **details})
        return [TableRow(owner, parse_local_time(fields["run_time"]), details)]

    def stored_time(self, owner: str, text: str) -> int | None:
        return if_valid(parse_local_time, text)

    def written(self, when: Any) -> str:
        return to_datetime(when).time().isoformat()

    def exported(self, text: str) -> str:
        when = self.stored_time("", text)
        return as_text(text) if when is None else self.written(when)[: None if when % MINUTE else 5]

    def shown(self, row: TableRow) -> dict[str, object]:
        return {"run_time": self.written(row.when)}


class HolidaysTable(EditableTable):
    noun = "holiday"
    definition = schema.holidays
    owner_column = "calendar"
    when_column = "day"
    defaults: ClassVar = {"label": None, "working": False}
    headings = columns.HOLIDAYS

    def identity(self, owner: str | None) -> str:
        return as_text(owner or "").casefold()

    def read_owner(self, text: str) -> str:
        return read_text("calendar", text, 250) or ""

    def _rows(self, owner: str, fields: Mapping[str, str], details: dict[str, Value]) -> list[TableRow]:
        return [TableRow(owner or None, day, details) for day in self._days(fields)]

    def _days(self, fields: Mapping[str, str]) -> Iterable[int]:
        def read(value: object) -> Stamp:
            stamp = read_stamp(text := str(value), self.order)
            # Programs write a date as its midnight in UTC.
            return stamp._replace(kind="day") if not stamp.value % DAY and read_epoch(text) else stamp

        try:
            first = whole_day(self._when(fields), fields.get("time"), read, is_end=False)[0]
            if fields.get("all_day") and not is_true(fields["all_day"]) and not fields.get("end_time"):
                raise InvalidValue(_NOT_WHOLE_DAYS)
            return holiday_days(first, fields, read)
        except NotWholeDays as error:
            raise InvalidValue(f"{error} {_NOT_WHOLE_DAYS}") from None
        except AmbiguousEnd as error:
            raise InvalidValue(
                f"{error} Pass --column until=HEADING for the first, "
                "or --column reopens=HEADING for the second."
            ) from None

    def bound(self, text: str, *, last: bool) -> int:
        return read_day(text, self.order)

    def stored_time(self, owner: str, text: str) -> int | None:
        return if_valid(parse_day, text)

    def written(self, when: Any) -> str:
        return to_date(when).isoformat()

    def shown(self, row: TableRow) -> dict[str, object]:
        return {"day": to_date(row.when)}
