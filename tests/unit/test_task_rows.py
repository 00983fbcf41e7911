"""`current_event()` and `ConfirmEventOperator`. Real runs of both are among the integration tests."""

from types import SimpleNamespace

import pytest
import time_machine
from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSkipException

from airflow_provider_timetables import (
    Blackout,
    ConfirmEventOperator,
    EventsFromTableTimetable,
    MultiTimeTimetable,
    asset_or_time,
    current_event,
)
from airflow_provider_timetables.errors import InvalidValue, SourceError, TimetablesError
from tests.support.planning import make_dag, stored, utc

DUE = "2027-03-02 09:00"


def context(
    timetable=None, run_type="scheduled", *, start=DUE, logical=None, cleared=0, conf=None, **options
):
    dag_run = SimpleNamespace(
        run_type=run_type,
        logical_date=utc(logical or start),
        data_interval_start=utc(start),
        data_interval_end=utc(DUE),
        clear_number=cleared,
        conf=conf,
    )
    timetable = timetable or EventsFromTableTimetable("schedules")
    return {"dag": make_dag(timetable, **{"catchup": False, **options}), "dag_run": dag_run}


def confirm(context, at="2027-03-02 09:01"):
    with time_machine.travel(utc(at).timestamp()):
        return ConfirmEventOperator(task_id="confirm").execute(context)


def test_two_rows_at_one_moment_are_both_seen(db):
    db.add_event("demo", DUE, label="EU", conf='{"region": "eu"}')
    db.add_event("demo", DUE)
    db.add_event("demo", DUE, label="off", enabled=False)
    db.add_event("demo", "2027-03-02 09:01", label="later")
    db.add_event("Demo", DUE, label="not ours")
    run_at = "2027-03-02T09:00:00+00:00"
    expected = [
        {"id": 1, "run_at": run_at, "label": "EU", "conf": {"region": "eu"}},
        {"id": 2, "run_at": run_at, "label": None, "conf": {}},
    ]
    assert current_event(context()) == confirm(context()) == expected
    tiled = asset_or_time("s3://a/x", EventsFromTableTimetable("schedules", interval="since_previous"))
    assert current_event(context(tiled, start="2027-03-01")) == expected


def test_rows_of_times_and_of_local_dates(db):
    db.execute("CREATE TABLE plan (run_at date, run_time text, label text, dag_id text)")
    db.execute("INSERT INTO plan VALUES ('2027-03-02', '18:00', 'mine', 'demo')")
    db.execute("INSERT INTO plan VALUES ('2027-03-02', '18:00', 'nobody''s', NULL)")
    db.execute("INSERT INTO plan VALUES ('2027-03-03', '19:00', 'later', 'demo')")
    for timetable in (
        EventsFromTableTimetable("schedules", "plan", at="18:00"),
        MultiTimeTimetable.from_table("schedules", "plan"),
    ):
        assert [row["label"] for row in current_event(context(timetable, zone="Asia/Tokyo"))] == ["mine"]


@pytest.mark.parametrize(
    "edit", ["DELETE FROM timetable_events", "UPDATE timetable_events SET enabled = false"]
)
def test_a_withdrawn_row_skips_the_run_whatever_the_cache_holds(db, edit):
    db.add_event("demo", DUE)
    stored(EventsFromTableTimetable("schedules"))
    db.execute(edit)
    db.add_event("demo", "2027-03-02 09:00:01")
    with pytest.raises(AirflowSkipException, match="gone, moved or disabled"):
        confirm(context())


def blacked_out(then, **options):
    blackout = Blackout.between("2027-03-02 08:00", "2027-03-02 12:00", then=then)
    return context(EventsFromTableTimetable("schedules", blackouts=blackout), **options)


@pytest.mark.parametrize("then", ["skip", "defer"])
def test_a_run_keeps_its_rows_when_a_blackout_is_put_over_it(sqlite, then):
    sqlite.init().add_event("demo", "2027-03-02 08:30", label="earlier")
    sqlite.add_event("demo", DUE, label="mine")
    assert [row["label"] for row in current_event(blacked_out(then))] == ["mine"]


@pytest.mark.parametrize("written", [DUE, "2027-03-02 08:30"], ids=["added", "extended"])
def test_a_postponed_run_that_gets_no_other_fails_until_its_new_time(sqlite, written):
    sqlite.init().add_event("demo", written, label="mine")
    with pytest.raises(AirflowFailException, match="Clear this run at 2027-03-02T12:00:00"):
        confirm(blacked_out("defer"))
    assert [row["label"] for row in confirm(blacked_out("defer", cleared=1), "2027-03-02 15:00")] == ["mine"]


@pytest.mark.parametrize("then", ["skip", "defer"])
def test_a_blackout_skips_a_run_that_it_drops_or_merges_into_a_later_one(sqlite, then):
    sqlite.init().add_event("demo", DUE)
    sqlite.add_event("demo", "2027-03-02 10:00")
    with pytest.raises(AirflowSkipException):
        confirm(blacked_out(then))


def test_lateness_skips_only_a_run_that_nobody_asked_for_again(sqlite):
    sqlite.init().add_event("demo", DUE)
    late = "2027-03-02 10:00:01"
    with pytest.raises(AirflowSkipException, match=r"later than grace allows \(3600 s\)"):
        confirm(context(), late)
    made_up = context(conf={"run_missed": True})
    for wanted in (made_up, context(catchup=True), context(cleared=1), context(run_type="backfill")):
        assert len(confirm(wanted, late)) == 1


def test_a_database_that_cannot_answer_fails_the_task(sqlite):
    sqlite.init().add_event("demo", DUE)
    stored(EventsFromTableTimetable("schedules"))
    sqlite.path.unlink()
    with pytest.raises(SourceError, match="'timetable_events' of Connection 'schedules'"):
        confirm(context())
    assert ConfirmEventOperator(task_id="confirm").retries > 0


@pytest.mark.parametrize("run_type", ["manual", "asset_triggered", "dataset_triggered"])
def test_other_runs_pass_without_the_database(run_type):
    assert confirm(context(run_type=run_type)) == []


def test_a_manual_run_has_rows_only_if_it_was_given_their_date(sqlite):
    sqlite.init().add_event("demo", DUE)
    assert len(current_event(context(run_type="manual"))) == 1
    assert current_event(context(run_type="manual", logical="2027-03-02 09:30")) == []


def test_mistakes_are_named(sqlite):
    sqlite.init().add_event("demo", DUE, conf="{region: eu}")
    with pytest.raises(InvalidValue, match=r"conf of the row for 2027-03-02T09:00.*not JSON"):
        current_event(context())
    with pytest.raises(TimetablesError, match="'demo' is scheduled by Cron"):
        current_event(context("@daily"))
