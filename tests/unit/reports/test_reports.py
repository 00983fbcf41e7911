"""`preview`, `why`, `status`, `run-missed` and `check`, on real tables and a clock that stands still."""

import json
import re
from pathlib import Path

import pytest
from airflow.providers.common.compat.sdk import BaseOperator
from sqlalchemy.exc import OperationalError

from airflow_provider_timetables import (
    Blackout,
    BusinessCalendar,
    BusinessDayTimetable,
    CronTimetable,
    EventsFromTableTimetable,
    MultiDateTimetable,
    MultiTimeTimetable,
)
from airflow_provider_timetables.compat import metadata
from airflow_provider_timetables.core.reasons import Reason
from airflow_provider_timetables.errors import TimetablesError
from airflow_provider_timetables.policy import dag_policy
from airflow_provider_timetables.reports import findings as wordings
from tests.support import dag_source
from tests.support.commands import command
from tests.support.paper_airflow import PaperAirflow, clock_at
from tests.support.planning import make_dag, utc

NOW = "2027-04-05 12:00"  # A Monday.


@pytest.fixture
def airflow(tmp_path, monkeypatch):
    with clock_at(NOW) as clock:
        paper = PaperAirflow(tmp_path, monkeypatch, clock)
        paper.beat()
        yield paper


@pytest.fixture
def tables(sqlite):
    return sqlite.init()


def events(**options):
    return EventsFromTableTimetable("schedules", **options)


def refused(timetable, *arguments, **options):
    """Stores the import error as Airflow does for a cluster policy: without a traceback."""

    def harm(airflow, _):
        dag = make_dag(timetable(*arguments, **options))
        BaseOperator(task_id="load", dag=dag, depends_on_past=True)
        with pytest.raises(TimetablesError) as raised:
            dag_policy(dag)
        airflow.add_import_error("a.py", f"AirflowClusterPolicyError: {raised.value}")

    return harm


def rows(*arguments):
    return command(*arguments, "-o", "json").rows


def why(when, dag_id="erp"):
    [row] = rows("why", dag_id, when)
    return row


def times(found, name="utc"):
    return [row[name] and row[name][5:16].replace("T", " ") for row in found]


@pytest.mark.parametrize(
    ("at", "options", "state", "words"),
    [
        ("2027-04-06 08:00", {}, "planned", None),
        ("2027-04-05 11:00", {}, "planned", "waiting for the scheduler"),
        ("2027-04-05 10:59", {}, "missed", "within 1 h of its time"),
        ("2027-04-01 08:00", {"catchup": True}, "planned", "waiting for the scheduler"),
        ("2027-04-06 08:00", {"start": "2027-05-01"}, "excluded", "start_date, 2027-05-01 00:00"),
        ("2027-04-06 08:00", {"end": "2027-04-06"}, "excluded", "end_date, 2027-04-06 00:00"),
    ],
)
def test_why_names_lateness_and_the_dags_dates(airflow, at, options, state, words):
    airflow.deploy("erp", MultiDateTimetable([at]), **options)
    row = why(at)
    assert row["state"] == state
    assert words in row["reason"] if words else row["reason"] is None


def test_why_tells_which_late_moments_are_made_up(airflow, tables):
    late = ["2027-04-05 11:10", "2027-04-05 11:20"]
    for at in late:
        tables.add_event("watched", at)
    airflow.deploy("latest", MultiDateTimetable(late, missed="latest"))
    airflow.deploy("listed", MultiDateTimetable(late))
    airflow.deploy("watched", events())
    airflow.add_run("listed", late[1])
    airflow.add_run("watched", late[1])

    assert [why(at, "latest")["state"] for at in late] == ["missed", "planned"]
    for dag_id in ("listed", "watched"):
        assert [why(at, dag_id)["state"] for at in late] == ["planned", "success"]
        assert times(rows("preview", dag_id)) == ["04-05 11:10"]
    airflow.turn()
    assert [why(at, "latest")["state"] for at in late] == ["missed", "queued"]
    assert [why(late[0], dag_id)["state"] for dag_id in ("listed", "watched")] == ["queued", "queued"]


