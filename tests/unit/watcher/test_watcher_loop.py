"""The watcher's loop and the scheduler's, on real schedule databases. Neither DAG file is parsed again."""

import logging
from contextlib import closing, contextmanager
from unittest.mock import Mock

import pytest
import sqlalchemy as sa
from airflow.jobs.job import Job

from airflow_provider_timetables import (
    Blackout,
    BusinessCalendar,
    CronTimetable,
    EventsFromTableTimetable,
    MultiTimeTimetable,
)
from airflow_provider_timetables.calendars import from_table as calendar_tables
from airflow_provider_timetables.clock import now
from airflow_provider_timetables.compat import AIRFLOW, metadata
from airflow_provider_timetables.core.calendars.windows import BlackoutRows
from airflow_provider_timetables.core.outcomes.timeline import Timeline
from airflow_provider_timetables.record import dags, watchers
from airflow_provider_timetables.record.dag_record import DagRecord
from airflow_provider_timetables.record.store import SqlStore
from airflow_provider_timetables.scheduler.turn import DagTurn
from airflow_provider_timetables.sources.sql.client import writing
from airflow_provider_timetables.timetables import binding
from airflow_provider_timetables.watcher import loop, poller
from airflow_provider_timetables.watcher.watched import WatchedDag
from tests.support.metadata_edits import change_metadata
from tests.support.paper_airflow import PaperAirflow, clock_at
from tests.support.waiting import wait_until

START, DUE = "2027-03-02 08:55", "2027-03-02 09:00"


@pytest.fixture
def airflow(tmp_path, monkeypatch):
    # A slow machine must not change an answer.
    monkeypatch.setattr(loop, "LOADING_SECONDS", 600)
    monkeypatch.setattr(loop, "WRITING_SECONDS", 600)
    with clock_at(START) as clock:
        yield PaperAirflow(tmp_path, monkeypatch, clock)


@pytest.fixture
def watcher(airflow, monkeypatch):
    monkeypatch.setattr(poller, "POLL_SECONDS", 0.03)
    monkeypatch.setattr(poller, "PAUSE_PER_QUERY_SECOND", 1)
    monkeypatch.setattr(loop, "RETRY_SECONDS", 0)
    monkeypatch.setattr(loop, "StatusWriters", Mock)
    with closing(loop.on_this_host()) as running:
        yield running


@pytest.fixture
def follow(airflow, watcher):
    """Moves the clock on, and runs the watcher until it has handed over what the tables then hold."""

    def rounds(at=None, only=None):
        airflow.clock.move_to(at) if at else airflow.clock.advance(1)

        def is_current():
            watcher.turn()
            wanted = [dag for name, dag in watcher.dags.items() if only in (None, name)]
            return wanted and all(dag.asked_at == now() for dag in wanted)

        wait_until(is_current, "the watcher's reading", poll=0.02)

    return rounds


def events(table="timetable_events", **options):
    return EventsFromTableTimetable("schedules", table, **options)


def times(airflow, dag_id="demo"):
    airflow.turn()
    return [at[11:] for at, _ in airflow.runs(dag_id)]


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **more: calls.append(args) or original(*args, **more))
    return calls


def test_added_deleted_and_edited_rows_reach_the_scheduler(db, airflow, follow, caplog):
    caplog.set_level(logging.DEBUG)
    db.add_event("demo", "2027-03-02 08:58", label="deleted")
    db.add_event("demo", "2027-03-02 08:59", conf='{"plant": "Paris"}')
    db.add_event("demo", "2027-03-02 23:00")
    airflow.deploy("demo", events())
    follow()
    db.execute("DELETE FROM timetable_events WHERE id = 1")
    db.execute("""UPDATE timetable_events SET conf = '{"plant": "Lyon"}' WHERE id = 2""")
    db.add_event("demo", DUE, label="Wave 1")
    follow(DUE)
    airflow.run_until("2027-03-02 23:00")
    assert airflow.runs("demo") == [
        ("2027-03-02 08:59", {"plant": "Lyon"}),
        (DUE, {}),
        ("2027-03-02 23:00", {}),
    ]
    assert "Wave 1" in airflow.notes.values()
    assert ("Lyon" in caplog.text, "Wave 1" in caplog.text) == (False, False)


