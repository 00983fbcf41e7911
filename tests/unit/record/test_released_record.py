"""A record that a release kept goes on in every later one, with no run lost or repeated."""

import sqlite3
from contextlib import closing

import pytest

from airflow_provider_timetables import (
    Blackout,
    BusinessCalendar,
    CronTimetable,
    EventsFromTableTimetable,
    MultiTimeTimetable,
)
from airflow_provider_timetables.record import schema
from tests.support.paths import RELEASED


def timetable():
    limits = {
        "calendar": BusinessCalendar.from_table("schedules", until="2027-12-31"),
        "blackouts": Blackout.from_table("schedules"),
        "grace": 7 * 86400,
    }
    return (
        CronTimetable.from_table("schedules", **limits)
        | MultiTimeTimetable.from_table("schedules", **limits)
        | EventsFromTableTimetable("schedules", **limits)
    )


def add_rows(demo):
    """As they were when the record was saved, on Wednesday, 3 March, at noon."""
    demo.add("rules", cron="0 9 * * *", conf={"customer": "acme"})
    demo.add("times", run_time="10:00")
    demo.add("events", run_at="2027-03-01 07:00", conf={"plant": "Lyon"})
    demo.add("events", run_at="2027-03-02 07:00")
    demo.add("events", run_at="2027-03-03 15:00")
    demo.add("events", replaces="2027-03-04 10:00", run_at="2027-03-04 11:00")


@pytest.mark.parametrize("dump", sorted(RELEASED.glob("record-*.sql")), ids=lambda path: path.stem)
def test_scheduling_goes_on_from_a_released_record(demo, dump):
    """It has runs on Monday and Wednesday, and Tuesday was a holiday. Airflow has cleaned those runs."""
    add_rows(demo)
    demo.airflow.clock.move_to("2027-03-03 12:00")
    demo.deploy(timetable())
    with closing(sqlite3.connect(demo.airflow.engine.url.database)) as metadata:
        newer = [
            name for name in schema.dags.metadata.tables if f"CREATE TABLE {name} (" not in dump.read_text()
        ]
        metadata.executescript("".join(f"DROP TABLE {name};" for name in newer) + dump.read_text())
    schema._existing.clear()
    schema.create()

    demo.execute("UPDATE timetable_times SET run_time = '13:00'")
    demo.execute("UPDATE timetable_rules SET cron = '0 14 * * *'")
    demo.run_until("2027-03-04 23:00")
    assert demo.airflow.runs("demo") == [
        ("2027-03-03 15:00", {}),
        ("2027-03-04 13:00", {}),
        ("2027-03-04 14:00", {"customer": "acme"}),
    ]
    assert [start for start, _, _ in demo.dates()][1] == "03-04 11:00"
    assert ("excluded", "Strike (timetable_holidays)") in demo.states("2027-03-02", "2027-03-02 08:00")
