"""The standard tables, made by `init` or from the printed DDL."""

import sqlite3
import time
from contextlib import closing

import pytest

from airflow_provider_timetables import EventsFromTableTimetable
from airflow_provider_timetables.sql.schema import metadata
from tests.support.commands import command
from tests.support.planning import run_times, utc


def init():
    return command("init", "--conn-id", "schedules")


def test_the_printed_ddl_runs_and_leaves_init_nothing_to_do(empty_db):
    ddl = command("schema", "--dialect", empty_db.kind).out
    if empty_db.kind == "sqlite":
        with closing(sqlite3.connect(empty_db.path)) as connection:
            connection.executescript(ddl)
    else:
        empty_db.execute(ddl)
    assert init().out == "The tables are already there.\n"
    empty_db.add_event("demo", "2027-01-01 08:00")
    assert run_times(EventsFromTableTimetable("schedules")) == ["2027-01-01 08:00"]


def test_init_adds_only_what_is_missing(empty_db):
    assert init().out == f"Created {', '.join(metadata.tables)}.\n"
    empty_db.add_event("demo", "2027-01-01 08:00")
    empty_db.execute("DROP TABLE timetable_times")
    assert init().out == "Created timetable_times.\n"
    assert empty_db.execute("SELECT count(*) FROM timetable_events") == [(1,)]
    assert empty_db.execute("SELECT version FROM timetable_schema") == [(1,)]


def test_init_leaves_a_newer_schema_alone(db):
    db.insert("timetable_schema", version=99)
    result = init()
    assert result.code == 1
    assert "schema version 99" in result.err


def test_rows_that_mean_nothing_are_refused(db):
    eight, nine = db.moment("2027-01-01 08:00"), db.moment("2027-01-01 09:00")
    if db.kind == "sqlite":
        eight, nine = "2027-01-01T10:00+02:00", "2027-01-01 09:00Z"
    db.insert("timetable_blackouts", starts_at=eight, ends_at=nine)
    for table, row in [
        ("events", {"dag_id": "demo"}),
        ("events", {"dag_id": "demo", "run_at": None}),
        ("events", {"dag_id": "demo ", "run_at": eight}),
        ("blackouts", {"starts_at": nine, "ends_at": eight}),
        (
            "times",
            {"dag_id": "a", "run_time": "06:00", "valid_from": "2027-02-01", "valid_until": "2027-01-01"},
        ),
    ]:
        with pytest.raises(Exception, match=r"(?i)constraint"):
            db.insert(f"timetable_{table}", **row)


def test_changing_a_label_does_not_move_the_run(db):
    db.add_event("demo", "2027-01-01 08:00")
    db.execute("UPDATE timetable_events SET label = %s", "元日 🎍")
    timetable = EventsFromTableTimetable("schedules", where={"label": "元日 🎍"})
    assert run_times(timetable) == ["2027-01-01 08:00"]


def test_the_documented_way_to_write_now(db):
    now = "strftime('%Y-%m-%dT%H:%M:%SZ', 'now')" if db.kind == "sqlite" else "now()"
    zone = {"postgres": "SET TimeZone = 'Asia/Tokyo';", "mariadb": "SET time_zone = '+09:00';", "sqlite": ""}
    db.execute(f"{zone[db.kind]} INSERT INTO timetable_events (dag_id, run_at) VALUES ('demo', {now})")
    [run] = run_times(EventsFromTableTimetable("schedules"), zone="Europe/Paris")
    assert abs(utc(run).timestamp() - time.time()) < 1800
