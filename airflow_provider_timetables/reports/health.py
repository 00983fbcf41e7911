"""A DAG's sources: how fresh they are, and what is wrong or about to be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple

from ..compat import metadata
from ..compat.dags import chained_tasks
from ..core.outcomes.keys import conf_key
from ..core.outcomes.of_rows import invalid_among
from ..core.outcomes.overdue import unfinished
from ..core.outcomes.problems import REPORTED_FOR
from ..core.planning.part import Part
from ..core.reasons import NO_CONF_YET, Reason
from ..core.rules.conf import UNKNOWN_CONF, RowDetail, params_problem, parse_conf
from ..core.rules.listed import EventRows
from ..core.time.english import counted, short_duration, zoned_time
from ..core.time.instants import DAY, EARLIEST, LATEST, SECOND, Instant, Span, from_datetime, to_date
from ..core.time.moments import BACKWARD, merge
from ..errors import InvalidValue
from ..record import problems as stored_problems
from ..record import schema
from ..record.dag_record import hindrance
from ..sources.events import replacement_of, row_status
from ..sources.open_table import OpenTable
from ..sources.source import Source
from ..sources.sql.database import Database
from ..sources.table import TableSource, detail_of
from ..sources.table_client import TableClient
from ..timetables.snapshots.snapshot import Snapshot
from . import findings
from .dag import DagReport
from .overview import MOST_UNRECORDED, recent_entries
from .row_statuses import idle_rules, replacing_rows
from .rules import RowStatus
from .shortening import short_label
from .status_table import StatusRow, StatusTable, is_readable
from .upstreams import unusable_upstreams

RUNNING_OUT_DAYS = 30
_COMPARED_ROWS = 10_000
# A parse ends some time after it has read its rows.
_PARSE_SLACK = 60 * SECOND
_UNKNOWN = conf_key(UNKNOWN_CONF)
RECENT = DAY
"""For how long a run that did not happen stays a problem."""


class SourceReport(NamedTuple):
    source: Source
    read_at: Instant | None
    """When a parse last read it."""
    in_step: bool
    """Whether the scheduler has the rows that the source has now, as far as is known."""
    problems: list[Reason]


def source_reports(dag: DagReport) -> list[SourceReport]:
    return [_report(dag, key, source) for key, source in dag.sources.items()]


def _report(dag: DagReport, key: str, source: Source) -> SourceReport:
    unreadable = dag.snapshot.unreadable(key)
    problems = (
        [findings.SOURCE_FAILED.of(problem=dag.tables.failures[key])] if key in dag.tables.failures else []
    )
    # `row_problems` names each of the rules.
    if unreadable and (key not in dag.rule_tables or key in dag.tables.failures):
        rows = counted(unreadable, "row")
        problems.append(findings.ROWS_UNREADABLE.of(rows=rows, source=source.label, dag_id=dag.dag_id))
    read_at = dag.record.read_at.get(key)
    # A parse refreshes rows that are older than cache_ttl, so older ones at the last parse mean a failure.
    allowed = round((source.cache_ttl + 2 * source.timeout) * SECOND) + _PARSE_SLACK
    if read_at and dag.state.parsed_at and from_datetime(dag.state.parsed_at) - read_at > allowed:
        age, most = short_duration(dag.now - read_at), short_duration(round(source.max_stale * SECOND))
        problems.append(findings.SOURCE_STALE.of(source=source.label, age=age, max_stale=most))
    return SourceReport(source, read_at, _in_step(dag, key), problems)


def _in_step(dag: DagReport, key: str) -> bool:
    read, known = dag.read.rows.get(key), dag.known.rows.get(key)
    if not (isinstance(read, EventRows) and isinstance(known, EventRows)):
        return read == known
    if (read.stamps, read.with_conf) == (known.stamps, known.with_conf) and not known.newer:
        return True
    part = _part_of(dag, key)
    ours, theirs = (
        rows.moments(part.zone, part.at).between(dag.now - part.grace, LATEST) for rows in (read, known)
    )
    return list(islice(ours, _COMPARED_ROWS)) == list(islice(theirs, _COMPARED_ROWS))


def _part_of(dag: DagReport, key: str) -> Part:
    """Of the whole DAG, since one rule's schedule has no part for a table of events."""
    return dag.snapshot.schedule.parts_of(key)[0]


def unread_columns(dag: DagReport) -> list[Reason]:
    """Columns of the DAG's tables that look as if they changed what a row means, and are not read."""

    def ask(source: TableSource, client: TableClient) -> list[str]:
        return client.ask(source, lambda table: table.unread([source.owner(dag.dag_id)]))

    return [
        findings.COLUMN_UNREAD.of(column=name, source=source.label)
        for source in dag.snapshot.sources_of(TableSource).values()
        for name in dag.tables.ask(source, partial(ask, source)) or ()
    ]


