"""What sources that read a table, view or query have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar
from uuid import UUID

from ..core.time.instants import Instant, to_datetime
from ..core.time.stamps import is_unset
from ..core.time.values import parse_flag
from ..errors import InvalidValue, SourceError
from .source import Fetched, Rows, Source, source_options

if TYPE_CHECKING:
    from ..sql.database import Database
    from ..sql.relation import Column, Relation

MAX_ROWS = 1_000_000
# Up to this size one parse reads the rows of all DAGs, so that the others need no connection.
SHARED_ROWS = 200_000
_FLAGS = ("enabled", "working")

Record = dict[str, Any]
"""One row, by the standard names of the columns that it has."""
Window = tuple[Instant, Instant]
Self = TypeVar("Self", bound="TableSource")


class TableSource(Source):
    required: ClassVar[Sequence[str]]
    optional: ClassVar[Sequence[str]] = ("dag_id", "enabled")
    unowned_rows_apply: ClassVar[bool] = False
    """Whether a row whose dag_id is NULL counts for every DAG."""

    @classmethod
    def define(
        cls: type[Self],
        conn_id: str,
        table: str,
        *,
        columns: Mapping[str, str],
        where: Mapping[str, Any] | None,
        sql: str | None,
        options: Mapping[str, Any],
    ) -> Self:
        """`columns` maps standard names to the ones in this table."""
        if isinstance(conn_id, str) and "://" in conn_id:
            raise InvalidValue("conn_id is a URI. Store it as an Airflow Connection and give that one's id.")
        named = {"conn_id": conn_id, "table": table, **({} if sql is None else {"sql": sql})}
        for name, value in [*named.items(), *(("column", column) for column in columns.values())]:
            if not isinstance(value, str) or not value.strip(" ."):
                shown = value if isinstance(value, str | None) else f"<{type(value).__name__}>"
                raise InvalidValue(f"{name}={shown!r} is not valid. Give it as text that is not empty.")
        what = {**named, "columns": dict(columns), "where": _where(where)}
        return cls(what, **source_options(options))

    @property
    def conn_id(self) -> str:
        return self.what["conn_id"]

    @property
    def name(self) -> str:
        return "a query" if "sql" in self.what else self.what["table"]

    @property
    def label(self) -> str:
        name = "the query" if "sql" in self.what else f"table {self.name!r}"
        return f"{name} of Connection {self.conn_id!r}"

    @abstractmethod
    def condense(self, records: Iterable[Record]) -> Rows:
        """One DAG's records in their stored form."""

    def open(self, team: str | None = None) -> Database:
        # Imported late, so that a parse with a warm cache loads no SQL machinery.
        from ..sql.database import Database

        return Database(self.conn_id, self.timeout, team)

    def relation(self, database: Database) -> Relation:
        from ..sql.relation import Relation

        return Relation(database, self.what["table"], self.what.get("sql"), self.what["where"])

    def fetch(self, access: Database, dag_id: str | None) -> Fetched:
        relation = self.relation(access)
        if not self._owner_column(relation):
            return self.fetch_whole(relation, None)
        if dag_id is None:
            raise SourceError(
                "its rows have a dag_id, and it is not known which DAG is asking. "
                "Pass dag_id=, or make the timetable a DAG's schedule."
            )
        if relation.dialect.first_class and relation.count([], SHARED_ROWS + 1) <= SHARED_ROWS:
            return self.select(relation, None)
        return self.fetch_whole(relation, [dag_id])

    def fetch_whole(self, relation: Relation, dag_ids: Collection[str] | None) -> Fetched:
        """Like `select` with no window, but refuses too many rows before it loads them."""
        conditions = self._conditions(relation, dag_ids, None)
        if relation.dialect.first_class and relation.count(conditions, MAX_ROWS + 1) > MAX_ROWS:
            raise too_many_rows()
        return self.select(relation, dag_ids)

    def select(
        self, relation: Relation, dag_ids: Collection[str] | None, window: Window | None = None
    ) -> Fetched:
        """The rows of these DAGs, or of all. With a window, rows outside it may be left out."""
        grouped: dict[str | None, list[Record]] = defaultdict(list)
        for record in self.records(relation, dag_ids, window):
            grouped[record.get("dag_id")].append(record)
        if not self._owner_column(relation):
            return Fetched({}, self.condense(grouped[None]))
        common = grouped[None] if self.unowned_rows_apply else []
        wanted = [owner for owner in grouped if owner] if dag_ids is None else dag_ids
        by_dag = {dag_id: self.condense([*grouped[dag_id], *common]) for dag_id in wanted}
        return Fetched(by_dag, self.condense(common) if dag_ids is None else None)

    def select_each(self, relation: Relation, dag_ids: Collection[str], window: Window) -> Fetched:
        """Like `select`, but a DAG whose rows cannot be used is left out, and does not fail the others."""
        return self.select(relation, dag_ids, window)

    def records(
        self,
        relation: Relation,
        dag_ids: Collection[str] | None,
        window: Window | None = None,
        extra: Sequence[str] = (),
    ) -> Iterator[Record]:
        """The rows as they are, disabled ones too. `extra` names more columns to give where present."""
        columns = {name: self.column(relation, name) for name in self.required}
        columns |= {name: found for name in (*self.optional, *extra) if (found := relation.find(name))}
        dialect, values = relation.dialect, []
        converters: dict[str, Callable[[Any], Any]] = {}
        for name, column in columns.items():
            if name == "dag_id":
                values.append(dialect.as_text(column.sql))
                converters[name] = _owner if dialect.first_class else _padded_owner
            elif column.kind == "exact":
                values.append(dialect.microseconds(column.sql, column.kind))
                converters[name] = to_datetime
            elif column.kind == "flag" and name in _FLAGS:
                values.append(dialect.is_true(column.sql))
                converters[name] = bool
            else:
                values.append(dialect.loadable(column.sql, column.kind))
        for batch in self._batches(relation, values, self._conditions(relation, dag_ids, window)):
            for row in batch:
                record = dict(zip(columns, row, strict=True))
                for name, convert in converters.items():
                    if record[name] is not None:
                        record[name] = convert(record[name])
                yield record

    def column(self, relation: Relation, standard_name: str) -> Column:
        name = self.what["columns"].get(standard_name, standard_name)
        if name == standard_name and "sql" in self.what and len(self.required) == len(relation.columns) == 1:
            return next(iter(relation.columns.values()))
        return relation.require(name)

    def _owner_column(self, relation: Relation) -> Column | None:
        return relation.find("dag_id") if "dag_id" in self.optional else None

    def _conditions(
        self, relation: Relation, dag_ids: Collection[str] | None, window: Window | None
    ) -> list[Any]:
        owner = self._owner_column(relation)
        if owner is None or dag_ids is None:
            return []
        owned = relation.one_of(owner, dag_ids)
        if self.unowned_rows_apply:
            owned |= owner.sql.is_(None) | relation.one_of(owner, [""])
        return [owned]

    def _batches(
        self, relation: Relation, values: list[Any], conditions: list[Any]
    ) -> Iterator[Sequence[Any]]:
        seen = 0
        for batch in relation.batches(values, conditions):
            seen += len(batch)
            if seen > MAX_ROWS:
                raise too_many_rows()
            yield batch


