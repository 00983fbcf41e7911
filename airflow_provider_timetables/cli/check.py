"""`check`."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from .. import settings
from ..compat import metadata
from ..core.reasons import Reason
from ..core.time.english import counted
from ..errors import SourceError, TimetablesError
from ..patches import internals
from ..patches.first_use import record_problem
from ..record import schema
from ..reports import findings, health
from ..reports.dag import DagReport
from ..reports.overview import all_dags
from ..reports.status_table import NAME, is_readable
from ..reports.unread_tables import unread_tables
from ..watcher.status.store import StatusStore
from .command import ExitCode
from .reporting import needs_metadata
from .terminal import Terminal

# A traceback names the package, and `policy` adds the distribution's name to its own errors.
_OUR_ERRORS = ("airflow_provider_timetables", "airflow-provider-timetables")

_Connection = tuple[str, str | None]
"""Its id and its team."""


class CheckResult(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    subject: str
    finding: Reason

    def row(self, for_people: bool) -> dict[str, str]:
        shown = {"level": self.level, "subject": self.subject, "message": str(self.finding)}
        return shown if for_people else shown | {"code": self.finding.code}


@needs_metadata()
def check(args: Namespace, terminal: Terminal) -> ExitCode:
    results = list(dict.fromkeys(_results(args.dag_id, args.days)))
    terminal.rows([one.row(terminal.for_people) for one in results])
    levels = Counter(one.level for one in results)
    terminal.say(f"{counted(levels['problem'], 'problem')}, {counted(levels['warning'], 'warning')}.")
    return ExitCode.PROBLEM if levels["problem"] or (args.strict and levels["warning"]) else ExitCode.OK


def _results(dag_id: str | None, days: int) -> Iterator[CheckResult]:
    watched, searched, probed = dict[str, Reason | None](), set[_Connection](), set[_Connection]()
    if cause := internals.problem():
        refusal = internals.UNKNOWN_AIRFLOW.format(cause=cause)
        yield CheckResult("problem", "Airflow", findings.UNKNOWN_AIRFLOW.of(problem=refusal))
    elif not schema.exist():
        yield CheckResult("problem", "Airflow", findings.NO_RECORD)
    elif unreadable := record_problem(create=False):
        yield CheckResult("problem", "Airflow", findings.RECORD_UNREADABLE.of(problem=unreadable))
        return
    for dag in all_dags() if dag_id is None else [DagReport.load(dag_id)]:
        try:
            yield from _of_dag(dag, days)
        except TimetablesError as error:
            yield CheckResult("problem", dag.dag_id, findings.CHECK_FAILED.of(problem=str(error)))
            continue
        # Where the DAG processor starts none, a watcher is expected only if one has been run by hand.
        if dag.watched and (settings.watcher_enabled() or dag.watcher_heard_at):
            watched[dag.dag_id] = health.watcher_problem(dag)
        yield from _of_status_table(dag, probed)
        if dag_id is None:
            yield from (CheckResult("warning", "rows", one) for one in health.unknown_dags(dag, searched))
    if dag_id is None:
        for file, text in sorted(metadata.import_errors(*_OUR_ERRORS).items()):
            yield CheckResult(
                "problem", file, findings.IMPORT_ERROR.of(last_line=text.strip().splitlines()[-1])
            )
    problems = {name: problem for name, problem in watched.items() if problem}
    if len(problems) < len(watched) and problems:
        # Their bundle has none, while others have.
        yield from (CheckResult("problem", name, problem) for name, problem in problems.items())
    elif problems:
        yield CheckResult("problem", "watcher", next(iter(problems.values())))
    elif watched:
        yield CheckResult("ok", "watcher", findings.WATCHER_OK)


def _of_dag(dag: DagReport, days: int) -> list[CheckResult]:
    problems = [problem for report in health.source_reports(dag) for problem in report.problems]
    if not dag.state.active:
        problems.append(findings.DAG_INACTIVE.of(cause=dag.halted))
    problems += [*health.row_problems(dag), *health.conf_problems(dag), *health.alert_problems(dag)]
    problems += [*health.upstream_problems(dag), *health.unfinished_runs(dag)]
    # A pause is someone's choice, and misses runs for as long as it lasts.
    warnings = health.recent_misses(dag) if dag.state.paused else []
    if not dag.state.paused:
        problems += health.recent_misses(dag)
        problems += (calendars := health.calendars_running_out(dag, days))
        warnings = [] if calendars else health.schedule_running_out(dag, days)
    warnings += [*health.unread_columns(dag), *unread_tables(dag), *health.chained_series(dag)]
    found = [CheckResult("problem", dag.dag_id, one) for one in problems]
    found += [CheckResult("warning", dag.dag_id, one) for one in warnings]
    return found or [
        CheckResult("ok", dag.dag_id, findings.DAG_OK.of(description=dag.stored.timetable.description))
    ]


def _of_status_table(dag: DagReport, probed: set[_Connection]) -> Iterator[CheckResult]:
    for source in (table for key, table in dag.event_tables.items() if key in dag.snapshot.watched):
        if (connection := (source.conn_id, dag.stored.team)) in probed:
            continue
        probed.add(connection)
        subject, store = f"Connection {source.conn_id}", StatusStore(*connection)
        try:
            if dag.tables.ask_database(source, is_readable):
                store.try_writing()
                yield CheckResult("ok", subject, findings.STATUS_TABLE_OK.of(table=NAME))
        except SourceError as error:
            finding = findings.STATUS_TABLE_UNWRITABLE.of(table=NAME, problem=str(error))
            yield CheckResult("warning", subject, finding)
        finally:
            store.close()
