"""The status of each event that a DAG reads."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from datetime import timezone, tzinfo
from itertools import groupby
from typing import NamedTuple

from ...core import reasons
from ...core.outcomes.of_rows import runs_of_rows, status_of_row
from ...core.outcomes.outcome import UNFINISHED, Outcome, PastRun, Status
from ...core.outcomes.timeline import Timeline
from ...core.planning.occurrences import AllSeries, Occurrence
from ...core.planning.replacements import Replacing
from ...core.rules.conf import Conf, RowDetail
from ...core.rules.listed import Replacement
from ...core.time.instants import Instant, Span
from ...core.time.stamps import Stamp
from ...reports.rules import renumbered_ids, rule_rows, with_only
from ...reports.status_table import StatusRow
from ...sources.events import replacement_of, row_status
from ...sources.table import RawRow, detail_of
from ...timetables.snapshots.snapshot import Snapshot
from .backlog import BacklogStep
from .dags import RunTable
from .rows import OF_UNKNOWN_DAG, StatusRows


class TrackedEvent(NamedTuple):
    source: RunTable
    identity: str
    stamp: Stamp | None
    status: Status | None
    """None for a row that asks for a run, or skips or moves one."""
    row: RowDetail
    replacement: Replacement | None

    def instant(self, zone: tzinfo = timezone.utc, at: int = 0) -> Instant | None:
        return self.stamp and self.stamp.instant(zone, at)


def events_of(source: RunTable, records: Iterable[RawRow]) -> list[TrackedEvent]:
    """A row with no `id` is known by its time, and equal rows by their number. A rule has no time."""
    events, seen = [], Counter[str]()
    rows = ((*(row_status(one) if "run_at" in one else (None, OF_UNKNOWN_DAG)), one) for one in records)
    for stamp, status, record in sorted(
        rows, key=lambda row: (row[1].state, str(row[1].reason)) if row[1] else ()
    ):
        given_id, value = record.get("id"), record.get("run_at")
        name = f"id {given_id}" if given_id is not None else f"at {stamp or value}"
        seen[name] += 1
        replacement = None if status else replacement_of(record)
        events.append(
            TrackedEvent(source, f"{name} {seen[name]}", stamp, status, detail_of(record), replacement)
        )
    return events


def _occurrences(
    all_series: AllSeries, events: Iterable[tuple[Instant, TrackedEvent]]
) -> Iterator[Occurrence]:
    """One for each event, in order. Equal rows without an `id` take theirs in turn."""
    for at, together in groupby(events, key=lambda pair: pair[0]):
        rows = [event.row for _, event in together]
        by_row: dict[RowDetail | None, deque[Occurrence]] = defaultdict(deque)
        for conf in {row.conf for row in rows}:
            for series in all_series.of(conf):
                for one in series.written_between(at, at):
                    by_row[one.row].append(one)
        yield from (by_row[row].popleft() for row in rows)


class ReadEvents:
    """Remembers what the rows that skip or move name, since a later step may see only some of those rows."""

    def __init__(self) -> None:
        self.replaced: dict[Instant, set[Instant]] = {}
        """For each time that rows replace: when what it names is due, and would have been."""
        self._named_confs: set[Conf] = set()

    def with_rules_for(
        self, events: list[TrackedEvent], snapshot: Snapshot, step: BacklogStep, *, is_review: bool
    ) -> Snapshot:
        """Only the rules that these rows name, or share a conf with, can bear on them."""
        replacements = [event.replacement for event in events if event.replacement]
        # A review knows from the first reading which confs these name.
        unseen = [one for one in replacements if not is_review and step.is_near(one.replaces.value)]
        if any(not (one.rule_id or one.row.conf) for one in unseen):
            return snapshot
        ids = {one.rule_id for one in replacements} | set(renumbered_ids(snapshot))
        confs = {
            event.row.conf for event in events if not event.replacement or event.row.conf
        } | self._named_confs
        confs |= {row.conf for row, _ in rule_rows(snapshot) if str(row.id) in ids} if ids else set()
        return with_only(snapshot, lambda row: row.conf in confs)

    def _replacing_rows(
        self,
        maker: StatusRows,
        timeline: Timeline,
        replacing: Replacing,
        event: TrackedEvent,
        at: Instant,
        number: int,
    ) -> Iterator[StatusRow]:
        """One for each different fate among the occurrences that it names."""
        named = timeline.schedule.replacements.occurrences(replacing).values()
        statuses = dict.fromkeys(status_of_row(timeline, replacing))
        self._named_confs |= {one.conf for one in named}
        dues = [at, *(one.at for one in named), *(status.due for status in statuses)]
        self.replaced[at] = self.replaced.get(at, set()) | {due for due in dues if due is not None}
        for place, status in enumerate(statuses):
            identity = f"{event.identity} {place}" if place else event.identity
            yield maker.own(event.source, identity, event.row.id, at, status, number)

    def rows(
        self,
        maker: StatusRows,
        timeline: Timeline,
        events: list[TrackedEvent],
        stored: Mapping[str, StatusRow],
        step: BacklogStep,
    ) -> Iterator[StatusRow]:
        """Under `a | b`, several parts may read one row."""
        source = events[0].source if events else None
        readers = [one for one in timeline.schedule.series if source and one.whole.source == source.key]
        by_event: dict[object, dict[Instant | None, StatusRow]] = {}
        for number, all_series in enumerate(readers):
            part = all_series.whole
            timed = [(event.instant(part.zone, part.at), event) for event in events]
            timed = sorted((pair for pair in timed if step.has(pair[0])), key=lambda pair: pair[0] or 0)
            replacing = {one.row: one for one in timeline.schedule.replacing if one.events is part}
            for at, event in timed:
                if event.replacement and at is not None:
                    yield from self._replacing_rows(
                        maker, timeline, replacing[event.replacement], event, at, number
                    )
            timed = [pair for pair in timed if not pair[1].replacement]
            asking = [(at, event) for at, event in timed if at is not None and event.status is None]
            found = timeline.verdicts(list(_occurrences(all_series, asking)))
            statuses = {
                event.identity: verdict.status for (_, event), verdict in zip(asking, found, strict=True)
            }
            idle = [(at, event) for at, event in timed if at is not None and event.status]
            runs = runs_of_rows(timeline, [(at, event.row) for at, event in idle])
            # Switching a row off does not undo its run.
            statuses |= {
                event.identity: run.status for (_, event), run in zip(idle, runs, strict=True) if run
            }
            for at, event in timed:
                status = statuses.get(event.identity) or event.status
                assert status
                before = stored.get(maker.key(event.source, event.identity, number))
                if status.run_id is None and before and before.run_at == at:
                    status = _remembered(timeline, before) or status
                elif (
                    status.reason.is_a(reasons.RUN_GONE)
                    and before
                    and before.state in ("success", "failed", "skipped")
                ):
                    # This table has seen the run end, which the record notes only a little later.
                    status = status._replace(state=before.state, reason=before.status.reason)
                by_due = by_event.setdefault((event.identity, at), {})
                # One part may be too late for a run that another still makes.
                if status.due not in by_due or by_due[status.due].state == "missed" != status.state:
                    by_due[status.due] = maker.own(
                        event.source, event.identity, event.row.id, at, status, number
                    )
        for by_due in by_event.values():
            yield from (row for due, row in by_due.items() if due is not None or len(by_due) == 1)


def _remembered(timeline: Timeline, row: StatusRow) -> Status | None:
    """For the times that the record does not know: before it began, and where it has been cleaned."""
    at, status = row.due_at or row.run_at, row.status
    if at is None:
        return None
    if at <= timeline.progress.cleaned_until and row.state in ("missed", "excluded"):
        return status
    if not row.run_id or at > max(timeline.progress.deployed_at, timeline.progress.cleaned_until):
        return None
    if row.state not in UNFINISHED:
        return status
    record = timeline.record
    runs: list[PastRun | Outcome] = [
        *record.runs_off_record(Span(at, at)),
        *record.outcomes_between(at, at, 1000),
    ]
    run = next((run for run in runs if run.run_id == row.run_id), None)
    return status._replace(state=run.state) if run else status._replace(reason=reasons.RUN_GONE)
