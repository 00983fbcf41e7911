"""What changes a row's meaning is understood, or refused until the user says how to read it."""

import io
import json
import shlex
from datetime import date, datetime, time, timedelta

import pytest
from openpyxl import Workbook

from airflow_provider_timetables.editing.files import spreadsheet
from tests.support.commands import command
from tests.support.paths import DATA

SAMPLES = json.loads((DATA / "import_files.json").read_text())["files"]
HOLIDAYS, EVENTS = "--holidays", "--dag-id d --timezone UTC"
YEAR = [date(2027, 1, 1) + timedelta(days) for days in range(365)]


@pytest.fixture
def load(sqlite, tmp_path):
    """Imports a file, and gives what the tables then hold, or the refusal."""
    sqlite.init()

    def run(content, options):
        (tmp_path / "plan").write_bytes(content if isinstance(content, bytes) else content.encode())
        result = command("import", tmp_path / "plan", "--conn-id", "schedules", *shlex.split(options))
        events = sqlite.execute("SELECT run_at, enabled FROM timetable_events ORDER BY 1")
        days = sqlite.execute("SELECT day, working FROM timetable_holidays ORDER BY 1")
        rows = [at[:16].replace("T", " ") + " disabled" * (not enabled) for at, enabled in events]
        rows += [f"{day} {'working' if working else 'off'}" for day, working in days]
        assert result.code == 0 or not rows
        return result.err if result.code else rows

    return run


def in_2027(rows):
    return [f"2027-{row}" for row in rows.split(", ") if row]


def calendar(*events, head=""):
    body = "".join(f"BEGIN:VEVENT {event} END:VEVENT " for event in events)
    return f"BEGIN:VCALENDAR {head} {body}END:VCALENDAR ".replace(" ", "\r\n").replace("~", " ")


def on(day, more=""):
    return f"DTSTART;VALUE=DATE:2027{day} {more}"


def google(day, description):
    return on(day, f"UID:2027{day}_abc@google.com DESCRIPTION:{description}")


def workbook(**sheets):
    book, content = Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["file"])
def test_samples(load, sample):
    if "refusal" in sample:
        assert sample["refusal"] in load(sample["text"], sample["options"])
    assert load(sample["text"], f"{sample['options']} {sample.get('remedy', '')}") == sample["rows"]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("Date,Holiday\n2027-07-01,N\n2027-07-02,Y\n2027-07-03,", "07-02 off"),
        (
            "date,IsHoliday,is_weekend,days_in_month\n2027-07-02,1,0,31\n2027-07-03,1,1,31",
            "07-02 off, 07-03 off",
        ),
        ("date,isOffDay\n2027-07-02,true\n2027-07-03,false\n2027-07-04,", "07-02 off, 07-03 working"),
        ("date,is_holiday,is_business_day\n2027-07-02,1,0\n2027-07-05,1,1", "07-02 off, 07-05 working"),
        ("date,is_active,cancelled\n2027-07-01,no,\n2027-07-02,yes,\n2027-07-05,yes,yes", "07-02 off"),
        (
            "date,end date,end time\n2027-07-01,2027-07-02,23:59\n2027-07-05,2027-07-05,0:00",
            "07-01 off, 07-02 off, 07-05 off",
        ),
        ("from,to\n2027-07-01 00:00:00,2027-07-02 00:00:00", "07-01 off, 07-02 off"),
        ("date,country,private\n2027-07-01,FR,true\n2027-07-02,FR,false", "07-01 off, 07-02 off"),
        ("# closed\nJuly 1, 2027\n\nJuly 2, 2027", "07-01 off, 07-02 off"),
        (";2027-07-01;\n;2027-07-02;", "07-01 off, 07-02 off"),
        ('["2027-07-01", "2027-07-02"]', "07-01 off, 07-02 off"),
        ('{"2027-07-01": "Founders day"}', "07-01 off"),
        ('{"year": 2027, "days": [{"date": "2027-07-03", "isOffDay": false}]}', "07-03 working"),
        (
            workbook(
                Plan=[
                    ["Closures"],
                    [],
                    [None, "Date", "Is holiday"],
                    [None, date(2027, 7, 1), True],
                    [None, date(2027, 7, 2), 0],
                ]
            ),
            "07-01 off",
        ),
        (
            workbook(Notes=[["Ask HR first"]], Plan=[["Start", "End"], [date(2027, 7, 1), date(2027, 7, 2)]]),
            "07-01 off, 07-02 off",
        ),
        (
            calendar(on("0701", "X-APPLE-SPECIAL-DAY:WORK-HOLIDAY"), on("0702", "SUMMARY:Solstice")),
            "07-01 off",
        ),
        (
            calendar(on("0701", "SUMMARY:国庆节"), on("0703", "SUMMARY:国庆节~补班")),
            "07-01 off, 07-03 working",
        ),
        (
            calendar(google("0701", "Feiertag"), google("0702", r"Gedenktag\nSiehe~Google~Kalender")),
            "07-01 off",
        ),
        (calendar(on("0701", "CATEGORIES:Holiday"), on("0702", "CATEGORIES:Observance")), "07-01 off"),
        (calendar(on("0701", "UID:same"), on("0702", "UID:same")), "07-01 off, 07-02 off"),
        (calendar(on("0702", "UID:a SEQUENCE:1"), on("0701", "UID:a")), "07-02 off"),
        (calendar(on("0701"), head="METHOD:CANCEL"), ""),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_holidays_that_are_understood(load, content, rows):
    assert load(content, HOLIDAYS) == in_2027(rows)


