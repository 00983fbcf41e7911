"""Tasks see their run's rows, and the operator stops a run whose row has gone."""

import pytest

from tests.support.events import CONN_ID, DEFAULT_TIMETABLE
from tests.support.waiting import from_now, wait_until

TASKS = """
BATCH = {"batch": 7}

@task
def check(confirmed, rendered):
    assert [(row["label"], row["conf"]) for row in confirmed] == [("EU", BATCH), ("US", BATCH)]
    assert timetables.current_event() == confirmed
    assert rendered == "EU+US 7"

template = (
    "{% set rows = macros.timetables.current_event() %}"
    "{{ rows | join('+', attribute='label') }} {{ rows[0].conf.batch }}"
)
check(timetables.ConfirmEventOperator(task_id="confirm").output, template)
"""
INSERT = "INSERT INTO timetable_events (dag_id, run_at, label, conf) VALUES (%s, %s, %s, %s)"


@pytest.mark.main_job
def test_rows_reach_tasks_and_a_row_deleted_unseen_is_skipped(airflow, schedules, deploy):
    moment = from_now(0)
    for dag_id in ("with_rows", "row_gone"):
        for label in ("EU", "US"):
            schedules.execute(INSERT, dag_id, moment, label, '{"batch": 7}')
    deploy("with_rows", DEFAULT_TIMETABLE, TASKS)
    # Nothing but the operator looks at this table again.
    unwatched = (
        f"EventsFromTableTimetable({CONN_ID!r}, where={{'dag_id': 'row_gone'}}, watch=False, cache_ttl=3600)"
    )
    deploy("row_gone", unwatched, TASKS, paused=True)
    wait_until(lambda: airflow.dag("row_gone").next_run == moment, "the row to be planned")
    schedules.execute("DELETE FROM timetable_events WHERE dag_id = 'row_gone'")
    airflow.metadata.set_paused("row_gone", False)

    for dag_id, state in [("with_rows", "success"), ("row_gone", "skipped")]:
        [run] = airflow.wait_for_runs(dag_id, 1)
        assert airflow.metadata.task_states(dag_id, run.run_id) == {"confirm": state, "check": state}
