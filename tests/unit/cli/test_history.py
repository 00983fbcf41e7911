"""Who changed which row: the triggers, and the `history` command."""

import json
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from uuid import uuid4

import pytest

from airflow_provider_timetables import CronTimetable, EventsFromTableTimetable
from airflow_provider_timetables.editing import storage
from airflow_provider_timetables.editing.standard_tables import EventsTable
from airflow_provider_timetables.sources.sql import migrations
from airflow_provider_timetables.sources.sql.client import writing
from airflow_provider_timetables.sources.sql.schema import EDITED, SCHEMA_VERSION
from tests.support.commands import command
from tests.support.pgbouncer import pgbouncer
from tests.support.planning import run_times

CONN = ("--conn-id", "schedules")
ADD = ("add", "demo", "2027-04-05 08:00Z", *CONN)


def init(*arguments):
    result = command("init", *CONN, *arguments)
    assert result.code == 0, result.err
    return result.out


@pytest.fixture
def kept(empty_db):
    init("--history")
    return empty_db


def history(*arguments, dag_id="demo"):
    return command("history", dag_id, *CONN, "-o", "json", *arguments).rows


def lines(*arguments):
    """What a person reads, less when and who."""
    out = command("history", "demo", *CONN, "-o", "plain", *arguments).out
    return [": ".join(line.split("\t")[2:]) for line in out.splitlines()[1:]]


def new_user(db, rights):
    """Points the Connection at a user with these rights on the standard tables, and gives a client."""

    user, password = f"user_{uuid4().hex[:8]}", uuid4().hex
    account = user if db.kind == "postgres" else f"{user}@'127.0.0.1'"
    db.execute(
        f"CREATE USER {account} {'PASSWORD' if db.kind == 'postgres' else 'IDENTIFIED BY'} '{password}'"
    )
    for table in EDITED:
        db.execute(f"GRANT {rights} ON {table.name} TO {account}")
    db.point(login=user, password=password)
    return replace(db.database, user=user, password=password)


def test_plain_sql_on_each_table_reads_as_what_changed(kept):
    started = time.time()
    eight, nine = kept.moment("2027-04-05 08:00"), kept.moment("2027-04-05 09:00")
    kept.insert("timetable_events", dag_id="demo", run_at=eight, label="元日 🎍")
    kept.execute("UPDATE timetable_events SET run_at = %s, enabled = false", nine)
    kept.execute("UPDATE timetable_events SET label = label")
    kept.execute("UPDATE timetable_events SET label = 'go'")
    kept.execute("UPDATE timetable_events SET label = 'Go'")
    kept.execute("DELETE FROM timetable_events")
    kept.insert("timetable_events", id=7, dag_id="demo", replaces=eight)
    kept.insert("timetable_times", dag_id="demo", run_time="06:00:00", days="Mon")
    kept.insert("timetable_rules", dag_id="demo", cron="0 9 * * *", shift=1)
    kept.insert("timetable_holidays", day="2027-12-24", calendar="hq")
    kept.insert("timetable_blackouts", starts_at=eight, ends_at=nine)
    assert lines("--timezone", "Europe/Paris") == [
        'added event 1: dag_id "demo"; run_at 2027-04-05 10:00; label "元日 🎍"',
        "changed event 1: run_at from 2027-04-05 10:00 to 2027-04-05 11:00; enabled from yes to no",
        'changed event 1: run_at 2027-04-05 11:00; label from "元日 🎍" to "go"',
        'changed event 1: run_at 2027-04-05 11:00; label from "go" to "Go"',
        'removed event 1: dag_id "demo"; run_at 2027-04-05 11:00; enabled no; label "Go"',
        'added skip 7: dag_id "demo"; replaces 2027-04-05 10:00',
        'added time 1: dag_id "demo"; run_time "06:00:00"; days "Mon"',
        'added rule 1: dag_id "demo"; cron "0 9 * * *"; shift 1',
        'added holiday 1: day 2027-12-24; calendar "hq"',
        "added shared blackout 1: starts_at 2027-04-05 10:00; ends_at 2027-04-05 11:00",
    ]
    change = history()[1]
    assert (change["table"], change["row_id"], change["action"]) == ("timetable_events", 1, "update")
    assert (change["changed"], change["old"]["enabled"]) == (["run_at", "enabled"], True)
    assert change["person"] is None
    assert change["database_user"] == {"postgres": "postgres", "mariadb": "tests@127.0.0.1"}.get(kept.kind)
    assert started - 1 < datetime.fromisoformat(change["utc"]).timestamp() < time.time() + 1


