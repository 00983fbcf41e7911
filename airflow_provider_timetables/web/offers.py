"""The edits that a DAG's schedule can honour, as the page's buttons."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeVar

from ..core.outcomes.keys import conf_key
from ..core.rules.conf import row_title
from ..core.rules.listed import Replacement
from ..core.time.english import local_time
from ..core.time.instants import Day, Instant, Span, to_date
from ..core.time.stamps import is_unset
from ..core.time.zones import day_span
from ..editing.dag_edits import blackouts_source, events_source, rules_source
from ..editing.holidays import holiday_sources, rows_on, title_of
from ..editing.rows import blackout_span
from ..errors import InvalidValue, TimetablesError
from ..reports.dag import DagReport
from ..reports.entries import ReportEntry, days_off
from ..sources.events import row_status
from ..sources.table import TableSource, detail_of, label_of
from .param_fields import ParamField, param_fields
from .requests import JsonRequest, json_request
from .rule_form import NEW_RULE
from .wording import example_time

Kind = TypeVar("Kind", bound=TableSource)


class Offer(NamedTuple):
    text: str
    request: JsonRequest


def offer(text: str, action: str, **request: object) -> Offer:
    return Offer(text, json_request({"action": action, **request}))


class Offers:
    def __init__(self, dag: DagReport) -> None:
        self.dag = dag
        self.lacking: dict[str, str] = {}
        """For what cannot be done: what to add to the timetable."""
        self.events = self._source(events_source, "To add, skip or move runs")
        self.blackouts = self._source(blackouts_source, "To add a blackout")
        self.rules = self._source(rules_source, None)
        self._rows: dict[tuple[Instant, str | None], list[int]] = {}
        """Ids of event rows, by time and conf. None stands for the conf of those that ask for no run."""

    @property
    def params(self) -> list[ParamField]:
        return param_fields(self.dag)

    def read_events(self, written: Span) -> None:
        """Notes which entries are event rows of their own, since those are changed in place."""
        if not self.events or self.dag.rule is not None:
            return
        part = self.dag.schedule.parts_of(self.events.key)[0]
        for record in self.dag.tables.records(self.events, written) or ():
            (stamp, idle), row = row_status(record), detail_of(record)
            if stamp and is_unset(record.get("replaces")) and isinstance(row.id, int):
                at = stamp.instant(part.zone, part.at)
                self._rows.setdefault((at, None if idle else conf_key(row.conf)), []).append(row.id)

    def for_entry(self, entry: ReportEntry) -> list[Offer]:
        at, (state, _, due, _), now = entry.at, entry.status, self.dag.now
        if state == "missed":
            return [offer("Start it now", "start_missed", at=due or at, conf_key=entry.conf_key)]
        if state == "disabled":
            rows = [one for one in self._rows.get((at, None), []) if one in entry.event_ids]
            actions = {"Undo skip": "restore", "Delete": "remove"} if rows and at > now else {}
            return [offer(text, action, at=at, rows=rows) for text, action in actions.items()]
        if not self.events or not (state in ("planned", "paused") or (state == "excluded" and at > now)):
            return []
        run: dict[str, object] = {"at": at}
        is_event = any(at in part.nominal for part in self.dag.schedule.parts_of(self.events.key))
        if not entry.rule_ids and (rows := self._rows.get((at, entry.conf_key), [])):
            run["rows"] = rows
        elif is_event and not entry.rule_ids and not self._rows:
            # The table has not been read.
            return []
        else:
            is_one = len(entry.rule_ids) == 1 and isinstance(entry.rule_ids[0], int)
            run |= {"conf_key": entry.conf_key, "rule": entry.rule_ids[0] if is_one else None}
        offers = [offer("Skip", "skip", **run)] if due is not None else []
        replaced = None if "rows" in run else self._replaced.get((at, entry.conf_key))
        reason = replaced.row.label if replaced and replaced.run_at else None
        offers.append(
            offer("Move", "move", **run, time=local_time(due or at, self.dag.zone)[:16], label=reason)
        )
        if "rows" in run:
            offers.append(offer("Delete", "remove", **run))
        if replaced:
            offers.append(offer("Undo skip" if due is None else "Undo move", "restore", **run))
        return offers

    def for_rule(self, rule_id: object, *, is_off: bool) -> list[Offer]:
        to = "on" if is_off else "off"
        actions = {"Change": "rule_change", f"Switch {to}": f"rule_{to}", "Delete": "rule_remove"}
        return [offer(text, action, rule=rule_id) for text, action in actions.items()]

    @property
    def for_rules(self) -> list[Offer]:
        return [offer("Add a rule", "rule_add", form=NEW_RULE)] if self.rules else []

    def for_day(self, day: Day) -> list[Offer]:
        dag, offers = self.dag, []
        if dag.rule is None and (at := example_time(day, dag.now, dag.zone)):
            if self.events:
                offers.append(offer("Add a run", "add", time=local_time(at, dag.zone)[:16]))
            if self.blackouts:
                whole_day = {"time": f"{to_date(day)} 00:00", "until": f"{to_date(day + 1)} 00:00"}
                offers.append(offer("Block time", "block", **whole_day))
            offers += self._for_holidays(day)
        return offers + self._for_blackouts(day_span(day, dag.zone))

    def _for_holidays(self, day: Day) -> Iterator[Offer]:
        dag, sources = self.dag, holiday_sources(self.dag)
        for key, source in sources.items():
            if (records := dag.tables.records_with_ids(source)) is None:
                continue
            place, rows = {"source": key, "day": to_date(day)}, list(rows_on(source, records, day))
            for record, worked in rows:
                yield offer(
                    f"Delete {title_of(record, worked)}", "holiday_remove", rows=[record["id"]], **place
                )
            # With several calendars, the day may be off in one and not in another.
            kinds = (False, True) if len(sources) > 1 else (bool(days_off(dag.schedule.parts, day)),)
            where = f" to {source.calendar}" if source.calendar and len(sources) > 1 else ""
            for working in () if rows else kinds:
                text = f"Add a {'working day' if working else 'holiday'}{where}"
                yield offer(text, "holiday_add", working=working, **place)

    def _for_blackouts(self, day: Span) -> list[Offer]:
        """Only for this DAG's own, and while they still bear on the future."""
        offers, dag = [], self.dag
        for record in (self.blackouts and dag.tables.records_with_ids(self.blackouts)) or ():
            with suppress(InvalidValue):
                start, end = blackout_span(record, dag.zone)
                if record.get("dag_id") == dag.dag_id and start <= day.end and end > max(day.start, dag.now):
                    name = row_title("blackout", record["id"], label_of(record))
                    offers.append(offer(f"Remove {name}", "unblock", rows=[record["id"]]))
        return offers

    @cached_property
    def _replaced(self) -> dict[tuple[Instant, str], Replacement]:
        schedule = self.dag.schedule
        named = ((row.row, schedule.replacements.occurrences(row).values()) for row in schedule.replacing)
        return {(one.written, conf_key(one.conf)): row for row, some in named for one in some}

    def _source(self, find: Callable[[DagReport], Kind], purpose: str | None) -> Kind | None:
        try:
            return find(self.dag)
        except TimetablesError as error:
            if purpose:
                self.lacking[purpose] = str(error)
            return None
