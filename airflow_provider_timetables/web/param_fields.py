"""A form has a field for each of the DAG's params, and one of JSON for the rest of a conf."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from ..core.rules.conf import KEY_FIELD, MOST_KEY_CHARACTERS, Conf, key_value, parse_conf, unmet_params
from ..errors import InvalidValue
from ..reports.dag import DagReport

_JSON_FIELD = "The text of the params"


class UnmetParam(InvalidValue):
    """A param that is missing, or that its `Param` refuses."""


class ParamField(NamedTuple):
    name: str
    hint: str
    choices: list[str]
    takes_text: bool
    """If not, it holds JSON, and only what is no JSON counts as text."""

    def value_of(self, text: str) -> object:
        with suppress(ValueError, RecursionError):
            return text if self.takes_text else json.loads(text)
        return text


def param_fields(dag: DagReport) -> list[ParamField]:
    """The one that names the series comes first."""
    params, texts = getattr(dag.stored.dag, "params", ()), dag.stored.snapshot.params
    fields = []
    for name in dict.fromkeys(filter(None, [dag.key, *params, *(one for one in texts if one != KEY_FIELD)])):
        schema, param = (
            json.loads(texts.get(name, "{}")),
            dag.stored.dag.params.get_param(name) if name in params else None,
        )
        kinds = schema.get("type") or []
        kinds = kinds if isinstance(kinds, list) else [kinds]
        choices = schema.get("enum") or ([True, False] if "boolean" in kinds else [])
        samples = choices or [param.value if param else ""]
        takes_text = "string" in kinds if kinds else all(isinstance(one, str) for one in samples)
        hint = (param and param.description) or ("required" if name == dag.key else " or ".join(kinds))
        fields.append(ParamField(name, hint, [_text_of(one) for one in choices], takes_text))
    return fields


def conf_from_fields(dag: DagReport, texts: Mapping[str, str], rest: str) -> Conf:
    conf = json.loads(parse_conf(rest, _JSON_FIELD) or "{}")
    fields = {one.name: one for one in param_fields(dag)}
    for name, text in texts.items():
        if text and name != KEY_FIELD:
            conf[name] = fields.get(name, ParamField(name, "", [], takes_text=False)).value_of(text)
    found = parse_conf(conf, _JSON_FIELD)
    if dag.key and key_value(found, dag.key) is None:
        raise UnmetParam(f"Fill in {dag.key}, with text of up to {MOST_KEY_CHARACTERS} characters.")
    for name, demand in unmet_params(found, dag.stored.snapshot.params):
        raise UnmetParam(
            f"The param {name!r} does not meet the DAG's Param, which asks for {demand}. Correct it."
        )
    return found


def fields_of(dag: DagReport, stored: object) -> tuple[dict[str, str], str]:
    """The reverse. A value that its field would not give back unchanged stays in the JSON."""
    try:
        conf = json.loads(parse_conf(stored) or "{}")
    except InvalidValue:
        return {}, str(stored)
    texts = {}
    for field in param_fields(dag):
        text = _text_of(conf[field.name]) if field.name in conf else ""
        fits = text and text.isprintable() and text in (field.choices or [text])
        if fits and json.dumps(field.value_of(text)) == json.dumps(conf[field.name]):
            texts[field.name] = text
            del conf[field.name]
    return texts, json.dumps(conf, ensure_ascii=False) if conf else ""


def _text_of(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
