"""An edit counts from when it is first read, for its own row, whatever becomes of the ids."""

import json

import pytest

from airflow_provider_timetables import (
    Blackout,
    BusinessCalendar,
    CronTimetable,
    EventsFromTableTimetable,
    MultiTimeTimetable,
)
from airflow_provider_timetables.core.outcomes.timeline import Timeline

A, B = {"tenant": "a"}, {"tenant": "b"}


def events():
    return EventsFromTableTimetable("schedules")


def rules(**options):
    return CronTimetable.from_table("schedules", **options)


def closures():
    return BusinessCalendar.from_table("schedules", until="2027-12-31")


def reload(demo, *rows, table="rules", column="cron"):
    """Empties the table and numbers these from 1, in one edit."""
    demo.db.execute(f"DELETE FROM timetable_{table}")
    for number, (value, conf) in enumerate(rows, 1):
        values = {"id": number, "dag_id": "demo", column: value, "conf": json.dumps(conf)}
        demo.db.insert(f"timetable_{table}", **values)
    demo.airflow.parse("demo")


def test_a_reload_in_another_order_changes_nothing(demo):
    reload(demo.deploy(rules()), ("0 9 * * *", A), ("0 15 * * *", B))
    demo.run_until("2027-03-01 10:00")
    reload(demo, ("0 15 * * *", B), ("0 9 * * *", A))
    assert demo.run_until("2027-03-02 10:00") == ["03-01 09:00 a", "03-01 15:00 b", "03-02 09:00 a"]
    assert [state for state, _ in demo.states("2027-03-01", "2027-03-02")] == ["success", "success"]


def test_nor_does_it_hand_a_skip_to_another_tenant(demo):
    reload(demo.deploy(rules() | events()), ("0 9 * * *", A), ("0 9 * * *", B))
    demo.add("events", replaces="2027-03-01 09:00", rule_id=1)
    demo.run_until("2027-03-01 08:00")
    reload(demo, ("0 9 * * *", B), ("0 9 * * *", A))
    assert demo.run_until("2027-03-01 10:00") == ["03-01 09:00 b"]


def test_an_event_that_takes_anothers_id_still_runs(demo):
    demo.deploy(events()).airflow.change("demo", max_active_runs=1)
    at = "2027-03-01 09:00+00"
    reload(demo, (at, A), (at, B), table="events", column="run_at")
    demo.run_until("2027-03-01 09:10", ending=None)
    reload(demo, (at, B), (at, A), table="events", column="run_at")
    assert demo.run_until("2027-03-01 10:00") == ["03-01 09:00 a", "03-01 09:10 b"]


def test_a_new_rule_that_gets_a_deleted_ones_id_is_new(demo):
    reload(demo.deploy(rules()), ("0 9 * * *", A))
    demo.run_until("2027-03-01 10:00")
    reload(demo)
    demo.run_until("2027-03-01 11:00")
    reload(demo, ("0 15 * * *", B))
    assert demo.run_until("2027-03-01 16:00") == ["03-01 09:00 a", "03-01 15:00 b"]


def test_a_rule_that_is_edited_and_then_renumbered_runs_once_that_day(demo):
    demo.deploy(rules()).add("rules", id=7, cron="0 9 * * *", conf=A)
    demo.run_until("2027-03-01 10:00")
    demo.execute("UPDATE timetable_rules SET cron = '0 15 * * *'")
    demo.run_until("2027-03-01 11:00")
    reload(demo, ("0 15 * * *", A))
    assert demo.run_until("2027-03-02 16:00") == ["03-01 09:00 a", "03-02 15:00 a"]


@pytest.mark.parametrize(("cron", "state"), [("30 11 * * *", "success"), ("0 9 * * *", "missed")])
def test_a_run_that_is_edited_into_the_past_runs_or_is_missed(demo, cron, state):
    demo.deploy(rules()).add("rules", cron="0 15 * * *")
    demo.run_until("2027-03-01 12:00")
    demo.execute("UPDATE timetable_rules SET cron = %s", cron)
    demo.run_until("2027-03-01 16:00")
    assert [found for found, _ in demo.states("2027-03-01", "2027-03-02")] == [state]
    assert len(demo.airflow.logged("timetables.missed")) == (state == "missed")


def test_an_unrelated_rule_takes_over_nothing_from_one_that_was_deleted(demo):
    demo.deploy(rules()).airflow.change("demo", max_active_runs=1)
    reload(demo, ("0 9 * * *", A), ("0 9 * * *", B))
    demo.run_until("2027-03-01 10:30", ending=None)
    demo.db.execute("DELETE FROM timetable_rules WHERE id = 2")
    demo.add("rules", id=3, cron="0 10 * * *", conf={"tenant": "c"})
    assert demo.run_until("2027-03-01 12:00") == ["03-01 09:00 a"]


def test_catching_up_repeats_nothing_for_an_edited_rule(demo):
    demo.add("rules", cron="0 9,18 * * *", conf=A)
    demo.deploy(rules(), start="2027-03-01", catchup=True).run_until("2027-03-01 10:00")
    demo.execute("UPDATE timetable_rules SET cron = '0 9 * * *', conf = %s", json.dumps(B))
    assert demo.run_until("2027-03-02 10:00") == ["03-01 09:00 a", "03-02 09:00 b"]


