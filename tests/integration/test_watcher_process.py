"""The watcher's life as a process, in an Airflow that these tests may kill."""

import pytest

from tests.support.backend import require_local_postgres
from tests.support.dag_source import NO_WORK, dag, dag_file
from tests.support.events import CONN_ID, DEFAULT_TIMETABLE, insert_events, insert_now
from tests.support.local_airflow import LocalAirflow
from tests.support.postgres import LocalPostgres
from tests.support.waiting import wait_until
from tests.support.watchers import PARSER, watchers


@pytest.fixture(scope="module")
def own():
    require_local_postgres()
    with LocalPostgres() as healthy, LocalPostgres() as hung, LocalAirflow() as airflow:
        airflow.add_connection(CONN_ID, healthy.database.as_connection())
        airflow.add_connection("hung", hung.database.as_connection())
        for server in (healthy, hung):
            server.database.execute("CREATE TABLE timetable_events (dag_id text, run_at timestamptz)")
        airflow.deploy("hung.py", dag_file(dag("hung", "EventsFromTableTimetable('hung')", NO_WORK)), "hung")
        airflow.deploy("rows.py", dag_file(dag("rows", DEFAULT_TIMETABLE, NO_WORK)), "rows")
        first = insert_now(healthy.database, "rows")
        airflow.wait_for_runs("rows", 1)

        def prove_watched():
            """Only a watcher gives a run to a row behind the last one."""
            count = len(airflow.metadata.runs("rows"))
            behind = first - count * first.resolution
            insert_events(healthy.database, "rows", behind)
            assert airflow.wait_for_runs("rows", count + 1)[-1].logical_date == behind

        yield airflow, prove_watched, hung


def test_a_hung_connection_delays_no_other(own):
    _, prove_watched, hung = own
    hung.freeze()
    try:
        prove_watched()
    finally:
        hung.thaw()


def test_there_is_one_and_it_is_started_again(own):
    airflow, prove_watched, _ = own
    [watcher] = watchers(airflow)
    assert watcher.ppid() == airflow.processes[PARSER].pid
    watcher.kill()
    prove_watched()
    [successor] = watchers(airflow)
    assert successor.pid != watcher.pid


def test_it_ends_with_its_parent_and_can_run_as_a_service_with_another_cache(own, tmp_path):
    airflow, prove_watched, _ = own
    assert watchers(airflow)
    airflow.processes.kill(PARSER, children=False)
    wait_until(lambda: not watchers(airflow), "the orphan to end", timeout=20)

    airflow.processes.kill(PARSER)
    airflow.processes.environment["AIRFLOW__TIMETABLES__WATCH"] = "False"
    airflow.processes.start(PARSER)
    airflow.wait_for_parse("rows")
    assert watchers(airflow) == []

    airflow.processes.environment["AIRFLOW__TIMETABLES__CACHE_DIR"] = str(tmp_path)
    for name in ("watcher", "second-watcher"):
        airflow.processes.start(name, "airflow-timetables", "watch")
    prove_watched()
    prove_watched()
