"""Creating a run without the scheduler, for `run-missed`."""

from __future__ import annotations

import pendulum
import sqlalchemy as sa
from airflow.timetables.base import DataInterval
from airflow.utils import types
from airflow.utils.session import create_session
from airflow.utils.state import DagRunState

from ..core.planning.schedule import Run
from ..core.time.instants import to_datetime
from . import AIRFLOW
from .dags import MADE_UP
from .metadata import StoredDag


def create_run(stored: StoredDag, run: Run) -> str | None:
    """Queues a scheduled run and gives its id. None if its logical date has a run already."""
    start, end, due = (pendulum.instance(to_datetime(at)) for at in (*run.span, run.due))
    kind = {"run_type": types.DagRunType.SCHEDULED, "data_interval": DataInterval(start, end)}
    marks = {"state": DagRunState.QUEUED, "conf": {MADE_UP: True}}
    dates = {"execution_date": start, "external_trigger": False, "dag_hash": stored.dag_hash}
    if AIRFLOW >= (3, 0):
        # Named as the scheduler would name it. Any other name may be its next run's, and the clash ends it.
        run_id = stored.dag.timetable.generate_run_id(run_after=due if AIRFLOW >= (3, 2) else start, **kind)
        by = types.DagRunTriggeredByType.CLI
        dates = {"run_id": run_id, "logical_date": start, "run_after": due, "triggered_by": by}
    try:
        with create_session() as session:
            return stored.dag.create_dagrun(session=session, **kind, **marks, **dates).run_id
    except sa.exc.IntegrityError:
        return None
