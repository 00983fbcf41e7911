"""What every edit from the page has besides its plan: a summary, a way back, and entries in the audit log."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..editing.dag_edits import DagEdit, RunEffect
from ..editing.inputs import READERS, Value
from ..editing.pipeline import AuditEntry, Plan, commit, preview
from ..editing.storage import RowTexts
from ..editing.undoable import Undoable
from .effects import Effects
from .requests import Answer, EditRequest, Person, json_request

UNSEEN_COLUMNS = "name", "enabled"
"""Those of an event, a blackout or a rule that no field has."""

Undo = Mapping[str, object]
"""The request that takes an edit back. Empty where there is none."""


class Proposal(NamedTuple):
    edit: DagEdit
    describe: Callable[[RunEffect], tuple[str, Undo]]
    """Gives its summary too."""
    notes: Sequence[str] = ()
    by_dag: Mapping[str, list[str]] | None = None
    """The effects of an edit that bears on several DAGs."""


def answer_to(proposal: Proposal, words: Effects, request: EditRequest, person: Person) -> Answer:
    dag, edit = words.dag, Undoable(proposal.edit, request.undoes)

    def by_dag(effect: RunEffect) -> Mapping[str, list[str]]:
        return proposal.by_dag or {dag.dag_id: [*words.of_runs(effect), *proposal.notes]}

    def audit(plan: Plan[RunEffect]) -> list[AuditEntry]:
        """Each DAG's log has what the person was shown of that DAG."""
        event, summary = f"timetable_{request.action}", proposal.describe(plan.effect)[0]
        details = {"zone": request.zone, "label": request.label[:1000]}
        return [
            AuditEntry(event, dag_id, summary, details | {"effects": effects})
            for dag_id, effects in by_dag(plan.effect).items()
        ]

    plan = commit(edit, person.name, request.confirms, audit) if request.confirms else preview(edit)
    effects = list(proposal.notes) if proposal.by_dag else by_dag(plan.effect)[dag.dag_id]
    if not request.confirms:
        effects += plan.effect.on_other_dags(dag, words.zone, person.may_read)
    summary, back = proposal.describe(plan.effect)
    undo = json_request({**back, "undoes": plan.effect.left}) if back and request.confirms else None
    return Answer(summary, effects + words.caveats(plan.effect), plan.fingerprint, undo, warning=plan.warning)


def to_restore(row: RowTexts, *columns: str) -> dict[str, str]:
    """For `EditRequest.restored`."""
    return {name: text for name in columns if (text := row.get(name))}


def restored(request: EditRequest, *columns: str) -> dict[str, Value]:
    return {name: READERS[name](text) for name, text in request.restored.items() if name in columns}
