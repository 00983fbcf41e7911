"""What became of each occurrence, as `why`, `status`, the status table and the tab all tell it."""

import json
from datetime import timedelta

import pytest
from airflow.providers.common.compat.sdk import Param
from msgspec.structs import replace

from airflow_provider_timetables import (
    Blackout,
    BusinessCalendar,
    CronTimetable,
    EventsFromTableTimetable,
    FiscalCalendar,
    FiscalTimetable,
    MultiTimeTimetable,
)
from airflow_provider_timetables.clock import now
from airflow_provider_timetables.compat import AIRFLOW
from airflow_provider_timetables.compat.internals import READ
from airflow_provider_timetables.core.rules.listed import EventRows
from airflow_provider_timetables.core.time.instants import Span
from airflow_provider_timetables.record import schema as record
from airflow_provider_timetables.record.tracking import Fresh
from tests.support.commands import command
from tests.support.planning import instant
from tests.support.status_table import column, deployed_at

NOW = "2027-04-05 07:00"  # A Monday.
LYON, PARIS = '{"plant": "Lyon"}', '{"plant": "Paris"}'
SECRET = "hunter2"


@pytest.fixture
def tables(sqlite):
    return sqlite.init()


@pytest.fixture
def airflow(tables, tmp_path, monkeypatch, caplog):
    with deployed_at(NOW, tmp_path, monkeypatch, caplog) as made:
        yield made


@pytest.fixture
def tab(airflow, monkeypatch):
    """None where Airflow has no tabs."""
    if AIRFLOW < (3, 1):
        return None
    from airflow_provider_timetables.web import day_counts
    from tests.support.schedule_tab import ScheduleTab

    monkeypatch.setattr(day_counts, "CPU_SECONDS", 600)
    return ScheduleTab(airflow, monkeypatch)


@pytest.fixture
def told(airflow, tables, tab):
    """Asserts that every report gives a day these states, and these words with them."""

    def told(day, states, *words, table=None, cell=None):
        """Where they differ, `table` has all status rows, and `cell` the day in the calendar."""
        airflow.settle()
        found = rows("why", "erp", day)
        assert [row["state"] for row in found] == states
        assert rows("status", "erp", "--since", day, "--until", day) == found
        assert column(tables) == (states if table is None else table)
        texts = [json.dumps(found)]
        if table is None:
            texts.append(str(column(tables, "reason")))
        if tab:
            page = tab.page(day, "erp")
            counts = ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
            assert page.day(day).partition(", day off")[0].partition(", blackout")[0] == (cell or counts)
            assert all(state in page.text("day-entries") for state in states)
            assert "no longer" not in page.text("day-entries")
            assert SECRET not in page.html
            texts.append(page.text("day-entries"))
        for text in texts:
            assert [word for word in words if word.lower() not in text.lower()] == [], text
            assert SECRET not in text
        return found

    return told


def events(*table, **options):
    return EventsFromTableTimetable("schedules", *table, cache_ttl=0, **options)


def holidays(**options):
    return BusinessCalendar.from_table("schedules", cache_ttl=0, **options)


def blackouts(action="skip"):
    return [Blackout.from_table("schedules", then=action, cache_ttl=0)]


def add_blackout(tables, start, end, label):
    tables.insert("timetable_blackouts", starts_at=f"{start}+00", ends_at=f"{end}+00", label=label)


def rows(*arguments):
    return command(*arguments, "-o", "json").rows


def check(airflow):
    airflow.beat()
    result = command("check", "-o", "json")
    return result.code, " ".join(f"{row['level']}: {row['message']}" for row in json.loads(result.out))


def edit(airflow, tables, *statements):
    for statement in statements:
        tables.execute(statement)
    airflow.parse("erp")
    airflow.turn()


