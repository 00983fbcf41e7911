"""Creating runs together with their outcomes, for the scheduler and for `run-missed`."""

from __future__ import annotations

from ..clock import now
from ..compat import metadata, new_runs
from ..compat.metadata import StoredDag
from ..core.outcomes.keys import keys_of, outcome_for
from ..core.outcomes.outcome import Outcome, Status
from ..core.outcomes.runs import NewRun
from ..core.time.instants import to_datetime
from . import outcomes, schema
from .audit import add_entry

MADE_UP_EVENT = "timetable_start_missed"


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
        run_id = new_runs.create_run(session, stored, run)
        outcomes.save(session, stored.dag_id, outcomes_of(run, run_id), now(), replacing=missed)
        summary = f"Start the missed run of {to_datetime(run.due).isoformat()}"
        add_entry(session, MADE_UP_EVENT, person, stored.dag_id, summary, run_id=run_id)
    return run_id


def outcomes_of(run: NewRun, run_id: str) -> list[Outcome]:
    return [
        outcome_for(one, Status("queued", one.placement.reason, run.due, run_id), run.span)
        for one in run.occurrences
    ]
