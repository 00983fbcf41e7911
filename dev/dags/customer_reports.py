"""One DAG with a schedule for each customer, kept as rows of `timetable_rules`.

```sql
INSERT INTO timetable_rules (dag_id, cron, timezone, calendar, roll, label, conf) VALUES
  ('customer_reports', '0 9 L * *', 'Europe/London', 'GB-ENG', 'preceding', 'Acme', '{"customer": "acme"}'),
  ('customer_reports', '30 7 * * mon', 'America/New_York', 'US', 'following', 'Bolt', '{"customer": "bolt"}'),
  ('customer_reports', '0 18 * * *', 'Asia/Tokyo', 'JP', 'skip', 'Cedar', '{"customer": "cedar"}');
```

`airflow-timetables skip customer_reports next --rule 1` skips Acme's next report.
"""

from datetime import datetime, timezone
from typing import Any

from airflow.providers.common.compat.sdk import DAG, task

from airflow_provider_timetables import CronTimetable, EventsFromTableTimetable

with DAG(
    "customer_reports",
    # The events hold the rows that skip or move a run.
    schedule=CronTimetable.from_table("schedules") | EventsFromTableTimetable("schedules"),
    start_date=datetime(2025, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    params={"customer": ""},
    doc_md=__doc__,
):

    @task
    def send_report(**context: Any) -> None:
        print(f"Sending the report to {context['params']['customer']}.")

    send_report()
