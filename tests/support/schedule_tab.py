"""The Schedule tab without a running Airflow: its own app, real runs in SQLite, and DAGs held in memory."""

from contextlib import contextmanager
from html.parser import HTMLParser

import sqlalchemy as sa
from airflow.models import import_all_models
from airflow.models.dagrun import DagRun
from fastapi.testclient import TestClient
from sqlalchemy.orm import Session

from airflow_provider_timetables.compat import metadata
from airflow_provider_timetables.core.planning.schedule import Bounds
from airflow_provider_timetables.core.time.instants import from_datetime
from airflow_provider_timetables.timetables.boundary import now
from airflow_provider_timetables.web.app import READ_ACCESS, app
from tests.support.planning import parsed, utc


class Page(HTMLParser):
    """Each element that has an id: its attributes, and its text with white space folded."""

    def __init__(self, html):
        super().__init__()
        self.html, self.attributes, self.tags = html, {}, []
        self._texts, self._open = {}, []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        name = dict(attributes).get("id")
        self.attributes[name] = dict(attributes)
        if tag != "meta":
            self._open.append(self._texts.setdefault(name, []))

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        for text in self._open:
            text.append(data)

    def raw_text(self, name):
        return "".join(self._texts[name])

    def text(self, name):
        return " ".join(self.raw_text(name).split())

    def day(self, date):
        """What a screen reader says of a day, after its date."""
        return self.attributes[f"year-{date}"]["aria-label"].partition(": ")[2]


class ScheduleTab:
    def __init__(self, folder, monkeypatch):
        self._dags, self._states = {}, {}
        self._engine = sa.create_engine(f"sqlite:///{folder / 'metadata.db'}", poolclass=sa.pool.NullPool)
        import_all_models()
        DagRun.__table__.create(self._engine)
        monkeypatch.setattr(metadata, "_session", self._session)
        monkeypatch.setattr(metadata, "load_dag", self._dags.get)
        monkeypatch.setattr(metadata, "dag_states", lambda dag_ids: self._states)
        monkeypatch.setattr(metadata, "parse_times", lambda: self._states)
        monkeypatch.setattr(metadata, "last_beat", now)
        for check in READ_ACCESS:
            monkeypatch.setitem(app.dependency_overrides, check.dependency, lambda: None)
        self.client = TestClient(app)

    def deploy(self, timetable, dag_id="demo", *, zone="UTC", start="2020-01-01", paused=False):
        """With no timetable, a DAG that has one of Airflow's."""
        self._states[dag_id] = metadata.DagState(metadata.Plan(), paused, True, 16, None, "At 03:00", "")
        if timetable is not None:
            bounds = Bounds(from_datetime(utc(start)), None, catchup=False)
            stored = parsed(timetable, dag_id, zone)
            self._dags[dag_id] = metadata.StoredDag(dag_id, "", None, stored, bounds, None)

    def add_runs(self, moments, state="success", dag_id="demo", run_type="scheduled", since=None):
        rows = [
            {
                "dag_id": dag_id,
                "run_id": f"{run_type}__{at.isoformat()}",
                "run_type": run_type,
                "state": state,
                "logical_date": utc(since) or at,
                "data_interval_start": utc(since) or at,
                "data_interval_end": at,
                "run_after": at,
                "log_template_id": 1,
            }
            for at in map(utc, moments)
        ]
        with self._engine.begin() as connection:
            connection.execute(DagRun.__table__.insert(), rows)

    def page(self, day="", dag_id="demo", read="free", status=200):
        response = self.client.get(f"/dags/{dag_id}", params={"day": day, "read": read})
        assert response.status_code == status, response.text[-600:]
        return Page(response.text)

    @contextmanager
    def _session(self):
        with Session(self._engine) as session:
            yield session
