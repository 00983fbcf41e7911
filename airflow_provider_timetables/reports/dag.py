"""What has become of one DAG's occurrences, and what is to come."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice

from ..core.outcomes.keys import conf_key
from ..core.outcomes.outcome import RAN, Status
from ..core.outcomes.runs import NewRun
from ..core.reasons import NO_CONF_YET, NONE, UNPARSED, UNREAD, WAITING
from ..core.rules.conf import UNKNOWN_CONF, series_key
from ..core.time.english import counted
from ..core.time.instants import EARLIEST, LATEST, Day, Instant, Span
from ..core.time.moments import merge
from ..core.time.zones import day_span
from ..errors import TimetablesError
from ..sources.sql.database import Database
from ..sources.table import detail_of
from .batch import Batch, of_one_dag
from .entries import (
    Explanation,
    ReportEntry,
    blackouts,
    days_off,
    entries,
    entry_of,
    entry_of_row,
    occurrences_in,
)
from .live_rows import Admits
from .live_schedule import NEAR, LiveSchedule
from .row_statuses import idle_rules, replacing_rows
from .rules import (
    rule_rows,
    rule_sources,
)
from .status_table import StatusRow, StatusTable, deployment, is_readable, memory_of, source_key

_MOST_RECORDED = 25_000
NEXT_RUNS = 5
"""How many the tab shows, of a DAG or of an edited rule."""


class UnknownRule(TimetablesError):
    """The DAG has no such rule, and no record of one."""


class UnknownKey(TimetablesError):
    """The DAG has no `key`, or no series of that value."""


def require_key(dag_id: str, key: str | None) -> str:
    if key is None:
        raise UnknownKey(
            f"The DAG {dag_id!r} has no key=, so its series have no names. Leave out --key, or give its "
            "timetable the field of the conf that tells them apart, as in key='customer'."
        )
    return key


class DagReport(LiveSchedule):
    """One look at a DAG, at one time. Make another for each request or command."""

    @classmethod
    def load(
        cls,
        dag_id: str,
        rule: str | None = None,
        admits: Admits | None = None,
        *,
        key_value: str | None = None,
    ) -> DagReport:
        """Raises `UnknownDag`, `OtherTimetable` or `UnknownRule`. Only `check_rule` looks for the row."""
        batch = of_one_dag(dag_id, admits)
        [stored] = batch.copies
        if rule is not None and not rule_sources(stored.snapshot):
            raise UnknownRule(
                f"The DAG {dag_id!r} reads no table of rules, so it has no rule {rule!r}. "
                "Ask about the whole DAG."
            )
        if key_value is not None:
            require_key(dag_id, stored.snapshot.options.key)
        return cls(batch, stored, rule, key_value)

    def reloaded(self) -> DagReport:
        return self.load(self.dag_id, self.rule, key_value=self.key_value)

    @classmethod
    def each_in(cls, batch: Batch, key_value: str | None = None) -> Iterator[DagReport]:
        """With a `key_value`, only the DAGs that have a `key`."""
        copies = (one for one in batch.copies if key_value is None or one.snapshot.options.key)
        return (cls(batch, stored, None, key_value) for stored in copies)

    def check_key(self) -> None:
        """Raises `UnknownKey` for a value that neither the tables nor the record know."""
        if self.series is None or self.schedule.series or idle_rules(self):
            return
        if self.record.outcomes.last_outcomes([series_key(self.series)], Span(EARLIEST, LATEST), 1):
            return
        if any(one.key_value == self.key_value for one in self.record.waits):
            return
        events = (one for table in self.event_tables.values() for one in self.tables.records(table) or ())
        confs = {*self.snapshot.schedule.by_series, *(detail_of(one).conf for one in events)}
        known = sorted({value for conf in confs if (value := self.key_of(conf)) is not None})
        if self.key_value not in known:
            close = get_close_matches(self.key_value or "", known, n=1)
            some = ", ".join(map(repr, known[:10])) + " and more" * (len(known) > 10)
            remedy = f"Did you mean {close[0]!r}?" if close else f"It has {some or 'none yet'}."
            raise UnknownKey(f"The DAG {self.dag_id!r} has no {self.key} {self.key_value!r}. {remedy}")

    def waiting_before(self, first: Instant, most: int) -> list[ReportEntry]:
        """The runs that were written for an earlier time, and still wait."""
        if not (times := [one.at for one in self.record.waits if one.written < first]):
            return []
        verdicts = self.in_full(min(times), max(first, *times))[0].waiting()
        older = (entry_of(one, status) for one, status, *_ in verdicts if one.written < first)
        return sorted(islice(older, most), key=lambda one: (one.at, one.key or ""))

    def troubles_beyond(self, found: Explanation) -> Iterator[ReportEntry]:
        """The misses and failures on record, where a stretch has too many moments to list them all."""
        known = {(entry.at, entry.status) for entry in found.entries}
        recorded = entries(self.timeline(), (), Span(found.first, found.last), _MOST_RECORDED)
        troubles = (one for one in recorded if one.status.state in ("missed", "failed"))
        return (one for one in troubles if (one.at, one.status) not in known)

    def check_rule(self) -> None:
        """Raises `UnknownRule` for an id that neither the tables nor the record know."""
        if self.rule is None or any(str(row.id) == self.rule for row, _ in rule_rows(self.snapshot)):
            return
        if not idle_rules(self) and not self.record.outcomes.outcomes_between(EARLIEST, LATEST, 1, self.rule):
            raise UnknownRule(
                f"The DAG {self.dag_id!r} has no rule {self.rule!r}. Give the id of one of its rows in "
                f"{' or '.join(source.label for source in self.rule_tables.values())}."
            )

    def _with_real_waits(self, found: list[ReportEntry]) -> list[ReportEntry]:
        """What is due by the tables may not be due by the rows that the scheduler has."""
        dues = [one.status.due or one.at for one in found if one.status.reason.is_a(WAITING)]
        if not dues:
            return found
        owed = self.in_force(self.known).schedule.falling_due(min(dues), max(dues))
        known = {(one.written, one.at, conf_key(one.conf)) for one in owed}
        unseen = UNREAD if self.watched and self.has_watcher else UNPARSED

        def corrected(entry: ReportEntry) -> ReportEntry:
            at, status = entry.at, entry.status
            if not status.reason.is_a(WAITING) or (at, status.due, entry.conf_key) in known:
                return entry
            wait = NO_CONF_YET if (at, status.due, conf_key(UNKNOWN_CONF)) in known else unseen
            return entry._replace(status=status._replace(reason=wait.after(status.reason.before or NONE)))

        return list(map(corrected, found))

    def with_older_runs(self, found: list[ReportEntry]) -> list[ReportEntry]:
        """The status table knows the runs from before there was a record that Airflow has cleaned away."""
        older = [
            one.at
            for one in found
            if one.status.state == "missed" and one.at < self.record.progress.deployed_at
        ]
        known = self.older_runs(Span(min(older), max(older))) if older else {}
        return [
            one._replace(status=known.get(one.at, one.status)) if one.status.state == "missed" else one
            for one in found
        ]

    def older_runs(self, span: Span) -> dict[Instant, Status]:
        def ask(database: Database) -> list[StatusRow]:
            return (
                StatusTable(database).rows(self.dag_id, span, (*RAN, "covered"))
                if is_readable(database)
                else []
            )

        tables = {source.conn_id: source for source in self.event_tables.values()}
        rows = [row for source in tables.values() for row in self.tables.ask_database(source, ask) or ()]
        events = set(map(source_key, self.event_tables.values()))
        return memory_of((row for row in rows if row.source_key in events), deployment()) if rows else {}

    def next_runs(self, count: int) -> list[NewRun]:
        """The runs to come, pause apart, in the order in which Airflow will make them."""
        if self.series is not None:
            # Whose an event is shows only in its conf.
            return list(islice(self.in_full(self.now - NEAR, LATEST)[0].coming_runs(), count))
        runs = list(islice(self.timeline().coming_runs(), count))
        if self.rule is None and self.event_tables and any(abs(run.due - self.now) > NEAR for run in runs):
            runs = list(islice(self.in_full(runs[0].due, runs[-1].due)[0].coming_runs(), count))
        return runs

    def missed_runs(self, first: Instant, last: Instant) -> list[NewRun]:
        runs = self.in_full(first, last)[0].missed_runs(first, last)
        older = self.older_runs(Span(first, last)) if first < self.record.progress.deployed_at else {}
        return [run for run in runs if not any(one.written in older for one in run.occurrences)]

    def explain_day(self, day: Day, most: int = 500) -> Explanation:
        return self.explain(*day_span(day, self.zone), most)

    def explain(self, first: Instant, last: Instant, most: int = 500) -> Explanation:
        """All that bears on a moment or a stretch of time. Days off are those of its first day."""
        parts = self.schedule.parts
        beyond = next(islice(merge([part.nominal for part in parts]).between(first, last), most, None), last)
        timeline, idle = self.in_full(first, beyond)
        occurrences, complete = occurrences_in(timeline.schedule, first, beyond, most)
        reached = beyond if complete else min(max(first, *(one.written for one in occurrences)), beyond)
        found = self.with_older_runs(entries(timeline, occurrences, Span(first, reached), most + 1))
        idle += [
            entry_of_row(one) for one in replacing_rows(self, first, beyond) if one.status.state == "invalid"
        ]
        listed = sorted([*self._with_real_waits(found), *idle], key=lambda one: one.at)
        off, closures = days_off(parts, self.day_of(first)), blackouts(parts, first, beyond)
        return Explanation(
            first, last, listed[:most], len(listed) > most or not complete, off, closures, self.notes()
        )

    def notes(self) -> list[str]:
        """What a reader of any answer should know. Ask after the answer, which may meet a failure."""
        notes = [f"Airflow creates no runs: {self.halted}."] if self.halted else []
        for key, source in self.sources.items():
            if self.rule is None and (unreadable := self.snapshot.unreadable(key)):
                notes.append(f"{counted(unreadable, 'row')} of {source.label} cannot be read.")
        return notes + self.failure_notes()

    def failure_notes(self) -> list[str]:
        stand_in = "This answer uses the rows that Airflow last read."
        return [f"{failure} {stand_in}" for failure in self.tables.failures.values()]
