"""`key`, `overlap`, `depends_on_past` and `spread`. It is Monday, 1 March 2027."""

from datetime import timedelta

import pytest
from airflow.models.dagrun import DagRun

from airflow_provider_timetables import CronTimetable, EventsFromTableTimetable, Upstream
from airflow_provider_timetables.compat import metadata
from airflow_provider_timetables.errors import InvalidValue
from airflow_provider_timetables.reports.dag import DagReport
from tests.support.metadata_edits import change_metadata
from tests.support.planning import parsed


def customers(demo, cron="0 * * * *", **options):
    for name in ("acme", "bolt"):
        demo.add("rules", cron=cron, conf={"customer": name, "plan": 1}, valid_from="2027-03-01 00:30")
    return demo.deploy(CronTimetable.from_table("schedules", key="customer", **options))


def end(demo, customer, state="success", among=("queued",)):
    for run_id, conf in metadata.fetch(
        DagRun.__table__.select().with_only_columns(DagRun.run_id, DagRun.conf)
    ):
        if conf["customer"] == customer:
            chosen = DagRun.__table__.update().where(DagRun.run_id == run_id, DagRun.state.in_(among))
            change_metadata(chosen.values(state=state))


def run_while_acme_hangs(demo, *hours):
    for hour in hours:
        demo.run_until(f"2027-03-01 {hour:02}:10", ending=None)
        end(demo, "bolt")


def runs_of(demo, customer):
    return [at[11:] for at, conf in demo.airflow.runs("demo") if conf["customer"] == customer]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"missed": "all"}, ["01:00", "02:00", "03:00", "04:00"]),
        ({"missed": "latest"}, ["01:00", "04:00"]),
        ({"overlap": "skip"}, ["01:00"]),
    ],
)
def test_a_slow_customer_holds_up_only_itself_and_misses_nothing(demo, options, expected):
    run_while_acme_hangs(customers(demo, grace=60, **options), 1, 2, 3, 4)
    assert (runs_of(demo, "acme"), runs_of(demo, "bolt")) == (["01:00"], ["01:00", "02:00", "03:00", "04:00"])
    demo.run_until("2027-03-01 04:30")
    assert runs_of(demo, "acme") == expected
    assert "missed" not in dict(demo.states("2027-03-01", "2027-03-01 04:30"))


def test_why_names_the_run_that_it_waits_for(demo):
    run_while_acme_hangs(customers(demo), 1, 2, 3)
    demo.airflow.turn()
    cause = "waiting for its series' run scheduled 2027-03-01 01:00, which is queued"
    assert ("planned", cause) in demo.states("2027-03-01 02:00", "2027-03-01 02:00")
    behind = f"waiting behind its series' run for 2027-03-01 02:00 UTC, and that is {cause}"
    assert ("planned", behind) in demo.states("2027-03-01 03:00", "2027-03-01 03:00")
    assert len(list(DagReport.load("demo").timeline().waiting())) == 2


def test_one_failure_blocks_one_customer_until_it_is_put_right(demo):
    customers(demo, depends_on_past=True, missed="all", grace=60).run_until("2027-03-01 01:10", ending=None)
    end(demo, "acme", "failed")
    demo.run_until("2027-03-01 03:10")
    assert (runs_of(demo, "acme"), len(runs_of(demo, "bolt"))) == (["01:00"], 3)
    end(demo, "acme", among=["failed"])
    demo.run_until("2027-03-01 03:11")
    assert runs_of(demo, "acme") == ["01:00", "02:00", "03:00"]


def test_a_series_outlasts_an_edit_of_the_rest_of_its_conf(demo):
    customers(demo, interval="since_previous", missed="all")
    run_while_acme_hangs(demo, 1, 2)
    demo.execute("""UPDATE timetable_rules SET conf = '{"customer": "acme", "plan": 2}' WHERE id = 1""")
    run_while_acme_hangs(demo, 3)
    assert runs_of(demo, "acme") == ["01:00"]
    demo.run_until("2027-03-01 03:20")
    assert [conf["plan"] for _, conf in demo.airflow.runs("demo") if conf["customer"] == "acme"] == [1, 2, 2]


def test_adding_a_key_repeats_and_loses_nothing(demo):
    demo.add("rules", cron="0 * * * *", conf={"customer": "acme", "plan": 1}, valid_from="2027-03-01 00:30")
    demo.deploy(CronTimetable.from_table("schedules", missed="all")).run_until(
        "2027-03-01 01:10", ending=None
    )
    demo.deploy(CronTimetable.from_table("schedules", missed="all", key="customer"))
    demo.run_until("2027-03-01 02:10", ending=None)
    assert runs_of(demo, "acme") == ["01:00"]
    demo.run_until("2027-03-01 03:10")
    assert runs_of(demo, "acme") == ["01:00", "02:00", "03:00"]


def test_two_jobs_of_one_customer_at_one_time_both_run_in_turn(demo):
    for job in ("orders", "stock"):
        demo.add("rules", cron="0 9 * * *", conf={"customer": "acme", "job": job})
    demo.deploy(CronTimetable.from_table("schedules", key="customer", interval="since_previous"))
    assert demo.run_until("2027-03-01 10:00", ending=None) == ["03-01 09:00 acme orders"]
    assert demo.run_until("2027-03-01 10:00")[1:] == ["03-01 10:00 acme stock"]


def test_a_row_without_the_field_is_invalid(demo):
    demo.add("events", run_at="2027-03-01 09:00")
    demo.add("events", run_at="2027-03-01 09:00", conf={"customer": 7})
    demo.deploy(EventsFromTableTimetable("schedules", key="customer"))
    assert demo.run_until("2027-03-01 10:00") == ["03-01 09:00 7"]
    assert "The conf has no 'customer'" in dict(demo.states("2027-03-01", "2027-03-02"))["invalid"]


def test_a_spread_delays_each_series_by_its_own_fixed_time_and_no_date(demo):
    started = customers(demo, "0 9 * * *", spread=timedelta(hours=3), grace=60).run_until("2027-03-03")
    delays = {line[6:] for line in started}
    assert (len(started), len(delays)) == (4, 2)
    assert all("09:00" < one < "12:00" for one in delays)
    assert {end[6:] for _, _, end in demo.dates()} == {"09:00"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"key": "customer"}, "reads no rows"),
        ({"overlap": "queue"}, "Choose from 'allow', 'wait', 'skip'"),
        ({"depends_on_past": "yes"}, "neither True nor False"),
        ({"after": "ledger"}, r"Write Upstream\('ledger'\)"),
        ({"after": Upstream("demo")}, "give depends_on_past=True"),
        ({"spread": timedelta(days=30)}, "from a second to 7 days"),
        ({"finish_by": "soon", "on_missed": "page"}, "such as '08:00'"),
        ({"finish_by": "08:00"}, "Give on_missed= too"),
    ],
)
def test_a_bad_value_is_refused_with_its_remedy(options, words):
    with pytest.raises(InvalidValue, match=words):
        parsed(CronTimetable("@daily", **options), dag_id="demo")
