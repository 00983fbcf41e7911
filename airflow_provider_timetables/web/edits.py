"""An edit that the page asks for: first its effect in words, then, once that is confirmed, the edit."""

from __future__ import annotations

from typing import get_args

from ..core.time.instants import Span
from ..core.time.zones import parse_zone
from ..editing.missed import StartMissed
from ..editing.pipeline import commit, preview
from ..reports.dag import DagReport
from ..reports.upstreams import unmet
from .effects import Effects
from .holiday_edits import edit_holiday
from .requests import Answer, EditRequest, HolidayAction, Person, RuleAction
from .rule_edits import edit_rule
from .run_edits import edit_runs


def carry_out(dag_id: str, request: EditRequest, person: Person) -> Answer:
    words = Effects(DagReport.load(dag_id), parse_zone(request.zone))
    if request.action == "start_missed":
        return _start_missed(words, request, person)
    if request.action in get_args(HolidayAction):
        return edit_holiday(words, request, person)
    return (edit_rule if request.action in get_args(RuleAction) else edit_runs)(words, request, person)


def _start_missed(words: Effects, request: EditRequest, person: Person) -> Answer:
    start = StartMissed(words.dag, Span(request.at, request.at), conf_key=request.conf_key)
    plan = commit(start, person.name, request.confirms) if request.confirms else preview(start)
    [run], run_ids = plan.effect
    name = " ".join([words.when(run.due), *(f"({label})" for label in run.labels)])
    effects = [
        f"{name}: starts now, with the dates and params that it would have had. This cannot be undone."
    ]
    effects += ["Its upstream has not succeeded, and it will not wait."] * len(unmet(words.dag, [run]))
    summary = f"Start the missed run of {words.when(run.due)}"
    return Answer(summary, effects + words.if_halted, plan.fingerprint, run_id=run_ids.get(0))
