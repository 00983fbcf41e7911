"""A user's own table means what the same rows mean in a file."""

from contextlib import closing

import pytest

from airflow_provider_timetables import (
    Blackout,
    BusinessCalendar,
    BusinessDayTimetable,
    CronTimetable,
    EventsFromTableTimetable,
    MultiTimeTimetable,
)
from airflow_provider_timetables.sources.events import row_status
from airflow_provider_timetables.sources.table_client import TableClient
from tests.support.commands import command
from tests.support.paper_airflow import PaperAirflow, clock_at
from tests.support.planning import parsed, run_times


def create(db, columns, *rows):
    db.execute(
        f"CREATE TABLE plan ({columns.replace('LOCAL', 'datetime' if db.kind == 'mariadb' else 'timestamp')})"
    )
    for row in rows:
        db.execute(f"INSERT INTO plan VALUES ({', '.join(['%s'] * len(row))})", *row)


@pytest.fixture(params=[{"table": "plan"}, {"sql": "SELECT * FROM plan"}], ids=["table", "query"])
def plan(request):
    return request.param


def days_run(**options):
    """From Monday 27 to Friday 31 December 2027."""
    calendar = BusinessCalendar.from_table("schedules", **{"table": "plan", "until": "2028-12-31", **options})
    timetable = BusinessDayTimetable("06:00", calendar, interval="exact")
    return [int(run[8:10]) for run in run_times(timetable, start="2027-12-27", end="2028-01-01")]


@pytest.mark.parametrize("kind", ["LOCAL", "text"])
def test_an_events_own_zone(empty_db, plan, kind):
    rows = [("2027-04-05 06:00", "Asia/Tokyo"), ("2027-04-06 06:00", None), ("2027-04-07 06:00", "Mars")]
    create(empty_db, f"run_at {kind}, timezone text", *rows)
    timetable = EventsFromTableTimetable("schedules", **plan, timezone="Europe/Paris")
    assert run_times(timetable) == ["2027-04-04 21:00", "2027-04-06 04:00"]
    assert parsed(timetable).description.endswith("1 unreadable row left out")


def test_a_date_takes_its_rows_zone_and_time_or_else_the_timetables(empty_db):
    rows = [
        ("2027-03-14", "America/New_York", None),
        ("2027-03-15", "Asia/Tokyo", "18:30"),
        ("2027-03-16", None, "07:00"),
    ]
    create(empty_db, "run_at date, tz text, start_time time", *rows)
    timetable = EventsFromTableTimetable("schedules", "plan", at="06:00")
    assert run_times(timetable) == ["2027-03-14 10:00", "2027-03-15 09:30", "2027-03-16 07:00"]


def test_a_moment_with_an_offset_keeps_it(sqlite):
    create(sqlite, "run_at text, timezone text", ("2027-04-05 06:00+02", "Asia/Tokyo"))
    assert run_times(EventsFromTableTimetable("schedules", "plan")) == ["2027-04-05 04:00"]


@pytest.mark.parametrize(("column", "day"), [("is_active", 5), ("is_deleted", 6)])
def test_flags_of_events_times_and_blackouts(empty_db, column, day):
    rows = [(f"2027-04-0{n} 06:00", f"0{n}:00", f"2027-04-0{n}", f"2027-04-0{n + 1}", n == 5) for n in (5, 6)]
    create(empty_db, f"run_at LOCAL, run_time time, starts_at date, ends_at date, {column} boolean", *rows)
    days = {"start": "2027-04-05", "end": "2027-04-06 23:00"}
    assert run_times(EventsFromTableTimetable("schedules", "plan")) == [f"2027-04-0{day} 06:00"]
    assert {run[11:] for run in run_times(MultiTimeTimetable.from_table("schedules", "plan"), **days)} == {
        f"0{day}:00"
    }
    noon = CronTimetable("0 12 * * *", interval="exact", blackouts=Blackout.from_table("schedules", "plan"))
    assert run_times(noon, **days) == [f"2027-04-0{11 - day} 12:00"]


