"""What the commands that report on DAGs share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, tzinfo
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from ..core.outcomes.record import Status
from ..core.outcomes.runs import NewRun
from ..core.planning.schedule import Run
from ..core.time.instants import DAY, MINUTE, SECOND, Day, Instant
from ..core.time.stamps import parse_stamp
from ..core.time.zones import day_span, local_day, to_local
from ..errors import InvalidValue, TimetablesError
from ..reports.entries import Entry
from .terminal import UsageError, local_and_utc

_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}


@contextmanager
def needs_metadata() -> Iterator[None]:
    try:
        yield
    except SQLAlchemyError as error:
        # The driver's own words may hold the database's address and user.
        raise TimetablesError(
            f"Cannot use Airflow's metadata database ({type(error).__name__}). Run this where Airflow is "
            "configured; `airflow db check` tests the connection and `airflow db migrate` creates the tables."
        ) from None


def parse_when(text: str, zone: tzinfo, now: Instant) -> tuple[Instant, Instant]:
    """The first and last instant of the day, minute or second that the text names."""
    word = text.strip().lower()
    if word in _DAYS_FROM_TODAY:
        return day_span(local_day(now, zone) + _DAYS_FROM_TODAY[word], zone)
    if word == "now":
        return now - now % MINUTE, now - now % MINUTE + MINUTE - 1
    try:
        stamp = parse_stamp(text)
    except InvalidValue as error:
        raise UsageError(str(error)) from None
    if not stamp.finite:
        raise UsageError(f"{text!r} is too far away. Give a date between the years 1900 and 9998.")
    if stamp.kind == "day":
        return day_span(Day(stamp.value // DAY), zone)
    at = stamp.instant(zone)
    return at, at + next(unit for unit in (MINUTE, SECOND, 1) if at % unit == 0) - 1


def check_order(first: Instant, last: Instant, zone: tzinfo) -> None:
    if first > last:
        since, until = (f"{to_local(at, zone):%Y-%m-%d %H:%M}" for at in (first, last))
        raise UsageError(f"--since ({since}) is later than --until ({until}). Give an earlier --since.")


def local(instant: Instant | None, zone: tzinfo) -> datetime | None:
    return None if instant is None else to_local(instant, zone)


def run_row(run: Run, zone: tzinfo) -> dict[str, Any]:
    interval = {
        "interval_start": to_local(run.span.start, zone),
        "interval_end": to_local(run.span.end, zone),
    }
    return local_and_utc(run.due, zone) | interval


def new_run_row(run: NewRun, zone: tzinfo) -> dict[str, Any]:
    """The runs of one moment differ in their conf, which is never shown, so the label tells them apart."""
    return run_row(run.dates, zone) | {"label": "; ".join(run.labels) or None}


def entry_row(entry: Entry, zone: tzinfo) -> dict[str, Any]:
    return (
        status_row(entry.status, zone)
        | local_and_utc(entry.at, zone)
        | {"label": "; ".join(entry.labels) or None}
    )


def status_row(status: Status, zone: tzinfo) -> dict[str, Any]:
    return {
        "local": None,
        "utc": None,
        "state": status.state,
        "reason": status.reason or None,
        "due_at": local(status.due, zone),
        "run_id": status.run_id,
        "label": None,
    }


def for_reading(rows: list[dict[str, Any]], for_people: bool) -> list[dict[str, Any]]:
    """A terminal is narrow, so a table leaves out columns that are empty or only repeat the moment."""
    if not for_people or not rows:
        return rows
    unneeded = {
        name
        for name in rows[0].keys() - {"local", "utc"}
        if all(row[name] in (None, row["local"]) for row in rows)
    }
    if "interval_start" not in unneeded:
        unneeded.discard("interval_end")
    return [{name: value for name, value in row.items() if name not in unneeded} for row in rows]