def test_why_names_the_run_that_covers_a_row(airflow):
    dates = ["2027-04-01 08:00", "2027-04-02 08:00", "2027-04-03 08:00"]
    airflow.deploy("erp", MultiDateTimetable(dates, interval="since_previous"))
    airflow.add_run("erp", dates[2], start=dates[0])
    assert (why(dates[1])["state"], why(dates[1])["run_id"]) == ("covered", f"run {dates[2]}")


def test_why_names_the_row_the_holiday_the_blackout_and_the_pause(airflow, db):
    calendar, blackouts = BusinessCalendar.from_table("schedules"), [Blackout.from_table("schedules")]
    airflow.deploy("erp", events(calendar=calendar, roll="following", blackouts=blackouts), "Europe/Paris")
    # After the parse, so that only a fresh reading finds them.
    db.add_event("erp", "2027-04-06 06:07", label="Wave 1")
    db.add_event("erp", "2027-04-08 06:07")
    db.add_event("erp", "2027-04-09 06:07", enabled=False, label="Wave 3")
    db.insert("timetable_holidays", day="2027-04-06", label="Founders' Day")
    ends = {"starts_at": db.moment("2027-04-08 00:00"), "ends_at": db.moment("2027-04-08 10:00")}
    db.insert("timetable_blackouts", **ends, label="Upgrade")

    rolled = why("2027-04-06 08:07")
    assert (rolled["state"], rolled["label"]) == ("planned", "Wave 1")
    assert rolled["due_at"] == "2027-04-07T08:07:00+02:00"
    assert "Founders' Day" in rolled["reason"]
    assert why("2027-04-07") == rolled
    assert why("2027-04-08")["state"] == "excluded"
    assert "Upgrade" in why("2027-04-08")["reason"]
    assert (why("2027-04-09")["state"], why("2027-04-09")["label"]) == ("disabled", "Wave 3")
    airflow.change("erp", paused=True)
    assert why("tomorrow")["state"] == "paused"


def test_why_not_gives_the_day_off_and_the_neighbours(airflow):
    airflow.deploy("erp", MultiTimeTimetable("06:15", calendar=BusinessCalendar("FR")))
    result = command("why", "erp", "2027-07-14", "09:00")
    assert "Nothing is scheduled then" in result.out
    assert "2027-07-14 is a day off" in result.out
    assert "The occurrence after is 2027-07-15 06:15" in result.out
    assert why("2027-07-14 09:00")["state"] is None


def test_a_table_that_is_down_leaves_the_last_parse_to_answer_and_starts_nothing(airflow, tables):
    tables.add_event("erp", "2027-04-04 08:00")
    airflow.deploy("erp", events())
    tables.path.unlink()

    result = command("why", "erp", "yesterday", "-o", "json")
    assert result.rows[0]["state"] == "missed"
    assert "rows that Airflow last read" in result.err
    assert command("run-missed", "erp", "--yes").code == 1
    assert airflow.runs("erp") == []


def test_status_lists_every_kind_of_row_as_plain_text(airflow, tables):
    tables.add_event("erp", "2027-04-01 08:00", label="[red]\x1b[2J")
    tables.add_event("erp", "2027-04-02 08:00")
    tables.add_event("erp", "2031-01-01 08:00", enabled=False)
    tables.insert("timetable_events", dag_id="erp", run_at="03/04/2027")
    airflow.deploy("erp", events())
    airflow.add_run("erp", "2027-04-01 08:00", "failed")

    assert [row["state"] for row in rows("status", "erp")] == ["failed", "missed", "disabled", "invalid"]
    assert times(rows("status", "erp", "--since", "2027-04-02", "--until", "2027-04-02")) == [
        "04-02 08:00",
        None,
    ]
    assert "[red]\\x1b[2J" in command("status", "erp").out
    [summary] = rows("status")
    assert [summary[name] for name in ("dag_id", "success", "failed", "missed", "invalid")] == [
        "erp",
        0,
        1,
        1,
        1,
    ]


def test_why_says_that_a_holiday_has_moved_an_nth_business_day(airflow, tables):
    tables.insert("timetable_holidays", day="2027-05-04", label="Inventory")
    airflow.deploy("erp", BusinessDayTimetable("06:00", BusinessCalendar.from_table("schedules"), nth=3))
    moved = "The 3rd business day of the month moves from 2027-05-05 to 2027-05-06, because 2027-05-04 is "
    for day in ("2027-05-05", "2027-05-06"):
        assert moved in command("why", "erp", day).out
    assert "Inventory" in why("2027-05-05")["reason"]
    assert "moves" not in command("why", "erp", "2027-05-07").out


