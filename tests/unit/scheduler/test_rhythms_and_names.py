"""Rules that count business days, and rules that are known by their names."""

import pytest

from airflow_provider_timetables import BusinessCalendar, CronTimetable

EVERY_THIRD = {"every": "3 business days", "valid_from": "2027-03-01"}


@pytest.fixture(params=["in the DAG", "in a row"])
def every_third(request, demo):
    calendar = BusinessCalendar.from_table("schedules", until="forever")
    if request.param == "in the DAG":
        return demo.deploy(CronTimetable("0 9 * * *", calendar=calendar, **EVERY_THIRD))
    demo.add("rules", cron="0 9 * * *", **EVERY_THIRD)
    return demo.deploy(CronTimetable.from_table("schedules", calendar=calendar))


def test_a_holiday_ahead_moves_all_later_runs(every_third):
    every_third.run_until("2027-03-02")
    every_third.add("holidays", day="2027-03-03")
    assert every_third.run_until("2027-03-12") == ["03-01 09:00", "03-05 09:00", "03-10 09:00"]


def test_a_holiday_in_the_past_makes_no_past_day_a_missed_one(every_third):
    every_third.run_until("2027-03-11 12:00")
    every_third.add("holidays", day="2027-03-02")
    assert every_third.run_until("2027-03-16") == ["03-01 09:00", "03-04 09:00", "03-09 09:00", "03-15 09:00"]
    assert "missed" not in dict(every_third.states("2027-03-01", "2027-03-16"))


def test_a_rule_has_no_past_though_a_holiday_was_deleted_before_it_came(demo):
    demo.add("holidays", day="2027-03-02")
    calendar = BusinessCalendar.from_table("schedules", until="forever")
    demo.deploy(CronTimetable.from_table("schedules", calendar=calendar, grace=2 * 86400))
    demo.run_until("2027-03-03")
    demo.execute("DELETE FROM timetable_holidays")
    demo.run_until("2027-03-05 12:00")
    demo.add("rules", cron="0 9 * * *", **EVERY_THIRD)
    demo.run_until("2027-03-05 13:00")
    assert {state for state, _ in demo.states("2027-03-01", "2027-03-06")} == {"excluded"}
    demo.deploy(CronTimetable.from_table("schedules", calendar=calendar, grace=3 * 86400))
    assert demo.run_until("2027-03-11") == ["03-10 09:00"]


def test_an_unreadable_holiday_holds_the_runs_that_it_could_move(every_third):
    every_third.add("holidays", day="2019-02-30")
    assert every_third.run_until("2027-03-02") == ["03-01 09:00"]
    every_third.add("holidays", day="2027-02-30")
    assert every_third.run_until("2027-03-12") == ["03-01 09:00"]


def test_rows_have_their_own_weeks_and_calendars(demo):
    demo.add("rules", cron="0 9 * * mon", weeks="even", conf={"n": "even"})
    demo.add("rules", cron="0 8 * * mon", conf={"n": "odd"})
    demo.add(
        "rules",
        cron="0 7 * * *",
        every="9 business days",
        valid_from="2027-03-01",
        calendar="SA",
        conf={"n": "SA"},
    )
    demo.deploy(CronTimetable.from_table("schedules", weeks="odd"))
    assert demo.run_until("2027-03-09") == ["03-01 07:00 SA", "03-01 08:00 odd", "03-08 09:00 even"]


def test_a_name_holds_through_a_reload_that_changes_the_id_the_time_and_the_conf(demo):
    demo.add("rules", name="acme", cron="0 9 * * *", conf={"customer": "acme"})
    demo.add("rules", name="bolt", cron="0 16 * * *", conf={"customer": "bolt"})
    demo.deploy(CronTimetable.from_table("schedules"))
    demo.run_until("2027-03-01 10:00")
    demo.db.run_script(
        "DELETE FROM timetable_rules; INSERT INTO timetable_rules (id, dag_id, name, cron, conf) VALUES"
        """ (1, 'demo', 'bolt', '0 17 * * *', '{"customer": "Bolt"}'),"""
        """ (2, 'demo', 'acme', '0 15 * * *', '{"customer": "Acme"}')"""
    )
    demo.execute("SELECT 1")
    assert demo.run_until("2027-03-02") == ["03-01 09:00 acme", "03-01 17:00 Bolt"]
