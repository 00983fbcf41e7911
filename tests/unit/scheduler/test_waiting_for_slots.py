"""Who gets a free slot, and what counts as waiting for one."""

from collections import Counter

from airflow_provider_timetables import CronTimetable
from airflow_provider_timetables.core.outcomes.overdue import late
from airflow_provider_timetables.core.outcomes.timeline import Timeline
from airflow_provider_timetables.core.time.instants import EARLIEST, MINUTE, Span
from airflow_provider_timetables.reports.dag import DagReport


def tenants(demo, count, cron, slots):
    values = ", ".join(f"""('demo', '{cron}', '{{"n": {n}}}')""" for n in range(count))
    demo.db.execute(f"INSERT INTO timetable_rules (dag_id, cron, conf) VALUES {values}")
    demo.deploy(CronTimetable.from_table("schedules")).airflow.change("demo", max_active_runs=slots)


def test_tenants_that_never_all_fit_take_turns(demo):
    tenants(demo, 6, "30 * * * *", slots=5)
    for hour in range(1, 7):
        demo.run_until(f"2027-03-01 0{hour}:31", ending=None)
        demo.airflow.end_runs()
    # Whoever is left over in one hour is first in the next.
    assert Counter(conf["n"] for _, conf in demo.airflow.runs("demo")) == {0: 6, 1: 6, 2: 6, 3: 6, 4: 3, 5: 3}


def test_a_tenant_without_a_slot_is_late_and_not_covered(demo):
    tenants(demo, 2, "30 * * * *", slots=1)
    demo.run_until("2027-03-01 03:00", ending=None)
    assert Counter(state for state, _ in demo.states("2027-03-01", "2027-03-01 03:00")) == {
        "queued": 1,
        "planned": 5,
    }
    timeline = DagReport.load("demo").timeline()
    assert len({one.at for one, _ in late(timeline, MINUTE, (), Span(EARLIEST, timeline.now))}) == 3
    assert demo.run_until("2027-03-01 03:10")[1:] == ["03-01 03:00 1", "03-01 03:00 0"]
    assert Counter(state for state, _ in demo.states("2027-03-01", "2027-03-01 03:00")) == {
        "success": 3,
        "covered": 3,
    }


def test_time_spent_down_is_lateness_even_for_a_dag_that_was_waiting(demo):
    demo.deploy(CronTimetable("30 * * * *", missed="all")).airflow.change("demo", max_active_runs=1)
    demo.run_until("2027-03-01 02:00", ending=None)
    demo.airflow.clock.move_to("2027-03-03 02:00")
    demo.run_until("2027-03-03 02:10")
    assert [at for at, _ in demo.airflow.runs("demo")] == ["2027-03-01 00:30", "2027-03-03 01:30"]


def test_so_is_a_pause(demo):
    demo.deploy(CronTimetable("30 0,1 * * *", missed="all")).airflow.change("demo", max_active_runs=1)
    demo.run_until("2027-03-01 02:00", ending=None)
    demo.airflow.change("demo", paused=True)
    demo.run_until("2027-03-01 04:00", ending=None)
    demo.airflow.change("demo", paused=False)
    assert demo.run_until("2027-03-01 05:00") == ["03-01 00:30"]


def test_a_reload_does_not_end_a_wait(demo):
    tenants(demo, 2, "30 0 * * *", slots=1)
    demo.run_until("2027-03-01 03:00", ending=None)
    demo.execute("UPDATE timetable_rules SET enabled = false")
    demo.run_until("2027-03-01 03:00:08", ending=None)
    demo.execute("UPDATE timetable_rules SET enabled = true")
    assert demo.run_until("2027-03-01 04:00") == ["03-01 00:30 0", "03-01 03:00:08 1"]


def test_a_turn_looks_at_no_more_when_more_runs_wait(paper_schedule, sqlite, monkeypatch):
    demo, looked_at, finding = paper_schedule(sqlite.init()), [], Timeline._verdict
    tenants(demo, 2000, "30 0 * * *", slots=16)
    demo.run_until("2027-03-01 00:31", ending=None)
    monkeypatch.setattr(Timeline, "_verdict", lambda *given: looked_at.append(given[1]) or finding(*given))
    demo.airflow.end_runs()
    demo.airflow.turn()
    assert len(demo.airflow.runs("demo")) == 32
    assert len(looked_at) <= 2 * 16
