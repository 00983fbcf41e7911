"""Plays a script against real processes, and keeps the ledger."""

import contextlib
import shutil
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg2

from tests.faults.ledger import Ledger
from tests.support.airflow_processes import AIRFLOW_3
from tests.support.waiting import now, sleep_until, wait_until
from tests.support.watchers import PARSER, watchers

# Each can be repeated, because a restart can hide whether it was committed.
STATEMENTS = {
    "insert": "INSERT INTO timetable_events (id, dag_id, run_at) VALUES (%(row)s, %(dag_id)s, %(moment)s)"
    " ON CONFLICT DO NOTHING",
    "move": "UPDATE timetable_events SET run_at = %(moment)s WHERE id = %(row)s",
    "disable": "UPDATE timetable_events SET enabled = false WHERE id = %(row)s",
    "delete": "DELETE FROM timetable_events WHERE id = %(row)s",
}


class Player:
    def __init__(self, airflow, server):
        self.airflow, self.server = airflow, server
        self.ledger = Ledger()
        self._busy = defaultdict(threading.Lock)

    def play(self, edits, faults):
        self._start = now()
        with ThreadPoolExecutor(len(faults) + 1) as pool:
            work = [pool.submit(self._edit_all, edits), *(pool.submit(self._inflict, f) for f in faults)]
        for each in work:
            each.result()

    def _time(self, seconds):
        return None if seconds is None else self._start + timedelta(seconds=seconds)

    def _edit_all(self, edits):
        for edit in edits:
            sleep_until(self._time(edit.at))
            values = edit._asdict() | {"moment": self._time(edit.moment)}
            wait_until(lambda edit=edit, values=values: self._commit(edit.kind, values), "an edit", poll=0.1)
            self.ledger.record(edit.row, edit.dag_id, values["moment"], now())

    def _commit(self, kind, values):
        with contextlib.suppress(psycopg2.OperationalError, psycopg2.InterfaceError):
            with contextlib.closing(self.server.database.connect()) as connection:
                connection.cursor().execute(STATEMENTS[kind], values)
            return True
        return False

    def _inflict(self, fault):
        sleep_until(self._time(fault.at))
        verb, target = fault.kind.split()
        if target == "dag-processor":
            target = PARSER
        takes_watcher = target in ("watcher", PARSER) or (not AIRFLOW_3 and "scheduler" in target)
        with self._busy["watcher" if takes_watcher else target]:
            began = now()
            if target == "cache":
                self._spoil_cache(verb)
            elif target == "database":
                server = self.server
                stop, resume = (
                    (server.freeze, server.thaw) if verb == "freeze" else (server.stop, server.start)
                )
                stop()
                time.sleep(fault.seconds)
                resume()
            elif target == "watcher":
                wait_until(lambda: watchers(self.airflow), "a watcher")[0].kill()
            else:
                self.airflow.processes.kill(target)
                time.sleep(fault.seconds)
                self.airflow.processes.start(target)
            if takes_watcher:
                self.wait_for_watcher()
            if takes_watcher or target == "database":
                self.ledger.outages.append((began, now()))

    def wait_for_watcher(self):
        """It is up once it has written a heartbeat."""
        since = now()
        query = "SELECT 1 FROM job WHERE job_type = 'TimetablesWatcherJob' AND latest_heartbeat > %s"
        wait_until(lambda: self.airflow.metadata.database.execute(query, since), "the watcher's heartbeat")

    def _spoil_cache(self, verb):
        folder = self.airflow.home / "timetables-cache"
        if verb == "wipe":
            shutil.rmtree(folder, ignore_errors=True)
            return
        for file in list(folder.glob("*")):
            with contextlib.suppress(OSError):
                file.write_bytes(file.read_bytes().replace(b"4", b"5"))