def test_a_rolled_run_stays_when_its_holiday_and_then_its_row_are_tidied_away(airflow, tables, told):
    tables.insert("timetable_holidays", day="2027-04-07", label="Closure")
    tables.add_event("erp", "2027-04-07 08:00", label="Payroll")
    airflow.deploy("erp", events(calendar=holidays(), roll="preceding"))
    airflow.run_until("2027-04-06 12:00")

    edit(airflow, tables, "DELETE FROM timetable_holidays")
    told("2027-04-06", ["success"], "Closure")
    airflow.run_until("2027-04-08 12:00")
    [row] = told("2027-04-07", ["success"], "Closure", cell="1 moved")
    assert row["due_at"] == "2027-04-06T08:00:00+00:00"

    edit(airflow, tables, "DELETE FROM timetable_events")
    told("2027-04-06", ["success"], "Closure", "Payroll", table=[])
    airflow.delete_runs("erp")
    told("2027-04-06", ["success"], "Closure", "Payroll", table=[])


@pytest.mark.parametrize(("during", "state"), [("skip", "excluded"), ("defer", "success")])
def test_a_blackout_that_is_over_and_deleted_is_still_named(airflow, tables, told, during, state):
    add_blackout(tables, "2027-04-05 07:30", "2027-04-05 09:00", "Upgrade")
    tables.add_event("erp", "2027-04-05 08:00")
    airflow.deploy("erp", events(blackouts=blackouts(during)))
    airflow.run_until("2027-04-05 09:10")

    edit(airflow, tables, "DELETE FROM timetable_blackouts")
    told("2027-04-05", [state], "Upgrade")
    airflow.run_until("2027-07-01")
    airflow.deploy("erp", events())
    told("2027-04-05", [state], "Upgrade")
    assert len(airflow.runs("erp")) == (state == "success")


def test_a_future_holiday_that_is_deleted_excludes_nothing(airflow, tables, told):
    tables.insert("timetable_holidays", day="2027-04-20", label="Closure")
    tables.add_event("erp", "2027-04-20 08:00")
    airflow.deploy("erp", events(calendar=holidays(), roll="skip"))
    airflow.turn()
    told("2027-04-20", ["excluded"], "Closure")

    tables.execute("DELETE FROM timetable_holidays")
    assert rows("why", "erp", "2027-04-20")[0]["state"] == "planned"
    edit(airflow, tables)
    told("2027-04-20", ["planned"])


def test_the_times_before_a_deployment_or_an_edit_are_not_missed(airflow, told):
    airflow.deploy("erp", MultiTimeTimetable("06:40"))
    airflow.run_until("2027-04-06 12:00")
    for day in ("2027-04-02", "2027-04-05"):
        told(day, ["excluded"], "already past", table=[], cell="no runs")

    airflow.deploy("erp", MultiTimeTimetable(["06:40", "11:40"]))
    airflow.turn()
    told("2027-04-06", ["success", "excluded"], "already past", table=[], cell="1 success")
    assert [(row["success"], row["missed"]) for row in rows("status")] == [(1, 0)]
    assert rows("run-missed", "erp", "--dry-run") == []
    assert check(airflow)[0] == 0


@pytest.mark.parametrize("ids", ["id INTEGER PRIMARY KEY,", ""])
def test_a_later_row_for_a_moment_that_has_run_gets_its_own_state(airflow, tables, told, ids):
    def add(label, conf):
        tables.insert("plan", run_at="2027-04-05 08:00", label=label, conf=conf)
        edit(airflow, tables)

    tables.execute(f"CREATE TABLE plan ({ids} run_at TEXT, label TEXT, conf TEXT)")
    airflow.deploy("erp", events("plan"))
    add("A", PARIS)
    airflow.run_until("2027-04-05 08:10")
    add("B", LYON)
    add("C", PARIS)

    def states():
        airflow.settle()
        found = {row["label"]: row["state"] for row in rows("why", "erp", "2027-04-05")}
        assert sorted(column(tables)) == sorted(found.values())
        return found

    assert states() == {"A": "success", "B": "queued", "C": "covered"}
    # It ends long after its grace, with a logical date a microsecond after its row.
    airflow.run_once(2, seconds=7200)
    airflow.end_runs("failed")
    assert states() == {"A": "success", "B": "failed", "C": "covered"}
    assert [conf["plant"] for _, conf in airflow.runs("erp")] == ["Paris", "Lyon"]


