"""`preview`."""

from __future__ import annotations

import os
import re
import sys
from argparse import Namespace
from calendar import Calendar
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from rich.table import Table
from rich.text import Text

from ..clock import now
from ..compat.dags import bounds_of, inner_timetable, load_file
from ..compat.metadata import StoredDag
from ..compat.protocols import SerializedDag
from ..core.planning.schedule import Bounds, Run, Schedule
from ..core.time.english import counted, local_time
from ..core.time.instants import DAY, LATEST, Instant, from_date
from ..core.time.values import WEEKDAY_NAMES
from ..core.time.zones import day_span, to_local
from ..errors import TimetablesError
from ..record.reading import read_record
from ..reports.batch import OtherTimetable, UnknownDag
from ..reports.comparison import compare
from ..reports.dag import DagReport
from ..reports.entries import blackouts, days_off
from ..reports.row_statuses import replacing_rows
from ..timetables.base import BaseTimetable
from .reporting import (
    about_rows,
    broken_rules,
    for_reading,
    load_report,
    local,
    needs_metadata,
    new_run_row,
    run_row,
)
from .terminal import Terminal, UsageError

COMPARED_DAYS = 2 * 366
LEGEND = "* runs   - day off   ~ blackout"
_CACHE_SETTING = "AIRFLOW__TIMETABLES__CACHE_DIR"


@needs_metadata()
def preview(args: Namespace, terminal: Terminal) -> None:
    month = _parse_month(args.month) if args.month else None
    if args.file and (args.rule, args.key) != (None, None):
        raise UsageError("--file compares whole DAGs. Leave out --rule and --key.")
    if args.file:
        _preview_file(args, terminal, month)
        return
    dag = load_report(args)
    runs, only = dag.next_runs(args.count), "" if dag.rule is None else f"; only rule {dag.rule}"
    only += "" if dag.key_value is None else f"; only the {dag.key} {dag.key_value!r}"
    terminal.say(f"{dag.dag_id}: {dag.stored.timetable.description}{only}")
    rows = for_reading([new_run_row(run, dag.zone) for run in runs], terminal.for_people)
    terminal.rows(rows, empty="No run is to come.")
    listed_until = runs[-1].due if len(runs) == args.count else LATEST
    replacing = [
        one
        for one in replacing_rows(dag, dag.now)
        if one.status.state == "invalid" or min(filter(None, (one.replaces, one.status.due))) <= listed_until
    ]
    terminal.say(*about_rows(dag, broken_rules(dag)), *about_rows(dag, replacing))
    _draw_month(terminal, dag.schedule, dag.zone, dag.stored.bounds, month, runs[0].due if runs else dag.now)
    terminal.note(*dag.notes())


def _preview_file(args: Namespace, terminal: Terminal, month: date | None) -> None:
    as_if_deployed = _load_dag(Path(args.file), args.dag_id)
    timetable, bounds, clock = as_if_deployed.timetable, as_if_deployed.bounds, now()
    schedule: Schedule = timetable.schedule
    timeline = read_record(as_if_deployed, clock).timeline(timetable.snapshot, None, clock)
    new = (run.dates for run in timeline.coming_runs())
    old: tuple[Schedule, Iterable[Run]] = schedule, ()
    try:
        deployed = DagReport.load(args.dag_id)
        old = deployed.schedule, (run.dates for run in deployed.timeline().coming_runs())
        notes = deployed.notes()
    except UnknownDag:
        notes = [f"{args.dag_id} is not deployed, so every run counts as added."]
    except OtherTimetable:
        notes = [f"The deployed {args.dag_id} has another kind of timetable, so every run counts as added."]

    zone = schedule.parts[0].zone
    changes, unchanged, until = compare(old, (schedule, new), clock + COMPARED_DAYS * DAY)
    rows = [
        {"change": change.kind, **run_row(change.run, zone), "was": local(change.moved_from, zone)}
        for change in changes[: args.count]
    ]
    terminal.say(f"{args.dag_id}: {timetable.description}")
    terminal.rows(for_reading(rows, terminal.for_people))
    kinds = Counter(change.kind for change in changes)
    counts = [f"{kinds[kind]:,} {kind}" for kind in ("added", "moved", "removed")]
    counts += [f"{kinds['interval']:,} with another interval"] if kinds["interval"] else []
    terminal.say(f"Up to {local_time(until, zone)}: {', '.join(counts)}, {unchanged:,} unchanged.")
    if len(changes) > args.count:
        terminal.note(f"The list shows {counted(args.count, 'change')}. --count shows more.")
    _draw_month(terminal, schedule, zone, bounds, month, changes[0].run.due if changes else clock)
    terminal.note(*notes)


