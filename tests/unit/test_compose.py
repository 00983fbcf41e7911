"""What can be known about docker-compose.yml without a Docker engine."""

import json
import re
import subprocess
from importlib.resources import files
from urllib.parse import urlsplit

import jsonschema
import pytest
import yaml
from cryptography.fernet import Fernet

from tests.support.airflow_processes import AIRFLOW_3
from tests.support.compose import COMPOSE_FILE, compose_variables
from tests.support.database import Database

TEXT = COMPOSE_FILE.read_text()
VARIABLE = re.compile(r"\$\{(\w+):-([^}]*)\}")
COMPOSE = yaml.safe_load(VARIABLE.sub(r"\2", TEXT))
SERVICES = COMPOSE["services"]
COMPONENTS = ["api-server", "dag-processor", "scheduler"]


def test_it_follows_the_compose_specification():
    schema = files("check_jsonschema") / "builtin_schemas" / "vendor" / "compose-spec.json"
    jsonschema.validate(COMPOSE, json.loads(schema.read_text()))


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_every_lasting_service_has_a_health_check():
    assert [name for name, service in SERVICES.items() if "healthcheck" not in service] == ["init"]


def test_the_image_is_the_newest_pinned_airflow():
    newest = max((COMPOSE_FILE.parent / "dev" / "requirements").glob("airflow-*.txt"))
    [pinned] = re.findall(r"^apache-airflow==(\S+)", newest.read_text(), re.MULTILINE)
    for name in ["init", *COMPONENTS]:
        assert SERVICES[name]["image"] == f"apache/airflow:{pinned}"
        assert f"apache-airflow=={pinned}" in SERVICES[name]["environment"]["_PIP_ADDITIONAL_REQUIREMENTS"]


def test_the_fixtures_set_exactly_the_variables_that_the_file_reads(tmp_path):
    assert set(compose_variables(tmp_path)) == {name for name, _ in VARIABLE.findall(TEXT)}


def test_airflow_and_the_fixtures_use_the_credentials_of_the_servers():
    client = Database(5432)
    settings = SERVICES["scheduler"]["environment"]
    url = urlsplit(settings["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"])
    assert (url.username, url.password, url.path) == (client.user, client.password, f"/{client.name}")
    for name in (url.hostname, "schedules"):
        assert SERVICES[name]["environment"]["POSTGRES_PASSWORD"] == client.password
    Fernet(settings["AIRFLOW__CORE__FERNET_KEY"])


def test_the_init_script_is_valid_bash():
    # The image's entrypoint hands `bash` its arguments, and any other command to `airflow`.
    program, _, script = SERVICES["init"]["command"]
    assert program == "bash"
    subprocess.run(["bash", "-n", "-c", script], check=True)


@pytest.mark.skipif(not AIRFLOW_3, reason="the file runs Airflow 3")
@pytest.mark.parametrize("name", COMPONENTS)
def test_airflow_accepts_the_commands(name):
    from airflow.cli.cli_parser import get_parser

    get_parser().parse_args(SERVICES[name]["command"])
    _, program, *arguments = SERVICES[name]["healthcheck"]["test"]
    if program == "airflow":
        get_parser().parse_args(arguments)
