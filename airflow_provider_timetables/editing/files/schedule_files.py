"""The YAML files that `apply` takes and `export` writes. Their JSON Schema says which fields a row has."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import yaml
from yaml import Node, SequenceNode

from ...errors import InvalidValue
from ..editable import EditableTable, TableRow
from ..inputs import READERS, Problems, Value
from ..named_rows import TablesByKind
from . import yaml_nodes as nodes
from .any_format import read_bytes
from .yaml_nodes import AtLine

OF_A_DAG = ("rules", "times", "events", "blackouts")


class FileRows(NamedTuple):
    owners: dict[str, set[str | None]]
    rows: dict[str, list[TableRow]]


def json_schema() -> str:
    return (files(__package__) / "schedule.schema.json").read_text(encoding="utf-8")


@cache
def _fields(kind: str) -> tuple[list[str], list[str]]:
    """All of them, and the required ones."""
    row = json.loads(json_schema())["$defs"][kind]["items"]
    return list(row["properties"]), row["required"]


def read_files(paths: Sequence[str], tables: TablesByKind) -> FileRows:
    """Several files may each have some rows of one DAG."""
    wanted, places, refusals = FileRows(defaultdict(set), defaultdict(list)), dict[object, str](), []
    for path in paths:
        try:
            _File(*read_bytes(path), tables, wanted, places).read()
        except InvalidValue as error:
            refusals.append(str(error))
    if refusals:
        raise InvalidValue("\n".join(refusals))
    return wanted


class _File:
    def __init__(
        self, name: str, content: bytes, tables: TablesByKind, wanted: FileRows, places: dict[object, str]
    ) -> None:
        self._name, self._documents = name, nodes.documents(content, name)
        self._tables, self._wanted, self._places, self._problems = tables, wanted, places, Problems(name)

    def read(self) -> None:
        if all(map(nodes.is_null, self._documents)):
            raise InvalidValue(
                f"{self._name} is empty. Write one with `export --format yaml`, or leave it out."
            )
        for document in self._documents:
            with self._noting(document):
                for key, node in self._known(
                    document, "The file", ("dags", "calendars", "blackouts")
                ).items():
                    if key == "blackouts":
                        self._rows(key, "", node)
                        continue
                    for owner, (at, own) in nodes.entries(node, repr(key)).items():
                        with self._noting(at):
                            (self._dag if key == "dags" else self._calendar)(owner, own)
        self._problems.raise_any()

    def _dag(self, dag_id: str, node: Node) -> None:
        self._tables["rules"].read_owner(dag_id or " ")
        given = self._known(node, f"The DAG {dag_id!r}", OF_A_DAG)
        for kind in OF_A_DAG:
            self._rows(kind, dag_id, given.get(kind))

    def _calendar(self, name: str, node: Node) -> None:
        is_list = isinstance(node, SequenceNode)
        given = {"holidays": node} if is_list else self._known(node, f"The calendar {name!r}", ("holidays",))
        self._rows("holidays", name, given.get("holidays"))

    def _rows(self, kind: str, owner: str, node: Node | None) -> None:
        table = self._tables[kind]
        self._wanted.owners[kind].add(owner or None)
        for item in nodes.items(node, repr(kind)) if node else ():
            try:
                fields = self._row(kind, table, owner, item)
                row = table.whole_row(owner, fields)
            except (InvalidValue, RecursionError) as error:
                self._note(item, error)
            else:
                self._wanted.rows[kind].append(row)

    def _row(self, kind: str, table: EditableTable, owner: str, node: Node) -> dict[str, str]:
        known, required = _fields(kind)
        fields = {
            name: _field(name, value)
            for name, value in self._known(node, f"Each {table.noun}", known).items()
        }
        for name in required:
            if not fields.get(name, "").strip():
                raise InvalidValue(f"The {table.noun} has no {name}. Give it one.")
        place, line = (kind, table.identity(owner), READERS["name"](fields["name"])), nodes.line_of(node)
        if place in self._places:
            raise InvalidValue(
                f"The name {fields['name']!r} is taken in {self._places[place]}. Choose another."
            )
        self._places[place] = f"{self._name}, line {line}"
        return fields

    def _known(self, node: Node, what: str, keys: Sequence[str]) -> dict[str, Node]:
        found = nodes.entries(node, what)
        for key in found.keys() - keys:
            comma = " Put quotation marks around a value that has a comma." * nodes.is_null(found[key][1])
            raise AtLine(found[key][0], f"{key[:40]!r} is not known here. Use {', '.join(keys)}.{comma}")
        return {key: value for key, (_, value) in found.items()}

    @contextmanager
    def _noting(self, node: Node) -> Iterator[None]:
        try:
            yield
        except (InvalidValue, RecursionError) as error:
            self._note(node, error)

    def _note(self, node: Node, error: Exception) -> None:
        message = str(error) if isinstance(error, InvalidValue) else "It contains itself. Remove the alias."
        self._problems.add(error.line if isinstance(error, AtLine) else nodes.line_of(node), message)


def _field(name: str, node: Node) -> str:
    if name == "conf":
        return nodes.as_json(node)
    if name == "days" and isinstance(node, SequenceNode):
        return ",".join(nodes.text(day, "A day") for day in node.value)
    return nodes.text(node, repr(name))


class _Row(dict[str, object]):
    pass


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """One line for each row, so that a change shows as one line in git."""


_Dumper.add_representer(
    _Row, lambda dumper, row: dumper.represent_mapping("tag:yaml.org,2002:map", row.items(), flow_style=True)
)


def as_yaml(
    tables: TablesByKind, rows: Mapping[str, Sequence[TableRow]], dag_id: str | None, calendar: str | None
) -> str:
    """A DAG or a calendar that was asked for is there even if it has no rows."""
    dags: dict[str, dict[str, list[_Row]]] = {dag_id: {}} if dag_id else {}
    calendars: dict[str, dict[str, list[_Row]]] = {}
    shared: dict[str, list[_Row]] = {}
    for kind, found in rows.items():
        for row in sorted(found, key=lambda one: (one.owner or "", str(one.details["name"]))):
            owners = calendars if kind == "holidays" else dags
            own = owners.setdefault(row.owner or "", {}) if row.owner or kind == "holidays" else shared
            own.setdefault(kind, []).append(_as_written(kind, tables[kind], row.details))
    parts = {"dags": dags, "calendars": calendars or ({calendar: {}} if calendar else {}), **shared}
    document = {
        key: dict(sorted(part.items())) if isinstance(part, dict) else part
        for key, part in parts.items()
        if part
    }
    return yaml.dump(
        document or {"dags": {}}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30
    )


def _as_written(kind: str, table: EditableTable, values: Mapping[str, Value]) -> _Row:
    row = _Row(
        (name, values[name]) for name in _fields(kind)[0] if values.get(name) != table.defaults.get(name)
    )
    # What cannot be read stays as it is, for `apply` to point out.
    with suppress(ValueError):
        row.update({"conf": json.loads(str(row["conf"]))} if "conf" in row else {})
    return row
