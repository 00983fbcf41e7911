"""Each series has the intervals that it would have with the DAG to itself."""

from datetime import timedelta

import pytest

from airflow_provider_timetables import CronTimetable, EventsFromTableTimetable
from airflow_provider_timetables.clock import now
from airflow_provider_timetables.core.planning.schedule import Bounds
from airflow_provider_timetables.record.reading import read_record
from tests.support.planning import instant


def rules(**options):
    return CronTimetable.from_table("schedules", **options)


@pytest.mark.parametrize("interval", ["since_previous", timedelta(days=1)])
def test_runs_that_share_a_moment_keep_their_interval(demo, interval):
    for customer in "ab":
        demo.add("rules", cron="0 0 * * *", conf={"customer": customer})
    demo.airflow.clock.move_to("2027-03-01 12:00")
    demo.deploy(rules(interval=interval))
    demo.run_until("2027-03-03 01:00")
    assert demo.dates() == [
        ("03-01 00:00", "03-01 00:00", "03-02 00:00"),
        ("03-01 00:00:00.000001", "03-01 00:00", "03-02 00:00"),
        ("03-02 00:00", "03-02 00:00", "03-03 00:00"),
        ("03-02 00:00:00.000001", "03-02 00:00", "03-03 00:00"),
    ]


def intervals(demo):
    return [(start[6:], end[6:]) for _, start, end in demo.dates()]


def test_an_interval_takes_in_the_time_of_the_runs_that_it_covers(demo):
    demo.airflow.clock.move_to("2027-03-01 02:03:30")
    demo.deploy(CronTimetable("* * * * *", interval="since_previous"))
    demo.airflow.change("demo", max_active_runs=1)
    demo.run_until("2027-03-01 02:06:10", ending=None)
    demo.run_until("2027-03-01 02:07:10")
    assert intervals(demo) == [("02:03", "02:04"), ("02:04", "02:06"), ("02:06", "02:07")]


def test_but_not_that_of_a_missed_run(demo):
    demo.deploy(CronTimetable("30 * * * *", interval="since_previous"))
    demo.run_until("2027-03-01 01:00")
    demo.airflow.clock.move_to("2027-03-01 03:40")
    demo.run_until("2027-03-01 04:00")
    assert intervals(demo) == [("23:30", "00:30"), ("02:30", "03:30")]


@pytest.mark.parametrize("hour", ["06", "15"])
def test_intervals_tile_across_an_edit_of_the_time(demo, hour):
    demo.add("rules", cron="0 9 * * *")
    demo.deploy(rules(interval="since_previous"))
    demo.run_until("2027-03-01 10:00")
    demo.execute(f"UPDATE timetable_rules SET cron = '0 {hour} * * *'")
    demo.run_until("2027-03-02 16:00")
    assert demo.dates()[1][1:] == ("03-01 09:00", f"03-02 {hour}:00")


@pytest.mark.parametrize("days", [1, 2])
def test_a_backfill_plans_each_series_days(demo, days):
    for minute in range(28):
        demo.add("rules", cron=f"{minute} 6 * * *", conf={"customer": minute})
    stored = demo.deploy(rules(interval="since_previous")).airflow.stored["demo"]
    stored = stored._replace(bounds=Bounds(instant("2027-02-01"), instant(f"2027-02-0{days} 23:59:59")))
    planned = list(read_record(stored, now()).timeline(stored.snapshot, None, now()).backfill_runs())
    assert len({(run.conf, run.span) for run in planned}) == len(planned) == 28 * days
    assert {run.span.end - run.span.start for run in planned} == {86_400_000_000}


def test_a_run_moved_to_before_the_start_date_is_excluded_and_the_next_takes_its_interval(demo):
    timetable = CronTimetable("0 9 * * *", interval="since_previous") | EventsFromTableTimetable(
        "schedules", interval="since_previous"
    )
    demo.deploy(timetable, start="2027-03-01")
    demo.add("events", replaces="2027-03-03 09:00", run_at="2027-02-28 23:58")
    demo.run_until("2027-03-04 10:00")
    [(state, reason)] = demo.states("2027-03-03", "2027-03-03 23:59")
    assert (state, reason.endswith("before the DAG's start_date, 2027-03-01 00:00 UTC")) == ("excluded", True)
    assert [dates[1:] for dates in demo.dates()] == [
        ("03-01 09:00", "03-02 09:00"),
        ("03-02 09:00", "03-04 09:00"),
    ]
