"""The way of every edit: lock, plan, preview, confirm, write, audit.

A front end makes an `Edit`, shows its `preview`, asks, and calls `commit`. No lock is held while a person
thinks, so `commit` plans again under the lock, and compares that with what was confirmed.

The kinds of edit are in `table_edits` (add, import, remove), `rows` (a DAG's own events and blackouts),
`dag_rules`, `holidays`, `replacing` (skip, move) and `missed`. `undoable` goes around those of one DAG.
"""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

from ..core.frozen import digest
from ..errors import InvalidValue, TimetablesError
from .storage import RowWrite

log = logging.getLogger(__name__)

Opened = TypeVar("Opened")
Effect = TypeVar("Effect")


class ChangedMeanwhile(TimetablesError):
    """The rows are not those whose edit was shown."""


class Refusal(InvalidValue):
    """One whose remedy is another in the Schedule tab than on the command line."""

    def __init__(self, cause: str, *, command: str, tab: str) -> None:
        super().__init__(f"{cause} {command}")
        self.in_tab = f"{cause} {tab}"


@dataclass(frozen=True)
class Plan(Generic[Effect]):
    effect: Effect
    """For the front end to show."""
    writes: Sequence[RowWrite] = ()
    rests_on: object = None
    """What must be the same when the edit is confirmed."""
    warning: str | None = None
    """What went wrong after it was written."""

    @property
    def fingerprint(self) -> str:
        return digest(repr(self.rests_on))


class Edit(ABC, Generic[Opened, Effect]):
    """`TableEdit` and `DagEdit` open and write a table, so that their subclasses only plan."""

    @abstractmethod
    def open(self, writer: str | None) -> AbstractContextManager[Opened]:
        """One transaction. With a person it has the lock, and the history of rows gets their name."""

    @abstractmethod
    def plan(self, opened: Opened) -> Plan[Effect]:
        """Changes nothing, and raises if the edit cannot be made."""

    def replan(self, opened: Opened, shown: Plan[Effect]) -> Plan[Effect]:
        """An edit of a list may keep to what was shown, and leave alone what has come since."""
        return _matching(self.plan(opened), shown.fingerprint)

    @abstractmethod
    def write(self, opened: Opened, plan: Plan[Effect]) -> Effect:
        """Gives the effect, with the ids of what is new."""


class AuditEntry(NamedTuple):
    """For Airflow's audit log. It must hold no conf."""

    event: str
    dag_id: str
    summary: str
    details: Mapping[str, object]


def preview(edit: Edit[Opened, Effect]) -> Plan[Effect]:
    with edit.open(None) as opened:
        return edit.plan(opened)


def commit(
    edit: Edit[Opened, Effect],
    person: str,
    confirmed: Plan[Effect] | str | None = None,
    audit: Callable[[Plan[Effect]], Sequence[AuditEntry]] | None = None,
) -> Plan[Effect]:
    """`confirmed` is the preview, or its fingerprint where the answer comes in another request."""
    with edit.open(person) as opened:
        if isinstance(confirmed, Plan):
            plan = edit.replan(opened, confirmed)
        else:
            plan = _matching(edit.plan(opened), confirmed)
        plan = replace(plan, effect=edit.write(opened, plan))
    if audit and False in [_add_to_audit_log(entry, person) for entry in audit(plan)]:
        return replace(plan, warning="It could not be written to the audit log.")
    return plan


def _matching(plan: Plan[Effect], fingerprint: str | None) -> Plan[Effect]:
    if fingerprint is not None and fingerprint != plan.fingerprint:
        raise ChangedMeanwhile("This has been changed meanwhile, so nothing was written. Look at it again.")
    return plan


def _add_to_audit_log(entry: AuditEntry, person: str) -> bool:
    """The edit is in another database and stands, whether or not this works."""
    # A command that only edits a table starts without Airflow's models.
    from ..compat import metadata, sessions
    from ..record.audit import add_entry

    event, dag_id, summary, details = entry
    try:
        with sessions.without_values(), metadata.transaction() as session:
            add_entry(session, event, person, dag_id, summary, details)
    except Exception:
        log.exception("%r edited DAG %r, and the audit log did not take it: %s", person, dag_id, summary)
        return False
    return True
