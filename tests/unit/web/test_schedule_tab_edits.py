"""Editing through the Schedule tab's app: by the requests that its own buttons hold."""

import json

import pytest
import sqlalchemy as sa

from airflow_provider_timetables import Blackout, CronTimetable, EventsFromTableTimetable, MultiTimeTimetable
from airflow_provider_timetables.compat import AIRFLOW, metadata

if AIRFLOW < (3, 1):
    pytest.skip("the tab needs Airflow 3.1", allow_module_level=True)

import re

from airflow.sdk import Param

from airflow_provider_timetables.web import app
from tests.support.commands import command
from tests.support.schedule_tab import EDIT, READ, TRIGGER, User
from tests.support.tab_edits import DAY, HOSTILE, SECRET, audit_log, deploy, rows, runs_of_the_day

ADD = {"action": "add", "time": f"{DAY}T11:30"}

pytestmark = pytest.mark.usefixtures("editing_on")


@pytest.fixture
def events(sqlite):
    return sqlite.init()


def test_a_run_is_added_with_its_params_after_its_effect_was_shown(tab, db):
    deploy(tab, params={"plant": Param("1", type="string"), "size": Param(1, type="integer")})
    request = tab.page(DAY).offer("Add a run") | ADD | {"label": HOSTILE}
    request |= {"params": {"plant": "4", "size": "7"}, "conf": json.dumps({"token": SECRET})}

    shown = tab.post(request)
    assert shown["effects"] == [f"Thu 15 Apr 2027 11:30 ({HOSTILE}): runs."]
    assert rows(db) == audit_log() == []
    tab.post(request | {"confirms": shown["fingerprint"]})

    assert "already" in tab.post(request | {"confirms": shown["fingerprint"]}, 400)["error"]
    page = tab.page(DAY)
    assert HOSTILE in page.text("day")
    assert "img" not in page.tags
    [(event, owner, dag_id, extra)] = audit_log()
    assert (event, owner, dag_id) == ("timetable_add", "planner", "demo")
    assert json.loads(extra)["edit"] == "Add a run at Thu 15 Apr 2027 11:30"
    assert SECRET not in extra + page.html + str(shown)
    assert runs_of_the_day(tab) == [("07:00", {}), ("09:30", {"plant": "4", "size": 7, "token": SECRET})]


