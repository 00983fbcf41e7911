"""Rules, times, skips and moves in the status table."""

import json

import pytest
from airflow.providers.common.compat.sdk import Param

from airflow_provider_timetables import CronTimetable, EventsFromTableTimetable, MultiTimeTimetable
from airflow_provider_timetables.watcher.status import rule_status
from tests.support.paper_schedule import PaperSchedule
from tests.support.status_table import column, deployed_at


@pytest.fixture
def airflow(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("AIRFLOW__TIMETABLES__CACHE_TTL", "0")
    with deployed_at("2027-03-01", tmp_path, monkeypatch, caplog) as made:
        yield made


@pytest.fixture
def demo(airflow, sqlite):
    return PaperSchedule(airflow, sqlite.init())


def rules(*table, **options):
    return CronTimetable.from_table("schedules", *table, **options)


def events():
    return EventsFromTableTimetable("schedules")


def fate(demo, row_id, table="timetable_rules"):
    """Each status row of that row, as its day and time in UTC and its state."""
    demo.airflow.turn()
    demo.airflow.run_once()
    found = column(demo.db, "run_at, state", f"event_table = '{table}' AND event_id = {row_id}")
    return [f"{str(at)[8:16].replace('T', ' ')} {state}".strip() for at, state in found]


def test_a_rule_is_followed_from_its_insert_to_its_deletion(db, airflow):
    demo = PaperSchedule(airflow, db).deploy(rules())
    demo.add("rules", cron="0 9 * * *", conf={"customer": "acme"})

    def states():
        airflow.turn()
        airflow.run_once()
        query = "SELECT state FROM timetable_rules r JOIN timetable_event_status s ON s.event_id = r.id"
        return [state for (state,) in db.execute(f"{query} ORDER BY s.run_at IS NULL, s.run_at")]

    assert states() == ["planned"]
    airflow.run_until("2027-03-01 09:00", ending=None)
    assert states() == ["queued", "planned"]
    airflow.end_runs("failed")
    assert states() == ["failed", "planned"]
    airflow.run_until("2027-03-06")
    assert states() == ["success"] * 3 + ["planned"]
    before = column(db, "status_key, updated_at")
    airflow.restart()
    states()
    assert column(db, "status_key, updated_at") == before
    for edit, last in [("enabled = false", "disabled"), ("enabled = true, cron = 'soon'", "invalid")]:
        demo.execute(f"UPDATE timetable_rules SET {edit}")
        assert states() == ["success"] * 3 + [last]
    demo.execute("DELETE FROM timetable_rules")
    airflow.run_once()
    assert column(db) == []


def test_a_rule_that_cannot_run_has_one_row_with_the_reason(demo):
    demo.deploy(rules(), params={"size": Param(1, type="integer")})
    faults = [
        ({"cron": "0 25 * * *"}, "invalid", "25"),
        ({"timezone": "Mars/Base"}, "invalid", "Mars/Base"),
        ({"calendar": "Narnia"}, "invalid", "NARNIA"),
        ({"conf": '["hunter2"]'}, "invalid", "JSON object"),
        ({"conf": {"size": "hunter2"}}, "invalid", "'size'"),
        ({"enabled": False}, "disabled", "not enabled"),
        ({"valid_until": "2026-01-01"}, "excluded", "valid_until"),
    ]
    for values, *_ in faults:
        demo.add("rules", **{"cron": "0 9 * * *"} | values)
    demo.db.insert("timetable_rules", dag_id="dmeo", cron="0 9 * * *")
    demo.airflow.settle()
    *found, stray = column(demo.db, "state, reason")
    for (_, state, words), row in zip(faults, found, strict=True):
        assert (row[0], words.lower() in row[1].lower(), "hunter2" in row[1]) == (state, True, False), row
    assert stray[0] == "unknown_dag"


def test_a_day_off_comes_with_the_next_run_and_an_edit_keeps_the_past(demo):
    demo.deploy(rules())
    demo.add("rules", cron="0 9 * * *", calendar="US")
    demo.run_until("2027-03-05 10:00")
    past = ["03 09:00 success", "04 09:00 success", "05 09:00 success"]
    assert fate(demo, 1) == [*past, "06 09:00 excluded", "08 09:00 planned"]
    demo.execute("UPDATE timetable_rules SET cron = '0 15 * * *', calendar = NULL")
    assert fate(demo, 1) == [*past, "06 15:00 planned"]


def test_a_pause_and_a_scheduler_that_is_down_show_with_no_edit(demo):
    demo.deploy(rules())
    demo.add("rules", cron="0 9 * * *")
    demo.airflow.turn()
    for at, paused, states in [
        ("08:00", True, ["paused"]),
        ("09:10", False, ["planned", "planned"]),
        ("10:10", False, ["missed", "planned"]),
    ]:
        demo.airflow.change("demo", paused=paused)
        demo.airflow.clock.move_to(f"2027-03-01 {at}")
        demo.airflow.run_once()
        assert column(demo.db) == states


def test_times_rules_and_events_with_one_id_are_kept_apart(demo):
    demo.deploy(MultiTimeTimetable.from_table("schedules") | rules() | events())
    demo.add("times", run_time="08:00")
    demo.add("rules", cron="0 * * * *", conf={"a": 1})
    demo.add("events", run_at="2027-03-01 11:00", enabled=False)
    demo.run_until("2027-03-01 12:30")
    assert fate(demo, 1, "timetable_times") == ["01 08:00 success", "02 08:00 planned"]
    assert fate(demo, 1) == ["01 10:00 success", "01 11:00 success", "01 12:00 success", "01 13:00 planned"]
    assert fate(demo, 1, "timetable_events") == ["01 11:00 disabled"]
    before = column(demo.db, "status_key, state")
    demo.db.execute("DELETE FROM timetable_event_status")
    demo.airflow.settle()
    assert sorted(column(demo.db, "status_key, state")) == sorted(before)


def test_a_table_of_ones_own_needs_no_id(demo):
    demo.db.execute("CREATE TABLE plans (spec text)")
    demo.db.insert("plans", spec="0 9 * * *")
    demo.deploy(rules("plans", column="spec"))
    demo.airflow.run_until("2027-03-02 09:00", ending=None)
    demo.airflow.run_once()
    assert column(demo.db) == ["queued", "queued", "planned"]
    demo.airflow.end_runs()
    demo.airflow.run_once()
    assert column(demo.db) == ["success", "success", "planned"]


@pytest.mark.parametrize("narrowed", [{}, {"rule_id": 1}, {"conf": {"a": 1}}])
def test_rows_that_skip_and_move_have_the_fate_of_what_they_name(db, airflow, narrowed):
    demo = PaperSchedule(airflow, db).deploy(rules() | events())
    demo.add("rules", cron="0 9 * * *", conf={"a": 1})
    demo.add("events", replaces="2027-03-01 09:00", label="Stock take", **narrowed)
    demo.add("events", replaces="2027-03-09 09:00", run_at="2027-03-01 15:00", **narrowed)
    demo.add("events", replaces="2027-03-01 09:07", **narrowed)

    def states(table):
        airflow.turn()
        airflow.run_once()
        return column(db, where=f"event_table = 'timetable_{table}'")

    assert states("events") == ["excluded", "planned", "invalid"]
    assert states("rules") == ["excluded", "planned"]
    assert "Stock take" in column(db, "reason", "event_table = 'timetable_events'")[0]
    airflow.run_until("2027-03-01 15:00", ending=None)
    assert states("events") == ["excluded", "queued", "invalid"]
    airflow.clock.move_to("2027-03-01 20:00")
    states("events")
    airflow.end_runs()
    assert states("events") == ["excluded", "success", "invalid"]
    assert states("rules") == ["excluded", "planned", "success"]


def test_an_edit_a_skip_and_a_run_redo_only_their_rule(demo, monkeypatch):
    for number in range(30):
        demo.db.insert(
            "timetable_rules", dag_id="demo", cron=f"{number} 9 * * *", conf=json.dumps({"n": number})
        )
    demo.deploy(rules() | events())
    fate(demo, 1)
    redone, schedule_of = set(), rule_status._schedule_of
    monkeypatch.setattr(
        rule_status, "_schedule_of", lambda rule, *more: redone.add(rule.row.id) or schedule_of(rule, *more)
    )
    demo.execute("UPDATE timetable_rules SET cron = '0 10 * * *' WHERE id = 5")
    assert fate(demo, 5) == ["01 10:00 planned"]
    demo.add("events", replaces="2027-03-01 09:06", rule_id=7)
    assert fate(demo, 7) == ["01 09:06 excluded", "02 09:06 planned"]
    demo.run_until("2027-03-01 09:00")
    assert fate(demo, 1) == ["01 09:00 success", "02 09:00 planned"]
    assert redone == {1, 5, 7}
