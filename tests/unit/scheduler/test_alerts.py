"""`on_missed` and `late_after`."""

from datetime import timedelta

import pytest
from airflow.models.dagrun import DagRun

from airflow_provider_timetables import CronTimetable, EventsFromTableTimetable, Upstream
from airflow_provider_timetables.compat import new_runs
from airflow_provider_timetables.errors import InvalidValue
from airflow_provider_timetables.scheduler.alerts import DagAlerts
from tests.support.commands import command
from tests.support.metadata_edits import change_metadata
from tests.support.planning import parsed, utc

TEN_MINUTES = timedelta(minutes=10)


@pytest.fixture
def alerts(demo, monkeypatch):
    """Gives the alerts since it was last asked. Each look is that of a scheduler that has just started."""
    demo.airflow.deploy("page_ops", None)
    sent = []
    monkeypatch.setattr(new_runs, "trigger", lambda _, dag_id, conf, note: sent.append((dag_id, conf)))

    def look():
        demo.airflow.turn()
        for _ in range(2):
            DagAlerts(demo.airflow.new_turn("demo"), demo.airflow.store, demo.airflow.clock).look()
        found, sent[:] = list(sent), []
        assert all((to, conf["dag_id"]) == ("page_ops", "demo") for to, conf in found)
        return [conf for _, conf in found]

    return look


def summary(alerts):
    return [[(one["kind"], one["at"] and one["at"][8:16]) for one in conf["problems"]] for conf in alerts]


def test_what_was_missed_while_airflow_was_down_is_reported_once_in_one_run(demo, alerts):
    demo.deploy(CronTimetable("0 9 * * *", on_missed="page_ops")).run_until("2027-03-02")
    assert alerts() == []
    demo.airflow.clock.move_to("2027-03-03 12:00")
    [alert] = alerts()
    assert summary([alert]) == [[("missed", "02T09:00"), ("missed", "03T09:00")]]
    assert "no scheduler was running" in alert["problems"][0]["reason"]
    demo.run_until("2027-03-05")
    assert alerts() == []


def test_what_lies_before_the_deployment_raises_no_alert(demo, alerts):
    demo.add("events", run_at="2027-02-28 12:00")
    demo.add("events", run_at="2027-02-28 23:30", conf="[1]")
    demo.deploy(
        CronTimetable("0 * * * *", on_missed="page_ops", late_after=60)
        | EventsFromTableTimetable("schedules")
    )
    assert alerts() == []


def test_a_flood_is_grouped(demo, alerts):
    demo.deploy(CronTimetable("* * * * *", on_missed="page_ops"))
    demo.airflow.change("demo", paused=True)
    sent = []
    for _ in range(60):
        demo.airflow.clock.advance(60)
        sent += alerts()
    assert len(sent) == 9
    demo.airflow.clock.advance(86_400)
    sent += alerts()
    assert len(sent[-1]["problems"]) == 100
    assert sum(conf["count"] for conf in sent) == 25 * 60


def test_invalid_rows_are_reported_once_and_again_if_they_break_again(demo, alerts):
    demo.deploy(
        CronTimetable.from_table("schedules", on_missed="page_ops") | EventsFromTableTimetable("schedules")
    )
    demo.add("rules", cron="61 * * * *")
    demo.add("events", run_at="2027-03-01 12:00", conf='["secret"]', label="Lyon")
    demo.add("events", replaces="2027-03-02 12:00")
    [alert] = alerts()
    assert summary([alert]) == [[("invalid", None), ("invalid", "01T12:00"), ("invalid", "02T12:00")]]
    assert (alert["problems"][1]["row_id"], alert["problems"][1]["label"]) == (1, "Lyon")
    assert "secret" not in str(alert)
    demo.execute("UPDATE timetable_rules SET cron = '1 0 1 1 *'")
    assert alerts() == []
    demo.execute("UPDATE timetable_rules SET cron = 'daily please'")
    assert summary(alerts()) == [[("invalid", None)]]


def test_a_row_that_has_run_does_not_turn_invalid(demo, alerts):
    demo.deploy(EventsFromTableTimetable("schedules", on_missed="page_ops"))
    demo.add("events", run_at="2027-03-01 09:00", conf={"plant": 1})
    demo.add("events", run_at="2027-03-01 12:00", conf={"plant": 1})
    demo.run_until("2027-03-01 10:00")
    demo.execute("UPDATE timetable_events SET conf = '[1]'")
    assert summary(alerts()) == [[("invalid", "01T12:00")]]


