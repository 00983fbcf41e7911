from tests.support.airflow_processes import AIRFLOW_3
from tests.support.dag_source import NO_WORK
from tests.support.events import PARSE_TIME_TIMETABLE, insert_events
from tests.support.waiting import from_now

ASSET = "file:///exports/orders.csv"


def test_an_asset_event_and_a_row_both_start_one_dag(airflow, schedules, deploy):
    moment = from_now(3)
    insert_events(schedules, "consumer", moment)
    deploy("consumer", f"timetables.asset_or_time({ASSET!r}, {PARSE_TIME_TIMETABLE})", NO_WORK)
    deploy("producer", "'@once'", f"work.override(outlets=[Asset({ASSET!r})])()")

    runs = airflow.wait_for_runs("consumer", 2)
    by_asset = "asset_triggered" if AIRFLOW_3 else "dataset_triggered"
    assert sorted((run.run_type, run.state) for run in runs) == [
        (by_asset, "success"),
        ("scheduled", "success"),
    ]
    assert [run.logical_date for run in runs if run.run_type == "scheduled"] == [moment]
