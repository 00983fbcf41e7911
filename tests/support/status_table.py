"""The stand-in for Airflow with a status writer, which takes one round at a time."""

from contextlib import contextmanager

from airflow_provider_timetables import EventsFromTableTimetable
from airflow_provider_timetables.record import dags
from airflow_provider_timetables.watcher.status import scans, writer
from airflow_provider_timetables.watcher.status.dags import LoadedDags
from airflow_provider_timetables.watcher.status.writer import StatusWriter
from tests.support.paper_airflow import PaperAirflow, clock_at


class Deployment(PaperAirflow):
    def __init__(self, name, *arguments):
        super().__init__(*arguments)
        self.name, self.writers = name, []
        self.restart()

    def restart(self):
        self.take_over()
        self.loaded = LoadedDags()
        for dag_id in dags.summaries():
            self.loaded.add(dag_id, self.stored[dag_id])
        self.writers.append(StatusWriter("schedules", None, self.loaded))

    def deploy(self, dag_id, timetable=..., *arguments, **options):
        timetable = EventsFromTableTimetable("schedules", cache_ttl=0) if timetable is ... else timetable
        super().deploy(dag_id, timetable, *arguments, **options)

    def parse(self, dag_id):
        self.take_over()
        before = self.stored.get(dag_id, ...)
        if (stored := super().parse(dag_id)) is not before:
            self.loaded.add(dag_id, stored)

    def run_once(self, times=1, seconds=2, which=-1):
        self.take_over()
        self._monkeypatch.setenv("AIRFLOW__TIMETABLES__DEPLOYMENT", self.name)
        self.loaded.rules = {dag_id: entry.rules for dag_id, entry in dags.summaries().items()}
        for _ in range(times):
            self.clock.advance(seconds)
            self.writers[which].run_once()

    def settle(self):
        self.run_once(3, seconds=11)

    def close(self, caplog):
        """A writer survives its faults, so only its log shows them."""
        for one in self.writers:
            one.close()
        ours = [record for record in caplog.get_records("call") if record.name == writer.log.name]
        assert [record.message for record in ours if record.levelname != "INFO"] == []


@contextmanager
def deployed_at(now, tmp_path, monkeypatch, caplog):
    with clock_at(now) as clock:
        for module in (writer, scans):
            monkeypatch.setattr(module, "time", clock)
        made = Deployment("prod", tmp_path, monkeypatch, clock)
        yield made
        made.close(caplog)


def column(db, names="state", where="1 = 1"):
    query = f"SELECT {names} FROM timetable_event_status WHERE {where} ORDER BY event_id, run_at, deployment"
    return [row if len(row) > 1 else row[0] for row in map(tuple, db.execute(query))]