def recent_misses(dag: DagReport) -> list[Reason]:
    """Those on record, however long Airflow was down, and those that no scheduler has recorded yet."""
    since, grace = dag.now - RECENT, dag.schedule.grace
    missed = {(one.at, one.conf_key): one.reason for one in dag.record.outcomes.missed_since(since)}
    recent = recent_entries(dag, max(since, dag.record.progress.deployed_at) - grace)
    for entry in recent.entries:
        state, reason, due, _ = entry.status
        if state == "missed" and due and (due, _UNKNOWN) not in missed:
            missed.setdefault((due, entry.conf_key), reason)
    if not missed:
        return []
    (at, _), reason = min(missed.items())
    runs = "at least " * recent.more_missed + counted(len(missed), "run")
    return [findings.RUNS_MISSED.of(runs=runs, at=zoned_time(at, dag.zone), reason=reason)]


def unfinished_runs(dag: DagReport) -> list[Reason]:
    """Those of the last week that are past `finish_by`, and have still not succeeded."""
    alerting = dag.stored.snapshot.alerting
    if not (alerting and (deadline := alerting.finish_by) and schema.exist()):
        return []
    due = Span(max(dag.now - REPORTED_FOR + 1, dag.record.progress.deployed_at), dag.now - deadline.shortest)
    recorded = stored_problems.read_unfinished(metadata.fetch, dag.dag_id, due, dag.now)
    runs = (one for one in recorded if one.state != "success" and one.outcome.at >= due.start)
    # With no last look to go by, a run that has been cleared counts too.
    overdue = unfinished(dag.timeline(), deadline, runs, due, EARLIEST)
    if not (found := {(one.at, one.conf_key): (one, reason) for one, reason in overdue}):
        return []
    first, reason = found[min(found)]
    row = None if first.row_id is None else f"row {first.row_id}"
    names = ", ".join(filter(None, (first.key_value, row, first.label and short_label(first.label))))
    about = {"at": zoned_time(first.at, dag.zone), "names": names and f" ({names})"}
    return [findings.RUNS_UNFINISHED.of(runs=counted(len(found), "run"), reason=reason, **about)]


def upstream_problems(dag: DagReport) -> list[Reason]:
    return [findings.UPSTREAM_UNUSABLE.of(reason=reason) for reason in unusable_upstreams(dag)]


def chained_series(dag: DagReport) -> list[Reason]:
    """Under a `key` such a task is an import error."""
    if dag.key or not (dag.stored.dag and (chained := chained_tasks(dag.stored.dag))):
        return []
    known = (dag.schedule.series_of(conf) for conf in dag.schedule.by_series if conf != UNKNOWN_CONF)
    with_runs = (parts for parts in known if any(one.written.seek(EARLIEST) is not None for one in parts))
    if len(list(islice(with_runs, 2))) < 2:
        return []
    return [findings.TASK_CHAINS_SERIES.of(task_id=chained[0])]


def invalid_confs(dag: DagReport) -> list[tuple[Instant, str]]:
    """Time and reason for each event whose conf keeps it from running: those to come, and the last day's."""
    since = dag.now - RECENT
    if not (dag.key or _has_conf(dag.snapshot)):
        return []
    if not any(_may_refuse(dag, source, Span(since, LATEST)) for source in dag.event_tables.values()):
        return []
    events = (one for key in dag.event_tables for one in _events(dag, key, since) if one[0] >= since)
    return sorted(
        (at, str(reason)) for at, _, reason in invalid_among(events, dag.timeline()) if at is not None
    )


def _events(dag: DagReport, key: str, since: Instant) -> Iterator[tuple[Instant, RowDetail]]:
    """While the table does not answer, those that Airflow has in full."""
    part = _part_of(dag, key)
    rows = dag.snapshot.events(key)
    may_be_invalid = rows.has_conf or dag.key
    records = dag.tables.records(dag.event_tables[key], Span(since, LATEST)) if may_be_invalid else ()
    if records is None:
        yield from ((at, row) for at, found in rows.near(part.zone, part.at).rows.items() for row in found)
    for record in records or ():
        stamp, idle = row_status(record)
        if stamp and not idle and not replacement_of(record):
            yield stamp.instant(part.zone, part.at), detail_of(record)


def _has_conf(snapshot: Snapshot) -> bool:
    return any(isinstance(rows, EventRows) and rows.has_conf for rows in snapshot.rows.values())


def _may_refuse(dag: DagReport, source: TableSource, due: Span) -> bool:
    """Whether a conf of that period may be invalid. Many rows tend to share a few, which are judged once."""
    window, params = Span(dag.schedule.written_for(due.start, due.start).start, due.end), dag.snapshot.params

    def confs(table: OpenTable) -> list[str] | None:
        if not (table.dialect.first_class and (conf := table.find("conf"))):
            return None
        own = table.conditions([source.owner(dag.dag_id)], window)
        if not params:
            own.append(~table.dialect.is_valid_conf(conf.sql))
        query = table.select([table.dialect.as_exact_text(conf.sql)], own).distinct()
        return [text for batch in table.database.batches(query) for (text,) in batch]

    if (texts := dag.tables.ask(source, lambda client: client.ask(source, confs))) is None:
        return True
    try:
        return any(params_problem(parse_conf(text), params) for text in texts)
    except InvalidValue:
        return True


