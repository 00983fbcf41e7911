"""The record's tables. Times are whole microseconds since 1970, which every database can hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

import sqlalchemy as sa
from airflow.models.base import Base, StringID
from airflow.utils.sqlalchemy import UtcDateTime
from sqlalchemy.dialects import mysql
from sqlalchemy.engine import URL, Connection

from ..compat import locks
from ..compat import metadata as airflow_metadata
from ..core.sequences import batched
from ..errors import TimetablesError

VERSION = 2

_tables = sa.MetaData(schema=Base.metadata.schema)
_TEXT = sa.Text().with_variant(mysql.LONGTEXT(charset="utf8mb4"), "mysql")
_KEY = sa.String(24)
_KEYS_PER_QUERY = 400
_LOCK_SECONDS = 0.5
# Any number will do that nobody else uses for an advisory lock.
_MIGRATION_LOCK = 0x74696D657461

outcomes = sa.Table(
    "timetable_outcome",
    _tables,
    sa.Column("dag_id", StringID(), primary_key=True),
    sa.Column("key", _KEY, primary_key=True),
    sa.Column("alias", _KEY),
    sa.Column("written", sa.BigInteger, nullable=False),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("state", sa.String(20), nullable=False),
    sa.Column("reason", _TEXT, nullable=False),
    sa.Column("conf_key", _KEY, nullable=False),
    # As JSON, so that a number stays one. NULL where the occurrence is not a row.
    sa.Column("row_id", _TEXT),
    sa.Column("label", _TEXT),
    sa.Column("run_id", StringID()),
    sa.Column("interval_start", sa.BigInteger),
    sa.Column("interval_end", sa.BigInteger),
    sa.Column("decided_at", sa.BigInteger, nullable=False),
    sa.Column("series", _KEY),
    sa.Column("series_end", sa.BigInteger),
    sa.Column("reason_code", sa.String(40)),
    sa.Column("key_value", _TEXT),
    sa.Index("timetable_outcome_series", "dag_id", "series", "series_end"),
    sa.Index("timetable_outcome_alias", "dag_id", "alias"),
    sa.Index("timetable_outcome_at", "dag_id", "at"),
    sa.Index("timetable_outcome_written", "dag_id", "written"),
    sa.Index("timetable_outcome_conf_key", "dag_id", "conf_key", "at"),
    sa.Index("timetable_outcome_run_id", "dag_id", "run_id"),
    sa.Index("timetable_outcome_state", "state", "decided_at"),
)

dags = sa.Table(
    "timetable_dag",
    _tables,
    sa.Column("dag_id", StringID(), primary_key=True),
    sa.Column("first_seen_at", sa.BigInteger, nullable=False),
    sa.Column("stored_at", sa.BigInteger, nullable=False),
    # JSON: when the stored rows were last read, by source.
    sa.Column("read_at", _TEXT),
    sa.Column("tracking", _TEXT),
    sa.Column("tracked_at", sa.BigInteger),
    sa.Column("rules", _KEY),
    sa.Column("fresh_until", sa.BigInteger),
    sa.Column("progress", _TEXT),
    sa.Column("cleaned_until", sa.BigInteger),
    sa.Column("wake_at", sa.BigInteger, nullable=False),
    sa.Column("blocked", sa.Boolean, nullable=False, default=False),
    sa.Column("alerts", sa.Boolean, nullable=False, default=False),
    sa.Column("wanted_first", sa.BigInteger),
    sa.Column("wanted_last", sa.BigInteger),
    sa.Column("plan", sa.String(100)),
    sa.Column("planned_date", UtcDateTime),
    # That of the stored copy of which `stored_at` speaks.
    sa.Column("dag_hash", sa.String(64)),
    # Whether its last turn found it paused or broken.
    sa.Column("halted", sa.Boolean),
    # While it is blocked: how many free slots are no reason for a turn.
    sa.Column("reserved", sa.Integer),
    # Rises with each change of its waits. NULL while it has none.
    sa.Column("waits_at", sa.BigInteger),
)

waits = sa.Table(
    "timetable_wait",
    _tables,
    sa.Column("dag_id", StringID(), primary_key=True),
    sa.Column("key", _KEY, primary_key=True),
    sa.Column("alias", _KEY),
    sa.Column("kind", sa.String(20), nullable=False),
    sa.Column("series", _KEY, nullable=False),
    sa.Column("conf_key", _KEY, nullable=False),
    *(
        sa.Column(name, sa.BigInteger, nullable=False)
        for name in ("at", "written", "interval_end", "changed_at")
    ),
    sa.Column("is_event", sa.Boolean, nullable=False),
    # As JSON.
    sa.Column("row_id", _TEXT, nullable=False),
    sa.Column("label", _TEXT),
    sa.Column("key_value", _TEXT),
    # The rest is NULL once it is released.
    sa.Column("reason", _TEXT),
    sa.Column("reason_code", sa.String(40)),
    sa.Column("until", sa.BigInteger),
    sa.Column("awaited_dag_id", StringID()),
    sa.Column("awaited_run_id", StringID()),
    sa.Column("awaited_key", _KEY),
    sa.Column("awaited_state", sa.String(50)),
    sa.Column("awaited_date", UtcDateTime),
    sa.Column("awaited_version", sa.BigInteger),
)

problems = sa.Table(
    "timetable_problem",
    _tables,
    sa.Column("dag_id", StringID(), primary_key=True),
    sa.Column("key", _KEY, primary_key=True),
    sa.Column("kind", sa.String(20), nullable=False),
    # JSON.
    sa.Column("problem", _TEXT, nullable=False),
    sa.Column("found_at", sa.BigInteger, nullable=False),
    sa.Column("reported_at", sa.BigInteger),
    sa.Index("timetable_problem_reported_at", "dag_id", "reported_at"),
)

confirmations = sa.Table(
    "timetable_confirmation",
    _tables,
    sa.Column("hostname", StringID(), primary_key=True),
    sa.Column("at", sa.BigInteger, nullable=False),
    # JSON: for the DAGs that are about to be due, when this watcher last asked their tables.
    sa.Column("read_at", _TEXT, nullable=False),
)

uptimes = sa.Table(
    "timetable_uptime",
    _tables,
    # One row for each stretch of time in which a scheduler kept looping.
    sa.Column("name", _KEY, primary_key=True),
    sa.Column("first_at", sa.BigInteger, nullable=False),
    sa.Column("last_at", sa.BigInteger, nullable=False),
)

versions = sa.Table(
    "timetable_record_version",
    _tables,
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
)

_existing: set[URL] = set()
"""By the database's address, since each of Airflow 2's parses makes an engine of its own."""


def create() -> None:
    if not exist():
        _migrate()
        exist()


def exist(connection: Connection | None = None) -> bool:
    """They do from the first start of a scheduler or a DAG processor.

    Those of an earlier release are upgraded, unless that would have to happen in the caller's transaction.
    """
    if connection is not None:
        if connection.engine.url not in _existing and version(connection) == VERSION:
            _existing.add(connection.engine.url)
        return connection.engine.url in _existing
    with airflow_metadata.transaction() as session:
        if (url := session.get_bind().engine.url) in _existing:
            return True
        try:
            with locks.limited_waits(session, _LOCK_SECONDS):
                found = version(session.connection())
        except sa.exc.DBAPIError as error:
            if not locks.is_lock_timeout(error):
                raise
            # Only the table of versions is read, and no earlier release had one.
            session.rollback()
            found = VERSION
    if found is not None:
        if found != VERSION:
            _migrate()
        _existing.add(url)
    return found is not None


def _migrate() -> None:
    """Components that start together may race, and then the loser finds the work done."""
    with suppress(sa.exc.DBAPIError), airflow_metadata.transaction() as session:
        migrate(session.connection())
    with airflow_metadata.transaction() as session:
        migrate(session.connection())


def migrate(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    found = version(connection)
    if found == VERSION:
        return
    if found and found > VERSION:
        raise TimetablesError(
            f"The record in Airflow's database has version {found}, and this release knows up to {VERSION}. "
            "Install the same release of airflow-provider-timetables on every Airflow component."
        )
    _tables.create_all(connection)
    if found:
        from .migrations import upgrade

        upgrade(connection, outcomes, found)
    connection.execute(versions.delete())
    connection.execute(versions.insert().values(version=VERSION))


def version(connection: Connection) -> int | None:
    """None while there is no record."""
    has = partial(sa.inspect(connection).has_table, schema=_tables.schema)
    found = connection.scalar(sa.select(sa.func.max(versions.c.version))) if has(versions.name) else None
    return found or (1 if has(outcomes.name) else None)


def in_batches(keys: Iterable[str]) -> Iterator[list[str]]:
    """Databases limit the values that one statement may hold."""
    return batched(list(keys), _KEYS_PER_QUERY)
