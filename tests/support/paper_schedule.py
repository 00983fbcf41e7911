"""One DAG on `PaperAirflow` whose tables a test edits, for tests of what the scheduler decides."""

import json

import sqlalchemy as sa
from airflow.models.dagrun import DagRun

from airflow_provider_timetables.compat import metadata
from airflow_provider_timetables.core.outcomes.of_rows import status_of_row
from airflow_provider_timetables.core.time.instants import to_datetime
from airflow_provider_timetables.record.schema import outcomes
from airflow_provider_timetables.reports.dag import DagReport
from tests.support.planning import instant, short


class PaperSchedule:
    def __init__(self, airflow, db):
        self.airflow, self.db = airflow, db

    def deploy(self, timetable, **options):
        self.airflow.deploy("demo", timetable, **options)
        return self

    def add(self, table, **values):
        """Adds a row for this DAG, and gives its id."""
        for name in {"run_at", "replaces", "starts_at", "ends_at"} & values.keys():
            values[name] = self.db.moment(values[name])
        if isinstance(values.get("conf"), dict):
            values["conf"] = json.dumps(values["conf"])
        self.db.insert(f"timetable_{table}", **values, **({} if table == "holidays" else {"dag_id": "demo"}))
        self._seen()
        return self.db.execute(f"SELECT max(id) FROM timetable_{table}")[0][0]

    def execute(self, statement, *parameters):
        self.db.execute(statement, *parameters)
        self._seen()

    def run_until(self, at, **options):
        self.airflow.run_until(at, **options)
        return self.started()

    def started(self):
        """When each run was created, and the values of its conf."""
        query = sa.select(outcomes.c.decided_at, DagRun.conf, DagRun.id).distinct()
        rows = metadata.fetch(
            query.join(DagRun, DagRun.run_id == outcomes.c.run_id)
            .where(outcomes.c.interval_start > 0)
            .order_by(DagRun.id)
        )
        return [
            " ".join([short(to_datetime(at))[5:], *map(str, (conf or {}).values())]) for at, conf, _ in rows
        ]

    def dates(self):
        """Each run's logical date and interval."""
        query = sa.select(metadata.LOGICAL_DATE, DagRun.data_interval_start, DagRun.data_interval_end)
        return [tuple(short(at)[5:] for at in row) for row in metadata.fetch(query.order_by(DagRun.id))]

    def states(self, first, last):
        found = DagReport.load("demo").explain(instant(first), instant(last)).entries
        return [(entry.status.state, str(entry.status.reason)) for entry in found]

    def replacing_rows(self):
        timeline = DagReport.load("demo").timeline()
        return [status for row in timeline.schedule.replacing for status in status_of_row(timeline, row)]

    def _seen(self):
        if self.airflow.stored.get("demo"):
            self.airflow.parse("demo")
