"""PgBouncer in transaction mode, with one server session that all its clients share."""

import os
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tests.support.backend import unavailable
from tests.support.mariadb import server_program
from tests.support.process import BackgroundProcess, free_port
from tests.support.waiting import wait_until


@contextmanager
def pgbouncer(database):
    """Gives a client of `database` that goes through the pooler."""
    if not (program := server_program("pgbouncer")):
        unavailable("needs PgBouncer installed on this machine")
    pooled = replace(database, port=free_port())
    with tempfile.TemporaryDirectory(prefix="timetables-pgbouncer-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{database.user}" "{database.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={database.host} port={database.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {pooled.port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {folder / 'users'}\n"
            "pool_mode = transaction\ndefault_pool_size = 1\nquery_wait_timeout = 10\n"
            "ignore_startup_parameters = options\n"
        )
        # It refuses to run as root.
        account = ["--user=nobody"] if os.geteuid() == 0 else []
        process = BackgroundProcess([program, *account, folder / "pgbouncer.ini"], folder / "log")
        process.start()
        try:
            wait_until(lambda: process.require_running() or pooled.answers(), "PgBouncer to start", poll=0.05)
            yield pooled
        finally:
            process.kill_all()
