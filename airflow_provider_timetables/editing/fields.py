"""Single values of a row, checked and in the one form in which they are compared."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from ..core.time.stamps import is_unset
from ..core.time.values import parse_flag
from ..errors import InvalidValue

_DAG_ID = re.compile(r"[\w.-]{1,250}")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# What TEXT holds on MySQL. The same limit everywhere lets an export go into any database.
_LABEL_BYTES = 65_535


def read_dag_id(text: str) -> str:
    if not text:
        raise InvalidValue("No DAG is named. Fill in a dag_id column, or pass --dag-id.")
    if not _DAG_ID.fullmatch(text):
        raise InvalidValue(
            f"{text[:80]!r} is not a DAG's id. Use up to 250 letters, digits, '_', '-' and '.'."
        )
    return text


def read_text(name: str, text: str, most_bytes: int) -> str | None:
    if _UNSTORABLE.search(text) or len(text.encode()) > most_bytes:
        raise InvalidValue(
            f"The {name} {text[:40]!r} cannot be stored. Use plain text of at most {most_bytes:,} bytes."
        )
    return text or None


def normal_json(text: str) -> str | None:
    """The same text for the same value, however a database has spaced, ordered or respelled it."""
    value = json.loads(text, parse_float=lambda digits: int(n) if (n := float(digits)).is_integer() else n)
    return None if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True, allow_nan=False)


def _conf(text: str) -> str | None:
    try:
        return None if is_unset(text) else normal_json(text)
    except (ValueError, RecursionError) as error:
        # The value stays out of the message, since a conf may hold a secret.
        raise InvalidValue(f'The conf is not JSON ({error}). Write it as {{"region": "EU"}}.') from None


def _enabled(text: str) -> bool:
    if is_unset(text):
        raise InvalidValue("'enabled' is empty, which could mean either. Write true or false.")
    return parse_flag(text)


READERS: Mapping[str, Callable[[str], Any]] = {
    "enabled": _enabled,
    "working": lambda text: not is_unset(text) and parse_flag(text),
    "label": lambda text: read_text("label", text, _LABEL_BYTES),
    "conf": _conf,
}