def test_a_dag_sees_its_own_rows_and_the_shared_ones(kept):
    ends = {"starts_at": kept.moment("2027-04-05 08:00"), "ends_at": kept.moment("2027-04-05 09:00")}
    kept.add_event("Demo", "2027-04-05 08:00")
    kept.insert("timetable_blackouts", dag_id="other", **ends)
    assert history() == []
    kept.execute("UPDATE timetable_events SET dag_id = 'demo'")
    kept.execute("UPDATE timetable_events SET dag_id = 'other'")
    kept.execute("UPDATE timetable_blackouts SET dag_id = NULL")
    kept.execute("UPDATE timetable_blackouts SET dag_id = 'other'")
    kept.execute("DELETE FROM timetable_blackouts")
    assert [row["new"]["dag_id"] for row in history()] == ["demo", "other", None, "other"]


def test_since_and_limit(kept):
    for day in "123":
        kept.add_event("demo", f"2027-04-0{day} 08:00")
    long_ago = {"postgres": "2020-01-01 12:00+00", "mariadb": "2020-01-01 12:00"}
    at = long_ago.get(kept.kind, "2020-01-01 12:00:00.000Z")
    kept.execute("UPDATE timetable_history SET changed_at = %s WHERE row_id = 1", at)
    for since, ids in (("2020-01-01 21:00", [1, 2, 3]), ("2020-01-01 21:01", [2, 3]), ("2999-01-01", [])):
        assert [row["row_id"] for row in history("--since", since, "--timezone", "Asia/Tokyo")] == ids
    result = command("history", "demo", *CONN, "--limit", "2", "-o", "json")
    assert [row["row_id"] for row in result.rows] == [2, 3]
    assert "--limit shows more" in result.err


def test_text_stays_text_and_a_conf_is_shown_only_on_request(kept):
    label = "\x1b[2J[red]'\"\\\u202e\x9b\n:x %s"
    kept.add_event("demo", "2027-04-05 08:00", label=label, conf='{"key": "secret", "n": 1, "same": 0}')
    kept.execute("UPDATE timetable_events SET conf = %s", '{"key": "secret", "n": true, "same": 0}')
    out = command("history", "demo", *CONN).out
    assert "[red]" in out
    assert "conf differs in 'n'\n" in out.replace(" " * 2, "").replace(" \n", "\n")
    assert not {"\x1b", "\u202e", "\x9b"} & set(out)
    assert "secret" not in out + json.dumps(history())
    assert history()[0]["new"]["label"] == label
    assert history()[1]["changed"] == ["conf"]
    assert history("--show-conf")[1]["new"]["conf"] == {"key": "secret", "n": True, "same": 0}
    assert "secret" in lines("--show-conf")[1]


def test_commands_record_the_person(kept, monkeypatch, tmp_path):
    monkeypatch.setenv("LOGNAME", "login")
    (file := tmp_path / "events.csv").write_text("dag_id,run_at\ndemo,2027-05-01 08:00Z\n")
    name = "Zoë O'Neil :x %s \\ 山"
    for arguments in (
        ADD,
        ("import", file, *CONN, "--as", name),
        ("remove", *ADD[1:], "-y", "--as", "third"),
    ):
        assert command(*arguments).code == 0
        kept.add_event("demo", "2027-06-01 08:00")
    assert [row["person"] for row in history()] == ["login", None, name, None, "third", None]
    for bad in (" ", "a\x1b", "x" * 251):
        assert "is not a name" in command(*ADD, "--as", bad).err
    assert len(history()) == 6