def test_a_row_that_no_run_saw_is_no_success_and_hides_none(airflow, tables, told):
    tables.add_event("erp", "2027-04-05 08:00", label="First")
    airflow.deploy("erp", events())
    airflow.run_until("2027-04-05 08:10")
    tables.add_event("erp", "2027-04-05 08:00", label="Second")
    edit(airflow, tables)
    found = told("2027-04-05", ["success", "covered"], "made without it")
    assert [row["label"] for row in found] == ["First", "Second"]

    edit(airflow, tables, "DELETE FROM timetable_events WHERE label = 'First'")
    told("2027-04-05", ["covered", "success"], "First", table=["covered"], cell="1 success, 1 covered")


@pytest.mark.parametrize("writer_is_up", [True, False])
def test_a_run_that_the_operator_stopped_is_skipped(airflow, tables, told, tab, writer_is_up):
    tables.add_event("erp", "2027-04-05 07:30")
    tables.add_event("erp", "2027-04-05 08:00")
    airflow.deploy("erp", events())
    airflow.run_until("2027-04-05 07:40")
    airflow.run_until("2027-04-05 08:00", ending=None)
    if writer_is_up:
        told("2027-04-05", ["success", "queued"], cell="1 queued, 1 success")
    tables.execute("UPDATE timetable_events SET enabled = false")
    airflow.end_runs(skipped="its row is disabled")

    told("2027-04-05", ["success", "skipped"], "its row is disabled", cell="1 skipped, 1 success")
    assert [(row["success"], row["skipped"]) for row in rows("status")] == [(1, 1)]
    if tab:
        assert '<use href="#icon-skipped"/>' in tab.page(dag_id="erp").html
    airflow.turn()
    airflow.delete_runs("erp")
    airflow.restart()
    told("2027-04-05", ["success", "skipped"], "its row is disabled", cell="1 skipped, 1 success")


@pytest.mark.parametrize("day", ["2027-04-05", "2027-09-01"])
@pytest.mark.parametrize(
    ("conf", "words"),
    [
        (f'["{SECRET}"]', "not a JSON object"),
        (f"{{{SECRET}", "not JSON"),
        (f'{{"size": "{SECRET}"}}', "type integer"),
    ],
)
def test_a_conf_that_cannot_be_used_is_invalid_and_is_not_shown(airflow, tables, told, day, conf, words):
    tables.execute("CREATE TABLE plan (id INTEGER PRIMARY KEY, run_at TEXT, conf TEXT)")
    tables.insert("plan", run_at=f"{day} 08:00", conf=conf)
    tables.insert("plan", run_at=f"{day} 09:00", conf='{"size": 2}')
    airflow.deploy("erp", events("plan"), params={"size": Param(1, type="integer")})
    airflow.run_until("2027-04-05 12:00")

    told(day, ["invalid", "success" if day == "2027-04-05" else "planned"], words)
    code, text = check(airflow)
    assert (code, "conf of 1 row is invalid" in text, words in text, SECRET in text) == (1, True, True, False)
    assert rows("status")[0]["invalid"] == 1


