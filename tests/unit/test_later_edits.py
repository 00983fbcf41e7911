"""A holiday or a blackout that is edited after a run was made neither repeats that run nor loses it."""

import pytest
from airflow_provider_timetables.core.planning.history import History, PastRun
from airflow_provider_timetables.watcher.seen_runs import SeenRuns

from airflow_provider_timetables import (
    Blackout,
    BusinessCalendar,
    BusinessDayTimetable,
    CronTimetable,
    MultiDateTimetable,
)
from airflow_provider_timetables.core.planning.schedule import Bounds
from airflow_provider_timetables.core.time.instants import HOUR, SECOND, Span, to_datetime
from tests.support.planning import instant, parsed, run_times


def covering(timetable, due, *runs):
    """Which of the runs stands for the moment, which is owed a run exactly if none does."""
    past = [PastRun(at, instant(at), Span(instant(at), instant(at)), True, "success") for at in runs]
    history = History(parsed(timetable).schedule, Bounds(), past)
    run = history.covering(instant(due))
    assert (history.owed(instant(due)) is None) == (run is not None)
    return run and run.run_id


def nth_day(nth, *holidays, at="06:00", **options):
    return BusinessDayTimetable(at, BusinessCalendar(holidays=holidays, until="forever"), nth=nth, **options)


@pytest.mark.parametrize("zone", ["UTC", "Europe/London"])
@pytest.mark.parametrize(
    ("nth", "ran", "closed", "following"),
    [
        (3, "02-03", ["02-03"], "03-03"),
        (3, "02-03", ["02-03", "02-04"], "03-03"),
        (5, "02-05", ["02-05"], "03-05"),
        ([1, 2], "02-01", ["02-01"], "02-03"),
        # None of these runs had the place that the next one has.
        ([1, -1], "01-29", ["01-29"], "02-01"),
        ([-2, -1], "02-25", ["02-25"], "02-26"),
        (3, "02-02", ["02-02"], "02-04"),
        (3, "02-02", [], "02-03"),
        (1, "01-03", ["01-01"], "01-04"),
    ],
)
def test_an_nth_day_that_is_closed_after_its_run_does_not_pass_the_run_on(nth, ran, closed, following, zone):
    timetable = nth_day(nth, *(f"2027-{day}" for day in closed))
    assert run_times(timetable, 1, last=[f"2027-{ran} 06:00"] * 2, zone=zone) == [f"2027-{following} 06:00"]


def test_the_times_that_such_a_day_had_left_run_on_the_next():
    timetable = nth_day(3, "2027-02-03", at=["06:00", "18:00"])
    for ran, following in [("06:00", "02-04 18:00"), ("18:00", "03-03 06:00"), ("07:00", "02-04 06:00")]:
        assert run_times(timetable, 1, last=[f"2027-02-03 {ran}"] * 2) == [f"2027-{following}"]


@pytest.mark.parametrize(("nth", "ran", "now_on"), [(3, "02-03", "02-04"), (-1, "02-26", "02-25")])
def test_the_day_that_takes_its_place_is_not_missed(nth, ran, now_on):
    timetable, run = nth_day(nth, f"2027-{ran}", at=["06:00", "18:00"]), f"2027-{ran} 06:00"
    assert covering(timetable, f"2027-{now_on} 06:00", run, "2027-03-03 06:00") == run
    assert covering(timetable, f"2027-{now_on} 18:00", run, "2027-03-03 06:00") is None


def test_a_blackout_that_is_extended_after_its_deferred_run_owes_no_other():
    extended = Blackout.between("2027-01-08 12:00", "2027-01-08 14:00", then="defer")
    timetable = MultiDateTimetable(["2027-01-08 12:30", "2027-01-08 14:10"], blackouts=extended)
    assert run_times(timetable, 1, last=["2027-01-08 13:00"] * 2) == ["2027-01-08 14:10"]
    assert (
        covering(timetable, "2027-01-08 14:00", "2027-01-08 13:00", "2027-01-08 14:10") == "2027-01-08 13:00"
    )
    assert covering(timetable, "2027-01-08 14:00", "2027-01-08 11:00", "2027-01-08 14:10") is None


