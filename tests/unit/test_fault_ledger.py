"""The fault suite is worth only as much as its judge."""

from datetime import datetime, timedelta

from tests.faults import script
from tests.faults.ledger import Ledger


def at(seconds):
    return datetime(2027, 1, 1) + timedelta(seconds=seconds)


def test_the_ledger_finds_each_kind_of_fault():
    ledger = Ledger(outages=[(at(195), at(197))])
    for row, moment in enumerate([10, 20, 30, 100, 150, 200]):
        ledger.record(row, "d", at(moment), at(0))
    for row, withdrawn in [(3, 95), (4, 146), (5, 190)]:
        ledger.record(row, "d", None, at(withdrawn))
    runs = [("d", at(moment), at(moment + 1)) for moment in (20, 20, 100, 150, 200, 999)]
    assert ledger.judge([*runs, ("d", at(30), at(29))]) == {
        "lost": [("d", at(10))],
        "doubled": [("d", at(20))],
        "early": [("d", at(30))],
        "withdrawn in time but ran": [("d", at(100))],
        "never asked for": [("d", at(999))],
    }


def test_a_seed_gives_one_script():
    assert script.edits(1, 200, 60) == script.edits(1, 200, 60) != script.edits(2, 200, 60)
    assert script.faults(1, 2, 60) == script.faults(1, 2, 60) != script.faults(2, 2, 60)
