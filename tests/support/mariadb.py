"""A throw-away MariaDB server on loopback, set up in the ways that catch a careless client out."""

from __future__ import annotations

import getpass
import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tests.support.backend import backend, unavailable
from tests.support.process import BackgroundProcess, free_port
from tests.support.waiting import wait_until

ZONE = "America/New_York"
STORAGE = ["--innodb-log-file-size=8M", "--innodb-buffer-pool-size=32M", "--innodb-flush-log-at-trx-commit=0"]
SETTINGS = [
    "--bind-address=127.0.0.1",
    "--skip-name-resolve",
    "--debug-no-sync",
    "--innodb-file-per-table=0",
    # The defaults of older servers, which many still run with.
    "--character-set-server=latin1",
    "--explicit-defaults-for-timestamp=0",
    "--sql-mode=",
]


def server_program(name: str) -> str | None:
    """Debian keeps servers off an ordinary user's PATH."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def require_mariadb() -> None:
    if backend() == "none" or not server_program("mariadbd") or not find_spec("MySQLdb"):
        unavailable("needs a MariaDB server installed on this machine, and mysqlclient")


@dataclass(frozen=True)
class MariaDb:
    """A client of one database. Its sessions are in UTC and read double quotes as names."""

    port: int
    name: str = "mysql"
    user: str = "tests"
    password: str = "local-tests-only"
    host: str = "127.0.0.1"

    def as_connection(self, **extra: Any) -> dict[str, Any]:
        return {
            "conn_type": "mysql",
            "host": self.host,
            "port": self.port,
            "schema": self.name,
            "login": self.user,
            "password": self.password,
            "extra": extra,
        }

    def connect(self) -> Any:
        import MySQLdb

        session = "SET time_zone = '+00:00', sql_mode = 'ANSI_QUOTES,ALLOW_INVALID_DATES'"
        address = (self.host, self.user, self.password, self.name, self.port)
        return MySQLdb.connect(*address, charset="utf8mb4", autocommit=True, init_command=session)

    def execute(self, statements: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """Run and commit statements with ``%s`` placeholders, and return the rows of the last."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(statements, parameters or None)
            rows = cursor.fetchall()
            while cursor.nextset():
                rows = cursor.fetchall()
            return list(rows)

    def answers(self) -> bool:
        import MySQLdb

        try:
            return bool(self.execute("SELECT 1"))
        except MySQLdb.OperationalError:
            return False

    def create_database(self, name: str) -> MariaDb:
        self.execute(f"CREATE DATABASE {name}")
        return replace(self, name=name)


class LocalMariaDb:
    """Use as a context manager; ``database`` is a superuser's client."""

    def __enter__(self) -> LocalMariaDb:
        self.database = database = MariaDb(free_port())
        self._directory = folder = Path(tempfile.mkdtemp(prefix="timetables-mariadb-"))
        common = ["--no-defaults", f"--datadir={folder / 'data'}", f"--user={getpass.getuser()}", *STORAGE]
        # A server that starts deletes the temporary tables in this folder, whichever server they belong to.
        common.append(f"--tmpdir={folder}")
        account = folder / "account.sql"
        account.write_text(
            f"GRANT ALL ON *.* TO {database.user}@'{database.host}' "
            f"IDENTIFIED BY '{database.password}' WITH GRANT OPTION;\n"
        )
        own = [f"--port={database.port}", f"--socket={folder / 'socket'}", f"--init-file={account}"]
        self.process = BackgroundProcess(
            [str(server_program("mariadbd")), *common, *SETTINGS, *own],
            folder / "mariadb.log",
            env={**os.environ, "TZ": ZONE},
        )
        try:
            install = ["mariadb-install-db", *common, "--skip-test-db", "--skip-name-resolve"]
            subprocess.run(install, stdout=subprocess.DEVNULL, check=True)
            self.process.start()
            wait_until(self._ready, "MariaDB to start", poll=0.05)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill_all()
        shutil.rmtree(self._directory)

    def _ready(self) -> bool:
        self.process.require_running()
        return self.database.answers()
