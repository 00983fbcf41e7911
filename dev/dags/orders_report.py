"""`orders_report` runs when `orders_export` has run, and also at each of its rows.

```sql
INSERT INTO timetable_events (dag_id, run_at) VALUES ('orders_report', '2027-04-05 09:00+02:00');
```
"""

from datetime import datetime, timezone

from airflow.providers.common.compat.sdk import DAG, Asset, task

from airflow_provider_timetables import EventsFromTableTimetable, asset_or_time

START = datetime(2025, 1, 1, tzinfo=timezone.utc)
ORDERS = Asset("file:///exports/orders.csv")

with DAG("orders_export", schedule=None, start_date=START, doc_md=__doc__):

    @task(outlets=[ORDERS])
    def export_orders() -> None:
        print("Exporting the orders.")

    export_orders()

with DAG(
    "orders_report",
    schedule=asset_or_time(ORDERS, EventsFromTableTimetable("schedules")),
    start_date=START,
    catchup=False,
    doc_md=__doc__,
):

    @task
    def build_report() -> None:
        print("Building the report.")

    build_report()