def test_what_fell_while_airflow_was_down_is_reported_once_and_made_up_once(airflow, tables, told):
    tables.add_event("erp", "2027-04-05 08:00", conf=LYON, label="Lyon")
    tables.add_event("erp", "2027-04-05 08:00", conf=PARIS, label="Paris")
    airflow.deploy("erp", events())
    airflow.turn()
    airflow.clock.move_to("2027-04-05 12:00")

    # Before a scheduler has recorded them, after that, and after an edit has made it look back.
    for step in (
        lambda: None,
        airflow.turn,
        lambda: edit(airflow, tables, "UPDATE timetable_events SET label = label || '.'"),
    ):
        step()
        told("2027-04-05", ["missed", "missed"], "no scheduler was running")
        code, text = check(airflow)
        assert (code, "problem: Missed 2 runs in the last day" in text) == (1, True), text
    assert len(airflow.logged("timetables.missed")) == 1

    assert [row["label"] for row in rows("run-missed", "erp", "--yes")] == ["Lyon.", "Paris."]
    assert rows("run-missed", "erp", "--yes") == []
    entries = airflow.logged("timetable_start_missed")
    assert [("2027-04-05" in text, "Lyon" in text) for text in entries] == [(True, False)] * 2
    airflow.run_until("2027-04-05 13:00")
    assert [conf["plant"] for _, conf in airflow.runs("erp")] == ["Lyon", "Paris"]
    told("2027-04-05", ["success", "success"])
    assert check(airflow)[0] == 0


def test_a_row_that_fell_while_its_table_was_down_is_reported_once(airflow, tables, told):
    airflow.deploy("erp", events())
    airflow.turn()
    tables.add_event("erp", "2027-04-05 08:00")
    tables.point(host="/nowhere/at/all.db")
    airflow.run_until("2027-04-05 12:00")
    airflow.settle()
    tables.point()
    # The status writer is back before the watcher, which notes the outage, and before the scheduler.
    airflow.run_once()
    assert column(tables) == ["missed"]
    with airflow.store.lock("erp", for_runs=False) as dag:
        found = airflow.new_turn("erp").kept.read(airflow.stored["erp"], dag, now())
        edits = replace(found.tracking.edits, unread=Span(instant(NOW), now()))
        source = next(iter(airflow.stored["erp"].snapshot.watched.values()))
        read = source.condense([{"id": 1, "run_at": "2027-04-05 08:00+00"}])
        found.tracking = replace(found.tracking, edits=edits)
        found.follow({source.key: Fresh(now(), EventRows(newer=((edits.unread, read),)))}, now())
        dag.save(**found.to_save(now()), wake_at=now())
    airflow.turn()

    told("2027-04-05", ["missed"], "but its table was not read")
    edit(airflow, tables)
    assert len(airflow.logged("timetables.missed")) == 1
    airflow.change("erp", paused=True)
    code, text = check(airflow)
    assert (code, "warning: Missed 1 run" in text) == (0, True)
    airflow.change("erp", paused=False)
    assert check(airflow)[0] == 1
    airflow.run_until("2027-04-06 12:05")
    airflow.parse("erp")
    assert check(airflow)[0] == 0


def test_a_run_that_waits_for_its_conf_is_reported_and_made_up_with_it(airflow, tables, told):
    tables.add_event("erp", "2027-06-01 08:00", conf=LYON)
    airflow.deploy("erp", events())
    # With no parse and no watcher since the row was far ahead.
    airflow.run_until("2027-06-01 08:10")

    assert "conf has not been read" in rows("why", "erp", "today")[0]["reason"]
    code, text = check(airflow)
    assert (code, "problem: The run at 2027-06-01 08:00 UTC waits" in text) == (1, True), text

    airflow.run_until("2027-06-01 10:00")
    told("2027-06-01", ["missed"], "conf has not been read")
    assert "Missed 1 run " in check(airflow)[1]
    assert len(rows("run-missed", "erp", "--yes")) == 1
    edit(airflow, tables)
    assert airflow.runs("erp") == [("2027-06-01 08:00", {"plant": "Lyon"})]
    told("2027-06-01", ["queued"])
    assert check(airflow)[0] == 0


