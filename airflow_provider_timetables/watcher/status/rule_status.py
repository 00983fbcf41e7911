"""The status rows of one DAG's rules and times. Only the rules that something has happened to are redone."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from ...core import reasons
from ...core.outcomes.keys import conf_key
from ...core.outcomes.of_rows import rule_scopes, source_of
from ...core.outcomes.outcome import Outcome, Status, conf_series
from ...core.outcomes.timeline import Timeline, Verdict
from ...core.outcomes.waits import Wait
from ...core.planning.narrowed import OneRule
from ...core.planning.occurrences import Occurrence
from ...core.planning.replacements import NAMED
from ...core.planning.schedule import Schedule
from ...core.planning.series_options import NO_OPTIONS
from ...core.rules.conf import RowDetail, SeriesId
from ...core.rules.listed import EventRows, Replacement
from ...core.sequences import batched
from ...core.time.instants import EARLIEST, LATEST, Instant
from ...core.time.moments import merge
from ...record.dag_record import DagRecord
from ...reports.rules import (
    RuleId,
    RuleSource,
    renumbered_ids,
    rule_sources,
    rule_status,
)
from ...reports.status_table import StatusRow, source_key
from ...sources.table import RawRow, detail_of
from ...timetables.snapshots.snapshot import Snapshot
from .dags import StatusInputs
from .rows import OVERDUE_REVIEW, RUN_OVERLAP, StatusRows
from .store import StatusStore

RECENT_RUNS = 3
"""How many of a rule's past occurrences have a status row."""
# Enough to share the queries of the record, and few enough that rules do not search each other's parts.
RULES_PER_LOOK = 100
NO_MORE_TIMES = Status("excluded", reasons.NO_MORE_TIMES)


@dataclass(eq=False)
class TrackedRule:
    source: RuleSource
    identity: str
    record: RawRow
    row: RowDetail
    rows: list[StatusRow] = field(default_factory=list)
    review_at: Instant = EARLIEST
    undecided: bool = False
    """Whether the scheduler has yet to record something that its rows show."""


