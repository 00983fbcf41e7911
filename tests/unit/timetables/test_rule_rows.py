"""Recurring rules as rows."""

import random
from zoneinfo import available_timezones

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_timetables import Blackout, BusinessCalendar, CronTimetable, MultiTimeTimetable
from airflow_provider_timetables.clock import now
from airflow_provider_timetables.core.time.instants import MINUTE, to_datetime
from airflow_provider_timetables.errors import InvalidValue
from airflow_provider_timetables.timetables.rule_table import RuleTable
from tests.support.planning import parsed, run_times, stored


def rules(**options):
    return CronTimetable.from_table("schedules", **options)


def test_a_row_runs_with_its_zone_calendar_roll_and_conf(paper_schedule, db):
    demo = paper_schedule(db).deploy(rules())
    row = {"timezone": "Europe/London", "calendar": "GB-ENG", "roll": "preceding", "label": "Acme"}
    demo.add("rules", cron="0 9 29 * *", conf={"customer": "acme"}, **row)
    # The 29th is Easter Monday, and the 26th Good Friday.
    assert demo.run_until("2027-04-30") == ["03-25 09:00 acme", "04-29 08:00 acme"]
    assert next(iter(demo.airflow.notes.values())).startswith("Acme\n\nFor ")


ROWS = st.fixed_dictionaries(
    {
        "cron": st.sampled_from(
            ["30 2 * * *", "0 9 L * *", "15 */6 * * sat,sun", "30 * 28 3 *", "0 22 * * tue#2"]
        )
    },
    optional={
        "timezone": st.sampled_from(["Europe/Paris", "America/Santiago", "UTC"]),
        "calendar": st.just("DE"),
        "roll": st.sampled_from(["skip", "following", "preceding", "nearest"]),
        "shift": st.integers(-3, 3),
        "every": st.sampled_from(["2 weeks", "3 days", "2 months"]),
        "valid_from": st.just("2027-03-09"),
        "valid_until": st.just("2027-06-30"),
    },
)


def test_a_rule_in_a_row_is_the_same_rule_in_python(sqlite, monkeypatch):
    monkeypatch.setenv("AIRFLOW__TIMETABLES__CACHE_TTL", "0")
    sqlite.init()

    @settings(max_examples=60)
    @given(ROWS)
    def check(row):
        sqlite.execute("DELETE FROM timetable_rules")
        sqlite.insert("timetable_rules", dag_id="demo", **row)
        try:
            written = CronTimetable(
                **row | {"calendar": BusinessCalendar("DE") if "calendar" in row else None}
            )
        except InvalidValue:
            assert "1 unreadable row" in parsed(rules()).description
        else:
            assert run_times(rules(), 12, start="2027-03-01") == run_times(written, 12, start="2027-03-01")

    check()


def test_many_rules_give_the_runs_of_each(sqlite):
    sqlite.init()
    rng, expected = random.Random(1), set()
    zones = rng.sample(sorted(zone for zone in available_timezones() if zone.startswith(("Eu", "Am"))), 4)
    for _ in range(60):
        hour, day = rng.choice(["*", "2", "1-3", "23"]), rng.choice(["* * sun", "14,28 * *", "L * *"])
        row = {"cron": f"{rng.randrange(60)} {hour} {day}", "timezone": rng.choice(zones)}
        row |= rng.choice([{}, {}, {"valid_from": "2027-03-20"}])
        sqlite.insert("timetable_rules", dag_id="demo", **row)
        expected.update(run_times(CronTimetable(**row), 999, start="2027-03-13", end="2027-04-02"))
    assert run_times(rules(), 9999, start="2027-03-13", end="2027-04-02") == sorted(expected)


def test_the_timetables_options_are_the_rows_defaults(demo):
    own = BusinessCalendar(holidays="2027-03-05", until="forever")
    freeze = Blackout.between("2027-03-08 00:00", "2027-03-08 12:00", then="defer")
    demo.deploy(rules(timezone="Asia/Tokyo", roll="preceding", calendars={"Plant": own}, blackouts=freeze))
    demo.add("rules", cron="0 10 6 * *", conf={"as": "written"})
    demo.add("rules", cron="0 10 6 * *", calendar="plant", conf={"as": "default"})
    demo.add("rules", cron="0 10 6 * *", calendar="PLANT", roll="following", conf={"as": "own"})
    assert demo.run_until("2027-03-20") == ["03-04 01:00 default", "03-06 01:00 written", "03-08 03:00 own"]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"cron": "61 * * * *"}, "61"),
        ({"timezone": "Europe/Pariss"}, "Europe/Pariss"),
        ({"calendar": "payrol"}, "'payroll'"),
        ({"calendar": "GB"}, "ENG"),
        ({"roll": "following"}, "Give the row a calendar"),
        ({"roll": "sideways", "calendar": "US"}, "sideways"),
        ({"shift": "two"}, "two"),
        ({"every": "2 weeks"}, "valid_from"),
    ],
)
def test_a_bad_row_is_invalid_and_the_others_go_on(demo, row, words):
    demo.deploy(timetable := rules(calendars={"payroll": BusinessCalendar()}))
    demo.add("rules", **{"cron": "0 8 * * *", **row})
    demo.add("rules", cron="0 9 * * *")
    assert demo.run_until("2027-03-02") == ["03-01 09:00"]
    [table] = timetable.definition.sources.values()
    with pytest.raises(InvalidValue, match=words):
        table.rule_of({"cron": "0 8 * * *", **row})


