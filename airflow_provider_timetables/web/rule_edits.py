"""The page's edits of rules."""

from __future__ import annotations

from dataclasses import replace

from ..core.rules.conf import row_title
from ..core.time.zones import parse_zone
from ..editing.dag_edits import RunEffect, own_with_ids, rules_source
from ..editing.dag_rules import RemoveRule, SaveRule, SwitchRule, next_times, record_digest
from ..editing.rules import OPTIONS
from ..editing.storage import RowTexts
from ..errors import InvalidValue
from ..reports.dag import DagReport
from ..sources.table import label_of
from .effects import Effects
from .param_fields import UnmetParam, conf_from_fields, fields_of
from .proposal import UNSEEN_COLUMNS, Proposal, Undo, answer_to, restored, to_restore
from .requests import Answer, EditRequest, JsonRequest, Person, json_request
from .rule_form import columns_of, form_of, in_words


def filled_form(dag_id: str, rule_id: int) -> JsonRequest:
    """It has the rule's conf, so it is only for someone who may edit that."""
    dag = DagReport.load(dag_id)
    source = rules_source(dag)
    [record] = own_with_ids(dag, dag.tables.records_with_ids(source) or (), [rule_id], "rule")
    params, conf = fields_of(dag, record.get("conf"))
    fields = {"form": form_of(record, source), "label": record.get("label"), "params": params, "conf": conf}
    return json_request(fields | {"opened_as": record_digest(record)})


def edit_rule(words: Effects, request: EditRequest, person: Person) -> Answer:
    if request.rule is None and request.action != "rule_add":
        raise InvalidValue("No rule is named. Give its id.")
    if request.action in ("rule_add", "rule_change"):
        return _save(words, request, person)
    own, is_on = (words.dag.dag_id, words.zone, request.rule), request.action == "rule_on"

    def describe(effect: RunEffect) -> tuple[str, Undo]:
        [row] = effect.old_rows.values()
        if request.action == "rule_remove":
            back = {"action": "rule_add", "restored": to_restore(row, *UNSEEN_COLUMNS), **_as_it_was(row)}
            return f"Delete {_title(words, request.rule, row)}", back
        back = {"action": "rule_off" if is_on else "rule_on", "rule": request.rule}
        return f"Switch rule {request.rule} {'on' if is_on else 'off'}", back

    edit = RemoveRule(*own) if request.action == "rule_remove" else SwitchRule(*own, enabled=is_on)
    return answer_to(Proposal(edit, describe), words, request, person)


def _save(words: Effects, request: EditRequest, person: Person) -> Answer:
    dag, rule_id = words.dag, request.rule if request.action == "rule_change" else None
    source = rules_source(dag)
    columns = columns_of(request.form, source) | {"label": request.label}
    source.rule_of(columns)
    # A rule's runs are shown by its own clock.
    zone = parse_zone(columns["timezone"]) if columns["timezone"] else dag.zone
    words, sentence = replace(words, zone=zone, only_times=True), in_words(columns, source)
    try:
        columns["conf"] = conf_from_fields(dag, request.params, request.conf)
    except UnmetParam as error:
        if request.confirms:
            raise
        return Answer(sentence, words.of_times(next_times(dag.dag_id, columns)), None, error=str(error))

    def describe(effect: RunEffect) -> tuple[str, Undo]:
        if rule_id is None:
            back = {"action": "rule_remove", "rule": next(iter(effect.new_ids), None)}
            return f"Add a rule{f' ({request.label})' * bool(request.label)}: {sentence}", back
        [row] = effect.old_rows.values()
        was = in_words(row, source) or row["cron"]
        change = sentence if was == sentence else f"{sentence}. It was: {was}"
        summary = f"Change {row_title('rule', rule_id, label_of(row))}: {change}"
        return summary, {"action": "rule_change", "rule": rule_id, **_as_it_was(row)}

    kept = restored(request, *UNSEEN_COLUMNS) if rule_id is None else {}
    edit = SaveRule(dag.dag_id, zone, rule_id, columns, request.opened_as, kept)
    return answer_to(Proposal(edit, describe), words, request, person)


def _title(words: Effects, rule_id: int | None, row: RowTexts) -> str:
    sentence = in_words(row, rules_source(words.dag)) or row["cron"]
    return f"{row_title('rule', rule_id, label_of(row))}: {sentence}"


def _as_it_was(row: RowTexts) -> Undo:
    form = {name: row.get(name) or "" for name in ("cron", *OPTIONS)}
    return {"form": form | {"repeat": "cron"}, "label": row["label"], "conf": row["conf"]}
