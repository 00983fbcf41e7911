"""Thousands of new DAGs, from their files being written until each is parsed and shows its next run."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Iterator

from .dag_files import stock_file
from .deployment import deploy, stock_airflow
from .fleet import Fleet
from .results import Result, cost
from .schedules import schedule_database

TARGET = 1.3


def measure(options: Namespace) -> Iterator[Result]:
    with schedule_database() as schedules:
        fleet = Fleet(schedules, options.files, 10)
        fleet.load_rows()
        with stock_airflow(schedules) as airflow:
            began = time.monotonic()
            deploy(airflow, {name: stock_file(*group) for name, group in fleet.groups.items()}, fleet.dag_ids)
            theirs = time.monotonic() - began
        with stock_airflow(schedules) as airflow:
            began = time.monotonic()
            fleet.deploy(airflow)
            ours = time.monotonic() - began
    yield cost(f"{fleet.name}: a first start", ours, "Stock cron", theirs, TARGET)