class RuleStatus:
    def __init__(self, dag_id: str, store: StatusStore, sources: Sequence[RuleSource]) -> None:
        self.sources = sources
        self.review_at: Instant = EARLIEST
        self._dag_id, self._store = dag_id, store
        self._rules: list[TrackedRule] = []
        self._checksums: object = None
        self._context: object = None
        """All that bears on every rule."""
        self._replacements: set[Replacement] = set()
        self._recent: dict[tuple[str, RuleId], dict[str, Outcome]] = {}
        """By source and row."""
        self._options = NO_OPTIONS
        self._looked_at: Instant | None = None
        self._stored: dict[str, StatusRow] | None = None

    def update(self, inputs: StatusInputs, record: DagRecord, snapshot: Snapshot, clock: Instant) -> None:
        if inputs.rule_checksums != self._checksums:
            self._read_rules()
            self._checksums = inputs.rule_checksums
        self._options = snapshot.options
        bare = snapshot.with_rows({key: one.condense(()) for key, one in rule_sources(snapshot).items()})
        self._note_edits(bare, (record.stored.bounds, inputs.halted, inputs.has_codes))
        self._note_outcomes(record, bare.schedule, clock)
        maker = StatusRows(self._dag_id, self._store.storable(), has_codes=inputs.has_codes)
        for due, peers in self._batches(clock):
            rows = {
                one.key: one.condense(rule.record for rule in peers if rule.source is one)
                for one in self.sources
            }
            self._review(due, bare, record.timeline(bare.with_rows(rows), inputs.halted, clock), maker)
        self._write()
        waits = [clock + OVERDUE_REVIEW] if any(rule.undecided for rule in self._rules) else []
        self.review_at = min([LATEST, *waits, *(rule.review_at for rule in self._rules)])

    def note_waits(self, changed: Sequence[Wait]) -> None:
        series = {one.series for one in changed}
        for rule in self._rules if changed else ():
            if self._options.series_key(rule.row.conf) in series:
                rule.review_at = EARLIEST
        # A backfill takes the misses that it makes up for off the record.
        if asked := {one.key for one in changed if one.kind == "backfill"}:
            for known in self._recent.values():
                for key in asked.intersection(known):
                    if known[key].state == "missed":
                        del known[key]

    def forget_stored(self) -> None:
        """Someone else has changed the status table."""
        self._stored = None

    def _read_rules(self) -> None:
        """A row with no `id` is known by its values, and equal rows by their number."""
        before, rules = {(rule.source.key, rule.identity): rule for rule in self._rules}, []
        for source in self.sources:
            seen = Counter[str]()
            for record in self._store.records(source, source.owner(self._dag_id)):
                name = repr(record if record.get("id") is None else record["id"])
                seen[name] += 1
                rule = before.get((source.key, identity := f"{name} {seen[name]}"))
                is_same = rule and rule.record == record
                rules.append(
                    rule if rule and is_same else TrackedRule(source, identity, record, detail_of(record))
                )
        self._rules = rules

    def _note_edits(self, bare: Snapshot, about_the_dag: object) -> None:
        calendars = {
            key: one for key, one in bare.rows.items() if key != NAMED and not isinstance(one, EventRows)
        }
        context = bare.parts, bare.interval, bare.params, bare.options, calendars, about_the_dag
        replacements = {one.row for one in bare.schedule.replacing}
        edited = replacements ^ self._replacements
        ids = {one.rule_id for one in edited} | set(renumbered_ids(bare))
        confs = {one.row.conf for one in edited if one.rule_id is None}
        for_all = context != self._context or "" in confs
        for rule in self._rules if for_all or edited else ():
            if for_all or str(rule.row.id) in ids or rule.row.conf in confs:
                rule.review_at = EARLIEST
        self._context, self._replacements = context, replacements

    def _note_outcomes(self, record: DagRecord, schedule: Schedule, clock: Instant) -> None:
        """The record has a rule's past, however the rule has been edited since."""
        past, scopes, changed, confs = record.outcomes, rule_scopes(schedule), set(), set()
        since = self._looked_at
        for outcome in (
            past.latest_of_rows(RECENT_RUNS) if since is None else past.changed_since(since - RUN_OVERLAP)
        ):
            if outcome.row_id is None:
                confs.add(conf_series(outcome.conf_key))
            elif source := source_of(outcome, scopes):
                known = self._recent.get(owner := (source, outcome.row_id), {})
                latest = sorted((known | {outcome.key: outcome}).values(), key=lambda one: (one.at, one.key))
                self._recent[owner] = {one.key: one for one in latest[-RECENT_RUNS:]}
                if self._recent[owner] != known:
                    changed.add(owner)
        for rule in self._rules if changed or confs else ():
            row = rule.row
            if conf_key(row.conf)[:12] in confs if row.id is None else (rule.source.key, row.id) in changed:
                rule.review_at = EARLIEST
        self._looked_at = clock

    def _batches(self, clock: Instant) -> Iterator[tuple[list[TrackedRule], list[TrackedRule]]]:
        """The rules to redo, and these with all of their series, which can take a run from them."""
        series_of = self._options.series_id
        by_series: dict[SeriesId, list[TrackedRule]] = {
            series_of(rule.row.conf): [] for rule in self._rules if rule.review_at <= clock
        }
        for rule in self._rules:
            by_series.get(series_of(rule.row.conf), []).append(rule)
        for groups in batched(by_series.values(), RULES_PER_LOOK):
            peers = list(chain.from_iterable(groups))
            yield [rule for rule in peers if rule.review_at <= clock], peers

    def _review(
        self, rules: list[TrackedRule], bare: Snapshot, timeline: Timeline, maker: StatusRows
    ) -> None:
        idle = {rule: rule_status(rule.source, rule.record, bare.params) for rule in rules}
        asked = [
            (rule, one)
            for rule in rules
            if idle[rule] is None
            for one in self._occurrences(rule, _schedule_of(rule, bare, timeline.schedule), timeline)
        ]
        found: dict[TrackedRule, list[Verdict]] = defaultdict(list)
        for (rule, _), verdict in zip(asked, timeline.verdicts([one for _, one in asked]), strict=True):
            found[rule].append(verdict)
        for rule in rules:
            coming = {
                one.key: (one.written, status) for one, status, *_ in found[rule] if one.at > timeline.now
            }
            past = {
                one.key: (one.at, one.written, status)
                for one, status, *_ in found[rule]
                if one.key not in coming
            }
            past |= {key: (one.at, one.written, one.status) for key, one in self._recent_of(rule).items()}
            shown: dict[str, tuple[Instant | None, Status]] = {
                key: past[key][1:] for key in sorted(past, key=lambda key: (past[key][0], key))[-RECENT_RUNS:]
            }
            shown |= {
                one.key: (one.written, status) for one, status, _, step, _ in found[rule] if step == "wait"
            }
            shown |= coming
            if not coming:
                shown[""] = None, idle[rule] or NO_MORE_TIMES
            rule.rows = [
                maker.own(rule.source, f"{rule.identity} {key}", rule.row.id, at, status)
                for key, (at, status) in shown.items()
            ]
            rule.review_at = min((_next_change(one, timeline) for one in found[rule]), default=LATEST)
            rule.undecided = any(
                one.step == "record" and one.occurrence.at <= timeline.now for one in found[rule]
            )

    def _recent_of(self, rule: TrackedRule) -> dict[str, Outcome]:
        return {} if rule.row.id is None else self._recent.get((rule.source.key, rule.row.id), {})

    def _occurrences(self, rule: TrackedRule, schedule: Schedule, timeline: Timeline) -> Iterable[Occurrence]:
        """The latest that are not among the recent outcomes, the next one, and the next that runs."""
        clock, recent = timeline.now, self._recent_of(rule)

        def others(first: Instant, last: Instant) -> Iterator[Occurrence]:
            return (one for one in schedule.falling_due(first, last) if one.key not in recent)

        first = min(
            (timeline.edits.since.get(one.version, clock) for one in schedule.versions()), default=clock
        )
        if len(recent) == RECENT_RUNS:
            first = max(first, timeline.progress.decided_until + 1)
        # The scheduler goes on past a run that waits.
        waits = timeline.waits.of_series([self._options.series_key(rule.row.conf)])
        first = min([first, *(one.at for one in waits)])
        earlier = merge([part.planned for part in schedule.parts]).backwards(first, clock)
        found = list(deque(others(next(islice(earlier, RECENT_RUNS - 1, None), first), clock), RECENT_RUNS))
        older = {one.at for one in waits if one.kind != "backfill"} - {one.at for one in found}
        found += [one for at in sorted(older) for one in others(at, at)]
        dues = schedule.moments.between(max(clock + 1, timeline.bounds.earliest or EARLIEST), LATEST)
        runs = next(filter(None, (list(others(due, due)) for due in dues)), [])
        return [*found, *islice(others(clock + 1, runs[0].at - 1 if runs else LATEST), 1), *runs]

    def _write(self) -> None:
        stored, self._stored = self._stored, None
        if stored is None:
            own = self._store.status(self._dag_id, only=list(map(source_key, self.sources)))
            stored = {row.status_key: row for row in own}
        wanted = {row.status_key: row for rule in self._rules for row in rule.rows}
        changed = [row for key, row in wanted.items() if stored.get(key) != row]
        self._store.write(changed, stored.keys() - wanted.keys())
        self._stored = wanted


def _schedule_of(rule: TrackedRule, bare: Snapshot, whole: Schedule) -> Schedule:
    own_id = str(rule.row.id)
    named = {one.row for one in whole.replacing if one.rule_id in (None, own_id)}
    events = {
        key: EventRows(replacements=tuple(one for one in rows.latest_replacements if one in named))
        for key, rows in bare.rows.items()
        if isinstance(rows, EventRows)
    }
    own = bare.with_rows({**events, rule.source.key: rule.source.condense([rule.record])})
    return OneRule.of(own.schedule, whole, own_id)


def _next_change(verdict: Verdict, timeline: Timeline) -> Instant:
    """When time alone, or a scheduler that touches no run, may change its status."""
    occurrence, state = verdict.occurrence, verdict.status.state
    if occurrence.at > timeline.now:
        return occurrence.at
    if verdict.step in ("wait", "backfill"):
        return LATEST
    if state == "planned":
        return timeline.now + OVERDUE_REVIEW
    late = timeline.now + timeline.lateness.left(occurrence) + 1
    return late if late > timeline.now and not verdict.outcome else LATEST
