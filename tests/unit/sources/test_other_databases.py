"""Databases that are only read, through Airflow's real hooks. They need dev/requirements/hooks.txt."""

import json
from contextlib import closing, contextmanager
from importlib.util import find_spec

import pytest

if not find_spec("sqlglot") or not find_spec("oracledb"):
    pytest.skip("needs the packages of dev/requirements/hooks.txt on PYTHONPATH", allow_module_level=True)

from airflow_provider_timetables import BusinessCalendar, CronTimetable, EventsFromTableTimetable
from airflow_provider_timetables.errors import SourceError, SourceUnavailable
from airflow_provider_timetables.sources.table import detail_of
from airflow_provider_timetables.sources.table_client import TableClient
from tests.support import other_databases
from tests.support.backend import unavailable
from tests.support.commands import command
from tests.support.planning import parsed, run_times, stored

STAND_INS = ["oracle", "sql_server", "sql_server_odbc", "snowflake", "databricks", "bigquery", "trino"]
TYPED = [*STAND_INS, "redshift", "redshift_as_postgres"]
ALL = [*TYPED, "postgres_odbc"]
COLUMNS = {
    "dag_id": "text",
    "run_at": "timestamptz",
    "local_at": "timestamp",
    "run_day": "date",
    "written": "text",
    "label": "text",
    "conf": "jsonb",
    "enabled": "smallint",
}
LABEL = "100% o'clock \\ :x ? %s"
# The second time that New York's clocks show 01:30 on that day.
ROWS = """
    ('demo', '2027-11-07 06:30:00.05Z', '2027-04-05 08:07', '2027-04-06',
        '2027-04-07 08:07+05:30', %s, '{"a": 1}', 1),
    ('demo', NULL, NULL, NULL, NULL, 'empty', NULL, 1),
    ('demo', '2027-01-02 08:00Z', '2027-01-02 08:00', '2027-01-02', '2027-01-02', 'off', NULL, 0),
    ('other', '2027-01-03 08:00Z', '2027-01-03 08:00', '2027-01-03', '2027-01-03', 'other', NULL, 1)
"""


@pytest.fixture
def other(request, postgres, monkeypatch):
    """The table `runs` behind the Connection "schedules". Gives its stand-in server, if it has one."""
    if request.param == "postgres_odbc":
        import pyodbc

        if "PostgreSQL Unicode" not in pyodbc.drivers():
            unavailable("needs Debian's odbc-postgresql")
    fold = str.upper if request.param in ("oracle", "snowflake") else str
    types = COLUMNS | ({"conf": "text"} if request.param == "redshift" else {})
    columns = ", ".join(f'"{fold(name)}" {kind}' for name, kind in types.items())
    postgres.execute(f'CREATE TABLE "{fold("runs")}" ({columns})')
    postgres.execute(f'INSERT INTO "{fold("runs")}" VALUES {ROWS}', LABEL)
    connect = contextmanager(getattr(other_databases, request.param))
    with connect(postgres.database, monkeypatch) as (server, fields):
        monkeypatch.setenv("AIRFLOW_CONN_SCHEDULES", json.dumps(fields))
        yield server


def on(kinds):
    return pytest.mark.parametrize("other", kinds, indirect=True)


def events(table="runs", **options):
    return EventsFromTableTimetable("schedules", table, cache_ttl=0, timeout=120, **options)


def source_of(timetable):
    [source] = timetable.definition.sources.values()
    return source


def in_paris(**options):
    return run_times(events(**options), zone="Europe/Paris")


@on(TYPED)
def test_each_type_of_time_keeps_its_meaning(other):
    assert in_paris() == ["2027-11-07 06:30:00.050000"]
    assert in_paris(column="local_at") == ["2027-04-05 06:07"]
    assert in_paris(column="run_day", at="09:00") == ["2027-04-06 07:00"]