GOV = {
    name: {"division": name, "events": [{"date": day, "bunting": True}]}
    for name, day in [("wales", "2027-07-01"), ("scotland", "2027-07-02")]
}
TWO_SHEETS = workbook(North=[[date(2027, 7, 1)]], South=[[date(2027, 7, 2)]])
ALL_DAYS = "date,name\n" + "".join(f"{day},{'Summer' * (day == date(2027, 7, 1))}\n" for day in YEAR)


@pytest.mark.parametrize(
    ("content", "refusal", "remedy"),
    [
        (
            "date,type\n2027-07-01,Public\n2027-07-02,Observance",
            "'Observance' and 'Public'",
            "--where Type=public",
        ),
        ("date,region\n2027-07-01,\n2027-07-02,BY", "--where region=BY", "--where region= --where region=HH"),
        ("date,feriado\n2027-07-01,1\n2027-07-02,0", "'feriado' may change", "--column holiday=feriado"),
        ("date,repeats\n2027-07-01,yearly", "--ignore-column repeats", "--ignore-column repeats"),
        (
            "date,Number of days\n2027-07-01,3",
            "'Number of days' may change",
            "--ignore-column 'number of days'",
        ),
        ("date,observed\n2027-07-03,2027-07-01", "'observed' may change", "--column day=observed"),
        ("start,end\n2027-07-01 00:00,2027-07-02 00:00", "first day back", "--column reopens=end"),
        ("start,end,all day\n2027-07-01,2027-07-02,true", "first day back", "--column reopens=end"),
        (
            "date,all day\n2027-07-01,true\n2027-07-02,false",
            "line 3: The row does not last",
            "--where all_day=true",
        ),
        ("date,start\n2027-07-01,2027-07-02", "Choose with --column", "--column day=date"),
        (ALL_DAYS, "most days from 2027-01-01", "--where name!="),
        (
            "Liste\nDatum;Name\n2027-07-01;Sommer",
            "'Datum' and 'Name'. Say which one has the dates, as in --column day=Datum",
            "--column day=datum",
        ),
        ("Summer,2027-07-01", "--column day=2", "--column day=2 --column label=1"),
        (
            "休日月日,休日名称\r\n2027/7/1,夏".encode("cp932"),
            "cp932",
            "--encoding cp932 --column day=休日月日",
        ),
        (json.dumps(GOV), "--where division=scotland", "--where division=wales"),
        ('{"a": ["2027-07-01"], "b": ["2027-07-02"]}', "--where group=a", "--where group=a"),
        (TWO_SHEETS, "'North' and 'South'. Choose one with --sheet", "--sheet North"),
        (
            calendar(on("0701", "CATEGORIES:Plant"), on("0702", "CATEGORIES:Birthday RRULE:FREQ=YEARLY")),
            "--where CATEGORIES=Birthday",
            "--where categories=plant",
        ),
        (
            calendar(google("0701", "Public~holiday"), google("0702", "Public~holiday~in~Bavaria")),
            "Bavaria",
            "--where 'DESCRIPTION=Public holiday'",
        ),
        (
            calendar(on("0701", "SUMMARY:Summer"), on("1031", "SUMMARY:Halloween"), head="X-APPLE-REGION:US"),
            "'SUMMARY' may change",
            "--where SUMMARY!=*ween",
        ),
        (
            calendar(on("0701", "X-APPLE-SPECIAL-DAY:HALF")),
            "It contains 'HALF'",
            "--ignore-column X-APPLE-SPECIAL-DAY",
        ),
        (calendar(on("0701"), "DTSTART:20270702T100000Z"), "--where all_day=true", "--where all_day=true"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_holidays_that_need_a_word_from_the_user(load, content, refusal, remedy):
    assert refusal in load(content, HOLIDAYS)
    assert load(content, f"{HOLIDAYS} {remedy}") == ["2027-07-01 off"]


def test_a_list_of_working_days_is_no_list_of_holidays_but_a_long_closure_is(load):
    weekdays = [str(day) for day in YEAR if day.weekday() < 5]
    assert "does not say which are off" in load("\n".join(weekdays), HOLIDAYS)
    assert len(load("day,working\n" + "".join(f"{day},false\n" for day in weekdays), HOLIDAYS)) == 261


WEEKLY = "UID:a DTSTART:20270607T080000Z RRULE:FREQ=WEEKLY;COUNT=2"
MOVED = "UID:a RECURRENCE-ID:20270614T080000Z"


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("date,cancelled\n2027-07-01 08:00,\n2027-07-02 08:00,yes", "07-01 08:00, 07-02 08:00 disabled"),
        (
            "Start Date,Start Time,All day event\n2027-07-01,12:00 AM,True\n2027-07-02,12:00 AM,False",
            "07-01 06:00, 07-02 00:00",
        ),
        (workbook(Plan=[["run_at"], [date(2027, 7, 1)], [datetime(2027, 7, 2)]]), "07-01 06:00, 07-02 00:00"),
        (workbook(Plan=[["date", "time", "tz"], [date(2027, 7, 1), time(15), "Asia/Tokyo"]]), "07-01 06:00"),
        (
            calendar(
                WEEKLY,
                f"{MOVED} SEQUENCE:2 DTSTART:20270616T080000Z",
                f"{MOVED} SEQUENCE:1 DTSTART:20270615T080000Z",
            ),
            "06-07 08:00, 06-16 08:00",
        ),
        (
            calendar(
                f"{WEEKLY} DTSTAMP:20270101T000000Z",
                f"{WEEKLY} DTSTAMP:20270102T000000Z EXDATE;VALUE=DATE:20270614",
            ),
            "06-07 08:00",
        ),
        (calendar(WEEKLY, f"{WEEKLY} SEQUENCE:1 STATUS:CANCELLED", f"{MOVED} DTSTART:20270615T080000Z"), ""),
        (calendar(f"{MOVED} DTSTART:20270615T080000Z RRULE:FREQ=DAILY"), "06-15 08:00"),
        (
            calendar(
                "DTSTART;TZID=Europe/Paris:20270104T090000 RRULE:FREQ=HOURLY;COUNT=3 EXDATE:20270104T090000Z"
            ),
            "01-04 08:00, 01-04 10:00",
        ),
        (
            calendar("DTSTART:20270607T080000Z RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30;UNTIL=20280101"),
            "06-07 08:00",
        ),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_events_that_are_understood(load, content, rows):
    assert load(content, f"{EVENTS} --at 06:00") == in_2027(rows)


@pytest.mark.parametrize("year", [1604, 1900])
def test_a_series_may_start_before_the_first_day_that_can_be_stored(load, year):
    rows = load(
        calendar(f"DTSTART;VALUE=DATE:{year}0101 RRULE:FREQ=YEARLY"), f"{HOLIDAYS} --until 2027-12-31"
    )
    assert rows == [f"{year}-01-01 off" for year in range(1901, 2028)]


@pytest.mark.parametrize(
    ("content", "options", "refusal"),
    [
        ("date,status\n2027-07-01 08:00,done\n2027-07-02 08:00,dropped", EVENTS, "'status' may change"),
        ("date,utc offset\n2027-07-01 08:00,+2", EVENTS, "'utc offset' may change"),
        ('date,params\n2027-07-01 08:00,{"a": "hunter2"}', EVENTS, "'params' may change"),
        ('d,2027-07-01 08:00,{"a": 1, "b": "hunter2"}', EVENTS, "Put a header"),
        ('d,2027-07-01 08:00,"{""b"": ""hunter2""}"', EVENTS, "--column run_at=2"),
        ("date,working,closed\n2027-07-01,1,1", HOLIDAYS, "both as a day off and as a working day"),
        ("date,is_holiday\n2027-07-01,maybe", HOLIDAYS, "line 2: 'maybe' is neither"),
        ("1900-01-02\n1900-01-01", HOLIDAYS, "not between 1900-01-02 and"),
        ("date\n2027-07-01", f"{HOLIDAYS} --column when=date", "Use one of calendar, day,"),
        ("date\n2027-07-01", f"{HOLIDAYS} --column label=nom", "No column is named 'nom'"),
        ("date\n2027-07-01", f"{HOLIDAYS} --where type=a", "No column is named 'type'"),
        ("date\n2027-07-01", f"{HOLIDAYS} --where type", "needs a name, '=' and a value"),
        ("date\n2027-07-01", f"{HOLIDAYS} --sheet a", "--sheet is for Excel"),
        ('[{"date": "2027-07-01"}, {"date": "soon"}]', HOLIDAYS, "item 2: 'soon'"),
        (calendar(on("0701", "RDATE;VALUE=PERIOD:20270801T000000Z/P3D")), HOLIDAYS, "length of its own"),
        (TWO_SHEETS, f"{HOLIDAYS} --sheet East", "No sheet is named 'East'"),
        ('[{"date": "2027-07-01"', HOLIDAYS, "not valid JSON"),
        (b"\xd0\xcf\x11\xe0 an old workbook", HOLIDAYS, "Save it as .xlsx"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "workbook",
)
def test_refusals_name_the_cause(load, content, options, refusal):
    message = load(content, options)
    assert refusal in message
    assert "hunter2" not in message


def test_a_workbook_is_measured_before_it_is_unpacked(load, monkeypatch):
    monkeypatch.setattr(spreadsheet, "MOST_UNPACKED_BYTES", len(TWO_SHEETS))
    assert "once unpacked, is larger" in load(TWO_SHEETS, HOLIDAYS)


def test_an_export_as_json_imports_back_unchanged(load, sqlite):
    sqlite.add_event("d", "2027-07-01 08:00", label=" '=a ", conf='{"plant": "Lyon"}', enabled=False)
    export = ("export", "--conn-id", "schedules", "-o", "json")
    before = command(*export).out
    sqlite.execute("DELETE FROM timetable_events")
    assert load(before, "") == ["2027-07-01 08:00 disabled"]
    assert command(*export).out == before
