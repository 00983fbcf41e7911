"""Users' tables as they are, on every kind of database."""

import logging
from datetime import timezone

import pendulum
import pytest
import time_machine

from airflow_provider_timetables import EventsFromTableTimetable, MultiTimeTimetable
from airflow_provider_timetables.core.rules.conf import params_problem
from airflow_provider_timetables.errors import SourceError, SourceUnavailable
from airflow_provider_timetables.sources import table
from tests.support.planning import parsed, run_times, stored, utc


def events(*arguments, **options):
    return EventsFromTableTimetable("schedules", *arguments, cache_ttl=0, **options)


@pytest.fixture(params=["all DAGs at once", "one DAG at a time"])
def either_read(request, monkeypatch):
    if request.param == "one DAG at a time":
        monkeypatch.setattr(table.TableSource, "most_shared_rows", 0)


def test_only_this_dags_enabled_rows_count_and_each_moment_once(db, either_read):
    db.add_event("demo", "2027-01-02 08:00:00.123456")
    db.add_event("demo", "2027-01-01 08:00")
    db.add_event("demo", "2027-01-01 08:00")
    db.add_event("demo", "2027-01-03 08:00", enabled=False)
    db.add_event("Demo", "2027-01-04 08:00")
    assert run_times(events(), zone="Asia/Tokyo") == ["2027-01-01 08:00", "2027-01-02 08:00:00.123456"]
    assert run_times(events(), dag_id="other") == []


def test_the_same_rows_give_the_same_bytes(db, either_read):
    def fill(*rows):
        db.execute("DELETE FROM timetable_events")
        for number, dag_id, day in rows:
            more = {"label": "Wave 1", "conf": '{"plant": "Lyon"}'} if number == 1 else {}
            db.add_event(dag_id, f"2037-01-0{day} 08:00", id=number, **more)
        with time_machine.travel(utc("2037-01-01").timestamp()):
            return stored(events())

    before = fill((1, "demo", 1), (2, "demo", 2))
    assert fill((2, "demo", 2), (3, "other", 3), (1, "demo", 1)) == before
    assert ("Wave 1" in before, "Lyon" in before) == (True, True)
    assert db.fields.get("password", "private") not in before


def test_a_year_of_rows_with_conf_stores_small_and_changes_once_a_day(postgres):
    postgres.init().execute(
        "INSERT INTO timetable_events (dag_id, run_at, conf) "
        "SELECT 'demo', '2037-01-01 00:00Z'::timestamptz + n * interval '315.36 s', "
        "json_build_object('a', left(repeat(md5(n::text), 7), 192)) FROM generate_series(1, 100000) n"
    )

    def at(moment):
        with time_machine.travel(utc(moment).timestamp()):
            return stored(events(timeout=120))

    morning = at("2037-07-01 00:01")
    assert len(morning.encode()) < 1_000_000
    [(conf,)] = postgres.execute("SELECT conf->>'a' FROM timetable_events WHERE id = 50000")
    assert conf in morning
    assert at("2037-07-01 13:00") == at("2037-07-01 23:59") == morning
    assert at("2037-07-02 00:01") != morning


@pytest.mark.parametrize(
    "conf", ['{"a": hunter2}', '["hunter2"]', '{"a": "hunter2\\u0000"}', '{"n": "hunter2"}']
)
def test_no_conf_or_label_reaches_a_log_or_an_error(sqlite, caplog, conf):
    caplog.set_level(logging.DEBUG)
    sqlite.execute("CREATE TABLE plan (run_at text, label text, conf text)")
    for run_at in (pendulum.now("UTC").isoformat(), "soon"):
        sqlite.insert("plan", run_at=run_at, label="hunter2", conf=conf)
    timetable = parsed(events("plan"))
    [rows] = timetable.snapshot.rows.values()
    [[row]] = rows.near(timezone.utc, 0).rows.values()
    shown = [timetable.description, row.problem or params_problem(row.conf, {"n": '{"type": "integer"}'})]
    sqlite.path.unlink()
    stored(events("plan"))
    with pytest.raises(SourceUnavailable) as error:
        stored(events("plan", max_stale=0))
    assert "Scheduling goes on" in caplog.text
    assert "hunter2" not in " ".join([*shown, caplog.text, str(error.getrepr(chain=True, style="line"))])


