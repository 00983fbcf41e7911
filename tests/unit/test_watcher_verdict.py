"""What the watcher decides. Times are minutes on a day, and it is minute 600."""

import pytest
from airflow_provider_timetables.core.planning.history import History, PastRun
from airflow_provider_timetables.watcher.verdict import judge

from airflow_provider_timetables import Blackout, MultiDateTimetable
from airflow_provider_timetables.core.planning.schedule import Bounds
from airflow_provider_timetables.core.time.instants import MINUTE, Span, from_datetime, to_datetime
from tests.support.planning import utc

MIDNIGHT = from_datetime(utc("2027-03-02"))
LEFT_TO_AIRFLOW = "left to Airflow"


def at(minute):
    return None if minute is None else MIDNIGHT + minute * MINUTE


def run(start, end=None, logical=None, automated=True):
    return PastRun("id", at(logical or start), Span(at(start), at(end or start)), automated, "success")


def verdict(rows, runs=(), planned=None, deleted=(), start=0, end=None, catchup=False, **options):
    schedule = MultiDateTimetable([to_datetime(at(row)) for row in rows], timezone="UTC", **options).schedule
    bounds = Bounds(at(start), at(end), catchup)
    history, remembered = History(schedule, bounds, runs), History(schedule, bounds, [*runs, *deleted])
    plan = planned and Span(at(planned), at(planned))
    found = judge(history, remembered, plan, (at(539), at(610)), at(600))
    if found is None:
        return LEFT_TO_AIRFLOW
    return found.run and tuple((edge - MIDNIGHT) / MINUTE for edge in found.run.span)


def test_a_new_row_is_planned_and_a_deleted_one_withdrawn():
    assert verdict([600, 700], planned=700) == (600, 600)
    assert verdict([700], planned=601) == (700, 700)
    assert verdict([], planned=601) is None


def test_a_plan_that_has_left_grace_is_withdrawn():
    assert verdict([400], planned=400) is None


def test_beyond_its_window_a_parse_knows_better():
    assert verdict([700], planned=650) == LEFT_TO_AIRFLOW
    assert verdict([100, 600], planned=600, catchup=True) == LEFT_TO_AIRFLOW
    assert verdict([600], planned=100, catchup=True) == LEFT_TO_AIRFLOW


@pytest.mark.parametrize("catchup", [False, True])
def test_passed_over_rows_go_first_and_never_from_beyond_grace(catchup):
    rows = [539, 550, 560, 590, 605]
    assert verdict(rows, [run(590)], catchup=catchup) == (550, 550)
    assert verdict(rows, [run(590), run(550)], catchup=catchup) == (560, 560)
    assert verdict(rows, [run(590), run(550), run(560)], catchup=catchup) == (605, 605)


@pytest.mark.parametrize(
    "reason",
    [{"start": 551}, {"end": 549}, {"missed": "latest"}, {"deleted": [run(550)]}],
    ids=lambda reason: next(iter(reason)),
)
def test_a_passed_over_row_gets_no_run_against_the_rules(reason):
    assert verdict([550, 590], [run(590)], **reason) == LEFT_TO_AIRFLOW


def test_nor_where_a_later_interval_covers_it():
    assert verdict([550, 590], [run(500, 590)], interval="since_previous") == LEFT_TO_AIRFLOW
    assert verdict([580, 590], [run(575, 590)], interval=900) == LEFT_TO_AIRFLOW
    assert verdict([570, 590], [run(575, 590)], interval=900) == (555, 570)


def test_a_gap_between_intervals_is_filled_without_overlap():
    runs = [run(400, 520), run(550, 590)]
    assert verdict([400, 550, 590], runs, interval="since_previous") == (520, 550)


def test_a_manual_run_that_took_the_logical_date_does_not_wedge_the_plan():
    assert verdict([599, 605], [run(599, automated=False)], planned=599) == (605, 605)
    runs = [run(400, 500), run(400, 500, logical=500, automated=False)]
    start, end = verdict([400, 500, 600], runs, interval="since_previous")
    assert 500 < start < 500.001
    assert end == 600


def test_a_blackout_added_afterwards_does_not_repeat_a_run_as_a_late_one():
    blackouts = [Blackout.between(to_datetime(at(545)), to_datetime(at(560)), then="defer")]
    assert verdict([550, 590], [run(590)], blackouts=blackouts) == (560, 560)
    assert verdict([550, 590], [run(550), run(590)], blackouts=blackouts) == LEFT_TO_AIRFLOW