def test_skip_and_move_record_the_person_and_history_finds_the_dags_connection(paper_schedule, kept):
    demo = paper_schedule(kept)
    demo.deploy(CronTimetable("0 9 * * *", timezone="Asia/Tokyo") | EventsFromTableTimetable("schedules"))
    assert command("skip", "demo", "2027-03-04", "--as", "one").code == 0
    assert command("skip", "demo", "2027-03-04", "--undo", "--as", "two").code == 0
    assert command("move", "demo", "2027-03-05", "--by", "1h", "--as", "three").code == 0
    rows = command("history", "demo", "-o", "json").rows
    assert [(row["person"], row["action"]) for row in rows] == [
        ("one", "insert"),
        ("two", "delete"),
        ("three", "insert"),
    ]
    assert "replaces 2027-03-04 09:00" in command("history", "demo").out
    demo.deploy(CronTimetable("0 9 * * *"))
    assert "reads no standard table" in command("history", "demo").err


@pytest.mark.parametrize("fails", [False, True])
def test_the_person_does_not_outlast_the_edit(kept, fails):
    insert = "INSERT INTO timetable_holidays (day) VALUES ('2027-12-24')"
    with writing("schedules", "edit") as (engine, dialect):
        table = EventsTable("schedules", engine, dialect, "demo")
        with suppress(ZeroDivisionError), storage.transaction(table, "first") as connection:
            connection.exec_driver_sql(insert)
            if fails:
                raise ZeroDivisionError
        # The same session, as a pool would hand it on.
        with engine.begin() as connection:
            connection.exec_driver_sql(insert)
    assert [row["person"] for row in history()] == ([None] if fails else ["first", None])


def test_the_person_does_not_leak_through_pgbouncer(postgres):
    init("--history")
    with pgbouncer(postgres.database) as pooled:
        postgres.point(port=pooled.port)
        assert command(*ADD, "--as", "first").code == 0
        pooled.execute("DELETE FROM timetable_events")
        assert [row["person"] for row in history()] == ["first", None]


def test_truncate_records_each_row_on_postgres(postgres):
    init("--history")
    postgres.add_event("demo", "2027-04-05 08:00")
    editor = new_user(postgres, "TRUNCATE")
    editor.execute("TRUNCATE timetable_events, timetable_holidays")
    postgres.point()
    assert lines()[1:] == ['removed event 1 by emptying the table: dag_id "demo"; run_at 2027-04-05 08:00']
    assert history()[1]["database_user"] == editor.user
    postgres.execute("DROP FUNCTION timetable_keep_history() CASCADE; DROP TABLE timetable_history")
    assert command(*ADD).code == 0


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_an_editor_needs_and_gets_no_right_on_the_history(request, kind):
    db = request.getfixturevalue(kind)
    init("--history")
    editor = new_user(db, "SELECT, INSERT, UPDATE, DELETE")
    assert command(*ADD, "--as", "clerk").code == 0
    for statement in (
        "DELETE FROM timetable_history",
        "TRUNCATE timetable_history",
        "UPDATE timetable_history SET person = 'x'",
        "INSERT INTO timetable_history (changed_at, table_name, action) VALUES (now(), 'x', 'x')",
        "DROP TRIGGER timetable_events_history_insert" + " ON timetable_events" * (kind == "postgres"),
        "CREATE TEMP TABLE mine (id int); CREATE TRIGGER t AFTER INSERT ON mine "
        "EXECUTE FUNCTION timetable_keep_history()"
        if kind == "postgres"
        else "TRUNCATE timetable_events",
    ):
        with pytest.raises(Exception, match=r"denied|must be owner"):
            editor.execute(statement)
    refused = command("history", "demo", *CONN)
    assert refused.code == 1
    assert "timetable_history" in refused.err
    # A session's own tables and clock do not divert it.
    own = "CREATE TEMP TABLE timetable_history (id int)" if kind == "postgres" else "SET timestamp = 86400"
    editor.execute(f"{own}; DELETE FROM timetable_events")

    new_user(db, "SELECT")
    db.add_event("demo", "2027-05-01 08:00")
    assert run_times(EventsFromTableTimetable("schedules")) == ["2027-05-01 08:00"]
    db.point()
    added, removed, _ = history()
    assert (added["person"], removed["action"]) == ("clerk", "delete")
    assert added["database_user"].startswith(editor.user)
    assert added["utc"] <= removed["utc"]


