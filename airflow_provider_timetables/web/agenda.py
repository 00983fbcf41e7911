"""The page of all DAGs' runs. One answer has as many DAGs as fit its time, and says where to go on."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import date, tzinfo
from functools import partial
from itertools import pairwise
from time import monotonic
from typing import Literal, NamedTuple, TypedDict

from ..clock import now
from ..compat import metadata
from ..core import reasons
from ..core.time.instants import HOUR, Day, Instant, Span, to_date, wall_on, weekday
from ..core.time.zones import local_day, to_instant
from ..record.recorded_runs import troubled_dags
from ..reports.agenda import DagAgenda, agendas, time_in
from ..reports.entries import ReportEntry
from .day_counts import BY_URGENCY, EARLIER, ON_HOLD, shown_state
from .table_reads import admits
from .wording import clock, short_date

Period = Literal["day", "week"]

# After so long, an answer takes no further DAGs.
ANSWER_SECONDS = 1.2
MOST_DAGS = 200
DAGS_AT_ONCE = 50
# Enough for a week of hourly runs.
MOST_ENTRIES = 200
_MOST_IN_A_CELL, _MOST_PROBLEMS, _COLUMN_HOURS = 3, 5, 4
_PROBLEMS = ("failed", "missed", "invalid", ON_HOLD)


class AgendaLine(NamedTuple):
    at: Instant
    time: str
    date: date
    state: str
    entry: ReportEntry

    @property
    def name(self) -> str:
        names = filter(None, (self.entry.key, *self.entry.labels))
        return "; ".join({one.casefold(): one for one in names}.values())


class AgendaCell(NamedTuple):
    lines: Sequence[AgendaLine]
    """Where they are few."""
    counts: Sequence[tuple[str, int]]
    """By state, where they are many."""
    cut_short: bool


class AgendaRow(NamedTuple):
    dag_id: str
    description: str
    has_tab: bool
    cells: list[AgendaCell]
    problems: list[AgendaLine]
    """The first few, and after them the runs that wait."""
    other_problems: int
    notes: Collection[str]


class AgendaColumn(NamedTuple):
    title: str
    date: date
    is_now: bool


class AgendaPage(TypedDict):
    """The template's values."""

    chosen: date
    title: str
    before: date
    after: date
    today: date
    period: Period
    zone: str
    find: str
    columns: list[AgendaColumn]
    troubled: list[AgendaRow]
    others: list[AgendaRow]
    rest: str | None
    """Where the next answer goes on."""
    is_full: bool
    looked_at: int
    total: int


def agenda_of(
    chosen: Day | None,
    period: Period,
    zone: tzinfo,
    find: str,
    rest: str,
    dag_ids: Collection[str],
    may_read: Callable[[str], bool],
) -> AgendaPage:
    """`dag_ids` are those that the user may see at all. `may_read` is asked of each that is shown."""
    deadline, present = monotonic() + ANSWER_SECONDS, now()
    chosen = local_day(present, zone) if chosen is None else chosen
    first, days = (chosen, 1) if period == "day" else (chosen - weekday(chosen), 7)
    hours = range(0, 24 * days + 1, _COLUMN_HOURS if period == "day" else 24)
    edges = [to_instant(wall_on(first, hour * HOUR), zone) for hour in hours]
    span, rows = Span(edges[0], edges[-1] - 1), list[AgendaRow]()
    troubled = troubled_dags(span, present)
    # As text, so that `rest` can name a place. What a search finds by its id need not wait for the others.
    listed = filter(dag_ids.__contains__, metadata.listed_dags())
    order = sorted(
        f"{2 * (find.casefold() not in one.casefold()) + (one not in troubled)}{one}" for one in listed
    )
    done = bisect_right(order, rest)
    while done < len(order):
        some = [one[1:] for one in order[done : done + DAGS_AT_ONCE]]
        found = agendas(
            span,
            MOST_ENTRIES,
            None,
            list(filter(may_read, some)),
            with_beyond=True,
            admits=partial(admits, "free"),
        )
        rows += sorted(_rows(found, edges, zone, find.casefold(), present), key=lambda row: row.dag_id)
        done += len(some)
        if len(rows) >= MOST_DAGS or monotonic() > deadline:
            break
    columns = []
    for start, end in pairwise(edges):
        day = to_date(local_day(start, zone))
        title = clock(start, zone) if period == "day" else f"{day:%a} {day.day}"
        columns.append(AgendaColumn(title, day, start <= present < end))
    return AgendaPage(
        chosen=to_date(chosen),
        title=" to ".join(dict.fromkeys(short_date(to_date(day)) for day in (first, first + days - 1))),
        before=to_date(chosen - days),
        after=to_date(chosen + days),
        today=to_date(local_day(present, zone)),
        period=period,
        zone=str(zone),
        find=find,
        columns=columns,
        troubled=sorted((row for row in rows if row.problems or row.notes), key=_urgency),
        others=[row for row in rows if not (row.problems or row.notes)],
        rest=order[done - 1] if done < len(order) else None,
        is_full=len(rows) >= MOST_DAGS,
        looked_at=done,
        total=len(order),
    )