def invalid_rules(dag: DagReport) -> list[RowStatus]:
    return [one for one in idle_rules(dag) if one.status.state == "invalid"]


def invalid_replacing(dag: DagReport) -> list[RowStatus]:
    """Those for times to come, and the last day's. Older ones can do no more harm."""
    rows = replacing_rows(dag, dag.now - RECENT)
    return list({(one.replaces, one.row): one for one in rows if one.status.state == "invalid"}.values())


def count_invalid(dag: DagReport) -> int:
    unread = (key for key in dag.sources if key not in dag.rule_tables or key in dag.tables.failures)
    named = len(invalid_rules(dag)) + len(invalid_replacing(dag)) + len(invalid_confs(dag))
    return named + sum(map(dag.snapshot.unreadable, unread))


def row_problems(dag: DagReport) -> list[Reason]:
    """The first of the invalid rules, and the first of the invalid rows that skip or move."""
    problems = []
    for first, *others in filter(None, (invalid_rules(dag), invalid_replacing(dag))):
        kind = findings.ROW_AND_MORE_INVALID if others else findings.ROW_INVALID
        more = counted(len(others), "more such row")
        problems.append(kind.of(row=first.name, reason=first.status.reason, dag_id=dag.dag_id, others=more))
    return problems


def conf_problems(dag: DagReport) -> list[Reason]:
    problems = []
    if invalid := invalid_confs(dag):
        at, reason = invalid[0]
        rows = counted(len(invalid), "row")
        problems.append(findings.CONFS_INVALID.of(rows=rows, at=zoned_time(at, dag.zone), reason=reason))
    # By the rows that the scheduler has, since this report can read a conf that it cannot.
    if dag.halted or not _has_conf(dag.known):
        return problems
    coming = islice(dag.timeline(dag.in_force(dag.known)).coming_runs(), MOST_UNRECORDED)
    owed = takewhile(lambda run: run.due <= dag.now, coming)
    if run := next((run for run in owed if run.conf == UNKNOWN_CONF), None):
        problems.append(findings.CONF_UNREAD.of(at=zoned_time(run.due, dag.zone), reason=NO_CONF_YET))
    return problems


def calendars_running_out(dag: DagReport, days: int) -> list[Reason]:
    horizon = min(dag.now + days * DAY, dag.stored.bounds.latest or LATEST)
    ends = {part.known_until for part in dag.schedule.parts if part.known_until is not None}
    return [findings.CALENDAR_ENDS.of(day=to_date(end)) for end in sorted(ends) if end < dag.day_of(horizon)]


def is_in_doubt(dag: DagReport) -> bool:
    """Whether a holiday or blackout that cannot be read holds up runs from now on."""
    doubts = (one for part in dag.schedule.parts for one in part.blackouts if one.in_doubt)
    return any(any(one.windows.between(dag.now, LATEST)) for one in doubts)


def schedule_running_out(dag: DagReport, days: int) -> list[Reason]:
    horizon = min(dag.now + days * DAY, LATEST)
    # A Variable that is off is no end.
    moments = merge([part.planned for part in dag.schedule.parts])
    if (dag.stored.bounds.latest or LATEST) <= horizon or moments.seek(horizon) is not None:
        return []
    # Nor is a row that cannot be read, which has a finding of its own.
    if is_in_doubt(dag):
        return []
    last = moments.seek(horizon, BACKWARD)
    return [
        findings.SCHEDULE_EMPTY if last is None else findings.SCHEDULE_ENDS.of(at=zoned_time(last, dag.zone))
    ]


def watcher_problem(dag: DagReport) -> Reason | None:
    if dag.has_watcher:
        return None
    if (beat := dag.watcher_heard_at) is None:
        return findings.WATCHER_ABSENT
    return findings.WATCHER_SILENT.of(silence=short_duration(dag.now - beat))


def unknown_dags(dag: DagReport, asked: set[tuple[str, str | None]]) -> list[Reason]:
    """The ids that no DAG answers to, from the status tables beside this DAG's rows.

    `asked` collects the Connections that have been looked at, so that a report asks each once.
    """

    def ask(database: Database) -> list[StatusRow]:
        return StatusTable(database).rows(None, states=["unknown_dag"]) if is_readable(database) else []

    found: Counter[tuple[str, str, str]] = Counter()
    for source in (*dag.event_tables.values(), *dag.rule_tables.values()):
        if (connection := (source.conn_id, dag.stored.team)) not in asked:
            asked.add(connection)
            rows = dag.tables.ask_database(source, ask) or ()
            found.update((source.conn_id, row.event_table, row.dag_id) for row in rows)
    return [
        findings.UNKNOWN_DAG.of(rows=counted(count, "row"), dag_id=dag_id, table=table, conn_id=conn_id)
        for (conn_id, table, dag_id), count in sorted(found.items())
    ]


def alert_problems(dag: DagReport) -> list[Reason]:
    if (alerting := dag.stored.snapshot.alerting) is None:
        return []
    name = alerting.on_missed
    cause = hindrance(metadata.dag_states([name]).get(name))
    return [findings.ALERTS_BLOCKED.of(alert_dag=name, cause=cause)] if cause else []
