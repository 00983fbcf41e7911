"""What commands, tasks and the status table tell of series and of runs that wait."""

from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from airflow.models.dagrun import DagRun

from airflow_provider_timetables import CronTimetable, EventsFromTableTimetable, Upstream, current_occurrence
from airflow_provider_timetables.calendars.blackout import Blackout
from airflow_provider_timetables.compat import AIRFLOW, metadata
from airflow_provider_timetables.editing import backfill
from airflow_provider_timetables.errors import SourceError
from airflow_provider_timetables.patches import variables
from airflow_provider_timetables.record import schema
from airflow_provider_timetables.tasks import current
from airflow_provider_timetables.testing import fake_occurrence, fake_tables, next_runs
from tests.support.commands import command
from tests.support.paper_schedule import PaperSchedule
from tests.support.planning import make_dag, utc
from tests.support.status_table import column, deployed_at
from tests.support.templates import render

FEBRUARY = "--from", "2027-02-01", "--to", "2027-02-03"


@pytest.fixture
def demo(sqlite, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("AIRFLOW__TIMETABLES__CACHE_TTL", "0")
    monkeypatch.setattr(current, "get_variable", partial(variables.get_variable, None, None))
    assert command("init", "--conn-id", "schedules", "--history").code == 0
    with deployed_at("2027-03-01", tmp_path, monkeypatch, caplog) as airflow:
        yield PaperSchedule(airflow, sqlite)


def events(**options):
    return EventsFromTableTimetable("schedules", **options)


def tenants(demo, start="2020-01-01", **options):
    for name in ("acme", "bolt"):
        demo.add("rules", cron="0 6 * * *", conf={"customer": name})
    demo.deploy(CronTimetable.from_table("schedules", key="customer", **options) | events(), start=start)
    demo.airflow.turn()


def payroll(demo, **options):
    demo.airflow.deploy("checks", CronTimetable("0 6 * * *") | events())
    demo.deploy(CronTimetable("0 9 * * *", after=Upstream("checks"), **options) | events())
    demo.airflow.turn()


def rows(*arguments):
    return command(*arguments, "-o", "json").rows


def said(*arguments):
    result = command(*arguments)
    return " ".join((result.out + result.err).split())


def codes(*arguments):
    return {line.split("\t")[-1] for line in command("check", *arguments, "-o", "plain").out.splitlines()}


@pytest.mark.parametrize(
    "asked", ["why demo today", "status demo", "preview demo", "agenda today", "history demo"]
)
def test_a_report_names_each_series_and_can_keep_to_one(demo, asked):
    tenants(demo)
    assert {row["key"] for row in rows(*asked.split())} == {"acme", "bolt"}
    assert {row["key"] for row in rows(*asked.split(), "--key", "bolt")} == {"bolt"}


def test_a_key_that_cannot_be_meant_is_refused(demo):
    tenants(demo)
    demo.airflow.deploy("plain", CronTimetable("@daily"))
    assert "Did you mean 'acme'?" in said("status", "demo", "--key", "acne")
    assert "It has 'acme', 'bolt'." in said("skip", "demo", "next", "--key", "x")
    assert "has no key=" in said("why", "plain", "today", "--key", "acme")


def test_a_series_of_distant_events_is_found(demo):
    demo.add("events", run_at="2028-01-01 06:00", conf={"customer": "acme"})
    demo.add("events", run_at="2028-01-02 06:00", conf={"customer": "bolt"})
    demo.deploy(events(key="customer"))
    for asked in ("status", "preview"):
        assert [(row["key"], row["event_ids"]) for row in rows(asked, "demo", "--key", "bolt")] == [
            ("bolt", [2])
        ]


def test_skip_and_run_missed_keep_to_one_series(demo):
    tenants(demo)
    assert [row["key"] for row in rows("skip", "demo", "next", "--key", "bolt")] == ["bolt"]
    demo.airflow.parse("demo")
    demo.airflow.clock.move_to("2027-03-02 12:00")
    demo.airflow.turn()
    assert [row["key"] for row in rows("run-missed", "demo", "--key", "bolt", "--yes")] == ["bolt"]
    assert demo.airflow.runs("demo") == [("2027-03-02 06:00", {"customer": "bolt"})]


def test_a_backfill_runs_one_series_once(demo):
    tenants(demo)
    assert len(rows("backfill", "demo", *FEBRUARY, "--dry-run")) == 6
    assert len(rows("backfill", "demo", *FEBRUARY, "--key", "bolt", "--yes")) == 3
    assert "An earlier backfill still waits" in said("backfill", "demo", *FEBRUARY, "--key", "bolt")
    assert [row["reason_code"] for row in rows("status", "demo")].count("waiting_in_backfill") == 3
    demo.run_until("2027-03-01 01:00")
    assert demo.airflow.runs("demo") == [(f"2027-02-0{day} 06:00", {"customer": "bolt"}) for day in (1, 2, 3)]
    assert rows("backfill", "demo", *FEBRUARY, "--key", "bolt", "--yes") == []
    assert len(demo.airflow.logged("timetable_backfill")) == 1


def test_a_backfill_can_be_declined_and_cancelled(demo):
    tenants(demo)
    assert command("backfill", "demo", *FEBRUARY).code == 3
    assert len(rows("backfill", "demo", *FEBRUARY, "--yes")) == 6
    assert len(rows("backfill", "demo", "--cancel", "--key", "acme", "--yes")) == 3
    demo.run_until("2027-03-01 01:00")
    assert [conf for _, conf in demo.airflow.runs("demo")] == [{"customer": "bolt"}] * 3


def test_a_backfill_runs_a_missed_window_that_a_later_one_overlaps(demo):
    demo.deploy(CronTimetable("0 6 * * *", interval=timedelta(days=7))).airflow.turn()
    demo.airflow.clock.move_to("2027-03-02 05:00")
    assert demo.run_until("2027-03-02 07:00") == ["03-02 06:00"]
    assert len(rows("backfill", "demo", "--from", "2027-03-01", "--to", "2027-03-01", "--yes")) == 1
    assert demo.run_until("2027-03-02 08:00") == ["03-02 06:00", "03-02 07:00"]
    assert ("02-22 06:00", "03-01 06:00") in [dates[1:] for dates in demo.dates()]


def test_what_is_excluded_while_its_backfill_waits_gets_that_outcome(demo):
    demo.deploy(CronTimetable("0 6 * * *", blackouts=Blackout.from_table("schedules"))).airflow.turn()
    assert len(rows("backfill", "demo", *FEBRUARY, "--yes")) == 3
    demo.add("blackouts", starts_at="2027-02-02 00:00", ends_at="2027-02-03 00:00")
    demo.run_until("2027-03-01 01:00")
    assert [at for at, _ in demo.airflow.runs("demo")] == ["2027-02-01 06:00", "2027-02-03 06:00"]
    assert metadata.fetch(sa.select(schema.outcomes.c.state)).count(("excluded",)) == 1


def test_a_backfill_says_why_it_does_nothing(demo, monkeypatch):
    tenants(demo, start="2027-02-10")
    assert "before the DAG's start_date" in said("backfill", "demo", *FEBRUARY)
    assert command("backfill", "demo", "--from", "today", "--to", "yesterday").code == 2
    monkeypatch.setattr(backfill, "MOST_RUNS", 5)
    assert "more than 5 runs" in said("backfill", "demo", "--from", "1990-01-01", "--to", "today", "--yes")


def test_a_backfill_reads_the_conf_of_old_events(demo):
    demo.add("events", run_at="2027-02-02 06:00", conf={"customer": "acme"})
    demo.deploy(events(key="customer")).airflow.turn()
    demo.airflow.settle()
    assert [row["key"] for row in rows("backfill", "demo", *FEBRUARY, "--yes")] == ["acme"]
    demo.airflow.settle()
    assert column(demo.db, "reason_code") == ["waiting_in_backfill"]


def test_a_run_that_has_waited_for_weeks_stays_in_sight(demo):
    demo.airflow.deploy("checks", CronTimetable("0 5 * * *"))
    tenants(demo, after=Upstream("checks"))
    demo.run_until("2027-03-01 07:00", ending="failed")
    demo.airflow.settle()
    demo.run_until("2027-03-23 07:00")
    demo.airflow.settle()
    waiting = [row for row in rows("status", "demo") if row["reason_code"] == "waiting_for_upstream"]
    assert [(row["local"][:10], row["key"]) for row in waiting] == [
        ("2027-03-01", one) for one in ("acme", "bolt")
    ]
    for asked in (("why", "demo", "2027-03-01"), ("agenda", "2027-03-01", "--key", "acme")):
        assert {row["reason_code"] for row in rows(*asked)} == {"waiting_for_upstream"}
    assert column(demo.db, "reason_code").count("waiting_for_upstream") == 2
    demo.airflow.end_runs(among=["failed"])
    demo.run_until("2027-03-23 08:00")
    demo.airflow.settle()
    assert "waiting_for_upstream" not in column(demo.db, "reason_code")


def test_skip_and_move_tell_what_they_do_to_other_dags(demo):
    payroll(demo)
    assert "demo for 2027-03-01 09:00 is held up" in said(
        "move", "checks", "next", "--to", "11:00", "--dry-run"
    )
    assert "demo" not in said("move", "checks", "next", "--to", "07:00", "--dry-run")
    assert "no longer waits for this run" in said("skip", "checks", "tomorrow", "--dry-run")
    assert "ahead of the run of checks at 2027-03-01 06:00" in said("move", "demo", "next", "--to", "05:00")
    assert "ahead" not in said("move", "demo", "tomorrow", "--to", "08:00")


def test_run_missed_says_that_the_upstream_has_not_succeeded(demo):
    payroll(demo)
    demo.airflow.clock.move_to("2027-03-01 12:00")
    demo.airflow.turn()
    assert "would be waiting for the run of checks" in said("run-missed", "demo")


def test_check_finds_an_unknown_upstream_and_a_circle(demo):
    demo.deploy(CronTimetable("@daily", after=Upstream("other")))
    assert "no such DAG" in said("check", "demo", "-o", "plain")
    demo.airflow.deploy("other", CronTimetable("@daily", after=Upstream("demo")))
    assert "demo after other after demo" in said("check", "demo", "-o", "plain")
    demo.airflow.deploy("other", CronTimetable("@daily"))
    assert "upstream_unusable" not in codes("demo")


def test_check_fails_until_an_overdue_run_has_succeeded(demo):
    demo.airflow.deploy("ops", None)
    tenants(demo, finish_by="08:00", on_missed="ops")
    demo.run_until("2027-03-01 07:00", ending="failed")
    assert "runs_unfinished" not in codes("demo")
    demo.run_until("2027-03-01 08:01")
    assert "2 runs past finish_by" in said("check", "demo", "-o", "plain")
    demo.airflow.end_runs(among=["failed"])
    assert "runs_unfinished" not in codes("demo")


def test_check_warns_of_a_task_that_chains_all_series(demo):
    demo.add("rules", cron="@daily", conf={"customer": "acme"})
    stored = demo.deploy(CronTimetable.from_table("schedules") | events()).airflow.stored
    tasks = [SimpleNamespace(task_id="load", depends_on_past=True)]
    stored["demo"] = stored["demo"]._replace(dag=SimpleNamespace(tasks=tasks))
    assert "task_chains_series" not in codes("demo")
    demo.db.insert("timetable_rules", dag_id="demo", cron="@daily", conf='{"customer": "bolt"}')
    assert "task_chains_series" in codes("demo")


def test_a_row_without_the_key_is_invalid(demo):
    demo.add("events", run_at="2027-06-01 06:00")
    demo.add("rules", cron="@daily")
    tenants(demo)
    assert {"confs_invalid", "rows_invalid"} <= codes("demo")
    assert rows("status")[0]["invalid"] == 2


def test_a_task_gets_its_own_series_last_success(demo):
    tenants(demo, interval="since_previous")
    demo.run_until("2027-03-01 07:00")
    demo.run_until("2027-03-02 07:00", ending="failed")
    demo.run_until("2027-03-03 07:00", ending=None)
    runs = metadata.fetch(sa.select(DagRun.run_id, DagRun.conf).order_by(DagRun.id))
    first, _, last = (run for run in runs if run.conf["customer"] == "bolt")
    dag = make_dag(CronTimetable("@daily"))
    found = current_occurrence({"dag": dag, "dag_run": last})
    assert found[:4] == (utc("2027-03-03 06:00"), utc("2027-03-03 06:00"), "bolt", None)
    assert found.previous_success == (first.run_id, utc("2027-02-28 06:00"), utc("2027-03-01 06:00"))
    assert current_occurrence({"dag": dag, "dag_run": first}).previous_success is None
    assert render(dag, "{{ macros.timetables.current_occurrence().key }}", dag_run=last) == "bolt"


def test_a_task_gets_both_times_and_a_success_that_is_not_on_record(demo):
    demo.deploy(schedule := CronTimetable("0 6 * * *", offset=timedelta(hours=2)))
    demo.airflow.add_run("demo", "2027-02-20 08:00")
    demo.run_until("2027-03-01 09:00")
    older, newer = metadata.fetch(sa.select(DagRun.run_id).order_by(DagRun.id))
    found = current_occurrence({"dag": make_dag(schedule), "dag_run": newer})
    assert found[:3] == (utc("2027-03-01 06:00"), utc("2027-03-01 08:00"), None)
    assert found.previous_success.run_id == older.run_id
    assert current_occurrence({"dag": make_dag(schedule), "dag_run": older}).written_at == utc(
        "2027-02-20 06:00"
    )


def test_the_new_options_work_in_users_own_tests():
    options = {"key": "customer", "spread": 1800, "after": Upstream("ledger"), "depends_on_past": True}
    dag = make_dag(CronTimetable.from_table("schedules", **options) | events())
    rule = {"id": 1, "cron": "0 6 * * *", "conf": {"customer": "acme"}}
    with fake_tables(rules=[rule], events=[{"replaces": "2027-03-01 06:00", "rule_id": 1}]):
        [run] = next_runs(dag, 1, after="2027-03-01")
    assert run.interval_end == utc("2027-03-02 06:00") < run.run_at <= utc("2027-03-02 06:30")
    with fake_tables(rules=[{"cron": "@daily"}]), pytest.raises(SourceError, match="no 'customer'"):
        next_runs(dag)
    with fake_occurrence("2027-03-01", key="acme", previous_success=("2027-02-01", "2027-02-02")):
        assert current_occurrence().previous_success.data_interval_end == utc("2027-02-02")


@pytest.mark.skipif(AIRFLOW < (3, 1), reason="Airflow has no tabs")
def test_the_tab_names_the_series_and_what_it_waits_for(demo, monkeypatch):
    from tests.support.schedule_tab import EDIT, READ, TRIGGER, ScheduleTab, User

    monkeypatch.setenv("AIRFLOW__TIMETABLES__ALLOW_EDITS", "True")
    demo.airflow.deploy("checks", CronTimetable("0 5 * * *") | events())
    tenants(demo, after=Upstream("checks"))
    demo.run_until("2027-03-01 07:00", ending="failed")
    tab = ScheduleTab(demo.airflow, monkeypatch)
    text = tab.page("2027-03-01", "demo").text("day-entries")
    assert "bolt" in text
    assert "Waiting for the run of checks" in text
    move = tab.page("2027-03-02", "demo").offer("Move") | {"time": "2027-03-02T04:00", "zone": "UTC"}
    assert "ahead of the run of checks" in str(tab.post(move)["effects"])
    tab.user = User("planner", {"demo": READ | EDIT | TRIGGER})
    effects = str(tab.post(move)["effects"])
    assert "ahead of another DAG's run" in effects
    assert "checks" not in effects
