"""`after`. It is Monday, 1 March 2027."""

from datetime import timedelta

import pytest
from airflow.models.dagrun import DagRun
from airflow.timetables.interval import DeltaDataIntervalTimetable
from airflow.timetables.simple import NullTimetable
from airflow.timetables.trigger import CronTriggerTimetable

from airflow_provider_timetables import BusinessCalendar, CronTimetable, EventsFromTableTimetable, Upstream
from airflow_provider_timetables.compat import metadata
from tests.support.metadata_edits import change_metadata

LEDGER = Upstream("ledger")


def set_state(dag_id, state, among="queued"):
    chosen = DagRun.__table__.update().where(DagRun.dag_id == dag_id, DagRun.state == among)
    change_metadata(chosen.values(state=state))


def runs(demo, dag_id="demo"):
    return [at[5:] for at, _ in demo.airflow.runs(dag_id)]


def why(demo, at):
    [(state, reason)] = demo.states(at, at)
    assert state == "planned"
    return reason


@pytest.fixture
def stock(demo, monkeypatch):
    """Gives a function that deploys "ledger" with one of Airflow's timetables."""
    hashes = metadata.stored_hashes

    def deploy(timetable):
        demo.airflow.deploy_stock("ledger", timetable, "2027-01-01")
        monkeypatch.setattr(metadata, "stored_hashes", lambda *asked: hashes(*asked) | {"ledger": "stock"})

    return deploy


def test_a_failed_upstream_that_is_cleared_gives_its_run_however_late_and_holds_up_no_other(demo):
    demo.airflow.deploy("ledger", CronTimetable("0 2 * * *"))
    demo.deploy(CronTimetable("0 6 * * *", after=LEDGER, grace=60, interval="since_previous"))
    demo.run_until("2027-03-01 03:00", ending="failed")
    demo.run_until("2027-03-03 12:00")
    assert runs(demo) == ["03-02 06:00", "03-03 06:00"]
    expected = (
        "waiting for the run of ledger for 2027-03-01 02:00 UTC, scheduled 2027-03-01 02:00, which is failed"
    )
    assert why(demo, "2027-03-01 06:00") == expected
    set_state("ledger", "success", among="failed")
    demo.run_until("2027-03-03 12:01")
    intervals = [dates[1:] for dates in demo.dates() if dates[2].endswith("06:00")]
    assert intervals == [
        ("03-01 06:00", "03-02 06:00"),
        ("03-02 06:00", "03-03 06:00"),
        ("02-28 06:00", "03-01 06:00"),
    ]


def test_a_report_on_the_upstreams_holiday_takes_its_last_business_day(demo):
    tokyo = BusinessCalendar(holidays=["2027-03-02"], until="2027-12-31")
    demo.airflow.deploy("ledger", CronTimetable("0 18 * * *", timezone="Asia/Tokyo", calendar=tokyo))
    demo.deploy(CronTimetable("0 12 * * *", timezone="Europe/Paris", after=LEDGER))
    demo.run_until("2027-03-02 12:00", ending=None)
    assert (runs(demo, "ledger"), runs(demo)) == (["03-01 09:00"], [])
    assert "ledger for 2027-03-01 18:00" in why(demo, "2027-03-02 11:00")
    demo.run_until("2027-03-02 12:01")
    assert runs(demo) == ["03-01 11:00", "03-02 11:00"]


def test_payroll_that_is_moved_ahead_of_its_checks_still_waits_for_them(demo):
    demo.airflow.deploy("ledger", CronTimetable("0 9 25 * *", calendar=BusinessCalendar(), shift=-2))
    demo.add("events", replaces="2027-03-25 09:00", run_at="2027-03-22 09:00")
    demo.deploy(CronTimetable("0 9 25 * *", after=LEDGER) | EventsFromTableTimetable("schedules"))
    assert demo.run_until("2027-03-23 08:59") == []
    assert demo.run_until("2027-03-26") == ["03-23 09:00", "03-23 09:00"]


def test_a_month_waits_for_each_of_its_days_even_after_their_runs_are_cleaned(demo):
    demo.airflow.deploy("ledger", CronTimetable("0 2 * * *"))
    demo.deploy(CronTimetable("0 6 10 * *", after=Upstream("ledger", all=True)))
    demo.run_until("2027-03-04 12:00")
    demo.airflow.delete_runs("ledger")
    demo.run_until("2027-03-05 12:00", ending="failed")
    demo.run_until("2027-03-11")
    assert "ledger for 2027-03-05 02:00" in why(demo, "2027-03-10 06:00")
    set_state("ledger", "success", among="failed")
    demo.run_until("2027-03-11 00:01")
    assert runs(demo) == ["03-10 06:00"]


