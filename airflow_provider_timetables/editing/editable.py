"""What an edit knows of any table: what a row needs, and what makes two of them the same."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone, tzinfo
from functools import cache
from typing import Any, ClassVar, NamedTuple

import sqlalchemy as sa
from sqlalchemy.engine import Engine

from ..core.time.stamps import DateOrder, as_text
from ..errors import InvalidValue
from ..sources.sql.dialects import Dialect
from .inputs import (
    READERS,
    InputRow,
    Problems,
    Value,
    check_count,
    read_dag_id,
    read_stamp,
)
from .known_dags import DagClock

REPLACING = ("replaces", "rule_id")
"""The columns of events that schema 1 does not have."""


class TableRow(NamedTuple):
    owner: str | None
    """The DAG of an event or a rule, or the calendar of a holiday."""
    when: Any
    """An `Instant`, a `Day` or a cron expression. For a row that skips or moves, the later of its times."""
    details: Mapping[str, Value]
    """The other columns. One that is absent keeps its value, or gets the table's default."""
    id: int | None = None

    @property
    def is_replacing(self) -> bool:
        """Whether it skips or moves a run. Its details then hold `run_at` and `REPLACING` too."""
        return "replaces" in self.details


@dataclass(frozen=True)
class EditableTable(ABC):
    """A standard table behind a Connection, and how the user wants values read."""

    noun: ClassVar[str]
    definition: ClassVar[sa.Table]
    owner_column: ClassVar[str] = "dag_id"
    when_column: ClassVar[str]
    when_noun: ClassVar[str] = "date"
    when_example: ClassVar[str] = "2027-04-05"
    has_ids: ClassVar[bool] = False
    """Whether files carry the rows' ids."""
    defaults: ClassVar[Mapping[str, Value]]
    headings: ClassVar[Mapping[str, str]]
    """For each standard column, the headings that a file may give it."""

    conn_id: str
    engine: Engine
    dialect: Dialect
    owner: str | None = None
    """For input that names none."""
    order: DateOrder | None = None
    zone: tzinfo | None = None
    at: int | None = None
    """With `zone`, for input that has no time of day or no zone."""
    _clocks: dict[str, DagClock | None] = field(default_factory=dict)

    def parse(self, inputs: Iterable[InputRow], problems: Problems) -> list[TableRow]:
        """Raises for all the problems together."""
        rows: list[TableRow] = []
        owner_of, readers = cache(self._owner), [(name, READERS[name]) for name in self.defaults]
        for line, fields in inputs:
            try:
                owner, details = owner_of(fields.get(self.owner_column)), {}
                for name, read in readers:
                    if name in fields:
                        details[name] = read(fields[name])
                rows += self._rows(owner, fields, details)
            except InvalidValue as error:
                problems.add(line, str(error))
            check_count(len(rows))
        problems.raise_any()
        return rows

    def whole_row(self, owner: str, fields: Mapping[str, str]) -> TableRow:
        """One that has a name. A column that it does not give has its default."""
        details = {name: READERS[name](text) for name, text in fields.items() if name in self.defaults}
        details = {**self.defaults, **details, "name": READERS["name"](fields["name"])}
        [row] = self._rows(self.read_owner(owner), {self.when_column: "", **fields}, details)
        return row

    def typed(self, times: Iterable[str], fields: Mapping[str, str]) -> list[TableRow]:
        """A row for each time, which may be "now"."""
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        inputs = [
            (None, {self.when_column: now if time.lower() == "now" else time, **fields}) for time in times
        ]
        return self.parse(inputs, Problems())

    def _owner(self, text: str | None) -> str:
        owner = self.read_owner(text or self.owner or "")
        if self.owner and self.identity(owner) != self.identity(self.owner):
            raise InvalidValue(
                f"Its {self.owner_column} is {owner!r}, and the command names {self.owner!r}. "
                "Leave out one of the two."
            )
        return owner

    def _when(self, fields: Mapping[str, str]) -> str:
        if not fields[self.when_column]:
            raise InvalidValue(f"The {self.when_noun} is missing. Fill it in, or delete the row.")
        return fields[self.when_column]

    def is_when(self, text: str) -> bool:
        """Whether a cell could be a row's time, and so is no heading."""
        for order in ("dmy", "mdy"):
            with suppress(InvalidValue):
                return bool(read_stamp(text, order))
        return False

    def check(self, row: TableRow) -> None:  # noqa: B027
        """Raises if its values do not go together."""

    def identity(self, owner: str | None) -> str:
        """The same for all spellings that the scheduler takes as one."""
        return owner or ""

    def read_owner(self, text: str) -> str:
        """Empty for a holiday without a calendar."""
        return read_dag_id(text)

    @abstractmethod
    def _rows(self, owner: str, fields: Mapping[str, str], details: dict[str, Value]) -> list[TableRow]: ...

    @abstractmethod
    def stored_time(self, owner: str, text: str) -> int | str | None:
        """None for a value that the scheduler cannot use either."""

    @abstractmethod
    def written(self, when: Any) -> str: ...

    @abstractmethod
    def shown(self, row: TableRow) -> dict[str, object]:
        """The columns that show people when a row is."""

    def exported(self, text: str) -> str:
        return as_text(text)
