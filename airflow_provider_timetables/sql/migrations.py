"""Creating and upgrading the standard tables, over a connection or as a script for a DBA."""

from __future__ import annotations

import io
from typing import Any

import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy.schema import CreateTable

from ..errors import SourceError
from .dialects import Dialect
from .schema import HAS_MOMENT, SCHEMA_VERSION, has_moment, tables_for, versions


class _Migration:
    """Leaves out what is done already, because MySQL commits each step and so can stop half-way.

    A script has no database to look at, and holds every step.
    """

    def __init__(self, context: MigrationContext) -> None:
        self.op = Operations(context)
        self.dialect_name = context.dialect.name
        self.tables = tables_for(self.dialect_name)
        self.connection = None if context.as_sql else context.connection
        self.created: list[str] = []

    def reflect(self, table: str, part: str) -> dict[str, Any] | None:
        """Its "columns", "indexes" or "check_constraints" by name. None for no table, or a user's view."""
        if self.connection is None:
            return {}
        inspector = sa.inspect(self.connection)
        if not inspector.has_table(table) or table in inspector.get_view_names():
            return None
        return {str(found["name"]).lower(): found for found in getattr(inspector, f"get_{part}")(table)}

    def lacks(self, table: str, part: str, name: str) -> bool:
        return (found := self.reflect(table, part)) is not None and name not in found

    def create_table(self, name: str) -> None:
        table = self.tables[name]
        if self.connection is None or not sa.inspect(self.connection).has_table(name):
            self.op.execute(CreateTable(table))
            self.created.append(name)
        elif self.version() == SCHEMA_VERSION:
            return
        for index in sorted(str(index.name) for index in table.indexes):
            self.create_index(name, index)

    def create_index(self, table: str, name: str) -> None:
        [columns] = [index.columns.keys() for index in self.tables[table].indexes if index.name == name]
        fits = self.connection is None or not any(self.lacks(table, "columns", one) for one in columns)
        if fits and self.lacks(table, "indexes", name):
            self.op.create_index(name, table, columns)

    def add_columns(self, table: str, *names: str) -> None:
        for name in names:
            if self.lacks(table, "columns", name):
                self.op.add_column(table, sa.Column(name, self.tables[table].c[name].type))

    def version(self) -> int | None:
        if self.connection is None or not sa.inspect(self.connection).has_table(versions.name):
            return None
        return self.connection.scalar(sa.select(sa.func.max(versions.c.version)))

    def upgrade(self, version: int) -> None:
        for statement in _BEFORE_UPGRADE.get(self.dialect_name, ()):
            self.op.execute(statement)
        for step in _UPGRADES[version - 1 :]:
            step(self)

    def record_version(self, *, replace: bool) -> None:
        if replace:
            self.op.execute(versions.delete())
        self.op.execute(versions.insert().inline().values(version=sa.literal_column(str(SCHEMA_VERSION))))


def _to_2(migration: _Migration) -> None:
    events, op = "timetable_events", migration.op
    migration.create_table("timetable_rules")
    migration.add_columns("timetable_times", "timezone", "label", "conf")
    migration.add_columns(events, "replaces", "rule_id")
    migration.create_index(events, "timetable_events_replaces")
    if migration.dialect_name == "sqlite":
        _let_sqlite_omit_run_at(migration, events)
        return
    if migration.lacks(events, "check_constraints", HAS_MOMENT):
        op.create_check_constraint(HAS_MOMENT, events, has_moment(migration.dialect_name))
    old = "timetable_events_run_at_is_set"
    if migration.dialect_name == "postgresql":
        if migration.reflect(events, "columns") is not None:
            op.alter_column(events, "run_at", nullable=True)
    elif migration.connection is None or old in (migration.reflect(events, "check_constraints") or ()):
        # Alembic's script would say DROP CHECK, which MariaDB does not know.
        op.execute(f"ALTER TABLE {events} DROP CONSTRAINT {old}")


def _let_sqlite_omit_run_at(migration: _Migration, events: str) -> None:
    """Edits the table's stored definition, as SQLite allows for a constraint that every row meets.

    Its other way is to copy the table, which loses triggers and fires other tables' ON DELETE.
    """

    def is_required() -> bool:
        column = (migration.reflect(events, "columns") or {}).get("run_at")
        return column is not None and not column["nullable"]

    if migration.connection is not None and not is_required():
        return
    old = "run_at TEXT NOT NULL"
    new = f"run_at TEXT CONSTRAINT {HAS_MOMENT} CHECK ({has_moment('sqlite')})"
    # The first match only, since a user's own column may be called last_run_at.
    at = f"instr(sql, '{old}')"
    migration.op.execute("PRAGMA writable_schema = ON")
    migration.op.execute(
        f"UPDATE sqlite_master\nSET sql = substr(sql, 1, {at} - 1)\n"
        f"    || '{new}'\n    || substr(sql, {at} + {len(old)})\n"
        f"WHERE type = 'table' AND name = '{events}' AND {at} > 0"
    )
    migration.op.execute("PRAGMA writable_schema = RESET")
    if is_required():
        raise SourceError(
            f"{events}.run_at is not declared as `{old}`, so nothing was changed. "
            "Make that column nullable, and run `init` again."
        )


_UPGRADES = (_to_2,)
# While ALTER TABLE waits for somebody's open transaction, every read of the schedule waits behind it.
_BEFORE_UPGRADE = {"postgresql": ["SET LOCAL lock_timeout = '5s'"], "mysql": ["SET lock_wait_timeout = 5"]}


def migrate(engine: Any, dialect: Dialect) -> tuple[int | None, list[str]]:
    """Gives the version that it upgraded from, if any, and the tables that it created."""
    with engine.begin() as connection:
        for statement in dialect.begin_editing(lock=True):
            connection.exec_driver_sql(statement)
        migration = _Migration(MigrationContext.configure(connection))
        recorded = migration.version()
        # Tables with no recorded version may be of any, and the steps skip what is there.
        has_tables = any(map(sa.inspect(connection).has_table, migration.tables))
        version = recorded or (1 if has_tables else SCHEMA_VERSION)
        if version > SCHEMA_VERSION:
            raise SourceError(
                f"the tables have schema version {version}, and this release knows {SCHEMA_VERSION}. "
                "Upgrade airflow-provider-timetables."
            )
        if version < SCHEMA_VERSION:
            migration.upgrade(version)
        for name in migration.tables:
            migration.create_table(name)
        if recorded != SCHEMA_VERSION:
            migration.record_version(replace=recorded is not None)
    return version if version < SCHEMA_VERSION else None, migration.created


def script(dialect_name: str, from_version: int | None = None) -> str:
    """The DDL of all the tables, or the steps that upgrade them from a version."""
    if from_version == SCHEMA_VERSION:
        return f"-- Schema {SCHEMA_VERSION} is the newest."
    text = io.StringIO()
    options = {"as_sql": True, "output_buffer": text}
    migration = _Migration(MigrationContext.configure(dialect_name=dialect_name, opts=options))
    if from_version is None:
        for name in migration.tables:
            migration.create_table(name)
    else:
        migration.upgrade(from_version)
    migration.record_version(replace=from_version is not None)
    steps = text.getvalue().replace(" \n", "\n").strip()
    return f"BEGIN;\n\n{steps}\n\nCOMMIT;" if from_version and dialect_name != "mysql" else steps
