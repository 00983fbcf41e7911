"""Airflow's own choice of the DAGs that get an asset run, made inside our wrapper."""

from functools import cache
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import sqlalchemy as sa
from airflow.models.base import Base
from airflow.models.dag import DagModel
from airflow.models.serialized_dag import SerializedDagModel
from sqlalchemy.orm import Session

from airflow_provider_timetables import Blackout, CronTimetable, asset_or_time
from airflow_provider_timetables.compat import AIRFLOW, metadata
from airflow_provider_timetables.compat.asset_queue import ASSET_ID, EVENTS, QUEUE
from airflow_provider_timetables.core.calendars.windows import pack_windows
from airflow_provider_timetables.core.time.instants import to_datetime
from airflow_provider_timetables.core.time.stamps import parse_stamp
from airflow_provider_timetables.patches import first_use, internals, refusing, scheduler
from airflow_provider_timetables.record import dags, schema
from airflow_provider_timetables.record.ports import rows_name
from airflow_provider_timetables.record.reading import read_record
from airflow_provider_timetables.record.tracking import Fresh
from airflow_provider_timetables.scheduler.asset_holds import AssetHolds
from tests.support.planning import encode_timetable, parsed, utc

URI = "s3://a/x"
MORNING = Blackout.recurring("0 0 * * *", "0 9 * * *")


class Assets:
    def __init__(self, airflow, monkeypatch):
        self.airflow, self._events = airflow, 0
        names = ("asset", "dataset", "dag_schedule", "dagrun_", "serialized_dag")
        tables = [table for name, table in Base.metadata.tables.items() if name.startswith(names)]
        Base.metadata.create_all(airflow.engine, tables)
        asset = {"id": 1, "uri": URI, "name": URI, "group": "asset", "extra": {}}
        airflow._insert(Base.metadata.tables[ASSET_ID.removesuffix("_id")], [asset])
        stored = SimpleNamespace(timetable=parsed(asset_or_time(URI, "@daily")))
        latest = lambda dag_ids, session: [SimpleNamespace(dag_id=one, dag=stored) for one in dag_ids]  # noqa: E731
        monkeypatch.setattr(SerializedDagModel, "get_latest_serialized_dags", latest, raising=False)
        monkeypatch.setattr(scheduler, "_scheduling", Mock())
        monkeypatch.setattr(
            scheduler, "_asset_holds", cache(lambda _: AssetHolds(airflow.store, airflow.clock))
        )

    def deploy(self, dag_id, *blackouts, times="@yearly"):
        schedule = asset_or_time(URI, times, blackouts=blackouts)
        stored = self.airflow.deploy(dag_id, schedule)
        self.airflow.stored[dag_id] = stored._replace(timetable=stored.timetable.timetable)
        if AIRFLOW >= (3, 0):
            self.airflow.change(dag_id, asset_expression={"all": []})
        self.send(dag_id)

    def send(self, dag_id):
        self._events += 1
        at = to_datetime(self.airflow.clock.now())
        self.airflow._insert(EVENTS, [{"id": self._events, ASSET_ID: 1, "timestamp": at, "extra": {}}])
        if AIRFLOW >= (3, 4) or not self.queued(dag_id):
            row = {ASSET_ID: 1, "target_dag_id": dag_id, "created_at": at, "asset_event_id": self._events}
            self.airflow._insert(QUEUE, [row])

    def queued(self, dag_id):
        return [
            at
            for (at,) in metadata.fetch(sa.select(QUEUE.c.created_at).where(QUEUE.c.target_dag_id == dag_id))
        ]

    def chosen(self, wrapper=scheduler.do_scheduling):
        def choose(runner, session):
            models, triggered = DagModel.dags_needing_dagruns(session)
            return {model.dag_id for model in models} & triggered.keys()

        with Session(self.airflow.engine) as session:
            return wrapper(choose, Mock(job=SimpleNamespace(id=1)), session)


@pytest.fixture
def assets(demo, monkeypatch):
    monkeypatch.setenv("AIRFLOW__TIMETABLES__WATCH", "false")
    return Assets(demo.airflow, monkeypatch)


