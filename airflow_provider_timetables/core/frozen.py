"""The bases of the values that never change."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import TypeVar

import msgspec
from typing_extensions import dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Frozen(msgspec.Struct, frozen=True, omit_defaults=True):
    """Stored with a DAG or in the cache. Field names, tags and defaults are part of the format."""


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(msgspec.field,))
class Plain(msgspec.Struct, frozen=True, eq=False):
    """Not stored, and equal only to itself. Dataclasses take ten times as long to define, in every parse."""


class Rows(Frozen, kw_only=True, tag_field="kind"):
    """What a source gave for one DAG. The same content always gives the same value."""

    unreadable: int = 0

    def plus(self: SomeRows, shared: SomeRows) -> SomeRows:
        """With the rows that count for every DAG, where a table can have such rows."""
        return self


SomeRows = TypeVar("SomeRows", bound=Rows)
SourceRows = Mapping[str, Rows]
"""By source key. A source's rows are absent only in a task's parse, which reads nothing."""


def rows_of(rows: SourceRows, key: str | None, kind: type[SomeRows]) -> SomeRows | None:
    found = rows.get(key or "")
    return found if isinstance(found, kind) else None


def digest(value: object) -> str:
    """A short name that equal values share, in every process and every release."""
    return hashlib.blake2b(msgspec.json.encode(value, order="deterministic"), digest_size=12).hexdigest()