def _rows(
    found: Iterator[DagAgenda], edges: list[Instant], zone: tzinfo, find: str, now: Instant
) -> Iterator[AgendaRow]:
    span = Span(edges[0], edges[-1] - 1)

    def line(dag: DagAgenda, entry: ReportEntry) -> AgendaLine:
        at, state = time_in(span, entry), shown_state(dag.report, entry) if dag.report else entry.status.state
        state = "moved" if entry.status.due not in (None, at) else state
        return AgendaLine(at, clock(at, zone), to_date(local_day(at, zone)), state, entry)

    for dag in found:
        lines, beyond = (
            sorted((line(dag, one) for one in some), key=_time) for some in (dag.entries, dag.beyond)
        )
        cut_at = max((one.entry.at for one in lines), default=span.start) if dag.more else span.end + 1
        is_named = find in dag.dag_id.casefold()
        # What lies before a DAG's deployment was never its to run.
        lines, beyond = (
            [one for one in some if one.state != EARLIER and (is_named or find in one.name.casefold())]
            for some in (lines, beyond)
        )
        if not (lines or beyond or (is_named and dag.notes)):
            continue
        problems = [one for one in (*lines, *beyond) if one.state in _PROBLEMS or _waits(one, now)]
        problems.sort(key=lambda one: (BY_URGENCY.index(one.state), one.at))
        cells = [_cell([*lines, *beyond], Span(start, end - 1), cut_at) for start, end in pairwise(edges)]
        shown, others = problems[:_MOST_PROBLEMS], max(len(problems) - _MOST_PROBLEMS, 0)
        yield AgendaRow(dag.dag_id, dag.description, dag.report is not None, cells, shown, others, dag.notes)


def _time(line: AgendaLine) -> Instant:
    return line.at


def _waits(line: AgendaLine, now: Instant) -> bool:
    status = line.entry.status
    is_due = status.state == "planned" and (status.due or line.at) <= now
    return is_due and not status.reason.is_a(reasons.SPREAD)


def _cell(lines: Sequence[AgendaLine], span: Span, cut_at: Instant) -> AgendaCell:
    inside = [one for one in lines if span.start <= one.at <= span.end]
    if len(inside) <= _MOST_IN_A_CELL:
        return AgendaCell(inside, (), cut_at <= span.end)
    counts = Counter(one.state for one in inside)
    return AgendaCell(
        (), [(state, counts[state]) for state in BY_URGENCY if counts[state]], cut_at <= span.end
    )


def _urgency(row: AgendaRow) -> int:
    return BY_URGENCY.index(row.problems[0].state if row.problems else "invalid")
