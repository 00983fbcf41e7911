"""A row's `conf`, which becomes its run's. Its values never appear in a message."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

from ...errors import InvalidValue
from ..frozen import Frozen, digest
from ..time.stamps import is_unset

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

Conf = str
"""A JSON object in the one spelling that equal objects share."""

SeriesId = str
"""What the confs of a series have in common: all, or with `key` only that field. It is itself a `Conf`."""

NO_CONF: Conf = ""
UNKNOWN_CONF: Conf = "?"
"""The row has one, which was not kept because the row is far from the present."""
UNUSABLE_CONF: Conf = "!"
EMPTY_CONFS = ("", "{}", "null")
"""The usual spellings of no conf, which a database can tell without reading JSON."""
KEY_FIELD = ""
"""Among the schemas of a DAG's params, this stands for the name of the field that `key` asks for."""
MOST_KEY_CHARACTERS = 200
MOST_CONF_BYTES = 65_536
SERIES_KEY_LENGTH = 12
FIRST_UNWRITTEN_ID = 2**63 - 2**20
"""For the rows of an edit's preview. They count as the newest, and no table's ids get this far."""
# Airflow's serializers refuse these keys at any depth, or take their object for one of their own.
_RESERVED_KEYS = re.compile(r'[{,]"(__(?:classname|version|data|id|cache)__|__(?:type|var|source))":')

# Databases respell 1.0 as 1, and the same conf must stay the same.
_DECODER = json.JSONDecoder(parse_float=lambda digits: int(n) if (n := float(digits)).is_integer() else n)
_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False, ensure_ascii=False)


class RowDetail(Frozen, array_like=True):
    """What a run takes from a row, besides its time."""

    id: int | str | None = None
    label: str | None = None
    conf: Conf = NO_CONF
    problem: str | None = None
    """Why its `conf` cannot be used."""
    name: str | None = None
    """Of a rule or a time: tells which one it is after a reload that changes all else."""


def row_title(noun: str, row_id: object, label: str | None) -> str:
    if isinstance(row_id, int) and row_id >= FIRST_UNWRITTEN_ID:
        name = f"the new {noun}"
    else:
        name = f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}" if row_id is None else f"{noun} {row_id}"
    return f"{name} ({label})" if label else name


def id_order(row_id: object) -> tuple[int, str]:
    """Sorts rows as they were inserted, where their ids count up."""
    return len(str(row_id)), str(row_id)


def series_key(conf: Conf) -> str:
    """The name under which the runs with that conf are on record."""
    return digest(conf)[:SERIES_KEY_LENGTH]


@lru_cache(maxsize=1 << 16)
def key_value(conf: Conf, key: str) -> str | None:
    """As text, so that 7 and "7" are one customer. None unless it is short text or a whole number."""
    found = json.loads(conf).get(key) if conf.startswith("{") else None
    text = str(found).strip() if type(found) in (str, int) else ""
    return text if 0 < len(text) <= MOST_KEY_CHARACTERS else None


@lru_cache(maxsize=1 << 16)
def series_of_value(key: str, value: str) -> SeriesId:
    return _ENCODER.encode({key: value})


def series_id(conf: Conf, key: str) -> SeriesId:
    """A conf without that field is a series by itself."""
    return conf if (value := key_value(conf, key)) is None else series_of_value(key, value)


def parse_conf(value: object, name: str = "The conf") -> Conf:
    """Takes JSON text, or what a driver has made of it."""
    if is_unset(value):
        return NO_CONF
    try:
        text = value if isinstance(value, str | bytes) else json.dumps(value)
        found = _DECODER.decode(text.decode("utf-8-sig") if isinstance(text, bytes) else text)
        conf = _ENCODER.encode(found)
        size = len(conf.encode())
    except UnicodeError:
        raise InvalidValue(f"{name} holds half of a Unicode character. Correct it.") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else "it holds a value that JSON has not"
        raise InvalidValue(f'{name} is not JSON ({cause}). Write it as {{"region": "EU"}}.') from None
    if not isinstance(found, dict | None):
        raise InvalidValue(f'{name} is not a JSON object. Write it as {{"region": "EU"}}.')
    if size > MOST_CONF_BYTES:
        raise InvalidValue(
            f"{name} has {size:,} bytes, and the limit is {MOST_CONF_BYTES:,}. Name a file in it instead."
        )
    if "\\u0000" in conf.replace("\\\\", ""):
        raise InvalidValue(f"{name} holds a NUL character, which Airflow cannot store. Remove it.")
    # In this spelling a quote inside a text has a backslash before it, so only a key can match.
    if reserved := _RESERVED_KEYS.search(conf):
        raise InvalidValue(f"{name} has the key {reserved[1]!r}, which Airflow keeps for itself. Rename it.")
    return conf if found else NO_CONF


def conf_of_run(value: object) -> Conf:
    """A person may have given it anything."""
    try:
        return parse_conf(value) if value else NO_CONF
    except InvalidValue:
        return UNUSABLE_CONF


def params_problem(conf: Conf, schemas: Mapping[str, str]) -> str | None:
    """Why the DAG's `Param`s refuse this conf, if they do. `schemas` holds JSON text by the param's name."""
    if not schemas or conf in (UNKNOWN_CONF, UNUSABLE_CONF):
        return None
    if (key := schemas.get(KEY_FIELD)) and key_value(conf, key) is None:
        return (
            f"The conf has no {key!r}, by which the timetable's key= tells its series apart. "
            f"Give it as a whole number, or as text of up to {MOST_KEY_CHARACTERS} characters."
        )
    for name, demand in unmet_params(conf, schemas):
        return (
            f"The conf's {name!r} does not meet the DAG's Param, which asks for {demand}. Correct the conf."
        )
    return None


def conf_problem(row: RowDetail, schemas: Mapping[str, str]) -> str | None:
    return row.problem or params_problem(row.conf, schemas)


def unmet_params(conf: Conf, schemas: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each one's name, and what its `Param` asks for."""
    for name, value in json.loads(conf or "{}").items():
        if name != KEY_FIELD and name in schemas:
            for error in islice(_validator(schemas[name]).iter_errors(value), 1):
                yield name, f"{error.validator} {str(error.validator_value)[:200]}"


@lru_cache(maxsize=256)
def _validator(schema: str) -> Validator:
    from jsonschema import FormatChecker, validators

    return validators.validator_for(parsed := json.loads(schema))(parsed, format_checker=FormatChecker())


def differ(old: object, new: object) -> bool:
    """For values in JSON, where 1 is not true."""
    return json.dumps(old, sort_keys=True) != json.dumps(new, sort_keys=True)


def differing_keys(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    """All that may be shown of a change to a conf."""
    return sorted(
        key for key in {*old, *new} if key not in old or key not in new or differ(old[key], new[key])
    )
