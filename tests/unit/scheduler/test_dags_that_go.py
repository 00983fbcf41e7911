"""A DAG that is deleted, loses its file, cannot be loaded, or gets another timetable."""

import pytest
import sqlalchemy as sa

from airflow_provider_timetables import CronTimetable, EventsFromTableTimetable
from airflow_provider_timetables.clock import now
from airflow_provider_timetables.compat import metadata
from airflow_provider_timetables.core.time.instants import DAY
from airflow_provider_timetables.record import dags, schema

MISSED = "timetables.missed"


def count(table):
    return metadata.fetch(sa.select(sa.func.count()).select_from(table))[0][0]


def test_a_deleted_dags_events_do_not_run_again(demo):
    demo.add("events", run_at="2027-03-01 09:00")
    demo.add("events", run_at="2027-03-01 09:30")
    demo.deploy(timetable := EventsFromTableTimetable("schedules")).run_until("2027-03-01 09:10")
    demo.airflow.delete("demo")
    demo.deploy(timetable).run_until("2027-03-01 10:00")
    assert demo.airflow.runs("demo") == [("2027-03-01 09:30", {})]


@pytest.mark.parametrize(("days", "left"), [(10, 1), (40, 0)])
def test_its_outcomes_are_swept_once_they_are_old(demo, days, left):
    demo.deploy(CronTimetable("0 9 1 * *")).run_until("2027-03-02")
    demo.airflow.delete("demo")
    demo.airflow.clock.advance(days * 86_400)
    after = ""
    while after is not None:
        after = demo.airflow.store.clean_next(after, now() - 30 * DAY, now())
    assert (count(schema.outcomes), count(schema.dags)) == (left, left)


def test_nobody_is_paged_for_a_file_that_is_gone_unless_it_comes_back(demo):
    demo.deploy(CronTimetable("0 9 * * *", on_missed="page")).run_until("2027-03-02")
    demo.airflow.change("demo", active=False)
    demo.run_until("2027-03-04 12:00")
    assert (demo.airflow.logged(MISSED), demo.airflow.store.alerting_dags()) == ([], [])
    demo.airflow.parse("demo")
    demo.airflow.turn()
    [text] = demo.airflow.logged(MISSED)
    assert ("Missed 3 runs" in text, "the DAG's file was gone" in text) == (True, True)


def test_a_file_with_an_import_error_misses_its_runs(demo):
    demo.deploy(CronTimetable("0 9 * * *")).run_until("2027-03-02")
    demo.airflow.add_import_error("demo.py", "ZeroDivisionError")
    demo.airflow.change("demo", active=False, has_import_errors=True, fileloc="demo.py")
    demo.run_until("2027-03-02 12:00")
    assert "had an import error" in demo.airflow.logged(MISSED)[0]


def test_a_copy_that_cannot_be_loaded_keeps_its_progress_and_is_not_left_to_airflow(demo, monkeypatch):
    def unloadable(*_):
        raise ValueError

    scheduler = demo.deploy(CronTimetable("0 9 * * *")).airflow.new_scheduler()
    scheduler.loop()
    demo.deploy(CronTimetable("0 9 * * *", description="New")).airflow.clock.move_to("2027-03-01 09:10")
    with monkeypatch.context() as patch:
        patch.setattr(metadata, "load_dag_in", unloadable)
        for _ in range(3):
            scheduler.loop()
            demo.airflow.clock.advance(20)
        assert scheduler.ours(metadata.stored_hashes(["demo"]), metadata.load_dag) == {"demo"}
    assert list(dags.summaries()) == ["demo"]
    demo.airflow.clock.advance(20)
    scheduler.loop()
    assert demo.airflow.runs("demo") == [("2027-03-01 09:00", {})]
