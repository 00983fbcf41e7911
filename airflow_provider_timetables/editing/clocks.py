"""Turns a written time into a moment, and never guesses its zone."""

from __future__ import annotations

import re
from datetime import tzinfo

from ..core.time.instants import DAY, Day, Instant
from ..core.time.stamps import AmbiguousDate, DateOrder, Stamp, as_text, parse_stamp
from ..errors import InvalidValue
from .known_dags import DagClock, clock_of

# Spreadsheets save dates the way they show them, which is often 4/5/27 or 05-Apr-27.
_SHORT_YEAR = re.compile(r"(\d\d?[-/. ](?:\d\d?|[a-z]{3})[-/. ])(\d\d)(?= |$)", re.I)
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?")


def read_stamp(value: object, order: DateOrder | None) -> Stamp:
    text = as_text(value)
    ask_order = "Pass --date-order dmy or --date-order mdy, or write it as '2027-04-05'."
    if _SERIAL.fullmatch(text):
        raise InvalidValue(f"{text!r} is a number. Format the column as a date and save the file again.")
    if short := _SHORT_YEAR.match(text):
        if order is None:
            raise InvalidValue(f"{text!r} does not show which number is the year. {ask_order}")
        text = f"{short[1]}20{text[short.start(2) :]}"
    try:
        stamp = parse_stamp(text, order)
    except AmbiguousDate:
        raise InvalidValue(f"{text!r} could be day-first or month-first. {ask_order}") from None
    if not stamp.finite:
        raise InvalidValue(f"{text!r} is outside the years 1900 to 9998. Correct it, or leave it out.")
    return stamp


def read_day(value: object, order: DateOrder | None) -> Day:
    stamp = read_stamp(value, order)
    if stamp.kind == "exact" or stamp.value % DAY:
        raise InvalidValue(f"{as_text(value)!r} is a moment and not a whole day. Give only the date.")
    return stamp.value // DAY


class Clocks:
    """`zone` and `at` are what the user gave for values without a zone or a time of day."""

    def __init__(self, zone: tzinfo | None, at: int | None, conn_id: str) -> None:
        self.zone = zone
        self._at = at
        self._conn_id = conn_id
        self._known: dict[str, DagClock | None] = {}

    def of_input(self, stamp: Stamp, dag_id: str, own_zone: tzinfo | None = None) -> Instant:
        if stamp.kind == "exact":
            return stamp.value
        zone, at = own_zone or self.zone, self._at if stamp.kind == "day" else 0
        if (zone is None or at is None) and (dag := self._dag(dag_id)):
            zone, at = zone or dag.zone, dag.at if at is None else at
        if zone is None:
            raise InvalidValue(
                f"has no time zone, and Airflow here knows no DAG {dag_id!r} that reads this table. "
                "Pass --timezone, as in --timezone Europe/Paris."
            )
        if at is None:
            raise InvalidValue("has no time of day. Add one, or pass --at, as in --at 06:00.")
        return stamp.instant(zone, at)

    def of_stored(self, stamp: Stamp, dag_id: str) -> Instant:
        """Text in SQLite may have no zone. The DAG's own then counts, whatever zone the input is in."""
        if stamp.kind != "exact" and (dag := self._dag(dag_id)):
            return stamp.instant(dag.zone, dag.at)
        return self.of_input(stamp, dag_id)

    def zone_to_show(self, dag_id: str) -> tzinfo | None:
        return self.zone or (dag.zone if (dag := self._dag(dag_id)) else None)

    def _dag(self, dag_id: str) -> DagClock | None:
        if dag_id not in self._known:
            self._known[dag_id] = clock_of(dag_id, self._conn_id)
        return self._known[dag_id]
