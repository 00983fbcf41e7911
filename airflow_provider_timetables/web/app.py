"""The routes. The access check belongs to the app, so that no route can be without it."""

import logging
from collections.abc import Callable, Mapping
from traceback import format_tb
from typing import Annotated

import msgspec
from airflow.api_fastapi.core_api.security import GetUserDep
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse

from ..compat import metadata
from ..compat.dags import default_zone
from ..core.time.zones import parse_zone
from ..editing.pipeline import ChangedMeanwhile, Refusal
from ..errors import InvalidValue, SourceUnavailable, TimetablesError
from ..record.dag_record import halt_of
from ..reports.batch import OtherTimetable, UnknownDag
from ..reports.dag import UnknownRule
from .access import READ_ACCESS, edit_refusal, is_from_our_page, person_of, visible_dags
from .agenda import Period, agenda_of
from .edits import carry_out
from .holiday_edits import NotAllowed
from .page import page_of
from .rendering import HEADERS, json_answer, message, render
from .requests import EditRequest
from .rule_edits import filled_form
from .table_reads import Read
from .wording import FIRST_YEAR, LAST_YEAR, iso_day

log = logging.getLogger(__name__)

# Room for the largest conf, however it is escaped.
MOST_REQUEST_BYTES = 500_000
_STATUSES = {NotAllowed: 403, ChangedMeanwhile: 409, SourceUnavailable: 503}
_SEE_THE_LOG = "Scheduling does not depend on this page. The API server's log has the cause."

EditRefusal = Annotated[str | None, Depends(edit_refusal)]

app = FastAPI(openapi_url=None, redirect_slashes=False, dependencies=READ_ACCESS)


@app.get("/dags/{dag_id}")
def schedule(
    dag_id: str, refusal: EditRefusal, day: str = "", read: Read = "none", rule: str = "", find: str = ""
) -> HTMLResponse:
    chosen = iso_day(day)
    if day and chosen is None:
        return _no_day(day)
    try:
        return render(
            "schedule.html", **page_of(dag_id, chosen, read, rule or None, find.strip(), not refusal)
        )
    except UnknownDag:
        # Not the error's own words, which may name a DAG that this user must not see.
        return message(404, "No such DAG", f"Airflow has no DAG {dag_id!r}.")
    except UnknownRule as error:
        return message(404, "No such rule", str(error))
    except OtherTimetable:
        return render(
            "other.html", dag_id=dag_id, description=metadata.dag_states([dag_id])[dag_id].description
        )
    except TimetablesError as error:
        return message(500, "This schedule cannot be shown", str(error))
    except Exception:
        log.exception("The Schedule tab of DAG %r failed.", dag_id)
        return message(500, "This schedule cannot be shown", _SEE_THE_LOG)


@app.get("/agenda")
def agenda(
    request: Request,
    user: GetUserDep,
    day: str = "",
    period: Period = "day",
    zone: str = "",
    find: str = "",
    rest: str = "",
) -> HTMLResponse:
    chosen = iso_day(day)
    if day and chosen is None:
        return _no_day(day)
    try:
        own_zone = parse_zone(zone or default_zone())
    except InvalidValue as error:
        return message(400, "That is not a time zone", str(error))
    try:
        rights = visible_dags(user), person_of(request, user).may_read
        return render("agenda.html", **agenda_of(chosen, period, own_zone, find.strip(), rest, *rights))
    except Exception:
        log.exception("The agenda failed.")
        return message(500, "The agenda cannot be shown", _SEE_THE_LOG)


def _no_day(text: str) -> HTMLResponse:
    advice = f"Give one as YYYY-MM-DD, from {FIRST_YEAR} to {LAST_YEAR}."
    return message(400, "That is not a day", f"day={text!r} is not a date. {advice}")


@app.get("/dags/{dag_id}/halted")
def halted(dag_id: str) -> PlainTextResponse:
    """Cheap enough to ask every few seconds, so that Airflow's pause switch shows at once."""
    state = metadata.dag_states([dag_id]).get(dag_id)
    return PlainTextResponse(str((state and halt_of(state)) or ""), headers=HEADERS)


@app.get("/dags/{dag_id}/rule")
def rule_form(dag_id: str, refusal: EditRefusal, rule: int = 0) -> JSONResponse:
    if refusal:
        return json_answer(403, error=refusal)
    return _as_json(dag_id, lambda: {"fields": filled_form(dag_id, rule)})


@app.post("/dags/{dag_id}/edits")
async def edits(dag_id: str, request: Request, user: GetUserDep, refusal: EditRefusal) -> JSONResponse:
    if refusal or not is_from_our_page(request):
        return json_answer(403, error=refusal or "An edit must come from the Schedule tab itself.")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MOST_REQUEST_BYTES:
            return json_answer(
                413, error=f"The edit has more than {MOST_REQUEST_BYTES:,} bytes. Shorten its params."
            )
    try:
        # FastAPI's own refusals would repeat the body, and with it the conf.
        wanted = msgspec.json.decode(body, type=EditRequest, strict=False)
    except (msgspec.DecodeError, UnicodeError) as error:
        return json_answer(400, error=f"That is no edit ({error}). Load the page again.")
    person = person_of(request, user)
    return await run_in_threadpool(_as_json, dag_id, lambda: carry_out(dag_id, wanted, person)._asdict())


def _as_json(dag_id: str, work: Callable[[], Mapping[str, object]]) -> JSONResponse:
    try:
        return json_answer(200, **work())
    except UnknownDag:
        return json_answer(404, error=f"Airflow has no DAG {dag_id!r}.")
    except TimetablesError as error:
        status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
        return json_answer(status, error=error.in_tab if isinstance(error, Refusal) else str(error))
    except Exception as error:
        # A database's own message may quote the conf.
        trace = "".join(format_tb(error.__traceback__))
        log.error("An edit of DAG %r failed with %s.\n%s", dag_id, type(error).__name__, trace)
        return json_answer(500, error="The edit failed. The API server's log says where.")


@app.exception_handler(HTTPException)
def refused(request: Request, error: HTTPException) -> HTMLResponse | JSONResponse:
    if request.method == "POST" or request.scope.get("endpoint") is rule_form:
        return json_answer(
            error.status_code, error="Log in to Airflow as a user who may read and edit this DAG."
        )
    if error.status_code == 401:
        return message(401, "You are not logged in", "Log in to Airflow, then load this page again.")
    return message(error.status_code, "No access", "This page needs read access to the DAG and to its runs.")