def test_status_of_an_endless_schedule_stays_around_the_present(airflow):
    airflow.deploy("erp", CronTimetable("* * * * *"))
    found = times(rows("status", "erp"))
    assert (found[0], found[-1]) == ("04-05 11:40", "04-05 12:20")
    result = command("status", "erp", "--since", "2020-01-01", "--limit", 3, "-o", "json")
    assert len(result.rows) == 3
    assert "Raise --limit" in result.err


def test_run_missed_asks_first_and_starts_each_run_once(airflow):
    dates = [
        "2027-03-01 08:00",
        "2027-04-02 08:00",
        "2027-04-03 08:00",
        "2027-04-04 08:00",
        "2027-04-05 11:30",
    ]
    airflow.deploy("erp", MultiDateTimetable(dates))
    airflow.add_run("erp", dates[2])

    assert command("run-missed", "erp").code == 3
    assert times(rows("run-missed", "erp", "--dry-run")) == ["04-02 08:00", "04-04 08:00"]
    assert len(airflow.runs("erp")) == 1
    assert times(rows("run-missed", "erp", "--yes")) == ["04-02 08:00", "04-04 08:00"]
    assert rows("run-missed", "erp", "--yes") == []
    assert times(rows("run-missed", "erp", "--yes", "--since", "2027-01-01")) == ["03-01 08:00"]
    assert times(rows("preview", "erp")) == ["04-05 11:30"]


def test_run_missed_does_not_cost_an_earlier_run_that_is_still_to_come(airflow):
    patient = MultiDateTimetable(["2027-04-05 08:00"], grace=86400)
    airflow.deploy("erp", patient | MultiDateTimetable(["2027-04-05 07:00", "2027-04-05 09:00"]))
    assert times(rows("run-missed", "erp", "--yes")) == ["04-05 07:00", "04-05 09:00"]
    airflow.turn()
    assert [at[11:] for at, _ in airflow.runs("erp")] == ["07:00", "08:00", "09:00"]


def test_preview_lists_runs_and_draws_their_month(airflow):
    calendar = BusinessCalendar(holidays=["2027-04-07"])
    airflow.deploy(
        "erp", MultiTimeTimetable("06:15", calendar=calendar, interval="since_previous"), "Asia/Tokyo"
    )
    first, second = rows("preview", "erp", "-n", 2)
    assert (first["local"], first["utc"]) == ("2027-04-06T06:15:00+09:00", "2027-04-05T21:15:00+00:00")
    assert times([second], "interval_start") + times([second], "interval_end") == [
        "04-06 06:15",
        "04-08 06:15",
    ]
    assert "5* 6* 7- 8* 9* 10- 11-" in " ".join(command("preview", "erp").out.split())


def test_preview_of_a_file_shows_what_it_adds_moves_and_removes(airflow, tmp_path):
    airflow.deploy("erp", MultiDateTimetable(["2027-04-06 08:00", "2027-04-07 08:00", "2027-04-10 08:00"]))
    schedule = "timetables.MultiDateTimetable(['2027-04-06 08:00', '2027-04-07 09:30', '2027-04-12 08:00'])"
    file = tmp_path / "erp.py"
    file.write_text(
        dag_source.dag_file("print('noise')", dag_source.dag("erp", schedule, dag_source.NO_WORK))
    )

    found = rows("preview", "erp", "--file", file)
    assert list(zip([row["change"] for row in found], times(found), times(found, "was"), strict=True)) == [
        ("moved", "04-07 09:30", "04-07 08:00"),
        ("removed", "04-10 08:00", None),
        ("added", "04-12 08:00", None),
    ]
    assert "Choose from erp" in command("preview", "other", "--file", file).err
    file.write_text(dag_source.dag_file("timetables.MultiTimeTimetable('25:00')"))
    broken = command("preview", "erp", "--file", file)
    assert (broken.code, "25:00" in broken.err) == (1, True)


def findings(*arguments):
    result = command("check", *arguments, "-o", "json")
    return result.code, " ".join(
        f"{row['code']} {row['level']}: {row['message']}" for row in json.loads(result.out)
    )


