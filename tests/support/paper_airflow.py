"""An Airflow without processes: its real tables and ours in SQLite, the real turn, and a clock to move.

Only two things are stood in for. Stored DAGs are kept in memory, and a run is a plain row of `dag_run`.
"""

import json
import sqlite3
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import cache, partial
from types import SimpleNamespace
from uuid import uuid4

import pendulum
import sqlalchemy as sa
import time_machine
from airflow import settings
from airflow.models import import_all_models
from airflow.models.base import Base
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.errors import ParseImportError
from airflow.models.log import Log
from airflow.timetables.base import TimeRestriction

from airflow_provider_timetables.clock import now
from airflow_provider_timetables.compat import AIRFLOW, dag_versions, metadata, new_runs, stock_dags
from airflow_provider_timetables.compat.metadata import StoredDag
from airflow_provider_timetables.compat.stock_dags import StockDag
from airflow_provider_timetables.core.planning.schedule import Bounds
from airflow_provider_timetables.core.time.instants import Span, to_datetime
from airflow_provider_timetables.patches import parsing
from airflow_provider_timetables.policy import dag_policy
from airflow_provider_timetables.record import SKIPPED_XCOM, dags, schema, uptime
from airflow_provider_timetables.record.store import SqlStore
from airflow_provider_timetables.record.upstreams import Upstreams
from airflow_provider_timetables.scheduler.loop import Scheduling
from airflow_provider_timetables.scheduler.turn import DagTurn
from tests.support.metadata_edits import change_metadata
from tests.support.planning import decode_timetable, encode_timetable, instant, make_dag, short, utc

_XCOMS = ("xcom",) if AIRFLOW < (3, 4) else ("xcom_v1", "xcom_v2", "task_instance", "legacy_task_data_owner")
_AIRFLOWS_TABLES = ("dag", "dag_run", "log", "log_template", "job", "import_error", *_XCOMS)
_DATE = "logical_date" if AIRFLOW >= (3, 0) else "execution_date"


class Clock:
    """It stands still until a test moves it. It can also stand in for a module's `time`."""

    def __init__(self, traveller):
        self._traveller, self._start = traveller, now()

    def now(self):
        return now()

    def monotonic(self):
        return (now() - self._start) / 1e6

    def advance(self, seconds):
        self._traveller.shift(timedelta(seconds=seconds))

    def move_to(self, at):
        self._traveller.move_to(utc(at).timestamp())


@contextmanager
def clock_at(at):
    with time_machine.travel(utc(at).timestamp(), tick=False) as traveller:
        yield Clock(traveller)


@cache
def _airflows_ddl():
    import_all_models()
    engine = sa.create_engine("sqlite://")
    Base.metadata.create_all(engine, [Base.metadata.tables[name] for name in _AIRFLOWS_TABLES])
    with engine.connect() as connection:
        return ";".join(filter(None, connection.scalars(sa.text("SELECT sql FROM sqlite_master"))))


def _engine_with_airflows_tables(path):
    def connect():
        connection = sqlite3.connect(path, check_same_thread=False)
        connection.execute("PRAGMA synchronous = OFF")
        return connection

    with closing(connect()) as connection:
        connection.executescript(_airflows_ddl())
    return sa.create_engine(
        f"sqlite:///{path}", creator=connect, poolclass=sa.pool.QueuePool, max_overflow=-1, future=True
    )


def _postgres_engine_with_airflows_tables(database):
    # It has only some of Airflow's tables, as in SQLite, so their foreign keys are left out.
    import_all_models()
    engine = sa.create_engine(database.url("postgresql+psycopg2"), future=True)
    with engine.begin() as connection:
        for name in _AIRFLOWS_TABLES:
            connection.execute(
                sa.schema.CreateTable(Base.metadata.tables[name], include_foreign_key_constraints=[])
            )
    return engine