def test_a_users_own_table_and_query(paper_schedule, empty_db):
    empty_db.execute("CREATE TABLE tenant (name varchar(20), schedule varchar(40), timezone varchar(40))")
    empty_db.insert("tenant", name="acme", schedule="0 9 * * *", timezone="Asia/Tokyo")
    empty_db.insert("tenant", name="zeta", schedule="0 7 * * *", timezone=None)
    own = CronTimetable.from_table("schedules", "tenant", column="schedule")
    query = rules(sql="SELECT schedule AS cron, timezone FROM tenant WHERE name = 'acme'")
    assert run_times(own, 2, start="2027-03-01") == ["2027-03-01 00:00", "2027-03-01 07:00"]
    assert run_times(query, 2, start="2027-03-01") == ["2027-03-01 00:00", "2027-03-02 00:00"]


@pytest.mark.parametrize(
    ("table", "timetable", "column", "values"),
    [
        ("rules", rules, "cron", ["0 10 * * *", "10 10 * * *"]),
        ("times", lambda: MultiTimeTimetable.from_table("schedules"), "run_time", ["10:00", "10:10"]),
    ],
)
class TestEdits:
    def test_a_row_runs_once_a_day_however_its_time_is_edited(self, demo, table, timetable, column, values):
        demo.deploy(timetable()).add(table, **{column: values[0]})
        demo.run_until("2027-03-01 10:05")
        demo.execute(f"UPDATE timetable_{table} SET {column} = %s", values[1])
        assert demo.run_until("2027-03-03") == ["03-01 10:00", "03-02 10:10"]

    def test_a_new_row_counts_from_then_on(self, demo, table, timetable, column, values):
        demo.deploy(timetable()).add(table, **{column: values[0]}, conf={"for": "old"})
        demo.run_until("2027-03-01 10:20")
        demo.add(table, **{column: values[0]}, conf={"for": "new"})
        assert demo.run_until("2027-03-03") == ["03-01 10:00 old", "03-02 10:00 old", "03-02 10:00 new"]

    @pytest.mark.parametrize("emptied", ["09:59:55", "10:00:01"])
    def test_a_reload_neither_loses_nor_repeats(self, demo, table, timetable, column, values, emptied):
        demo.deploy(timetable()).add(table, **{column: values[0]})
        demo.run_until(f"2027-03-01 {emptied}")
        demo.execute(f"DELETE FROM timetable_{table}")
        demo.run_until("2027-03-01 10:00:05")
        demo.add(table, id=77, **{column: values[0]})
        assert len(demo.run_until("2027-03-01 12:00")) == 1


def test_no_tenant_loses_its_run_when_hundreds_wait_for_room(demo):
    values = ", ".join(f"""('demo', '0 9 * * *', '{{"n": {n}}}')""" for n in range(500))
    demo.deploy(rules()).execute(f"INSERT INTO timetable_rules (dag_id, cron, conf) VALUES {values}")
    demo.airflow.run_until("2027-03-01 09:00", ending=None)
    # Ten minutes for each sixteen runs, so the last ones wait for five times their grace.
    while demo.airflow.end_runs():
        demo.airflow.run_until(to_datetime(now() + 10 * MINUTE), ending=None)
    assert [conf["n"] for _, conf in demo.airflow.runs("demo")] == list(range(500))


def test_tenants_have_intervals_of_their_own_and_do_not_overtake_each_other(demo):
    demo.deploy(rules(interval="since_previous"))
    demo.add("rules", cron="0 9 * * *", conf={"for": "a"})
    demo.add("rules", cron="10 9 * * *", conf={"for": "b"})
    demo.run_until("2027-03-01 08:00")
    demo.airflow.clock.move_to("2027-03-01 09:20")
    assert demo.run_until("2027-03-01 10:00") == ["03-01 09:20 a", "03-01 09:20 b"]
    assert [dates[1:] for dates in demo.dates()] == [
        ("02-28 09:00", "03-01 09:00"),
        ("02-28 09:10", "03-01 09:10"),
    ]


def test_too_many_rules_are_refused(db, monkeypatch):
    monkeypatch.setattr(RuleTable, "most_rows", 2)
    monkeypatch.setattr(RuleTable, "most_shared_rows", 1)
    for dag_id in ("demo", "demo", "demo", "other"):
        db.insert("timetable_rules", dag_id=dag_id, cron="0 9 * * *")
    with pytest.raises(Exception, match="more than 2 rows"):
        stored(rules())
    assert run_times(rules(), 1, dag_id="other") == ["2020-01-01 09:00"]
