"""JSON files: a list of objects or of dates, or dates mapped to names, at any depth."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from ...errors import InvalidValue
from ..editable import EditableTable
from ..inputs import check_count
from .grids import Grid, Header, find_header
from .options import FileOptions

_START = re.compile(r'\s*(?:\[\s*[\[\]{"]|\{\s*["}])')
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MOST_KEYS = 200


def is_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json(text: str, table: EditableTable, options: FileOptions) -> Grid:
    try:
        objects = list(_objects(json.loads(text), {}, table.when_column))
    except (ValueError, RecursionError) as error:
        raise InvalidValue(f"This is not valid JSON ({error}). Correct it, or save it as CSV.") from None
    check_count(len(objects))
    headings = list(dict.fromkeys(key for one in objects for key in one))
    if not 0 < len(headings) <= _MOST_KEYS:
        raise InvalidValue(
            f'The JSON holds no rows. Write them as [{{"{table.when_column}": "{table.when_example}"}}].'
        )
    find_header([Header(1, headings)], table, options)
    rows = [(at, [_text(one.get(key)) for key in headings]) for at, one in enumerate(objects, 1)]
    return Grid(headings, rows, str)


def _objects(value: object, around: dict[str, object], when: str) -> Iterator[dict[str, object]]:
    """Each also gets the plain values around its list, and the keys that lead to it as "group"."""
    if isinstance(value, list):
        yield from (around | (one if isinstance(one, dict) else {when: one}) for one in value)
    elif isinstance(value, dict) and value and all(map(_DATE.match, value)):
        yield from (
            around | (one if isinstance(one, dict) else {"label": one}) | {when: key}
            for key, one in value.items()
        )
    elif isinstance(value, dict):
        around = around | {key: one for key, one in value.items() if not isinstance(one, list | dict)}
        for key, one in value.items():
            path = f"{around['group']}.{key}" if "group" in around else key
            yield from _objects(one, around | {"group": path}, when)


def _text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
