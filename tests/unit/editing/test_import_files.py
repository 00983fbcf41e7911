"""CSV and iCalendar files as programs and people write them."""

import sys

import pytest

from airflow_provider_timetables.cli import terminal
from airflow_provider_timetables.core.time.stamps import parse_stamp
from airflow_provider_timetables.editing import inputs
from airflow_provider_timetables.editing.files import any_format as files
from airflow_provider_timetables.errors import InvalidValue
from tests.support.commands import command


@pytest.fixture
def load(sqlite, tmp_path):
    sqlite.init()

    def run(content, *options):
        (tmp_path / "plan").write_bytes(content if isinstance(content, bytes) else content.encode())
        return command("import", tmp_path / "plan", "--conn-id", "schedules", "-o", "json", *options)

    return run


def moments(result):
    return [row["utc"][:16].replace("T", " ") for row in result.rows]


def calendar(*events):
    body = "".join(f"BEGIN:VEVENT {event} END:VEVENT " for event in events)
    return f"BEGIN:VCALENDAR VERSION:2.0 {body}END:VCALENDAR ".replace(" ", "\r\n").replace("~", " ")


DEMO = ("--dag-id", "demo", "--timezone", "Europe/Paris")
PARIS = "DTSTART;TZID=Europe/Paris:20270322T090000"


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("dag_id,run_at,label\ndemo,2027-04-05 08:07,Zürich\n", ()),
        (
            "\ufeffsep=;\r\nPlan; 2027\r\n;;\r\n;DAG ID; Run At ;Label\r\n"
            ";demo ;5 Apr 2027 8:07 am;Zürich;\r\n;;",
            (),
        ),
        ("Date,\rDay\tDate\tTime\tSubject\rMon\t2027-04-05\t08:07\tZürich\r# checked\r", ()),
        ("when|name|time zone\n2027-04-05 15:07|Zürich|asia/tokyo\nwhen|name|time zone\n", ()),
        ("date,label\n05/04/2027 08:07,Zürich\n05.04.2027 08:07,Zürich", ("--date-order", "dmy")),
        ("date,label\n4/5/27 8:07,Zürich\n", ("--date-order", "mdy")),
        ("date,label\n2027-04-05,Zürich\n".encode("utf-16"), ("--at", "08:07", "--encoding", "utf-16")),
    ],
)
def test_the_same_row_however_it_was_saved(load, content, options):
    result = load(content, *DEMO, *options)
    assert moments(result) == ["2027-04-05 06:07"]
    assert result.rows[0]["label"] == "Zürich"


def test_every_problem_is_named_by_its_line_and_nothing_is_stored(load, sqlite):
    lines = [
        ("dag_id,run_at,enabled,conf,label", None),
        ('demo,2027-01-01 08:00,yes,,"two\nlines"', None),
        ("demo,03/04/2027 08:00,yes", "--date-order"),
        ("demo,4/5/27 08:00,yes", "--date-order"),
        ("demo,2027-02-30 08:00,yes", "'2027-02-30 08:00' is not a real date"),
        ("demo,46482.5,yes", "Format the column as a date"),
        ("demo,,yes", "date is missing"),
        (",2027-01-02 08:00,yes", "--dag-id"),
        ("my dag,2027-01-02 08:00,yes", "'my dag' is not a DAG's id"),
        ("demo,2027-01-02 08:00,", "'enabled' is empty"),
        ("demo,2027-01-02 08:00,yes,{hunter2}", "not JSON"),
        ("demo,2027-01-02 08:00,yes,NaN", "not JSON"),
        ("demo,2027-01-02 08:00,yes,,a,b", "6 cells"),
        ('demo,2027-01-02 08:00,yes,,"open\ndemo,2027-01-03 08:00,yes', "quotation marks"),
    ]
    result = load("\n".join(line for line, _ in lines), "--timezone", "UTC")
    *problems, total = result.err.splitlines()
    for number, (problem, (_, cause)) in enumerate(zip(problems, lines[2:], strict=True), 4):
        assert f"plan, line {number}: " in problem
        assert cause in problem
    assert (result.code, total) == (1, "Nothing was changed: 12 problems.")
    assert "hunter2" not in result.err
    assert sqlite.execute("SELECT * FROM timetable_events") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "Put a header"),
        ("demo,2027-01-01 08:00\n", "Put a header"),
        ("run_at,date\n", "'run_at' and 'date' would give the same"),
        ("dag_id,run_at\nother,2027-01-01 08:00", "'other', and the command names 'demo'"),
        ("date,label\n2027-01-01 08:00,Zürich".encode("cp1252"), "--encoding cp1252"),
        (calendar(PARIS)[:-15], "cut short"),
        (calendar(PARIS, "SUMMARY:x"), "line 6: The event has 0 DTSTART"),
        (calendar("DTSTART:20270230"), "line 3: DTSTART"),
        (calendar("DTSTART;TZID=Nowhere:20270322T090000"), "line 3: The time zone 'Nowhere'"),
        (calendar("DTSTART;VALUE=DATE:20270322"), "--at"),
        (calendar(f"{PARIS} RRULE:FREQ=DAILY"), "never ends. Pass --until"),
        (calendar(f"{PARIS} RRULE:FREQ=DAILY;INTERVAL=0;COUNT=2"), "below 1"),
        (calendar("DTSTART;TZID=Asia/Tokyo:00010101T000000"), "outside the years"),
        (calendar("DTSTART;VALUE=TEXT:soon"), "line 3: DTSTART"),
        (calendar(f"{PARIS} RRULE:FREQ=DAILY;UNTIL=090000"), "not a date"),
        (calendar(f"{PARIS} RRULE:COUNT=2"), "cannot be followed"),
        (calendar(f"{PARIS} RRULE:FREQ=MONTHLY;BYMONTH=2;BYMONTHDAY=30;COUNT=2"), "does not end within"),
        (calendar(f"{PARIS} RECURRENCE-ID;RANGE=THISANDFUTURE:20270322T080000Z"), "RANGE"),
    ],
)
def test_files_that_are_refused(load, content, message):
    result = load(content, *DEMO)
    assert result.code == 1
    assert message in result.err


