"""YAML as it is written: each value with its line, and none turned into a number or a date unasked."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from ...core.rules.conf import MOST_CONF_BYTES
from ...errors import InvalidValue

_UNQUOTED, _OTHER = "unquoted", "other"
_TAGS = frozenset({_UNQUOTED, _OTHER, "tag:yaml.org,2002:str"})
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_FLAGS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
# YAML takes all of these for numbers too, so an export puts such text in quotation marks.
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,999})(?P<fraction>\.\d+(?:[eE][-+]\d+)?)?", re.A)


class _Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    def resolve(self, kind: type[Node], value: object, implicit: tuple[bool, bool]) -> str:
        return _UNQUOTED if kind is ScalarNode and implicit[0] else _OTHER


class AtLine(InvalidValue):
    def __init__(self, node: Node, message: str) -> None:
        super().__init__(message)
        self.line = line_of(node)


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def documents(content: bytes, name: str) -> list[Node]:
    try:
        return list(yaml.compose_all(content, _Loader))
    except yaml.MarkedYAMLError as error:
        # Its own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidValue(
            f"{name}, line {line}: This is not valid YAML ({error.problem}). Check the indentation, and put "
            'quotation marks around a value that starts with * or @ or has a ": " in it.'
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise InvalidValue(f"{name} is not text in UTF-8. Save it as that.") from None


def is_null(node: Node) -> bool:
    return node.tag == _UNQUOTED and node.value in _NULLS


def entries(node: Node, what: str) -> dict[str, tuple[Node, Node]]:
    """A mapping's keys and values, with those that `<<` brings in."""
    if not isinstance(node, MappingNode):
        if is_null(node):
            return {}
        raise AtLine(node, f"{what} must have keys and values, as in `key: value`.")
    own, merged = {}, dict[str, tuple[Node, Node]]()
    for pair in node.value:
        if (key := text(pair[0], "A key")) == "<<":
            for other in pair[1].value if isinstance(pair[1], SequenceNode) else [pair[1]]:
                merged = entries(other, "What << brings in") | merged
        elif key in own:
            raise AtLine(pair[0], f"{key[:80]!r} is there twice. Keep one, or join the two.")
        else:
            own[key] = pair
    return merged | own if merged else own


def items(node: Node, what: str) -> list[Node]:
    if not (isinstance(node, SequenceNode) or is_null(node)):
        raise AtLine(node, f"{what} must be a list. Start each item with `- `.")
    return [] if is_null(node) else list(node.value)


def text(node: Node, what: str) -> str:
    if not isinstance(node, ScalarNode):
        raise AtLine(node, f"{what} must be one value. Put quotation marks around it.")
    if node.tag not in _TAGS:
        raise AtLine(node, f"The tag {node.tag[:40]!r} is not supported. Write the value itself.")
    return "" if is_null(node) else str(node.value)


def as_json(node: Node) -> str:
    """Only what JSON would take for a number or a flag is one. So 06:30, NO and 007 stay text."""
    return json.dumps(_value(node, iter(range(MOST_CONF_BYTES))), ensure_ascii=False)


def _value(node: Node, budget: Iterator[int]) -> object:
    # Aliases can multiply a few lines without end.
    if next(budget, None) is None:
        raise AtLine(node, f"The conf has more than {MOST_CONF_BYTES:,} values. Name a file in it instead.")
    if isinstance(node, MappingNode):
        return {key: _value(value, budget) for key, (_, value) in entries(node, "The conf").items()}
    if isinstance(node, SequenceNode):
        return [_value(one, budget) for one in node.value]
    if node.tag != _UNQUOTED:
        return text(node, "A value")
    if not (number := _NUMBER.fullmatch(written := node.value)):
        return None if written in _NULLS else _FLAGS.get(written, written)
    if re.fullmatch(r"\.\d+0", number["fraction"] or ""):
        raise AtLine(
            node, "A number in the conf would lose its last 0. Put quotation marks around it, or drop the 0."
        )
    return float(written) if number["fraction"] else int(written)
