"""The page's edits of single runs and of blackouts."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from datetime import timezone

from ..core.outcomes.keys import conf_key
from ..core.rules.conf import row_title
from ..core.time.instants import Instant, Span
from ..core.time.stamps import Stamp, parse_stamp
from ..core.time.zones import local_day, to_local, to_wall
from ..editing.choosing import Choice
from ..editing.dag_edits import RunEffect, blackouts_source, own_with_ids
from ..editing.pipeline import ChangedMeanwhile
from ..editing.replacing import MoveRun, RestoreRun, SkipRun
from ..editing.rows import AddBlackout, AddEvent, ChangeEvents, RemoveBlackout, blackout_span
from ..errors import InvalidValue
from ..reports.calendar_notes import clock_change
from ..reports.dag import DagReport
from .effects import Effects
from .param_fields import conf_from_fields
from .proposal import UNSEEN_COLUMNS, Proposal, Undo, answer_to, restored, to_restore
from .requests import Answer, EditRequest, Person


def edit_runs(words: Effects, request: EditRequest, person: Person) -> Answer:
    edits = _Proposals(words, request)
    propose = {"add": edits.add, "remove": edits.remove, "block": edits.block, "unblock": edits.unblock}
    other = edits.change_rows if request.rows else edits.replace
    return answer_to(propose.get(request.action, other)(), words, request, person)


@dataclass
class _Proposals:
    words: Effects
    request: EditRequest

    def add(self) -> Proposal:
        dag, request, at = self.words.dag, self.request, self._instant(self.request.time)
        conf, kept = conf_from_fields(dag, request.params, request.conf), restored(request, *UNSEEN_COLUMNS)
        edit = AddEvent(dag.dag_id, self.words.zone, _exact(at), request.label, conf, kept)
        summary, back = f"Add a run at {self.words.when(at)}", {"action": "remove", "at": at}
        return Proposal(edit, lambda done: (summary, back | {"rows": done.new_ids}), self._clock_changes())

    def remove(self) -> Proposal:
        at = self.request.at

        def describe(effect: RunEffect) -> tuple[str, Undo]:
            row, *twins = effect.old_rows.values()
            back = {"action": "add", "time": _exact(at), "label": row["label"], "conf": row["conf"]}
            back_whole = back | {"restored": to_restore(row, *UNSEEN_COLUMNS)}
            return f"Delete the run for {self.words.when(at)}", {} if twins else back_whole

        return Proposal(ChangeEvents(self.words.dag.dag_id, self.words.zone, self.request.rows, at), describe)

    def change_rows(self) -> Proposal:
        """The row keeps its label, so only the audit log has the reason."""
        dag_id, zone, request = self.words.dag.dag_id, self.words.zone, self.request
        at, rows = request.at, request.rows
        if request.action == "move":
            to = self._instant(request.time)
            edit = ChangeEvents(dag_id, zone, rows, at, time=_exact(to))
            back = {"action": "move", "at": to, "rows": rows, "time": _exact(at)}
        else:
            edit = ChangeEvents(dag_id, zone, rows, at, enabled=request.action == "restore")
            back = {"action": "skip" if edit.enabled else "restore", "at": at, "rows": rows}
        return Proposal(edit, lambda _: (self._summary(), back), self._clock_changes())

    def replace(self) -> Proposal:
        request, own = self.request, (self.words.dag.dag_id, self.words.zone, self._choice())
        edits = {
            "skip": SkipRun(*own, request.label),
            "move": MoveRun(*own, lambda _: self._instant(request.time), request.label),
            "restore": RestoreRun(*own),
        }
        return Proposal(
            edits[request.action],
            lambda done: (self._summary(), self._as_it_was(done)),
            self._clock_changes(),
        )

    def block(self) -> Proposal:
        request, when, notes = self.request, self.words.when, self._clock_changes()
        start, end = self._instant(request.time), self._instant(request.until)
        if end <= start:
            raise InvalidValue(
                " ".join([*notes, "The blackout does not end after it starts. Give a later end."])
            )
        kept = restored(request, *UNSEEN_COLUMNS)
        edit = AddBlackout(
            self.words.dag.dag_id, self.words.zone, _exact(start), _exact(end), request.label, kept
        )
        summary = f"Block {when(start)} to {when(end)} for this DAG"
        return Proposal(edit, lambda done: (summary, {"action": "unblock", "rows": done.new_ids}), notes)

    def unblock(self) -> Proposal:
        dag, when, row_id = self.words.dag, self.words.when, next(iter(self.request.rows), 0)
        # As the scheduler reads its times.
        records = dag.tables.records_with_ids(blackouts_source(dag)) or ()
        [blackout] = own_with_ids(dag, records, [row_id], "blackout")

        def describe(effect: RunEffect) -> tuple[str, Undo]:
            row = effect.old_rows[row_id]
            start, end = blackout_span(blackout, dag.zone)
            summary = f"Remove {row_title('blackout', row_id, row['label'])}, {when(start)} to {when(end)}"
            back = {"action": "block", "time": _exact(start), "until": _exact(end), "label": row["label"]}
            return summary, back | {"restored": to_restore(row, *UNSEEN_COLUMNS)}

        return Proposal(RemoveBlackout(dag.dag_id, self.words.zone, row_id), describe)

    def _summary(self) -> str:
        request, when = self.request, self.words.when
        to = f" to {when(self._instant(request.time))}" if request.action == "move" else ""
        return f"{request.action.capitalize()} the run for {when(request.at)}{to}"

    def _as_it_was(self, effect: RunEffect) -> Undo:
        """The request that puts back the skip or the move that there was before, if any."""
        before, request = effect.verdicts[0][0], self.request
        assert before
        was, run = before.occurrence, {"at": request.at, "conf_key": request.conf_key, "rule": request.rule}
        if not was.replaced:
            return {"action": "restore", **run}
        run["label"] = was.replaced.by.row.label or ""
        if was.replaced.by.run_at is None:
            return {"action": "skip", **run}
        return {"action": "move", "time": _exact(was.at), **run}

    def _choice(self) -> Choice:
        dag, request = self.words.dag, self.request
        dag = dag if request.rule is None else DagReport.load(dag.dag_id, str(request.rule))
        for one in dag.schedule.written_between(request.at, request.at):
            if conf_key(one.conf) == request.conf_key:
                return Choice(Span(request.at, request.at), request.rule, one.conf, written=True)
        raise ChangedMeanwhile("That run is no longer in the schedule. Look at it again.")

    def _instant(self, text: str) -> Instant:
        return _stamp(text).instant(self.words.zone)

    def _clock_changes(self) -> list[str]:
        """For a typed time that the clocks take away or repeat."""
        zone, found = self.words.zone, list[str]()
        for stamp in map(_stamp, filter(None, (self.request.time, self.request.until))):
            at = stamp.instant(zone)
            is_repeated = to_local(at, zone).replace(fold=1).utcoffset() != to_local(at, zone).utcoffset()
            if stamp.kind == "wall" and (is_repeated or to_wall(at, zone) != stamp.value):
                found += filter(None, [clock_change(local_day(at, zone), zone)])
        return list(dict.fromkeys(found))


def _stamp(text: str) -> Stamp:
    with suppress(InvalidValue):
        if (stamp := parse_stamp(text)).finite:
            return stamp
    raise InvalidValue(
        f"{text[:40]!r} is no date and time from 1900 to 9998. Give one such as 2027-04-15 09:00."
    )


def _exact(instant: Instant) -> str:
    return to_local(instant, timezone.utc).isoformat()
