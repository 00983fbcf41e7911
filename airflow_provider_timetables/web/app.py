"""The routes. The access check belongs to the app, so that no route can be without it."""

import hashlib
import logging
from base64 import b64encode
from importlib.resources import files
from typing import Any

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, PlainTextResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..compat import metadata
from ..core.time import english
from ..errors import TimetablesError
from ..record.dags import halt_of
from ..reports.dag import OtherTimetable, UnknownDag
from .dates import FIRST_YEAR, LAST_YEAR, long_date, parse_day, short_date
from .day_counts import BY_URGENCY
from .page import Read, page_of

log = logging.getLogger(__name__)

READ_ACCESS = [Depends(requires_access_dag("GET")), Depends(requires_access_dag("GET", DagAccessEntity.RUN))]

app = FastAPI(openapi_url=None, redirect_slashes=False, dependencies=READ_ACCESS)


@app.get("/dags/{dag_id}")
def schedule(dag_id: str, day: str = "", read: Read = "none") -> HTMLResponse:
    chosen = parse_day(day)
    if day and chosen is None:
        advice = f"Give one as YYYY-MM-DD, from {FIRST_YEAR} to {LAST_YEAR}."
        return _message(400, "That is not a day", f"day={day!r} is not a date. {advice}")
    try:
        return render("schedule.html", **page_of(dag_id, chosen, read))
    except UnknownDag:
        # Not the error's own words, which may name a DAG that this user must not see.
        return _message(404, "No such DAG", f"Airflow has no DAG {dag_id!r}.")
    except OtherTimetable:
        return render(
            "other.html", dag_id=dag_id, description=metadata.dag_states([dag_id])[dag_id].description
        )
    except TimetablesError as error:
        return _message(500, "This schedule cannot be shown", str(error))
    except Exception:
        log.exception("The Schedule tab of DAG %r failed.", dag_id)
        advice = "Scheduling does not depend on this page. The API server's log has the cause."
        return _message(500, "This schedule cannot be shown", advice)


@app.get("/dags/{dag_id}/halted")
def halted(dag_id: str) -> PlainTextResponse:
    """Cheap enough to ask every few seconds, so that Airflow's pause switch shows at once."""
    state = metadata.dag_states([dag_id]).get(dag_id)
    return PlainTextResponse((state and halt_of(state)) or "", headers=_HEADERS)


@app.exception_handler(HTTPException)
def refusal(request: Request, error: HTTPException) -> HTMLResponse:
    if error.status_code == 401:
        return _message(401, "You are not logged in", "Log in to Airflow, then load this page again.")
    return _message(error.status_code, "No access", "This page needs read access to the DAG and to its runs.")


def _message(status: int, title: str, text: str) -> HTMLResponse:
    return render("message.html", status, title=title, text=text)


_PACKAGE = __name__.rpartition(".")[0]
# Both travel inside the page, so there is no route that could do without a DAG's access check.
_STYLE, _SCRIPT = (
    files(_PACKAGE).joinpath("static").joinpath(name).read_text("utf-8")
    for name in ("schedule.css", "schedule.js")
)


def _hash_source(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src {_hash_source(_STYLE)}; script-src {_hash_source(_SCRIPT)}; "
        "connect-src 'self'; frame-ancestors 'self'; base-uri 'none'; form-action 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

# Whatever a template is given is escaped, and the headers let the browser run only our files.
_templates = Environment(
    loader=PackageLoader(_PACKAGE),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(style=Markup(_STYLE), script=Markup(_SCRIPT), states=BY_URGENCY)
_templates.filters.update(
    counted=english.counted,
    thousands="{:,}".format,
    long_date=long_date,
    short_date=short_date,
    sentence=lambda text: text[:1].upper() + text[1:],
)


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), status, _HEADERS)
