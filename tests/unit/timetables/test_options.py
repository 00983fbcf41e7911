from datetime import timedelta, timezone
from types import SimpleNamespace

import pytest
import time_machine

from airflow_provider_timetables import EventsFromTableTimetable, MultiDateTimetable, MultiTimeTimetable
from airflow_provider_timetables.compat import AIRFLOW
from airflow_provider_timetables.compat.new_runs import create_run
from airflow_provider_timetables.core.outcomes.runs import NewRun
from airflow_provider_timetables.core.time.instants import Span
from airflow_provider_timetables.errors import InvalidValue, TimetablesError
from tests.support.planning import instant, intervals, parsed, plan, run_times, short, utc

MORNING = ["2027-03-02 08:00", "2027-03-02 09:00", "2027-03-02 09:10", "2027-03-02 10:00"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, MORNING[1:]),
        ({"grace": 1800}, MORNING[1:]),
        ({"grace": timedelta(minutes=29)}, MORNING[2:]),
        ({"grace": timedelta(days=1)}, MORNING),
        ({"missed": "latest"}, MORNING[2:]),
        ({"missed": "latest", "grace": 60}, MORNING[3:]),
    ],
)
def test_late_runs(options, expected):
    assert run_times(MultiDateTimetable(MORNING, **options), now="2027-03-02 09:30") == expected


def test_catchup_ignores_grace_and_missed():
    assert run_times(MultiDateTimetable(["2020-05-01", "2020-05-02"], grace=1, missed="latest")) == [
        "2020-05-01 00:00",
        "2020-05-02 00:00",
    ]


def test_the_latest_missed_run_is_the_latest_before_end_date():
    timetable = MultiDateTimetable(MORNING, missed="latest")
    assert run_times(timetable, now="2027-03-02 09:30", end="2027-03-02 09:05") == [MORNING[1]]


def test_the_site_sets_the_default_grace(monkeypatch):
    monkeypatch.setenv("AIRFLOW__TIMETABLES__GRACE", "7200")
    assert run_times(MultiDateTimetable(MORNING), now="2027-03-02 09:30") == MORNING
    monkeypatch.setenv("AIRFLOW__TIMETABLES__GRACE", "2h")
    with pytest.raises(InvalidValue, match=r"\[timetables\] grace = '2h'"):
        MultiDateTimetable(MORNING)


def test_the_dags_dates_bound_the_logical_date_inclusively():
    assert run_times(MultiDateTimetable(MORNING), start=MORNING[1], end=MORNING[2]) == MORNING[1:3]
    hour_long = MultiDateTimetable(MORNING, interval=timedelta(hours=1))
    assert intervals(hour_long, start=MORNING[0], end="2027-03-02 08:10") == [
        (MORNING[0], MORNING[1]),
        ("2027-03-02 08:10", MORNING[2]),
    ]


def test_the_first_row_runs_from_start_date():
    timetable = MultiDateTimetable(MORNING[:2], interval="since_previous")
    assert intervals(timetable, start="2027-03-01") == [("2027-03-01 00:00", MORNING[0]), tuple(MORNING[:2])]


def test_a_first_row_on_start_date_does_not_take_the_second_rows_logical_date():
    timetable = MultiDateTimetable(MORNING[:2], interval="since_previous")
    assert intervals(timetable, start=MORNING[0]) == [
        (MORNING[0], MORNING[0]),
        ("2027-03-02 08:00:00.000001", MORNING[1]),
    ]


@pytest.mark.parametrize(
    ("interval", "at", "expected"),
    [
        ("exact", "2027-03-02 09:30", ["2027-03-02 09:30"] * 2),
        (600, "2027-03-02 09:30", ["2027-03-02 09:20", "2027-03-02 09:30"]),
        ("since_previous", "2027-03-02 09:30", MORNING[1:3]),
        ("since_previous", "2027-03-01 09:30", ["2027-03-01 09:30"] * 2),
    ],
)
def test_a_manual_run_never_takes_a_future_moment(interval, at, expected):
    timetable = parsed(MultiDateTimetable(MORNING, interval=interval))
    assert list(map(short, timetable.infer_manual_data_interval(run_after=utc(at)))) == expected


def test_the_zone_is_the_dags_unless_given():
    shared = MultiTimeTimetable(["06:15", "07:14"], days="mon-fri")
    assert run_times(shared, 1, zone="Asia/Tokyo") == ["2020-01-01 21:15"]
    assert parsed(shared, zone="Europe/Paris").description == "06:15 and 07:14 Europe/Paris Monday to Friday"
    fixed = MultiTimeTimetable("06:15", timezone=timezone(-timedelta(hours=3, minutes=30)))
    assert run_times(fixed, 1, zone="Asia/Tokyo") == ["2020-01-01 09:45"]


def test_an_own_description_keeps_the_zone_and_fits_airflows_column():
    assert parsed(MultiDateTimetable([], description="Cutover")).description == "Cutover (UTC)"
    long = parsed(MultiDateTimetable([], description="x" * 5000, timezone="Asia/Tokyo")).description
    assert len(long) <= 1000
    assert long.endswith("(Asia/Tokyo)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timezone": "Paris"}, "'Paris'.*'Europe/Paris'"),
        ({"timezone": "../../etc/passwd"}, "not a known time zone"),
        ({"grace": -1}, "grace=-1"),
        ({"grace": "1h"}, "grace='1h'.*timedelta"),
        ({"grace": float("nan")}, "grace=nan"),
        ({"missed": "none"}, "'none'.*'all', 'latest'"),
        ({"interval": "daily"}, "'daily'.*'since_previous'"),
        ({"timzone": "UTC"}, "timzone=.*timezone"),
        ({"where": "region = 'EU'"}, "Map columns to values"),
        ({"where": {"region": []}}, r"where\['region'\]"),
        ({"timeout": 0}, "timeout=0"),
        ({"watch": "no"}, "watch='no'"),
        ({"table": ""}, "table=''"),
        ({"at": "noon"}, "'noon'"),
    ],
)
def test_bad_options_fail_in_the_constructor(options, message):
    with pytest.raises(InvalidValue, match=message):
        EventsFromTableTimetable("schedules", **options)


def test_a_uri_given_as_conn_id_is_not_repeated():
    with pytest.raises(InvalidValue, match="conn_id is a URI") as error:
        EventsFromTableTimetable("postgres://me:hunter2@db/x")
    assert "hunter2" not in str(error.value)


def test_a_newer_format_deserializes_and_says_why_it_cannot_plan():
    timetable = MultiDateTimetable.deserialize({"format": 99, "description": "Later"})
    assert timetable.description == "Later"
    with pytest.raises(TimetablesError, match=r"format 99.*same release"):
        plan(timetable)


@pytest.mark.skipif(AIRFLOW < (3, 0), reason="Airflow 2 names the run itself, after its logical date")
def test_a_scheduled_run_is_named_after_its_moment_however_late_it_is_created():
    dag = SimpleNamespace(timetable=parsed(MultiDateTimetable(MORNING)), create_dagrun=SimpleNamespace)
    stored, due = SimpleNamespace(dag=dag, dag_id="demo", dag_hash=""), instant(MORNING[0])
    session = SimpleNamespace(scalar=lambda query: None)
    with time_machine.travel(utc(MORNING[1]).timestamp()):
        run_id = create_run(session, stored, NewRun(due, Span(due, due), "", (), due), job_id=1)
    assert run_id == "scheduled__2027-03-02T08:00:00+00:00"
