"""Airflow's metadata kept in dictionaries, for tests of the reports that need no scheduler."""

import time
from types import SimpleNamespace

from airflow_provider_timetables.compat import metadata, new_runs
from airflow_provider_timetables.compat.metadata import DagState, Plan, StoredDag
from airflow_provider_timetables.core.planning.history import PastRun
from airflow_provider_timetables.core.planning.schedule import Bounds
from airflow_provider_timetables.core.time.instants import Span, to_datetime
from tests.support.planning import instant, parsed

_REPLACED = [
    "parse_times",
    "dag_states",
    "load_dag",
    "runs_of",
    "touched_runs",
    "import_errors",
    "last_beat",
    "origin",
]


class PaperAirflow:
    def __init__(self, monkeypatch):
        self.stored, self.states, self.runs, self.errors = {}, {}, {}, {}
        self.beat = None
        self._monkeypatch = monkeypatch
        self.take_over()

    def take_over(self):
        self._monkeypatch.setattr(new_runs, "create_run", self.create_run)
        for name in _REPLACED:
            self._monkeypatch.setattr(metadata, name, getattr(self, name))

    def deploy(self, dag_id, timetable, zone="UTC", *, start="2020-01-01", end=None, catchup=False):
        """With no timetable, a DAG that has one of Airflow's own."""
        self.states[dag_id] = DagState(Plan(), False, True, 16, to_datetime(time.time_ns() // 1000), "", "")
        bounds = Bounds(instant(start), instant(end), catchup)
        copy = timetable and parsed(timetable, dag_id, zone)
        self.stored[dag_id] = copy and StoredDag(dag_id, "", SimpleNamespace(), copy, bounds, None)
        return self.stored[dag_id]

    def change(self, dag_id, **facts):
        self.states[dag_id] = self.states[dag_id]._replace(**facts)

    def add_run(self, dag_id, at, state="success", *, start=None, automated=True):
        span = Span(instant(start or at), instant(at))
        self.runs[dag_id, span.start] = PastRun(f"run {at}", span.start, span, automated, state)

    def parse_times(self):
        return {dag_id: state.parsed_at for dag_id, state in self.states.items() if state.active}

    def dag_states(self, dag_ids):
        return {dag_id: self.states[dag_id] for dag_id in dag_ids if dag_id in self.states}

    def load_dag(self, dag_id):
        return self.stored.get(dag_id)

    def runs_of(self, dag_id, first, last):
        runs = [run for (owner, _), run in sorted(self.runs.items()) if owner == dag_id]
        before = [run for run in runs if run.automated and run.logical_date < first]
        after = [run for run in runs if run.automated and run.logical_date > last]
        return before[-1:] + [run for run in runs if first <= run.logical_date <= last] + after[:1]

    def touched_runs(self, dag_ids, since):
        return {(owner, *run.span, run.state) for (owner, _), run in self.runs.items() if owner in dag_ids}

    def create_run(self, stored, run):
        if (key := (stored.dag_id, run.span.start)) in self.runs:
            return None
        self.runs[key] = PastRun(f"made {run.due}", run.span.start, run.span, True, "queued")
        return self.runs[key].run_id

    def import_errors(self, *words):
        return {file: text for file, text in self.errors.items() if any(word in text for word in words)}

    def last_beat(self):
        return self.beat

    def origin(self):
        return "paper"
