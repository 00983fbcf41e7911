"""Default options on stock Airflow, with no nudging: the watcher alone makes these edits count.

The scenarios mostly wait for the clock, so one fixture plays them side by side and the tests judge them.
"""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.dag_source import NO_WORK, dag, dag_file
from tests.support.events import CONN_ID, DEFAULT_TIMETABLE, insert_events, insert_now
from tests.support.waiting import from_now, now, sleep_until, wait_until

pytestmark = pytest.mark.main_job

WITHDRAWALS = {
    "deleted": "DELETE FROM timetable_events",
    "disabled": "UPDATE timetable_events SET enabled = false",
    "moved": "UPDATE timetable_events SET run_at = run_at + interval '2 s'",
}
BLACK_OUT = "INSERT INTO timetable_blackouts (dag_id, starts_at, ends_at) VALUES (%s, %s, %s)"
DEFERRING = f"timetables.Blackout.from_table({CONN_ID!r}, then='defer')"
DAGS = {
    **{f"w_{edit}": dag(f"w_{edit}", DEFAULT_TIMETABLE, NO_WORK) for edit in WITHDRAWALS},
    # On 2.11 and 3.1 the end of the neighbour's run makes Airflow plan again from an old copy.
    "w_neighbour": dag("w_neighbour", DEFAULT_TIMETABLE, "work(3)"),
    "w_behind": dag("w_behind", DEFAULT_TIMETABLE, NO_WORK),
    "w_paused": dag("w_paused", DEFAULT_TIMETABLE, NO_WORK),
    "w_one_at_a_time": dag("w_one_at_a_time", DEFAULT_TIMETABLE, "work(1)", max_active_runs=1),
    "w_tiled": dag("w_tiled", f"EventsFromTableTimetable({CONN_ID!r}, interval='since_previous')", NO_WORK),
    "w_lifted": dag("w_lifted", f"EventsFromTableTimetable({CONN_ID!r}, blackouts={DEFERRING})", NO_WORK),
    "w_asset": dag("w_asset", f"timetables.asset_or_time('s3://w/in', {DEFAULT_TIMETABLE})", NO_WORK),
}


def seconds(count):
    return timedelta(seconds=count)


class Scenarios:
    def __init__(self, airflow, schedules, due):
        self.airflow, self.schedules, self.due = airflow, schedules, due

    def withdraw(self, dag_id, edit):
        sleep_until(self.due - seconds(5))
        self.schedules.execute(f"{WITHDRAWALS[edit]} WHERE dag_id = %s AND run_at = %s", dag_id, self.due)

    def black_out(self):
        sleep_until(self.due - seconds(5))
        self.schedules.execute(BLACK_OUT, "w_blackout", self.due, self.due + seconds(1))

    def behind(self, dag_id, *seconds_behind):
        last = insert_now(self.schedules, dag_id)
        wait_until(lambda: self.airflow.metadata.runs(dag_id), f"the first run of {dag_id}")
        if seconds_behind:
            insert_events(self.schedules, dag_id, *(last - seconds(count) for count in seconds_behind))
        return last

    def lift_after_the_deferred_run(self):
        wait_until(lambda: self.airflow.metadata.runs("w_lifted"), "the deferred run")
        self.schedules.execute("DELETE FROM timetable_blackouts WHERE dag_id = 'w_lifted'")

    def paused(self):
        last = self.behind("w_paused")
        self.airflow.metadata.set_paused("w_paused", True)
        insert_events(self.schedules, "w_paused", last - seconds(60))
        sleep_until(self.due)
        unpaused_at = now()
        self.airflow.metadata.set_paused("w_paused", False)
        return unpaused_at


