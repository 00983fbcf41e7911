"""`add`, `remove`, `import` and `export` against every kind of database."""

import csv
import io
import json
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from threading import Barrier, BrokenBarrierError
from types import SimpleNamespace

import pytest
import time_machine

from airflow_provider_timetables import EventsFromTableTimetable
from airflow_provider_timetables.cli.main import main
from airflow_provider_timetables.cli.terminal import Terminal
from airflow_provider_timetables.compat import metadata
from airflow_provider_timetables.editing import storage
from tests.support.commands import command
from tests.support.planning import parsed, run_times


def edit(*arguments):
    return command(*arguments, "--conn-id", "schedules")


def actions(*arguments):
    return [row["action"] for row in edit(*arguments, "-o", "json").rows]


def exported(*arguments):
    return edit("export", *arguments, "-o", "json").rows


def scheduled():
    return run_times(EventsFromTableTimetable("schedules", cache_ttl=0), zone="Pacific/Apia")


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "plan.csv").write_bytes(text.encode())
        return tmp_path / "plan.csv"

    return write


@pytest.fixture
def tokyo_dag(monkeypatch):
    timetable = parsed(EventsFromTableTimetable("schedules", at="06:00"), zone="Asia/Tokyo")
    monkeypatch.setattr(metadata, "load_dag", {"demo": SimpleNamespace(snapshot=timetable.snapshot)}.get)


def test_added_events_are_scheduled_and_adding_again_changes_only_what_is_given(db):
    add = ("add", "demo", "2027-04-05 08:07", "2027-01-05 08:07:00.25-05", "--timezone", "Europe/Paris")
    assert actions(*add, "--dry-run") == ["add", "add"]
    assert scheduled() == []
    first = edit(*add, "--conf", '{"b": 1e2, "a": 1}', "-o", "json").rows[1]
    assert (first["local"], first["utc"]) == ("2027-04-05T08:07:00+02:00", "2027-04-05T06:07:00+00:00")
    assert scheduled() == ["2027-01-05 13:07:00.250000", "2027-04-05 06:07"]
    assert actions(*add, "--conf", '{"a":1,"b":100.0}') == ["unchanged", "unchanged"]
    assert actions(*add, "--label", "EU", "--disabled") == ["update", "update"]
    assert scheduled() == []
    assert [(row["label"], row["conf"]) for row in exported()] == [("EU", '{"a": 1, "b": 100}')] * 2


AT_EIGHT = ("demo", "2027-04-05 08:00Z")
PARIS, LYON = '{"plant": "Paris", "token": "hunter2"}', '{"plant": "Lyon", "token": "hunter2"}'


