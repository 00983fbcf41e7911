"""The part of ``dev/demo`` that runs inside the environment. Takes Airflow's home, or ``--once``."""

from __future__ import annotations

import fcntl
import json
import re
import shutil
import signal
import socket
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from tests.support.airflow_processes import COMPONENTS, AirflowProcesses
from tests.support.process import free_port
from tests.support.waiting import wait_until

DAG_ID = "erp_cutover"
INSERT = f"INSERT INTO timetable_events (dag_id, run_at) VALUES ('{DAG_ID}', datetime('now', '+5 seconds'))"
DAGS = Path(__file__).resolve().parent / "dags"
SETTINGS = {
    "AIRFLOW__CORE__DAGS_FOLDER": str(DAGS),
    "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "AIRFLOW__TIMETABLES__ALLOW_EDITS": "True",
    # SQLite has one writer at a time, so more workers would only queue for it.
    "AIRFLOW__CORE__PARALLELISM": "2",
}
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Demo:
    def __init__(self, home: Path) -> None:
        self.metadata = home / "airflow.db"
        self.schedules = home / "schedules.db"
        self.airflow = AirflowProcesses(home, f"sqlite:///{self.metadata}", SETTINGS, _usual_port_if_free())

    def start(self) -> None:
        say("Creating Airflow's database, the Connection 'schedules' and the schedule tables ...")
        self.schedules.touch()
        connection = json.dumps({"conn_type": "sqlite", "host": str(self.schedules)})
        self._run("airflow", "db", "migrate")
        self._run("airflow", "connections", "add", "schedules", "--conn-json", connection)
        self._run("airflow-timetables", "init", "--conn-id", "schedules")
        add_example_rules(self.schedules)
        # Readers then do not block the writer.
        _execute(self.metadata, "PRAGMA journal_mode = WAL")

        say("Starting Airflow ...")
        for name in COMPONENTS:
            self.airflow.start(name)
        self.airflow.wait_for_api()
        self._wait(lambda: self._about_the_dag("SELECT 1 FROM serialized_dag"), f"{DAG_ID} to be parsed")
        self._save_environment()

    def show_a_run(self) -> bool:
        say(f"\n  {INSERT};\n")
        _execute(self.schedules, INSERT)
        [(due,)] = _execute(self.schedules, "SELECT run_at FROM timetable_events")
        say(f"The row is due at {due} UTC. Waiting for its run ...")
        state = None
        while state not in ("success", "failed"):
            run_id, state = self._wait(lambda known=state: self._run_unless(known), "the run")
            say(f"  {time.strftime('%H:%M:%S', time.gmtime())}  {run_id}  {state}")
        for task_id, task_state in self._about_the_dag("SELECT task_id, state FROM task_instance"):
            say(f"            task {task_id}: {task_state}")
        return state == "success"

    def stay_up(self) -> None:
        say(f"\nAirflow's UI:  {self.airflow.url}/dags/{DAG_ID}")
        say(f"Log in as:     admin, password {self.airflow.admin_password}")
        say(f'The next row, from another terminal:\n  dev/demo --sql "{INSERT}"')
        say(f"Rules as rows: {self.airflow.url}/dags/customer_reports")
        say(f"Our commands, from there too:\n  dev/demo --cli status {DAG_ID}")
        say("Ctrl-C stops everything.")
        while True:
            self._require_components()
            time.sleep(1)

    def _save_environment(self) -> None:
        """For ``dev/demo --cli``. It holds this Airflow's keys, so only its owner may read it."""
        variables = self.airflow.environment.items()
        own = {name: value for name, value in variables if name.startswith("AIRFLOW") or name == "PATH"}
        file = self.airflow.home / "environment.json"
        file.touch(mode=0o600)
        file.write_text(json.dumps(own))

    def _run_unless(self, known_state: str | None) -> tuple[str, str] | None:
        runs = self._about_the_dag("SELECT run_id, state FROM dag_run")
        return runs[0] if runs and runs[0][1] != known_state else None

    def _about_the_dag(self, select: str) -> list[Any]:
        return _execute(self.metadata, f"{select} WHERE dag_id = ?", DAG_ID)

    def _wait(self, check: Callable[[], Any], what: str) -> Any:
        def checked() -> Any:
            self._require_components()
            for file, error in _execute(self.metadata, "SELECT filename, stacktrace FROM import_error"):
                raise RuntimeError(f"{file} has an import error:\n{error}")
            return check()

        return wait_until(checked, what, timeout=240)

    def _require_components(self) -> None:
        for name in COMPONENTS:
            self.airflow[name].require_running()

    def _run(self, *command: str) -> None:
        result = self.airflow.run(*command)
        if result.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")


def add_example_rules(schedules: Path) -> None:
    [insert] = re.findall(r"```sql\n(.*?)```", (DAGS / "customer_reports.py").read_text(), re.DOTALL)
    _execute(schedules, insert)


def say(text: str) -> None:
    print(text, flush=True)


def _execute(file: Path, statement: str, *parameters: str) -> list[Any]:
    with closing(sqlite3.connect(file, timeout=30)) as database, database:
        return database.execute(statement, parameters).fetchall()


def _usual_port_if_free() -> int:
    try:
        socket.create_server(("127.0.0.1", 8080)).close()
    except OSError:
        return free_port()
    return 8080


def run_demo(home: Path, *, once: bool) -> int:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    demo = Demo(home)
    succeeded = False
    try:
        demo.start()
        succeeded = demo.show_a_run()
        if not succeeded:
            raise RuntimeError("The run failed.")
        if not once:
            demo.stay_up()
    except KeyboardInterrupt:
        pass
    except (RuntimeError, TimeoutError) as error:
        print(demo.airflow.log_tails(), error, sep="\n\n", file=sys.stderr)
        succeeded = False
    finally:
        # A second Ctrl-C must not cut the clean-up short.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        demo.airflow.stop()
    say("\nAirflow has stopped.")
    return 0 if succeeded else 1


def main(argument: str) -> int:
    if argument == "--once":
        with tempfile.TemporaryDirectory(prefix="timetables-demo-") as directory:
            return run_demo(Path(directory), once=True)
    home = Path(argument)
    home.mkdir(exist_ok=True)
    with (home / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit("The demo is already running.")
        for old in set(home.iterdir()) - {home / "lock"}:
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        return run_demo(home, once=False)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
