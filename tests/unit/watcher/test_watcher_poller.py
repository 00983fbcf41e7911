"""How the watcher reads tables, and when it stays away."""

import subprocess
import sys
import time

import pytest

from airflow_provider_timetables import Blackout, CronTimetable, EventsFromTableTimetable
from airflow_provider_timetables.clock import now
from airflow_provider_timetables.core.time.instants import HOUR, MINUTE, to_naive
from airflow_provider_timetables.core.time.zones import get_zone
from airflow_provider_timetables.watcher import STAND_DOWN, poller
from tests.support.planning import parsed
from tests.support.waiting import wait_until


@pytest.fixture
def watch(monkeypatch):
    monkeypatch.setattr(poller, "POLL_SECONDS", 0.05)
    running = poller.Poller("schedules", None, lambda: None)

    def subscribe(*dag_ids, timetable=None):
        [source] = (timetable or EventsFromTableTimetable("schedules")).definition.sources.values()
        query = poller.PollQuery(source.identity, HOUR, 10 * MINUTE)
        running.subscribe({query: poller.Subscription(source, frozenset(dag_ids))})
        wait_until(lambda: query in running.results, "a first poll", poll=0.02)
        return running, lambda: running.results[query]

    yield subscribe
    running.subscribe(None)


def moments(result, dag_id):
    return list(result.fetched.rows_for(dag_id).moments(get_zone("UTC"), 0).between(*result.window))


def test_one_query_serves_every_dag_of_a_table(db, watch):
    _, result = watch("one", "two")
    soon = now() + MINUTE
    db.add_event("one", to_naive(soon))
    db.add_event("two", to_naive(soon + 1))
    db.add_event("two", to_naive(soon + 24 * HOUR))
    wait_until(lambda: moments(result(), "two"), "the new rows", poll=0.02)
    assert (moments(result(), "one"), moments(result(), "two")) == ([soon], [soon + 1])


@pytest.mark.parametrize("kind", ["text", "varchar(20)", "char(20)", "owner"])
def test_owners_stay_text_in_a_postgres_column_of_any_type(postgres, watch, kind):
    owners, soon = ['a","b', "NULL", "back\\slash", "{a b}", "100%s"], now() + MINUTE
    postgres.execute("CREATE TYPE owner AS ENUM (%s, %s, %s, %s, %s)", *owners)
    postgres.execute(f"CREATE TABLE plan (dag_id {kind}, run_at timestamp)")
    for number, owner in enumerate(owners):
        postgres.insert("plan", dag_id=owner, run_at=to_naive(soon + number))
    _, result = watch(*owners, timetable=EventsFromTableTimetable("schedules", table="plan"))
    assert [moments(result(), owner) for owner in owners] == [[soon + number] for number in range(5)]


def test_it_keeps_one_connection_and_gets_a_new_one_after_a_restart(postgres, postgres_server, watch):
    postgres.init()
    _, result = watch("one")
    sessions = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND query = 'ROLLBACK'"

    def after_more_polls():
        for _ in range(3):
            last = result()
            wait_until(lambda seen=last: result() is not seen, "a poll", poll=0.02)
        return wait_until(lambda: postgres.execute(sessions), "an idle session", poll=0.02)

    [first] = after_more_polls()
    assert after_more_polls() == [first]
    postgres_server.stop()
    postgres_server.start()
    assert after_more_polls() != [first]


def test_a_table_that_fails_is_reported_once_and_read_again(sqlite, watch, caplog):
    sqlite.execute("CREATE TABLE other (a text)")
    _, result = watch("one")
    for _ in range(2):
        last = result()
        wait_until(lambda seen=last: result() is not seen, "a poll", poll=0.02)
    assert (result().fetched, caplog.text.count("will try again")) == (None, 1)
    sqlite.init()
    wait_until(lambda: result().fetched, "an answer", poll=0.02)


def test_one_dags_unreadable_blackout_does_not_blind_it_to_the_others(sqlite, watch):
    sqlite.execute("CREATE TABLE timetable_blackouts (dag_id text, starts_at text, ends_at text)")
    sqlite.execute("INSERT INTO timetable_blackouts VALUES ('bad', 'soon', 'later')")
    timetable = CronTimetable("@hourly", blackouts=[Blackout.from_table("schedules")])
    _, result = watch("bad", "good", timetable=timetable)
    assert [result().fetched.rows_for(dag_id).unreadable for dag_id in ("bad", "good")] == [1, 0]


def test_a_warehouse_is_left_asleep(sqlite, monkeypatch):
    from airflow_provider_timetables.sources.sql import database, dialects

    monkeypatch.setattr(database, "dialect_of", lambda conn_type: dialects.Dialect())
    sqlite.execute("CREATE TABLE timetable_events (run_at text)")
    assert not parsed(EventsFromTableTimetable("schedules")).snapshot.watched
    assert parsed(EventsFromTableTimetable("schedules", watch=True)).snapshot.watched


@pytest.mark.parametrize(
    "change",
    [
        "from airflow_provider_timetables import compat; compat.AIRFLOW = (4, 0)",
        "from airflow.models.serialized_dag import SerializedDagModel as model; del model.write_dag",
    ],
)
def test_it_stands_down_on_an_airflow_that_it_does_not_understand(change):
    code = f"{change}; from airflow_provider_timetables.watcher_process import main; main()"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert result.returncode == STAND_DOWN
    assert "The watcher stops" in result.stdout + result.stderr


@pytest.mark.parametrize("table", ["timetable_events", "missing"])
def test_a_warehouse_that_is_watched_is_asked_once_a_minute(sqlite, monkeypatch, watch, table):
    from airflow_provider_timetables.sources.sql.dialects import SQLite

    monkeypatch.setattr(SQLite, "may_be_billed", True)
    sqlite.init()
    before = time.monotonic()
    running, _ = watch("one", timetable=EventsFromTableTimetable("schedules", table, watch=True))
    [pace] = running._paces.values()
    assert wait_until(lambda: pace.next_at, "the next poll to be planned", poll=0.02) >= before + 60