def test_each_tenant_waits_for_the_same_tenant(demo):
    for name, hour in (("acme", 2), ("bolt", 8)):
        demo.db.insert(
            "timetable_rules", dag_id="ledger", cron=f"0 {hour} * * *", conf=f'{{"client": "{name}"}}'
        )
        demo.add("rules", cron="0 9 * * *", conf={"customer": name})
    demo.airflow.deploy("ledger", CronTimetable.from_table("schedules", key="client"))
    demo.deploy(CronTimetable.from_table("schedules", key="customer", after=LEDGER))
    demo.run_until("2027-03-01 03:00", ending="failed")
    demo.run_until("2027-03-01 10:00")
    assert demo.airflow.runs("demo") == [("2027-03-01 09:00", {"customer": "bolt"})]


def test_a_chain_of_three_waits_for_a_paused_first(demo):
    demo.airflow.deploy("orders", CronTimetable("0 1 * * *", grace=timedelta(days=1)))
    demo.airflow.deploy("ledger", CronTimetable("0 2 * * *", after=Upstream("orders"), grace=60))
    demo.deploy(CronTimetable("0 3 * * *", after=LEDGER, grace=60))
    demo.airflow.change("orders", paused=True)
    assert demo.run_until("2027-03-01 12:00") == []
    assert why(demo, "2027-03-01 03:00").endswith("which is paused: the DAG is paused")
    demo.airflow.change("orders", paused=False)
    demo.run_until("2027-03-01 12:01")
    assert [runs(demo, one) for one in ("orders", "ledger", "demo")] == [
        [f"03-01 0{n}:00"] for n in (1, 2, 3)
    ]


def test_a_restart_costs_a_waiting_run_nothing(demo):
    demo.airflow.deploy("ledger", CronTimetable("0 2 1 * *"))
    demo.deploy(CronTimetable("0 6 1 * *", after=LEDGER, grace=60)).run_until("2027-03-01 07:00", ending=None)
    demo.airflow.clock.move_to("2027-03-04")
    demo.airflow._turns.clear()
    demo.run_until("2027-03-04 00:01")
    assert runs(demo) == ["03-01 06:00"]


def test_a_day_waits_for_all_hours_of_a_stock_dag_that_it_still_has(demo, stock):
    stock(CronTriggerTimetable("0 * * * *", timezone="UTC"))
    demo.deploy(CronTimetable("30 5 * * *", after=Upstream("ledger", all=True)))
    demo.airflow.add_runs("ledger", [f"2027-03-01 0{hour}:00" for hour in (1, 2, 4, 5)])
    demo.run_until("2027-03-01 06:00")
    assert why(demo, "2027-03-01 05:30").endswith("ledger for 2027-03-01 03:00 UTC, which is not created yet")
    demo.airflow.add_run("ledger", "2027-03-01 03:00", "queued")
    demo.run_until("2027-03-01 06:01", ending=None)
    assert runs(demo) == []
    assert demo.run_until("2027-03-01 06:01") == ["03-01 06:01"]


def test_a_stock_dag_with_a_delta_keeps_its_own_rhythm(demo, stock):
    stock(DeltaDataIntervalTimetable(timedelta(hours=16)))
    demo.airflow.add_run("ledger", "2027-03-01 01:17", start="2027-02-28 09:17")
    assert demo.deploy(CronTimetable("0 6 * * *", after=LEDGER)).run_until("2027-03-02 07:00") == [
        "03-01 06:00"
    ]
    assert "ledger for 2027-03-01 17:17 UTC" in why(demo, "2027-03-02 06:00")


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("unknown", "no such DAG"),
        ("other team", "no such DAG"),
        ("no times", "has no times"),
        ("circle", "demo after ledger after demo"),
    ],
)
def test_nothing_runs_behind_an_upstream_that_cannot_be_one(demo, stock, kind, words):
    if kind == "no times":
        stock(NullTimetable())
    elif kind != "unknown":
        stored = demo.airflow.deploy(
            "ledger", CronTimetable("0 2 * * *", after=[Upstream("demo")] * (kind == "circle"))
        )
        demo.airflow.stored["ledger"] = stored._replace(team="finance" if kind == "other team" else None)
    demo.deploy(CronTimetable("0 6 * * *", after=LEDGER)).run_until("2027-03-01 06:05")
    assert (runs(demo), words in why(demo, "2027-03-01 06:00")) == ([], True)