@pytest.mark.parametrize("interval", ["exact", "since_previous"])
@pytest.mark.parametrize(
    ("added", "postponed"),
    [
        (
            {"blackouts": Blackout.between("2027-01-08 08:00", "2027-01-08 12:00", then="defer")},
            "2027-01-08 12:00",
        ),
        ({"calendar": BusinessCalendar(holidays="2027-01-08"), "roll": "following"}, "2027-01-11 09:00"),
    ],
)
def test_a_moment_that_ran_does_not_run_again_once_it_is_postponed(added, postponed, interval):
    timetable = CronTimetable("0 9 * * fri", interval=interval, **added)
    for schedule in (timetable, timetable | MultiDateTimetable([])):
        assert run_times(schedule, 1, last=["2027-01-01 09:00"] * 2) == [postponed]
        assert run_times(schedule, 1, last=["2027-01-08 09:00"] * 2) == ["2027-01-15 09:00"]


def test_runs_that_roll_to_one_day_each_run_once_even_if_that_day_becomes_a_holiday():
    def runs(last, **days):
        calendar = BusinessCalendar(**days)
        timetable = CronTimetable("0 6,18 * * sat", calendar=calendar, roll="following")
        return run_times(timetable, 1, last=[last] * 2)

    assert runs("2027-01-11 06:00") == ["2027-01-11 18:00"]
    assert runs("2027-01-11 06:00", holidays="2027-01-11") == ["2027-01-12 18:00"]
    assert runs("2027-01-11 18:00", holidays="2027-01-11") == ["2027-01-18 06:00"]


def test_a_run_that_was_rolled_back_does_not_run_again_once_it_is_deferred():
    deferring = Blackout.between("2027-01-08 08:00", "2027-01-08 12:00", then="defer")
    timetable = CronTimetable(
        "0 9 * * sat", calendar=BusinessCalendar(), roll="preceding", blackouts=deferring
    )
    assert run_times(timetable, 1, last=["2027-01-08 09:00"] * 2) == ["2027-01-15 09:00"]


def test_one_sides_run_does_not_stand_in_for_the_others_deferred_one():
    deferred = MultiDateTimetable("2027-01-08 09:00", blackouts=Blackout("08:00-12:00", then="defer"))
    assert run_times(deferred | MultiDateTimetable("2027-01-08 09:00")) == [
        "2027-01-08 09:00",
        "2027-01-08 12:00",
    ]


def deferring_until(end, *times):
    blackout = Blackout.between("2027-01-08 12:00", f"2027-01-08 {end}", then="defer")
    return parsed(MultiDateTimetable([f"2027-01-08 {at}" for at in times], blackouts=blackout)).schedule


RAN, NOW = instant("2027-01-08 13:00"), instant("2027-01-08 13:05")
RUNS = [PastRun("id", RAN, Span(RAN, RAN), True, "success")]


def made_up(seen, schedule):
    seen.note(RUNS, [schedule], NOW - HOUR)
    return [f"{to_datetime(run.due):%H:%M}" for run in seen.history(schedule, Bounds()).passed_over(NOW)]


@pytest.mark.parametrize("ends", ["12:01", "12:35", "12:50"], ids=["removed", "halved", "shortened"])
def test_the_watcher_remembers_what_a_deferred_run_was_for(ends):
    seen = SeenRuns()
    seen.note(RUNS, [deferring_until("13:00", "12:30", "12:40")], RAN - HOUR)
    assert made_up(seen, deferring_until(ends, "12:30", "12:40", "12:55")) == ["12:55"]


@pytest.mark.parametrize(("seconds_after", "late"), [(1, []), (-1, []), (-30, ["12:30"])])
def test_also_if_it_sees_the_edit_before_the_run(seconds_after, late):
    seen = SeenRuns()
    seen.replaced(deferring_until("13:00", "12:30", "13:00"), RAN + seconds_after * SECOND)
    assert made_up(seen, deferring_until("12:01", "12:30", "13:00")) == late