class PaperAirflow:
    def __init__(self, folder, monkeypatch, clock, postgres=None):
        """With a Postgres database, it has real locks."""
        self.clock, self._monkeypatch = clock, monkeypatch
        self.engine = (
            _postgres_engine_with_airflows_tables(postgres)
            if postgres
            else _engine_with_airflows_tables(folder / f"airflow-{uuid4().hex}.db")
        )
        self.stored, self._written, self._texts, self._turns = {}, {}, {}, {}
        self._stock = {}
        self.store, self._up = SqlStore(1, job_id=1), Span(0, 0)
        self.notes = {}
        """By run id."""
        self.take_over()
        schema.create()

    def take_over(self):
        """Makes this the Airflow that the package sees, where a test has several."""
        self._monkeypatch.setattr(settings, "engine", self.engine)
        self._monkeypatch.setattr(metadata, "load_dag_in", lambda _, dag_id: self.stored.get(dag_id))
        self._monkeypatch.setattr(metadata, "load_dags", self._load_dags)
        self._monkeypatch.setattr(metadata, "stored_hashes", self._hashes)
        self._monkeypatch.setattr(stock_dags, "loaders", self._stock_loaders)
        self._monkeypatch.setattr(dag_versions, "_newest", lambda *_: None)
        self._monkeypatch.setattr(new_runs, "create_run", self._create_run)

    def _load_dags(self, dag_ids=None):
        return [one for one in self.stored.values() if one and (dag_ids is None or one.dag_id in dag_ids)], {}

    def deploy(
        self, dag_id, timetable, zone="UTC", *, start="2020-01-01", end=None, catchup=False, **options
    ):
        """Parses the DAG for the first time, or after an edit. With no timetable, it has one of Airflow's."""
        if dag_id not in self._written:
            columns = {"max_active_runs": 16, "max_active_tasks": 16, "max_consecutive_failed_dag_runs": 0}
            columns |= {"has_task_concurrency_limits": False, "is_paused": False, "fileloc": ""}
            columns |= {"bundle_name": "dags", "timetable_type": "", "timetable_description": "At 03:00"}
            self._insert(DagModel.__table__, [{"dag_id": dag_id, **columns}])
        self._written[dag_id] = timetable, zone, Bounds(instant(start), instant(end), catchup), options
        return self.parse(dag_id)

    def deploy_stock(self, dag_id, timetable, start="2020-01-01", *, catchup=False):
        """With one of Airflow's own timetables, and the next run that Airflow would plan for it now."""
        self.deploy(dag_id, None)
        self._stock[dag_id] = StockDag(timetable, Bounds(instant(start), None, catchup), None)
        restriction = TimeRestriction(pendulum.instance(utc(start)), None, catchup)
        if info := timetable.next_dagrun_info(last_automated_data_interval=None, restriction=restriction):
            self.change(dag_id, next_dagrun=info.logical_date, next_dagrun_create_after=info.run_after)

    def _stock_loaders(self, dag_ids):
        return [(dag_id, partial(self._stock.__getitem__, dag_id)) for dag_id in dag_ids]

    def parse(self, dag_id):
        """Reads the DAG's tables as the DAG processor does, which is through the cache, and stores it."""
        timetable, zone, bounds, options = self._written[dag_id]
        encoded = None
        if timetable is not None:
            dag = make_dag(timetable, dag_id, zone, **options)
            dag.validate()
            dag_policy(dag)
            encoded = json.loads(json.dumps(encode_timetable(dag.timetable)))

        def store(dag, min_update_interval=None, session=None):
            if self._texts.get(dag_id) == (encoded, bounds):
                return False
            self._texts[dag_id] = encoded, bounds
            self.stored[dag_id] = encoded and StoredDag(
                dag_id, uuid4().hex, None, decode_timetable(encoded), bounds, None, now()
            )
            return True

        parsed = SimpleNamespace(dag_id=dag_id, fileloc="", data={"dag": {"timetable": encoded}})
        with metadata.transaction() as session:
            parsing.write_dag(store, parsed, session=session)
        self.change(dag_id, active=True, last_parsed_time=to_datetime(now()))
        return self.stored[dag_id]

    def change(self, dag_id, *, paused=None, active=None, **columns):
        if paused is not None:
            columns["is_paused"] = paused
        if active is not None:
            columns |= {"is_stale": not active} if AIRFLOW >= (3, 0) else {"is_active": active}
        change_metadata(DagModel.__table__.update().where(DagModel.dag_id == dag_id).values(columns))

    def delete(self, dag_id):
        self.delete_runs(dag_id)
        change_metadata(DagModel.__table__.delete().where(DagModel.dag_id == dag_id))
        for known in (self.stored, self._written, self._texts):
            del known[dag_id]

    def turn(self):
        """Takes the turns of the DAGs that ask for one, until none does. It waits for no watcher."""
        if now() - self._up.end > uptime.OUTAGE_AFTER:
            self._up = Span(now(), now())
        self._up = Span(self._up.start, now())
        self.store.note_uptime(str(self._up.start), self._up)
        for _ in range(100):
            changed = self.store.changed_waits(now())
            waking = self.store.waking(now(), changed)
            due = [one.dag_id for one in waking if one.is_due and self.stored.get(one.dag_id)]
            for dag_id in due:
                turn = self._turns.setdefault(dag_id, self.new_turn(dag_id))
                turn.stored, turn.changed_waits = self.stored[dag_id], changed.get(dag_id, ())
                assert turn.take(lambda *_: 0, lambda: True) == "taken"
            if not due:
                break
        else:
            raise AssertionError(f"{due} ask for turns without end")
        while not self.store.keep_run_states():
            pass

    def new_turn(self, dag_id):
        return DagTurn(self.stored[dag_id], self.store, self.clock, Upstreams())

    def new_scheduler(self):
        return Scheduling(self.store, self.clock)

    def run_until(self, at, ending="success"):
        """The scheduler is up until then, and each run ends at once. `clock.move_to` has it down instead."""
        while True:
            self.turn()
            while ending and self.end_runs(ending):
                self.turn()
            if now() >= instant(at):
                return
            wakes = [one.wake_at for one in dags.summaries().values() if one.wake_at > now()]
            self.clock.move_to(to_datetime(min([instant(at), *wakes])))
            self._up = Span(self._up.start, now())

    def end_runs(self, state="success", among=("queued", "running"), *, skipped=None):
        """`skipped` is the reason for which `ConfirmEventOperator` stopped them."""
        chosen = DagRun.state.in_(among)
        if skipped:
            value = json.dumps(skipped) if AIRFLOW >= (3, 0) else json.dumps(skipped).encode()
            found = metadata.fetch(
                sa.select(DagRun.id.label("dag_run_id"), DagRun.dag_id, DagRun.run_id).where(chosen)
            )
            xcom = {"task_id": "confirm", "map_index": -1, "key": SKIPPED_XCOM, "value": value}
            rows = [{**row._mapping, **xcom} for row in found]
            if AIRFLOW >= (3, 4):
                rows = [row | {"id": (key := uuid4()), "task_instance_id": key, "pool": ""} for row in rows]
                self._insert(Base.metadata.tables["task_instance"], rows)
            self._insert(Base.metadata.tables["xcom" if AIRFLOW < (3, 4) else "xcom_v2"], rows)
        return change_metadata(DagRun.__table__.update().where(chosen).values(state=state))

    def add_runs(self, dag_id, moments, state="success", *, start=None, due=None, run_type="scheduled"):
        """Runs that are not on record: manual ones, or those of a release that kept none."""
        rows = [
            _run(dag_id, f"run {short(utc(at))}", utc(start or at), utc(at), utc(due or at)) for at in moments
        ]
        self._insert(DagRun.__table__, [row | {"state": state, "run_type": run_type} for row in rows])

    def add_run(self, dag_id, at, state="success", **options):
        self.add_runs(dag_id, [at], state, **options)

    def runs(self, dag_id):
        """The end of each run's interval, as text such as "2027-04-05 08:07", and its conf."""
        query = sa.select(DagRun.data_interval_end, DagRun.conf).where(DagRun.dag_id == dag_id)
        rows = metadata.fetch(query.order_by(metadata.LOGICAL_DATE))
        return [(short(end.replace(microsecond=0)), conf or {}) for end, conf in rows]

    def delete_runs(self, dag_id):
        """As `airflow db clean` does."""
        for table in (
            DagRun.__table__,
            Base.metadata.tables["xcom" if AIRFLOW < (3, 4) else "task_instance"],
        ):
            change_metadata(table.delete().where(table.c.dag_id == dag_id))

    def logged(self, event):
        """The texts of these entries in the audit log."""
        return [text for (text,) in metadata.fetch(sa.select(Log.extra).where(Log.event == event))]

    def beat(self, at=None):
        if schema.exist():
            self.store.confirm("here", (), {}, instant(at) or now())

    def add_import_error(self, file, text):
        self._insert(ParseImportError.__table__, [{"filename": file, "stacktrace": text}])

    def _insert(self, table, rows):
        """Leaves out the columns that this version of Airflow has not."""
        with self.engine.begin() as connection:
            connection.execute(table.insert(), [_fitted(table, row) for row in rows])

    def _hashes(self, dag_ids, read=None):
        return {dag_id: stored.dag_hash for dag_id in dag_ids if (stored := self.stored.get(dag_id))}

    def _create_run(self, session, stored, run, job_id=None):
        start, end, due = map(to_datetime, (*run.span, run.due))
        named_for = to_datetime(run.span.end + max(run.logical_date - run.span.start, 0))
        row = _run(stored.dag_id, f"scheduled {short(named_for)}", start, end, due) | {"conf": run.params}
        row |= {_DATE: to_datetime(run.logical_date), "creating_job_id": job_id}
        session.execute(DagRun.__table__.insert().values(_fitted(DagRun.__table__, row)))
        self.notes[row["run_id"]] = run.note
        return row["run_id"]


def _run(dag_id, run_id, start, end, due):
    dates = {_DATE: start, "data_interval_start": start, "data_interval_end": end, "run_after": due}
    kind = {"run_type": "scheduled", "state": "queued", "log_template_id": 1}
    return {"dag_id": dag_id, "run_id": run_id, **dates, **kind}


def _fitted(table, row):
    return {name: value for name, value in row.items() if name in table.c}
