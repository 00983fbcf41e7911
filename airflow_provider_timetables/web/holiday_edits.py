"""The page's edits of holidays, which need the right to edit every DAG that reads the calendar."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..core.time.english import counted, listing
from ..core.time.instants import to_date
from ..editing.dag_edits import RunEffect
from ..editing.holidays import AddHoliday, ReadingDag, RemoveHoliday, effects_on, readers_of, title_of
from ..errors import InvalidValue, TimetablesError
from ..sources.meaning import is_worked
from .effects import Effects
from .proposal import Proposal, Undo, answer_to, restored, to_restore
from .requests import Answer, EditRequest, Person
from .wording import iso_day, short_date

_MOST_SHOWN_PER_DAG = 20


class NotAllowed(TimetablesError):
    """The person lacks a right to another DAG than the one whose page it is."""


def edit_holiday(words: Effects, request: EditRequest, person: Person) -> Answer:
    if (day := iso_day(request.day)) is None:
        raise InvalidValue(f"{request.day[:40]!r} is no date. Give one such as 2027-04-15.")
    dag, own = words.dag, (words.dag.dag_id, words.zone, request.source, day)
    edit: AddHoliday | RemoveHoliday
    if request.action == "holiday_add":
        edit = AddHoliday(*own, request.working, request.label, restored(request, "name", "calendar"))
    else:
        edit = RemoveHoliday(*own, next(iter(request.rows), 0))
    change = edit.change(dag)
    with readers_of(change, edit.source(dag), dag.stored.team) as readers:
        _require_rights(readers, person)
        pairs = zip(readers, effects_on(readers, change), strict=True)
        by_dag = {reader.dag.dag_id: _in_words(reader, effect) for reader, effect in pairs}
    calendar = f"the calendar {change.calendar}" if change.calendar else "every calendar of the table"
    where, place = (
        f"on {short_date(to_date(day))}, in {calendar}",
        {"source": request.source, "day": request.day},
    )

    def describe(effect: RunEffect) -> tuple[str, Undo]:
        if isinstance(edit, AddHoliday):
            name = ("a working day" if edit.working else "a holiday") + f" ({edit.label})" * bool(edit.label)
            return f"Add {name} {where}", {"action": "holiday_remove", "rows": effect.new_ids, **place}
        [row], worked = effect.old_rows.values(), bool(is_worked(change.record))
        back = {"action": "holiday_add", "working": worked, "label": row["label"], **place}
        unseen = to_restore(row, "name") | {"calendar": change.calendar or ""}
        return f"Delete {title_of(change.record, worked)} {where}", back | {"restored": unseen}

    changed = {dag_id: effects for dag_id, effects in by_dag.items() if effects}
    audited = {dag.dag_id: ["No planned run changes."]} | changed
    return answer_to(Proposal(edit, describe, _overview(by_dag), audited), words, request, person)


def _require_rights(readers: Sequence[ReadingDag], person: Person) -> None:
    if lacking := [one.dag.dag_id for one in readers if not person.may_edit(one.dag.dag_id)]:
        names = list(filter(person.may_read, lacking))
        unseen = len(lacking) - len(names)
        names += [f"{counted(unseen, 'DAG')} that you may not see"] * bool(unseen)
        raise NotAllowed(
            f"This calendar is also read by {listing(names)}. Changing it needs the rights to edit and "
            "trigger every DAG that reads it. Ask someone who has them, or block the time for this DAG alone."
        )


def _in_words(reader: ReadingDag, effect: RunEffect | None) -> list[str]:
    if effect is None:
        return ["It reads the table through a query or a filter, so its runs may change too."]
    if not effect.verdicts:
        return [*["It has too many runs to check them all."] * effect.more, *effect.notes]
    shown = effect.verdicts[:_MOST_SHOWN_PER_DAG]
    more = effect.more or len(shown) < len(effect.verdicts)
    return Effects(reader.dag, reader.dag.zone).of_runs(RunEffect(shown, more, notes=effect.notes))


def _overview(by_dag: Mapping[str, list[str]]) -> list[str]:
    found = [f"{dag_id}: {one}" for dag_id, effects in by_dag.items() for one in effects]
    if others := [dag_id for dag_id, effects in by_dag.items() if not effects]:
        found.append(f"No planned run changes in {listing(others)}.")
    return found + ["Each DAG's times are in its own zone."] * (len(by_dag) > 1)
