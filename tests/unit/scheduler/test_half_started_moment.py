"""A moment of which only some tenants have had their runs when their confs leave the stored DAG."""

import json

from airflow_provider_timetables import EventsFromTableTimetable
from airflow_provider_timetables.record import dags
from airflow_provider_timetables.timetables import binding
from tests.support.planning import instant

DUE = "2027-03-01 01:00"


def test_the_others_still_wait_for_theirs(demo, sqlite, monkeypatch):
    # As with a table that has too many old confs to store them all.
    monkeypatch.setattr(binding, "MOST_PAST_CONFS", 0)
    for name in ("acme", "bolt"):
        sqlite.add_event("demo", DUE, conf=json.dumps({"customer": name}))
    airflow = demo.airflow
    airflow.deploy("demo", EventsFromTableTimetable("schedules"), catchup=True)
    airflow.change("demo", max_active_runs=1)
    airflow.run_until("2027-03-01 02:00", ending=None)
    assert airflow.runs("demo") == [(DUE, {"customer": "acme"})]

    airflow.clock.move_to("2027-03-20")
    airflow.parse("demo")
    airflow.run_until("2027-03-20 01:00")
    # The watcher is asked for the rows of that moment.
    assert dags.summaries()["demo"].wanted == (instant(DUE), instant(DUE))