@pytest.fixture
def temp_dir(tmp_path, monkeypatch):
    (folder := tmp_path / "temp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


def test_a_second_plant_at_one_moment_is_a_new_row(db, file):
    assert actions("add", *AT_EIGHT, "--conf", PARIS, "--label", "Paris") == ["add"]
    assert "--replace-conf" in edit("add", *AT_EIGHT, "--conf", LYON, "--label", "Lyon").err
    assert actions("import", file("dag,date,conf\ndemo,2027-04-05 08:00Z,\n")) == ["add"]
    assert actions("add", *AT_EIGHT, "--conf", "{}") == ["unchanged"]
    update = edit("add", *AT_EIGHT, "--conf", LYON, "--label", "South", "--disabled", "-o", "json")
    assert update.rows[0]["was"] == {"enabled": True, "label": "Lyon"}
    assert [(row["label"], row["enabled"], row["conf"]) for row in exported()] == [
        ("Paris", True, PARIS),
        ("South", False, LYON),
        (None, True, None),
    ]
    assert actions("remove", *AT_EIGHT, "--conf", LYON, "-y") == ["remove"]
    assert [row["conf"] for row in exported()] == [PARIS, None]
    assert "has that conf" in edit("remove", *AT_EIGHT, "--conf", LYON, "-y").err


def test_an_edit_that_could_mean_either_of_two_plants_is_refused(sqlite):
    sqlite.init()
    for conf in (PARIS, LYON):
        edit("add", *AT_EIGHT, "--conf", conf)
    assert actions("add", *AT_EIGHT) == ["unchanged"]
    edit("add", *AT_EIGHT, "--conf", PARIS, "--disabled")
    before = exported()
    assert "Give the conf of the one" in edit("add", *AT_EIGHT, "--disabled").err
    assert "whose conf to replace" in edit("add", *AT_EIGHT, "--conf", '{"a": 1}', "--replace-conf").err
    assert exported() == before


def test_a_replaced_conf_is_neither_shown_nor_lost(db, temp_dir):
    edit("add", *AT_EIGHT, "--conf", PARIS, "--label", "=first")
    before, replace = exported(), ("add", *AT_EIGHT, "--conf", LYON, "--label", "second", "--replace-conf")
    assert actions(*replace, "--dry-run") == ["update"]
    assert (exported(), list(temp_dir.iterdir())) == (before, [])
    result = edit(*replace, "-o", "json")
    assert result.rows[0]["was"] == {"label": "=first", "conf": "hidden; differs in plant"}
    assert not [secret for secret in ("hunter2", "Paris") if secret in result.out + result.err]
    assert [row["conf"] for row in exported()] == [LYON]
    [saved] = temp_dir.iterdir()
    assert str(saved) in result.err
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert actions("import", saved, "--replace-conf") == ["update"]
    assert exported() == before


def test_a_conf_that_goes_from_1_to_true_differs_in_that_key(db):
    edit("add", *AT_EIGHT, "--conf", '{"full": 1, "plant": 2}')
    result = edit("add", *AT_EIGHT, "--conf", '{"full": true, "plant": 2}', "--replace-conf", "-o", "json")
    assert result.rows[0]["was"] == {"conf": "hidden; differs in full"}


def test_a_conf_that_cannot_be_saved_is_not_replaced(sqlite, temp_dir):
    sqlite.init().add_event("demo", "2027-04-05 08:00", conf="[1]")
    temp_dir.rmdir()
    replace = ("add", *AT_EIGHT, "--conf", LYON, "--replace-conf")
    assert "Cannot save the old conf" in edit(*replace).err
    assert exported()[0]["conf"] == "[1]"
    temp_dir.mkdir()
    assert edit(*replace, "-o", "json").rows[0]["was"] == {"conf": "hidden"}


@pytest.mark.parametrize(
    ("conf", "cause"),
    [
        (["hunter2"], "not a JSON object"),
        ("hunter2", "not a JSON object"),
        (0, "not a JSON object"),
        ({"a": "hunter2\0"}, "NUL"),
        ({"a": "hunter2\ud800"}, "Unicode"),
        ({"a": "hunter2" + "é" * 32_761}, "65,537 bytes"),
    ],
)
def test_a_conf_that_no_run_can_take_is_refused(sqlite, conf, cause):
    sqlite.init()
    result = edit("add", *AT_EIGHT, "--conf", json.dumps(conf))
    assert (result.code, cause in result.err, "hunter2" in result.err) == (1, True, False)


def test_a_conf_of_the_greatest_size_is_taken(db):
    assert actions("add", *AT_EIGHT, "--conf", json.dumps({"a": "é" * 32_764}, indent=4)) == ["add"]


def test_a_time_without_a_zone_is_never_guessed(sqlite):
    sqlite.init()
    result = edit("add", "demo", "2027-04-05 08:07")
    assert result.code == 1
    assert "'2027-04-05 08:07' has no time zone" in result.err
    assert "--at" in edit("add", "demo", "2027-04-05", "--timezone", "UTC").err
    assert exported() == []


def test_a_known_dag_gives_its_zone_and_time_of_day(sqlite, request):
    sqlite.init()
    request.getfixturevalue("tokyo_dag")
    assert "2027-04-05 08:07:00+09:00" in edit("add", "demo", "2027-04-05 08:07", "2027-04-07").out
    assert scheduled() == ["2027-04-04 23:07", "2027-04-06 21:00"]
    assert edit("add", "other", "2027-04-05 08:07").code == 1
    sqlite.insert("timetable_events", dag_id="demo", run_at="2027-05-01 09:00")
    assert actions("add", "demo", "2027-05-01 00:00", "--timezone", "UTC") == ["unchanged"]


def test_now_and_the_past(sqlite):
    sqlite.init()
    with time_machine.travel(datetime(2027, 4, 5, 8, tzinfo=timezone.utc), tick=False):
        assert "In the past: 1 new event." in edit("add", "demo", "now", "2027-04-04 08:00Z").err
    assert scheduled() == ["2027-04-04 08:00", "2027-04-05 08:00"]


def test_remove_needs_confirmation_and_every_moment_to_exist(db):
    for dag_id, day in [("demo", 1), ("demo", 1), ("demo", 2), ("demo", 3), ("demo", 4), ("Demo", 1)]:
        db.add_event(dag_id, f"2027-01-0{day} 08:00")
    remove = ("remove", "demo", "2027-01-01 09:00+01")
    assert edit(*remove).code == 3
    assert actions(*remove, "--dry-run") == ["remove", "remove"]
    assert "no event of 'demo' at '2027-01-09 08:00Z'" in edit(*remove, "2027-01-09 08:00Z", "-y").err
    assert len(exported()) == 6
    assert edit(*remove, "--yes").out.endswith("2 events removed.\n")
    assert actions("remove", "demo", "--until", "2027-01-03", "--timezone", "UTC", "-y") == ["remove"] * 2
    assert scheduled() == ["2027-01-04 08:00"]
    assert len(exported("Demo")) == 1


def test_a_row_moved_while_the_question_is_open_is_not_removed(db, monkeypatch):
    db.add_event("demo", "2027-01-01 08:00")
    move = ("UPDATE timetable_events SET run_at = %s", db.moment("2027-02-01 08:00"))
    monkeypatch.setattr(Terminal, "confirm", lambda *_: db.execute(*move))
    assert "changed meanwhile" in edit("remove", "demo", "2027-01-01 08:00Z").err
    assert scheduled() == ["2027-02-01 08:00"]


def test_holidays_belong_to_their_calendar(db):
    assert actions("add", "--holidays", "2027-12-24", "--until", "2027-12-26") == ["add"] * 3
    assert actions("add", "--holidays", "2027-12-25", "--calendar", "plant", "--working") == ["add"]
    assert actions("add", "--holidays", "2027-12-25", "--calendar", "PLANT", "--working") == ["unchanged"]
    assert len(exported("--holidays", "--calendar", "Plant")) == 1
    assert actions("remove", "--holidays", "--from", "2027-12-25", "-y") == ["remove"] * 2
    assert {(row["calendar"], row["day"], row["working"]) for row in exported("--holidays")} == {
        (None, "2027-12-24", False),
        ("plant", "2027-12-25", True),
    }


@pytest.mark.parametrize("holidays", [(), ("--holidays",)])
def test_an_export_holds_no_formula_and_imports_back_unchanged(db, file, holidays):
    labels = ["=1+1", "'=1", "+1", "-1", "@x", "\t=1", " a ", "'a", 'a,"b";\r\nc', "元日 🎍", "# 1", None]
    for label in labels:
        db.add_event("-demo", "2027-11-07 06:30:00.5", label=label, conf='{"é": [1.5]}', enabled=bool(label))
        db.insert("timetable_holidays", day="2027-01-01", calendar="=x", label=label, working=not label)
    before, text = exported(*holidays), edit("export", *holidays, "--bom").out
    cells = [cell for row in csv.reader(io.StringIO(text, newline="")) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
    assert actions("import", file(text), *holidays) == ["unchanged"] * len(labels)
    db.execute("DELETE FROM timetable_events")
    db.execute("DELETE FROM timetable_holidays")
    assert actions("import", file(text), *holidays) == ["add"] * len(labels)
    assert exported(*holidays) == before
    assert [row["label"] for row in before] == labels


def test_an_export_keeps_rows_that_cannot_be_scheduled(postgres):
    postgres.init().insert("timetable_events", dag_id="demo", run_at="infinity")
    postgres.execute(f"ALTER DATABASE {postgres.database.name} SET DateStyle = 'SQL, DMY'")
    assert actions("add", "demo", "2027-04-05 08:00Z") == ["add"]
    moments = [row["run_at"] for row in exported("--timezone", "Asia/Tokyo")]
    assert moments == ["2027-04-05T17:00:00+09:00", "infinity"]


def test_an_import_that_fails_half_way_leaves_nothing(db, file, monkeypatch):
    monkeypatch.setattr(storage, "BATCH_ROWS", 1)
    db.execute("CREATE UNIQUE INDEX one_each ON timetable_events (dag_id)")
    result = edit("import", file("dag_id,run_at\na,2027-01-01 08:00Z\na,2027-01-02 08:00Z\n"))
    assert result.code == 1
    assert "Cannot import events through Connection 'schedules'" in result.err
    assert exported() == []


def test_two_edits_at_once_add_a_row_once(db, monkeypatch):
    both_have_planned, apply = Barrier(2), storage.write

    def late_apply(*arguments):
        with pytest.raises(BrokenBarrierError):
            both_have_planned.wait(0.3)
        apply(*arguments)

    monkeypatch.setattr(storage, "write", late_apply)
    # Restored afterwards, since each thread swaps it for a while.
    monkeypatch.setattr("sys.stdout", io.StringIO())
    add = ["add", "demo", "2027-01-01 08:00", "--timezone", "UTC", "--conn-id", "schedules"]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(main, [add, add])) == [0, 0]
    assert len(exported()) == 1


def test_the_first_released_tables_can_be_edited(empty_db):
    empty_db.init_released(1)
    assert actions("add", *AT_EIGHT, "--conf", PARIS) == ["add"]
    assert actions("add", *AT_EIGHT, "--conf", PARIS, "--label", "Paris") == ["update"]
    assert [(row["label"], row["conf"]) for row in exported("demo")] == [("Paris", PARIS)]
    assert actions("remove", *AT_EIGHT, "-y") == ["remove"]


def test_missing_tables_name_init(empty_db):
    assert "init --conn-id schedules" in edit("add", "demo", "now").err


@pytest.mark.parametrize(
    "arguments",
    [
        "add 2027-01-01",
        "add demo now --working",
        "add demo now --until 2027-01-01",
        "add --holidays 2027-01-01 --conf {}",
        "remove demo",
        "remove --holidays",
        "remove --from 2027-01-01",
        "remove --holidays --from 2027-02-01 --until 2027-01-01",
        "export demo --holidays",
    ],
)
def test_arguments_that_do_not_go_together(sqlite, arguments):
    sqlite.init()
    assert edit(*arguments.split()).code == 2


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_an_edit_reads_only_the_events_near_its_own(request, kind, monkeypatch):
    db, read, details = request.getfixturevalue(kind).init(), [], storage.details
    for day in ("2026-01-01", "2027-04-05", "2028-01-01"):
        db.add_event("demo", f"{day} 08:00", label=day)
    monkeypatch.setattr(
        storage, "details", lambda table, values: read.append(values[1]) or details(table, values)
    )
    assert actions("add", "demo", "2027-04-05 08:00Z") == ["unchanged"]
    assert actions("remove", "demo", "2027-04-05 08:00Z", "--yes") == ["remove"]
    assert set(read) == {"2027-04-05"}
    assert actions("remove", "demo", "--from", "2027-01-01 00:00Z", "--yes") == ["remove"]