@pytest.mark.parametrize(
    ("table", "timetable", "time"),
    [("rules", rules, {"cron": "0 20 * * *"}), ("times", None, {"run_time": "20:00"})],
)
def test_a_holiday_and_its_removal_go_by_the_rules_own_day(demo, table, timetable, time):
    demo.add(table, timezone="America/Los_Angeles", **time)
    for day in ("2027-03-02", "2027-03-03"):
        demo.add("holidays", day=day)
    demo.airflow.clock.move_to("2027-03-02 12:00")
    demo.deploy(
        timetable(calendar=closures())
        if timetable
        else MultiTimeTimetable.from_table("schedules", calendar=closures())
    )
    # 17:00 on the 2nd, there.
    demo.run_until("2027-03-03 01:00")
    demo.execute("DELETE FROM timetable_holidays WHERE day = '2027-03-02'")
    assert demo.run_until("2027-03-04 12:00") == ["03-03 04:00"]


def test_a_holiday_that_is_deleted_while_the_scheduler_is_down_revives_nothing(demo):
    demo.add("holidays", day="2027-03-01")
    demo.deploy(CronTimetable("0 9,20 * * *", calendar=closures())).run_until("2027-03-01 08:00")
    demo.airflow.clock.move_to("2027-03-01 19:00")
    demo.execute("DELETE FROM timetable_holidays")
    demo.airflow.clock.advance(60)
    assert demo.run_until("2027-03-01 21:00") == ["03-01 20:00"]
    assert demo.states("2027-03-01", "2027-03-01 10:00")[0][0] == "excluded"


@pytest.mark.parametrize(("added", "started"), [("09:00:10", "09:00:15"), ("09:01", "09:01")])
def test_a_holiday_deleted_during_an_outage_spares_an_event_that_is_added_later(demo, added, started):
    demo.add("holidays", day="2027-03-01")
    demo.add("events", run_at="2027-03-01 08:55", conf=A)
    demo.deploy(EventsFromTableTimetable("schedules", calendar=closures())).run_until("2027-03-01 08:00")
    demo.airflow.clock.move_to("2027-03-01 09:00")
    demo.execute("DELETE FROM timetable_holidays")
    demo.run_until(f"2027-03-01 {added}")
    demo.add("events", run_at="2027-03-01 08:57", conf=B)
    assert demo.run_until("2027-03-01 10:00") == [f"03-01 {started} b"]
    assert [state for state, _ in demo.states("2027-03-01", "2027-03-02")] == ["excluded", "success"]


def test_a_move_outlasts_a_holiday_that_rolls_its_old_time_before_the_start_date(demo):
    timetable = CronTimetable("0 9 * * *", calendar=closures(), roll="preceding") | events()
    demo.deploy(timetable, start="2027-03-01").add(
        "events", replaces="2027-03-01 09:00", run_at="2027-03-01 15:00"
    )
    demo.run_until("2027-03-01 08:00")
    demo.add("holidays", day="2027-03-01")
    assert demo.run_until("2027-03-01 16:00") == ["03-01 15:00"]


def test_a_holiday_that_rolls_a_new_rules_first_run_back_does_not_drop_it(demo):
    demo.airflow.clock.move_to("2027-03-01 09:10")
    demo.deploy(CronTimetable("0 9 * * *", calendar=closures(), roll="preceding")).run_until(
        "2027-03-01 09:20"
    )
    demo.add("holidays", day="2027-03-02")
    assert demo.run_until("2027-03-02 12:00") == ["03-01 09:20"]


def test_an_edit_has_no_other_rule_looked_at(demo, monkeypatch):
    reload(demo.deploy(rules() | events()), *(("* * * * *", {"tenant": n}) for n in range(12)))
    demo.run_until("2027-03-01 00:02:10")
    looked_at, finding = set(), Timeline._verdict
    monkeypatch.setattr(Timeline, "_verdict", lambda *given: looked_at.add(given[1].at) or finding(*given))
    demo.execute("UPDATE timetable_rules SET cron = '*/5 * * * *' WHERE id = 1")
    demo.run_until("2027-03-01 00:02:20")
    assert looked_at
    assert min(looked_at) > demo.airflow.clock.now()


def test_an_edit_into_a_blackout_gives_a_shifted_rule_no_past(demo):
    demo.add("rules", cron="0 9 * * *", shift=1)
    demo.add("blackouts", starts_at="2027-03-01 00:30", ends_at="2027-03-01 03:00")
    demo.deploy(rules(blackouts=Blackout.from_table("schedules"))).run_until("2027-03-01 00:10")
    demo.execute("UPDATE timetable_rules SET cron = '0 2 * * *'")
    assert demo.run_until("2027-03-01 12:00") == []
    assert demo.airflow.logged("timetables.missed") == []


def test_rules_of_one_time_and_conf_that_are_shifted_apart_both_run(demo):
    for shift in (0, -1):
        demo.add("rules", cron="0 9 3 * *", shift=shift, conf=A)
    assert demo.deploy(rules()).run_until("2027-03-04") == ["03-02 09:00 a", "03-03 09:00 a"]


def test_skipping_one_of_two_such_rules_leaves_the_other_its_wait_for_a_slot(demo):
    reload(demo.deploy(rules() | events()), ("0 8 * * *", B), ("0 9 * * *", A), ("0 9 * * *", A))
    demo.add("events", replaces="2027-03-01 09:00", rule_id=2)
    demo.airflow.change("demo", max_active_runs=1)
    demo.run_until("2027-03-01 09:30", ending=None)
    assert demo.run_until("2027-03-01 10:00") == ["03-01 08:00 b", "03-01 09:30 a"]
