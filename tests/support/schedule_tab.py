"""The Schedule tab without a running Airflow: its own app, on the stand-in's database."""

from html.parser import HTMLParser

from fastapi.testclient import TestClient

from airflow_provider_timetables.web.app import READ_ACCESS, app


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
    def __init__(self, airflow, monkeypatch):
        self.airflow = airflow
        for check in READ_ACCESS:
            monkeypatch.setitem(app.dependency_overrides, check.dependency, lambda: None)
        self.client = TestClient(app)

    def deploy(self, timetable, dag_id="demo", *, paused=False, **options):
        self.airflow.deploy(dag_id, timetable, **options)
        self.airflow.change(dag_id, paused=paused)

    def add_runs(self, moments, state="success", dag_id="demo", **options):
        self.airflow.add_runs(dag_id, moments, state, **options)

    def page(self, day="", dag_id="demo", read="free", status=200):
        response = self.client.get(f"/dags/{dag_id}", params={"day": day, "read": read})
        assert response.status_code == status, response.text[-600:]
        return Page(response.text)
