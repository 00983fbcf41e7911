"""Runs on a few dates that are known in advance. Needs no table."""

import pendulum
from airflow.providers.common.compat.sdk import DAG, task

from airflow_provider_timetables import MultiDateTimetable

with DAG(
    "stock_take",
    schedule=MultiDateTimetable(["2027-06-30 18:00", "2027-12-29 14:30", "2028-06-30 18:00"]),
    start_date=pendulum.datetime(2025, 1, 1, tz="America/Chicago"),
    catchup=False,
    doc_md=__doc__,
):

    @task
    def count_stock() -> None:
        print("Counting the stock.")

    count_stock()