def test_check_passes_when_all_is_well_and_warns_of_a_schedule_that_ends(airflow, db):
    db.add_event("erp", "2027-04-20 08:00")
    airflow.deploy("erp", events())
    assert findings("--days", 7, "--strict")[0] == 0
    code, text = findings()
    assert (code, "schedule_ends warning: The schedule has no run after 2027-04-20 08:00" in text) == (
        0,
        True,
    )
    assert findings("--strict")[0] == 1


@pytest.mark.parametrize(
    ("harm", "finding", "words"),
    [
        (lambda _, db: db.execute("DROP TABLE timetable_events"), "source_failed", "no such table"),
        (lambda _, db: db.point(host="/nowhere/at/all.db"), "source_failed", "cannot connect"),
        (
            lambda _, db: db.insert("timetable_events", dag_id="erp", run_at="soon"),
            "rows_unreadable",
            "1 row of table",
        ),
        (lambda airflow, _: airflow.beat("2027-04-05 11:55"), "watcher_silent", "reported for 5 min"),
        (
            lambda airflow, _: airflow.change("erp", last_parsed_time=utc("2027-04-05 13:00")),
            "source_stale",
            "The rows that Airflow has",
        ),
        (refused(EventsFromTableTimetable, "schedules", table="gone"), "import_error", "'gone'"),
        (refused(CronTimetable.from_table, "schedules", key="tenant"), "import_error", "depends_on_past"),
    ],
)
def test_check_fails_on_each_kind_of_problem(airflow, tables, harm, finding, words):
    airflow.deploy("erp", events())
    airflow.add_import_error("not_ours.py", "ZeroDivisionError")
    assert findings()[0] == 0
    harm(airflow, tables)
    code, text = findings()
    assert (code, f"{finding} problem" in text, words in text) == (1, True, True), text


def test_the_manual_lists_each_code_of_a_finding():
    table = (Path(__file__).parents[3] / "docs/reference/findings.md").read_text()
    listed = re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\| (`[^|]+)", table)))
    assert set(listed) == {one.code for one in vars(wordings).values() if isinstance(one, Reason)}


def test_programs_get_the_code_of_each_reason_and_people_do_not(airflow):
    airflow.deploy("erp", MultiTimeTimetable("06:00", calendar=BusinessCalendar(holidays=["2027-04-07"])))
    for arguments in ("why", "erp", "2027-04-07"), ("agenda", "2027-04-07"):
        assert [row["reason_code"] for row in rows(*arguments)] == ["holiday"]
        assert "code" not in command(*arguments).out.lower()
    assert rows("why", "erp", "2027-04-06 12:00")[0]["reason_code"] == "nothing_scheduled"


def test_check_fails_on_a_calendar_that_runs_out(airflow):
    airflow.deploy("erp", MultiTimeTimetable("06:00", calendar=BusinessCalendar("FR")))
    assert findings()[0] == 0
    code, text = findings("--days", 100_000)
    assert (code, "The calendar knows no day after" in text) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["why", "epr", "today"], 1, "Did you mean 'erp'?"),
        (["status", "cron"], 1, "does not use a timetable"),
        (["why", "erp", "03/04/2027"], 2, "03/04/2027"),
        (["why", "erp", "0001-01-01"], 2, "too far away"),
        (["status", "erp", "--since", "tomorrow", "--until", "today"], 2, "later than --until"),
        (["status", "--since", "today"], 2, "Give a DAG_ID"),
        (["preview", "erp", "--month", "April"], 2, "'April' is not a month"),
        (["preview", "erp", "--file", "none.py"], 2, "'none.py' is not a file"),
    ],
)
def test_a_mistake_gets_a_message_and_a_code(airflow, arguments, code, words):
    airflow.deploy("erp", MultiTimeTimetable("06:00"))
    airflow.deploy("cron", None)
    result = command(*arguments)
    assert (result.code, result.out) == (code, "")
    assert words in result.err


def test_so_does_a_metadata_database_that_is_down(monkeypatch):
    def refuse():
        raise OperationalError("SELECT", {}, Exception("password=hunter2"))

    monkeypatch.setattr(metadata, "last_parsed", refuse)
    result = command("check")
    assert (result.code, "airflow db check" in result.err, "hunter2" in result.err) == (1, True, False)
