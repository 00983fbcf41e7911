"""Skipping and moving one run. Each writes ordinary event rows that have `replaces`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from ..core.outcomes.outcome import RAN
from ..core.outcomes.timeline import Timeline, Verdict
from ..core.planning.occurrences import Occurrence
from ..core.planning.replacements import Replacing
from ..core.rules.conf import FIRST_UNWRITTEN_ID, NO_CONF, UNKNOWN_CONF, RowDetail
from ..core.rules.listed import Replacement
from ..core.time.english import local_time, short_duration
from ..core.time.instants import Instant
from ..core.time.stamps import Stamp
from ..errors import InvalidValue
from ..sources.sql import schema
from . import storage
from .choosing import Choice, choose, is_open
from .dag_edits import DagEdit, OwnTable, RunEffect, sharing, twin_of, verdicts_by_key
from .editable import REPLACING, TableRow
from .inputs import Value, read_label
from .pipeline import Plan, Refusal
from .storage import Action, RowWrite


class _Change(NamedTuple):
    action: Action
    row: Replacement


@dataclass(frozen=True)
class SkipRun(DagEdit):
    purpose = "skip a run"

    choice: Choice
    reason: str | None = None

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        chosen = _open_runs(own, self.choice)
        return _plan(own, chosen, _changes(own, chosen, None, self.reason))


@dataclass(frozen=True)
class MoveRun(DagEdit):
    purpose = "move a run"

    choice: Choice
    to: Callable[[Occurrence], Instant]
    """Gives the new time, and may work it out from the present one."""
    reason: str | None = None

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        chosen, dag = _open_runs(own, self.choice), own.dag
        run_at = self.to(chosen[0].occurrence)
        first, last = own.table.dialect.storable
        if not first <= run_at <= last:
            raise InvalidValue("The new time does not fit this database's table. Correct its year.")
        grace = min(part.grace for part in dag.schedule.parts_of(own.source.key))
        if run_at + grace < dag.now:
            raise Refusal(
                f"{local_time(run_at, dag.zone)} is past by more than the grace of the events "
                f"({short_duration(grace)}).",
                command="Give a later time, or --to now.",
                tab="Give a later time.",
            )
        changes = _changes(own, chosen, Stamp("exact", run_at), self.reason)
        return _plan(own, chosen, changes, if_lost=dict.fromkeys(("command", "tab"), "Choose another time."))


@dataclass(frozen=True)
class RestoreRun(DagEdit):
    """Deletes the rows that skip or move a run."""

    purpose = "undo a skip or a move"

    choice: Choice

    def plan(self, own: OwnTable) -> Plan[RunEffect]:
        chosen = _open_runs(own, self.choice, replaced=True)
        rows = _rows_only_for(own, chosen)
        for verdict in chosen:
            if (row := own.dag.schedule.replacements.of(verdict.occurrence)) and row not in rows:
                raise Refusal(
                    f"That run is skipped or moved by {row.title}, which is not for it alone.",
                    command="Leave out --rule and --conf to undo it for all, or use `move` to give this run "
                    "its time.",
                    tab="Move this run to its usual time instead.",
                )
        is_overdue = any(
            one.replaced and one.replaced.due < own.dag.now for one in (found.occurrence for found in chosen)
        )
        instead = {"command": "Use `move --to now` or `skip` instead.", "tab": "Move or skip it instead."}
        return _plan(
            own, chosen, [_Change("remove", row.row) for row in rows], if_lost=instead if is_overdue else None
        )


def _open_runs(own: OwnTable, choice: Choice, *, replaced: bool = False) -> list[Verdict]:
    """The chosen occurrences. Raises if they cannot be skipped or moved."""
    storage.require_columns(own.connection, own.table, ("dag_id", *REPLACING))
    if own.is_locked:
        storage.lock_rows(own.connection, own.table, schema.events.c.replaces.is_not(None))
    # It reads the tables, and raises if one does not answer.
    own.timeline()
    chosen = choose(own.dag, choice, replaced=replaced)
    for verdict in chosen:
        one, status = verdict.occurrence, verdict.status
        run = f"The run for {local_time(one.written, own.dag.zone)}"
        if one.part.source == own.source.key:
            raise Refusal(
                f"{run} is an event row of its own.",
                command="Change it with `add` and `remove`.",
                tab="Load the page again, and change it there.",
            )
        if status.state == "invalid":
            raise InvalidValue(f"{run} will not start, because its row is invalid. {status.reason}")
        if not is_open(verdict, own.dag.now):
            outcome = "started" if status.state in RAN else f"been {status.state}"
            cause = f"{run} has already {outcome} ({status.run_id or status.reason}), and that stays so."
            if status.state == "missed":
                raise Refusal(cause, command="`run-missed` starts it.", tab='"Start it now" starts it.')
            raise Refusal(cause, command="`add` gives one more run.", tab="Add a run instead.")
    return chosen


def _rows_only_for(own: OwnTable, chosen: Sequence[Verdict]) -> list[Replacing]:
    """Those of our table that name these occurrences and no others."""
    keys, schedule = {one.occurrence.key for one in chosen}, own.dag.schedule
    return [
        row
        for row in schedule.replacing
        if row.events.source == own.source.key
        and (named := schedule.replacements.occurrences(row).keys())
        and named <= keys
    ]


def _changes(
    own: OwnTable, chosen: Sequence[Verdict], run_at: Stamp | None, reason: str | None
) -> list[_Change]:
    stored, label = {row.row for row in _rows_only_for(own, chosen)}, read_label(reason or "")
    changes: dict[object, _Change] = {}
    for number, one in enumerate(verdict.occurrence for verdict in chosen):
        if one.replaced and (old := one.replaced.by) in stored:
            # Why it was skipped is not why it is moved.
            keeps_reason = reason is None and (old.run_at is None) == (run_at is None)
            detail = old.row if keeps_reason else replace(old.row, label=label)
            new = replace(old, run_at=run_at, row=detail)
            changes[old] = _Change("unchanged" if new == old else "update", new)
        else:
            rule_id = str(one.row_id) if isinstance(one.row_id, int) else None
            conf = NO_CONF if rule_id or one.conf == UNKNOWN_CONF else one.conf
            detail = RowDetail(FIRST_UNWRITTEN_ID + number, label, conf)
            new = Replacement(Stamp("exact", one.written), detail, run_at, rule_id)
            changes[one.written, rule_id, conf] = _Change("add", new)
    return list(changes.values())


def _plan(
    own: OwnTable, chosen: Sequence[Verdict], changes: list[_Change], if_lost: Mapping[str, str] | None = None
) -> Plan[RunEffect]:
    """With `if_lost`, which says what to do instead, an edit that leaves no run is refused."""
    written = {one.occurrence.key: one.occurrence.written for one in chosen}
    after = _timeline_after(own, changes)
    _check_reach(after, changes, set(written))
    found = verdicts_by_key(after, written)
    for one, status, *_ in found.values():
        # A Variable that is off now may be on by then.
        is_halted = status.state == "excluded" and one.part.halted and one.placement.due is not None
        if if_lost and status.state not in ("planned", "paused") and not is_halted:
            raise Refusal(f"The run would be {status.state}: {status.reason.last}.", **if_lost)
    staying = sharing(own.dag.schedule, [one.occurrence for one in chosen])
    twin = twin_of(after.schedule, [one.occurrence for one in found.values()])
    verdicts = [(one, found[one.occurrence.key]) for one in chosen]
    return Plan(
        RunEffect(verdicts, staying=staying, twin=twin, timelines=(own.timeline(), after)),
        [_row_write(own, change) for change in changes],
        rests_on=(changes, [one.occurrence.replaced for one in chosen]),
    )


def _timeline_after(own: OwnTable, changes: Sequence[_Change]) -> Timeline:
    rows = own.dag.snapshot.events(own.source.key)
    by_id = {one.row.id: one for one in rows.latest_replacements}
    by_id |= {one.row.id: one for _, one in changes}
    removed = [one for action, one in changes if action == "remove"]
    kept = tuple(one for one in by_id.values() if one not in removed)
    return own.timeline(replace(rows, replacements=kept, newer=()))


def _check_reach(after: Timeline, changes: Sequence[_Change], keys: set[str]) -> None:
    replacements, reached = after.schedule.replacements, set()
    written = {one for action, one in changes if action != "remove"}
    for row in (row for row in after.schedule.replacing if row.row in written):
        named = replacements.occurrences(row)
        if not named.keys() <= keys:
            raise Refusal(
                "A row for that run would also change another at the same time, "
                "since nothing tells them apart.",
                command="Give each its own conf, or insert a row with `replaces` for both.",
                tab="Give each its own params.",
            )
        reached |= {key for key, one in named.items() if replacements.of(one) is row}
    if written and reached != keys:
        raise InvalidValue("A row of another table already skips or moves that run. Change it there.")


def _row_write(own: OwnTable, change: _Change) -> RowWrite:
    (action, one), written, dag_id = change, own.table.written, own.dag.dag_id
    values: dict[str, Value] = {
        "run_at": written(one.run_at.value) if one.run_at else None,
        "label": one.row.label,
    }
    if action != "add":
        assert isinstance(one.row.id, int)
        return RowWrite(action, TableRow(dag_id, None, values, one.row.id), dict.fromkeys(values))
    values["replaces"] = written(one.replaces.value)
    values |= {"rule_id": int(one.rule_id) if one.rule_id else None, "conf": one.row.conf or None}
    return RowWrite(action, TableRow(dag_id, one.replaces.value, values))
