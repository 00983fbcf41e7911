"""Irregular times of day in the DAG's own zone: from a list, and from rows of `timetable_times`.

```sql
INSERT INTO timetable_times (dag_id, run_time) VALUES ('price_feed_from_table', '06:15:00');
```
"""

from datetime import datetime

import pendulum
from airflow.providers.common.compat.sdk import DAG, task

from airflow_provider_timetables import MultiTimeTimetable

START = pendulum.datetime(2025, 1, 1, tz="Europe/Berlin")


@task
def load_prices(
    data_interval_start: datetime | None = None, data_interval_end: datetime | None = None
) -> None:
    print(f"Loading prices from {data_interval_start} to {data_interval_end}.")


with DAG(
    "price_feed",
    schedule=MultiTimeTimetable(["06:15", "07:14", "16:45"], days="mon-fri", interval="since_previous"),
    start_date=START,
    catchup=False,
    doc_md=__doc__,
):
    load_prices()

with DAG(
    "price_feed_from_table",
    schedule=MultiTimeTimetable.from_table("schedules"),
    start_date=START,
    catchup=False,
    doc_md=__doc__,
):
    load_prices()