def test_a_run_that_waits_for_room_is_late_once(demo, alerts):
    demo.deploy(CronTimetable("0 9,10 * * *", on_missed="page_ops", late_after=TEN_MINUTES))
    demo.airflow.change("demo", max_active_runs=1)
    demo.run_until("2027-03-01 09:00", ending=None)
    start_runs("2027-03-01 09:00")
    demo.run_until("2027-03-01 10:09", ending=None)
    assert alerts() == []
    demo.run_until("2027-03-01 10:11", ending=None)
    [alert] = alerts()
    assert summary([alert]) == [[("late", "01T10:00")]]
    assert "max_active_runs" in alert["problems"][0]["reason"]
    demo.airflow.end_runs()
    demo.run_until("2027-03-01 10:30", ending=None)
    assert alerts() == []


@pytest.mark.parametrize(
    ("started", "expected"),
    [("09:09", []), ("09:11", [[("late", "01T09:00")]]), (None, [[("late", "01T09:00")]])],
)
def test_a_run_that_started_late_or_is_still_queued(demo, alerts, started, expected):
    demo.deploy(CronTimetable("0 9 * * *", on_missed="page_ops", late_after=TEN_MINUTES))
    demo.run_until("2027-03-01 09:20", ending=None)
    if started:
        start_runs(f"2027-03-01 {started}")
    assert summary(alerts()) == expected


def start_runs(at):
    change_metadata(DagRun.__table__.update().values(state="running", start_date=utc(at)))


def test_alerts_wait_for_a_dag_that_cannot_run_and_check_says_so(demo, alerts):
    demo.deploy(CronTimetable("0 9 * * *", on_missed="page_ops"))
    demo.airflow.change("page_ops", paused=True)
    assert "on_missed='page_ops' is paused" in command("check", "demo", "-o", "json").out
    demo.airflow.clock.move_to("2027-03-02")
    assert alerts() == []
    demo.airflow.change("page_ops", paused=False)
    assert summary(alerts()) == [[("missed", "01T09:00")]]
    demo.deploy(CronTimetable("0 9 * * *", on_missed="nobody"))
    assert "on_missed='nobody' is not a DAG" in command("check", "demo", "-o", "json").out


def test_the_sites_settings_count_unless_the_timetable_has_its_own(monkeypatch):
    monkeypatch.setenv("AIRFLOW__TIMETABLES__ON_MISSED", "page_ops")
    monkeypatch.setenv("AIRFLOW__TIMETABLES__LATE_AFTER", "60")

    def alerting(dag_id="demo", **options):
        found = parsed(
            CronTimetable("@daily", **options) | CronTimetable("@hourly"), dag_id
        ).snapshot.alerting
        return found and (found.on_missed, found.late_after)

    assert alerting() == ("page_ops", 60_000_000)
    assert alerting(on_missed="other", late_after=False) == ("other", None)
    assert alerting(on_missed=False) is None
    assert alerting("page_ops") is None


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: CronTimetable("@daily", on_missed=print), "is not a DAG's id"),
        (lambda: CronTimetable("@daily", on_missed="a", late_after=0), "every run late"),
        (lambda: parsed(CronTimetable("@daily", late_after=60)), "nobody to tell"),
        (
            lambda: CronTimetable("@daily", on_missed="a") | CronTimetable("@hourly", on_missed="b"),
            "Give it once",
        ),
    ],
)
def test_mistakes_are_named(make, words):
    with pytest.raises(InvalidValue, match=words):
        make()


@pytest.mark.parametrize("finish_by", ["10:00", timedelta(hours=1)])
@pytest.mark.parametrize("fate", ["success", "failed", None, "waiting"])
def test_a_run_that_has_not_succeeded_by_its_deadline_is_reported_once(demo, alerts, finish_by, fate):
    row_id = demo.add("rules", cron="0 9 * * *", conf={"customer": "acme"}, label="Acme")
    after = [Upstream("ledger")] * (fate == "waiting")
    demo.airflow.deploy("ledger", CronTimetable("0 0 1 1 *"))
    options = {"key": "customer", "after": after, "finish_by": finish_by, "on_missed": "page_ops"}
    demo.deploy(CronTimetable.from_table("schedules", **options))
    demo.run_until("2027-03-01 09:59", ending=None if fate == "waiting" else fate)
    assert alerts() == []
    demo.run_until("2027-03-01 10:01", ending=None)
    found = [one for alert in alerts() for one in alert["problems"]]
    about = [(one["kind"], one["row_id"], one["label"], one["key"]) for one in found]
    assert about == [("unfinished", row_id, "Acme", "acme")] * (fate != "success")
    assert all(one["reason"].startswith("not finished by 2027-03-01 10:00 UTC: ") for one in found)
    assert alerts() == []