def test_a_flag_that_where_filters_on_is_the_users_own(sqlite):
    create(sqlite, "run_at text, active text", ("2027-04-05", "A"), ("2027-04-06", "X"))
    timetable = EventsFromTableTimetable("schedules", "plan", where={"active": "A"})
    assert run_times(timetable) == ["2027-04-05 00:00"]


@pytest.mark.parametrize(("column", "runs"), [("until", [31]), ("end_date", [31]), ("reopens", [30, 31])])
def test_a_closure_of_several_days(empty_db, plan, column, runs):
    create(empty_db, f"day date, {column} date", ("2027-12-27", "2027-12-30"), ("2027-06-01", None))
    assert days_run(**plan) == runs


@pytest.mark.parametrize(
    ("column", "row", "runs"),
    [
        ("until", ("2027-12-29", "2027-12-28"), [27, 30, 31]),
        ("until", ("2027-12-29", "further notice"), [27, 28]),
        ("until", ("2019-12-29", "2019-12-32"), [27, 28, 29, 30, 31]),
        ("end_date", ("2027-12-28", "2027-12-30 00:00"), [27, 31]),
    ],
)
def test_an_unreadable_end_stops_only_what_it_could_forbid(sqlite, column, row, runs):
    create(sqlite, f"day text, {column} text", row)
    assert days_run() == runs


@pytest.mark.parametrize(
    ("column", "runs"),
    [
        ("is_holiday boolean", [28, 29, 30, 31]),
        ("holiday boolean", [28, 29, 30, 31]),
        ("is_working_day boolean", [27, 29, 30, 31]),
        ("is_closed boolean", [28, 29, 30, 31]),
        ("is_active boolean", [28, 29, 30, 31]),
        ("cancelled boolean", [27, 29, 30, 31]),
    ],
)
def test_flags_of_holidays(empty_db, column, runs):
    create(empty_db, f"day date, {column}", ("2027-12-27", True), ("2027-12-28", False))
    assert days_run() == runs


def test_a_column_called_holiday_may_hold_names(sqlite):
    create(sqlite, "day date, holiday text", ("2027-12-27", "Boxing Day"), ("2027-12-28", None))
    assert days_run() == [29, 30, 31]


def test_columns_that_look_meaningful_and_are_not_read(empty_db):
    columns = "run_at date, timezone text, status text, region text, rrule text, cron text, zone text, "
    create(
        empty_db,
        columns + "country text, notes text, enabled boolean, is_active boolean",
        ("2027-04-05", "UTC", "draft", "EU", "FREQ=DAILY", None, "A", "FR", "a", True, True),
        ("2027-04-06", "UTC", "final", "EU", None, None, "A", "DE", "b", True, False),
    )
    timetable = EventsFromTableTimetable("schedules", "plan", where={"country": ["FR", "DE"]})
    [source] = timetable.definition.sources.values()
    with closing(TableClient("schedules")) as client:
        assert client.ask(source, lambda table: table.unread(["demo"])) == [
            "status",
            "rrule",
            "zone",
            "is_active",
        ]


@pytest.mark.parametrize(
    ("run_at", "state"), [("0027-04-05", "invalid"), ("1899-12-30", "invalid"), ("9999-12-31", "disabled")]
)
def test_a_year_outside_the_range_is_reported_as_such(run_at, state):
    _, status = row_status({"run_at": run_at})
    assert (status.state, "outside 1900-01-02 to 9998-12-31" in str(status.reason)) == (state, True)


def test_check_warns_of_a_column_that_is_not_read(sqlite, tmp_path, monkeypatch):
    create(sqlite, "run_at text, status text", ("2027-04-05", "draft"), ("2028-04-06", "final"))
    with clock_at("2027-03-02") as clock:
        airflow = PaperAirflow(tmp_path, monkeypatch, clock)
        airflow.deploy("demo", EventsFromTableTimetable("schedules", "plan", watch=False))
        airflow.turn()
        [finding] = command("check", "demo", "-o", "json").rows
    assert finding["level"] == "warning"
    assert "The column 'status' of table 'plan' of Connection 'schedules' is not read" in finding["message"]
