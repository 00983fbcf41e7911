"""Edits of one DAG's own events and blackouts."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timezone, tzinfo

from msgspec.structs import replace

from ..core.outcomes.timeline import Timeline, Verdict
from ..core.rules.conf import FIRST_UNWRITTEN_ID, parse_conf, row_title
from ..core.time.english import local_time
from ..core.time.instants import Instant, Span, to_datetime
from ..core.time.stamps import is_unset, parse_stamp
from ..errors import InvalidValue
from ..reports.dag import DagReport
from ..sources.events import row_status
from ..sources.meaning import is_in_force
from ..sources.table import RawRow, TableSource, detail_of, label_of
from .choosing import is_open
from .dag_edits import (
    DagEdit,
    OwnTable,
    RunEffect,
    blackouts_source,
    differences,
    own_records,
    own_with_ids,
    require_answers,
    sharing,
    twin_of,
    writes_to,
)
from .inputs import Value
from .pipeline import ChangedMeanwhile, Plan
from .standard_tables import BlackoutsTable
from .storage import RowWrite

_MOST_OCCURRENCES = 50
_MOST_NOTES = 5


@dataclass(frozen=True)
class AddEvent(DagEdit):
    purpose = "add a run"

    time: str
    label: str
    conf: str
    restored: Mapping[str, Value] = field(default_factory=dict)
    """The other columns of a deleted row that it puts back."""

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        [row] = own.table.typed([self.time], {"label": self.label, "conf": self.conf})
        new = {"id": FIRST_UNWRITTEN_ID, "run_at": to_datetime(row.when), **row.details}
        records = own_records(own, window := Span(row.when, row.when))
        if any(_time_of(own, one) == row.when and _is_like(one, self.conf) for one in records):
            raise InvalidValue("There is a run with the same time and params already. Change one of them.")
        [after] = _event_verdicts(own, [*records, new], window, [FIRST_UNWRITTEN_ID])
        _require_a_run(after)
        twin = twin_of(_timeline_with(own, records, window).schedule, [after.occurrence])
        row = row._replace(details={**row.details, **self.restored})
        effect = RunEffect([(None, after if row.details.get("enabled", True) else None)], twin=twin)
        return Plan(effect, [RowWrite("add", row)], rests_on=row)


@dataclass(frozen=True)
class ChangeEvents(DagEdit):
    """Switches the rows for `at` on or off, or gives them a new time. With neither, it deletes them."""

    purpose = "change a run"

    ids: Sequence[int]
    at: Instant
    enabled: bool | None = None
    time: str | None = None

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        at, ids, time = self.at, self.ids, self.time
        to = at if time is None else own.table.typed([time], {})[0].when
        records = own_records(own, window := Span(min(at, to), max(at, to)), locked=ids)
        chosen = own_with_ids(own.dag, records, ids, own.table.noun)
        if any(_time_of(own, one) != at or not is_unset(one.get("replaces")) for one in chosen):
            raise ChangedMeanwhile("That row is no longer for this time. Look at it again.")
        before = _event_verdicts(own, records, window, ids)
        for one in before:
            if one.status.state != "invalid" and not is_open(one, own.dag.now):
                raise InvalidValue(
                    f"The run for {local_time(at, self.zone)} has had its outcome ({one.status.state}), "
                    "and that stays so. Add a run instead."
                )
        values: dict[str, Value] = {} if self.enabled is None else {"enabled": self.enabled}
        edited = values | ({} if time is None else {"run_at": to_datetime(to)})
        values |= {} if time is None else {"run_at": own.table.written(to)}
        kept = [one | edited if one in chosen else one for one in records if edited or one not in chosen]
        after = _event_verdicts(own, kept, window, ids)
        for one in after:
            _require_a_run(one)
        pair = next(iter(before), None), next(iter(after), None)
        timelines = _timeline_with(own, records, window), _timeline_with(own, kept, window)
        staying = sharing(timelines[0].schedule, [one.occurrence for one in before])
        twin = twin_of(timelines[1].schedule, [one.occurrence for one in after])
        effect = RunEffect([pair] if any(pair) else [], False, staying, twin, timelines=timelines)
        return Plan(effect, writes_to(own, ids, values), rests_on=chosen)


class _BlackoutEdit(DagEdit):
    table_type = BlackoutsTable

    def source(self, dag: DagReport) -> TableSource:
        return blackouts_source(dag)


@dataclass(frozen=True)
class AddBlackout(_BlackoutEdit):
    purpose = "add a blackout"

    start: str
    end: str
    label: str
    restored: Mapping[str, Value] = field(default_factory=dict)

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        [row] = own.table.typed([self.start], {"ends_at": self.end, "label": self.label})
        # The table's own spelling may leave the zone out, and then it is UTC.
        span = Span(row.when, parse_stamp(row.details["ends_at"]).instant(timezone.utc))
        if span.end <= own.dag.now:
            raise InvalidValue("That period is past, and the past stays as it is. Give a later end.")
        records = own_records(own)
        if same := next((one for one, other in _in_force(own, records) if other == span), None):
            name = row_title("blackout", same["id"], label_of(same))
            raise InvalidValue(f"That period is blocked already, by {name}. Choose another, or remove that.")
        row = row._replace(details={**row.details, **self.restored})
        new = {"starts_at": to_datetime(span.start), "ends_at": to_datetime(span.end), "label": self.label}
        effect = _differences(own, [*records, new], span)
        return Plan(effect, [RowWrite("add", row)], rests_on=(row, [one["id"] for one in records]))


@dataclass(frozen=True)
class RemoveBlackout(_BlackoutEdit):
    purpose = "remove a blackout"

    row_id: int

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        ids = [self.row_id]
        records = own_records(own, locked=ids)
        [blackout] = own_with_ids(own.dag, records, ids, own.table.noun)
        span = blackout_span(blackout, own.dag.zone)
        others = [one for one in records if one is not blackout]
        notes = [
            f"{'All' if start <= span.start and span.end <= end else 'Part'} of that period stays blocked by "
            f"{row_title('blackout', one['id'], label_of(one))}."
            for one, (start, end) in _in_force(own, others)
            if start < span.end and end > max(span.start, own.dag.now)
        ]
        effect = _differences(own, others, span)._replace(notes=notes[:_MOST_NOTES])
        return Plan(effect, writes_to(own, ids, {}), rests_on=blackout)


def blackout_span(blackout: RawRow, zone: tzinfo) -> Span:
    return Span(*(parse_stamp(blackout[name]).instant(zone) for name in ("starts_at", "ends_at")))


def _in_force(own: OwnTable, blackouts: Iterable[RawRow]) -> Iterator[tuple[RawRow, Span]]:
    for one in blackouts:
        with suppress(InvalidValue):
            if is_in_force(one):
                yield one, blackout_span(one, own.dag.zone)


def _time_of(own: OwnTable, record: RawRow) -> Instant | None:
    part = own.dag.schedule.parts_of(own.source.key)[0]
    stamp = row_status(record)[0]
    return stamp.instant(part.zone, part.at) if stamp else None


def _timeline_with(own: OwnTable, records: Sequence[RawRow], window: Span) -> Timeline:
    rows = own.dag.snapshot.events(own.source.key)
    return own.timeline(replace(rows, newer=((window, own.source.condense(records)),)))


def _event_verdicts(
    own: OwnTable, records: Sequence[RawRow], window: Span, ids: Collection[int]
) -> list[Verdict]:
    """What would come of the rows with these ids, if the table held these records."""
    key, timeline = own.source.key, _timeline_with(own, records, window)
    found = (one for at in sorted({*window}) for one in timeline.schedule.written_between(at, at))
    return list(timeline.verdicts(one for one in found if one.part.source == key and one.row_id in ids))


def _differences(own: OwnTable, blackouts: Sequence[RawRow], span: Span) -> RunEffect:
    timelines = (
        own.dag.timeline(),
        own.dag.if_rows_were({own.source.key: own.source.condense(blackouts)}).timeline(),
    )
    require_answers(own.dag)
    return differences(timelines, [Span(span.start, span.end - 1)], _MOST_OCCURRENCES)


def _is_like(record: RawRow, conf: str) -> bool:
    is_event = row_status(record)[1] is None and is_unset(record.get("replaces"))
    return is_event and detail_of(record).conf == parse_conf(conf)


def _require_a_run(verdict: Verdict) -> None:
    state, reason, *_ = verdict.status
    if state == "missed":
        raise InvalidValue("That time is too long past for a run to start. Choose a later one.")
    if state not in ("planned", "paused", "excluded"):
        raise InvalidValue(f"There would be no new run ({state}). {reason}")
