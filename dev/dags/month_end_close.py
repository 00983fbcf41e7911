"""Runs on the last French business day of each month, less the company's own holidays and maintenance.

```sql
INSERT INTO timetable_holidays (day, label) VALUES ('2027-04-30', 'Office move');
INSERT INTO timetable_blackouts (starts_at, ends_at) VALUES ('2027-04-29 17:00+02', '2027-04-29 19:30+02');
```
"""

import pendulum
from airflow.providers.common.compat.sdk import DAG, task

from airflow_provider_timetables import Blackout, BusinessCalendar, BusinessDayTimetable

with DAG(
    "month_end_close",
    schedule=BusinessDayTimetable(
        "18:00",
        BusinessCalendar("FR").from_table("schedules"),
        nth=-1,
        blackouts=[Blackout.from_table("schedules", then="defer")],
    ),
    start_date=pendulum.datetime(2025, 1, 1, tz="Europe/Paris"),
    catchup=False,
    doc_md=__doc__,
):

    @task
    def close_books(payment_day: str) -> None:
        print(f"Closing the books. Payments go out on {payment_day}.")

    close_books("{{ macros.timetables.next_business_day(dag_run.start_date, 'TARGET') }}")