def test_a_run_that_finds_no_room_says_so_and_is_not_missed(airflow, tables, told):
    tables.add_event("erp", "2027-04-05 08:00")
    tables.add_event("erp", "2027-04-05 08:10")
    airflow.deploy("erp", events())
    airflow.change("erp", max_active_runs=1)
    airflow.run_until("2027-04-05 08:09", ending=None)
    airflow.run_once(seconds=60)
    airflow.turn()
    told("2027-04-05", ["queued", "planned"], "max_active_runs")
    airflow.run_until("2027-04-05 12:00", ending=None)
    told("2027-04-05", ["queued", "planned"], "max_active_runs")


@pytest.mark.parametrize(
    ("watch", "beat", "words"),
    [(False, NOW, "next parse"), (None, "2027-04-05 06:00", "next parse"), (None, NOW, "for the watcher")],
)
def test_why_names_what_a_new_row_really_waits_for(airflow, tables, watch, beat, words):
    airflow.deploy("erp", events(watch=watch))
    airflow.turn()
    airflow.beat(beat)
    tables.add_event("erp", NOW)
    assert words in rows("why", "erp", "now")[0]["reason"]
    airflow.parse("erp")
    assert rows("why", "erp", "now")[0]["reason"] == "due, and waiting for the scheduler"


def test_a_run_that_a_deleted_blackout_deferred_waits_only_for_the_scheduler(airflow, tables):
    add_blackout(tables, "2027-04-05 07:30", "2027-04-05 09:00", "Upgrade")
    tables.add_event("erp", "2027-04-05 08:00")
    airflow.deploy("erp", events(blackouts=blackouts("defer")))
    airflow.run_until("2027-04-05 08:30")
    airflow.clock.move_to("2027-04-05 09:05")
    tables.execute("DELETE FROM timetable_blackouts")
    airflow.parse("erp")
    [row] = rows("why", "erp", "today")
    assert (row["due_at"][11:16], row["reason"].endswith("waiting for the scheduler")) == ("09:00", True)


def test_a_holiday_of_another_calendar_lends_no_label(airflow, tables, told, tab):
    tables.insert("timetable_holidays", day="2027-04-07", calendar="lyon")
    tables.insert("timetable_holidays", day="2027-04-07", calendar="paris", label="Marathon")
    tables.add_event("erp", "2027-04-07 08:00")
    airflow.deploy("erp", events(calendar=holidays(name="lyon"), roll="skip"))

    told("2027-04-07", ["excluded"], "holiday")
    texts = [command("why", "erp", "2027-04-07").out, str(column(tables, "reason"))]
    assert "Marathon" not in "".join([*texts, tab.page("2027-04-07", "erp").html if tab else ""])


@pytest.mark.parametrize(
    ("written", "options", "due", "words"),
    [
        ("2027-04-12", {"shift": -2}, "2027-04-08", "2 business days"),
        ("2027-04-06", {"shift": 40}, "2027-06-01", "40 business days"),
        ("2027-06-05", {"offset": timedelta(days=-60)}, "2027-04-06", "earlier"),
        ("2027-04-10", {"calendar": BusinessCalendar(), "roll": "nearest"}, "2027-04-09", "Saturday"),
        ("2027-04-11", {"calendar": BusinessCalendar(), "roll": "nearest"}, "2027-04-12", "Sunday"),
    ],
)
def test_a_moved_row_is_explained_on_both_its_days(airflow, tables, told, written, options, due, words):
    tables.add_event("erp", f"{written} 08:00", label="Wave 1")
    airflow.deploy("erp", events(**options))
    for state in ("planned", "success"):
        [row] = told(due, [state], words)
        assert (row["utc"][:10], row["due_at"][:10], row["label"]) == (written, due, "Wave 1")
        assert told(written, [state], words, cell="1 moved") == [row]
        airflow.run_until(f"{due} 12:00")


