"""`status` and `check` for all DAGs do a bounded amount of work for each, and still count right."""

from datetime import timedelta

import pytest
from airflow.providers.common.compat.sdk import Param

from airflow_provider_timetables import Blackout, CronTimetable, EventsFromTableTimetable
from airflow_provider_timetables.core.outcomes.timeline import Timeline
from airflow_provider_timetables.reports import live_schedule, overview
from airflow_provider_timetables.sources import table_client
from airflow_provider_timetables.sources.sql.database import Database
from tests.support.commands import command
from tests.support.planning import short, utc


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(live_schedule, "EVENTS_EACH_WAY", 2)
    for name, most in {"MOST_EXPLAINED": 2, "MOST_UNRECORDED": 10}.items():
        monkeypatch.setattr(overview, name, most)


@pytest.fixture
def calls(monkeypatch):
    """Gives a list that grows with each call of that method."""

    def watch(owner, name):
        seen, method = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *values, **named: seen.append(1) or method(*values, **named))
        return seen

    return watch


def summary():
    return command("status", "-o", "json").rows[0]


def add_hourly(db, first, count, **more):
    for hours in range(count):
        db.add_event("demo", short(utc(first) + timedelta(hours=hours)), **more)


def test_the_record_gives_the_counts_that_explaining_gives(demo, monkeypatch):
    demo.deploy(CronTimetable("0 * * * *"))
    demo.run_until("2027-03-01 02:30")
    demo.run_until("2027-03-01 03:30", ending="failed")
    demo.airflow.delete_runs("demo")
    demo.run_until("2027-03-01 04:30", ending=None)
    demo.airflow.end_runs(skipped="its row is disabled")
    demo.airflow.clock.move_to("2027-03-01 07:10")
    demo.run_until("2027-03-01 07:30")
    demo.airflow.clock.move_to("2027-03-01 11:10")
    demo.airflow.add_run("demo", "2027-02-27 05:00", "failed")

    counted = summary()
    assert [counted[state] for state in ("success", "failed", "skipped", "missed")] == [4, 2, 1, 5]
    monkeypatch.setattr(overview, "MOST_EXPLAINED", 1000)
    monkeypatch.setattr(overview, "MOST_UNRECORDED", 1000)
    assert summary() == counted


def test_misses_beyond_the_limit_are_owned_up_to_and_counted_once_they_are_on_record(demo):
    demo.deploy(CronTimetable("0 * * * *", blackouts=Blackout.between("2027-01-01", "2027-03-02")))
    demo.run_until("2027-03-01 00:10")
    demo.airflow.clock.move_to("2027-03-02 20:10")
    _, out, err = command("status")
    assert (" 10+ " in out, "More runs were missed than are counted for demo" in err) == (True, True)
    assert "Missed at least 10 runs" in command("check").out
    demo.airflow.turn()
    assert (summary()["missed"], command("status").err) == (20, "")


def test_only_events_near_the_present_are_read_and_their_edits_count_at_once(paper_schedule, db, calls):
    add_hourly(db, "2027-03-01 01:00", 8)
    demo = paper_schedule(db).deploy(EventsFromTableTimetable("schedules"))
    demo.airflow.deploy("second", EventsFromTableTimetable("schedules", dag_id="demo"))
    db.execute("DELETE FROM timetable_events WHERE run_at = %s", db.moment("2027-03-01 01:00"))
    whole_reads, connections = calls(table_client, "_read"), calls(Database, "_connect")
    assert summary()["next_utc"] == "2027-03-01T02:00:00+00:00"
    assert (len(whole_reads), len(connections)) == (0, 1)
    db.add_event("demo", "2027-03-01 00:30")
    assert summary()["next_utc"] == "2027-03-01T00:30:00+00:00"
    assert len(command("agenda", "today", "-o", "json").rows) == 2 * 8


def test_a_bad_conf_is_found_however_far_ahead_it_is(paper_schedule, db):
    add_hourly(db, "2027-03-01 01:00", 6, conf='{"region": "EU"}')
    params = {"region": Param("EU", enum=["EU"])}
    paper_schedule(db).deploy(EventsFromTableTimetable("schedules"), params=params)
    assert summary()["invalid"] == 0
    db.add_event("demo", "2030-01-01 00:00", conf='{"region": "eu"}')
    assert summary()["invalid"] == 1


def test_a_long_grace_is_searched_again_only_after_an_edit(demo, calls):
    add_hourly(demo.db, "2027-01-01", 60)
    add_hourly(demo.db, "2027-04-01", 1)
    demo.deploy(EventsFromTableTimetable("schedules", grace=timedelta(365)))
    demo.run_until("2027-03-01 00:10")
    findings = calls(Timeline, "_verdict")
    assert (
        summary()["next_utc"][:10]
        == command("preview", "demo", "-o", "json").rows[0]["utc"][:10]
        == "2027-04-01"
    )
    assert len(findings) < 20
    demo.db.add_event("demo", "2027-01-01 00:30")
    assert command("preview", "demo", "-o", "json").rows[0]["utc"][:16] == "2027-01-01T00:30"
