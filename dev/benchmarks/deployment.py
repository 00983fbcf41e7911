"""A stock Airflow with a schedule database, and DAG files in bulk."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from tests.support.events import CONN_ID
from tests.support.local_airflow import LocalAirflow
from tests.support.waiting import now, wait_until

from .results import WrongAnswer
from .schedules import Schedules


@contextmanager
def stock_airflow(schedules: Schedules) -> Iterator[LocalAirflow]:
    with LocalAirflow(start=False) as airflow:
        airflow.add_connection(CONN_ID, schedules.connection)
        airflow.start()
        yield airflow


def deploy(airflow: LocalAirflow, files: Mapping[str, str], dag_ids: Collection[str]) -> None:
    """Writes the files, and waits until each of the DAGs has been parsed."""
    began = now()
    for name, source in files.items():
        airflow.write_dag_file(f"{name}.py", source)
    query = "SELECT count(*) FROM dag WHERE dag_id = ANY(%s) AND last_parsed_time > %s"

    def all_parsed() -> bool:
        require_no_import_errors(airflow)
        return airflow.metadata.database.column(query, list(dag_ids), began) == [len(dag_ids)]

    wait_until(all_parsed, f"{len(dag_ids)} DAGs to be parsed", timeout=1800, poll=1)


def require_no_import_errors(airflow: LocalAirflow) -> None:
    if errors := airflow.metadata.import_errors():
        raise WrongAnswer(f"{len(errors)} DAG files have import errors, such as {errors.popitem()}")
