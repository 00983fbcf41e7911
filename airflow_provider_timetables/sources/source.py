"""What every source has in common."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypedDict

from .. import settings
from ..core.time.english import counted
from ..core.time.instants import SECOND
from ..errors import InvalidValue, SourceError

Rows = dict[str, Any]
"""What a source gave for one DAG, as JSON. The same content always gives the same bytes."""


class SourceOptions(TypedDict, total=False):
    dag_id: str | None
    cache_ttl: Any
    max_stale: Any
    timeout: Any
    watch: bool | None


class Fetched(NamedTuple):
    by_dag: dict[str, Rows]
    others: Rows | None
    """The rows of every DAG that is not in `by_dag`, or None if this reading does not speak for them."""

    def rows_for(self, dag_id: str | None) -> Rows | None:
        return self.by_dag.get(dag_id or "", self.others)


class Access:
    """An open way to a source. `Database` is the one for tables."""

    place = ""
    """Where the rows come from. Rows from one place never stand in for those of another."""
    connected = True
    free_to_poll = False
    """Whether asking often costs nothing, so that it is watched by default."""

    def close(self) -> None:
        pass


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def source_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Checks a source's options and fills in the site's defaults. Durations become seconds."""
    if unknown := sorted(options.keys() - SourceOptions.__annotations__.keys()):
        valid = ", ".join(SourceOptions.__annotations__)
        raise InvalidValue(f"{unknown[0]}= is not an option of a source. Choose from {valid}.")
    dag_id, watch = options.get("dag_id"), options.get("watch")
    if dag_id is not None and not (isinstance(dag_id, str) and dag_id):
        raise InvalidValue(f"dag_id={dag_id!r} is not a DAG's id. Give one, or leave it out for this DAG's.")
    if watch is not None and not isinstance(watch, bool):
        raise InvalidValue(f"watch={watch!r} is not valid. Give True or False.")
    names = ("cache_ttl", "max_stale", "timeout")
    durations = {name: settings.duration(name, options.get(name)) / SECOND for name in names}
    if not durations["timeout"]:
        raise InvalidValue("timeout=0 leaves no time to read anything. Give a number of seconds above 0.")
    return {"dag_id": dag_id, "watch": watch, **durations}


@dataclass(frozen=True)
class Source(ABC):
    kind: ClassVar[str]

    what: Mapping[str, Any]
    """What is read, as JSON. Sources that agree in this share their cached rows."""
    dag_id: str | None = field(kw_only=True)
    """Whose rows count, where that is not the DAG that uses the source."""
    watch: bool | None = field(kw_only=True)
    cache_ttl: float = field(kw_only=True)
    max_stale: float = field(kw_only=True)
    timeout: float = field(kw_only=True)

    @cached_property
    def identity(self) -> str:
        return digest([self.kind, self.what])

    @cached_property
    def key(self) -> str:
        """Its name inside a serialized timetable."""
        return digest([self.identity, self.dag_id])[:12]

    @property
    @abstractmethod
    def label(self) -> str:
        """Its name in a message."""

    @abstractmethod
    def fetch(self, access: Any, dag_id: str | None) -> Fetched:
        """Reads this DAG's rows, and those of other DAGs where that costs little more."""

    def open(self, team: str | None = None) -> Any:
        return Access()

    def note(self, rows: Rows) -> str | None:
        """What the timetable's description should say about these rows."""
        unreadable = rows.get("unreadable")
        return f"{counted(unreadable, 'unreadable row')} left out" if unreadable else None

    def failure(self, error: SourceError) -> SourceError:
        """The same error, saying which source it is about."""
        return type(error)(f"Cannot read {self.label}: {error}")

    def to_json(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in SourceOptions.__annotations__}
        return {"kind": self.kind, "what": self.what, **options}
