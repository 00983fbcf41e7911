"""What sources that read a table, view or query have in common."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import ClassVar, TypeVar
from uuid import UUID

from msgspec.structs import replace

from ..core.frozen import Rows
from ..core.rules.conf import UNUSABLE_CONF, RowDetail, parse_conf
from ..core.time.stamps import as_text, is_unset
from ..errors import InvalidValue, SourceError
from .columns import SWITCHES
from .source import RawRow, Source, source_options

MAX_ROWS = 1_000_000

# As many as Airflow keeps of a run's note.
LABEL_CHARACTERS = 1000
QUERY_NAME = "a query"
"""What stands for a table's name, also in the status table, where `sql=` gives the rows."""

Self = TypeVar("Self", bound="TableSource")


class TableSource(Source):
    required: ClassVar[Sequence[str]]
    optional: ClassVar[Sequence[str]] = ("dag_id", "enabled", "disabled")
    headings: ClassVar[Mapping[str, str]] = SWITCHES
    """The other names under which an optional column is found, as `import` finds it in a file."""
    details: ClassVar[Sequence[str]] = ()
    """The columns that a run takes from its row, if rows make runs."""
    read_wherever_set: ClassVar[str] = ""
    """A column that has its row read whatever the row's time."""
    most_rows: ClassVar[int] = MAX_ROWS
    most_shared_rows: ClassVar[int] = 200_000
    """Up to this size one parse reads the rows of all DAGs, so that the others need no connection."""
    unowned_rows_apply: ClassVar[bool] = False
    """Whether a row whose dag_id is NULL counts for every DAG."""

    conn_id: str
    table: str
    columns: dict[str, str]
    """The table's own names for standard columns."""
    where: dict[str, object]
    sql: str | None = None

    @classmethod
    def define(
        cls: type[Self],
        conn_id: str,
        table: str,
        *,
        columns: Mapping[str, str],
        where: Mapping[str, object] | None,
        sql: str | None,
        options: Mapping[str, object],
    ) -> Self:
        if isinstance(conn_id, str) and "://" in conn_id:
            raise InvalidValue("conn_id is a URI. Store it as an Airflow Connection and give that one's id.")
        named = {"conn_id": conn_id, "table": table, **({} if sql is None else {"sql": sql})}
        for name, value in [*named.items(), *(("column", column) for column in columns.values())]:
            if not isinstance(value, str) or not value.strip(" ."):
                shown = value if isinstance(value, str | None) else f"<{type(value).__name__}>"
                raise InvalidValue(f"{name}={shown!r} is not valid. Give it as text that is not empty.")
        return cls(conn_id, table, dict(columns), _where(where), sql, **source_options(options))

    @property
    def name(self) -> str:
        return QUERY_NAME if self.sql else self.table

    @property
    def label(self) -> str:
        return f"{'the query' if self.sql else f'table {self.table!r}'} of Connection {self.conn_id!r}"

    def condense(self, records: Iterable[RawRow]) -> Rows:
        """One DAG's records in their stored form."""
        raise NotImplementedError

    def time_columns(self) -> Sequence[str]:
        """The columns of which one lies in a window if the row does. Without any, every row is read."""
        return ()

    def filter_columns(self) -> Sequence[str]:
        """Optional columns without which it could not tell its own rows."""
        return ()


def label_of(record: RawRow) -> str | None:
    # SQLite and MySQL can hold a NUL, which a metadata database on Postgres would refuse.
    return None if is_unset(record.get("label")) else as_text(record["label"]).replace("\0", "") or None


def detail_of(record: RawRow) -> RowDetail:
    row_id, label = record.get("id"), label_of(record)
    is_number = type(row_id) is int and abs(row_id) < 2**63
    row = RowDetail(
        row_id if is_number or row_id is None else as_text(row_id)[:200],
        label and label[:LABEL_CHARACTERS],
        name=None if is_unset(record.get("name")) else as_text(record["name"]).replace("\0", "")[:250],
    )
    try:
        return replace(row, conf=parse_conf(record.get("conf")))
    except InvalidValue as error:
        return replace(row, conf=UNUSABLE_CONF, problem=str(error))


def too_many_rows(most: int) -> SourceError:
    return SourceError(
        f"it has more than {most:,} rows for one timetable. "
        "Delete old rows, or narrow them with where= or sql=."
    )


def check_size(rows: int) -> None:
    if rows > MAX_ROWS:
        raise too_many_rows(MAX_ROWS)


def _where(where: Mapping[str, object] | None) -> dict[str, object]:
    if where is None:
        return {}
    if not isinstance(where, Mapping) or not all(isinstance(name, str) for name in where):
        raise InvalidValue(
            f"where={where!r} is not valid. Map columns to values, as in {{'region': 'EU'}}, or use sql=."
        )
    return {name: _condition(name, where[name]) for name in sorted(where)}


def _condition(name: str, value: object) -> object:
    if isinstance(value, list | tuple | set | frozenset) and value:
        return sorted((_scalar(name, one) for one in value), key=repr)
    return _scalar(name, value)


def _scalar(name: str, value: object) -> object:
    if isinstance(value, date | time | Decimal | UUID):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InvalidValue(
        f"where[{name!r}]={value!r} is not valid. Give text, a number, a date, None, or a list of such."
    )
