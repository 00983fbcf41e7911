"""The shrunk scenarios of faults that the simulation has found. They outlast any change to what it draws."""

from pkgutil import resolve_name

import pytest

from dev.simulation.planted import FAULTS, planted
from dev.simulation.rows import DAY, HOUR, Dag
from dev.simulation.running import failure_of
from dev.simulation.scenario import Scenario


def scenario(start, pace, before, steps, **options):
    plain = Dag(
        start, pace, "UTC", "exact", "all", 300, False, start - 30 * pace, 16, (0,), False, False, False, 1, 1
    )
    return Scenario(plain._replace(**options), before, steps)


def rule(conf, minutes, hours=None, zone=None, roll=None, shift=0):
    return "add_rule", conf, minutes, hours, None, None, zone, roll, shift


SCENARIOS = {
    "an old event is deleted while it waits behind a rule": scenario(
        1814379817,
        HOUR,
        [rule("", (0, 30)), ("add_event", "b", 11, True)],
        [("wait", 3882), ("delete_event", 0), ("wait", 7)],
        catchup=True,
        start_date=1814372617,
        slots=2,
        run_seconds=(9000,),
    ),
    "one of two events that shared a run gets another conf": scenario(
        1813120777, DAY, [("add_event", "", 0, False)] * 2, [("edit_event", 0, "a")], grace=HOUR
    ),
    "a rule's run is moved to where its twin's has run": scenario(
        1813213297,
        HOUR,
        [rule("b", (0,)), rule("a", (0, 30), tuple(range(1, 24, 3)))],
        [
            ("replace_rule", 0, rule("a", (30,), tuple(range(1, 24, 3)))[1:]),
            *[("wait_for_run", -11), ("replace_run", 7, 11), ("wait", 70), ("replace_run", 43, 0)],
        ],
        grace=HOUR,
    ),
    "a rule is edited while its run is deferred past its next day, a holiday": scenario(
        1812946837,
        DAY,
        [rule("c", (0,), (15,), roll="skip")],
        [
            *[("add_blackout", -30, 108781), ("add_holiday", 1), ("wait", 6490)],
            *[("edit_rule", 0, (0,), (0,), None), ("wait_for_run", -6)],
        ],
        grace=2 * DAY,
        defers=True,
    ),
    "a rule gets another conf while its moved run waits for a slot": scenario(
        1806728677,
        DAY,
        [
            rule("b", (30,), (9,), "UTC", "skip"),
            rule("b", (30,), (9, 18)),
            rule("a", (0,), (2,), "Europe/Paris"),
        ],
        [
            *[
                ("wait", 141213),
                ("replace_run", 47, 143252),
                ("wait", 214800),
                ("edit_rule", 1, (0,), (20,), None),
            ],
            *[("wait", 266331), ("edit_conf", 0, "a"), ("wait", 20048)],
        ],
        zone="Asia/Kolkata",
        catchup=True,
        start_date=1806555877,
        slots=1,
        run_seconds=(DAY // 2,),
    ),
    "a holiday that was added in a long outage moves a run back by a week": scenario(
        1812939697,
        DAY,
        [rule("c", (30,), (0,), "UTC", "skip", -2), ("add_holiday", 0)],
        [
            *[("wait", 125246), ("add_holiday", 0), ("metadata_outage", 3 * DAY), ("add_holiday", 1)],
            *[("wait_for_run", 30), ("wait", 117270)],
        ],
    ),
    "one edit retimes a rule and rolls that day's run to before the rule began": scenario(
        1812897457,
        DAY,
        [rule("c", (0,), (15,), "Europe/Paris", "preceding"), ("add_holiday", 0)],
        [("wait", 142015), ("retime_rule", 3, -30), ("add_holiday", 0)],
        zone="Pacific/Auckland",
    ),
    "a rule is edited in an outage, after a holiday has rolled its run to before it began": scenario(
        1812857737,
        DAY,
        [rule("a", (0,), (0,), "America/Los_Angeles", "preceding"), ("add_holiday", 1)],
        [
            *[("wait_for_run", 1), ("stop", "scheduler 0", 3 * DAY), ("add_holiday", 0)],
            *[("wait", 74629), ("retime_rule", 0, 32609)],
        ],
    ),
    "a series with an event has several runs waiting, and as many slots are free as series wait": scenario(
        1806188857,
        HOUR,
        [
            rule("c", (30,), None),
            rule("a", (30,), (1, 4, 7, 10, 13, 16, 19, 22)),
            ("add_event", "c", -30, False),
        ],
        [("wait_for_run", 1), ("wait_for_run", 1), ("stop", "scheduler 0", 10800), ("wait", 10900)],
        zone="Pacific/Auckland",
        missed="all",
        grace=2 * DAY,
        slots=2,
        run_seconds=(40,),
    ),
    "a holiday is deleted past which a blackout had deferred a new rule's run": scenario(
        1813142557,
        HOUR,
        [],
        [
            rule("c", (0, 30), None, "America/Los_Angeles", "skip"),
            ("add_holiday", 0),
            ("wait", 30),
            ("delete_holiday", 0),
        ],
        grace=2 * DAY,
        defers=True,
        freezes=True,
    ),
    "a rule that counts business days is added after a holiday was deleted": scenario(
        1812871657,
        DAY,
        [],
        [
            *[rule("c", (30,), (9,), "Asia/Kolkata", "skip"), ("add_holiday", 1), ("wait_for_run", 30)],
            *[("stop", "scheduler 0", 3 * DAY), ("wait", DAY), ("delete_holiday", 0), ("wait_for_run", 1)],
            rule("b", (0,), (2,), roll="following"),
        ],
        grace=HOUR,
        rhythm="business days",
    ),
    "a deleted holiday shifts a new rule's first run back across a weekend": scenario(
        1812987457,
        DAY,
        [rule("", (30,), (0,), roll="skip", shift=1), ("add_holiday", 0)],
        [("delete_holiday", 0), ("wait_for_run", -11)],
        grace=3 * HOUR,
    ),
    "an event's interval takes in the times that a backfill waits for": scenario(
        1824843277,
        DAY,
        [rule("a2", (0,), (9,), roll="skip", shift=1)],
        [
            *[("wait_for_run", -11), ("stop", "scheduler 0", 3 * DAY), ("wait", 153221)],
            *[("backfill", None, 2 * DAY), ("add_event", "a2", -30, False)],
        ],
        interval=2 * DAY,
        overlap="wait",
    ),
    "a deleted holiday parts a run that waits for the upstream of its later time": scenario(
        1813034077,
        DAY,
        [rule("a2", (0,), (15,), roll="preceding"), ("add_holiday", 2)],
        [("wait", 166831), ("delete_holiday", 46), ("wait_for_run", 1)],
        grace=3 * HOUR,
        upstream="ours",
        fails_every=3,
    ),
    "one scheduler passes a waiting series, and another releases it in a backlog": scenario(
        1806038917,
        DAY,
        [rule("a2", (30,), (9, 18), "UTC", "skip"), rule("c", (0,), (9, 18), "Europe/Paris", "skip", 1)],
        [
            *[("wait", 148289), ("lock_outcomes", 3 * DAY), ("wait", 78476)],
            *[rule("a2", (30,), (15,), roll="skip"), ("wait", 141309)],
        ],
        grace=HOUR,
        catchup=True,
        start_date=1806038917,
        slots=1,
        schedulers=2,
        overlap="wait",
        spread=DAY // 2,
        freezes=True,
        holds_assets=True,
    ),
    "the second of a series' two runs for one time fails": scenario(
        1821880777,
        60,
        [rule("a2", tuple(range(0, 60, 2)))],
        [rule("a", None), ("wait_for_run", -6), ("wait", 70)],
        key="always",
        depends_on_past=True,
        fails_every=2,
    ),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_promise_holds(name):
    assert failure_of(SCENARIOS[name]) is None


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.what)
def test_each_fault_can_still_be_planted(fault):
    function = resolve_name(f"airflow_provider_timetables.{fault.function}")
    right = function.__code__

    with planted(fault):
        assert function.__code__ is not right
    assert function.__code__ is right
