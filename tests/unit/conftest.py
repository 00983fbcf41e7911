from uuid import uuid4

import pytest

from tests.support.backend import require_local_postgres
from tests.support.postgres import LocalPostgres
from tests.support.schedule_db import PostgresScheduleDb, SqliteScheduleDb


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


@pytest.fixture
def sqlite(tmp_path, monkeypatch):
    return SqliteScheduleDb(tmp_path / "schedules.db", monkeypatch)


@pytest.fixture(params=["postgres", "sqlite"])
def db(request):
    """Each kind of database in turn, with the standard tables."""
    return request.getfixturevalue(request.param).init()