def test_moments_do_not_depend_on_the_editors_zone(mariadb):
    init("--history")
    for hour in (5, 6):
        mariadb.add_event("demo", f"2027-11-07 0{hour}:30:00.000001")
    # The server is in New York, where both are 01:30.
    mariadb.execute("SET time_zone = SYSTEM; DELETE FROM timetable_events ORDER BY id")
    assert [row["old"]["run_at"] for row in history()[2:]] == [
        f"2027-11-07 0{h}:30:00.000001Z" for h in (5, 6)
    ]
    assert (
        abs(datetime.fromisoformat(history()[-1]["utc"]) - datetime.now(timezone.utc)).total_seconds() < 900
    )


def test_odd_values_do_not_stop_an_edit(kept):
    odd = {"postgres": "'infinity'", "mariadb": "'2027-02-00'", "sqlite": "x'00ff'"}[kept.kind]
    kept.execute(f"INSERT INTO timetable_holidays (day) VALUES ({odd})")
    kept.execute("UPDATE timetable_holidays SET id = 9, working = true")
    kept.execute("DELETE FROM timetable_holidays")
    assert lines()[-1].startswith("removed business day 9: day ")


def test_without_the_table_it_says_how_to_turn_it_on(db):
    assert command(*ADD, "--as", "clerk").code == 0
    result = command("history", "demo", *CONN)
    assert result.code == 1
    assert "init --conn-id schedules --history" in result.err
    assert init("--history") == "Created timetable_history.\nHistory is on.\n"
    assert command("history", "demo", *CONN).out == "No change is on record for demo.\n"


def test_init_again_changes_nothing_and_mends_what_is_gone(kept):
    kept.add_event("demo", "2027-04-05 08:00")
    assert init("--history") == "The tables are already there.\nHistory was on already.\n"
    kept.execute("DROP TABLE timetable_holidays")
    assert init() == "Created timetable_holidays.\nHistory is on.\n"
    kept.execute(
        "DROP TRIGGER timetable_events_history_delete" + " ON timetable_events" * (kept.kind == "postgres")
    )
    assert init("--history").endswith("History is on.\n")
    kept.insert("timetable_holidays", day="2027-12-24")
    kept.execute("DELETE FROM timetable_events")
    assert [row["action"] for row in history()] == ["insert", "insert", "delete"]


@pytest.mark.parametrize("version", [None, 1, SCHEMA_VERSION])
def test_the_printed_ddl_does_the_same(empty_db, version):
    if version:
        empty_db.init() if version == SCHEMA_VERSION else empty_db.init_released(version)
    upgrade = ("--from-version", version) if version else ()
    for _ in range(2 if version == SCHEMA_VERSION else 1):
        empty_db.run_script(command("schema", "--dialect", empty_db.kind, "--history", *upgrade).out)
    assert command(*ADD, "--as", "clerk").code == 0
    [row] = history("--since", "yesterday")
    assert row["person"] == "clerk"
    assert init("--history") == "The tables are already there.\nHistory was on already.\n"


def test_history_goes_on_through_an_upgrade_and_gains_its_columns(empty_db):
    db = empty_db.init_released(1)
    with writing("schedules", "keep history") as (engine, _), engine.begin() as connection:
        # As a release with that schema would have turned it on.
        migrations._Migration(migrations.MigrationContext.configure(connection)).keep_history()
    db.add_event("demo", "2027-04-05 08:00")
    assert "Upgraded" in init()
    db.insert("timetable_events", dag_id="demo", replaces=db.moment("2027-04-06 08:00"))
    db.insert("timetable_rules", dag_id="demo", cron="0 9 * * *")
    assert [line.partition(":")[0] for line in lines()] == ["added event 1", "added skip 2", "added rule 1"]