def test_a_row_behind_the_last_run_gets_its_own(sqlite, airflow, follow):
    sqlite.init().add_event("demo", DUE)
    airflow.deploy("demo", events())
    follow(DUE)
    assert times(airflow) == ["09:00"]
    sqlite.add_event("demo", "2027-03-02 08:30")
    follow()
    assert times(airflow) == ["08:30", "09:00"]


def test_a_row_that_is_added_and_taken_back_leaves_nothing(sqlite, airflow, follow):
    sqlite.init()
    airflow.deploy("demo", events())
    sqlite.add_event("demo", DUE)
    follow()
    sqlite.execute("DELETE FROM timetable_events")
    follow(DUE)
    assert times(airflow) == []


def test_a_parse_from_the_cache_does_not_undo_an_edit(sqlite, airflow, follow):
    sqlite.init().add_event("demo", DUE)
    airflow.deploy("demo", events(cache_ttl=3600))
    sqlite.execute("DELETE FROM timetable_events")
    follow()
    airflow.deploy("demo", events(cache_ttl=3600, description="Edited"))
    airflow.run_until(DUE)
    assert times(airflow) == []


def test_an_outage_keeps_the_last_edits_and_holds_no_run_back(sqlite, airflow, follow):
    sqlite.init().add_event("demo", "2027-03-02 08:59")
    airflow.deploy("demo", events())
    sqlite.execute("UPDATE timetable_events SET run_at = '2027-03-02 09:00Z'")
    follow()
    airflow.turn()
    sqlite.execute("DROP TABLE timetable_events")
    follow(DUE)
    airflow.new_scheduler().loop()
    assert airflow.runs("demo") == [(DUE, {})]


def test_after_a_restart_the_scheduler_waits_for_the_watchers_reading(sqlite, airflow, follow):
    sqlite.init().add_event("demo", "2027-03-02 08:59")
    sqlite.add_event("demo", DUE)
    airflow.deploy("demo", events())
    airflow.turn()
    sqlite.execute("DELETE FROM timetable_events WHERE id = 1")
    airflow.clock.move_to(DUE)
    scheduler = airflow.new_scheduler()
    scheduler.loop()
    assert airflow.runs("demo") == []
    follow()
    scheduler.loop()
    assert airflow.runs("demo") == [(DUE, {})]


def test_an_old_rows_conf_is_read_when_the_scheduler_asks_for_it(sqlite, airflow, follow, monkeypatch):
    # Airflow 2's DAGs catch up by default, which would have this conf stored.
    monkeypatch.setattr(binding, "MOST_PAST_CONFS", 0)
    sqlite.init().add_event("demo", "2027-01-01 09:00", conf='{"plant": "Lyon"}')
    airflow.deploy("demo", events(grace=100 * 86_400))
    assert times(airflow) == []
    follow()
    follow()
    airflow.turn()
    assert airflow.runs("demo") == [("2027-01-01 09:00", {"plant": "Lyon"})]


def test_times_and_blackouts_are_followed(db, airflow, follow):
    timetable = MultiTimeTimetable.from_table("schedules", blackouts=Blackout.from_table("schedules"))
    airflow.deploy("demo", timetable)
    for at in ("09:00", "09:02"):
        db.insert("timetable_times", dag_id="demo", run_time=at)
    ends = {"starts_at": db.moment("2027-03-02 09:01"), "ends_at": db.moment("2027-03-02 09:03")}
    db.insert("timetable_blackouts", **ends)
    follow()
    airflow.run_until("2027-03-02 09:05")
    assert times(airflow) == ["09:00"]


