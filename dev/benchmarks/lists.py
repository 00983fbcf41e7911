"""A list of moments as each side stores it."""

from __future__ import annotations

import json
import os
import sqlite3
import tempfile
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

from airflow.timetables.events import EventsTimetable

from airflow_provider_timetables import EventsFromTableTimetable
from tests.support.planning import encode_timetable, stored, utc

PEER = "`EventsTimetable`"


def stored_by_us(moments: Sequence[datetime]) -> str:
    """Read from a real table, so that the payload has all that it has in use."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "schedules.db")
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("CREATE TABLE timetable_events (run_at)")
            database.executemany("INSERT INTO timetable_events VALUES (?)", ([str(at)] for at in moments))
        connection = json.dumps({"conn_type": "sqlite", "host": str(path)})
        with patch.dict(os.environ, AIRFLOW_CONN_LISTS=connection, AIRFLOW__TIMETABLES__CACHE_DIR=folder):
            return stored(EventsFromTableTimetable("lists", timeout=600))


def stored_by_peer(moments: Sequence[datetime]) -> str:
    return json.dumps(encode_timetable(EventsTimetable(list(map(utc, moments)))), sort_keys=True)
