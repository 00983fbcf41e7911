"""The status of DAGs whose rows are written a few at a time. Here, a dozen rows count as many."""

from datetime import timedelta
from random import Random

import pytest

from airflow_provider_timetables import BusinessCalendar, EventsFromTableTimetable
from airflow_provider_timetables.core import reasons
from airflow_provider_timetables.watcher.status import backlog, buckets, dag_status, scans, writer
from airflow_provider_timetables.watcher.status.store import StatusStore
from tests.support.planning import utc
from tests.support.status_table import column, deployed_at
from tests.support.waiting import wait_until

NOW = utc("2027-04-05 12:00")


@pytest.fixture
def airflow(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(dag_status, "MANY", 12)
    monkeypatch.setattr(buckets, "MOST_ROWS", 4)
    monkeypatch.setattr(backlog, "STEP_ROWS", 8)
    monkeypatch.setattr(backlog, "MOST_URGENT_ROWS", 12)
    with deployed_at("2027-04-05 12:00", tmp_path, monkeypatch, caplog) as made:
        yield made


@pytest.fixture(params=["postgres", "mariadb"])
def db(request):
    return request.getfixturevalue(request.param).init()


def moment(db, days):
    return db.moment(f"{NOW + timedelta(days):%Y-%m-%d %H:%M}")


def add(db, dag_id, *days):
    values = ", ".join(f"('{dag_id}', '{moment(db, one)}')" for one in days)
    db.execute(f"INSERT INTO timetable_events (dag_id, run_at) VALUES {values}")


def days_with_status(db, dag_id):
    ids = column(db, "event_id", f"dag_id = '{dag_id}'")
    query = f"SELECT run_at FROM timetable_events WHERE id IN ({', '.join(map(str, ids or [0]))})"
    return sorted((at.date() - NOW.date()).days for (at,) in db.execute(query))


@pytest.fixture
def fetched(monkeypatch):
    """How many rows each reading of events gave."""
    sizes, records = [], StatusStore.records
    monkeypatch.setattr(StatusStore, "records", lambda *a: sizes.append(len(found := records(*a))) or found)
    return sizes


@pytest.mark.parametrize("roll", [None, "following"])
def test_it_ends_as_if_all_rows_were_read_at_once(db, airflow, monkeypatch, roll):
    def edit():
        which = f"WHERE id = {random.randint(1, 60)}"
        at = f"'{moment(db, random.choice([0.01, random.uniform(-40, 90)]))}'"
        return random.choice(
            [
                f"INSERT INTO timetable_events (dag_id, run_at) VALUES ('erp', {random.choice([at, never])})",
                f"INSERT INTO timetable_events (dag_id, replaces) VALUES ('erp', {at})",
                f"UPDATE timetable_events SET run_at = {random.choice([at, at, never])} {which}",
                f"UPDATE timetable_events SET enabled = NOT enabled {which}",
                f"UPDATE timetable_events SET dag_id = '{random.choice(['erp', 'typo'])}' {which}",
                f"DELETE FROM timetable_events {which}",
            ]
        )

    never = "'infinity'"
    if db.kind == "mariadb":
        # Times without a zone, and one that the status table cannot hold.
        db.execute("ALTER TABLE timetable_events MODIFY run_at DATETIME(6), MODIFY replaces DATETIME(6)")
        never = "'2099-01-01'"
    random = Random(f"{db.kind} {roll}")
    add(db, "erp", 0.001, 0.02, *(random.uniform(-40, 90) for _ in range(38)))
    add(db, "typo", *(random.uniform(-40, 90) for _ in range(20)))
    options = {"calendar": BusinessCalendar(), "roll": roll} if roll else {}
    airflow.deploy("erp", EventsFromTableTimetable("schedules", cache_ttl=0, **options))
    airflow.settle()
    for _ in range(6):
        for _ in range(3):
            db.execute(edit())
        airflow.run_once(seconds=600)
        airflow.parse("erp")
        airflow.turn()
        airflow.end_runs()
        airflow.run_once(2, seconds=11)
    names = "status_key, state, reason, reason_code, run_at, due_at, run_id"
    in_steps = sorted(column(db, names))
    assert {"success", "planned", "missed", "unknown_dag"} <= set(column(db))

    monkeypatch.setattr(dag_status, "MANY", 1000)
    airflow.restart()
    airflow.settle()
    assert sorted(column(db, names)) == in_steps


def test_the_near_future_of_every_dag_comes_first_and_a_new_row_at_once(db, airflow, monkeypatch, fetched):
    monkeypatch.setattr(writer, "FILLING_SECONDS", 0)
    for dag_id in ("a", "b"):
        add(db, dag_id, *range(-30, 60))
        airflow.deploy(dag_id)
    airflow.run_once(4)
    for dag_id in ("a", "b"):
        days = days_with_status(db, dag_id)
        assert {0, 1, 2} <= set(days) <= set(range(-10, 20))

    add(db, "b", 3000)
    airflow.run_once()
    assert days_with_status(db, "b")[-1] == 3000
    assert 59 not in days_with_status(db, "b")

    monkeypatch.setattr(writer, "FILLING_SECONDS", 1)
    airflow.settle()
    assert (len(column(db)), max(fetched) <= 12) == (181, True)


def test_an_edit_fetches_only_the_rows_around_it_and_lost_rows_come_back(db, airflow, fetched):
    add(db, "erp", *range(2, 100))
    airflow.deploy("erp")
    airflow.settle()
    fetched.clear()
    add(db, "erp", 50.5)
    db.execute("UPDATE timetable_events SET enabled = false WHERE id = 70")
    airflow.parse("erp")
    airflow.settle()
    assert column(db, "event_id", "state = 'disabled'") == [70]
    assert (len(column(db)), sum(fetched) <= 6) == (99, True)

    airflow.change("erp", paused=True)
    airflow.settle()
    assert set(column(db)) == {"paused", "disabled"}
    db.execute("DELETE FROM timetable_event_status")
    airflow.settle()
    assert len(column(db)) == 99


def test_all_rows_get_their_codes_after_an_upgrade(postgres, airflow):
    add(postgres.init_released(2), "erp", *range(2, 30))
    airflow.deploy("erp")
    airflow.change("erp", paused=True)
    airflow.settle()
    assert column(postgres) == ["paused"] * 28
    postgres.init()
    airflow.settle()
    assert column(postgres, "reason_code") == [reasons.PAUSED.code] * 28


def test_a_dag_may_grow_to_many_rows_and_shrink_again(postgres, airflow):
    add(postgres.init(), "erp", 2, 3)
    airflow.deploy("erp")
    airflow.settle()
    add(postgres, "erp", *range(4, 30))
    airflow.settle()
    assert days_with_status(postgres, "erp") == list(range(2, 30))
    postgres.execute("DELETE FROM timetable_events WHERE id > 3")
    airflow.settle()
    assert column(postgres, "event_id") == [1, 2, 3]


def test_while_a_table_is_too_slow_to_scan_often_its_new_rows_are_seen(db, airflow, monkeypatch):
    def slowly(store, source, after_id=None):
        airflow.clock.advance(0 if after_id is not None else 4)
        return checksums(store, source, after_id)

    checksums = StatusStore.checksums
    monkeypatch.setattr(StatusStore, "checksums", slowly)
    monkeypatch.setattr(scans, "RECENT_IDS", 2)
    add(db, "erp", *range(2, 8))
    airflow.deploy("erp")
    [table] = wait_until(lambda: airflow.run_once() or list(airflow.writers[0]._tables.values()), "a scan")
    wait_until(lambda: airflow.run_once() or not table.scan.throttle.due, "the scans to be spaced", poll=0.02)
    airflow.run_once()
    for count in range(7, 14):
        add(db, "erp", count * 100)
        airflow.run_once()
        assert len(column(db)) == count

    db.execute("DELETE FROM timetable_events WHERE id = 1")
    wait_until(lambda: airflow.settle() or len(column(db)) == 12, "the next scan", poll=0.02)
