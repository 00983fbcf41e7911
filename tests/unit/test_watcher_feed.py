"""How the watcher reads tables, and when it stays away."""

import os
import subprocess
import sys
import threading

import pytest
from airflow_provider_timetables.watcher.live import FreshSchedule

from airflow_provider_timetables import Blackout, CronTimetable, EventsFromTableTimetable
from airflow_provider_timetables.core.time.instants import HOUR, MINUTE, from_datetime, to_naive
from airflow_provider_timetables.core.time.zones import get_zone
from airflow_provider_timetables.sources.reader import Reader
from airflow_provider_timetables.timetables.base import BaseTimetable
from airflow_provider_timetables.timetables.boundary import now
from airflow_provider_timetables.watcher import STAND_DOWN
from airflow_provider_timetables.watcher import poller as feed
from tests.support.planning import parsed, plan, run_times, utc
from tests.support.waiting import wait_until


@pytest.fixture
def watch(monkeypatch):
    monkeypatch.setattr(feed, "POLL_SECONDS", 0.05)
    running = feed.Poller("schedules", None, lambda: None)

    def subscribe(*dag_ids, timetable=None):
        [source] = (timetable or EventsFromTableTimetable("schedules")).definition.sources.values()
        topic = feed.PollQuery(source.identity, HOUR, 10 * MINUTE)
        running.subscribe({topic: feed.Subscription(source, frozenset(dag_ids))})
        wait_until(lambda: topic in running.results, "a first poll", poll=0.02)
        return running, lambda: running.results[topic]

    yield subscribe
    running.subscribe(None)


def moments(sighting, dag_id):
    return list(sighting.fetched.rows_for(dag_id).moments(get_zone("UTC"), 0).between(*sighting.window))


def test_one_query_serves_every_dag_of_a_table(db, watch):
    _, sighting = watch("one", "two")
    soon = now() + MINUTE
    db.add_event("one", to_naive(soon))
    db.add_event("two", to_naive(soon + 1))
    db.add_event("two", to_naive(soon + 24 * HOUR))
    wait_until(lambda: moments(sighting(), "two"), "the new rows", poll=0.02)
    assert (moments(sighting(), "one"), moments(sighting(), "two")) == ([soon], [soon + 1])


def test_it_keeps_one_connection_and_gets_a_new_one_after_a_restart(postgres, postgres_server, watch):
    postgres.init()
    _, sighting = watch("one")
    sessions = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND query = 'ROLLBACK'"

    def after_more_polls():
        for _ in range(3):
            last = sighting()
            wait_until(lambda seen=last: sighting() is not seen, "a poll", poll=0.02)
        return wait_until(lambda: postgres.execute(sessions), "an idle session", poll=0.02)

    [first] = after_more_polls()
    assert after_more_polls() == [first]
    postgres_server.stop()
    postgres_server.start()
    assert after_more_polls() != [first]


def test_it_hands_fresh_rows_to_the_next_parse(sqlite, watch):
    sqlite.init()
    timetable = parsed(EventsFromTableTimetable("schedules"))
    sqlite.add_event("demo", "2037-01-01 08:00")
    running, _ = watch("demo")
    done = threading.Event()
    running.refresh_cache(Reader(*timetable.snapshot.sources.values(), "demo"), then=done.set)
    assert done.wait(30)
    assert run_times(EventsFromTableTimetable("schedules")) == ["2037-01-01 08:00"]


def test_one_dags_unreadable_blackout_does_not_blind_it_to_the_others(sqlite, watch):
    sqlite.execute("CREATE TABLE timetable_blackouts (dag_id text, starts_at text, ends_at text)")
    sqlite.execute("INSERT INTO timetable_blackouts VALUES ('bad', 'soon', 'later')")
    timetable = CronTimetable("@hourly", blackouts=[Blackout.from_table("schedules")])
    _, sighting = watch("bad", "good", timetable=timetable)
    assert [sighting().fetched.rows_for(dag_id).unreadable for dag_id in ("bad", "good")] == [1, 0]


def test_a_warehouse_is_left_asleep(sqlite, monkeypatch):
    from airflow_provider_timetables.sql import database, dialects

    monkeypatch.setattr(database, "dialect_of", lambda conn_type: dialects.Dialect())
    sqlite.execute("CREATE TABLE timetable_events (run_at text)")
    assert not parsed(EventsFromTableTimetable("schedules")).snapshot.watched
    assert parsed(EventsFromTableTimetable("schedules", watch=True)).snapshot.watched


@pytest.mark.parametrize(
    ("fresh_hours", "changed", "withdraws"), [([9], False, False), ([9, 10], True, False), ([10], True, True)]
)
def test_fresh_rows_replace_stored_ones_inside_the_window_only(sqlite, fresh_hours, changed, withdraws):
    sqlite.init()
    for hour in (1, 9, 23):
        sqlite.add_event("demo", f"2027-03-02 {hour:02}:00")
    stored = parsed(EventsFromTableTimetable("schedules"))
    [(key, source)] = stored.snapshot.sources.items()
    midnight = from_datetime(utc("2027-03-02"))
    rows = source.condense({"run_at": to_naive(midnight + hour * HOUR)} for hour in fresh_hours)
    live = FreshSchedule(stored.snapshot, {key: (rows, (midnight + 8 * HOUR, midnight + 11 * HOUR))})
    found = live.schedule.moments.between(midnight, midnight + 24 * HOUR)
    assert [(moment - midnight) // HOUR for moment in found] == [1, *fresh_hours, 23]
    assert (bool(live.changed), live.withdraws_a_run(*live.window)) == (changed, withdraws)


@pytest.mark.parametrize(("watched", "release"), [(None, "2027-03-02 09:00:13"), (False, "2027-03-02 09:00")])
def test_the_scheduler_gives_the_watcher_time_to_withdraw_an_overdue_run(
    sqlite, monkeypatch, watched, release
):
    sqlite.init().add_event("demo", "2027-03-02 09:00")
    sqlite.add_event("demo", "2027-03-02 09:01")
    timetable = parsed(EventsFromTableTimetable("schedules", watch=watched))
    monkeypatch.setattr(BaseTimetable, "scheduler_pid", os.getpid())
    overdue, coming = plan(timetable, now="2027-03-02 09:00:10")
    assert (overdue.logical_date, overdue.run_after) == (utc("2027-03-02 09:00"), utc(release))
    assert coming.run_after == utc("2027-03-02 09:01")


@pytest.mark.parametrize(
    "change",
    [
        "import airflow; airflow.__version__ = '4.0.0'",
        "import airflow.models.dagbag as module; del module.DagPriorityParsingRequest",
    ],
)
def test_it_stands_down_on_an_airflow_that_it_does_not_understand(change):
    code = f"{change}; from airflow_provider_timetables.watcher.service import main; main()"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert result.returncode == STAND_DOWN
    assert "stands down" in result.stdout + result.stderr
