"""`uninstall`, on DAG versions that Airflow's own code stored, in each kind of metadata database."""

import json
import re
from datetime import datetime, timedelta, timezone
from uuid import uuid4

import pytest
import sqlalchemy as sa
from airflow import settings
from airflow.jobs.job import Job
from airflow.models import import_all_models, serialized_dag
from airflow.models.dag import DagModel
from airflow.models.errors import ParseImportError
from airflow.models.serialized_dag import SerializedDagModel
from airflow.serialization import serialized_objects
from sqlalchemy.schema import CreateTable

from airflow_provider_timetables import CronTimetable, EventsFromTableTimetable, asset_or_time
from airflow_provider_timetables.cli.terminal import Terminal
from airflow_provider_timetables.compat import AIRFLOW, metadata
from airflow_provider_timetables.policy import dag_policy
from airflow_provider_timetables.record import schema
from tests.support.commands import command
from tests.support.metadata_edits import change_metadata
from tests.support.planning import make_dag

STORED = SerializedDagModel.__table__
AIRFLOWS_TABLES = [model.__table__ for model in (DagModel, SerializedDagModel, ParseImportError, Job)]
VERSIONS = STORED.metadata.tables.get("dag_version")
AIRFLOWS_TABLES += [] if VERSIONS is None else [VERSIONS]
OURS = "airflow_provider_timetables."


class MetadataDb:
    def __init__(self, url, monkeypatch):
        self.engine, self._monkeypatch = (
            sa.create_engine(url, poolclass=sa.pool.NullPool, future=True),
            monkeypatch,
        )
        monkeypatch.setattr(settings, "engine", self.engine)
        import_all_models()
        with self.engine.begin() as connection:
            for table in AIRFLOWS_TABLES:
                connection.execute(CreateTable(table, include_foreign_key_constraints=[]))
        schema.create()

    def insert(self, model, **values):
        with self.engine.begin() as connection:
            table = model.__table__
            connection.execute(table.insert().values({k: v for k, v in values.items() if k in table.c}))

    def store(self, dag_id, timetable, *, compressed=False):
        """Adds a version, which on Airflow 2 replaces the one before."""
        [flag] = [name for name in vars(serialized_dag) if name.endswith("COMPRESS_SERIALIZED_DAGS")]
        self._monkeypatch.setattr(serialized_dag, flag, compressed)
        dag = make_dag(timetable, dag_id)
        dag_policy(dag)
        if AIRFLOW >= (3, 0):
            dag = serialized_objects.LazyDeserializedDAG.from_dag(dag)
        else:
            change_metadata(STORED.delete().where(STORED.c.dag_id == dag_id))
        row, version_id = SerializedDagModel(dag), uuid4()
        if VERSIONS is not None:
            number = len(self.versions()) + 1
            change_metadata(VERSIONS.insert().values(id=version_id, dag_id=dag_id, version_number=number))
        self.insert(
            SerializedDagModel,
            dag_id=dag_id,
            data=row._data,
            data_compressed=row._data_compressed,
            dag_hash=row.dag_hash,
            dag_version_id=version_id,
            last_updated=datetime(2026, 1, 1, tzinfo=timezone.utc),
            fileloc="",
            fileloc_hash=0,
        )

    def add_dag(self, dag_id, *, active, **more):
        self.insert(
            DagModel,
            dag_id=dag_id,
            is_active=active,
            is_stale=not active,
            is_paused=True,
            bundle_name="dags",
            max_active_tasks=1,
            max_consecutive_failed_dag_runs=0,
            has_task_concurrency_limits=False,
            **more,
        )

    def add_job(self, job_type, seconds_ago, state="running"):
        at = datetime.now(timezone.utc) - timedelta(seconds=seconds_ago)
        self.insert(Job, job_type=job_type, state=state, hostname="host-1", latest_heartbeat=at)

    def versions(self):
        """As Airflow reads them."""
        with metadata.transaction() as session:
            query = sa.select(SerializedDagModel).order_by(STORED.c.dag_id, *STORED.primary_key)
            return session.scalars(query).unique().all()

    def record(self):
        return [
            name for name in sa.inspect(self.engine).get_table_names() if name in schema.dags.metadata.tables
        ]

    def contents(self):
        return [(row.dag_hash, row.data) for row in self.versions()], self.record()