@pytest.mark.parametrize("sql", [None, "SELECT * FROM plan"], ids=["table", "query"])
def test_zones_flags_and_last_days_are_followed(empty_db, airflow, follow, monkeypatch, sql):
    # The database's checksum must notice each of these columns too.
    monkeypatch.setattr(poller, "COSTLY_SECONDS", -1)
    local = "datetime" if empty_db.kind == "mariadb" else "timestamp"
    empty_db.execute(f"CREATE TABLE plan (run_at {local}, timezone text, is_active boolean)")
    empty_db.execute("CREATE TABLE closed (day date, until date)")
    empty_db.insert("plan", run_at="2027-03-02 18:00", is_active=True)
    empty_db.insert("plan", run_at="2027-03-02 08:59", is_active=True)
    empty_db.insert("closed", day="2027-03-01")
    airflow.deploy("demo", events("plan", sql=sql))
    calendar = BusinessCalendar.from_table("schedules", "closed")
    airflow.deploy("daily", CronTimetable("0 9 * * *", calendar=calendar))
    follow()
    follow()
    empty_db.execute("UPDATE plan SET timezone = 'Asia/Tokyo' WHERE run_at > '2027-03-02 12:00'")
    empty_db.execute("UPDATE plan SET is_active = false WHERE timezone IS NULL")
    empty_db.execute("UPDATE closed SET until = '2027-03-02'")
    follow()
    airflow.run_until(DUE)
    follow("2027-03-02 18:00")
    airflow.run_until("2027-03-03 09:00")
    assert times(airflow) == ["09:00"]
    assert airflow.runs("daily") == [("2027-03-03 09:00", {})]


@contextmanager
def locked(table):
    with writing("schedules", "lock a table") as (engine, _), engine.begin() as connection:
        connection.execute(sa.text(f"LOCK TABLE {table} IN ACCESS EXCLUSIVE MODE"))
        yield


