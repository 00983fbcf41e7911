"""All that the page of one DAG shows."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any, NamedTuple, TypedDict

import sqlalchemy as sa
from airflow.models.dag import DagModel

from ..compat.metadata import fetch
from ..core.reasons import Reason
from ..core.time.english import short_duration
from ..core.time.instants import SECOND, Day, Instant, from_datetime, to_date
from ..core.time.zones import zone_name
from ..reports.dag import NEXT_RUNS, DagReport
from ..reports.health import (
    SourceReport,
    is_in_doubt,
    source_reports,
)
from ..reports.unread_tables import unread_tables
from ..sources.source import Source
from ..sources.table import TableSource
from ..sources.table_client import TableClient
from .cells import Cell, Grids, grids_around
from .day_list import DayList, NextRunItem, day_list, next_runs
from .inserts import insert_for
from .notices import Notice, notices, unreadable_rows
from .offers import Offer, Offers
from .rule_list import RuleList, rule_list
from .table_reads import Read, admits
from .wording import example_time, months_on

_PURPOSES = {
    "events": "Add a run",
    "times": "Add a daily time",
    "rules": "Add a rule",
    "holidays": "Add a holiday",
    "blackouts": "Add a blackout",
}


class SourceCard(NamedTuple):
    label: str
    facts: list[str]
    troubled: bool
    unasked: bool


class Page(TypedDict):
    """The template's values."""

    dag_id: str
    description: str
    assets: str
    halted: Reason | None
    in_doubt: bool
    zone: str
    now: Instant
    today: date
    chosen: date
    months_on: Callable[[int], date]
    rule: str | None
    find: str
    read: Read
    has_tables: bool
    takes_rows: bool
    grids: Grids
    cell: Cell
    day_list: DayList
    next_runs: list[NextRunItem]
    most_next_runs: int
    rules: RuleList | None
    offers: Offers | None
    day_offers: list[Offer]
    inserts: list[tuple[str, str, str]]
    problems: list[Notice]
    sources: list[SourceCard]


def page_of(dag_id: str, chosen: Day | None, read: Read, rule: str | None, find: str, may_edit: bool) -> Page:
    """Raises what `DagReport.load` does."""
    dag = DagReport.load(dag_id, rule, partial(admits, read))
    today = dag.day_of(dag.now)
    chosen = today if chosen is None else chosen
    offers = Offers(dag) if may_edit else None
    rules = rule_list(dag, find, offers)
    grids, assets = grids_around(dag, chosen), _assets_of(dag_id)
    unreadable = {key: unreadable_rows(dag, source) for key, source in dag.sources.items()}
    listed, coming = day_list(dag, chosen, offers), next_runs(dag)
    day_offers = offers.for_day(chosen) if offers else []
    inserts, unread = _inserts(dag, chosen), list(unread_tables(dag))
    # Last, because any of the above may meet a failure.
    reports = sorted(source_reports(dag), key=lambda report: _rank(report.source))
    # A table that has no row ahead is in its usual state, and the list of next runs says so.
    takes_rows = any(part.source in dag.table_sources for part in dag.schedule.parts)
    return Page(
        dag_id=dag_id,
        description=dag.snapshot.description,
        assets=assets,
        halted=dag.halted,
        in_doubt=is_in_doubt(dag),
        zone=zone_name(dag.zone),
        now=dag.now,
        today=to_date(today),
        chosen=to_date(chosen),
        months_on=partial(months_on, chosen),
        rule=rule,
        find=find,
        read=read,
        has_tables=bool(dag.table_sources),
        takes_rows=takes_rows,
        grids=grids,
        cell=next(cell for cell in grids.cells if cell.date == to_date(chosen)),
        day_list=listed,
        next_runs=coming,
        most_next_runs=NEXT_RUNS,
        rules=rules if dag.rule_tables else None,
        offers=offers,
        day_offers=day_offers,
        inserts=inserts,
        problems=[
            *notices(dag, reports, unreadable, rules, may_run_out=not (takes_rows or assets)),
            *map(Notice, unread),
        ],
        sources=[_card(dag, report) for report in reports],
    )


def _inserts(dag: DagReport, day: Day) -> list[tuple[str, str, str]]:
    """Purpose, Connection and statement for each table that answers."""
    inserts = []
    for source in sorted(dag.table_sources.values(), key=_rank):
        if not source.sql:
            zone = next((part.zone for part in dag.schedule.parts_of(source.key)), dag.zone)
            # A moment that has passed would start a run at once, or be missed.
            at = dag.now if source.key in dag.rule_tables else example_time(day, dag.now, zone)
            if at is None:
                continue
            write = partial(insert_for, dag_id=source.owner(dag.dag_id), at=at, zone=zone)
            if statement := dag.tables.ask(source, partial(TableClient.ask, source=source, question=write)):
                inserts.append((_PURPOSES[source.kind], source.conn_id, statement))
    return inserts


def _rank(source: Source) -> int:
    """The rows that make runs come first."""
    return [*_PURPOSES, source.kind].index(source.kind)


def _card(dag: DagReport, report: SourceReport) -> SourceCard:
    source, tables, facts = report.source, dag.tables, []
    answered = source.key in tables.answered and source.key not in tables.failures
    if answered:
        facts.append(
            "Read just now, and the scheduler has the same rows."
            if report.in_step
            else "Read just now. It has edits that Airflow has not stored yet."
        )
    if report.read_at:
        facts.append(f"Airflow last read it {_ago(dag.now - report.read_at)}.")
    elif dag.state.parsed_at:
        facts.append(f"The DAG was last parsed {_ago(dag.now - from_datetime(dag.state.parsed_at))}.")
    if isinstance(source, TableSource) and source.sql:
        facts.append("To add a row, insert it into a table that the query reads.")
    unasked = isinstance(source, TableSource) and not answered and source.key not in tables.failures
    return SourceCard(source.label, facts, bool(report.problems), unasked)


def _ago(age: int) -> str:
    return f"{short_duration(max(age // SECOND, 1) * SECOND)} ago"


def _assets_of(dag_id: str) -> str:
    """Those that start the DAG besides its timetable, as in "orders and (prices or rates)"."""
    rows = fetch(sa.select(DagModel.asset_expression).where(DagModel.dag_id == dag_id))
    return _in_words(rows[0][0], nested=False) if rows and rows[0][0] else ""


def _in_words(expression: dict[str, Any], *, nested: bool) -> str:
    kind, value = next(iter(expression.items()))
    if kind not in ("any", "all"):
        return value.get("name") or value.get("uri", "")
    members = [_in_words(one, nested=nested or len(value) > 1) for one in value]
    text = (" or " if kind == "any" else " and ").join(members)
    return f"({text})" if nested and len(members) > 1 else text
