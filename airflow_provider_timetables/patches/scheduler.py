"""Takes the creation of scheduled runs over from Airflow's scheduler, for our timetables alone."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection
from functools import cache, partial
from typing import TYPE_CHECKING

from airflow.configuration import conf
from sqlalchemy.orm import Session

from ..clock import Clock
from ..compat import metadata
from ..compat.asset_queue import hiding_events
from ..compat.sessions import without_values
from ..record.store import SqlStore
from ..scheduler.asset_holds import AssetHolds
from ..scheduler.loop import LOCK_SECONDS, Scheduling

if TYPE_CHECKING:
    from airflow.jobs.scheduler_job_runner import SchedulerJobRunner
    from airflow.models.dag import DagModel

log = logging.getLogger(__name__)


@cache
def _scheduling(job_id: int | None) -> Scheduling:
    return Scheduling(SqlStore(LOCK_SECONDS, job_id), Clock())


@cache
def _asset_holds(job_id: int | None) -> AssetHolds:
    return AssetHolds(SqlStore(LOCK_SECONDS, job_id), Clock())


def _held_among(job_id: int | None, session: Session, queued: set[str]) -> set[str]:
    """Airflow's session reads only Airflow's tables, so no fault of the record reaches it."""
    hashes = metadata.stored_hashes(queued, metadata.fetch_in(session)) if queued else {}
    return _asset_holds(job_id).held_among(hashes, partial(metadata.load_dag_in, session))


def do_scheduling(
    original: Callable[..., object],
    runner: SchedulerJobRunner,
    session: Session,
    *args: object,
    **kwargs: object,
) -> object:
    """Ours goes first, while the scheduler's session holds no lock, so the same loop starts the runs."""
    if conf.getboolean("scheduler", "use_job_schedule", fallback=True):
        try:
            with without_values():
                _scheduling(runner.job.id).loop()
        except Exception:
            log.exception("The timetables' turn in the scheduler failed. The next loop tries again.")
    with hiding_events(session, partial(_held_among, runner.job.id, session)):
        return original(runner, session, *args, **kwargs)


def create_dag_runs(
    original: Callable[..., object],
    runner: SchedulerJobRunner,
    dag_models: Collection[DagModel],
    session: Session,
) -> object:
    """It reads none of our tables, so no fault of the record reaches Airflow's session."""
    dag_ids = [model.dag_id for model in dag_models]
    hashes = metadata.stored_hashes(dag_ids, metadata.fetch_in(session)) if dag_ids else {}
    ours = _scheduling(runner.job.id).ours(hashes, partial(metadata.load_dag_in, session))
    for model in dag_models:
        if model.dag_id in ours:
            # Airflow looks at only ten overdue DAGs in each loop, so these must not stay among them.
            model.next_dagrun_create_after = None
    return original(runner, [model for model in dag_models if model.dag_id not in ours], session)