def test_text_in_any_spelling_and_bad_rows_counted(db):
    db.execute('CREATE TABLE plan ("Go Live" text, "ENABLED" text)')
    for row in [
        ("2027-01-01T08:00:00Z", "Y"),
        ("2 Jan 2027 09:00", "true"),
        ("2027-01-03", "1"),
        ("2027-01-04", "no"),
        ("2027-01-05", None),
        (None, "Y"),
        (" ", "Y"),
        ("03/04/2027", "Y"),
        ("2027-01-06", "maybe"),
    ]:
        db.execute("INSERT INTO plan VALUES (%s, %s)", *row)
    timetable = events("plan", column="go live", at="09:00", timezone="Europe/Paris")
    assert run_times(timetable) == ["2027-01-01 08:00", "2027-01-02 08:00", "2027-01-03 08:00"]
    assert parsed(timetable).description.endswith("(Europe/Paris); 2 unreadable rows left out")


@pytest.mark.parametrize("flag", ["boolean DEFAULT true", "integer DEFAULT 1"])
@pytest.mark.parametrize(
    ("kind", "expected"),
    [("timestamptz", "2027-01-01 08:00"), ("timestamp", "2027-01-01 07:00"), ("date", "2027-01-01 05:00")],
)
def test_postgres_types_with_infinity(postgres, kind, expected, flag):
    postgres.execute(f"CREATE TABLE plan (run_at {kind}, enabled {flag}, dag_id char(10) DEFAULT 'demo')")
    for value in ["2027-01-01 08:00+00", None, "infinity", "-infinity", "20000-01-01", "0044-03-15 BC"]:
        postgres.insert("plan", run_at=value)
    timetable = events("plan", at="06:00", timezone="Europe/Paris")
    assert run_times(timetable, start="1000-01-01") == [expected]
    # A year that is too early is a mistake, and one that is too late means "never".
    assert parsed(timetable).description.endswith("2 unreadable rows left out")


def test_postgres_schemas_views_and_odd_names(postgres):
    postgres.execute('CREATE SCHEMA "Ops.EU"; CREATE TABLE "Ops.EU"."50% ""Plan""; --" ("When:%s" date)')
    postgres.execute("""INSERT INTO "Ops.EU"."50% ""Plan""; --" VALUES ('2027-01-01')""")
    postgres.execute('CREATE VIEW GoLive AS SELECT "When:%s" AS run_at FROM "Ops.EU"."50% ""Plan""; --"')
    assert run_times(events('"Ops.EU".50% "Plan"; --', column="When:%s")) == ["2027-01-01 00:00"]
    assert run_times(events("public.GoLive")) == ["2027-01-01 00:00"]


def test_a_connection_that_asks_for_dict_rows(postgres):
    postgres.init().add_event("demo", "2027-01-01 08:00")
    postgres.point(extra={"cursor": "dictcursor"})
    assert run_times(events()) == ["2027-01-01 08:00"]


def test_where_values_are_bound(db):
    hostile = "x' OR '1'='1 %s :name"
    db.add_event("demo", "2027-01-01 08:00", label=hostile)
    db.add_event("demo", "2027-01-02 08:00", label="EU")
    db.add_event("demo", "2027-01-03 08:00")
    assert run_times(events(where={"LABEL": hostile})) == ["2027-01-01 08:00"]
    assert run_times(events(where={"label": ["EU", None], "enabled": True})) == [
        "2027-01-02 08:00",
        "2027-01-03 08:00",
    ]


def test_a_query_is_taken_as_written(db):
    db.add_event("demo", "2027-01-01 08:00", label="at :noon")
    db.add_event("other", "2027-01-02 08:00", label="at :noon")
    db.add_event("demo", "2027-01-03 08:00", label="b")
    mine = "SELECT * FROM timetable_events WHERE label LIKE '% :noon' ORDER BY id; -- the noon ones"
    assert run_times(events(sql=mine)) == ["2027-01-01 08:00"]
    assert run_times(events(sql="SELECT max(run_at) FROM timetable_events -- last")) == ["2027-01-03 08:00"]