def test_why_on_the_day_of_a_blackout_lists_the_run_that_was_shifted_into_it(airflow, tables, told):
    add_blackout(tables, "2027-04-08 00:00", "2027-04-09 00:00", "Upgrade")
    tables.add_event("erp", "2027-04-06 08:00")
    airflow.deploy("erp", events(shift=2, blackouts=blackouts()))
    for _ in ("before", "after"):
        told("2027-04-08", ["excluded"], "Upgrade", cell="no runs")
        told("2027-04-06", ["excluded"], "Upgrade")
        airflow.run_until("2027-04-09")


def test_a_fiscal_run_counts_on_its_day_however_far_that_is_from_its_period(airflow, told):
    airflow.deploy("erp", FiscalTimetable(FiscalCalendar(start_month=4), offset=timedelta(days=45)))
    airflow.run_until("2027-05-17")
    told("2027-05-16", ["success"], table=[])
    airflow.deploy("erp", FiscalTimetable(FiscalCalendar(start_month=4)))
    told("2027-05-16", ["success"], table=[])


def test_check_fails_on_an_airflow_whose_internals_are_unknown(airflow, monkeypatch):
    airflow.deploy("erp", CronTimetable("0 8 * * *"))
    assert check(airflow)[0] == 0
    monkeypatch.setitem(READ, ("airflow.models.dag", "DagModel"), "renamed_column")
    code, text = check(airflow)
    assert (code, "renamed_column" in text, "get no runs" in text) == (1, True, True)


def test_check_fails_while_the_record_cannot_be_read(airflow):
    airflow.deploy("erp", CronTimetable("0 8 * * *"))
    with airflow.engine.begin() as connection:
        connection.exec_driver_sql("ALTER TABLE timetable_outcome RENAME COLUMN label TO other")
    code, text = check(airflow)
    assert (code, "cannot create or read its tables" in text) == (1, True)


def test_reports_answer_before_any_scheduler_has_created_the_record(airflow, tables, monkeypatch):
    tables.add_event("erp", "2027-04-02 08:00")
    tables.add_event("erp", "2027-04-06 08:00")
    airflow.deploy("erp", events())
    airflow.add_run("erp", "2027-04-02 08:00")
    record.outcomes.metadata.drop_all(airflow.engine)
    monkeypatch.setattr(record, "_existing", set())

    assert [row["state"] for row in rows("status", "erp")] == ["success", "planned"]
    assert rows("clean", "--before", "today") == []
    code, text = check(airflow)
    assert (code, "no tables for the record" in text) == (1, True)


@pytest.mark.parametrize("catchup", [False, True])
def test_cleaning_replays_nothing(airflow, tables, catchup):
    add_blackout(tables, "2027-04-05 07:10", "2027-04-05 07:11", "Upgrade")
    tables.execute(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 120) "
        "INSERT INTO timetable_events (dag_id, run_at) "
        "SELECT 'erp', datetime('2027-04-05 07:00', i || ' minutes') FROM n"
    )
    airflow.deploy("erp", events(grace=30 * 86400, blackouts=blackouts()), catchup=catchup)
    airflow.clock.move_to("2027-04-05 10:00")
    airflow.run_until("2027-04-05 10:00")
    airflow.settle()
    before = column(tables, "state, run_id")
    assert len(airflow.runs("erp")) == 119
    assert rows("clean", "--before", "tomorrow") == []

    airflow.run_until("2027-04-10")
    assert rows("clean", "--before", "2027-04-05 07:06", "--dry-run") == [{"dag_id": "erp", "outcomes": 5}]
    assert rows("clean", "erp", "--before", "today") == [{"dag_id": "erp", "outcomes": 20}]
    assert rows("clean", "--before", "today") == []
    airflow.delete_runs("erp")
    tables.add_event("erp", "2027-05-01 08:00")
    edit(airflow, tables, "DELETE FROM timetable_blackouts")
    airflow.run_until("2027-04-11")

    assert airflow.runs("erp") == rows("run-missed", "erp", "--yes") == []
    airflow.settle()
    assert column(tables, "state, run_id") == [*before, ("planned", None)]
    assert "Did you mean 'erp'?" in command("clean", "epr", "--before", "today").err