@on(ALL)
def test_text_dates_filters_and_conf(other):
    assert in_paris(table="Runs", column="written", where={"label": LABEL}) == ["2027-04-07 02:37"]
    with closing(TableClient("schedules")) as client:
        source = source_of(events(column="written", where={"label": LABEL}))
        [record] = client.records(source, "demo", extra=["label", "conf"])
    assert (record["label"], detail_of(record).conf) == (LABEL, '{"a":1}')
    days_off = BusinessCalendar.from_table("schedules", sql="SELECT dag_id, run_day AS day FROM runs")
    mornings = CronTimetable("0 9 * * *", calendar=days_off)
    assert run_times(mornings, 2, start="2027-04-05") == ["2027-04-05 09:00", "2027-04-07 09:00"]


@on(ALL)
@pytest.mark.parametrize("columns", ["written", "written, dag_id"], ids=["no parameters", "parameters"])
def test_a_percent_sign_in_a_query_stays_one(other, columns):
    sql = f"SELECT {columns} FROM runs WHERE LEFT(label, 4) = '100%' AND RIGHT(label, 2) = '%s' AND 5 % 3 = 2"
    assert in_paris(sql=sql, column="written") == ["2027-04-07 02:37"]


@on(ALL)
def test_a_missing_table_is_no_outage(other):
    with pytest.raises(
        SourceError, match=r"'nowhere'.*may SELECT from it\. \(airflow-provider-timetables\)$"
    ) as raised:
        stored(events("nowhere"))
    assert not isinstance(raised.value, SourceUnavailable)


@on(STAND_INS)
def test_the_last_good_rows_outlive_an_outage(other):
    before = in_paris()
    other.is_down = True
    assert in_paris() == before
    with pytest.raises(SourceUnavailable, match="the query failed"):
        in_paris(max_stale=0)


@on(["redshift", "postgres_odbc"])
def test_a_kept_connection_sees_new_rows(other, postgres):
    postgres.execute(
        f"ALTER DATABASE {postgres.database.name} SET default_transaction_isolation = serializable"
    )
    source = source_of(events(column="written"))
    with closing(TableClient("schedules")) as client:
        assert len(client.records(source, "demo")) == 3
        postgres.execute("INSERT INTO runs (dag_id) VALUES ('demo')")
        assert len(client.records(source, "demo")) == 4


@pytest.mark.parametrize(
    ("other", "pause"),
    [(kind, 0 if kind in ("oracle", "sql_server") else 60) for kind in ALL],
    indirect=["other"],
)
def test_it_is_only_read_and_not_often(other, pause):
    assert not parsed(events(column="written")).snapshot.watched
    with closing(TableClient("schedules")) as client:
        client.database()
        assert client.least_pause == pause
    assert "is only read" in command("init", "--conn-id", "schedules").err


@on(["postgres_odbc"])
def test_odbc_refuses_a_timestamp_even_before_the_first_row(other, postgres):
    as_text = "SELECT dag_id, enabled, CAST(run_at AS text) AS run_at FROM runs"
    assert in_paris(sql=as_text) == ["2027-11-07 06:30:00.050000"]
    postgres.execute("DELETE FROM runs")
    with pytest.raises(SourceError, match=r"'run_at' arrives without a time zone.*as text"):
        in_paris()


@on(["bigquery"])
def test_bigquery_through_a_connection_for_all_of_google_cloud(other, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_SCHEDULES", "google-cloud-platform://")
    assert in_paris() == ["2027-11-07 06:30:00.050000"]


@on(["bigquery"])
def test_bigquery_takes_a_project_with_hyphens(other, postgres):
    postgres.execute('CREATE DATABASE "my-project"')
    other.database = type(postgres.database)(postgres.database.port, "my-project")
    other.database.execute(
        "CREATE SCHEMA plans; CREATE TABLE plans.runs AS SELECT date '2027-04-06' AS run_at"
    )
    assert run_times(events("my-project.plans.runs")) == ["2027-04-06 00:00"]
