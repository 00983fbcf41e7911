"""Runs at each moment that a row of `timetable_events` names.

```sql
INSERT INTO timetable_events (dag_id, run_at) VALUES ('erp_cutover', '2027-04-05 08:07+02:00');
```
"""

from datetime import datetime, timezone

# On Airflow 3 alone, `from airflow.sdk import DAG, task` does the same.
from airflow.providers.common.compat.sdk import DAG, task

from airflow_provider_timetables import EventsFromTableTimetable

with DAG(
    "erp_cutover",
    schedule=EventsFromTableTimetable("schedules"),
    start_date=datetime(2025, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    doc_md=__doc__,
):

    @task
    def cut_over(logical_date: datetime | None = None) -> None:
        print(f"Cutting over, as planned for {logical_date}.")

    cut_over()