def _load_dag(path: Path, dag_id: str) -> StoredDag:
    if not path.is_file():
        raise UsageError(f"--file {str(path)!r} is not a file. Give the path of a DAG file.")
    sys.path.append(str(path.resolve().parent))
    with _cache_of_its_own():
        dags, errors = load_file(path.resolve())
    if dag_id not in dags:
        if errors:
            raise TimetablesError(f"{path} cannot be imported: {errors[0].strip().splitlines()[-1]}")
        found = f"Choose from {', '.join(sorted(dags))}" if dags else "It has no DAG at all"
        raise TimetablesError(f"{path} has no DAG {dag_id!r}. {found}.")
    if not isinstance(timetable := inner_timetable(dags[dag_id]), BaseTimetable):
        raise TimetablesError(
            f"The DAG {dag_id!r} in {path} does not use a timetable of airflow-provider-timetables. "
            "Give it one as its schedule."
        )
    # A preview creates no runs, which is all that it would need the stored form for.
    return StoredDag(dag_id, "", cast(SerializedDag, dags[dag_id]), timetable, bounds_of(dags[dag_id]), None)


@contextmanager
def _cache_of_its_own() -> Iterator[None]:
    """An empty cache gives the tables' present rows, and leaves those of the parsers alone."""
    before = os.environ.get(_CACHE_SETTING)
    with TemporaryDirectory() as os.environ[_CACHE_SETTING]:
        try:
            yield
        finally:
            del os.environ[_CACHE_SETTING]
            os.environ.update({} if before is None else {_CACHE_SETTING: before})


def _parse_month(text: str) -> date:
    match = re.fullmatch(r"([2-8]\d{3}|19[1-9]\d)-(0?[1-9]|1[0-2])", text.strip())
    if not match:
        raise UsageError(f"--month {text!r} is not a month. Give it as in 2027-04.")
    return date(int(match[1]), int(match[2]), 1)


def _draw_month(
    terminal: Terminal, schedule: Schedule, zone: tzinfo, bounds: Bounds, month: date | None, around: Instant
) -> None:
    """A month as a calendar. Marks carry the meaning, and colour only repeats it."""
    if not terminal.for_people:
        return
    month = month or to_local(around, zone)
    table = Table(title=f"{month:%B %Y}", caption=LEGEND, box=None, pad_edge=False)
    for name in WEEKDAY_NAMES:
        table.add_column(name[:2], min_width=4)
    for week in Calendar().monthdatescalendar(month.year, month.month):
        table.add_row(
            *(_cell(schedule, zone, bounds, day) if day.month == month.month else "" for day in week)
        )
    terminal.console.print()
    terminal.console.print(table)


def _cell(schedule: Schedule, zone: tzinfo, bounds: Bounds, day: date) -> Text:
    first, last = day_span(from_date(day), zone)
    runs = any(schedule.run_at(due, None, bounds) for due in schedule.moments.between(first, last))
    marks = "*" if runs else "-" if days_off(schedule.parts, from_date(day)) else ""
    marks += "~" if blackouts(schedule.parts, first, last) else ""
    return Text(f"{day.day:2}{marks}", style="bold green" if runs else "dim" if marks else "")
