"""Creating runs together with their outcomes, for the scheduler and for `run-missed`."""

from __future__ import annotations

import json

from airflow.models.log import Log
from sqlalchemy.orm import Session

from ..clock import now
from ..compat import metadata, new_runs
from ..compat.metadata import StoredDag
from ..core.outcomes.keys import keys_of, outcome_for
from ..core.outcomes.outcome import Outcome, Status
from ..core.outcomes.runs import NewRun
from ..core.time.instants import to_datetime
from . import outcomes, schema

MADE_UP_EVENT = "timetable_start_missed"


def create(session: Session, stored: StoredDag, run: NewRun, job_id: int | None = None) -> str:
    """Gives the run's id. Its outcomes must be saved in the same transaction."""
    return new_runs.create_run(session, stored, run, conf_of(run), run.note, job_id)


def make_up(stored: StoredDag, run: NewRun, person: str) -> str | None:
    """Starts a run that was missed, and notes that in the audit log. None if someone else just has."""
    schema.create()
    with metadata.transaction() as session:
        new_runs.lock_dag(session, stored.dag_id, wait=True)
        past = outcomes.StoredOutcomes(stored.dag_id, metadata.fetch_in(session))
        # A miss may be on record under another key, as when its conf was not known.
        known = list(past.outcomes({key for one in run.occurrences for key in keys_of(one)}))
        own = {one.key for one in run.occurrences}
        if any(one.state != "missed" and own & {one.key, one.alias} for one in known):
            return None
        if past.logical_dates(run.logical_date, run.logical_date):
            return None
        missed = [one.key for one in known if one.state == "missed"]
        # Another rule of the same time and conf keeps its own miss.
        missed = list(own.intersection(missed)) or missed
        run_id = create(session, stored, run)
        outcomes.save(session, stored.dag_id, outcomes_of(run, run_id), now(), replacing=missed)
        about = json.dumps({"edit": f"Start the missed run of {to_datetime(run.due).isoformat()}"})
        session.add(Log(MADE_UP_EVENT, owner=person, dag_id=stored.dag_id, run_id=run_id, extra=about))
    return run_id


def conf_of(run: NewRun) -> dict[str, object]:
    return json.loads(run.conf or "{}")


def outcomes_of(run: NewRun, run_id: str) -> list[Outcome]:
    return [
        outcome_for(one, Status("queued", one.placement.reason, run.due, run_id), run.span)
        for one in run.occurrences
    ]