def is_enabled(record: Record) -> bool:
    flag = record.get("enabled", True)
    return flag is True or (not is_unset(flag) and parse_flag(flag))


def too_many_rows() -> SourceError:
    return SourceError(
        f"it has more than {MAX_ROWS:,} rows for one timetable. "
        "Delete old rows, or narrow them with where= or sql=."
    )


def _owner(value: str) -> str | None:
    return value or None


def _padded_owner(value: object) -> str | None:
    return str(value).rstrip() or None


def _where(where: Mapping[str, Any] | None) -> dict[str, Any]:
    if where is None:
        return {}
    if not isinstance(where, Mapping) or not all(isinstance(name, str) for name in where):
        raise InvalidValue(
            f"where={where!r} is not valid. Map columns to values, as in {{'region': 'EU'}}, or use sql=."
        )
    return {name: _condition(name, where[name]) for name in sorted(where)}


def _condition(name: str, value: object) -> Any:
    if isinstance(value, list | tuple | set | frozenset) and value:
        return sorted((_scalar(name, one) for one in value), key=repr)
    return _scalar(name, value)


def _scalar(name: str, value: object) -> Any:
    if isinstance(value, date | time | Decimal | UUID):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InvalidValue(
        f"where[{name!r}]={value!r} is not valid. Give text, a number, a date, None, or a list of such."
    )