@pytest.fixture
def airflow(tmp_path, monkeypatch):
    """With the stored version of a DAG whose file is gone."""
    database = MetadataDb(f"sqlite:///{tmp_path}/airflow.db", monkeypatch)
    database.store("gone", CronTimetable("@daily"))
    database.add_dag("gone", active=False)
    return database


@pytest.fixture
def any_airflow(db, monkeypatch):
    """In each kind of database, which here is the schedule database too."""
    if db.kind == "sqlite":
        return MetadataDb(f"sqlite:///{db.path}", monkeypatch)
    driver, at = {"postgres": "postgresql+psycopg2", "mariadb": "mysql+mysqldb"}[db.kind], db.database
    return MetadataDb(
        sa.engine.URL.create(driver, at.user, at.password, at.host, at.port, at.name), monkeypatch
    )


def test_it_rewrites_our_versions_and_nothing_else(any_airflow):
    airflow = any_airflow
    for compressed in (False, True):
        airflow.store(f"plain_{compressed}", EventsFromTableTimetable("schedules"), compressed=compressed)
        airflow.store(f"assets_{compressed}", asset_or_time("s3://in/a", "@daily"), compressed=compressed)
        airflow.store(f"other_{compressed}", "@daily", compressed=compressed)
    airflow.store("moved", CronTimetable("@daily"))
    airflow.store("moved", "@daily")
    airflow.add_dag("moved", active=True)
    before = airflow.versions()

    result = command("uninstall", "--yes")

    assert result.code == 0, result.err
    assert f"out of {5 if AIRFLOW >= (3, 0) else 4} stored DAG versions" in result.out
    assert "(Connection 'schedules')" in result.out
    assert airflow.record() == []
    for old, new in zip(before, airflow.versions(), strict=True):
        assert OURS not in json.dumps(new.data)
        assert (new.last_updated, bool(new._data_compressed)) == (
            old.last_updated,
            bool(old._data_compressed),
        )
        assert {**new.data["dag"], "timetable": 0} == {**old.data["dag"], "timetable": 0}
        if OURS not in json.dumps(old.data):
            assert (new.data, new.dag_hash) == (old.data, old.dag_hash)
            continue
        assert new.dag_hash != old.dag_hash
        timetable = new.dag.timetable
        assert type(getattr(timetable, "timetable", timetable)).__name__ == "NullTimetable"
        assert ("s3://in/a" in json.dumps(new.data["dag"]["timetable"])) == new.dag_id.startswith("assets")
    assert "nothing to change" in command("uninstall").out


@pytest.mark.parametrize(
    ("pattern", "nth", "instead"),
    [
        ("UPDATE serialized_dag", 2, "UPDATE no_such_table SET a = 1"),
        ("DROP TABLE.*timetable_problem", 1, "DROP TABLE no_such_table"),
    ],
)
def test_a_failure_half_way_is_rolled_back(any_airflow, db, pattern, nth, instead):
    airflow, seen = any_airflow, []
    for dag_id in ("first", "second"):
        airflow.store(dag_id, CronTimetable("@daily"))
    versions, record = airflow.contents()

    @sa.event.listens_for(airflow.engine, "before_cursor_execute", retval=True)
    def fail_once(connection, cursor, statement, parameters, *_):
        seen.extend(found := re.findall(pattern, statement))
        return (instead, ()) if found and len(seen) == nth else (statement, parameters)

    result = command("uninstall", "--yes")
    assert (result.code, airflow.record()) == (1, record)
    assert "refused the change" in result.err
    if db.kind == "mariadb" and instead.startswith("DROP"):
        # MySQL commits before any DROP, which leaves what --keep-record does.
        assert OURS not in json.dumps(airflow.contents())
    else:
        assert airflow.contents()[0] == versions
    assert (command("uninstall", "--yes").code, airflow.record()) == (0, [])


