"""Databases as they are run in production: behind TLS, few rights and a pooler."""

from contextlib import closing
from uuid import uuid4

import pytest

from airflow_provider_timetables import EventsFromTableTimetable
from airflow_provider_timetables.errors import SourceError, SourceUnavailable
from airflow_provider_timetables.sources.events import EventTable
from airflow_provider_timetables.sources.table_client import TableClient
from tests.support.backend import require_local_postgres
from tests.support.certificates import self_signed
from tests.support.commands import command
from tests.support.pgbouncer import pgbouncer
from tests.support.planning import run_times, stored
from tests.support.postgres import LocalPostgres
from tests.support.schedule_db import PostgresScheduleDb

ADD = ("add", "demo", "2027-01-01 08:00Z", "--conn-id", "schedules")


def events(*arguments):
    return EventsFromTableTimetable("schedules", *arguments, cache_ttl=0, max_stale=0)


def test_tls_is_verified_for_reading_and_for_writing(tmp_path, monkeypatch):
    require_local_postgres()
    certificate, key = self_signed()
    (tmp_path / "right.crt").write_bytes(certificate)
    (tmp_path / "wrong.crt").write_bytes(self_signed()[0])
    only_tls = b"hostssl all all 127.0.0.1/32 md5\n"
    files = {"server.crt": certificate, "server.key": key, "pg_hba.conf": only_tls}
    with LocalPostgres({"ssl": "on"}, files) as server:
        db = PostgresScheduleDb(server.database, monkeypatch)
        db.point(extra={"sslmode": "verify-full", "sslrootcert": str(tmp_path / "right.crt")})
        db.init()
        assert command(*ADD).code == 0
        assert run_times(events()) == ["2027-01-01 08:00"]

        wrong = {"sslmode": "verify-full", "sslrootcert": str(tmp_path / "wrong.crt")}
        for extra, cause in [(wrong, "certificate verify failed"), ({"sslmode": "disable"}, "no encryption")]:
            db.point(extra=extra)
            monkeypatch.setenv("AIRFLOW__TIMETABLES__CACHE_DIR", str(tmp_path / uuid4().hex))
            with pytest.raises(SourceError, match=cause):
                stored(events())
            assert cause in command(*ADD).err


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_select_is_enough_to_schedule_and_to_export(request, kind):
    db, user, password = request.getfixturevalue(kind).init(), f"reader_{uuid4().hex[:8]}", uuid4().hex
    db.add_event("demo", "2027-01-02 08:00")
    db.execute("CREATE TABLE private (run_at date)")
    account = user if kind == "postgres" else f"{user}@'127.0.0.1'"
    db.execute(f"CREATE USER {account} {'PASSWORD' if kind == 'postgres' else 'IDENTIFIED BY'} '{password}'")
    db.execute(f"GRANT SELECT ON timetable_events TO {account}")
    db.point(login=user, password=password)

    assert run_times(events()) == ["2027-01-02 08:00"]
    assert "2027-01-02" in command("export", "--conn-id", "schedules").out
    assert command(*ADD, "--dry-run").code == 0
    refused = command(*ADD)
    assert refused.code == 1
    assert "denied" in refused.err
    with pytest.raises(SourceError, match=r"denied.*may SELECT") as raised:
        stored(events("private"))
    assert not isinstance(raised.value, SourceUnavailable)
    assert password not in refused.err + str(raised.value)


def test_through_pgbouncer_nothing_is_left_in_the_shared_session(postgres):
    settings = "SELECT name, setting FROM pg_settings"
    with pgbouncer(postgres.database) as pooled:
        before = pooled.execute(settings)
        postgres.point(port=pooled.port)
        postgres.init()
        assert command(*ADD).code == 0
        table = EventTable.define(
            "schedules", "timetable_events", columns={}, where=None, sql=None, options={}
        )
        with closing(TableClient("schedules")) as first, closing(TableClient("schedules")) as second:
            # More often than it takes psycopg to start preparing a statement.
            for client in [first, second] * 8:
                assert client.rows(table, "demo").stamps.exact
            assert pooled.execute(settings) == before
            assert pooled.execute("SELECT name FROM pg_prepared_statements") == []
            assert pooled.execute("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'") == []
        assert run_times(events()) == ["2027-01-01 08:00"]
