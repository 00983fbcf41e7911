"""What the commands that report on DAGs share."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, tzinfo

from sqlalchemy.exc import SQLAlchemyError

from ..core import reasons
from ..core.outcomes.outcome import RAN, Status
from ..core.outcomes.runs import NewRun
from ..core.planning.schedule import Run
from ..core.time.english import counted, local_time
from ..core.time.instants import MINUTE, SECOND, Instant
from ..core.time.stamps import parse_stamp
from ..core.time.zones import day_span, local_day, to_local
from ..errors import InvalidValue, TimetablesError
from ..reports.dag import DagReport
from ..reports.entries import ReportEntry
from ..reports.row_statuses import idle_rules
from ..reports.rules import RowStatus, rule_id_of
from ..reports.shortening import short_label, short_reason
from ..reports.upstreams import MOST_SENTENCES
from .terminal import UsageError, local_and_utc

_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}

Columns = dict[str, object]
"""One row of output."""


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


def load_report(args: Namespace) -> DagReport:
    rule = getattr(args, "rule", None)
    if rule is not None and args.key is not None:
        raise UsageError("A rule belongs to one series already. Give either --rule or --key.")
    dag = DagReport.load(args.dag_id, rule, key_value=args.key)
    dag.check_rule()
    dag.check_key()
    return dag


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
        return day_span(stamp.day, zone)
    at = stamp.instant(zone)
    return at, at + next(unit for unit in (MINUTE, SECOND, 1) if at % unit == 0) - 1


def check_order(first: Instant, last: Instant, zone: tzinfo) -> None:
    if first > last:
        since, until = (f"{to_local(at, zone):%Y-%m-%d %H:%M}" for at in (first, last))
        raise UsageError(f"--since ({since}) is later than --until ({until}). Give an earlier --since.")


def local(instant: Instant | None, zone: tzinfo) -> datetime | None:
    return None if instant is None else to_local(instant, zone)


def run_row(run: Run, zone: tzinfo) -> Columns:
    interval = {
        "interval_start": to_local(run.span.start, zone),
        "interval_end": to_local(run.span.end, zone),
    }
    return local_and_utc(run.due, zone) | interval


def new_run_row(run: NewRun, zone: tzinfo) -> Columns:
    """The runs of one moment differ in their conf, which is never shown, so the label tells them apart."""
    ids = dict.fromkeys(found for one in run.occurrences if (found := rule_id_of(one)) is not None)
    events = [one.row_id for one in run.occurrences if one.row_id is not None and not one.version]
    key = next((one.series.key_value for one in run.occurrences), None)
    names = {"label": "; ".join(run.labels) or None, "rule_ids": list(ids), "key": key, "event_ids": events}
    return run_row(run.dates, zone) | names


def entry_row(entry: ReportEntry, zone: tzinfo) -> Columns:
    return (
        status_row(entry.status, zone)
        | local_and_utc(entry.at, zone)
        | {"written_at": to_local(entry.at, zone)}
        | {"label": "; ".join(entry.labels) or None, "rule_ids": list(entry.rule_ids)}
        | {"key": entry.key, "event_ids": list(entry.event_ids)}
    )


def status_row(status: Status | None, zone: tzinfo) -> Columns:
    state, reason, due, run_id = status or (None, reasons.NONE, None, None)
    return {
        "local": None,
        "utc": None,
        "state": state,
        "reason": str(reason) or None,
        "due_at": local(due, zone),
        "run_id": run_id,
        "label": None,
        "rule_ids": [],
        "written_at": None,
        "runs_at": local(due, zone) if state in (*RAN, "planned") else None,
        "reason_code": reason.code or None,
        "key": None,
        "event_ids": [],
    }


def rule_row(rule: RowStatus, zone: tzinfo) -> Columns:
    ids = [] if rule.rule_id is None else [rule.rule_id]
    return status_row(rule.status, zone) | {"label": rule.row.label, "rule_ids": ids, "key": rule.key}


def about_rows(dag: DagReport, rows: Sequence[RowStatus]) -> list[str]:
    """A sentence for each of the first few."""
    sentences = []
    for one in rows[:MOST_SENTENCES]:
        name = one.name + (f" ({short_label(one.row.label)})" if one.row.label else "")
        state, reason, due, _ = one.status
        if one.replaces is None or state in ("invalid", "disabled"):
            sentences.append(f"{name} is {state}: {str(reason).removesuffix('.')}.")
        else:
            run = f"the run for {local_time(one.replaces, dag.zone)}"
            moves = due is not None and f"moves {run} to {local_time(due, dag.zone)}"
            sentences.append(f"{name} {moves or f'skips {run}'}.")
    if more := len(rows[MOST_SENTENCES:]):
        sentences.append(f"`airflow-timetables status {dag.dag_id}` shows {counted(more, 'more row')}.")
    return list(dict.fromkeys(sentences))


def broken_rules(dag: DagReport) -> list[RowStatus]:
    """A rule that was switched off is worth a word only to someone who asks about it."""
    return [one for one in idle_rules(dag) if dag.rule is not None or one.status.state == "invalid"]


def for_reading(rows: list[Columns], for_people: bool, moment: str = "local") -> list[Columns]:
    """A terminal is narrow. A table leaves out codes, and columns that are empty or repeat the moment."""
    if not for_people or not rows:
        return rows
    unneeded = {
        name
        for name in rows[0].keys() - {moment, "utc"}
        if all(row[name] in (None, [], row[moment]) for row in rows)
    }
    unneeded.add("reason_code")
    # Without series, an event's time names it well enough.
    if "key" in unneeded:
        unneeded.add("event_ids")
    if "interval_start" not in unneeded:
        unneeded.discard("interval_end")
    if "due_at" in rows[0]:
        unneeded.add("runs_at")
    return [
        {name: _for_people(name, value) for name, value in row.items() if name not in unneeded}
        for row in rows
    ]


def _for_people(column: str, value: object) -> object:
    if isinstance(value, list):
        return short_label(", ".join(map(str, value)))
    shorten = {"label": short_label, "key": short_label, "reason": short_reason}.get(column)
    return shorten(value) if shorten and isinstance(value, str) else value