def test_the_sql_that_it_prints_empties_the_schedule_database(any_airflow, db):
    assert command("init", "--conn-id", "schedules", "--history").code == 0
    db.add_event("demo", "2027-04-05 08:07")
    printed = command("uninstall", "--yes").out
    assert db.execute("SELECT count(*) FROM timetable_events") == [(1,)]
    for statement, comment in re.findall(r"(DROP .*;)(.*)", printed):
        if db.kind == "postgres" or "Postgres" not in comment:
            db.execute(statement)
    assert set(sa.inspect(any_airflow.engine).get_table_names()) == {table.name for table in AIRFLOWS_TABLES}
    if db.kind == "postgres":
        assert db.execute("SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace") == []


@pytest.mark.parametrize("compressed", [False, True])
def test_it_refuses_while_a_dag_uses_a_timetable_even_if_paused(airflow, compressed):
    airflow.store("payroll", "@daily")
    airflow.store("payroll", asset_or_time("s3://in/a", "@daily"), compressed=compressed)
    airflow.add_dag("payroll", active=True)
    before = airflow.contents()
    result = command("uninstall", "--yes")
    assert (result.code, airflow.contents()) == (1, before)
    assert "nothing was changed: payroll." in result.err


def test_a_dag_with_an_import_error_is_in_use_until_its_file_is_gone(airflow):
    airflow.store("broken", CronTimetable("@daily"))
    airflow.add_dag(
        "broken", active=False, has_import_errors=True, fileloc="/dags/a.py", relative_fileloc="a.py"
    )
    airflow.insert(ParseImportError, filename="a.py" if AIRFLOW >= (3, 0) else "/dags/a.py")
    assert "nothing was changed: broken." in command("uninstall", "--yes").err
    change_metadata(ParseImportError.__table__.delete())
    assert command("uninstall", "--yes").code == 0


@pytest.mark.parametrize(("arguments", "code"), [(["--dry-run", "--yes"], 0), ([], 3)])
def test_it_shows_its_plan_and_changes_nothing_without_a_yes(airflow, arguments, code):
    before = airflow.contents()
    result = command("uninstall", *arguments)
    assert (result.code, airflow.contents()) == (code, before)
    assert re.search(r"gone +1\b.*out of 1 stored DAG version\..*timetable_outcome", result.out, re.DOTALL)


@pytest.mark.parametrize("job_type", ["SchedulerJob", "DagProcessorJob"])
def test_the_record_stays_while_airflow_runs(airflow, job_type):
    airflow.add_job(job_type, seconds_ago=0)
    before = airflow.contents()
    assert f"Airflow is running ({job_type} on host-1)" in command("uninstall", "--yes").err
    assert airflow.contents() == before
    assert command("uninstall", "--yes", "--keep-record").code == 0
    assert airflow.record() == before[1] != []
    assert OURS not in json.dumps(airflow.contents())


def test_jobs_that_have_ended_or_were_killed_are_no_obstacle(airflow):
    airflow.add_job("SchedulerJob", seconds_ago=0, state="success")
    airflow.add_job("SchedulerJob", seconds_ago=61)
    assert (command("uninstall", "--yes").code, airflow.record()) == (0, [])


@pytest.mark.parametrize("change", ["the DAG returns", "Airflow starts"])
def test_it_checks_again_after_the_question(airflow, monkeypatch, change):
    def confirm(self, question):
        if change == "Airflow starts":
            airflow.add_job("SchedulerJob", seconds_ago=0)
        else:
            change_metadata(DagModel.__table__.delete())
            airflow.add_dag("gone", active=True)

    monkeypatch.setattr(Terminal, "confirm", confirm)
    before = airflow.contents()
    assert (command("uninstall").code, airflow.contents()) == (1, before)


def test_a_version_from_a_later_release_is_rewritten_too(airflow):
    [row] = airflow.versions()
    row.data["dag"]["timetable"]["__var"] = {"format": 99}
    change_metadata(STORED.update().values(data=row.data))
    assert command("uninstall", "--yes").code == 0
    assert OURS not in json.dumps(airflow.contents())
