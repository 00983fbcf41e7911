"""The simulation's metadata database and tables behave as the real ones do. Each test runs on both."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from airflow_provider_timetables import CronTimetable, EventsFromTableTimetable
from airflow_provider_timetables.clock import now
from airflow_provider_timetables.core import reasons
from airflow_provider_timetables.core.outcomes.outcome import Outcome
from airflow_provider_timetables.core.outcomes.problems import Problem
from airflow_provider_timetables.core.outcomes.runs import NewRun
from airflow_provider_timetables.core.outcomes.waits import Awaited, Wait, Waits
from airflow_provider_timetables.core.time.instants import EARLIEST, HOUR, MINUTE, SECOND, Span
from airflow_provider_timetables.record.ports import StoreUnavailable
from airflow_provider_timetables.record.store import SqlStore
from airflow_provider_timetables.watcher import poller
from dev.simulation import tables as simulated_tables
from dev.simulation.metadata import DuplicateKey, MemoryStore, Metadata
from dev.simulation.rows import Event, Rows, Rule
from tests.support.paper_airflow import PaperAirflow, clock_at
from tests.support.waiting import wait_until

SERIES, OTHER = "a" * 12, "b" * 12


@pytest.fixture(params=["real", "simulated"])
def metadata(request, tmp_path, monkeypatch):
    """One DAG with one slot, which has just been parsed."""
    with clock_at("2027-03-01") as clock:
        database = request.getfixturevalue("postgres").database if request.param == "real" else None
        airflow = PaperAirflow(tmp_path, monkeypatch, clock, database)
        stored = airflow.deploy("demo", CronTimetable("@daily"))
        airflow.change("demo", max_active_runs=1)
        if request.param == "real":
            yield SimpleNamespace(
                store=SqlStore(0.05), stored=stored, end_runs=airflow.end_runs,
                pause=lambda: airflow.change("demo", paused=True),
            )  # fmt: skip
            airflow.engine.dispose()
        else:
            (db := Metadata("demo", slots=1)).store_parse(stored, {}, now())
            yield SimpleNamespace(
                store=MemoryStore(db), stored=stored, end_runs=lambda: db.active.clear(),
                pause=lambda: setattr(db, "paused", True),
            )  # fmt: skip


def add_run(dag, stored, key, at, series=SERIES):
    run_id = dag.create_run(stored, NewRun(at, span := Span(at - MINUTE, at), "", (), span.start))
    outcome = Outcome(
        key,
        f"also {key}",
        at,
        at,
        "queued",
        reasons.NONE,
        series * 2,
        run_id=run_id,
        span=span,
        series_end=at,
    )
    dag.save_outcomes([outcome], now())


def due(store):
    return [one.dag_id for one in store.waking(now()) if one.is_due]


def test_a_parsed_dag_is_due_and_can_be_loaded(metadata):
    store = metadata.store
    assert due(store) == ["demo"]
    assert store.summaries()["demo"][:5] == (now(), None, EARLIEST, False, None)
    assert store.stored_hashes(["demo", "unknown"]) == {"demo": metadata.stored.dag_hash}
    assert (store.load("demo"), store.load("unknown")) == (metadata.stored, None)


def test_a_lock_keeps_others_out_and_hides_what_is_not_committed(metadata):
    store = metadata.store
    with store.lock("demo", for_runs=True) as dag:
        dag.save(wake_at=now() + HOUR, tracking="{}", tracked_at=5)
        assert due(store) == ["demo"]
        with store.lock("demo", for_runs=False) as other:
            assert other is None
        with pytest.raises(StoreUnavailable), store.lock("demo", for_runs=False, wait=True):
            pass
    assert due(store) == []
    with store.lock("demo", for_runs=False) as dag:
        assert (dag.row.tracked_at, dag.tracking(), dag.stored_hash()) == (5, "{}", metadata.stored.dag_hash)


def test_a_second_outcome_undoes_its_whole_transaction(metadata):
    store, stored = metadata.store, metadata.stored
    with store.lock("demo", for_runs=True) as dag:
        add_run(dag, stored, "one", now())

    def repeat():
        with store.lock("demo", for_runs=True) as dag:
            dag.save(wake_at=now() + HOUR)
            add_run(dag, stored, "two", now() + MINUTE)
            add_run(dag, stored, "one", now() + HOUR)

    with pytest.raises((DuplicateKey, sa.exc.IntegrityError)):
        repeat()
    with store.lock("demo", for_runs=True) as dag:
        assert (dag.active_runs(), [one.key for one in dag.outcomes.outcomes({"one", "two"})]) == (1, ["one"])
    assert due(store) == ["demo"]


@pytest.mark.parametrize("change", ["end_runs", "pause"])
def test_a_blocked_dag_is_due_once_it_has_room_or_is_paused(metadata, change):
    with metadata.store.lock("demo", for_runs=True) as dag:
        add_run(dag, metadata.stored, "one", now())
        dag.save(wake_at=now() + HOUR, blocked=True, halted=False)
    assert due(metadata.store) == []
    getattr(metadata, change)()
    assert due(metadata.store) == ["demo"]


def test_a_transaction_finds_its_own_outcomes_and_runs(metadata):
    first, second, third = (now() + hours * HOUR for hours in range(3))
    with metadata.store.lock("demo", for_runs=True) as dag:
        past = dag.outcomes
        assert (past.written_span(), past.last_automated_span()) == (None, None)
        add_run(dag, metadata.stored, "one", first)
        add_run(dag, metadata.stored, "two", second, OTHER)
        dag.save_outcomes(
            [Outcome("three", None, third, third, "missed", reasons.OVERTAKEN, SERIES * 2, series_end=third)],
            now(),
        )

        assert {one.key for one in past.outcomes({"also one", "three", "four"})} == {"one", "three"}
        assert [one.key for one in past.outcomes_between(second, third, 1)] == ["two"]
        assert (past.written_span(), past.last_automated_span()) == (
            (first, third),
            (second - MINUTE, second),
        )
        assert [run.due for run in past.runs_due(Span(first, third), {SERIES * 2})] == [first]
        assert list(past.runs_off_record(Span(first - HOUR, third))) == []
        assert list(past.logical_dates(first, third)) == [second - MINUTE]
        assert past.run_beside(SERIES, third, -1).span == (first - MINUTE, first)
        assert past.run_beside(SERIES, first, 1).span == (third, third)
        assert past.run_beside(OTHER, second, 1) is None


def test_the_newest_confirmation_of_those_rows_counts(metadata):
    store = metadata.store
    assert store.confirmed({"demo": "rows"}) == {"demo": (None, EARLIEST)}
    store.confirm("one", (), {"rows": 5}, 10)
    store.confirm("two", (), {"rows": 3, "others": 9}, 11)
    assert store.confirmed({"demo": "rows"}) == {"demo": (11, 5)}
    store.confirm("one", (), {}, 12)
    assert store.confirmed({"demo": "rows"}) == {"demo": (12, 3)}


def test_an_outage_is_when_no_scheduler_was_up(metadata):
    for name, first, last in [
        ("one", 0, 5),
        ("one", 0, 10),
        ("two", 8, 20),
        ("three", 21, 30),
        ("four", 40, 50),
    ]:
        metadata.store.note_uptime(name, Span(now() + first * MINUTE, now() + last * MINUTE))
    with metadata.store.lock("demo", for_runs=True) as dag:
        found = [dag.outcomes.outages(now() + since * MINUTE, now() + HOUR) for since in (0, 35, 45)]
    minutes = [[[(at - now()) // MINUTE for at in span] for span in spans] for spans in found]
    assert minutes == [[[30, 40], [50, 60]], [[30, 40], [50, 60]], [[50, 60]]]


def test_a_problem_is_reported_once(metadata, monkeypatch):
    monkeypatch.setattr("airflow_provider_timetables.compat.new_runs.trigger", lambda *_: None)
    missed, invalid = Problem("m", "missed", 2, "down"), Problem("i", "invalid", 1, "typo")
    with metadata.store.lock("demo", for_runs=True) as dag:
        problems = dag.problems
        problems.note([missed, invalid], now())
        assert problems.unreported() == [invalid, missed]
        problems.report("page", {}, now())
        problems.forget([], now())
        problems.note([missed, invalid], now())
        assert (problems.unreported(), problems.recent_alerts(now())) == ([invalid], [now()])


@pytest.mark.parametrize("timetable", [CronTimetable.from_table, EventsFromTableTimetable])
def test_the_tables_give_the_same_rows_and_the_same_failure(postgres, monkeypatch, timetable):
    monkeypatch.setattr(poller, "POLL_SECONDS", 0.05)
    [source], soon = timetable("schedules").definition.sources.values(), now() // SECOND + 60
    rule = Rule(1, 4, "a", (0, 30), None, weekday=2, zone="Asia/Kolkata")
    rows = Rows((rule,), (Event(2, 5, "b", soon), Event(3, 6, "", soon + 86_400)))
    postgres.init()
    for record in simulated_tables.records(source.kind, rows):
        postgres.insert(source.table, dag_id="demo", **record)
    query = poller.PollQuery(source.identity, HOUR, 10 * MINUTE)
    real, simulated = (
        poller.Poller("schedules", None, lambda: None),
        simulated_tables.Poller(lambda: (now(), rows)),
    )
    try:
        for one in (real, simulated):
            one.subscribe({query: poller.Subscription(source, frozenset(["demo"]))})
        wait_until(lambda: real.results, "a poll", poll=0.02)
        simulated.poll()
        assert real.results[query].fetched.rows_for("demo") == simulated.results[query].fetched.rows_for(
            "demo"
        )

        postgres.execute(f"DROP TABLE {source.table}")
        wait_until(lambda: real.results[query].fetched is None, "the failure", poll=0.02)
        rows = None
        simulated.poll()
        assert simulated.results[query].fetched is None
    finally:
        real.subscribe(None)


def test_the_oracle_shares_no_code_with_the_package():
    folder = Path(simulated_tables.__file__).parent
    for name in ("oracle", "conditions", "asked", "log", "rows"):
        imported = re.findall(r"^(?:from|import) (\S+)", (folder / f"{name}.py").read_text(), re.MULTILINE)
        own = {one for one in imported if one.partition(".")[0] not in sys.stdlib_module_names}
        assert own <= {".asked", ".conditions", ".log", ".rows"}


@pytest.mark.parametrize("by", ["run", "key"])
def test_a_wait_is_kept_and_found_once_what_it_awaits_has_changed(metadata, by):
    store, at = metadata.store, now()
    with store.lock("demo", for_runs=True) as dag:
        add_run(dag, metadata.stored, "one", at)
        [run] = dag.outcomes.active_runs()
        seen = {"run_id": run.run_id, "state": run.state} if by == "run" else {"key": "two"}
        awaited = Awaited(reasons.OVERLAP.of(run="x", state="queued"), at + HOUR, **seen)
        wait = Wait(
            "own", None, "series", SERIES, SERIES * 2, at, at, at, False, 7, "Acme", "acme", at, awaited
        )
        waits = Waits()
        waits.put(wait)
        dag.save_waits(waits)
        dag.save(wake_at=at + HOUR)
    assert (run.series, store.changed_waits(at), due(store)) == (SERIES, {}, [])
    assert [one.dag_id for one in store.waking(at, ["demo"]) if one.is_due] == ["demo"]
    metadata.end_runs()
    with store.lock("demo", for_runs=True) as dag:
        assert list(dag.outcomes.waits()) == [wait]
        assert [one.state for one in dag.outcomes.last_outcomes([SERIES], Span(at, at), 5)] == ["success"]
        assert dag.outcomes.state_of_run(run.run_id) == "success"
        add_run(dag, metadata.stored, "two", at + MINUTE)
    assert store.changed_waits(at) == {"demo": {"own"}}