@pytest.mark.parametrize(
    ("more", "status", "words"),
    [
        ({"params": {"size": SECRET}}, 400, "does not meet the DAG's Param"),
        ({"conf": f"{{{SECRET}"}, 400, "not JSON"),
        ({"conf": {"token": SECRET}}, 400, "no edit"),
        ({"conf": SECRET * 100_000}, 413, "Shorten"),
        ({"time": "2027-04-01T09:00"}, 400, "too long past"),
        ({"time": "soon"}, 400, "'soon'"),
        ({"zone": "Mars/Olympus"}, 400, "Mars/Olympus"),
        ({"label": "\0"}, 400, "cannot be stored"),
        ({"action": "_conf"}, 400, "no edit"),
        ({"action": "block", "until": f"{DAY}T08:00"}, 400, "later end"),
        ({"time": ""}, 400, "Give one such as"),
        ({"time": "9999-12-31T09:00"}, 400, "Give one such as"),
        ({"action": "skip", "at": "1"}, 409, "no longer"),
        ({"action": "remove"}, 409, "no such event"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_without_its_conf(tab, events, more, status, words):
    deploy(tab, params={"size": Param(1, type="integer")})

    error = tab.post(ADD | more, status)["error"]

    assert words in error
    assert SECRET not in error
    assert not re.search(r"[Tt]he conf\b|--\w|leave it out", error)


@pytest.mark.parametrize(
    ("button", "fields", "effect", "times"),
    [
        ("Skip", {}, "09:00: does not run", ["12:00"]),
        (
            "Move",
            {"time": f"{DAY}T10:15"},
            "09:00: runs at Thu 15 Apr 2027 10:15",
            ["07:00 at 08:15", "12:00"],
        ),
        ("Skip 2", {}, "14:00 (Plant 4): does not run", ["07:00"]),
        ("Move 2", {"time": f"{DAY}T15:00"}, "15:00", ["07:00", "13:00"]),
        ("Block time", {"label": "Upgrade"}, "09:00: does not run", ["12:00"]),
        ("Delete", {}, "14:00 (Plant 4): does not run", ["07:00"]),
        ("Add a run", ADD, "11:30: runs", ["07:00", "09:30", "12:00"]),
    ],
)
@pytest.mark.parametrize("undone", [False, True])
def test_each_edit_does_what_it_showed_and_can_be_undone(tab, db, button, fields, effect, times, undone):
    db.add_event("demo", f"{DAY} 12:00", label="Plant 4", conf='{"plant": 4}')
    deploy(tab)

    done = tab.edit(tab.page(DAY).offer(button) | fields)
    assert effect in done["effects"][0]
    if undone:
        tab.edit(done["undo"])

    runs_of_the_day(tab)
    dates = metadata.fetch(sa.text("SELECT data_interval_end, run_after FROM dag_run ORDER BY run_after"))
    found = [" at ".join(dict.fromkeys(at[11:16] for at in run)) for run in dates]
    assert found == (["07:00", "12:00"] if undone else times)
    assert len(audit_log()) == 1 + undone


@pytest.mark.parametrize(
    ("button", "undo"),
    [
        ("Skip", "Undo skip"),
        ("Move", "Undo move"),
        ("Skip 2", "Undo skip"),
        ("Block time", "Remove blackout 1"),
    ],
)
def test_the_page_offers_the_undo_later_too(tab, events, button, undo):
    events.add_event("demo", f"{DAY} 12:00")
    deploy(tab)
    tab.edit(tab.page(DAY).offer(button) | ({"time": f"{DAY}T10:00"} if button == "Move" else {}))

    tab.edit(tab.page(DAY).offer(undo))

    assert runs_of_the_day(tab) == [("07:00", {}), ("12:00", {})]


def test_undoing_a_second_move_brings_back_the_first(tab, events):
    deploy(tab)
    tab.edit(tab.page(DAY).offer("Move") | {"time": f"{DAY}T10:00"})

    tab.edit(tab.edit(tab.page(DAY).offer("Move") | {"time": f"{DAY}T11:00"})["undo"])

    assert "09:00 → 10:00" in tab.page(DAY).text("day")


def test_one_tenants_rule_is_switched_off_and_on_and_another_skips_alone(tab, db):
    for tenant in "abc":
        db.insert(
            "timetable_rules", dag_id="demo", cron="0 9 * * *", label=tenant, conf=json.dumps({"t": tenant})
        )
    deploy(tab, CronTimetable.from_table("schedules"))

    off = tab.edit(tab.page(DAY).offer("Switch off"))
    tab.edit(tab.page(DAY, rule="2").offer("Switch off"))
    tab.edit(tab.page(DAY, rule="3").offer("Skip"))
    tab.edit(tab.page(DAY).offer("Switch on 2"))

    assert off["effects"][0] == "Thu 15 Apr 2027 09:00, rule 1 (a): does not run."
    assert runs_of_the_day(tab) == [("07:00", {"t": "b"})]


def test_a_missed_run_is_started_once_with_its_conf(tab, events):
    for plant in (4, 5):
        events.add_event(
            "demo", "2027-04-14 12:00", label=f"Plant {plant}", conf=json.dumps({"plant": plant})
        )
    deploy(tab)
    tab.airflow.clock.move_to("2027-04-14 20:00")
    tab.airflow.turn()
    page = tab.page()
    second = page.text("day").index("Plant 5") > page.text("day").index("Plant 4")
    request = page.offer("Start it now 2" if second else "Start it now")
    request["confirms"] = tab.post(request)["fingerprint"]
    assert tab.airflow.runs("demo") == []

    tab.post(request)
    tab.post(request, 409)

    assert tab.airflow.runs("demo") == [("2027-04-14 12:00", {"plant": 5})]
    assert [row.event for row in audit_log()] == ["timetable_start_missed"]


def test_the_history_names_airflows_user(tab, db):
    assert command("init", "--conn-id", "schedules", "--history").code == 0
    deploy(tab)

    for button in ("Skip", "Add a run", "Block time"):
        tab.edit(tab.page(DAY).offer(button) | (ADD if button == "Add a run" else {}))

    history = command("history", "demo", "--conn-id", "schedules", "-o", "json").rows
    assert ["planner" in change.values() for change in history] == [True] * 3


def test_a_row_that_has_had_its_run_stays(tab, events):
    events.add_event("demo", f"{DAY} 05:00")
    deploy(tab)
    move = tab.page(DAY).offer("Move") | {"time": f"{DAY}T23:00"}
    tab.airflow.run_until(f"{DAY} 06:00")

    assert "has had its outcome" in tab.post(move, 400)["error"]


@pytest.mark.parametrize(
    ("first", "button", "table"),
    [
        (None, "Skip 2", "events"),
        (None, "Switch off", "rules"),
        ("Skip", "Move", "events"),
        ("Skip", "Undo skip", "events"),
        ("Block time", "Remove blackout 1", "blackouts"),
    ],
)
def test_a_row_that_changed_meanwhile_is_not_overwritten(tab, db, first, button, table):
    db.insert("timetable_rules", dag_id="demo", cron="0 9 * * *")
    db.add_event("demo", f"{DAY} 12:00")
    deploy(tab, CronTimetable.from_table("schedules", blackouts=[Blackout.from_table("schedules")]))
    if first:
        tab.edit(tab.page(DAY).offer(first))
    request = tab.page(DAY).offer(button)
    request["confirms"] = tab.post(request)["fingerprint"]
    db.execute(f"UPDATE timetable_{table} SET label = 'theirs'")
    before = rows(db, table)

    assert "meanwhile" in tab.post(request, 409)["error"]
    assert rows(db, table) == before


def test_rows_of_other_dags_and_of_all_dags_are_out_of_reach(tab, db):
    stretch = {"starts_at": db.moment(f"{DAY} 00:00"), "ends_at": db.moment(f"{DAY} 23:00")}
    db.insert("timetable_blackouts", **stretch)
    db.insert("timetable_blackouts", **stretch, dag_id="other")
    db.insert("timetable_rules", dag_id="other", cron="0 9 * * *")
    db.add_event("other", f"{DAY} 12:00")
    db.add_event("demo", f"{DAY} 12:00")
    deploy(tab, CronTimetable.from_table("schedules", blackouts=[Blackout.from_table("schedules")]))
    page = tab.page(DAY)

    assert "Remove" not in page.text("day")
    for request in [
        *({"action": "unblock", "rows": [row_id]} for row_id in (1, 2)),
        *(page.offer("Skip") | {"rows": ids} for ids in ([1], [1, 2])),
        {"action": "rule_off", "rule": 1},
    ]:
        assert "of its own" in tab.post(request, 409)["error"]


@pytest.mark.parametrize("options", [{"dag_id": "other"}, {"where": {"label": "EU"}}, None])
def test_a_schedule_that_cannot_honour_an_edit_says_what_to_add(tab, events, options):
    daily = MultiTimeTimetable(["09:00"])
    tab.deploy(daily | EventsFromTableTimetable("schedules", **options) if options else daily)

    page = tab.page(DAY)

    assert page.offers == []
    assert '| EventsFromTableTimetable("schedules")' in page.text("lacking-1")
    assert 'Blackout.from_table("schedules")' in page.text("lacking-2")
    assert "EventsFromTableTimetable" in tab.post(ADD, 400)["error"]


@pytest.mark.parametrize(
    ("user", "status"),
    [
        (User("reader", {"demo": READ}), 403),
        (User("no trigger", {"demo": READ | EDIT}), 403),
        (User("no edit", {"demo": READ | TRIGGER}), 403),
        (User("another DAG's editor", {"*": READ, "other": EDIT | TRIGGER}), 403),
        (User("may not even read", {"other": READ | EDIT | TRIGGER}), 403),
        (None, 401),
        (User("editor", {"demo": READ | EDIT | TRIGGER}), 200),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_it_needs_the_rights_to_edit_and_to_trigger_that_dag(tab, events, user, status):
    deploy(tab)
    request = ADD | {"confirms": tab.post(ADD)["fingerprint"]}
    tab.user = user

    tab.post(request, status, params={"dag_id": "other"})

    assert len(rows(events)) == (status == 200)
    assert ("data-edit=" in tab.client.get("/dags/demo").text) == (status == 200)


def test_it_is_read_only_by_default(tab, events, monkeypatch):
    monkeypatch.delenv("AIRFLOW__TIMETABLES__ALLOW_EDITS")
    deploy(tab)

    assert tab.page(DAY).offers == []
    assert "allow_edits" in tab.post(ADD, 403)["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content-Type": "text/plain"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://elsewhere.invalid"}, 403),
        ({"Origin": "http://testserver:81"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://testserver"}, 200),
        ({"Origin": "https://proxy.invalid", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
    ids=str,
)
def test_another_site_cannot_send_an_edit(tab, events, headers, status):
    deploy(tab)

    tab.post(ADD | {"confirms": tab.post(ADD)["fingerprint"]}, status, headers=headers)

    assert len(rows(events)) == (status == 200)


def test_a_fault_keeps_the_conf_out_of_the_log(tab, monkeypatch, caplog):
    monkeypatch.setattr(app, "carry_out", lambda dag_id, request, *_: {}[request.conf])

    assert SECRET not in str(tab.post(ADD | {"conf": SECRET}, 500)) + caplog.text
    assert "KeyError" in caplog.text


def test_an_edit_stands_and_says_so_if_the_audit_log_refuses_it(tab, events, monkeypatch):
    deploy(tab)
    shown = tab.post(ADD)
    monkeypatch.setattr("airflow_provider_timetables.record.audit.Log", None)

    done = tab.post(ADD | {"confirms": shown["fingerprint"]})

    assert (shown["warning"], done["warning"]) == (None, "It could not be written to the audit log.")
    assert (len(rows(events)), audit_log()) == (1, [])