def test_limits(load, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_ROWS", 5)
    assert "more than 5 rows" in load("date\n" + "2027-01-01 08:00\n" * 6, *DEMO).err
    assert "more than 5 rows" in load(calendar(f"{PARIS} RRULE:FREQ=MINUTELY;COUNT=999999999"), *DEMO).err
    monkeypatch.setattr(files, "MOST_BYTES", 10)
    assert "is larger than" in load("date\n2027-01-01 08:00\n", *DEMO).err


def test_progress_and_unused_columns_go_to_standard_error(load, monkeypatch):
    monkeypatch.setattr(terminal, "_PROGRESS_FROM_ITEMS", 2)
    result = load("date,Enabeld\n2027-01-01 08:00,no\n2027-01-02 08:00,no\n", *DEMO)
    assert len(result.rows) == 2
    for note in ("not imported: Enabeld.", "Reading: 1 of 2", "Writing: 1 of 2"):
        assert note in result.err


@pytest.mark.parametrize(
    ("events", "options", "expected"),
    [
        (["DTSTART:20270322T090000Z", "DTSTART:20270323T090000"], (), ["03-22 09:00", "03-23 08:00"]),
        (["DTSTART;TZID=Tokyo~Standard~Time:20270322T090000"], (), ["03-22 00:00"]),
        (["DTSTART;VALUE=DATE:20270322 DTEND;VALUE=DATE:20270325"], ("--at", "06:00"), ["03-22 05:00"]),
        ([f"{PARIS} STATUS:CANCELLED"], (), []),
        ([f"{PARIS} RRULE:FREQ=WEEKLY;UNTIL=20270329T070000Z"], (), ["03-22 08:00", "03-29 07:00"]),
        ([f"{PARIS} RRULE:FREQ=DAILY;UNTIL=20270323"], (), ["03-22 08:00", "03-23 08:00"]),
        ([f"{PARIS} RRULE:FREQ=DAILY"], ("--until", "2027-03-23"), ["03-22 08:00", "03-23 08:00"]),
        ([f"{PARIS} RRULE:FREQ=MONTHLY;BYDAY=-1FR;COUNT=2"], (), ["03-22 08:00", "03-26 08:00"]),
        (
            [
                f"UID:a {PARIS} RRULE:FREQ=DAILY;COUNT=4 EXDATE:20270323T080000Z RDATE:20270401T120000Z",
                "UID:a RECURRENCE-ID;TZID=Europe/Paris:20270324T090000 DTSTART:20270324T150000Z",
                "UID:a RECURRENCE-ID:20270325T080000Z DTSTART:20270325T080000Z STATUS:CANCELLED",
            ],
            (),
            ["03-22 08:00", "03-24 15:00", "04-01 12:00"],
        ),
    ],
)
def test_icalendar_events(load, events, options, expected):
    assert moments(load(calendar(*events), *DEMO, *options)) == [f"2027-{moment}" for moment in expected]


def test_a_zone_that_the_file_defines(load):
    zone = "BEGIN:VTIMEZONE TZID:Plant BEGIN:STANDARD DTSTART:16010101T000000 TZOFFSETFROM:+0530 "
    zone += "TZOFFSETTO:+0530 END:STANDARD END:VTIMEZONE X-WR-TIMEZONE:Asia/Tokyo"
    text = calendar("DTSTART;TZID=Plant:20270322T090000", "DTSTART:20270323T090000")
    text = text.replace("VERSION:2.0", zone.replace(" ", "\r\n"))
    assert moments(load(text, "--dag-id", "demo")) == ["2027-03-22 03:30", "2027-03-23 00:00"]


def test_icalendar_holidays(load):
    text = calendar(
        r"DTSTART;VALUE=DATE:20271224 DTEND;VALUE=DATE:20271226 RRULE:FREQ=YEARLY;COUNT=2 SUMMARY:a\,b",
        "DTSTART;VALUE=DATE:20270101",
        "DTSTART;VALUE=DATE:20270201 DURATION:P2D",
        "DTSTART;TZID=Europe/Paris:20270328T000000 DTEND;TZID=Europe/Paris:20270329T000000",
    )
    rows = load(text, "--holidays", "--calendar", "plant").rows
    days = "2027-01-01 2027-02-01 2027-02-02 2027-03-28 2027-12-24 2027-12-25 2028-12-24 2028-12-25"
    assert [row["day"] for row in rows] == days.split()
    assert (rows[-1]["calendar"], rows[-1]["label"]) == ("plant", "a,b")
    assert "whole days" in load(calendar(f"{PARIS} DURATION:PT1H"), "--holidays").err


@pytest.mark.parametrize("ending", ["\r", "\n", "  \n"])
def test_icalendar_line_endings_and_folds(load, ending):
    text = calendar(f"{PARIS} SUMMARY:FOLD").replace("\r\n", ending).replace("FOLD", "Year \n end")
    assert load(text, *DEMO).rows[0]["label"] == "Year end"


def test_a_dag_id_in_another_letter_case_is_pointed_out(load):
    assert "spelling" not in load("date,dag\n2027-01-01 08:00Z,demo\n").err
    assert "'Demo' and 'demo'" in load("date,dag\n2027-01-01 08:00Z,Demo\n").err


def test_holidays_from_a_sheet(load):
    rows = load(
        "Holiday,Day,Date,End\nWinter,Fri,2027-12-24,2027-12-25\nMay,Sat,1 May 2027,\n", "--holidays"
    ).rows
    assert [(row["day"], row["label"]) for row in rows] == [
        ("2027-05-01", "May"),
        ("2027-12-24", "Winter"),
        ("2027-12-25", "Winter"),
    ]
    assert "last day" in load("date,end\n2027-12-24,2027-12-23\n", "--holidays").err


@pytest.mark.parametrize("day", ["1910-01-01", "2027-02-29", "2028-02-29", "2999-12-31"])
@pytest.mark.parametrize(
    "clock", [" 08:07", "T23:59:59Z", " 00:00-05", " 08:07+05:45", " 08:60", " 08:07+24"]
)
def test_the_quick_way_to_read_a_moment_agrees_with_the_general_one(day, clock):
    def outcome(read):
        try:
            return read(day + clock, None)
        except InvalidValue as error:
            return str(error)

    assert outcome(inputs.read_stamp) == outcome(parse_stamp)


def test_only_a_recurring_event_needs_the_extra(load, monkeypatch):
    for name in ("recurring_ical_events", "x_wr_timezone"):
        monkeypatch.setitem(sys.modules, name, None)

    refused = load(calendar(f"UID:a {PARIS}", f"UID:b {PARIS} RRULE:FREQ=DAILY;COUNT=2"), *DEMO)

    assert refused.code == 1
    assert "line 7 recurs" in refused.err
    assert "pip install 'airflow-provider-timetables[recurring-ics]'" in refused.err
    assert [row["action"] for row in load(calendar(f"UID:a {PARIS}"), *DEMO).rows] == ["add"]
