"""Parses of many DAGs whose table is too large for one of them to read."""

import pytest

from airflow_provider_timetables import EventsFromTableTimetable
from airflow_provider_timetables.errors import SourceUnavailable
from airflow_provider_timetables.sources import large_table, table, table_client
from airflow_provider_timetables.sources.reader import Reader
from airflow_provider_timetables.sources.sql.database import Database
from tests.support.paper_airflow import clock_at

DAGS = [f"d{number}" for number in range(20)]


@pytest.fixture
def clock():
    with clock_at("2027-04-05 12:00") as clock:
        yield clock


@pytest.fixture(params=["postgres", "mariadb"])
def db(request, monkeypatch):
    """Two rows for each DAG, and one parse may read those of ten."""
    monkeypatch.setattr(table.TableSource, "most_shared_rows", 20)
    db = request.getfixturevalue(request.param).init()
    times = [db.moment(f"2027-04-{day} 08:00") for day in ("06", "08")]
    values = ", ".join(f"('{name}', '{at}', '{name}')" for name in DAGS for at in times)
    db.execute(f"INSERT INTO timetable_events (dag_id, run_at, label) VALUES {values}")
    return db


def reader(dag_id, scope=""):
    [source] = EventsFromTableTimetable("schedules").definition.sources.values()
    return Reader(source, dag_id, scope, near=(2, 2))


@pytest.fixture
def parse_all(db, clock, monkeypatch):
    """Gives the number of connections. Each DAG of `compare` must get what it would read by itself."""
    connections, connect = [], Database._connect
    monkeypatch.setattr(Database, "_connect", lambda *a, **k: connections.append(1) or connect(*a, **k))

    def parse(after=31, compare=(), order=DAGS):
        clock.advance(after)
        connections.clear()
        found = {name: reader(name).read() for name in order}
        count = len(connections)
        assert max(reading.age for reading in found.values()) < 30
        for name in compare:
            assert found[name].rows == reader(name, "alone").read(afresh=True).rows
        return count

    return parse


def test_one_connection_serves_all_and_brings_each_edit(db, parse_all):
    assert parse_all(compare=["d0", "d19"]) == large_table.LEAST_DAGS + 2
    assert [parse_all(), parse_all()] == [1, 1]
    db.execute("UPDATE timetable_events SET label = 'edited' WHERE dag_id = 'd7'")
    db.execute("DELETE FROM timetable_events WHERE dag_id = 'd12'")
    db.add_event("d19", "2029-01-01 08:00")
    assert parse_all(compare=["d7", "d12", "d19"]) == 1
    # The rows of the 8th are now near enough to be read in full.
    assert parse_all(after=86_400, compare=["d3"]) < len(DAGS) / 2


def test_a_row_that_is_there_only_during_a_read_does_not_stay(db, parse_all, monkeypatch):
    def read_with_one_more(*args):
        db.add_event("d0", "2027-04-07 08:00")
        return whole(*args)

    whole = table_client.read_whole
    for _ in range(3):
        parse_all()
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(table_client, "read_whole", read_with_one_more)
        parse_all()
    db.execute("DELETE FROM timetable_events WHERE label IS NULL")
    parse_all(compare=["d0"], order=DAGS[::-1])


def test_where_the_scan_fails_each_dag_reads_for_itself(db, parse_all, monkeypatch):
    def too_slow(*_):
        scans.append(1)
        raise SourceUnavailable("no answer within 10 s.")

    scans = []
    monkeypatch.setattr(large_table, "_totals", too_slow)
    assert (parse_all(), parse_all(compare=["d9"]), len(scans)) == (len(DAGS) + 1, len(DAGS), 1)
