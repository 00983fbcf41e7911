"""Reading only a stretch of time, as the watcher does, must never lose a row inside it."""

from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from airflow_provider_timetables.core.time.instants import HOUR, from_datetime
from airflow_provider_timetables.core.time.zones import get_zone
from airflow_provider_timetables.sources.events import EventTable, stamp_of
from airflow_provider_timetables.sources.open_table import OpenTable
from airflow_provider_timetables.sources.sql.database import Database

# New York, the zone of the MariaDB server, has one hour twice that night.
MIDDLE = datetime(2027, 11, 7, 6)
TIMES = [MIDDLE + timedelta(hours=hours) for hours in (*range(-120, 121, 11), -1, -0.5, 0, 0.5)]
ZONES = [get_zone(name) for name in ("Pacific/Kiritimati", "Etc/GMT+12")]
TEXTS = ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M-12:00", "%Y-%m-%-d %H:%M", "%-d %b %Y", "%Y%m%d", " %Y/%m/%d"]
TYPES = {
    "postgres": ["timestamptz", "timestamp", "date"],
    "mariadb": ["timestamp(6) NULL", "datetime(6)", "date"],
    "sqlite": ["datetime", "blob"],
}


def source(table):
    return EventTable.define("schedules", table, columns={}, where=None, sql=None, options={})


def moments(rows, zone, at, first, last):
    listed, found = rows.moments(zone, at), []
    while (first := listed.seek(first)) is not None and first <= last:
        found.append(first)
        first += 1
    return found


def test_no_row_inside_the_window_is_lost(empty_db):
    for number, kind in enumerate([*TYPES[empty_db.kind], "varchar(40)"]):
        forms = TEXTS if kind in ("varchar(40)", "datetime") else ["%Y-%m-%d %H:%M"]
        values = [time.strftime(form) for time in TIMES for form in forms]
        values = [value.encode() for value in values] if kind == "blob" else values
        empty_db.execute(f"CREATE TABLE plan{number} (run_at {kind})")
        empty_db.execute(f"INSERT INTO plan{number} VALUES {', '.join(['(%s)'] * len(values))}", *values)
        table, seen = source(f"plan{number}"), 0
        with closing(Database("schedules", 10)) as database:
            relation = OpenTable(table, database)
            whole = relation.read(None).shared
            for start in (-49, -24, -1, 0, 23):
                first = from_datetime(MIDDLE) + start * HOUR
                window = first, first + 12 * HOUR
                rows = relation.read(None, window).shared
                stamps = [stamp_of(record) for record in relation.records(None, window)]
                assert len(stamps) < len(values), kind
                for zone, at in zip(ZONES, (0, 23 * HOUR), strict=True):
                    expected = moments(whole, zone, at, *window)
                    assert moments(rows, zone, at, *window) == expected, kind
                    assert {stamp.instant(zone, at) for stamp in stamps} >= set(expected), kind
                    seen += len(expected)
        assert seen, kind


def test_a_window_may_reach_past_what_the_column_can_hold(db):
    db.add_event("demo", "2027-01-01 08:00")
    table, window = (
        source("timetable_events"),
        map(from_datetime, (datetime(1950, 1, 1), datetime(2200, 1, 1))),
    )
    with closing(Database("schedules", 10)) as database:
        [record] = OpenTable(table, database).records(["demo"], tuple(window))
    assert stamp_of(record).value == from_datetime(datetime(2027, 1, 1, 8, tzinfo=timezone.utc))


@pytest.mark.parametrize(
    ("kind", "series", "plan"),
    [
        (
            "postgres",
            "timestamptz '2027-01-01' + n * interval '1 day' FROM generate_series(1, 3000) n",
            "Index",
        ),
        # One index for the window, and one for the rows that have `replaces`.
        ("mariadb", "'2027-01-01' + INTERVAL seq DAY FROM seq_1_to_3000", "index_merge"),
    ],
)
@pytest.mark.parametrize("dag_ids", [None, ["demo"]])
def test_a_window_is_found_through_an_index(request, monkeypatch, kind, series, plan, dag_ids):
    db = request.getfixturevalue(kind).init()
    db.execute(f"INSERT INTO timetable_events (dag_id, run_at) SELECT 'demo', {series}")
    db.execute(f"ANALYZE {'TABLE' if kind == 'mariadb' else ''} timetable_events")
    table, statements = source("timetable_events"), []
    monkeypatch.setattr(Database, "batches", lambda self, statement: statements.append(statement) or [])
    with closing(Database("schedules", 10)) as database:
        first = from_datetime(MIDDLE)
        OpenTable(table, database).read(dag_ids, (first, first + HOUR))
        query = statements[0].compile(dialect=database._compiler, compile_kwargs={"render_postcompile": True})
        cursor = database._raw.cursor()
        values = [query.params[name] for name in query.positiontup] if query.positional else query.params
        cursor.execute(f"EXPLAIN {query}", values)
        explained = str(cursor.fetchall())
    assert plan in explained