def test_events_wait_for_the_end_and_their_run_takes_in_the_last(assets):
    assets.deploy("demo", MORNING)
    assets.airflow.clock.move_to("2027-03-01 08:59:59")
    assets.send("demo")
    assert assets.chosen() == set()
    assets.airflow.clock.advance(1)
    assert assets.chosen() == {"demo"}
    assert max(assets.queued("demo")) == utc("2027-03-01 08:59:59")


def test_held_dags_take_no_place_of_others(assets):
    for number in range(DagModel.NUM_DAGS_PER_DAGRUN_QUERY + 1):
        assets.deploy(f"held_{number}", MORNING)
    assets.deploy("only_its_times", times=CronTimetable("@daily", blackouts=MORNING))
    assets.deploy("plain")
    assert assets.chosen() == {"only_its_times", "plain"}


def test_a_row_that_only_the_watcher_has_seen_holds_until_15_seconds_after_its_removal(assets):
    airflow = assets.airflow
    assets.deploy("demo", blackout := Blackout.from_table("schedules"))

    def hand_over(*ends):
        record = read_record(airflow.stored["demo"], now := airflow.clock.now())
        rows = pack_windows([tuple(map(parse_stamp, ends))] if ends else [])
        record.follow({blackout.spec.source: Fresh(now, rows)}, now)
        with airflow.store.lock("demo", for_runs=False) as dag:
            dag.save(**record.to_save(now))

    assert assets.chosen() == {"demo"}
    hand_over("2027-03-01", "2027-03-02")
    assert assets.chosen() == set()
    airflow.clock.advance(10)
    hand_over()
    airflow.clock.advance(14)
    assert assets.chosen() == set()
    airflow.clock.advance(1)
    assert assets.chosen() == {"demo"}


def test_a_scheduler_that_starts_waits_for_the_watchers_reading(assets):
    assets.deploy("demo", Blackout.from_table("schedules"))
    assets.airflow.beat()
    assert assets.chosen() == set()
    now, tracked_at = assets.airflow.clock.now(), dags.summaries()["demo"].tracked_at
    assets.airflow.store.confirm("here", (), {rows_name(assets.airflow.stored["demo"], tracked_at): now}, now)
    assert assets.chosen() == {"demo"}


def test_a_row_that_cannot_be_read_holds(assets, demo):
    demo.db.execute("CREATE TABLE freezes (starts_at TEXT, ends_at TEXT)")
    demo.db.insert("freezes", starts_at="2027-02-01", ends_at="soon")
    assets.deploy("demo", Blackout.from_table("schedules", "freezes"))
    assert assets.chosen() == set()


def test_without_the_record_only_dags_with_blackouts_wait(assets):
    assets.deploy("demo", Blackout("12:00-13:00"))
    assets.deploy("plain")
    assert assets.chosen() == {"demo", "plain"}
    schema.dags.drop(assets.airflow.engine)
    assert assets.chosen() == {"plain"}


def test_they_also_wait_while_our_dags_are_refused(assets, monkeypatch):
    def get(dag_id, session):
        schedule = asset_or_time(URI, "@daily", blackouts=MORNING if dag_id == "demo" else None)
        return SimpleNamespace(data={"dag": {"timetable": encode_timetable(parsed(schedule))}})

    monkeypatch.setattr(SerializedDagModel, "get", get)
    assets.deploy("demo", MORNING)
    assets.deploy("plain")
    assert assets.chosen(refusing.do_scheduling) == {"plain"}


def test_a_scheduler_takes_over_before_airflow_creates_a_first_asset_run(assets, monkeypatch):
    monkeypatch.setattr(internals, "has_timetables", lambda: False)
    monkeypatch.setattr(first_use.FirstUse, "_check", check := Mock())
    (use := first_use.FirstUse()).before_call("_do_scheduling", ())
    assert not check.called
    assets.deploy("demo", MORNING)
    use.before_call("_do_scheduling", ())
    assert check.called


def test_this_airflow_has_the_internals_that_we_know():
    assert internals.problem() is None
