"""Which processes start a watcher and when, and what the others are spared."""

import os
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from airflow.jobs.job import Job, run_job
from sqlalchemy.orm import Session

from airflow_provider_timetables import BusinessCalendar, CronTimetable, EventsFromTableTimetable
from airflow_provider_timetables.compat import AIRFLOW, teams
from airflow_provider_timetables.errors import SourceUnavailable
from airflow_provider_timetables.patches import internals, jobs
from airflow_provider_timetables.patches.first_use import FirstUse
from airflow_provider_timetables.record import schema
from airflow_provider_timetables.sources import variables
from airflow_provider_timetables.watcher import supervisor
from tests.support.metadata_edits import change_metadata
from tests.support.paper_airflow import PaperAirflow, clock_at


@pytest.fixture
def airflow(tmp_path, monkeypatch):
    with clock_at("2027-03-02 08:55") as clock:
        yield PaperAirflow(tmp_path, monkeypatch, clock)


@pytest.fixture
def started(monkeypatch):
    """The bundles of each watcher that is started."""
    found = []

    def start(command, **_):
        found.append(command[command.index(supervisor.PROCESS_NAME) + 2 :])
        return Mock(poll=lambda: None)

    monkeypatch.setattr(supervisor, "subprocess", SimpleNamespace(Popen=start, DEVNULL=None))
    return found


def test_only_a_dag_that_reads_a_table_starts_one(sqlite, airflow, started):
    sqlite.init()
    own = supervisor.Supervisor([])
    airflow.deploy("plain", None)
    airflow.deploy("daily", CronTimetable("@daily", calendar=BusinessCalendar("US")))
    own.keep_running()
    assert started == []
    airflow.clock.advance(1)
    airflow.deploy("daily", EventsFromTableTimetable("schedules"))
    own.keep_running()
    own.keep_running()
    assert started == [[]]


@pytest.mark.skipif(AIRFLOW < (3, 0), reason="Airflow 2 has no bundles")
def test_a_dag_of_another_bundle_starts_none(sqlite, airflow, started):
    sqlite.init()
    airflow.deploy("demo", EventsFromTableTimetable("schedules"))
    for bundles in (["sales"], ["sales", "dags"]):
        supervisor.Supervisor(bundles).keep_running()
    assert started == [["sales", "dags"]]


def test_a_process_that_only_writes_a_jobs_row_starts_none(sqlite, airflow, started, monkeypatch):
    class Runner:
        job, processor = Job(job_type="DagProcessorJob"), None

        def execute(self):
            pass

    sqlite.init()
    airflow.deploy("demo", EventsFromTableTimetable("schedules"))
    monkeypatch.setattr(internals._State, "prepare", None)
    jobs.install()
    monkeypatch.setattr(jobs, "event", Mock())
    monkeypatch.setattr(Job, "complete_execution", Mock())
    with Session(airflow.engine, expire_on_commit=False) as session:
        session.add(Job(job_type="DagProcessorJob", state="running"))
        session.commit()
        assert started == []
        run_job(Runner.job, Runner().execute, session=session)
    assert started == [[]]


@pytest.mark.parametrize("on_record", [True, False], ids=["first DAG", "stored by the first release"])
def test_a_scheduler_takes_over_before_airflow_creates_a_first_run_of_ours(airflow, monkeypatch, on_record):
    monkeypatch.setattr(internals, "has_timetables", lambda: False)
    monkeypatch.setattr(FirstUse, "_check", check := Mock())
    use = FirstUse()

    def create_runs(*dag_ids):
        use.before_call("_create_dag_runs", (None, [SimpleNamespace(dag_id=name) for name in dag_ids]))
        return check.called

    airflow.deploy("plain", None)
    assert not create_runs("plain")
    name = "plain" if on_record else "old"
    airflow.deploy(name, CronTimetable("@daily"))
    if not on_record:
        change_metadata(schema.dags.delete())
    assert create_runs(name)


def test_loading_the_plugins_loads_no_timetable(tmp_path):
    program = (
        "import sys; from airflow import plugins_manager; plugins_manager.ensure_plugins_loaded(); "
        "print(*(name for name in sys.modules if name.startswith('airflow_provider_timetables.')))"
    )
    env = {**os.environ, "AIRFLOW_HOME": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", program], env=env, text=True)
    packages = {name.split(".")[1] for name in output.splitlines()[-1].split()}
    assert "plugin" in packages
    assert packages.isdisjoint({"core", "timetables", "record", "sources"})


@pytest.mark.skipif(AIRFLOW < (3, 2), reason="teams came with Airflow 3.2")
def test_a_variable_is_not_taken_for_unset_where_the_dags_team_is_unknown(airflow, monkeypatch):
    monkeypatch.setattr(teams, "enabled", lambda: True)
    monkeypatch.setattr(variables, "get_variable", lambda key, team: None)
    with pytest.raises(SourceUnavailable, match="team is not known"):
        variables.VariableSwitch.define("live").fetch("new", None)
