"""One Airflow on stock settings and one schedule database, shared by all integration tests."""

import os
import signal

import pytest

from tests.support import dag_source
from tests.support.backend import backend, unavailable
from tests.support.compose import (
    COMPOSE_FILE,
    ComposeAirflow,
    ComposePostgres,
    ComposeProject,
    compose_variables,
)
from tests.support.events import CONN_ID
from tests.support.local_airflow import LocalAirflow
from tests.support.machine_lock import machine_lock
from tests.support.postgres import LocalPostgres

SHARED_AIRFLOW = pytest.StashKey()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The shared Airflow stays up to the end, so tests without it, or with their own, go first."""
    items.sort(key=lambda item: "shared_airflow" in getattr(item, "fixturenames", ()))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (airflow := item.config.stash.get(SHARED_AIRFLOW, None)):
        report.sections.append(("Airflow's logs", airflow.log_tails()))
    return report


@pytest.fixture(scope="session", autouse=True)
def _clean_up_when_terminated():
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    yield
    signal.signal(signal.SIGTERM, previous)


@pytest.fixture(scope="session")
def docker_compose_file():
    return str(COMPOSE_FILE)


@pytest.fixture(scope="session")
def docker_setup():
    # `init` is not named, because --wait takes a named service that has ended for a failure.
    return ["up --wait api-server dag-processor scheduler"]


@pytest.fixture(scope="session")
def compose_environment(tmp_path_factory):
    dags_folder = tmp_path_factory.mktemp("dags")
    dags_folder.chmod(0o755)  # The image's user is not this one.
    variables = compose_variables(dags_folder)
    os.environ.update(variables)
    with machine_lock():
        yield variables


@pytest.fixture(scope="session")
def compose(compose_environment, docker_services, docker_compose_project_name):
    return ComposeProject(docker_compose_project_name, compose_environment)


@pytest.fixture(scope="session")
def schedule_server(request):
    """The Postgres that holds the schedule tables. It can be stopped and frozen."""
    if backend() == "none":
        unavailable("needs Docker or a Postgres server installed on this machine")
    if backend() == "docker":
        yield ComposePostgres(request.getfixturevalue("compose"))
    else:
        with LocalPostgres() as server:
            yield server


@pytest.fixture(scope="session")
def shared_airflow(request, schedule_server):
    if backend() == "docker":
        yield ComposeAirflow(request.getfixturevalue("compose"))
    else:
        with LocalAirflow({"AIRFLOW__TIMETABLES__ALLOW_EDITS": "True"}) as local:
            yield local


@pytest.fixture(scope="session")
def airflow(request, shared_airflow, schedule_server):
    """Airflow, set up as a user would: the Connection ``schedules`` stored, the tables created."""
    request.config.stash[SHARED_AIRFLOW] = shared_airflow
    shared_airflow.add_connection(CONN_ID, shared_airflow.connection_to(schedule_server.database))
    shared_airflow.output("airflow-timetables", "init", "--conn-id", CONN_ID)
    return shared_airflow


@pytest.fixture(scope="session")
def schedules(airflow, schedule_server):
    """A client of the schedule database."""
    return schedule_server.database


@pytest.fixture(scope="module")
def deploy(airflow):
    """Deploys one DAG as ``<dag_id>.py`` until the module ends. Takes what ``dag_source.dag`` takes."""
    deployed = []

    def deploy_dag(dag_id, *arguments, paused=False, **options):
        deployed.append(dag_id)
        source = dag_source.dag_file(dag_source.dag(dag_id, *arguments, **options))
        airflow.deploy(f"{dag_id}.py", source, dag_id, paused=paused)

    yield deploy_dag
    for dag_id in deployed:
        airflow.remove_dag_file(f"{dag_id}.py", dag_id)