def test_a_locked_table_keeps_no_other_from_being_read(postgres, airflow, watcher, follow):
    postgres.init().execute("CREATE TABLE plan (run_at timestamptz)")
    postgres.add_event("demo", "2027-03-02 08:59")
    # The lock outlasts the test's patience, so tables that are read one after the other fail it.
    airflow.deploy("locked", events("plan", timeout=600))
    airflow.deploy("demo", events())
    follow()
    waiting = (
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    with locked("plan"):
        first = wait_until(lambda: postgres.execute(waiting), "the poll to block", poll=0.02)
        postgres.execute("DELETE FROM timetable_events")
        postgres.add_event("demo", DUE)
        follow(DUE, only="demo")
        airflow.new_scheduler().loop()
        assert airflow.runs("demo") == [(DUE, {})]
        assert postgres.execute(waiting) == first
        assert watcher.dags["locked"].asked_at < now()
    follow()


@pytest.fixture
def under_shared_blackouts(postgres, airflow):
    postgres.init().execute(
        "INSERT INTO timetable_blackouts (starts_at, ends_at) SELECT at, at + interval '1 min' "
        "FROM (SELECT '2020-01-01Z'::timestamptz + n * interval '1 h' AS at "
        "FROM generate_series(1, 20000) n) old"
    )
    for number in range(100):
        airflow.deploy(
            f"frozen_{number}", CronTimetable("@daily", blackouts=Blackout.from_table("schedules"))
        )
    airflow.deploy("unrelated", events())
    return postgres


def test_shared_blackouts_are_packed_once_for_all_dags(under_shared_blackouts, follow, monkeypatch):
    for _ in range(3):
        follow()
    packed = counted(monkeypatch, calendar_tables, "pack_windows")
    joined = counted(monkeypatch, BlackoutRows, "plus")
    saved = counted(monkeypatch, SqlStore, "lock")
    follow()
    follow(DUE)
    assert ([len(windows) for (windows,) in packed], len(joined), len(saved)) == ([], 0, 0)
    under_shared_blackouts.insert("timetable_blackouts", starts_at="2028-01-01Z", ends_at="2028-01-02Z")
    follow()
    assert [len(windows) for (windows,) in packed if windows] == [20_001]
    assert len(saved) == 100


def test_an_edit_that_many_dags_share_does_not_keep_a_new_row_waiting(
    under_shared_blackouts, airflow, watcher, follow, monkeypatch
):
    follow()
    airflow.turn()
    monkeypatch.setattr(loop, "WRITING_SECONDS", 0)
    saved = counted(monkeypatch, DagRecord, "to_save")
    under_shared_blackouts.insert("timetable_blackouts", starts_at="2028-01-01Z", ends_at="2028-01-02Z")
    wait_until(lambda: watcher.turn() == 0 and saved, "the first to be handed over", poll=0.02)
    under_shared_blackouts.add_event("unrelated", START)
    airflow.clock.advance(1)
    [running] = watcher._pollers.values()
    wait_until(lambda: all(one.asked_at == now() for one in running.results.values()), "a poll", poll=0.02)
    watcher.turn()
    assert [record.stored.dag_id.partition("_")[0] for record, *_ in saved] == ["frozen", "unrelated"]
    follow()
    turns = counted(monkeypatch, DagTurn, "take")
    airflow.new_scheduler().loop()
    assert turns[0][0].stored.dag_id == "unrelated"


@pytest.mark.parametrize(
    ("options", "paused", "runs"),
    [
        ({"missed": "all"}, False, 16),
        ({"missed": "all"}, True, 1),
        ({"missed": "all", "only_if_variable": "off"}, False, 0),
        ({"missed": "latest"}, False, 1),
        ({"missed": "all", "grace": 3600}, False, 1),
    ],
    ids=["all", "paused", "switched off", "latest", "past grace"],
)
def test_years_of_backlog_cost_a_turn_no_more_than_days_of_it(airflow, monkeypatch, options, paused, runs):
    monkeypatch.setenv("AIRFLOW_VAR_OFF", "false")
    work, original = [], Timeline._verdict

    def finding(*args):
        work[-1] += 1
        assert work[-1] < 20_000
        return original(*args)

    monkeypatch.setattr(Timeline, "_verdict", finding)
    for dag_id, back_at in [("days", "2027-03-12 08:55"), ("years", "2030-03-12 08:55")]:
        work.append(0)
        airflow.deploy(dag_id, CronTimetable("* * * * *", **{"grace": 5 * 366 * 86_400, **options}))
        turn = airflow.new_turn(dag_id)
        turn.take(lambda *_: 0, lambda: True)
        airflow.change(dag_id, paused=paused)
        airflow.clock.move_to(back_at)
        turn.take(lambda *_: 0, lambda: True)
        assert len(airflow.runs(dag_id)) == runs
    assert work[0] == work[1]


def test_one_dags_failure_does_not_end_the_round(sqlite, airflow, follow, monkeypatch, caplog):
    def differs(self, *args):
        return self.no_such_attribute if self.stored.dag_id == "broken" else original(self, *args)

    original = WatchedDag._differs
    monkeypatch.setattr(WatchedDag, "_differs", differs)
    sqlite.init()
    for dag_id in ("broken", "demo"):
        airflow.deploy(dag_id, events())
    for dag_id in ("broken", "demo"):
        sqlite.add_event(dag_id, START)
    follow(only="demo")
    follow(only="demo")
    assert (times(airflow, "broken"), times(airflow)) == ([], ["08:55"])
    assert caplog.text.count("The watcher cannot follow broken") == 1
    monkeypatch.setattr(WatchedDag, "_differs", original)
    follow()
    assert times(airflow, "broken") == ["08:55"]


@pytest.mark.parametrize(("owner", "step"), [(DagRecord, "to_save"), (metadata, "load_dag")])
def test_one_dags_database_error_does_not_end_the_round(sqlite, airflow, follow, monkeypatch, owner, step):
    def refuse(subject, *args, **more):
        if "broken" in (subject, getattr(subject, "stored", [None])[0]):
            raise sa.exc.OperationalError("UPDATE", {}, OSError("Got a packet bigger than the limit"))
        return original(subject, *args, **more)

    sqlite.init()
    for dag_id in ("broken", "demo"):
        airflow.deploy(dag_id, events())
    for dag_id in ("broken", "demo"):
        sqlite.add_event(dag_id, START)
    original = getattr(owner, step)
    with monkeypatch.context() as broken:
        broken.setattr(owner, step, refuse)
        follow(only="demo")
        assert watchers.heard_at("demo") is not None
    assert (times(airflow, "broken"), times(airflow)) == ([], ["08:55"])
    follow(only="broken")
    assert times(airflow, "broken") == ["08:55"]


@pytest.mark.skipif(AIRFLOW < (3, 0), reason="Airflow 2 has no bundles")
def test_the_scheduler_waits_only_for_the_watcher_of_a_dags_own_bundle(sqlite, airflow, watcher):
    sqlite.init()
    for name in ("sales", "audit", "unwatched"):
        sqlite.add_event(name, DUE)
    for name in ("sales", "audit", "unwatched"):
        airflow.deploy(name, events())
        airflow.change(name, bundle_name=name)
    airflow.turn()
    scheduler = airflow.new_scheduler()
    for _ in range(14):
        airflow.clock.advance(20)
        scheduler.loop()
    airflow.clock.move_to(DUE)

    def started():
        scheduler.loop()
        return [name for name in airflow.stored if airflow.runs(name)]

    def read(one):
        wait_until(
            lambda: [one.turn(), *(dag.asked_at for dag in one.dags.values())][1:] == [now()], "a poll"
        )

    # Both are on one host, and the second has not read its tables yet.
    with closing(loop.on_this_host(["sales"])) as sales, closing(loop.on_this_host(["audit"])) as audit:
        read(sales)
        audit.turn()
        assert (list(sales.dags), list(audit.dags)) == (["sales"], ["audit"])
        assert started() == ["sales", "unwatched"]
        read(audit)
        assert started() == ["sales", "audit", "unwatched"]


@pytest.mark.skipif(AIRFLOW < (3, 0), reason="Airflow 2 has no bundles")
def test_a_bundle_that_passes_to_another_team_loses_the_first_ones_connections(
    sqlite, airflow, watcher, monkeypatch
):
    monkeypatch.setattr(watcher, "_new_poller", Mock(return_value=Mock(results={})))
    sqlite.init()
    airflow.deploy("demo", events())
    for team in ("sales", "audit"):
        monkeypatch.setattr(loop.teams, "by_bundle", {"dags": team}.copy)
        watcher.turn()
        assert list(watcher._pollers) == [("schedules", team)]


def test_a_watcher_is_no_job_of_airflows_and_ends_those_of_the_first_release(airflow, watcher):
    for kind in ("TimetablesWatcherJob", "SchedulerJob"):
        change_metadata(sa.insert(Job.__table__).values(job_type=kind, state="running", hostname="old-pod"))
    with pytest.raises(SystemExit):
        watcher.run(Mock(side_effect=[None, SystemExit]))
    assert metadata.fetch(sa.select(Job.state).order_by(Job.id)) == [("success",), ("running",)]


def test_a_failed_round_is_followed_by_another(sqlite, airflow, watcher, follow, monkeypatch, caplog):
    sqlite.init()
    airflow.deploy("demo", events())
    sqlite.add_event("demo", START)
    for error in (AttributeError("stray"), sa.exc.OperationalError("UPDATE", {"conf": "hunter2"}, OSError())):
        with monkeypatch.context() as broken:
            broken.setattr(dags, "summaries", Mock(side_effect=error))
            watcher.turn()
    follow()
    assert times(airflow) == ["08:55"]
    assert ("stray" in caplog.text, "hunter2" in caplog.text) == (True, False)


def test_the_tables_of_dags_that_are_gone_or_not_watched_are_left_alone(sqlite, airflow, watcher, follow):
    sqlite.init()
    airflow.deploy("demo", events())
    airflow.deploy("unwatched", events(watch=False))
    follow(only="demo")
    airflow.change("demo", active=False)
    watcher.turn()
    assert not watcher._pollers


def test_a_second_watcher_does_not_bring_a_deleted_event_back(sqlite, airflow, watcher, follow):
    sqlite.init()
    airflow.deploy("demo", events())
    sqlite.add_event("demo", DUE)
    follow()
    [running] = watcher._pollers.values()
    hung = Mock(results=dict(running.results))
    second = loop.Watcher("other", (), airflow.store, airflow.clock, lambda *_: hung, Mock())
    # The clock stands still, so a poll under way could see the deletion and be as old as the hung one.
    follow()
    sqlite.execute("DELETE FROM timetable_events")
    follow()
    for _ in range(3):
        second.turn()
    assert second.dags["demo"].asked_at < now()
    airflow.run_until("2027-03-02 09:05")
    assert airflow.runs("demo") == []
