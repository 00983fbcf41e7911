"""Metrics from a real parse and a real watcher, as a StatsD server receives them."""

import pytest

from tests.support.airflow_processes import AIRFLOW_3
from tests.support.backend import require_local_postgres
from tests.support.dag_source import NO_WORK, dag, dag_file
from tests.support.local_airflow import LocalAirflow
from tests.support.statsd import StatsdListener
from tests.support.waiting import from_now


@pytest.fixture(scope="module")
def statsd():
    """An Airflow of its own, because metrics are set before the start. Only its parser need run."""
    require_local_postgres()
    with StatsdListener() as listener, LocalAirflow(listener.settings, start=False) as airflow:
        tables = airflow.metadata.database.create_database("schedules")
        tables.execute("CREATE TABLE loose AS SELECT 'soon' AS run_at")
        tables.execute("CREATE TABLE late (run_at timestamptz)")
        airflow.processes.environment["AIRFLOW_CONN_SCHEDULES"] = tables.url()
        # The watcher follows none of these three, so their metrics are the parse's.
        loose = "EventsFromTableTimetable('schedules', 'loose', watch=False)"
        files = {
            "loose.py": dag_file(dag("first", loose, NO_WORK), dag("from_cache", loose, NO_WORK)),
            "gone.py": dag_file(dag("gone", "EventsFromTableTimetable('schedules', 'gone')", NO_WORK)),
        }
        for name, source in files.items():
            (airflow.dags_folder / name).write_text(source)
        late = "EventsFromTableTimetable('schedules', 'late', grace=0)"
        (airflow.dags_folder / "late.py").write_text(
            dag_file(dag("late", late, NO_WORK, is_paused_upon_creation=False, max_active_runs=0))
        )
        airflow.processes.start("dag-processor" if AIRFLOW_3 else "scheduler")
        listener.values("unreadable_rows.from_cache")
        listener.of_the_parse = list(listener.lines)
        listener.tables = tables
        yield listener


def test_a_parse_reports_reads_failures_age_and_unreadable_rows(statsd):
    assert "airflow.timetables.reads:1|c" in statsd.of_the_parse
    assert statsd.values("read_failures")[0] == "1|c"
    for dag_id in ("first", "from_cache"):
        assert statsd.values(f"unreadable_rows.{dag_id}")[0] == "1|g"
        assert statsd.values(f"rows_age.{dag_id}")[0].endswith("|g")


def test_the_watcher_reports_its_heartbeat_and_missed_runs(statsd):
    assert statsd.values("watcher_heartbeat")[0] == "1|c"
    assert not any("missed_runs" in line for line in statsd.lines)
    statsd.tables.execute("INSERT INTO late SELECT unnest(%s)", [from_now(seconds) for seconds in range(60)])
    assert statsd.values("missed_runs")[0] == "1|c"
