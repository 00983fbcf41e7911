from uuid import uuid4

import pytest

from tests.support.backend import require_local_postgres
from tests.support.mariadb import LocalMariaDb, require_mariadb
from tests.support.paper_airflow import PaperAirflow, clock_at
from tests.support.paper_schedule import PaperSchedule
from tests.support.postgres import LocalPostgres
from tests.support.schedule_db import MariaDbScheduleDb, PostgresScheduleDb, SqliteScheduleDb


@pytest.fixture(autouse=True)
def cache_dir(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    monkeypatch.setenv("AIRFLOW__TIMETABLES__CACHE_DIR", str(folder))
    return folder


@pytest.fixture(scope="session")
def postgres_server():
    require_local_postgres()
    with LocalPostgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server, monkeypatch):
    """An empty database behind the Connection "schedules"."""
    return PostgresScheduleDb(postgres_server.database.create_database(f"db_{uuid4().hex}"), monkeypatch)


@pytest.fixture(scope="session")
def mariadb_server():
    require_mariadb()
    with LocalMariaDb() as server:
        yield server


@pytest.fixture
def mariadb(mariadb_server, monkeypatch):
    """An empty database behind the Connection "schedules", on a server in New York's time zone."""
    return MariaDbScheduleDb(mariadb_server.database.create_database(f"db_{uuid4().hex}"), monkeypatch)


@pytest.fixture
def sqlite(tmp_path, monkeypatch):
    return SqliteScheduleDb(tmp_path / "schedules.db", monkeypatch)


@pytest.fixture(params=["postgres", "mariadb", "sqlite"])
def empty_db(request):
    """Each kind of database in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgres", "mariadb", "sqlite"])
def db(request):
    """Each kind of database in turn, with the standard tables."""
    return request.getfixturevalue(request.param).init()


@pytest.fixture
def paper_schedule(tmp_path, monkeypatch):
    """Gives a function of a database with the standard tables. It is Monday, 1 March 2027, at midnight."""
    monkeypatch.setenv("AIRFLOW__TIMETABLES__CACHE_TTL", "0")
    with clock_at("2027-03-01") as clock:
        yield lambda db: PaperSchedule(PaperAirflow(tmp_path, monkeypatch, clock), db)


@pytest.fixture
def demo(paper_schedule, sqlite):
    return paper_schedule(sqlite.init())


@pytest.fixture
def tab(tmp_path, monkeypatch):
    """The Schedule tab's app. It is Wednesday, 14 April 2027, at 10:00."""
    from tests.support.schedule_tab import ScheduleTab

    # A slow machine must not change an answer.
    monkeypatch.setattr("airflow_provider_timetables.web.day_counts.CPU_SECONDS", 600)
    with clock_at("2027-04-14 10:00") as clock:
        airflow = PaperAirflow(tmp_path, monkeypatch, clock)
        airflow.beat()
        yield ScheduleTab(airflow, monkeypatch)
