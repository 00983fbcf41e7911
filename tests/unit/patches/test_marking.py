"""Which runs Airflow's own code picks for a mark. Real marks are among the integration tests."""

import json
from unittest.mock import Mock

import pytest
import sqlalchemy as sa
from airflow.api.common.mark_tasks import get_run_ids
from airflow.models.dagrun import DagRun
from airflow.serialization import serialized_objects

from airflow_provider_timetables import EventsFromTableTimetable
from airflow_provider_timetables.compat import metadata
from airflow_provider_timetables.patches import internals
from airflow_provider_timetables.policy import dag_policy
from airflow_provider_timetables.sources.table_client import TableClient
from tests.support.planning import make_dag


def as_the_api_has_it(dag):
    dag_policy(dag)
    serializer = getattr(serialized_objects, "DagSerialization", None) or serialized_objects.SerializedDAG
    found = serializer.from_dict(serializer.to_dict(dag))
    internals.wrap_what_is_loaded()
    return found


@pytest.mark.parametrize(
    ("marked", "past", "future", "expected"),
    [
        (0, False, False, [0]),
        (3, False, False, [3]),
        (2, False, True, [2, 4]),
        (3, True, False, [1, 3]),
        (3, True, True, [1, 3, 5]),
    ],
)
def test_a_mark_stays_in_its_series_and_asks_no_table(
    demo, sqlite, monkeypatch, marked, past, future, expected
):
    for hour in (1, 2, 3):
        for plant in ("Lyon", "Nice"):
            sqlite.add_event("demo", f"2027-03-01 0{hour}:00", conf=json.dumps({"plant": plant}))
    demo.deploy(timetable := EventsFromTableTimetable("schedules"))
    demo.airflow.run_until("2027-03-01 04:00")
    dag = as_the_api_has_it(make_dag(timetable))
    monkeypatch.setattr(TableClient, "__init__", Mock(side_effect=AssertionError))
    runs = [run_id for (run_id,) in metadata.fetch(sa.select(DagRun.run_id).order_by(metadata.LOGICAL_DATE))]
    with metadata.transaction() as session:
        found = get_run_ids(dag, runs[marked], future, past, session=session)
    assert sorted(map(runs.index, found)) == expected
