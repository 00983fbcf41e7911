"""What takes tens of seconds on a real clock."""

from unittest.mock import Mock

from airflow_provider_timetables import (
    Blackout,
    BusinessCalendar,
    BusinessDayTimetable,
    EventsFromTableTimetable,
    MultiTimeTimetable,
)
from airflow_provider_timetables.core.time.instants import EARLIEST, SECOND
from airflow_provider_timetables.record.ports import Confirmation
from airflow_provider_timetables.scheduler.readings import Readings


def test_the_last_business_day_does_not_come_twice_when_a_closure_is_deleted(demo):
    for day in (30, 31):
        demo.add("holidays", day=f"2027-03-{day}")
    calendar = BusinessCalendar.from_table("schedules", until="2027-12-31")
    demo.deploy(BusinessDayTimetable("09:00", calendar, nth=-1))
    demo.run_until("2027-03-29 10:00")
    demo.execute("DELETE FROM timetable_holidays")
    assert demo.run_until("2027-05-01") == ["03-29 09:00", "04-30 09:00"]


def test_emptying_and_reloading_the_blackouts_opens_no_gap(demo):
    demo.add("blackouts", starts_at="2027-03-01 08:00", ends_at="2027-03-01 10:00")
    for at in ("09:00:06", "09:30"):
        demo.add("events", run_at=f"2027-03-01 {at}")
    demo.deploy(EventsFromTableTimetable("schedules", blackouts=Blackout.from_table("schedules")))
    demo.run_until("2027-03-01 09:00")
    demo.execute("DELETE FROM timetable_blackouts")
    demo.run_until("2027-03-01 09:00:14")
    demo.add("blackouts", starts_at="2027-03-01 08:00", ends_at="2027-03-01 09:10")
    assert demo.run_until("2027-03-01 11:00") == ["03-01 09:30"]


def test_a_timetable_with_no_table_waits_for_max_active_runs_past_its_grace(demo):
    demo.deploy(MultiTimeTimetable(["09:00", "09:01"], grace=20, missed="all"))
    demo.airflow.change("demo", max_active_runs=1)
    assert demo.run_until("2027-03-01 09:30", ending=None) == ["03-01 09:00"]
    assert demo.run_until("2027-03-01 09:40") == ["03-01 09:00", "03-01 09:30"]


def test_a_scheduler_that_starts_waits_a_minute_for_a_watcher_that_has_gone(monkeypatch):
    monkeypatch.setenv("AIRFLOW__TIMETABLES__WATCH", "False")
    store, clock = Mock(confirmed=lambda _: {"demo": Confirmation(-SECOND, EARLIEST)}), Mock(now=lambda: 0)
    readings = Readings(store, clock)

    def waits_at(now):
        clock.now = lambda: now
        readings.update([(Mock(dag_id="demo"), 0)])
        return readings.waited("demo", 0, EARLIEST, now) is None

    assert [waits_at(seconds * SECOND) for seconds in (0, 59, 60)] == [True, True, False]
