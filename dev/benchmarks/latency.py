"""From `INSERT ... now()` to the creation of its run."""

from __future__ import annotations

import time
from collections.abc import Sequence
from datetime import datetime
from itertools import cycle, islice
from random import Random
from statistics import median

from tests.support.database import Database
from tests.support.events import insert_now
from tests.support.local_airflow import LocalAirflow

from .results import WrongAnswer, duration

ROWS = 12

Row = tuple[str, datetime]


def insert_rows(database: Database, dag_ids: Sequence[str], seconds: float) -> list[Row]:
    """Spreads the rows over that time, unevenly, so that they keep step with no polling loop."""
    rows, random, began = [], Random(0), time.monotonic()
    for number, dag_id in enumerate(islice(cycle(dag_ids), ROWS)):
        time.sleep(max(0, began + (number + random.random()) * seconds / ROWS - time.monotonic()))
        rows.append((dag_id, insert_now(database, dag_id)))
    return rows


def delays(airflow: LocalAirflow, rows: Sequence[Row]) -> list[float]:
    """In seconds, for those of the rows that have a run."""
    found = [
        (run.queued_at - moment).total_seconds()
        for dag_id, moment in rows
        for run in airflow.metadata.runs(dag_id)
        if run.logical_date == moment
    ]
    if any(delay < 0 for delay in found):
        raise WrongAnswer(f"A run was created before its row was due: {found}")
    return found


def summary(found: Sequence[float]) -> str:
    times = f"; median {duration(median(found))}, worst {duration(max(found))}" if found else ""
    return f"{len(found)} of {ROWS} ran{times}"
