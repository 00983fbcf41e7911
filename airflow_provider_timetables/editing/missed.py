"""Starting runs that were missed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..core.outcomes.keys import conf_key
from ..core.outcomes.runs import NewRun
from ..core.time.instants import Span
from ..errors import TimetablesError
from ..record.runs import make_up
from .dag_edits import OpenReport, ReportEdit, require_answers
from .inputs import SILENT, Feedback
from .pipeline import ChangedMeanwhile, Plan

_GONE = "That run has been started, or is no longer in the schedule. Look at it again."


class MissedRuns(NamedTuple):
    runs: list[NewRun]
    run_ids: Mapping[int, str] = {}
    """By their place in `runs`, of those that were started."""


@dataclass(frozen=True)
class StartMissed(ReportEdit[MissedRuns]):
    """Each run takes the DAG's lock by itself, and is written together with its audit entry."""

    due: Span
    feedback: Feedback = SILENT
    conf_key: str | None = None
    """Names one run, which must then start."""

    def plan(self, opened: OpenReport) -> Plan[MissedRuns]:
        dag = opened.dag
        if not dag.state.active:
            raise TimetablesError(f"Cannot start runs of {dag.dag_id}: {dag.halted}. Repair the file first.")
        runs = dag.missed_runs(*self.due)
        require_answers(dag, "No run was started.")
        if self.conf_key is not None:
            runs = [run for run in runs if conf_key(run.conf) == self.conf_key][:1]
            if not runs:
                raise ChangedMeanwhile(_GONE)
        return Plan(MissedRuns(runs), rests_on=[(run.due, run.conf, run.labels) for run in runs])

    def replan(self, opened: OpenReport, shown: Plan[MissedRuns]) -> Plan[MissedRuns]:
        plan, confirmed = self.plan(opened), {(run.due, run.conf) for run in shown.effect.runs}
        runs = [run for run in plan.effect.runs if (run.due, run.conf) in confirmed]
        return replace(plan, effect=MissedRuns(runs))

    def write(self, opened: OpenReport, plan: Plan[MissedRuns]) -> MissedRuns:
        assert opened.writer is not None
        runs, run_ids = plan.effect.runs, {}
        for place, run in enumerate(self.feedback.progress(runs, "Starting runs", len(runs))):
            if run_id := make_up(opened.dag.stored, run, opened.writer):
                run_ids[place] = run_id
        if self.conf_key is not None and not run_ids:
            raise ChangedMeanwhile(_GONE)
        return MissedRuns(runs, run_ids)
