"""The processes of the Airflow that is installed in this interpreter, on loopback."""

from __future__ import annotations

import base64
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import httpx

from tests.support.process import BackgroundProcess, free_port
from tests.support.waiting import wait_until

AIRFLOW_VERSION = tuple(int(part) for part in version("apache-airflow").split(".")[:2])
AIRFLOW_3 = AIRFLOW_VERSION >= (3, 0)
PROGRAMS = Path(sys.executable).parent

COMMANDS = {
    # The log server would listen on every interface.
    "scheduler": ["scheduler", "--skip-serve-logs"],
    "second-scheduler": ["scheduler", "--skip-serve-logs"],
    "dag-processor": ["dag-processor"],
    "api-server": ["api-server"],
}
# On 2.11 the scheduler does the parsing, and tasks need no API server.
COMPONENTS = ("api-server", "dag-processor", "scheduler") if AIRFLOW_3 else ("scheduler",)


class AirflowProcesses:
    """Stock settings, but for addresses, secrets and ``settings``, which are environment variables."""

    def __init__(
        self,
        home: Path,
        database_url: str,
        settings: Mapping[str, str] | None = None,
        port: int | None = None,
    ) -> None:
        self.home = home
        self.port = port or free_port()
        self.admin_password = secrets.token_urlsafe(12)
        self.environment = {
            **{name: value for name, value in os.environ.items() if "AIRFLOW" not in name},
            "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
            "PYTHONUNBUFFERED": "1",
            "no_proxy": "127.0.0.1,localhost",
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__FERNET_KEY": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database_url,
            **self._settings_of_this_version(),
            **(settings or {}),
        }
        self._processes: dict[str, BackgroundProcess] = {}
        (home / "dags").mkdir(parents=True, exist_ok=True)
        # Components that start together would otherwise race to write these two.
        (home / "airflow.cfg").touch()
        passwords = home / "simple_auth_manager_passwords.json.generated"
        passwords.touch(mode=0o600)
        passwords.write_text(json.dumps({"admin": self.admin_password}))

    @property
    def url(self) -> str:
        return self.environment.get("AIRFLOW__API__BASE_URL", "").rstrip("/")

    def __getitem__(self, name: str) -> BackgroundProcess:
        return self._processes[name]

    def run(self, program: str, *arguments: str, timeout: float = 300) -> subprocess.CompletedProcess[str]:
        """Run ``airflow``, ``airflow-timetables`` or ``python`` to its end, with these settings."""
        return subprocess.run(
            [PROGRAMS / program, *arguments],
            env=self.environment,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )

    def start(self, name: str, *command: str) -> BackgroundProcess:
        """Start one of ``COMMANDS``, or ``command`` under a new name, or a killed process again."""
        if name not in self._processes:
            program, *arguments = command or ("airflow", *COMMANDS[name])
            self._processes[name] = BackgroundProcess(
                [PROGRAMS / program, *arguments],
                self.home / f"{name}.log",
                env=self.environment,
                cwd=self.home,
            )
        self._processes[name].start()
        return self._processes[name]

    def kill(self, name: str, *, children: bool = True) -> None:
        """``kill -9``. With ``children=False`` they live on as orphans, until ``stop``."""
        if children:
            self._processes[name].kill_all()
        else:
            self._processes[name].end()

    def stop(self) -> None:
        for process in self._processes.values():
            process.kill_all()

    def wait_for_api(self) -> None:
        def answers() -> bool:
            self["api-server"].require_running()
            try:
                return httpx.get(f"{self.url}/api/v2/monitor/health", trust_env=False).is_success
            except httpx.TransportError:
                return False

        wait_until(answers, "the API server to answer")

    def log_tails(self, lines: int = 40) -> str:
        return "\n".join(f"--- {name}\n{each.log_tail(lines)}" for name, each in self._processes.items())

    def _settings_of_this_version(self) -> dict[str, str]:
        if not AIRFLOW_3:
            return {}
        return {
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(self.port),
            "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{self.port}",
            "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
        }
