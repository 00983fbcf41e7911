from __future__ import annotations

from datetime import timedelta
from typing import Any

from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSkipException, BaseOperator

from ..compat.dags import MADE_UP
from ..core.time.instants import SECOND, to_datetime
from ..timetables.boundary import now
from .rows import FreshSchedule, Row, run_type, span_of


class ConfirmEventOperator(BaseOperator):
    """As a DAG's first task: skips the run unless the tables still ask for it, and returns its rows.

    It fails, and so retries, while the database cannot answer. Manual and asset runs always pass.
    """

    ui_color = "#e3f2e1"

    def __init__(
        self, *, retries: int = 5, retry_delay: timedelta | float = timedelta(seconds=30), **kwargs: Any
    ) -> None:
        super().__init__(retries=retries, retry_delay=retry_delay, **kwargs)

    def execute(self, context: Any) -> list[Row]:
        dag, dag_run = context["dag"], context["dag_run"]
        span = span_of(dag_run)
        if span is None or run_type(dag_run) not in ("scheduled", "backfill"):
            return []
        fresh = FreshSchedule(dag, span)
        moment = to_datetime(fresh.due).isoformat()
        due = fresh.postponed or fresh.due
        if fresh.postponed and now() < due:
            # Skipping would lose it without a trace.
            raise AirflowFailException(
                f"A holiday or blackout has postponed the run for {moment}, and Airflow makes no second one. "
                f"Clear this run at {to_datetime(due).isoformat()} or later."
            )
        graces = [part.grace for part in fresh.schedule.parts if due in part.moments]
        if not graces:
            raise AirflowSkipException(
                f"Nothing asks for a run at {moment} any more: its row is gone, moved or disabled."
            )
        # Whoever backfills, clears or makes up a run knows that it is late.
        is_asked_for = (
            run_type(dag_run) == "backfill" or dag_run.clear_number or MADE_UP in (dag_run.conf or {})
        )
        if not is_asked_for and not dag.catchup and now() > due + max(graces):
            raise AirflowSkipException(
                f"The run for {moment} is later than grace allows ({max(graces) / SECOND:g} s). "
                "Clear it to run it all the same."
            )
        return fresh.rows()