@pytest.fixture(scope="module")
def played(airflow, schedules, deploy):
    # The first parse that needs a Connection is slow, and the clock must not be running meanwhile.
    deploy("w_warm_up", f"EventsFromTableTimetable({CONN_ID!r}, where={{'label': 'none'}})", NO_WORK)
    due = from_now(22)
    for edit in WITHDRAWALS:
        insert_events(schedules, f"w_{edit}", due, due + seconds(8))
    insert_events(schedules, "w_neighbour", due - seconds(3), due, due + seconds(14))
    schedules.execute(BLACK_OUT, "w_lifted", due - seconds(90), due)
    insert_events(schedules, "w_lifted", due - seconds(60), due + seconds(14))
    dates = [due.isoformat(), (due + seconds(2)).isoformat()]
    listed = (
        f"timetables.MultiDateTimetable({dates}, blackouts=[timetables.Blackout.from_table({CONN_ID!r})])"
    )
    dags = {**DAGS, "w_blackout": dag("w_blackout", listed, NO_WORK)}
    airflow.deploy("watched.py", dag_file(*dags.values()), *dags)
    wait_until(lambda: airflow.dag("w_deleted").next_run == due, "Airflow to plan the rows", timeout=15)

    play = Scenarios(airflow, schedules, due)
    with ThreadPoolExecutor(len(dags)) as pool:
        futures = {f"w_{edit}": pool.submit(play.withdraw, f"w_{edit}", edit) for edit in WITHDRAWALS}
        futures |= {
            "w_neighbour": pool.submit(play.withdraw, "w_neighbour", "deleted"),
            "w_behind": pool.submit(play.behind, "w_behind", 60, 120, 3700),
            "w_one_at_a_time": pool.submit(play.behind, "w_one_at_a_time", 60, 120),
            "w_tiled": pool.submit(play.behind, "w_tiled", 60),
            "w_asset": pool.submit(play.behind, "w_asset", 60),
            "w_blackout": pool.submit(play.black_out),
            "w_lifted": pool.submit(play.lift_after_the_deferred_run),
            "w_paused": pool.submit(play.paused),
        }
    yield {"due": due} | {dag_id: future.result() for dag_id, future in futures.items()}
    airflow.remove_dag_file("watched.py", *dags)


def ran_at(airflow, dag_id, count):
    runs = airflow.wait_for_runs(dag_id, count)
    assert {(run.run_type, run.state) for run in runs} == {("scheduled", "success")}
    assert [run for run in runs if run.queued_at < run.interval_end] == []
    return [run.interval_end for run in runs]


@pytest.mark.parametrize(("edit", "offsets"), [("deleted", [8]), ("disabled", [8]), ("moved", [2, 8])])
def test_a_row_withdrawn_five_seconds_ahead_does_not_run(airflow, played, edit, offsets):
    assert ran_at(airflow, f"w_{edit}", len(offsets)) == [played["due"] + seconds(s) for s in offsets]


def test_nor_does_one_that_closely_follows_a_neighbour(airflow, played):
    assert ran_at(airflow, "w_neighbour", 2) == [played["due"] - seconds(3), played["due"] + seconds(14)]


def test_a_blackout_inserted_five_seconds_ahead_stops_the_run(airflow, played):
    assert ran_at(airflow, "w_blackout", 1) == [played["due"] + seconds(2)]


def test_deleting_a_blackout_does_not_repeat_the_run_that_it_deferred(airflow, played):
    assert ran_at(airflow, "w_lifted", 2) == [played["due"], played["due"] + seconds(14)]


def test_rows_behind_the_last_run_run_once_if_inside_grace(airflow, played):
    last = played["w_behind"]
    assert ran_at(airflow, "w_behind", 3) == [last, last - seconds(120), last - seconds(60)]


def test_also_inside_asset_or_time(airflow, played):
    assert ran_at(airflow, "w_asset", 2) == [played["w_asset"], played["w_asset"] - seconds(60)]


def test_such_rows_wait_for_max_active_runs(airflow, played):
    first, second, third = airflow.wait_for_runs("w_one_at_a_time", 3)
    assert first.ended_at <= second.queued_at
    assert second.ended_at <= third.queued_at


def test_such_a_row_waits_while_the_dag_is_paused(airflow, played):
    assert airflow.wait_for_runs("w_paused", 2)[1].queued_at > played["w_paused"]


def test_a_row_inside_a_later_runs_interval_gets_no_run(airflow, played):
    assert ran_at(airflow, "w_tiled", 1) == [played["w_tiled"]]