def test_parsing_cannot_write(postgres):
    postgres.execute("CREATE SEQUENCE counter")
    with pytest.raises(SourceError, match="read-only"):
        stored(events(sql="SELECT now() AS run_at, nextval('counter')"))


@pytest.mark.parametrize("prefix", ["sqlite://", "sqlite:///"])
def test_a_sqlite_file_in_airflows_spelling_and_in_sqlalchemys(sqlite, monkeypatch, prefix):
    monkeypatch.setenv("AIRFLOW_CONN_SCHEDULES", f"{prefix}{sqlite.path}")
    sqlite.init().add_event("demo", "2027-01-01 08:00")
    assert run_times(EventsFromTableTimetable("schedules")) == ["2027-01-01 08:00"]


def test_any_other_hook_is_read_with_plain_sql(sqlite, monkeypatch):
    from airflow_provider_timetables.sources.sql import database, dialects

    sqlite.init().add_event("demo", "2027-01-01 08:00", label="EU")
    sqlite.add_event("other", "2027-01-02 08:00", label="EU")
    monkeypatch.setattr(database, "dialect_of", lambda conn_type: dialects.Dialect())
    assert run_times(events(where={"label": "EU"})) == ["2027-01-01 08:00"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "nowhere"}, "table 'nowhere' of Connection 'schedules'.*init --conn-id schedules"),
        ({"column": "due"}, "no column 'due'.*'run_at'"),
        ({"where": {"region": "EU"}}, "no column 'region'"),
        ({"sql": "SELEC 1"}, "the query of Connection 'schedules'"),
    ],
)
def test_mistakes_name_the_cause(db, options, message):
    with pytest.raises(SourceError, match=message):
        stored(events(**options))


def test_too_many_rows_for_one_dag_are_refused(db, monkeypatch):
    monkeypatch.setattr(table.TableSource, "most_rows", 2)
    monkeypatch.setattr(table.TableSource, "most_shared_rows", 2)
    for dag_id, day in [("big", 1), ("big", 2), ("big", 3), ("demo", 4)]:
        db.add_event(dag_id, f"2027-01-0{day} 08:00")
    assert run_times(events()) == ["2027-01-04 08:00"]
    with pytest.raises(SourceError, match="more than 2 rows"):
        stored(events(), "big")


def test_times_from_a_table(db, either_read):
    add = lambda **row: db.insert("timetable_times", **{"dag_id": "demo", **row})  # noqa: E731
    add(run_time="06:00", days="mon,wed")
    add(run_time="23:30", valid_from="2027-01-05", valid_until="2027-01-06")
    add(run_time="07:00", enabled=False)
    add(run_time="08:00", dag_id="other")
    add(run_time="09:00", days="someday")
    timetable = MultiTimeTimetable.from_table("schedules", timezone="Europe/Paris")
    assert run_times(timetable, 5, start="2027-01-04") == [
        "2027-01-04 05:00",
        "2027-01-05 22:30",
        "2027-01-06 05:00",
        "2027-01-06 22:30",
        "2027-01-11 05:00",
    ]
    assert parsed(timetable).description.endswith("1 unreadable row left out")


def test_postgres_times_with_a_zone_and_no_end(postgres):
    postgres.execute("CREATE TABLE slots (run_time timetz, days text[], valid_until timestamptz)")
    postgres.execute("INSERT INTO slots VALUES ('06:00+05:30', '{Monday}', 'infinity')")
    timetable = MultiTimeTimetable.from_table("schedules", "slots")
    assert run_times(timetable, 1, start="2027-01-01") == ["2027-01-04 00:30"]


def test_a_missing_table_is_no_outage_whatever_its_name(db):
    with pytest.raises(SourceError) as raised:
        stored(events("blocked_busy_disks"))
    assert not isinstance(raised.value, SourceUnavailable)
